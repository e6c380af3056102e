#include "c/boundary.hpp"

#include <cstdio>

namespace anear::c {

Returned::Returned(int returned) noexcept : value(returned) {
  std::snprintf(text_.data(), text_.size(), "its function returned %d", returned);
}

void throw_unless_zero(int returned) {
  // A task whose own timeout has come ends as `timed_out` whatever it returns.
  if (returned == ANEAR_CANCELLED || returned == ANEAR_DEADLINE_EXPIRED) throw Stopped(static_cast<Errc>(returned));
  if (returned != 0) throw Returned(returned);
}

int result_of(std::error_code code, const std::exception_ptr& exception) noexcept try {
  if (exception) std::rethrow_exception(exception);
  return code.value();
} catch (const Returned& returned) {
  return returned.value;
} catch (...) {
  return code.value();
}

void copy_text(std::string_view text, char* out, std::size_t size) noexcept {
  if (out == nullptr || size == 0) return;
  std::size_t length = std::min(text.size(), size - 1);
  while (length > 0 && length < text.size() && (text[length] & 0xC0) == 0x80) --length;
  out[text.copy(out, length)] = '\0';
}

Duration to_timeout(std::int64_t timeout_ns, const char* argument) {
  if (timeout_ns < 0) {
    detail::fail(Errc::invalid_option, std::string(argument) + " is negative: give 0 or more, or ANEAR_FOREVER");
  }
  return detail::Nanos(timeout_ns);
}

void require(const void* pointer, const char* argument) {
  if (pointer == nullptr) detail::fail(Errc::invalid_option, std::string(argument) + " is null: pass one");
}

}  // namespace anear::c
