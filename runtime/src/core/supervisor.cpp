#include "core/supervisor.hpp"

#include "core/core.hpp"

namespace anear::detail {

void Supervisor::start(Core& core) {
  core_ = &core;
  try {
    thread_ = std::thread([this] { run(); });
  } catch (const std::system_error& error) {
    fail(Errc::spawn_failed, "the supervisor (" + error.code().message() + "): raise the limit on threads");
  }
  pthread_setname_np(thread_.native_handle(), (core.options.threads.name + "-s").c_str());
}

void Supervisor::join() noexcept {
  if (!thread_.joinable()) return;
  core_->memory.space()->freed.notify();
  thread_.join();
}

void Supervisor::run() noexcept {
  const Memories& memory = core_->memory;
  Signal& signal = memory.space()->freed;
  const auto stopped = [this] { return core_->phase() == Phase::stopped; };
  for (;;) {
    signal.wait_until([&] { return stopped() || std::ranges::any_of(memory.heaps(), &NodeHeap::wants_trim); });
    if (stopped()) return;
    for (const NodeHeap::Owner& heap : memory.heaps()) heap->trim_if_quiet();
    signal.wait_until(stopped, limit_after(core_->options.trim_after));
  }
}

}  // namespace anear::detail
