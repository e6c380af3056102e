// Lists such as "2-7,10", as the kernel writes them.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace anear::detail {

/// Returns the numbers in rising order, each once. Throws `invalid_option`, naming `field`.
[[nodiscard]] std::vector<unsigned> parse_cpu_list(std::string_view text, std::string_view field);

[[nodiscard]] std::string format_cpu_list(std::vector<unsigned> numbers);

}  // namespace anear::detail
