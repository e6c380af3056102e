// Reads the fields of a TOML table, with errors that name the file, the line, the field and the mend.
#pragma once

#include "workload.hpp"

#include <toml++/toml.h>

#include <initializer_list>
#include <optional>
#include <span>

namespace anear::command {

/// Every member throws `BadInput`. An absent field is `std::nullopt`, and an error only through `required`.
class TomlTable {
 public:
  /// Refuses any key but `keys`. `what` names the table in errors.
  TomlTable(const toml::node& node, std::string what, std::initializer_list<std::string_view> keys);

  [[nodiscard]] const toml::node* find(std::string_view key) const { return table_->get(key); }
  [[nodiscard]] std::optional<std::string> text(std::string_view key) const;
  [[nodiscard]] std::optional<bool> flag(std::string_view key) const;
  [[nodiscard]] std::optional<std::int64_t> whole_number(std::string_view key) const;
  /// Above zero.
  [[nodiscard]] std::optional<double> amount(std::string_view key, double most) const;
  /// Text such as "1.5ms", above zero.
  [[nodiscard]] std::optional<Nanos> duration(std::string_view key, std::chrono::seconds most) const;
  /// Text such as "1.5GiB", from 1 KiB to 64 TiB.
  [[nodiscard]] std::optional<std::size_t> bytes(std::string_view key) const;
  /// The index of the name, in any letter case.
  [[nodiscard]] std::optional<std::size_t> choice(std::string_view key, std::span<const std::string_view> names) const;
  /// A lone table counts as a list of one.
  [[nodiscard]] std::vector<const toml::node*> list(std::string_view key) const;

  template <typename T>
  [[nodiscard]] T required(std::optional<T> value, std::string_view example) const {
    if (!value) reject("", what_ + " lacks a field: add one like " + std::string(example));
    return *value;
  }

  /// "file:line" of the field, or of the table if it has no such field.
  [[nodiscard]] std::string where(std::string_view key = "") const;
  [[noreturn]] void reject(std::string_view key, const std::string& complaint) const;

 private:
  template <typename T>
  [[nodiscard]] std::optional<T> exactly(std::string_view key, std::string_view mend) const;
  [[noreturn]] void reject_value(std::string_view key, std::string_view mend) const;

  const toml::table* table_;
  std::string what_;
};

}  // namespace anear::command
