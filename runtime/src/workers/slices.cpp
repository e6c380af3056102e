// Running a coroutine, from one suspension of its task to the next. resumption.hpp has the terms.
#include "core/core.hpp"
#include "memory/node_heap.hpp"

namespace anear::detail {
namespace {

/// Each frame ends with the heap that it came from, or null.
constexpr std::size_t tagged_size(std::size_t size) noexcept {
  return (size + sizeof(void*) + BlockCache::step - 1) / BlockCache::step * BlockCache::step;
}

NodeMemory*& source_of(void* frame, std::size_t tagged) noexcept {
  return *static_cast<NodeMemory**>(static_cast<void*>(static_cast<std::byte*>(frame) + tagged - sizeof(void*)));
}

/// Null unless it is this worker's cache of that heap.
BlockCache* cache_at_hand(const Worker* worker, const NodeMemory* heap, std::size_t tagged) noexcept {
  const bool serves = worker != nullptr && worker->blocks.last_heap == heap && tagged <= BlockCache::largest;
  return serves ? worker->blocks.last_cache : nullptr;
}

}  // namespace

void* allocate_frame(std::size_t size) {
  const std::size_t tagged = tagged_size(size);
  const Worker* const worker = Worker::current();
  NodeMemory* const heap = worker != nullptr ? &worker->node.memory : nullptr;
  BlockCache* const cache = cache_at_hand(worker, heap, tagged);
  void* frame = cache != nullptr ? cache->pop(tagged) : nullptr;
  if (frame == nullptr) [[unlikely]] {
    frame = heap != nullptr ? heap->allocate(tagged) : ::operator new(tagged);
  }
  source_of(frame, tagged) = heap;
  return frame;
}

void free_frame(void* frame, std::size_t size) noexcept {
  const std::size_t tagged = tagged_size(size);
  NodeMemory* const heap = source_of(frame, tagged);
  if (heap == nullptr) [[unlikely]] {
    ::operator delete(frame);
  } else if (BlockCache* cache = cache_at_hand(Worker::current(), heap, tagged);
             cache == nullptr || !cache->push(frame, tagged)) [[unlikely]] {
    heap->deallocate(frame, tagged);
  }
}

void resume_job(Job& job) { Worker::current()->resume(static_cast<Resumption&>(job)); }

void start_coroutine(Task<> root) noexcept { Worker::current()->run_first_slice(std::move(root)); }

void Worker::run_first_slice(Task<> root) noexcept {
  CoroutineState& coroutine = *task().extras()->coroutine;
  task().completion.hold();
  strands_woken.bump();
  tally.coroutines_begun.bump();
  coroutine.root = std::move(root);
  run_slice(coroutine, coroutine.scope, TaskAccess::link(coroutine.root, nullptr));
}

void Worker::resume(Resumption& strand) noexcept {
  TaskRecord& resumed = strand.scope->task;
  CoroutineState& coroutine = *resumed.extras()->coroutine;
  coroutine.stays.join();
  tally.started.bump();
  {
    const Nested frame(*this, resumed, nullptr, lineage);
    run_slice(coroutine, *strand.scope, strand.handle);
  }
  leave_slice(resumed);
}

/// It also runs each branch that no thief takes, since those are tagged with its frame.
void Worker::run_slice(CoroutineState& coroutine, StopScope& scope, std::coroutine_handle<> first) noexcept {
  Slice own{&scope};
  Slice* const outer = std::exchange(slice, &own);
  frames_[depth_ - 1].slice = &own;
  tally.slices_begun.bump();
  const ForkDeque::Index floor = forks.mark();
  for (up_next = first;;) {
    while (up_next) std::exchange(up_next, nullptr).resume();
    auto* branch = static_cast<Resumption*>(forks.pop_quickly(floor));
    if (branch == nullptr && own.overflow != nullptr) branch = std::exchange(own.overflow, own.overflow->next_in_list);
    if (branch == nullptr) break;
    tally.strands_rested.bump();
    if (has_debts()) [[unlikely]] {
      pay_debts();
    }
    own.scope = branch->scope;
    up_next = branch->handle;
  }
  if (own.ended_task) coroutine.stays.leave();  // never the last, since this slice has yet to
  frames_[depth_ - 1].slice = nullptr;
  slice = outer;
}

void Worker::leave_slice(TaskRecord& task) noexcept {
  if (task.extras()->coroutine->stays.leave()) {
    end_coroutine(task);
  } else {
    tally.counted_elsewhere.bump();
  }
  tally.slices_ended.bump();
  tally.strands_rested.bump();  // last, since the ending may wake others
  if (depth_ > 0) submit_io();
  if (depth_ > 0 || core.caller_driven()) pay_debts();
}

}  // namespace anear::detail
