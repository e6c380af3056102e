#include "telemetry/lookout.hpp"

#include "telemetry/reports.hpp"

namespace anear::detail {

std::shared_ptr<Lookout> Lookout::of(Runtime& runtime) noexcept { return Core::of(runtime).lookout; }

std::optional<Lookout::Reading> Lookout::read() {
  if (fork_.in_child()) return std::nullopt;
  const std::lock_guard lock(mutex_);
  if (core_ == nullptr) return std::nullopt;
  return Reading{read_stats(*core_), core_->status(), core_->options.queue_depth};
}

void Lookout::close() noexcept {
  const std::lock_guard lock(mutex_);
  core_ = nullptr;
}

Core& core_of(Runtime& runtime) noexcept { return Core::of(runtime); }

std::uint64_t count_room(Runtime& runtime) noexcept {
  const std::uint64_t depth = Core::of(runtime).options.queue_depth;
  return depth - std::min(depth, count_queued(runtime));
}

std::uint64_t count_queued(Runtime& runtime) noexcept { return Core::of(runtime).room.in_use(); }

void sleep_until_room(Runtime& runtime, TimePoint limit) noexcept {
  Core& core = Core::of(runtime);
  const auto is_over = [&] { return core.room.has_credit_for(Priority::normal) || core.phase() != Phase::open; };
  core.room.changed().wait_until(is_over, limit);
}

}  // namespace anear::detail
