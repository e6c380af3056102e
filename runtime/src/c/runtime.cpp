// The C interface to a runtime as a whole.
#include "c/boundary.hpp"
#include "c/options.hpp"

namespace c = anear::c;
using anear::Runtime;

const char* anear_version() { return ANEAR_VERSION; }

const char* anear_describe(int code) {
  if (code == ANEAR_OK) return "no error";
  const char* of_the_system = strerrordesc_np(code);
  return of_the_system != nullptr ? of_the_system : anear::detail::describe(static_cast<anear::Errc>(code));
}

int anear_create(const anear_options* options, anear_runtime** runtime, char* message, size_t message_size) {
  c::copy_text({}, message, message_size);
  const auto create = [&] {
    c::require(static_cast<const void*>(runtime), "runtime");
    *runtime = nullptr;
    *runtime = new anear_runtime(c::to_options(options));
  };
  return c::code_of(create, [&](int /*code*/, const char* text) { c::copy_text(text, message, message_size); });
}

int anear_destroy(anear_runtime* runtime) {
  const int code = anear_shutdown(runtime, ANEAR_FOREVER);
  if (code != ANEAR_OK && code != ANEAR_FORKED) return code;
  delete runtime;
  return ANEAR_OK;
}

int anear_wait_idle(anear_runtime* runtime, int64_t timeout_ns) {
  return c::with_runtime(runtime, [&](Runtime& own) { return own.wait_idle(c::to_timeout(timeout_ns)); });
}

int anear_shutdown(anear_runtime* runtime, int64_t timeout_ns) {
  return c::with_runtime(runtime, [&](Runtime& own) { return own.shutdown(c::to_timeout(timeout_ns)); });
}

int anear_last_error(anear_runtime* runtime, char* text, size_t text_size) {
  if (runtime == nullptr || text == nullptr) return ANEAR_INVALID_OPTION;
  const std::lock_guard lock(runtime->mutex);
  c::copy_text(runtime->last_error.data(), text, text_size);
  return ANEAR_OK;
}

int anear_losses(anear_runtime* runtime, char* text, size_t text_size) {
  return c::with_runtime(runtime, [&](const Runtime& own) {
    c::require(text, "text");
    std::string lines;
    for (const anear::Loss& loss : own.status().losses) {
      lines += loss.feature + " (" + loss.cause.message() + "): " + loss.effect + "\n";
    }
    c::copy_text(lines, text, text_size);
  });
}

int anear_run_one(anear_runtime* runtime, int64_t timeout_ns) {
  return c::with_runtime(runtime, [&](Runtime& own) { return own.run_one(c::to_timeout(timeout_ns)); });
}

int anear_run_until_idle(anear_runtime* runtime) {
  return c::with_runtime(runtime, [](Runtime& own) { own.run_until_idle(); });
}

int anear_descriptor(anear_runtime* runtime, int* descriptor) {
  return c::with_runtime(runtime, [&](Runtime& own) {
    c::require(descriptor, "descriptor");
    *descriptor = own.descriptor().value();
  });
}

int anear_read_stats(anear_runtime* runtime, anear_stats* stats) {
  return c::with_runtime(runtime, [&](const Runtime& own) {
    const anear::Stats all = own.stats();
    c::write_sized({.size = 0,
                    .health = static_cast<std::uint64_t>(all.health.verdict),
                    .workers = all.workers,
                    .blocking_threads = all.blocking_threads,
                    .queued = all.queued,
                    .running = all.running,
                    .waiting = all.waiting,
                    .accepted = all.accepted,
                    .rejected = all.rejected,
                    .completed = all.completed,
                    .failed = all.failed,
                    .cancelled = all.cancelled,
                    .expired = all.expired,
                    .timed_out = all.timed_out,
                    .shed = all.shed,
                    .late = all.late,
                    .steals_local = all.steals_local,
                    .steals_remote = all.steals_remote,
                    .stalls = all.stalls,
                    .utilisation = all.utilisation,
                    .latency_p50_ns = all.times.latency.quantile(0.5).count(),
                    .latency_p99_ns = all.times.latency.quantile(0.99).count()},
                   stats);
  });
}
