// One worker: what it holds, and what it can do. The source files of this folder define it.
#pragma once

#include "core/tally.hpp"
#include "groups/meter.hpp"
#include "queues/node.hpp"
#include "telemetry/tracer.hpp"
#include "workers/badge.hpp"
#include "workers/flood.hpp"
#include "workers/spin.hpp"
#include "workers/stream.hpp"

#include <anear/detail/fork.hpp>
#include <anear/detail/sleepers.hpp>
#include <anear/topology.hpp>

namespace anear::detail {

class Uring;

/// A task, or a stolen child, on a worker's stack.
struct Frame : Lineage {
  static const Frame* of(const Lineage* lineage) noexcept { return static_cast<const Frame*>(lineage); }

  TaskRecord* task = nullptr;
  Worker* worker = nullptr;      ///< never changes
  const Slice* slice = nullptr;  ///< of its coroutine, if it has one
  std::size_t level = 0;         ///< how many other tasks lie beneath it
  std::optional<Ending> ending;  ///< for a trace, if its task has ended in it
  Atomic<TaskId> covered{0};     ///< its task's id while another task lies on it. It is only a label
};

/// What came of running a task.
struct Outcome {
  Ending ending;
  std::exception_ptr exception;
  TimePoint returned_at = never;  ///< if the task was timed, and returned
};

/// What may outrank a running task.
enum class Rivals : std::uint8_t { tasks, tasks_and_children };

/// Other threads may use the constants, `run_queue`, `resumptions`, `tally`, `badge`, the counts of strands,
/// `stealable_forks`, `announce_forks`, `best_held_rank`, `frames_up_to`, `sleeps_at` and `has_set_aside`, and steal
/// from `forks`.
class Worker : public ForkContext {
 public:
  Worker(Core& owner, Node& home, std::size_t worker_index, bool has_heavy_fence);
  /// Call once every worker exists.
  void meet_victims(const WorkerPlan& plan);

  /// The worker that this thread is, of any runtime.
  static Worker* current() noexcept { return static_cast<Worker*>(current_context); }
  /// A task may drive another runtime, whose worker then stands in front of ours on this thread.
  static Worker* current_of(const Core* owner) noexcept {
    Worker* worker = current();
    while (worker != nullptr && &worker->core != owner) worker = worker->driven_by_;
    return worker;
  }
  /// This worker's stack, from its bottom. Others may look while `top` cannot end.
  [[nodiscard]] std::span<const Frame> frames_up_to(const Frame& top) const noexcept {
    return {frames_.data(), &top + 1};
  }
  [[nodiscard]] TaskRecord& task() const noexcept { return *Frame::of(lineage)->task; }
  [[nodiscard]] std::size_t depth() const noexcept { return depth_; }

  /// Whether that task has started here, and waits beneath another.
  [[nodiscard]] bool has_set_aside(TaskId id) const noexcept {
    return std::ranges::any_of(frames_, [id](const Frame& frame) { return frame.covered.load(relaxed) == id; });
  }

  /// Whether no other worker can take its children.
  [[nodiscard]] bool works_alone() const noexcept { return tiers_.empty(); }
  /// Of those on its stack above the last yield, or null.
  [[nodiscard]] Extras* innermost_task_of(const GroupState& group) const noexcept;
  /// Where the running task is, by the kernel's number, and the memory there.
  [[nodiscard]] unsigned node_number() const noexcept;
  [[nodiscard]] NodeMemory& heap() const;

  /// Runs tasks until the runtime stops, or this worker retires. It is searching before and after.
  void serve() noexcept;
  /// Runs or evicts one task on the calling thread, if there is one.
  bool step() noexcept;

  /// Offers the run queue a task of this node that has the plain key. If false, it must go to the node.
  bool keep(TaskRecord& task) noexcept;
  [[nodiscard]] bool may_run_in_place(const TaskRecord& task) const noexcept;
  /// For the holder of a claimed task's future.
  void start_in_place(TaskRecord& task) noexcept;

