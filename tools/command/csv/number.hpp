// Numbers as spreadsheets write them, in any locale.
#pragma once

#include <optional>
#include <string_view>

namespace anear::command::csv {

/// How points and commas are used, as far as some numbers prove it.
class Marks {
 public:
  void add_decimal(char mark) { decimal_ |= bit_of(mark); }
  void add_grouping(char mark) { grouping_ |= bit_of(mark); }
  Marks& operator|=(Marks other) {
    decimal_ |= other.decimal_;
    grouping_ |= other.grouping_;
    return *this;
  }

  [[nodiscard]] bool say_nothing() const { return (decimal_ | grouping_) == 0; }
  [[nodiscard]] bool is_decimal(char mark) const { return decimal_ == bit_of(mark) && (grouping_ & decimal_) == 0; }
  [[nodiscard]] bool is_grouping(char mark) const { return grouping_ == bit_of(mark) && (grouping_ & decimal_) == 0; }

 private:
  static unsigned bit_of(char mark) { return mark == '.' ? 1U : 2U; }

  unsigned decimal_ = 0;
  unsigned grouping_ = 0;
};

struct Number {
  long double thousandths = 0;  ///< exact to 19 digits. A doubtful mark is taken as a decimal one
  char doubtful_mark = 0;       ///< as in 1,234 or 1.234
  Marks proves{};
  int last_place = 0;  ///< the power of ten of its last digit
};

/// A sign, digits in groups of three or in none, decimals, and an exponent. Nothing for other text.
std::optional<Number> read_number(std::string_view text);

}  // namespace anear::command::csv
