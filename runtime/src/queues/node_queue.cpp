#include "queues/node_queue.hpp"

#include "tasks/ending.hpp"

#include <mutex>

namespace anear::detail {

static_assert(pack_key(Priority::low, untimed) < no_key);

/// Holds the lock. The intake is sorted into the heaps on the way in, and their heads are published on the way out.
class NodeQueue::Sorted {
 public:
  explicit Sorted(NodeQueue& queue) noexcept : queue_(queue), lock_(queue.mutex_) { queue.drain_intake(); }
  Sorted(const Sorted&) = delete;
  Sorted& operator=(const Sorted&) = delete;
  ~Sorted() {
    queue_.movable_head_.set_heap(head_of(queue_.movable_));
    queue_.bound_head_.set_heap(head_of(queue_.bound_));
  }

 private:
  static Key head_of(const Heap& heap) noexcept { return heap.empty() ? no_key : heap.top()->key; }

  NodeQueue& queue_;
  std::lock_guard<Mutex> lock_;
};

// Twice the depth, so that a full heap is at least half husks and sweeping them out pays.
NodeQueue::NodeQueue(std::size_t depth, const Atomic<bool>& paused)
    : paused_(paused), heap_capacity_(2 * depth), movable_(heap_capacity_), bound_(heap_capacity_) {}

void NodeQueue::push(TaskRecord& task) noexcept {
  const Key key = task.key();  // the task may be gone once it is in
  HeadKey& head = task.bound() ? bound_head_ : movable_head_;
  while (!intake_.push(&task)) [[unlikely]] {
    const Sorted make_room(*this);
  }
  head.offer(key);
}

void NodeQueue::drain_intake() noexcept {
  movable_head_.begin_drain();
  bound_head_.begin_drain();
  std::array<TaskRecord*, 16> batch;
  // One lap covers all that was offered before; a fast producer must not keep the lock held.
  for (std::size_t count = batch.size(), total = 0; count == batch.size() && total < intake_capacity; total += count) {
    count = intake_.pop_into(batch);
    for (const TaskRecord* task : std::span(batch).first(count)) __builtin_prefetch(task);
    for (TaskRecord* task : std::span(batch).first(count)) {
      Heap& heap = task->bound() ? bound_ : movable_;
      if (heap.size() == heap_capacity_) [[unlikely]] {
        heap.erase_if([](const Heap::Entry& entry) { return discard_if_husk(*entry.item); });
      }
      heap.push({task->key(), next_sequence_++, task});
    }
  }
}

NodeQueue::Heap* NodeQueue::best_heap(Reach reach) noexcept {
  if (reach == Reach::all && !bound_.empty() && (movable_.empty() || bound_.top()->before(*movable_.top()))) {
    return &bound_;
  }
  return movable_.empty() ? nullptr : &movable_;
}

TaskRecord* NodeQueue::take_locked(Reach reach, Key at_most) noexcept {
  const Sorted sorted(*this);
  Heap* heap = best_heap(reach);
  const Key in_heap = heap != nullptr ? heap->top()->key : no_key;
  if (TaskRecord* task = pop_ready(std::min(in_heap, at_most))) return task;  // on a tie, the staged one is older
  if (heap == nullptr || in_heap > at_most || paused_.load(relaxed)) return nullptr;
  TaskRecord* task = heap->pop().item;
  if (ready_.room() == ready_capacity) stage();
  return task;
}

void NodeQueue::stage() noexcept {
  for (staged_count_ = 0; staged_count_ < ready_capacity && best_heap(Reach::all) == &movable_; ++staged_count_) {
    const Heap::Entry entry = movable_.pop();
    staged_[staged_count_] = {entry.key, entry.item->demand().cost.mean, entry.item->rescue_at()};
    ready_.put(entry.item, entry.key);
  }
  if (staged_count_ > 0) ready_.publish();
}

std::span<const NodeQueue::Staged> NodeQueue::still_staged() const noexcept {
  return std::span(staged_).first(staged_count_).last(ready_capacity - ready_.room());
}

bool NodeQueue::work_ahead_is_within(Key key, float budget) noexcept {
  const Sorted sorted(*this);
  for (const Staged& staged : still_staged()) {
    if (staged.key <= key) budget -= staged.cost;
  }
  int visits_left = 1024;
  const auto add = [&](const Heap::Entry& entry) {
    if (!entry.item->is_husk()) budget -= entry.item->demand().cost.mean;
    return budget >= 0 && --visits_left > 0;
  };
  return budget >= 0 && movable_.visit_ahead_of(key, add) && bound_.visit_ahead_of(key, add);
}

std::optional<TimePoint> NodeQueue::rescue_time() noexcept {
  const Sorted sorted(*this);
  const std::span<const Staged> staged = still_staged();
  const Heap::Entry* top = movable_.top();
  if (!staged.empty() && (top == nullptr || staged.front().key <= top->key)) return staged.front().rescue_at;
  if (top != nullptr) return top->item->rescue_at();
  return std::nullopt;
}

}  // namespace anear::detail
