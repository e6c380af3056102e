#pragma once

#include <fmt/core.h>

#include <optional>

namespace anear::command {

/// To three digits, in the unit that suits it.
inline std::string as_time(std::optional<double> micros) {
  if (!micros) return "-";
  if (*micros > 0 && *micros < 0.9995) return fmt::format("{:.3g} ns", *micros * 1e3);
  if (*micros < 999.5) return fmt::format("{:.3g} us", *micros);
  if (*micros < 999'500) return fmt::format("{:.3g} ms", *micros / 1e3);
  return *micros < 999.5e6 ? fmt::format("{:.3g} s", *micros / 1e6) : fmt::format("{:.0f} s", *micros / 1e6);
}

}  // namespace anear::command
