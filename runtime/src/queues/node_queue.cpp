#include "queues/node_queue.hpp"

#include "tasks/ending.hpp"

#include <mutex>

namespace anear::detail {

static_assert(pack_key(Priority::low, untimed) < no_key);

namespace {

constexpr int tolerated_false_alarms = 8;
/// Far enough for a task to arrive from another core.
constexpr std::size_t prefetch_distance = 8;

void prefetch(const TaskRecord& task, bool with_terms) noexcept {
  __builtin_prefetch(&task);
  if (with_terms) __builtin_prefetch(&task.terms);
}

/// A turn stands for no task in particular.
TaskId id_in_queue(TaskRecord& entry) noexcept {
  return id_of(entry.form == Form::proxy ? *entry.storage.get<TaskRecord*>() : entry);
}

}  // namespace

/// Holds the lock. The intake is sorted into the heaps on the way in, and their heads are published on the way out.
class NodeQueue::Sorted {
 public:
  explicit Sorted(NodeQueue& queue) noexcept : Sorted(queue, std::unique_lock(queue.mutex_)) {}
  Sorted(NodeQueue& queue, std::unique_lock<Mutex> lock) noexcept : queue_(queue), lock_(std::move(lock)) {
    const std::uint64_t before = queue.next_sequence_;
    queue.sort_intake();
    arrivals = queue.next_sequence_ - before;
  }
  Sorted(const Sorted&) = delete;
  Sorted& operator=(const Sorted&) = delete;
  ~Sorted() {
    for (Lane* lane : {&queue_.movable_, &queue_.bound_}) lane->head.set_heap(lane->heap_key());
    queue_.intake_.settle();
  }

  std::uint64_t arrivals = 0;

