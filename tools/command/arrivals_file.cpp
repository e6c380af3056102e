// Recorded arrivals, from CSV.
#include "commands.hpp"
#include "csv/table.hpp"
#include "text_file.hpp"
#include "workload.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>

namespace anear::command {
namespace {

using csv::Field;

constexpr std::size_t largest_recording_mib = 256;
constexpr std::size_t most_rows = 5'000'000;
constexpr std::string_view unnamed_class = "task";

std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& letter : lower) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return lower;
}

class RecordingReader {
 public:
  RecordingReader(const csv::Header& header, const Workload* defaults, std::span<const unsigned> nodes)
      : table_(header), defaults_(defaults), nodes_(nodes), workload_{.title = header.file, .classes = {}} {}

  Workload read() && {
    while (table_.next_row()) {
      if (workload_.recording.size() == most_rows) {
        throw BadInput(fmt::format("{} is over the limit of {} rows: split it", workload_.title, most_rows));
      }
      workload_.recording.push_back(read_row());
    }
    if (!workload_.is_recorded()) throw BadInput(workload_.title + " has no rows below its header: add the arrivals");
    sum_up();
    return std::move(workload_);
  }

 private:
  Arrival read_row() {
    Arrival row{.at = read_arrival(), .cost = read_span(Field::cost, {}, longest_cost), .task_class = read_class()};
    const TaskClass& task_class = workload_.classes[row.task_class];
    row.deadline = table_.is_missing(Field::deadline) ? task_class.deadline
                                                      : read_span(Field::deadline, Nanos(1), longest_deadline);
    row.priority = table_.is_missing(Field::priority) ? task_class.priority : read_priority();
    if (!table_.is_missing(Field::node)) row.node = read_node();
    row.seed = static_cast<std::uint32_t>(workload_.recording.size());
    return row;
  }

  /// From the first row's, which may be a time since any epoch.
  Nanos read_arrival() {
    const long double time = table_.nanoseconds(Field::arrival);
    origin_ = origin_.value_or(time);
    const long double offset = time - *origin_;
    earliest_ = std::min(earliest_, offset);
    latest_ = std::max(latest_, offset);
    if (latest_ - earliest_ > Nanos(longest_recording).count()) {
      table_.reject(Field::arrival,
                    fmt::format("that is over {} days from another row: give microseconds from one origin",
                                longest_recording.count()));
    }
    return Nanos(std::llround(offset));
  }

  Nanos read_span(Field field, Nanos least, std::chrono::seconds most) {
    const long double span = table_.nanoseconds(field);
    if (span >= least.count() && span <= Nanos(most).count()) return Nanos(std::llround(span));
    table_.reject(field,
                  field == Field::cost
                      ? fmt::format("give from 0 to {} s, in microseconds", most.count())
                      : fmt::format("give the microseconds from the arrival, above 0 and up to {} s, or leave it empty",
                                    most.count()));
  }

  [[nodiscard]] Priority read_priority() const {
    const auto* const named = std::ranges::find(priority_names, lower_case(table_.text(Field::priority)));
    if (named == priority_names.end()) {
      table_.reject(Field::priority, fmt::format("use one of {}", fmt::join(priority_names, ", ")));
    }
    return static_cast<Priority>(named - priority_names.begin());
  }

  [[nodiscard]] std::uint16_t read_node() const {
    const std::optional<csv::Number> number = csv::read_number(table_.text(Field::node));
    for (const unsigned node : nodes_) {
      if (number && number->doubtful_mark == 0 && number->thousandths == 1000.0L * node) {
        return static_cast<std::uint16_t>(node);
      }
    }
    table_.reject(Field::node,
                  fmt::format("use a node of the machine ({}), or leave it empty", fmt::join(nodes_, ", ")));
  }

