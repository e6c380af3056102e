#include "deferred/agenda.hpp"

#include "core/core.hpp"

namespace anear::detail {

LockedAgenda::LockedAgenda(Core& core, Node& node, Worker* debtor) noexcept
    : core_(core), node_(node), agenda_(node.agenda), debtor_(debtor) {
  agenda_.mutex.lock();
}

LockedAgenda::~LockedAgenda() {
  const bool has_news = agenda_.timers.take_news();
  agenda_.mutex.unlock();
  if (!has_news) return;
  if (debtor_ != nullptr) {
    debtor_->owes_watch = true;
  } else {
    call_for_watch(core_, node_);
  }
}

[[gnu::noinline]] void call_for_watch(Core& core, Node& node) noexcept {
  if (core.caller_driven()) {
    core.progress.notify();
  } else if (core.options.clock || !core.sleepers.announce(node.index, Work::bound)) {
    hand_watch_to_supervisor(core, node);
  }
}

void hand_watch_to_supervisor(Core& core, Node& node) noexcept {
  if (!node.agenda.timers.unwatched()) return;
  std::unique_lock lock(node.agenda.mutex);
  if (!node.agenda.timers.hand_to_supervisor()) return;
  lock.unlock();
  core.supervisor.ring();
}

}  // namespace anear::detail
