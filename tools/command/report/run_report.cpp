// The report of `run` and `simulate`.
#include "commands.hpp"
#include "machine_text.hpp"
#include "report/charts.hpp"
#include "report/reports.hpp"
#include "time_text.hpp"

#include <ranges>

namespace anear::command {
namespace {

std::string as_load(double load) { return fmt::format("{:.3g}\u00D7", load); }
const char* name_of_order(const RunResult& run) { return run.order == Order::fifo ? "FIFO" : "anear"; }

class RunReport {
 public:
  RunReport(const Workload& workload, const Results& results) : workload_(workload), results_(results) {
    for (const RunResult& run : results.runs) (run.order == Order::fifo ? fifo_ : anear_)[run.load] = &run;
  }

  [[nodiscard]] std::string page() const {
    const std::string summary =
        fmt::format("{} {} {}. The capacity, 1\u00D7, is {:.0f} tasks a second.{}",
                    count_of(results_.plan.workers.size(), "worker"), results_.simulated ? "simulated on" : "on",
                    size_of(results_.topology), results_.capacity.value_or(0),
                    results_.interrupted ? " Interrupted: these are the figures so far." : "");
    return html::page(fmt::format("anear {}: {}", results_.simulated ? "simulate" : "run", workload_.title), summary,
                      html::section("Under load", goodput() + latency() + on_time(anear_) + on_time(fifo_)) +
                          html::section("The machine", workers() + nodes()) +
                          html::section("Every run", runs() + costs()));
  }

 private:
  using ByLoad = std::map<double, const RunResult*>;

  static html::Series series(const ByLoad& runs, const std::string& name, bool is_dashed, auto figure_of) {
    html::Series line{name, name.starts_with("FIFO"), is_dashed};
    for (const auto& [load, run] : runs) {
      if (const std::optional<double> figure = figure_of(*run)) line.points[load] = *figure;
    }
    return line;
  }

  static html::HeatMap against_load(const char* row_title, const ByLoad& runs) {
    html::HeatMap map{row_title, "load"};
    for (const double load : std::views::keys(runs)) map.columns.push_back(as_load(load));
    return map;
  }

  [[nodiscard]] std::string goodput() const {
    const auto of = [](const RunResult& run) { return run.goodput(run.total()); };
    const html::LineChart chart{
        "load", as_load, html::percent,
        false,  1,       {series(anear_, "anear", false, of), series(fifo_, "FIFO", false, of)}};
    return html::card("Goodput", "The share of the possible work that was done by its deadline.", chart.draw());
  }

  [[nodiscard]] std::string latency() const {
    const auto at = [](double fraction) {
      return [fraction](const RunResult& run) { return run.total().latency.quantile(fraction); };
    };
    const html::LineChart chart{
        "load",
        as_load,
        as_time,
        true,
        {},
        {series(anear_, "anear p99", false, at(0.99)), series(anear_, "anear p50", true, at(0.5)),
         series(fifo_, "FIFO p99", false, at(0.99)), series(fifo_, "FIFO p50", true, at(0.5))}};
    return html::card("Latency", "From the intended arrival, of the tasks that were neither refused nor evicted.",
                      chart.draw());
  }

  [[nodiscard]] std::string on_time(const ByLoad& runs) const {
    if (runs.empty()) return {};
    html::HeatMap map = against_load("class", runs);
    for (const TaskClass& task_class : workload_.classes) map.rows.push_back(task_class.name);
    for (std::size_t column = 0; const RunResult* run : std::views::values(runs)) {
      for (std::size_t row = 0; row < run->classes.size(); ++row) {
        const Outcomes& outcomes = run->classes[row];
        if (outcomes.offered > 0)
          map.cells[{row, column}] = static_cast<double>(outcomes.on_time) / static_cast<double>(outcomes.offered);
      }
      ++column;
    }
    return html::card(fmt::format("On time: {}", name_of_order(*runs.begin()->second)),
                      "Of the tasks that were offered.", map.draw({0, 1, html::percent}));
  }

  [[nodiscard]] std::string workers() const {
    const auto& [load, run] = *anear_.begin();
    return html::card("Workers",
                      fmt::format("Each by its CPU, and shaded by how busy it was at {} load.", as_load(load)),
                      html::machine(results_.topology, results_.plan, run->utilisation, {0, 1, html::percent}), true);
  }

  [[nodiscard]] std::string nodes() const {
    const std::vector<NodeInfo>& all = results_.topology.nodes();
    if (all.size() == 1) return {};
    html::HeatMap busy = against_load("node", anear_);
    html::HeatMap distances{"from node", "to node"};
    for (std::size_t row = 0; row < all.size(); ++row) {
      for (auto* labels : {&busy.rows, &distances.rows, &distances.columns})
        labels->push_back(std::to_string(all[row].number));
      for (std::size_t other = 0; other < all.size(); ++other)
        distances.cells[{row, other}] = all[row].distances[other];
      const std::vector<WorkerPlan>& seats = results_.plan.workers;
      const auto count = static_cast<double>(std::ranges::count(seats, all[row].number, &WorkerPlan::node));
      for (std::size_t column = 0; const RunResult* run : std::views::values(anear_)) {
        for (std::size_t index = 0; index < seats.size(); ++index) {
          if (seats[index].node == all[row].number) busy.cells[{row, column}] += run->utilisation[index] / count;
        }
        ++column;
      }
    }
    return html::card("Utilisation", "Of each node's workers, under anear's order.", busy.draw({0, 1, html::percent})) +
           html::card("Distances", "As the firmware states them. 10 is local.",
                      distances.draw(distances.range([](double distance) { return fmt::format("{}", distance); })));
  }

  [[nodiscard]] std::string runs() const {
    std::vector<html::Row> rows;
    for (const RunResult& run : results_.runs) {
      for (std::size_t index = 0; index < run.classes.size(); ++index) {
        const Outcomes& its = run.classes[index];
        rows.push_back({as_load(run.load), name_of_order(run), workload_.classes[index].name,
                        std::to_string(its.offered), std::to_string(its.on_time), std::to_string(its.late),
                        std::to_string(its.refused), std::to_string(its.evicted),
                        fmt::format("{:.1f}%", 100 * run.goodput(its)), as_time(its.latency.quantile(0.5)),
                        as_time(its.latency.quantile(0.99))});
      }
    }
    const html::Row head{"load",    "order",   "class",   "offered", "on time", "late",
                         "refused", "evicted", "goodput", "p50",     "p99"};
    return html::card("Outcomes", fmt::format("With seed {}.", results_.seed), html::table(head, rows, 3), true);
  }

  [[nodiscard]] std::string costs() const {
    if (!results_.simulated) return {};
    std::string lines;
    for (const auto line : std::views::split(results_.cost_model, '\n'))
      lines += html::escape({line.begin(), line.end()}) + "\n";
    return html::card("Costs", "Every figure on this page is simulated.", "<pre>" + lines + "</pre>", true);
  }

  const Workload& workload_;
  const Results& results_;
  ByLoad anear_;
  ByLoad fifo_;
};

}  // namespace

std::string run_report(const Workload& workload, const Results& results) { return RunReport(workload, results).page(); }

}  // namespace anear::command
