#include <anear/detail/cpu_list.hpp>

#include <anear/detail/machine.hpp>
#include <anear/error.hpp>

#include <algorithm>
#include <charconv>
#include <optional>

namespace anear::detail {
namespace {

std::optional<unsigned> parse_number(std::string_view text) {
  constexpr std::string_view blanks = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(blanks), text.size()));
  text = text.substr(0, text.find_last_not_of(blanks) + 1);
  unsigned number = 0;
  const char* const first = text.data();
  const char* const last = first + text.size();
  const auto [end, error] = std::from_chars(first, last, number);
  if (error != std::errc{} || end != last || number >= most_cpus) return std::nullopt;
  return number;
}

}  // namespace

std::vector<unsigned> parse_cpu_list(std::string_view text, std::string_view field) {
  std::vector<bool> listed(most_cpus);
  for (std::size_t start = 0; start <= text.size();) {
    const std::string_view item = text.substr(start, text.find(',', start) - start);
    const std::size_t dash = item.find('-');
    const auto first = parse_number(item.substr(0, dash));
    const auto last = dash == std::string_view::npos ? first : parse_number(item.substr(dash + 1));
    if (!first || !last || *first > *last) {
      fail(Errc::invalid_option, std::string(field) + " has the item '" + std::string(item) +
                                     "': write numbers below " + std::to_string(most_cpus) +
                                     " and rising ranges, as in 2-7,10");
    }
    std::fill(listed.begin() + *first, listed.begin() + *last + 1, true);
    start += item.size() + 1;
  }
  std::vector<unsigned> numbers;
  for (unsigned number = 0; number < most_cpus; ++number) {
    if (listed[number]) numbers.push_back(number);
  }
  return numbers;
}

std::string format_cpu_list(std::vector<unsigned> numbers) {
  std::ranges::sort(numbers);
  std::string text;
  for (std::size_t first = 0, last = 0; first < numbers.size(); first = ++last) {
    while (last + 1 < numbers.size() && numbers[last + 1] <= numbers[last] + 1) ++last;
    if (first > 0) text += ',';
    text += std::to_string(numbers[first]);
    if (numbers[last] > numbers[first]) text.append("-").append(std::to_string(numbers[last]));
  }
  return text;
}

}  // namespace anear::detail
