#include <anear/worker_local.hpp>

#include "core/core.hpp"

namespace anear::detail {

LocalLists::LocalLists(Runtime& runtime)
    : lists(Core::of(runtime).layout.most_threads()), space_(Core::of(runtime).memory.space()) {}

LocalLists::Found LocalLists::find() {
  const auto& worker = static_cast<Worker&>(context_for("WorkerLocal::local"));
  if (worker.core.memory.space() != space_) {
    fail(Errc::not_in_task, "WorkerLocal::local was called by a task of another runtime: give each runtime its own");
  }
  Found found{&lists[worker.index], lists[worker.index], Frame::of(worker.lineage)->level};
  while (found.entry != nullptr && found.entry->level != found.level) found.entry = found.entry->next;
  return found;
}

NodeMemory* LocalLists::memory() { return &Worker::current()->heap(); }

}  // namespace anear::detail