  /// When other workers hear of a strand that this one has woken.
  enum class Notice : std::uint8_t { at_once, before_next_job };
  void queue_resumption(Suspension& strand, Notice notice) noexcept;
  /// For the running task.
  void run_first_slice(Task<> root) noexcept;
  void resume(Resumption& strand) noexcept;

  /// Sets `ring`, if it can have one. Only under `Options::strict` is a denial an error.
  std::error_code open_ring() { return has_tried_ring_ ? std::error_code() : open_ring_once(); }
  void note_operation(Key key) noexcept { has_urgent_io_ = has_urgent_io_ || key < plain_key; }
  /// As `Core::survey`, but a watch over the I/O of its own node that nobody keeps is work too.
  [[nodiscard]] Work survey_with_watch(std::size_t where) const noexcept;

  /// Why the running task should stop, if it should.
  [[nodiscard]] Errc reason_to_stop() noexcept;
  void throw_if_stopped() {
    if (const Errc reason = reason_to_stop(); reason != no_reason) throw Stopped(reason);
  }
  /// Whether work that is more urgent than the running task waits, with no idle worker here to take it.
  bool is_outranked(Rivals rivals) noexcept;
  /// Runs such tasks in place.
  void yield() noexcept;

  [[nodiscard]] Work stealable_forks() const noexcept;
  [[nodiscard]] bool sleeps_at(const ForkLatch* fork) const noexcept { return fork_waiter_.awaits(fork); }
  /// Finds takers for the oldest job in this worker's deque, which descends from `origin`. Called from any worker.
  void announce_forks(const Lineage& origin) const noexcept;
  /// Runs this worker's own children from `floor` up, until none is left or `wanted` is popped. True for the latter.
  bool run_own_children(ForkDeque::Index floor, const Job* wanted = nullptr) noexcept;
  /// Runs jobs that descend from `fork`, until it is finished.
  void help_until_open(const ForkLatch& fork) noexcept;
  /// Sees to it that a child which is in no deque is run and counted.
  void finish_child(ScopeJob& child) noexcept;
  bool try_push_child(ScopeJob& child) noexcept;
  void push_child(ScopeJob& child) noexcept;
  void count_child(ScopeState& scope, std::int64_t change) noexcept;

  alignas(apart) Core& core;
  Node& node;
  const std::size_t index;
  Tracer& tracer;
  FifoRing<TaskRecord, 256> run_queue;    ///< in place of its key, which is `plain_key`, each has its id
  FifoRing<Resumption, 256> resumptions;  ///< the plain ones of this node that it has woken
  Tally tally;
  Badge badge;
  alignas(apart) SlotCache slots;
  FloodGauge flood;
  BlockCaches blocks;
  Uring* ring = nullptr;
  std::uint32_t ringless_calls = 0;
  bool owes_watch = false;  ///< it has set its node's first timer, and told nobody

 private:
  /// Equally near workers, and the other nodes that they are on.
  struct Tier {
    std::vector<Worker*> victims;
    std::vector<Node*> nodes;
  };
  /// A task, or a child and the worker that lost it, or a resumption as a child with no victim, or nothing.
  struct Catch {
    TaskRecord* task = nullptr;
    ForkDeque::Loot child{};
    Worker* victim = nullptr;

    explicit operator bool() const noexcept { return task != nullptr || child.job != nullptr; }
  };
  /// A scope's child that is running on this stack, and the siblings that wait for it to return.
  struct RunningChild {
    const ScopeState* scope;
    RunningChild* outer;
    int siblings_beneath;
    ScopeJob* deferred = nullptr;
  };
  struct LastStay {
    Ticks end;
    std::uint64_t starts;
  };
  class Nested;

  /// Null stands for no task.
  void attend_to(const TaskRecord* task) noexcept {
    badge.show(task);
    meter_.work_for(task != nullptr ? member_of(*task) : nullptr);
  }

  /// A task that comes straight after another begins where that ended, which spares a reading of the clock.
  Ticks begin_of_stay(Stay stay) noexcept {
    const std::optional<LastStay> last = std::exchange(last_stay_, std::nullopt);
    const bool follows =
        last && stay == Stay::first && last->starts + 1 == tally.started.read() && !node.reactor.is_open();
    return follows ? last->end : tracer.ticks();
  }

