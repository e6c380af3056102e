#include "csv/rows.hpp"

#include <new>
#include <utility>

namespace anear::command::csv {
namespace {

std::string_view trimmed(std::string_view text) {
  for (std::size_t before = 0; !text.empty() && std::exchange(before, text.size()) != text.size();) {
    for (const std::string_view blank : {" ", "\t", "\n", "\u00A0", "\u202F", "\u200B", "\uFEFF"}) {
      if (text.starts_with(blank)) text.remove_prefix(blank.size());
      if (text.ends_with(blank)) text.remove_suffix(blank.size());
    }
  }
  return text;
}

bool is_plain(char letter) { return letter > ' ' && letter <= '~'; }

}  // namespace

Rows::Rows(std::string_view text, char delimiter) : rest_(text) {
  csv_init(&parser_, CSV_STRICT | CSV_STRICT_FINI | CSV_REPALL_NL);
  csv_set_delim(&parser_, static_cast<unsigned char>(delimiter));
  csv_set_blk_size(&parser_, 4096);
  // Otherwise a tab after a closing quote would be a blank too.
  if (delimiter == '\t') csv_set_space_func(&parser_, [](unsigned char letter) { return letter == ' ' ? 1 : 0; });
}

Rows::~Rows() { csv_free(&parser_); }

void Rows::add_cell(void* text, std::size_t size, void* self) {
  Rows& rows = *static_cast<Rows*>(self);
  if (rows.count_ == rows.cells_.size()) rows.cells_.emplace_back();
  const std::string_view cell(static_cast<const char*>(text), size);
  rows.cells_[rows.count_++] = cell.empty() || (is_plain(cell.front()) && is_plain(cell.back())) ? cell : trimmed(cell);
}

void Rows::end_row(int /*terminator*/, void* self) { static_cast<Rows*>(self)->has_ended_row_ = true; }

Rows::Found Rows::next() {
  count_ = 0;
  has_ended_row_ = false;
  for (std::size_t size = 0; !has_ended_row_;) {
    if (rest_.empty()) {
      if (csv_fini(&parser_, add_cell, end_row, this) != 0) return Found::stray_quote;
      return has_ended_row_ ? Found::row : Found::end;
    }
    const std::string_view line = rest_.substr(0, std::min(rest_.find('\n'), rest_.size() - 1) + 1);
    rest_.remove_prefix(line.size());
    size += line.size();
    if (size > longest_row_kib * 1024) return size == line.size() ? Found::too_long : Found::stray_quote;
    if (csv_parse(&parser_, line.data(), line.size(), add_cell, end_row, this) == line.size()) continue;
    if (csv_error(&parser_) != CSV_EPARSE) throw std::bad_alloc();
    return Found::stray_quote;
  }
  return Found::row;
}

std::string column_letters(std::size_t column) {
  constexpr std::size_t alphabet = 26;
  std::string letters;
  for (std::size_t left = column + 1; left > 0; left = (left - 1) / alphabet) {
    letters.insert(letters.begin(), static_cast<char>('A' + (left - 1) % alphabet));
  }
  return letters;
}

}  // namespace anear::command::csv