  /// Names that differ only in letter case are one class, unless the workload has both.
  std::uint8_t read_class() {
    std::string_view name = table_.text(Field::task_class);
    const TaskClass* model = defaults_ != nullptr ? &find_default(name) : nullptr;
    if (model != nullptr) name = model->name;
    if (name.empty()) name = unnamed_class;
    const auto [known, is_new] =
        class_named_.try_emplace(model != nullptr ? std::string(name) : lower_case(name), workload_.classes.size());
    if (is_new) add_class(name, model);
    std::string& shown = workload_.classes[known->second].name;
    if (name < shown) shown = name;  // whatever the order of the rows
    return static_cast<std::uint8_t>(known->second);
  }

  void add_class(std::string_view name, const TaskClass* model) {
    if (name.size() > longest_name) table_.reject(Field::task_class, fmt::format("use up to {} bytes", longest_name));
    if (workload_.classes.size() == most_classes) {
      table_.reject(Field::task_class, fmt::format("there are {} other classes already: merge some", most_classes));
    }
    workload_.classes.push_back({.name = std::string(name),
                                 .share = 0,
                                 .priority = model != nullptr ? model->priority : Priority::normal,
                                 .deadline = model != nullptr ? model->deadline : no_deadline,
                                 .body = CpuBody()});
  }

  [[nodiscard]] const TaskClass& find_default(std::string_view name) const {
    const std::vector<TaskClass>& classes = defaults_->classes;
    if (name.empty() && classes.size() == 1) return classes.front();
    auto found = std::ranges::find(classes, name, &TaskClass::name);
    if (found == classes.end()) {
      found =
          std::ranges::find(classes, lower_case(name), [](const TaskClass& other) { return lower_case(other.name); });
    }
    if (found == classes.end()) table_.reject(Field::task_class, fmt::format("name a class of {}", defaults_->title));
    return *found;
  }

  /// Sorts the rows by time and the classes by name, and gives each class its share and its mean cost.
  void sum_up() {
    std::vector<TaskClass> classes;
    std::vector<std::uint8_t> new_index(class_named_.size());
    for (const auto& [name, index] : class_named_) {
      new_index[index] = static_cast<std::uint8_t>(classes.size());
      classes.push_back(std::move(workload_.classes[index]));
    }
    for (Arrival& row : workload_.recording) {
      row.at -= Nanos(std::llround(earliest_));
      row.task_class = new_index[row.task_class];
      ++classes[row.task_class].share;
      std::get<CpuBody>(classes[row.task_class].body).mean += row.cost;
    }
    for (TaskClass& task_class : classes) std::get<CpuBody>(task_class.body).mean /= std::llround(task_class.share);
    workload_.classes = std::move(classes);
    std::ranges::sort(workload_.recording, {}, [](const Arrival& row) { return std::pair(row.at, row.seed); });
  }

  csv::Table table_;
  const Workload* defaults_;
  std::span<const unsigned> nodes_;
  Workload workload_;
  std::map<std::string, std::size_t> class_named_;
  std::optional<long double> origin_;
  long double earliest_ = 0;
  long double latest_ = 0;
};

}  // namespace

Workload read_arrivals(const std::filesystem::path& path, const Workload* defaults, std::span<const unsigned> nodes) {
  const std::string text = read_text(path, largest_recording_mib);
  const csv::Header header = csv::find_header(path.string(), text);
  if (defaults != nullptr && defaults->classes.size() > 1 && !header.column_of(Field::task_class)) {
    throw BadInput(fmt::format("{}: row {}: the header has no class, and {} has several: add that column", header.file,
                               header.row, defaults->title));
  }
  Workload workload = RecordingReader(header, defaults, nodes).read();
  if (!header.ignored.empty()) {
    const std::string names = fmt::format("{}", fmt::join(header.ignored, ", "));
    fmt::print(stderr, "anear: {}\n",
               printable(fmt::format("{}: these columns are ignored: {:.200}", header.file, names)));
  }
  return workload;
}

}  // namespace anear::command
