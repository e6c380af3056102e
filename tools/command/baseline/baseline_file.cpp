// A baseline as JSON.
#include "baseline/baseline.hpp"
#include "commands.hpp"
#include "machine_text.hpp"
#include "text_file.hpp"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

namespace anear::command {
namespace {

constexpr std::string_view baseline_format = "anear-baseline";
constexpr unsigned baseline_version = 1;
constexpr std::size_t largest_baseline_mib = 16;
constexpr int deepest_nesting = 16;

/// A value in the file, and the way to it for errors.
class JsonField {
 public:
  JsonField(const nlohmann::json& value, std::string file, std::string path)
      : value_(value), file_(std::move(file)), path_(std::move(path)) {}

  [[noreturn]] void reject(std::string_view fault) const {
    throw BadInput(fmt::format("{}: {} {}: restore the file, or take the baseline again", file_, path_, fault));
  }

  [[nodiscard]] JsonField operator[](std::string_view key) const {
    if (!value_.is_object()) reject("is not an object");
    const auto found = value_.find(key);
    const JsonField member(found != value_.end() ? *found : value_, file_,
                           fmt::format("{}{}{}", path_, path_.empty() ? "" : ".", key));
    if (found == value_.end()) member.reject("is missing");
    return member;
  }

  [[nodiscard]] std::vector<JsonField> items() const {
    if (!value_.is_array()) reject("is not a list");
    std::vector<JsonField> all;
    for (const auto& item : value_) all.emplace_back(item, file_, fmt::format("{}[{}]", path_, all.size()));
    return all;
  }

  [[nodiscard]] std::string text() const {
    if (!value_.is_string()) reject("is not text");
    return value_.get<std::string>();
  }

  [[nodiscard]] std::map<std::string, std::string> texts() const {
    if (!value_.is_object()) reject("is not an object");
    std::map<std::string, std::string> all;
    for (const auto& member : value_.items()) all[member.key()] = (*this)[member.key()].text();
    return all;
  }

  [[nodiscard]] double amount() const {
    if (!value_.is_number() || value_ < 0 || value_ > 1e15) reject("is not a number from 0 to 1e15");
    return value_.get<double>();
  }

  [[nodiscard]] unsigned whole_number() const {
    const double number = amount();
    if (number > UINT32_MAX || number != std::floor(number)) reject("is not a whole number");
    return static_cast<unsigned>(number);
  }

  [[nodiscard]] Site place(std::size_t count) const {
    Site numbers;
    for (const JsonField& item : items()) numbers.push_back(item.whole_number());
    if (numbers.size() != count) reject("does not have " + count_of(count, "number"));
    return numbers;
  }

 private:
  const nlohmann::json& value_;
  std::string file_;
  std::string path_;
};

nlohmann::json parse_json(const std::string& path) try {
  const auto bound_depth = [&](int depth, auto /*event*/, const auto& /*value*/) {
    if (depth > deepest_nesting) throw BadInput(fmt::format("{} is nested too deeply to be a baseline", path));
    return true;
  };
  const std::string text = read_text(path, largest_baseline_mib);
  return nlohmann::json::parse(text, bound_depth, true, true);
} catch (const nlohmann::json::exception& error) {
  const std::string_view cause = error.what();
  throw BadInput(fmt::format("{} is not JSON ({:.200}): give a file from `anear baseline --json`", path,
                             cause.substr(cause.find(' ') + 1)));
}

/// It passes over a measure that a later release has added.
void read_figure(const JsonField& entry, Baseline& baseline) {
  const auto* const known = std::ranges::find(measures::all, entry["measure"].text(), &Measure::name);
  if (known == measures::all.end()) return;
  const Measure& measure = **known;
  if (entry["unit"].text() != measure.unit) entry["unit"].reject(fmt::format("is not \"{}\"", measure.unit));
  const Figure figure{entry["median"].amount(), entry["low"].amount(), entry["high"].amount()};
  if (figure.low > figure.high) entry["low"].reject("is above high");
  const FigureKey key{&measure, entry[measure.scope.key].place(measure.scope.count)};
  if (!baseline.figures.emplace(key, figure).second) entry.reject("repeats an earlier figure");
}

}  // namespace

Baseline read_baseline(const std::string& path) {
  const nlohmann::json json = parse_json(path);
  if (!json.contains("format") || json.at("format") != baseline_format) {
    throw BadInput(fmt::format("{} is not a baseline: give a file from `anear baseline --json`", path));
  }
  const JsonField top(json, path, "");
  if (const unsigned version = top["version"].whole_number(); version != baseline_version) {
    throw BadInput(fmt::format("{} has version {}, and this anear reads version {}: use a later anear", path, version,
                               baseline_version));
  }
  Baseline baseline{.recorded_at = top["recorded_at"].text(),
                    .seconds = top["seconds"].amount(),
                    .rounds = top["rounds"].whole_number(),
                    .hardware = top["hardware"].texts(),
                    .software = top["software"].texts(),
                    .distances = {},
                    .most_cores_on_a_node = top["most_cores_on_a_node"].whole_number(),
                    .figures = {}};
  for (const JsonField& pair : top["distances"].items())
    baseline.distances[pair["nodes"].place(2)] = pair["distance"].whole_number();
  for (const JsonField& entry : top["figures"].items()) read_figure(entry, baseline);
  if (baseline.figures.empty()) top["figures"].reject("is empty");
  return baseline;
}

void write_baseline(const Baseline& baseline, std::ostream& out) {
  const auto rounded = [](double value) { return std::round(value * 1000) / 1000; };
  Json json{{"format", baseline_format},           {"version", baseline_version},
            {"recorded_at", baseline.recorded_at}, {"seconds", rounded(baseline.seconds)},
            {"rounds", baseline.rounds},           {"hardware", baseline.hardware},
            {"software", baseline.software},       {"most_cores_on_a_node", baseline.most_cores_on_a_node}};
  for (const auto& [nodes, distance] : baseline.distances)
    json["distances"].push_back({{"nodes", nodes}, {"distance", distance}});
  for (const auto& [key, figure] : baseline.figures) {
    json["figures"].push_back({{"measure", key.measure->name},
                               {key.measure->scope.key, key.place},
                               {"unit", key.measure->unit},
                               {"median", rounded(figure.median)},
                               {"low", rounded(figure.low)},
                               {"high", rounded(figure.high)}});
  }
  out << json.dump(2, ' ', false, Json::error_handler_t::replace) << '\n';
}

}  // namespace anear::command
