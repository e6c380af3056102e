#include "csv/header.hpp"

#include "commands.hpp"
#include "csv/number.hpp"
#include "csv/rows.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace anear::command::csv {
namespace {

constexpr std::size_t most_title_rows = 100;

std::string_view take_line(std::string_view& text) {
  const std::string_view line = text.substr(0, text.find('\n'));
  text.remove_prefix(std::min(line.size() + 1, text.size()));
  return line;
}

/// Nothing if it is not CSV, as a title need not be.
std::vector<std::string> split(std::string_view line, char delimiter) {
  Rows rows(line, delimiter);
  if (rows.next() != Rows::Found::row) return {};
  return {rows.cells().begin(), rows.cells().end()};
}

bool has_column(const std::vector<std::string>& cells, Field field) {
  return std::ranges::count(cells, bare_name(field_names.at(static_cast<std::size_t>(field))), bare_name) > 0;
}

void assign_columns(Header& header) {
  for (std::size_t column = 0; column < header.cells.size(); ++column) {
    const auto* const named = std::ranges::find(field_names, bare_name(header.cells[column]), bare_name);
    if (named == field_names.end()) continue;
    std::optional<std::size_t>& known = header.columns.at(static_cast<std::size_t>(named - field_names.begin()));
    if (known) {
      header.reject(header.row, column, fmt::format("column {} has that name too: keep one", column_letters(*known)));
    }
    known = column;
  }
}

/// Without this, a deadline in other units would silently be none.
void check_other_columns(Header& header) {
  for (std::size_t column = 0; column < header.cells.size(); ++column) {
    const std::string& name = header.cells[column];
    if (name.empty() || std::ranges::count(header.columns, column) > 0) continue;
    header.ignored.push_back(name);
    for (const Field field : {Field::arrival, Field::cost, Field::deadline}) {
      const std::string_view wanted = field_names.at(static_cast<std::size_t>(field));
      if (header.column_of(field) || !bare_name(name).starts_with(wanted.substr(0, wanted.find('_')))) continue;
      header.reject(header.row, column, fmt::format("name it {}, and give its times in microseconds", wanted));
    }
  }
}

void check_title(const Header& header, std::string_view text, std::size_t arrival, std::size_t cost) {
  for (std::size_t row = 1; row < header.row; ++row) {
    const std::vector<std::string> cells = split(take_line(text), header.delimiter);
    if (cells.size() > std::max(arrival, cost) && read_number(cells[arrival]) && read_number(cells[cost])) {
      header.reject(row, arrival, fmt::format("there is data above the header: move row {} to the top", header.row));
    }
  }
}

/// The first row that names both required columns, or else the first that names one.
std::optional<Header> search(const std::string& file, std::string_view text) {
  std::optional<Header> partial;
  for (std::size_t row = 1; row <= most_title_rows + 1 && !text.empty(); ++row) {
    const std::string_view line = take_line(text);
    for (const char delimiter : {',', ';', '\t', '|'}) {
      Header header{.file = file, .row = row, .delimiter = delimiter, .cells = split(line, delimiter), .body = text};
      const bool has_arrival = has_column(header.cells, Field::arrival);
      const bool has_cost = has_column(header.cells, Field::cost);
      if (has_arrival && has_cost) return header;
      if (!partial && (has_arrival || has_cost)) partial = std::move(header);
    }
  }
  return partial;
}

}  // namespace

std::string bare_name(std::string_view name) {
  std::string bare;
  for (; !name.empty(); name.remove_prefix(1)) {
    const auto letter = static_cast<unsigned char>(name.front());
    if (name.starts_with("\u00B5") || name.starts_with("\u03BC")) bare += 'u';
    if (std::isalnum(letter) != 0) bare += static_cast<char>(std::tolower(letter));
  }
  return bare;
}

void Header::reject(std::size_t at_row, std::size_t column, const std::string& complaint) const {
  const bool is_named = column < cells.size() && !cells[column].empty();
  throw BadInput(fmt::format("{}: row {}, column {}{}: {}", file, at_row, column_letters(column),
                             is_named ? fmt::format(" ({:.40})", cells[column]) : "", complaint));
}

Header find_header(const std::string& file, std::string_view text) {
  std::optional<Header> header = search(file, text);
  if (!header) {
    throw BadInput(
        fmt::format("{} has no header in its first {} rows: add one with arrival_us and cost_us, between "
                    "commas, semicolons or tabs",
                    file, most_title_rows + 1));
  }
  assign_columns(*header);
  check_other_columns(*header);
  const std::optional<std::size_t> arrival = header->column_of(Field::arrival);
  const std::optional<std::size_t> cost = header->column_of(Field::cost);
  if (!arrival || !cost) {
    throw BadInput(fmt::format("{}: row {}: the header has no {}: add that column", file, header->row,
                               field_names.at(arrival ? 1 : 0)));
  }
  check_title(*header, text, *arrival, *cost);
  return *header;
}

}  // namespace anear::command::csv
