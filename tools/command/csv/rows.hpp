// The rows of a CSV text, one at a time.
#pragma once

#include <csv.h>

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace anear::command::csv {

class Rows {
 public:
  enum class Found : std::uint8_t { row, end, stray_quote, too_long };

  static constexpr std::size_t longest_row_kib = 64;

  /// Lines end in a line feed.
  Rows(std::string_view text, char delimiter);
  Rows(const Rows&) = delete;
  Rows& operator=(const Rows&) = delete;
  ~Rows();

  /// A blank line is a row too. After a fault, `cells` has those before it.
  Found next();
  /// Without their quotes, and the blanks around them.
  [[nodiscard]] std::span<const std::string> cells() const { return std::span(cells_).first(count_); }

 private:
  static void add_cell(void* text, std::size_t size, void* self);
  static void end_row(int terminator, void* self);

  std::string_view rest_;
  csv_parser parser_{};
  std::vector<std::string> cells_;  // they keep their memory from row to row
  std::size_t count_ = 0;
  bool has_ended_row_ = false;
};

/// As a spreadsheet names it: A to Z, and then AA.
std::string column_letters(std::size_t column);

}  // namespace anear::command::csv