  void empty_caches() noexcept;
  Catch search() noexcept;
  TimePoint note_rest(const Spin& spin, TimePoint idle_until) noexcept;
  Catch look_everywhere(bool pry) noexcept;
  /// Fires what is due. True if it has, or if a timer is too near to sleep for.
  bool tend_timers() noexcept;
  TimePoint take_watch() noexcept;
  /// False if `retire_at` passed.
  bool park(WaitLimit retire_at) noexcept;
  [[nodiscard]] bool may_retire() const noexcept;
  Catch next_job(TimePoint now) noexcept;
  bool sleep(WaitLimit limit, std::size_t behind) noexcept;
  [[nodiscard]] bool lives_for_good() const noexcept;
  std::error_code open_ring_once();
  void collect_io() noexcept;
  void submit_io() noexcept;
  void submit_io_before(const Catch& job) noexcept;
  void leave_ring() const noexcept;
  void set_busy_for_io(bool busy) noexcept;
  void relieve_rings() noexcept;

  Catch next_task(TimePoint now) noexcept;
  bool let_arrivals_gather() noexcept;
  Catch next_job_among_coroutines(TimePoint now) noexcept;
  Catch choose_among_coroutines(TimePoint now) noexcept;
  Catch choose_after_io() noexcept;
  Catch take_rival_of_strand(Key best, Key rival, TimePoint now) noexcept;
  Resumption* take_resumption(Key at_most) noexcept;
  Catch steal_resumption(Worker& victim) noexcept;
  Catch steal_resumption(Node& from, Key at_most) noexcept;
  Catch relieve_stuck_resumptions() noexcept;
  [[nodiscard]] bool is_outranked_by_resumption(Key own) const noexcept;
  /// Tells whoever must know of the timers, strands and operations that this worker has kept to itself.
  void pay_debts() noexcept;
  [[nodiscard]] bool has_debts() const noexcept { return owes_watch || owes_notice_ || ring != nullptr; }
  void give_notice() noexcept;
  Catch take_resumption_before(Key than) noexcept;
  [[nodiscard]] bool may_be_outranked_elsewhere(Key held) const noexcept {
    return !node.neighbours.empty() || node.best_held_rank.get() < rank_of(held);
  }
  Catch take_better_than(Key held, TimePoint now) noexcept;
  Catch steal_higher_priority(Node& from, Key held) noexcept;
  [[nodiscard]] std::uint64_t best_held_rank() const noexcept;
  static void correct_held_rank(Node& of, std::uint64_t advertised) noexcept;
  Node* outranking_node(Key held) noexcept;
  TaskRecord* take_higher_priority(Key held) noexcept;
  TaskRecord* take_more_urgent(Key than) noexcept;
  TaskRecord* take_held(const NodeQueue::Head& head, Key own) noexcept;
  TaskRecord* rescue(Key held, TimePoint now) noexcept;
  TaskRecord* relieve_stuck_sibling() noexcept;
  Catch relieve_deserted_node(Key held) noexcept;
  TaskRecord* take_from(Node& other, Key at_most) noexcept;
  TaskRecord* steal_task(Worker& victim) noexcept;
  Catch steal(bool pry) noexcept;
  Catch steal_in(const Tier& tier, bool pry) noexcept;
  Catch take_from_saturated(const Tier& tier, Key at_most) noexcept;
  [[nodiscard]] bool is_saturated(const Node& other) const noexcept;
  template <typename Wanted>
  Catch steal_child(Worker& victim, bool pry, Wanted wanted) noexcept;
  template <typename Attempt>
  Catch first_in(const Tier& tier, Attempt attempt) noexcept;
  [[nodiscard]] bool may_steal(const Worker& victim, const Lineage& tag) const noexcept {
    return &victim.node == &node || !tag.bound();
  }
  void count_steal(const Node& from) noexcept {
    if (&from != &node) tally.steals_from[from.index].bump();
    (&from == &node ? tally.steals_local : tally.steals_remote).bump();
  }
  [[nodiscard]] Key run_queue_key() const noexcept { return run_queue.empty() ? no_key : plain_key; }
  [[nodiscard]] Nanos spin_budget(Nanos wanted) const noexcept;

