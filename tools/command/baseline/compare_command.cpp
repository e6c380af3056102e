// `anear compare`: what has changed between two baselines, beyond their noise.
#include "baseline/baseline.hpp"
#include "commands.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <span>

namespace anear::command {
namespace {

constexpr std::size_t most_changes_shown = 5;  // of one measure

/// How many times as large one value is as the other. Differences of a negligible size shrink towards 1.
double factor_between(const Measure& measure, double one, double other) {
  const double floor = std::max(measure.negligible, 1e-9);
  return (std::max(one, other) + floor) / (std::min(one, other) + floor);
}

struct Change {
  Change(const FigureKey& of, const Figure& old_figure, const Figure& new_figure, double tolerance)
      : key(of),
        before(old_figure.median),
        after(new_figure.median),
        factor(factor_between(*of.measure, before, after)),
        noise(std::max({factor_between(*of.measure, old_figure.low, old_figure.high),
                        factor_between(*of.measure, new_figure.low, new_figure.high), 1 + tolerance / 100})) {}

  [[nodiscard]] bool counts() const { return factor > noise && std::abs(after - before) > key.measure->negligible; }
  [[nodiscard]] bool is_worse() const { return (after < before) == key.measure->is_better_high; }

  FigureKey key;
  double before;
  double after;
  double factor;
  double noise;  ///< a factor too
};

void print_differences(const char* heading, const std::map<std::string, std::string>& before,
                       const std::map<std::string, std::string>& after) {
  for (const auto& [name, value] : before) {
    const auto found = after.find(name);
    if (found == after.end() || found->second == value) continue;
    fmt::print("{}: {}\n", heading, printable(fmt::format(R"({} was "{}", and is "{}")", name, value, found->second)));
  }
}

void print_changes(const char* heading, std::vector<Change> changes) {
  if (changes.empty()) return;
  fmt::print("\n{}\n", heading);
  std::ranges::sort(changes, {}, [](const Change& change) { return std::pair(-change.factor, change.key.place); });
  for (const Measure* measure : measures::all) {
    std::size_t count = 0;
    for (const Change& change : changes) {
      if (change.key.measure != measure || ++count > most_changes_shown) continue;
      fmt::print("  {}, {}: {} -> {} (the noise is a factor of {:.2f})\n", measure->name,
                 measure->describe(change.key.place), measure->format(change.before), measure->format(change.after),
                 change.noise);
    }
    if (count > most_changes_shown) fmt::print("  {}: {} more\n", measure->name, count - most_changes_shown);
  }
}

/// What several regressions may have in common.
std::set<std::string> suspects_in(const FigureKey& key) {
  const Scope& scope = key.measure->scope;
  if (scope.key == worker_count.key) return {};
  const bool is_of_cpus = scope.key == one_cpu.key;
  std::set<std::string> suspects;
  for (const unsigned number : key.place) suspects.insert(fmt::format("{} {}", is_of_cpus ? "CPU" : "node", number));
  if (!is_of_cpus && suspects.size() == 2) {
    suspects.insert(
        fmt::format("the pair of nodes {} and {}", std::ranges::min(key.place), std::ranges::max(key.place)));
  }
  return suspects;
}

/// The suspect that is in the most regressions, and of those in the fewest other figures; or else the worst place.
std::string standout_of(std::span<const Change> regressions, const Baseline& baseline) {
  struct Record {
    long regressed = 0;
    long figures = 0;
  };
  std::map<std::string, Record> records;
  for (const auto& [key, figure] : baseline.figures) {
    for (const std::string& suspect : suspects_in(key)) ++records[suspect].figures;
  }
  for (const Change& change : regressions) {
    for (const std::string& suspect : suspects_in(change.key)) ++records[suspect].regressed;
  }
  const auto rank = [](const auto& entry) { return std::pair(entry.second.regressed, -entry.second.figures); };
  const auto first = std::ranges::max_element(records, {}, rank);
  if (first != records.end() && first->second.regressed > 1 && 2 * first->second.regressed > std::ssize(regressions)) {
    return fmt::format("{}, in {} of them", first->first, first->second.regressed);
  }
  const FigureKey& worst = std::ranges::max_element(regressions, {}, &Change::factor)->key;
  return fmt::format("{}, in {}", worst.measure->describe(worst.place), worst.measure->name);
}

}  // namespace

int compare_baselines(const CompareArguments& arguments) {
  const Baseline before = read_baseline(arguments.old_file);
  const Baseline after = read_baseline(arguments.new_file);
  std::vector<Change> regressions;
  std::vector<Change> gains;
  std::size_t shared = 0;
  for (const auto& [key, old_figure] : before.figures) {
    const auto found = after.figures.find(key);
    if (found == after.figures.end()) continue;
    ++shared;
    const Change change(key, old_figure, found->second, arguments.tolerance);
    if (change.counts()) (change.is_worse() ? regressions : gains).push_back(change);
  }
  if (shared == 0) {
    throw BadInput(fmt::format("{} and {} have no figure in common: give two baselines of one machine",
                               arguments.old_file, arguments.new_file));
  }
  fmt::print("{}\n", printable(fmt::format("From {} ({}) to {} ({})", arguments.old_file, before.recorded_at,
                                           arguments.new_file, after.recorded_at)));
  print_differences("Warning: the hardware differs", before.hardware, after.hardware);
  if (shared < before.figures.size()) {
    fmt::print("Warning: the new baseline lacks {} of the old one\n",
               count_of(before.figures.size() - shared, "figure"));
  }
  print_differences("Changed", before.software, after.software);
  print_changes("Better", gains);
  print_changes("Worse", regressions);
  if (regressions.empty()) {
    fmt::print("\nNo regression beyond the noise in {}.\n", count_of(shared, "figure"));
    return 0;
  }
  fmt::print("\n{} in {}. What stands out: {}.\n", count_of(regressions.size(), "regression"),
             count_of(shared, "figure"), standout_of(regressions, after));
  return 1;
}

}  // namespace anear::command
