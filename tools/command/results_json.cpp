// Results as JSON.
#include "commands.hpp"
#include "machine_text.hpp"
#include "results.hpp"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

namespace anear::command {
namespace {

template <typename T>
Json or_null(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

Json to_json(const RunResult& run, const Outcomes& outcomes) {
  return {{"offered", outcomes.offered},
          {"on_time", outcomes.on_time},
          {"late", outcomes.late},
          {"refused", outcomes.refused},
          {"evicted", outcomes.evicted},
          {"goodput", run.goodput(outcomes)},
          {"p50_us", or_null(outcomes.latency.quantile(0.5))},
          {"p99_us", or_null(outcomes.latency.quantile(0.99))},
          {"p999_us", or_null(outcomes.latency.quantile(0.999))}};
}

Json to_json(const Workload& workload, const RunResult& run, bool dry_run) {
  const auto if_known = [](double figure) { return figure > 0 ? Json(figure) : Json(); };
  Json json{{"load", if_known(run.load)},
            {"order", run.order == Order::fifo ? "fifo" : "priority_then_deadline"},
            {"rate", if_known(run.rate)},
            {"seconds", run.arrivals_for.count()}};
  if (dry_run) return json;
  json["generator_lag_p99_us"] = or_null(run.generator_lag.quantile(0.99));
  json["local_morsels"] = or_null(local_share(run.stats.morsels_local, run.stats.morsels_remote));
  json["local_steals"] = or_null(local_share(run.stats.steals_local, run.stats.steals_remote));
  json.update(to_json(run, run.total()));
  for (std::size_t index = 0; index < run.classes.size(); ++index) {
    Json of_class{{"name", workload.classes[index].name}};
    of_class.update(to_json(run, run.classes[index]));
    json["classes"].push_back(std::move(of_class));
  }
  return json;
}

}  // namespace

void print_json(const Workload& workload, const Results& results) {
  Json json{{"version", 1},
            {"workload", workload.title},
            {"simulated", results.simulated},
            {"dry_run", results.dry_run},
            {"seed", results.seed},
            {"workers", results.plan.workers.size()},
            {"generator_cpu", or_null(results.generator_cpu)},
            {"capacity", or_null(results.capacity)},
            {"interrupted", results.interrupted},
            {"runs", Json::array()}};
  for (const RunResult& run : results.runs) json["runs"].push_back(to_json(workload, run, results.dry_run));
  if (results.dry_run) json["topology"] = plan_as_json(results.topology, results.plan);
  fmt::print("{}\n", json.dump(2, ' ', false, Json::error_handler_t::replace));  // a path need not be UTF-8
}

}  // namespace anear::command
