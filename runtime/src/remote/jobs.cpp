#include "remote/jobs.hpp"

#include "core/validate.hpp"
#include "telemetry/text.hpp"
#include "workers/thread_setup.hpp"

#include <sys/socket.h>

namespace anear::detail {
namespace {

constexpr std::size_t longest_cause = 4096;

void validate_handler_name(std::string_view name) {
  if (!name.empty() && name.size() < slot_size) return;
  fail(Errc::invalid_option, "a handler's name has " + std::to_string(name.size()) + " bytes: use 1 to 127");
}

Answer lacking(const remote::Handlers& handlers, std::string_view handler) {
  std::string cause = "there is no handler " + in_quotes(handler) + ": use one of";
  for (const auto& [name, function] : handlers) cause.append(" ").append(in_quotes(name));
  return {true, cause.substr(0, longest_cause)};
}

}  // namespace

void validate_job(std::string_view handler, const remote::JobOptions& options) {
  validate_handler_name(handler);
  require_named("priority", options.priority, Priority::low);
}

void validate_handlers(const remote::Handlers& handlers) {
  if (handlers.empty()) fail(Errc::invalid_option, "there are no handlers: give at least one");
  for (const auto& [name, function] : handlers) {
    validate_handler_name(name);
    if (!function) fail(Errc::invalid_option, "the handler " + in_quotes(name) + " is empty: give a function");
  }
}

Answer answer_job(const remote::Handlers& handlers, std::string_view handler, std::string_view payload) try {
  const auto found = handlers.find(handler);
  if (found == handlers.end()) return lacking(handlers, handler);
  std::string result = found->second(payload);
  if (result.size() <= remote::max_payload) return {false, std::move(result)};
  return {true, "the result has " + std::to_string(result.size()) + " bytes, and the limit is 16 MiB"};
} catch (const Stopped&) {
  throw;
} catch (...) {
  return {true, message_of(std::current_exception()).substr(0, longest_cause)};
}

bool send_fully(int socket, std::string_view bytes) noexcept {
  while (!bytes.empty()) {
    const ssize_t count = send(socket, bytes.data(), bytes.size(), MSG_NOSIGNAL);
    if (count < 0 && errno != EINTR) return false;
    bytes.remove_prefix(static_cast<std::size_t>(std::max<ssize_t>(count, 0)));
  }
  return true;
}

std::thread start_helper(const char* name, std::function<void()> body) try {
  const AsynchronousSignalsBlocked inherited;
  return std::thread([name, run = std::move(body)] {
    pthread_setname_np(pthread_self(), name);
    run();
  });
} catch (const std::system_error& error) {
  fail(Errc::spawn_failed, std::string(name) + " (" + error.code().message() + "): raise the limit on threads");
}

}  // namespace anear::detail
