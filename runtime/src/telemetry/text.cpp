#include "telemetry/text.hpp"

#include <algorithm>
#include <charconv>

namespace anear::detail {
namespace {

/// Of the character that starts `bytes`, or zero if that is not valid.
std::size_t character_length(std::string_view bytes) noexcept {
  const auto lead = static_cast<unsigned char>(bytes.front());
  const auto length = static_cast<std::size_t>(std::countl_one(lead));
  if (length == 0) return 1;
  if (length == 1 || length > 4 || length > bytes.size()) return 0;
  std::uint32_t point = lead & (0x7FU >> length);
  for (const char byte : bytes.substr(1, length - 1)) {
    if ((byte & 0xC0) != 0x80) return 0;
    point = point << 6 | static_cast<std::uint32_t>(byte & 0x3F);
  }
  constexpr std::array<std::uint32_t, 5> least{0, 0, 0x80, 0x800, 0x10000};
  const bool is_surrogate = point >= 0xD800 && point <= 0xDFFF;
  return point >= least[length] && point <= 0x10FFFF && !is_surrogate ? length : 0;
}

}  // namespace

std::string as_utf8(std::string_view bytes) {
  std::string text;
  while (!bytes.empty()) {
    const std::size_t length = character_length(bytes);
    text += length > 0 ? bytes.substr(0, length) : "\xEF\xBF\xBD";
    bytes.remove_prefix(std::max<std::size_t>(length, 1));
  }
  return text;
}

std::string in_quotes(std::string_view bytes) {
  constexpr std::string_view digits = "0123456789abcdef";
  std::string text(1, '"');
  for (const char letter : as_utf8(bytes)) {
    const std::size_t code = static_cast<unsigned char>(letter);
    if (letter == '"' || letter == '\\' || letter == '\n') {
      text += {'\\', letter == '\n' ? 'n' : letter};
    } else if (code < ' ' || code == 0x7F) {
      text += {'\\', 'u', '0', '0', digits[code / 16], digits[code % 16]};
    } else {
      text += letter;
    }
  }
  return text += '"';
}

std::string as_time(Nanos time) {
  constexpr std::array<const char*, 4> units{" ns", " us", " ms", " s"};
  auto value = static_cast<double>(std::max(time, Nanos(0)).count());
  std::size_t unit = 0;
  for (; unit + 1 < units.size() && value >= 999.5; ++unit) value /= 1000;
  std::array<char, 32> digits{};
  const bool is_long = value >= 999.5;
  char* const end = std::to_chars(digits.begin(), digits.end(), value,
                                  is_long ? std::chars_format::fixed : std::chars_format::general, is_long ? 0 : 3)
                        .ptr;
  return std::string(digits.begin(), end) + units[unit];
}

std::string counted(std::uint64_t count, std::string_view noun) {
  return std::to_string(count).append(" ").append(noun).append(count == 1 ? "" : "s");
}

std::string task_phrase(TaskId id, std::string_view name) {
  if (id == 0 && name.empty()) return "a posted task";
  std::string phrase = "task";
  if (id != 0) phrase.append(" ").append(std::to_string(id));
  return name.empty() ? phrase : phrase.append(" ").append(in_quotes(name));
}

const char* name_of(Priority priority) noexcept {
  constexpr std::array names{"critical", "high", "normal", "low"};
  return names[static_cast<std::size_t>(priority)];
}

const char* name_of(Health::Verdict verdict) noexcept {
  constexpr std::array names{"healthy", "saturated", "stalled", "draining"};
  return names[static_cast<std::size_t>(verdict)];
}

const char* name_of(Errc code) noexcept {
  constexpr std::array names{"queue_full",
                             "deadline_expired",
                             "spawn_failed",
                             "steal_timeout",
                             "shutting_down",
                             "shed",
                             "deadline_unreachable",
                             "cancelled",
                             "timed_out",
                             "task_failed",
                             "invalid_option",
                             "not_in_task",
                             "would_deadlock",
                             "dependency_failed",
                             "circuit_open",
                             "over_budget",
                             "group_closed",
                             "too_many_groups",
                             "too_many_deferred",
                             "too_many_suspended",
                             "channel_closed",
                             "end_of_stream",
                             "forked",
                             "too_large",
                             "unavailable",
                             "too_many_completions"};
  const auto index = static_cast<std::size_t>(code) - static_cast<std::size_t>(Errc::queue_full);
  return index < names.size() ? names[index] : "unknown";
}

std::string message_of(const std::exception_ptr& exception) try {
  std::rethrow_exception(exception);
} catch (const std::exception& thrown) {
  return thrown.what();
} catch (...) {
  return "not a std::exception";
}

}  // namespace anear::detail
