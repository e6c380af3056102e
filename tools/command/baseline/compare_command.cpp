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

struct Change {
  FigureKey key;
  double before;
  double after;
  double noise;

  [[nodiscard]] bool is_worse() const { return (after < before) == key.measure->is_better_high; }
  [[nodiscard]] double size() const { return std::max(before, after) / std::max(std::min(before, after), 1e-9); }
};

/// The old spread counts for at least as much as the new, so that a figure cannot hide a regression by getting noisier
/// in step with it.
double noise_between(const Measure& measure, const Figure& before, const Figure& after, double tolerance) {
  const double growth = std::max(after.median / std::max(before.median, 1e-9), 1.0);
  const double spread = std::max(before.high - before.low, (after.high - after.low) / growth);
  return std::max({spread, tolerance / 100 * before.median, measure.negligible});
}

void print_differences(const char* heading, const std::map<std::string, std::string>& before,
                       const std::map<std::string, std::string>& after) {
  for (const auto& [name, value] : before) {
    const auto found = after.find(name);
    if (found == after.end() || found->second == value) continue;
    fmt::print("{}: {}\n", heading, printable(fmt::format("{} was \"{}\", and is \"{}\"", name, value, found->second)));
  }
}

void print_changes(const char* heading, std::vector<Change> changes) {
  if (changes.empty()) return;
  fmt::print("\n{}\n", heading);
  std::ranges::stable_sort(changes, std::greater<>(), &Change::size);
  for (const Measure* measure : measures::all) {
    std::size_t count = 0;
    for (const Change& change : changes) {
      if (change.key.measure != measure || ++count > most_changes_shown) continue;
      fmt::print("  {}, {}: {} -> {} (noise {})\n", measure->name, measure->describe(change.key.place),
                 measure->format(change.before), measure->format(change.after), measure->format(change.noise));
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
  const FigureKey& worst = std::ranges::max_element(regressions, {}, &Change::size)->key;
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
    const Change change{key, old_figure.median, found->second.median,
                        noise_between(*key.measure, old_figure, found->second, arguments.tolerance)};
    if (std::abs(change.after - change.before) > change.noise)
      (change.is_worse() ? regressions : gains).push_back(change);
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