  /// Runs or evicts a claimed task, and ends it. One task's end is the next one's start, which halves the readings of
  /// the clock: `now` is one that is still fresh, or `never`, both before and after.
  void start(TaskRecord& task, TimePoint& now) noexcept;
  Node& leave_queue(const TaskRecord& task) noexcept;
  template <bool HasTerms>
  TimePoint run_posted(TaskRecord& task) noexcept;
  void run_with_extras(Node& home, TaskRecord& task, TimePoint now) noexcept;
  void count_ending(TaskRecord& task, const Outcome& outcome) noexcept;
  void conclude(TaskRecord& task, Outcome outcome) noexcept;
  void start_coroutine(Node& home, TaskRecord& task, TimePoint now) noexcept;
  void retire(TaskRecord& task) noexcept;
  void run_slice(CoroutineState& coroutine, StopScope& scope, std::coroutine_handle<> first) noexcept;
  void leave_slice(TaskRecord& task) noexcept;
  void end_coroutine(TaskRecord& task) noexcept;
  Errc reason_to_stop(Extras& extras) noexcept;
  Errc find_reason_to_stop() noexcept;
  bool run_queued(TaskRecord& entry, TimePoint& now, Key than = no_key) noexcept;
  void run_from(Catch caught) noexcept;
  bool run(const Catch& caught, TimePoint& now) noexcept;
  void run_child(ScopeJob& child, int siblings_beneath = 0) noexcept;
  void run_stolen(const Catch& stolen) noexcept;
  [[nodiscard]] bool can_nest() const noexcept { return depth_ < frames_.size(); }

  std::vector<Tier> tiers_;
  const Nanos retire_after_;  // endless for a fixed worker
  Meter meter_;
  std::size_t rotation_ = 0;
  SpinHabit spin_habit_;
  WakeLead lead_;

  std::uint32_t starts_ = 0;
  bool relieved_last_ = false;
  bool began_search_alone_ = false;  // among rivals, a prefetch would take its line from the winner
  std::size_t watched_sibling_ = 0;
  std::uint64_t watched_pops_ = 0;

  bool owes_notice_ = false;  // of its resumptions, which may not even be published
  std::uint32_t ties_ = 0;
  std::uint32_t jobs_ = 0;
  std::uint64_t watched_starts_ = 0;
  std::size_t watched_resumer_ = 0;

  bool has_tried_ring_ = false;
  bool has_urgent_io_ = false;
  std::uint32_t batch_length_ = 0;
  TimePoint next_poll_;

  std::optional<LastStay> last_stay_;  // in a trace, unless it has looked for work since
  Worker* driven_by_ = nullptr;
  RunningChild* running_child_ = nullptr;
  std::size_t depth_ = 0;
  std::size_t yielded_depth_ = 0;
  std::array<Frame, 1024> frames_;
  StreamGauge stream_;
  alignas(apart) ForkWaiter fork_waiter_;
};

template <typename Wanted>
Worker::Catch Worker::steal_child(Worker& victim, bool pry, Wanted wanted) noexcept {
  if (pry) victim.forks.pry_open();
  const auto loot = victim.forks.steal_if([&](const Lineage& tag) { return may_steal(victim, tag) && wanted(tag); });
  return {.child = loot, .victim = &victim};
}

/// Each round starts one victim further on.
template <typename Attempt>
Worker::Catch Worker::first_in(const Tier& tier, Attempt attempt) noexcept {
  const std::size_t count = tier.victims.size();
  for (std::size_t left = count, at = rotation_ % count; left > 0; --left, at = at + 1 == count ? 0 : at + 1) {
    if (const Catch caught = attempt(*tier.victims[at])) return caught;
  }
  return {};
}

}  // namespace anear::detail
