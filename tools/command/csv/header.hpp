// Where the table of an arrivals file begins, and which column is which.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace anear::command::csv {

enum class Field : std::uint8_t { arrival, cost, deadline, priority, task_class, node };
inline constexpr std::array<std::string_view, 6> field_names{"arrival_us", "cost_us", "deadline_us",
                                                             "priority",   "class",   "node"};

struct Header {
  [[nodiscard]] std::optional<std::size_t> column_of(Field field) const {
    return columns.at(static_cast<std::size_t>(field));
  }

  /// Throws `BadInput`, which names the file, the row and the column.
  [[noreturn]] void reject(std::size_t at_row, std::size_t column, const std::string& complaint) const;

  std::string file;
  std::size_t row = 0;  ///< from 1
  char delimiter = ',';
  std::vector<std::string> cells{};
  std::array<std::optional<std::size_t>, field_names.size()> columns{};
  std::vector<std::string> ignored{};  ///< the names of the other columns
  std::string_view body{};             ///< the text below it
};

/// Throws `BadInput`.
Header find_header(const std::string& file, std::string_view text);

/// Only its letters and digits, in lower case, so that "Cost (µs)" is "cost_us".
std::string bare_name(std::string_view name);

}  // namespace anear::command::csv
