// The data rows of an arrivals file, with errors that name the file, the row, the column and the mend.
#pragma once

#include "csv/header.hpp"
#include "csv/number.hpp"
#include "csv/rows.hpp"

namespace anear::command::csv {

/// Its members throw `BadInput`.
class Table {
 public:
  explicit Table(const Header& header) : header_(header), rows_(header.body, header.delimiter), row_(header.row) {}

  /// Passes over blank rows, comments and repeats of the header. False at the end.
  bool next_row();

  /// Empty if there is no such cell.
  [[nodiscard]] std::string_view text(Field field) const;
  /// Whether it is empty, or says so as exports do.
  [[nodiscard]] bool is_missing(Field field) const;
  /// The cell is in microseconds.
  long double nanoseconds(Field field);

  /// Quotes the cell.
  [[noreturn]] void reject(Field field, const std::string& complaint) const;

 private:
  static constexpr std::size_t time_fields = 3;
  using Survey = std::array<Marks, time_fields>;

  [[nodiscard]] bool holds_data() const;
  void check_width();
  [[nodiscard]] std::optional<Number> number(Field field) const;
  /// What the other cells of the column prove, or else those of the file.
  Marks marks_around(Field field);

  const Header& header_;
  Rows rows_;
  std::size_t row_;
  std::size_t width_ = 0;         // of the first row
  std::optional<Survey> survey_;  // made at the first doubtful number
};

}  // namespace anear::command::csv
