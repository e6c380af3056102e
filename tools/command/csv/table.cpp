#include "csv/table.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

namespace anear::command::csv {

bool Table::next_row() {
  for (;;) {
    ++row_;
    const Rows::Found found = rows_.next();
    if (found == Rows::Found::end) return false;
    if (found == Rows::Found::too_long) {
      header_.reject(row_, 0, fmt::format("the row is over {} KiB: shorten it", Rows::longest_row_kib));
    }
    if (found == Rows::Found::stray_quote) {
      header_.reject(row_, rows_.cells().size(),
                     "a quote is not closed, or is inside the cell: quote the whole cell, and double those inside");
    }
    if (holds_data()) {
      check_width();
      return true;
    }
  }
}

bool Table::holds_data() const {
  const std::span<const std::string> cells = rows_.cells();
  const auto is_filled = [](const std::string& cell) { return !cell.empty() && cell != "\x1A"; };  // a DOS end of file
  if (std::ranges::none_of(cells, is_filled)) return false;
  if (cells[0].starts_with('#') && !number(Field::arrival) && !number(Field::cost)) return false;
  return text(Field::arrival).size() < 2 || std::isdigit(static_cast<unsigned char>(text(Field::arrival)[0])) != 0 ||
         !std::ranges::equal(cells, header_.cells, {}, bare_name, bare_name);
}

// A delimiter at the end of every row is harmless. In only some, it may be a bare decimal comma that moved the cells.
void Table::check_width() {
  const std::span<const std::string> cells = rows_.cells();
  if (width_ == 0) width_ = cells.size();
  for (std::size_t column = header_.cells.size(); column < cells.size(); ++column) {
    if (cells[column].empty() && (header_.delimiter != ',' || cells.size() == width_)) continue;
    header_.reject(row_, column,
                   fmt::format("the row has {} cells and the header {}: quote any cell with a '{}' in it", cells.size(),
                               header_.cells.size(), header_.delimiter));
  }
}

std::string_view Table::text(Field field) const {
  const std::optional<std::size_t> column = header_.column_of(field);
  return column && *column < rows_.cells().size() ? rows_.cells()[*column] : std::string_view();
}

bool Table::is_missing(Field field) const {
  const std::string_view cell = text(field);
  if (cell.empty() || cell == "-" || cell == "\\N") return true;
  if (std::isdigit(static_cast<unsigned char>(cell[0])) != 0) return false;
  constexpr std::array<std::string_view, 4> words{"na", "nan", "none", "null"};
  return std::ranges::count(words, bare_name(cell)) > 0;
}

std::optional<Number> Table::number(Field field) const {
  std::string_view cell = text(field);
  if (cell.starts_with('\'')) cell.remove_prefix(1);  // a spreadsheet's sign for text
  if (cell.starts_with("=\"") && cell.ends_with('"') && cell.size() > 2) cell = cell.substr(2, cell.size() - 3);
  for (const std::string_view unit : {"us", "\u00B5s", "\u03BCs"}) {
    if (!cell.ends_with(unit)) continue;
    cell.remove_suffix(unit.size());
    if (cell.ends_with(' ')) cell.remove_suffix(1);
    break;
  }
  return read_number(cell);
}

Marks Table::marks_around(Field field) {
  if (!survey_) {
    Survey survey{};
    for (Table all(header_); all.next_row();) {
      for (std::size_t index = 0; index < time_fields; ++index) {
        if (const auto read = all.number(static_cast<Field>(index))) survey.at(index) |= read->proves;
      }
    }
    survey_ = survey;
  }
  Marks marks = survey_->at(static_cast<std::size_t>(field));
  if (!marks.say_nothing()) return marks;
  for (const Marks other : *survey_) marks |= other;
  if (marks.say_nothing() && header_.delimiter == ',') marks.add_decimal('.');
  return marks;
}

long double Table::nanoseconds(Field field) {
  constexpr long double twelve_digits = 1e14L;  // from which a spreadsheet rounds
  const std::optional<Number> read = number(field);
  if (!read) reject(field, "write a number of microseconds, such as 250 or 12.5");
  if (read->last_place > 0 && std::abs(read->thousandths) >= twelve_digits) {
    reject(field, "a spreadsheet has rounded it: format the column as a plain number, and export again");
  }
  if (read->doubtful_mark == 0) return read->thousandths;
  const Marks marks = marks_around(field);
  if (marks.is_decimal(read->doubtful_mark)) return read->thousandths;
  if (marks.is_grouping(read->doubtful_mark)) return read->thousandths * 1000;
  reject(field, fmt::format("that may be {:.0f} or {:.3f}0: drop the thousands separators, or add a decimal",
                            static_cast<double>(read->thousandths), static_cast<double>(read->thousandths) / 1000));
}

void Table::reject(Field field, const std::string& complaint) const {
  const std::string quoted = text(field).empty() ? "empty" : fmt::format("'{:.60}'", text(field));
  header_.reject(row_, header_.column_of(field).value_or(0), fmt::format("it is {}: {}", quoted, complaint));
}

}  // namespace anear::command::csv
