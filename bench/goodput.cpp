// What is finished on time, from light load to ten times the capacity. Each contestant has one configuration
// throughout.
#include "open_loop.hpp"

#include <fmt/core.h>

#include <deque>
#include <memory>

namespace bench {
namespace {

using namespace std::chrono_literals;

constexpr Nanos mean_cost = 200us;
constexpr Nanos warm_up = 40ms;
constexpr Nanos run_length = warm_up + 400ms;
constexpr std::array loads{0.8, 2.0, 10.0};

enum class Costs : std::uint8_t { fixed, exponential, lognormal };
constexpr std::array cost_names{"fixed", "exponential", "lognormal"};

/// Deadlines are uniform in 1 to 9 ms.
void add_load(Arrivals& arrivals, std::mt19937_64& random, Costs costs, double load, Nanos from, Nanos to) {
  const auto scaled = [](double factor) { return std::chrono::duration_cast<Nanos>(mean_cost * factor); };
  add_arrivals(arrivals, random, from, to, scaled(1 / load), [&](Nanos at) {
    double factor = 1;
    if (costs == Costs::exponential) factor = std::exponential_distribution(1.0)(random);
    if (costs == Costs::lognormal) factor = std::lognormal_distribution(-0.5, 1.0)(random);
    return Arrival{at, scaled(factor),
                   Nanos(std::uniform_int_distribution<std::int64_t>(1'000'000, 9'000'000)(random))};
  });
}

Arrivals steady(Costs costs, double load, std::uint64_t seed) {
  std::mt19937_64 random(seed);
  Arrivals arrivals;
  add_load(arrivals, random, costs, load, 0s, run_length);
  return arrivals;
}

/// The percentage of the arrivals that `counts` which meet this fate. All of none do.
double share(const Arrivals& arrivals, Fate fate, const std::function<bool(const Arrival&)>& counts) {
  const auto all = std::ranges::count_if(arrivals, counts);
  const auto some =
      std::ranges::count_if(arrivals, [&](const Arrival& one) { return counts(one) && one.fate == fate; });
  return all == 0 ? 100 : 100 * static_cast<double>(some) / static_cast<double>(all);
}

/// The percentage of a span that the worker spent in tasks that were on time.
double goodput(const Arrivals& arrivals, Nanos from, Nanos to) {
  Nanos good{0};
  for (const Arrival& arrival : arrivals) {
    if (arrival.fate != Fate::on_time) continue;
    good += std::max(std::min(arrival.ended, to) - std::max(arrival.ended - arrival.cost, from), Nanos(0));
  }
  return 100.0 * good / (to - from);
}

double lag(const Arrivals& arrivals) {
  std::vector<double> lags(arrivals.size());
  std::ranges::transform(arrivals, lags.begin(), [](const Arrival& one) { return one.lag / 1.0us; });
  return quantile(lags, 0.99);
}

bool is_warm(const Arrival& arrival) { return arrival.at >= warm_up; }

/// Under overload the goodput, and otherwise the share of tasks that are on time.
double score(const Arrivals& arrivals, double load) {
  return load > 1 ? goodput(arrivals, warm_up, run_length) : share(arrivals, Fate::on_time, is_warm);
}

/// As `QueueServer` in first-in order, with no overhead.
Arrivals simulate_fifo(Arrivals arrivals, std::size_t bound) {
  std::deque<Nanos> starts;
  Nanos free_at{0};
  for (Arrival& arrival : arrivals) {
    while (!starts.empty() && starts.front() <= arrival.at) starts.pop_front();
    if (starts.size() >= bound) continue;
    const Nanos due = arrival.at + arrival.deadline;
    if (starts.emplace_back(std::max(free_at, arrival.at)) >= due) continue;
    arrival.ended = free_at = starts.back() + arrival.cost;
    arrival.fate = arrival.ended <= due ? Fate::on_time : Fate::late;
  }
  return arrivals;
}

/// The bound with the best sum of scores over every load and kind of cost.
std::size_t tune_fifo() {
  std::array<double, 64> sums{};
  for (const Costs costs : {Costs::fixed, Costs::exponential, Costs::lognormal}) {
    for (const double load : loads) {
      const Arrivals arrivals = steady(costs, load, 0);
      for (std::size_t bound = 1; bound < sums.size(); ++bound)
        sums[bound] += score(simulate_fifo(arrivals, bound), load);
    }
  }
  return static_cast<std::size_t>(std::ranges::max_element(sums) - sums.begin());
}

using Workload = std::function<Arrivals(std::uint64_t seed)>;
using Score = std::function<double(const Arrivals&)>;

/// Each contestant gets the same arrivals in its n-th run. `last` keeps those of anear's latest.
Row contest(std::string name, const Workload& workload, const Score& judge, double floor,
            const std::shared_ptr<Arrivals>& last) {
  static const std::size_t bound = tune_fifo();
  const auto entrant = [&](const auto& serve) {
    return [=, seed = std::make_shared<std::uint64_t>()] { return judge(serve(workload(++*seed))); };
  };
  using enum QueueServer::Order;
  return {.name = std::move(name),
          .unit = "%",
          .better = Better::higher,
          .anear = entrant([last](Arrivals all) { return *last = offer_all<AnearServer>(std::move(all)); }),
          .peers = {{"oneTBB", entrant(offer_all<TbbServer>)},
                    {fmt::format("FIFO of {}", bound),
                     entrant([](Arrivals all) { return offer_all<QueueServer>(std::move(all), fifo, bound); })},
                    {"EDF", entrant([](Arrivals all) {
                       return offer_all<QueueServer>(std::move(all), priority_then_deadline);
                     })}},
          .floor = floor};
}

Row steady_row(Costs costs, double load, double floor) {
  const auto last = std::make_shared<Arrivals>();
  Row row = contest(
      fmt::format("load_{}x_{}", load, cost_names.at(static_cast<std::size_t>(costs))),
      [=](std::uint64_t seed) { return steady(costs, load, seed); },
      [=](const Arrivals& arrivals) { return score(arrivals, load); }, floor, last);
  row.asides.push_back({"generator lag, p99", "us", [=] { return lag(*last); }});
  if (load > 1) {
    const auto missed = [](const Arrival& one) { return is_warm(one) && one.fate != Fate::on_time; };
    row.asides.push_back({"misses refused", "%", [=] { return share(*last, Fate::refused, missed); }, 90});
  }
  for (const auto from : {1ms, 3ms, 5ms, 7ms}) {
    const auto in_quartile = [=](const Arrival& one) {
      return is_warm(one) && one.deadline >= from && one.deadline < from + 2ms;
    };
    row.asides.push_back({fmt::format("on time at {}-{} ms", from.count(), from.count() + 2), "%",
                          [=] { return share(*last, Fate::on_time, in_quartile); }});
  }
  return row;
}

// The load swings between 0.8 and 10 times the capacity, and only the time from 20 ms after each step counts.
constexpr Nanos phase = 40ms;
constexpr Nanos recovery = 20ms;
constexpr int cycles = 8;

Arrivals swinging(std::uint64_t seed) {
  std::mt19937_64 random(seed);
  Arrivals arrivals;
  for (int step = 0; step < 2 * cycles; ++step) {
    add_load(arrivals, random, Costs::exponential, step % 2 == 0 ? 10 : 0.8, step * phase, (step + 1) * phase);
  }
  return arrivals;
}

Row step_row() {
  const auto after_rises = [](const Arrivals& arrivals) {
    double sum = 0;
    for (int step = 0; step < 2 * cycles; step += 2)
      sum += goodput(arrivals, step * phase + recovery, (step + 1) * phase);
    return sum / cycles;
  };
  const auto follows_a_fall = [](const Arrival& one) { return one.at % (2 * phase) >= phase + recovery; };
  const auto last = std::make_shared<Arrivals>();
  Row row = contest("load_steps", swinging, after_rises, 90, last);
  row.asides.push_back({"on time after falls", "%", [=] { return share(*last, Fate::on_time, follows_a_fall); }, 97});
  return row;
}

Row critical_row() {
  const auto mixed = [](std::uint64_t seed) {
    std::mt19937_64 random(seed);
    Arrivals arrivals;
    add_arrivals(arrivals, random, 0s, run_length, 2500us, [](Nanos at) { return Arrival{at, 5ms, 50ms}; });
    add_arrivals(arrivals, random, 0s, run_length, 500us, [](Nanos at) { return Arrival{at, 20us, 10ms, true}; });
    std::ranges::sort(arrivals, {}, &Arrival::at);
    return arrivals;
  };
  const auto on_time = [](const Arrivals& arrivals) { return share(arrivals, Fate::on_time, &Arrival::critical); };
  const auto last = std::make_shared<Arrivals>();
  Row row = contest("load_critical", mixed, on_time, 99, last);
  row.asides.push_back({"goodput", "%", [=] { return goodput(*last, warm_up, run_length); }});
  return row;
}

}  // namespace

std::vector<Row> goodput_rows() {
  std::vector<Row> rows;
  for (const Costs costs : {Costs::fixed, Costs::exponential, Costs::lognormal}) {
    for (const auto& [load, floor] : {std::pair(loads[0], 97), {loads[1], 95}, {loads[2], 90}})
      rows.push_back(steady_row(costs, load, floor));
  }
  rows.push_back(step_row());
  rows.push_back(critical_row());
  return rows;
}

}  // namespace bench
