#include "csv/number.hpp"

#include <charconv>
#include <cstdlib>

namespace anear::command::csv {
namespace {

constexpr std::size_t longest_number = 64;
constexpr int largest_exponent = 400;
constexpr std::size_t group_size = 3;

bool take_prefix(std::string_view& text, std::string_view prefix) {
  const bool found = text.starts_with(prefix);
  if (found) text.remove_prefix(prefix.size());
  return found;
}

/// Runs of digits, and the marks between them. Any blank or apostrophe is the mark ' '.
struct Digits {
  long double value = 0;
  std::size_t first_run = 0;
  std::size_t last_run = 0;
  std::size_t marks = 0;
  char first_mark = 0;
  char last_mark = 0;
  bool is_regular = true;  ///< the runs between marks have three digits, and all marks but the last are alike
};

char take_mark(std::string_view& text) {
  if (take_prefix(text, ".")) return '.';
  if (take_prefix(text, ",")) return ',';
  for (const std::string_view blank : {" ", "'", "\u00A0", "\u202F", "\u2009", "\u2019"}) {
    if (take_prefix(text, blank)) return ' ';
  }
  return 0;
}

Digits take_digits(std::string_view& text) {
  Digits digits;
  for (;;) {
    for (; !text.empty() && text.front() >= '0' && text.front() <= '9'; text.remove_prefix(1)) {
      digits.value = digits.value * 10 + (text.front() - '0');
      ++digits.last_run;
    }
    if (digits.marks == 0) digits.first_run = digits.last_run;
    const char mark = text.empty() ? '\0' : take_mark(text);
    if (mark == 0) return digits;
    if (digits.marks++ == 0) {
      digits.first_mark = mark;
    } else if (digits.last_run != group_size || digits.last_mark != digits.first_mark) {
      digits.is_regular = false;
    }
    digits.last_mark = mark;
    digits.last_run = 0;
  }
}

std::optional<int> read_exponent(std::string_view text) {
  if (!take_prefix(text, "e") && !take_prefix(text, "E")) return std::nullopt;
  if (!text.starts_with("+-")) take_prefix(text, "+");
  int exponent = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), exponent);
  if (error != std::errc{} || end != text.end() || exponent < -largest_exponent || exponent > largest_exponent) {
    return std::nullopt;
  }
  return exponent;
}

long double times_power_of_ten(long double value, int exponent) {
  long double power = 1;
  for (int step = 0; step < std::abs(exponent); ++step) power *= 10;
  return exponent < 0 ? value / power : value * power;
}

}  // namespace

std::optional<Number> read_number(std::string_view text) {
  if (text.size() > longest_number) return std::nullopt;
  const bool is_negative = take_prefix(text, "-") || take_prefix(text, "\u2212");
  if (!is_negative) take_prefix(text, "+");
  const bool starts_with_zero = text.starts_with('0');
  const Digits digits = take_digits(text);
  const std::optional<int> exponent = text.empty() ? 0 : read_exponent(text);
  if (!exponent || !digits.is_regular || digits.first_run + digits.last_run == 0) return std::nullopt;

  const bool may_be_grouped =
      digits.first_run > 0 && digits.first_run <= group_size && !starts_with_zero && text.empty();
  const bool has_decimals =
      digits.marks > 0 && digits.last_mark != ' ' && (digits.marks == 1 || digits.last_mark != digits.first_mark);
  const bool is_grouped = digits.marks > (has_decimals ? 1U : 0U);
  const bool ends_in_groups = digits.last_run == group_size && digits.last_mark == digits.first_mark;
  if (is_grouped && (!may_be_grouped || (!has_decimals && !ends_in_groups))) return std::nullopt;

  Number number;
  if (is_grouped && digits.first_mark != ' ') number.proves.add_grouping(digits.first_mark);
  if (has_decimals && may_be_grouped && ends_in_groups) {
    number.doubtful_mark = digits.last_mark;
  } else if (has_decimals) {
    number.proves.add_decimal(digits.last_mark);
  }
  number.last_place = *exponent - (has_decimals ? static_cast<int>(digits.last_run) : 0);
  number.thousandths = times_power_of_ten(is_negative ? -digits.value : digits.value, number.last_place + 3);
  return number;
}

}  // namespace anear::command::csv
