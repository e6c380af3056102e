// What every function of the C interface needs: its handles, and the way from an exception to a code.
#pragma once

#include <anear/anear.h>
#include <anear/completion_queue.hpp>

#include <cstring>
#include <mutex>

// NOLINTBEGIN(readability-identifier-naming): C's names
struct anear_runtime {
  explicit anear_runtime(anear::Options options) : runtime(std::move(options)) {}

  std::mutex mutex;
  std::array<char, 512> last_error{};
  anear::Runtime runtime;  // last, since its tasks use the others
};

struct anear_completions : anear::CompletionQueue {
  using CompletionQueue::CompletionQueue;
};
// NOLINTEND(readability-identifier-naming)

namespace anear::c {

/// What a function of the host's returned, on its way through the runtime.
class Returned : public std::exception {
 public:
  explicit Returned(int returned) noexcept;
  [[nodiscard]] const char* what() const noexcept override { return text_.data(); }

  int value;

 private:
  std::array<char, 40> text_{};
};

/// Ends the task as that value says, unless it is zero.
void throw_unless_zero(int returned);

/// It may be null.
int result_of(std::error_code code, const std::exception_ptr& exception) noexcept;

/// Always with a terminator, and never a part of a UTF-8 character. `out` may be null.
void copy_text(std::string_view text, char* out, std::size_t size) noexcept;

// These throw `invalid_option`.
/// To `poll`, -1 means for ever, and to the runtime it has passed. So it is neither.
Duration to_timeout(std::int64_t timeout_ns, const char* argument = "timeout_ns");
void require(const void* pointer, const char* argument);

/// Gives the code of what `action` returns or throws, and passes the message of a `std::exception` to `explain`.
template <std::invocable Action>
int code_of(Action action, std::invocable<int, const char*> auto explain) noexcept {
  const auto explained = [&](int code, const std::exception& error) {
    explain(code, error.what());
    return code;
  };
  try {
    if constexpr (std::is_void_v<std::invoke_result_t<Action>>) {
      action();
      return ANEAR_OK;
    } else {
      return action().error().value();
    }
  } catch (const Returned& returned) {
    return returned.value;
  } catch (const std::system_error& error) {
    return explained(error.code() ? error.code().value() : ANEAR_TASK_FAILED, error);
  } catch (const std::bad_alloc& error) {
    return explained(ENOMEM, error);
  } catch (...) {
    return ANEAR_TASK_FAILED;  // from a function in C++
  }
}

int code_of(std::invocable auto action) noexcept {
  return code_of(action, [](int /*code*/, const char* /*message*/) {});
}

/// The same, for `action(runtime)`. It keeps the message for `anear_last_error`.
int with_runtime(anear_runtime* handle, std::invocable<Runtime&> auto action) noexcept {
  if (handle == nullptr) return ANEAR_INVALID_OPTION;
  const auto keep = [handle](int code, const char* message) {
    if (code != ANEAR_INVALID_OPTION) return;
    const std::lock_guard lock(handle->mutex);
    copy_text(message, handle->last_error.data(), handle->last_error.size());
  };
  return code_of([&] { return action(handle->runtime); }, keep);
}

}  // namespace anear::c
