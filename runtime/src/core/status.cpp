// What the host has denied a runtime.
#include "core/core.hpp"

namespace anear::detail {

Status Core::status() const {
  Status status = start_status;
  status.jemalloc = has_jemalloc();
  if (const std::error_code denied = memory.space()->denial()) {
    status.losses.push_back({"mbind", denied, "memory is unbound: each page lands on the node that touches it first"});
  }
  if (std::ranges::any_of(nodes, [](const auto& node) { return node->pool->has_outgrown_preallocation(); })) {
    status.losses.push_back(
        {"preallocation", std::make_error_code(std::errc::no_buffer_space),
         "more slots were mapped after the start: raise queue_depth, or hold fewer futures and timers"});
  }
  for (const auto& node : nodes) status.rings += node->reactor.rings().size();
  const std::lock_guard lock(losses_mutex_);
  status.losses.insert(status.losses.end(), late_losses_.begin(), late_losses_.end());
  return status;
}

void Core::note_loss(const Loss& loss) {
  const std::lock_guard lock(losses_mutex_);
  const auto lists_it = [&](const auto& losses) {
    return std::ranges::count(losses, loss.feature, &Loss::feature) > 0;
  };
  if (!lists_it(start_status.losses) && !lists_it(late_losses_)) late_losses_.push_back(loss);
}

}  // namespace anear::detail