 private:
  NodeQueue& queue_;
  std::unique_lock<Mutex> lock_;
};

// Twice the live entries, so that a full heap is at least half husks and sweeping them out pays.
NodeQueue::NodeQueue(std::size_t entries, const Atomic<bool>& paused, std::pmr::memory_resource& memory)
    : paused_(paused),
      heap_capacity_(2 * entries),
      movable_(heap_capacity_ + ready_capacity, memory),
      bound_(heap_capacity_, memory) {}

void NodeQueue::push(TaskRecord& task) noexcept {
  const Key key = task.key();  // the task may be gone once it is in
  HeadKey& head = (task.bound() ? bound_ : movable_).head;
  while (!intake_.push(&task)) [[unlikely]] {
    sort_arrivals();
  }
  head.offer(key);
}

[[gnu::noinline]] void NodeQueue::sort_arrivals() noexcept { const Sorted drained(*this); }

void NodeQueue::tell_arrivals_apart() noexcept {
  if (movable_.head.in_intake(intake_) != no_key) sort_arrivals();
}

void NodeQueue::sort_intake() noexcept {
  const Key held = std::min({movable_.heap_key(), bound_.heap_key(), ready_.front_key()});
  if (!drain_intake()) return;
  // A bound that is too low earns its keep while arrivals on its level go straight to the front.
  bool reset = false;
  for (Lane* lane : {&movable_, &bound_}) {
    const Key bound = lane->head.intake_bound();
    const Key arrived = lane->best_arrival;
    lane->false_alarms = bound < arrived && arrived >= held ? lane->false_alarms + 1 : 0;
    if (bound < arrived && (lane->false_alarms > tolerated_false_alarms || level_of(bound) < level_of(arrived))) {
      lane->head.reset_intake_bound();
      reset = true;
    }
  }
  if (reset) drain_intake();
}

/// False if there was nothing.
bool NodeQueue::drain_intake() noexcept {
  movable_.best_arrival = bound_.best_arrival = no_key;
  std::array<TaskRecord*, 256> batch;
  std::size_t total = 0;
  // One lap covers all that was offered before; a fast producer must not keep the lock held.
  for (std::size_t count = batch.size(); count == batch.size() && total < intake_capacity; total += count) {
    count = intake_.pop_into(batch);
    for (std::size_t at = 0; at < std::min(count, prefetch_distance); ++at) prefetch(*batch[at], last_had_terms_);
    for (std::size_t at = 0; at < count; ++at) {
      if (at + prefetch_distance < count) prefetch(*batch[at + prefetch_distance], last_had_terms_);
      TaskRecord* const task = batch[at];
      const Key key = task->key();
      Lane& lane = task->bound() ? bound_ : movable_;
      if (lane.heap.size() >= heap_capacity_) [[unlikely]] {
        lane.heap.erase_if([](const Heap::Entry& entry) { return discard_if_husk(*entry.item); });
      }
      lane.heap.push({key, next_sequence_++, task});
      lane.best_arrival = std::min(lane.best_arrival, key);
    }
    if (count > 0) last_had_terms_ = batch[count - 1]->has_terms();
  }
  return total > 0;
}

NodeQueue::Heap* NodeQueue::best_heap(Reach reach) noexcept {
  const Heap::Entry* movable = movable_.heap.top();
  const Heap::Entry* bound = reach == Reach::all ? bound_.heap.top() : nullptr;
  if (bound != nullptr && (movable == nullptr || bound->before(*movable))) return &bound_.heap;
  return movable != nullptr ? &movable_.heap : nullptr;
}

/// A movable task that is alone in the queue needs no sorting, if its key is the intake's bound. Any other bound may be
/// stale, and only sorting resets it.
TaskRecord* NodeQueue::take_lone_arrival(Key at_most) noexcept {
  if (!movable_.heap.empty() || !bound_.heap.empty() || !ready_.empty()) return nullptr;
  return intake_.take_lone([&](const TaskRecord& task) {
    return !task.bound() && task.key() == arrival_bound() && task.key() <= at_most && !paused_.load(relaxed);
  });
}

[[gnu::noinline]] TaskRecord* NodeQueue::take_locked(Reach reach, Key at_most) noexcept {
  std::unique_lock lock(mutex_);
  if (TaskRecord* task = take_lone_arrival(at_most)) return task;
  const Sorted sorted(*this, std::move(lock));
  Heap* heap = best_heap(reach);
  const Key in_heap = heap != nullptr ? heap->top()->key : no_key;
  if (TaskRecord* task = pop_ready(std::min(in_heap, at_most))) return task;  // on a tie, the staged one is older
  if (heap == nullptr || in_heap > at_most || paused_.load(relaxed)) return nullptr;
  TaskRecord* task = heap->pop().item;
  // A batch that keeps being overtaken sends everyone to the lock. Replace it once that has cost as much as a new one.
  const std::size_t left = still_staged().size();
  if (left > 0) {
    if (heap == &bound_.heap) return task;
    overtakes_ += sorted.arrivals + 1;
    if (overtakes_ < left) return task;
  }
  unstage();
  stage();
  return task;
}

void NodeQueue::unstage() noexcept {
  overtakes_ = 0;
  if (still_staged().empty()) return;
  for (const Staged& staged : std::span(staged_).first(staged_count_).last(ready_.retract())) {
    movable_.heap.put_back(staged.entry);
  }
}

void NodeQueue::stage() noexcept {
  std::array<Heap::Entry, ready_capacity> next;
  staged_count_ = movable_.heap.pop_into(next, bound_.heap.top());
  const auto entries = std::span(next).first(staged_count_);
  for (const Heap::Entry& entry : entries) prefetch(*entry.item, entry.key != plain_key);
  for (std::size_t index = 0; index < entries.size(); ++index) {
    const Heap::Entry& entry = entries[index];
    staged_[index] = {entry, entry.item->demand(), entry.item->submitted(), id_in_queue(*entry.item)};
    ready_.put(entry.item, entry.key);
  }
  if (staged_count_ > 0) ready_.publish();
}

std::span<const NodeQueue::Staged> NodeQueue::still_staged() const noexcept {
  return std::span(staged_).first(staged_count_).last(ready_capacity - ready_.room());
}

bool NodeQueue::holds_better_than(Key key, Reach reach) noexcept {
  if (best_key(reach) >= key) return false;
  const Sorted sorted(*this);
  return std::min({ready_.front_key(), movable_.heap_key(), reach == Reach::all ? bound_.heap_key() : no_key}) < key;
}

[[gnu::noinline]] bool NodeQueue::work_ahead_is_within(Key key, float budget) noexcept {
  const Sorted sorted(*this);
  for (const Staged& staged : still_staged()) {
    if (staged.entry.key <= key) budget -= staged.demand.cost.mean;
  }
  int visits_left = most_visits;
  const auto add = [&](const Heap::Entry& entry) {
    if (!entry.item->is_husk()) budget -= entry.item->demand().cost.mean;
    return budget >= 0 && --visits_left > 0;
  };
  return budget >= 0 && movable_.heap.visit_ahead_of(key, add) && bound_.heap.visit_ahead_of(key, add);
}

/// Calls `visit(entry, id, cost)`, under the lock.
void NodeQueue::visit_live_entries(auto visit) const noexcept {
  for (const Staged& staged : still_staged()) visit(staged.entry, staged.id, staged.demand.cost.mean);
  for (const Lane* lane : {&movable_, &bound_}) {
    std::ignore = lane->heap.visit_ahead_of(no_key - 1, [&](const Heap::Entry& entry) {
      if (!entry.item->is_husk()) visit(entry, id_in_queue(*entry.item), entry.item->demand().cost.mean);
      return true;
    });
  }
}

NodeQueue::Ahead NodeQueue::count_ahead_of(const Heap::Entry& own) const noexcept {
  Ahead ahead{own.key};
  visit_live_entries([&](const Heap::Entry& entry, TaskId /*id*/, float cost) {
    if (!entry.before(own)) return;
    ++ahead.tasks;
    ahead.work += cost;
  });
  return ahead;
}

NodeQueue::Ahead NodeQueue::ahead_of_key(Key key) noexcept {
  const Sorted sorted(*this);
  return count_ahead_of({key, next_sequence_, nullptr});
}

std::optional<NodeQueue::Ahead> NodeQueue::ahead_of_task(TaskId id) noexcept {
  const Sorted sorted(*this);
  std::optional<Heap::Entry> own;  // a task that was promoted has two
  visit_live_entries([&](const Heap::Entry& entry, TaskId its_id, float /*cost*/) {
    if (its_id == id && (!own || entry.before(*own))) own = entry;
  });
  return own ? std::optional(count_ahead_of(*own)) : std::nullopt;
}

std::optional<TimePoint> NodeQueue::rescue_time() noexcept {
  const Sorted sorted(*this);
  const std::span<const Staged> staged = still_staged();
  const Heap::Entry* top = movable_.heap.top();
  if (!staged.empty() && (top == nullptr || staged.front().entry.key <= top->key)) {
    return detail::rescue_time(staged.front().demand, staged.front().submitted);
  }
  if (top != nullptr) return top->item->rescue_at();
  return std::nullopt;
}

}  // namespace anear::detail
