// Work that is done to a task from outside the workers' count, and which a drain must wait for.
#pragma once

#include "core/core.hpp"

namespace anear::detail {

inline void begin_chore(Node& node) noexcept {
  node.outside.chores.fetch_add(1, seq_cst);  // pairs with `Core::unsettled`
}

inline void settle_outside(Core& core, Node& home) noexcept {
  home.outside.settled.fetch_add(1, seq_cst);  // precedes the notification, and pairs with `Core::unsettled`
  core.progress.notify();
}

/// While it lives the runtime is not idle, and this thread may submit as a task may. Inside a task it costs nothing.
class Chore {
 public:
  Chore(Core& core, Node& node) noexcept : core_(core), node_(node) {
    if (Worker::current_of(&core) != nullptr) return;
    begin_chore(node);
    running_user_code_.emplace(core.enders);
  }
  Chore(const Chore&) = delete;
  Chore& operator=(const Chore&) = delete;
  ~Chore() {
    if (!running_user_code_) return;
    running_user_code_.reset();
    settle_outside(core_, node_);
  }

 private:
  Core& core_;
  Node& node_;
  std::optional<Insiders::Entry> running_user_code_;
};

/// The runtime of a task whose holder may have outlived that.
class CoreOf {
 public:
  explicit CoreOf(const TaskRecord& task) noexcept {
    const SlotPool& pool = SlotPool::of(&task);
    const Worker* worker = Worker::current_of(pool.home.address);  // which spares it a write to the shared count
    const bool is_inside = worker != nullptr && !worker->core.fork.in_child();
    if (!is_inside) owner_ = pool.core();
    core_ = is_inside ? &worker->core : owner_.get();
  }

  explicit operator bool() const noexcept { return core_ != nullptr; }
  Core& operator*() const noexcept { return *core_; }
  Core* operator->() const noexcept { return core_; }

 private:
  std::shared_ptr<Core> owner_;
  Core* core_;
};

}  // namespace anear::detail
