#include "toml_table.hpp"

#include "commands.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <map>
#include <sstream>

namespace anear::command {
namespace {

std::string place_of(const toml::source_region& source) {
  return fmt::format("{}:{}", source.path ? *source.path : "", std::max<toml::source_index>(source.begin.line, 1));
}

/// Without blanks, and in lower case.
std::string folded(std::string text) {
  for (std::size_t at = 0; (at = text.find("\u00A0")) != std::string::npos;) text.erase(at, 2);
  std::erase_if(text, [](char letter) { return letter == ' ' || letter == '\t'; });
  for (char& letter : text) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return text;
}

/// A number and one of these units.
std::optional<double> quantity_in(const std::string& text, const std::map<std::string_view, double>& units) {
  double count = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), count);
  const auto unit = units.find(end);
  if (error != std::errc{} || unit == units.end()) return std::nullopt;
  return count * unit->second;
}

}  // namespace

TomlTable::TomlTable(const toml::node& node, std::string what, std::initializer_list<std::string_view> keys)
    : table_(node.as_table()), what_(std::move(what)) {
  if (table_ == nullptr) {
    throw BadInput(fmt::format("{}: {} is not a table: write one with the keys {}", place_of(node.source()), what_,
                               fmt::join(keys, ", ")));
  }
  for (const auto& [key, value] : *table_) {
    if (std::ranges::find(keys, key.str()) == keys.end()) {
      throw BadInput(fmt::format("{}: unknown key '{}' in {}: use one of {}", place_of(key.source()), key.str(), what_,
                                 fmt::join(keys, ", ")));
    }
  }
}

std::string TomlTable::where(std::string_view key) const {
  const toml::node* field = find(key);
  return place_of(field != nullptr ? field->source() : table_->source());
}

void TomlTable::reject(std::string_view key, const std::string& complaint) const {
  throw BadInput(where(key) + ": " + complaint);
}

void TomlTable::reject_value(std::string_view key, std::string_view mend) const {
  constexpr std::size_t longest_quote = 60;
  std::ostringstream value;
  value << (*table_)[key];
  reject(key, fmt::format("{} is {:.{}}: {}", key, value.str(), longest_quote, mend));
}

template <typename T>
std::optional<T> TomlTable::exactly(std::string_view key, std::string_view mend) const {
  const toml::node* field = find(key);
  if (field == nullptr) return std::nullopt;
  if (!field->is<T>()) reject_value(key, mend);
  return field->value_exact<T>();
}

std::optional<std::string> TomlTable::text(std::string_view key) const {
  return exactly<std::string>(key, "write text in quotes");
}

std::optional<bool> TomlTable::flag(std::string_view key) const { return exactly<bool>(key, "write true or false"); }

std::optional<std::int64_t> TomlTable::whole_number(std::string_view key) const {
  return exactly<std::int64_t>(key, "write a whole number, without quotes");
}

std::optional<double> TomlTable::amount(std::string_view key, double most) const {
  const toml::node* field = find(key);
  if (field == nullptr) return std::nullopt;
  const double value = field->is_number() ? field->value_or(0.0) : 0;
  if (value > 0 && value <= most) return value;
  reject_value(key, fmt::format("write a number above 0 and up to {}, without quotes", most));
}

std::optional<Nanos> TomlTable::duration(std::string_view key, std::chrono::seconds most) const {
  const std::string mend =
      fmt::format(R"(write a time like "1.5ms", in ns, us, ms or s, from 1ns to {}s)", most.count());
  const std::optional<std::string> written = exactly<std::string>(key, mend);
  if (!written) return std::nullopt;
  const std::map<std::string_view, double> units{{"ns", 1},        {"us", 1e3}, {"\u00B5s", 1e3},
                                                 {"\u03BCs", 1e3}, {"ms", 1e6}, {"s", 1e9}};
  const double nanoseconds = quantity_in(folded(*written), units).value_or(0);
  if (nanoseconds >= 1 && nanoseconds <= static_cast<double>(Nanos(most).count()))
    return Nanos(std::llround(nanoseconds));
  reject_value(key, mend);
}

std::optional<std::size_t> TomlTable::bytes(std::string_view key) const {
  const std::string_view mend =
      R"(write a size like "256MiB", in B, kB, MB, GB, TB, KiB, MiB, GiB or TiB, from 1KiB to 64TiB)";
  const std::optional<std::string> written = exactly<std::string>(key, mend);
  if (!written) return std::nullopt;
  const std::map<std::string_view, double> units{{"b", 1},        {"kb", 1e3},     {"mb", 1e6},
                                                 {"gb", 1e9},     {"tb", 1e12},    {"kib", 0x1p10},
                                                 {"mib", 0x1p20}, {"gib", 0x1p30}, {"tib", 0x1p40}};
  const double count = quantity_in(folded(*written), units).value_or(0);
  if (count >= 0x1p10 && count <= 0x1p46) return static_cast<std::size_t>(count);
  reject_value(key, mend);
}

std::optional<std::size_t> TomlTable::choice(std::string_view key, std::span<const std::string_view> names) const {
  const std::string mend = fmt::format("use one of \"{}\"", fmt::join(names, "\", \""));
  const std::optional<std::string> written = exactly<std::string>(key, mend);
  if (!written) return std::nullopt;
  std::string name = folded(*written);
  std::erase_if(name, [](char letter) { return letter == '-' || letter == '_'; });
  const auto found = std::ranges::find(names, name);
  if (found == names.end()) reject_value(key, mend);
  return static_cast<std::size_t>(found - names.begin());
}

std::vector<const toml::node*> TomlTable::list(std::string_view key) const {
  const toml::node* field = find(key);
  if (field == nullptr) return {};
  if (!field->is_array()) return {field};
  std::vector<const toml::node*> items;
  for (const toml::node& item : *field->as_array()) items.push_back(&item);
  return items;
}

}  // namespace anear::command
