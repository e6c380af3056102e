// How a worker chooses what to run next, and what it does when there is nothing.
#include "core/core.hpp"
#include "tasks/ending.hpp"

namespace anear::detail {
namespace {

/// How often a busy worker looks whether a sibling is stuck with tasks in its run queue.
constexpr std::uint32_t starts_between_looks = 16;
/// How often a node that has a backlog is checked for a task at risk.
constexpr Nanos rescue_interval = std::chrono::microseconds(200);

}  // namespace

constinit thread_local ForkContext* current_context = nullptr;

Worker::Worker(Core& owner, Node& home, std::size_t worker_index, bool has_heavy_fence)
    : ForkContext(has_heavy_fence), core(owner), node(home), index(worker_index), slots(*home.pool) {
  for (Frame& frame : frames_) frame.worker = this;
}

void Worker::meet_victims(const WorkerPlan& plan) {
  std::size_t next = 0;
  for (const std::size_t end : plan.tier_ends) {
    Tier& tier = tiers_.emplace_back();
    for (; next < end; ++next) {
      Worker* victim = tier.victims.emplace_back(core.workers[plan.victims[next]].get());
      if (&victim->node != &node && std::ranges::count(tier.nodes, &victim->node) == 0) {
        tier.nodes.push_back(&victim->node);
      }
    }
  }
}

void Worker::serve() noexcept {
  current_context = this;
  while (Catch caught = search()) {
    core.sleepers.stop_searching(node.index, [this](std::size_t where) { return core.survey(where); });
    for (; caught; caught = steal(false)) {
      TimePoint now = never;
      if (caught.task != nullptr) {
        run_queued(*caught.task, now);
      } else {
        run_stolen(caught);
      }
      while (TaskRecord* task = next_task(now)) run_queued(*task, now);
    }
    core.sleepers.start_searching(node.index);
    core.progress.notify();
  }
  current_context = nullptr;
}

bool Worker::step() noexcept {
  ForkContext* const outer = std::exchange(current_context, this);
  bool stepped = false;
  TimePoint now = never;
  for (TaskRecord* task = nullptr; !stepped && (task = next_task(never)) != nullptr;) stepped = run_queued(*task, now);
  current_context = outer;
  return stepped;
}

Nanos Worker::spin_budget(Nanos wanted) const noexcept {
  if (core.options.idle == Idle::spin) return Nanos::max();
  return core.layout.crowded() ? brief_spin : wanted;
}

/// Comes back empty only when the runtime stops.
Worker::Catch Worker::search() noexcept {
  for (;;) {
    Spin spin(spin_budget(spin_habit_.budget()));
    for (bool last = false; !last;) {
      last = !spin.again();
      if (core.phase() == Phase::stopped) return {};
      TaskRecord* task = next_task(never);
      if (const Catch caught = task != nullptr ? Catch{.task = task} : steal(spin.should_pry())) {
        if (spin.elapsed() > brief_spin) spin_habit_.found_by_spinning();
        return caught;
      }
    }
    core.sleepers.park(node.index, index, [this](std::size_t where) { return core.survey(where); });
    spin_habit_.slept(std::chrono::steady_clock::now() - spin.started());
  }
}

/// The most urgent of what this worker holds and what its node holds, unless something elsewhere must come first.
TaskRecord* Worker::next_task(TimePoint now) noexcept {
  const Key own = run_queue.empty() ? no_key : plain_key;
  const bool skips_look = flood.may_skip_look(now);
  const NodeQueue::Head head = skips_look ? node.queue.head_before_arrivals() : node.queue.head(Reach::all);
  if (!skips_look) flood.looked(now, head.in_intake);
  const Key held = std::min(own, head.best);
  if (!node.neighbours.empty()) {
    // With nothing held, the next stop is the siblings' run queues, which hold plain tasks.
    const Key rival = held == no_key ? plain_key : held;
    if (TaskRecord* task = take_higher_priority(rival)) return task;
    if (TaskRecord* task = rescue(rival, now)) return task;
  }
  if (held == no_key) return nullptr;
  if (held > plain_key) {
    for (Worker* sibling : node.workers) {
      if (TaskRecord* task = steal_task(*sibling)) return task;
    }
  } else if (held == plain_key && ++starts_ % starts_between_looks == 0) {
    if (TaskRecord* task = relieve_stuck_sibling()) return task;
  }
  if (own == no_key) return node.queue.take(head);
  // On a tie the run queue goes first: `keep` sees to it that its tasks are the older.
  if (TaskRecord* task = held < own ? node.queue.take(head, own - 1) : nullptr) return task;
  if (TaskRecord* task = steal_task(*this)) return task;
  return node.queue.take(Reach::all);
}

/// The root of the heap: a tournament among the nodes whose heads outrank `held`, and which have no worker to spare.
TaskRecord* Worker::take_higher_priority(Key held) noexcept {
  Node* winner = nullptr;
  Key winning = no_key;
  for (Node* other : node.neighbours) {
    const std::uint64_t advertised = other->best_rank.get();
    if (advertised >= rank_of(held)) continue;
    const Key head = other->queue.best_key(Reach::movable);
    if (rank_of(head) < rank_of(held)) {
      if (head < winning && !core.sleepers.has_idle(other->index)) std::tie(winner, winning) = std::pair(other, head);
    } else if (other->best_rank.reset(advertised)) {
      other->best_rank.lower(rank_of(other->queue.best_key(Reach::movable)));
    }
  }
  return winner != nullptr ? take_from(*winner, (rank_of(held) << time_bits) - 1) : nullptr;
}

/// Takes another node's head if it would miss its deadline there, and is at least as urgent as `held`.
TaskRecord* Worker::rescue(Key held, TimePoint now) noexcept {
  for (Node* other : node.neighbours) {
    const std::uint64_t alarm = other->first_risk.get();
    if (alarm == no_key) continue;
    if (now == never) now = core.now();
    if (as_floor(now) < alarm || !other->first_risk.reset(alarm)) continue;
    const std::optional<TimePoint> at_risk = other->queue.rescue_time();
    if (!at_risk) continue;
    const bool due = *at_risk <= now;
    TaskRecord* task = due && !core.sleepers.has_idle(other->index) ? take_from(*other, held) : nullptr;
    const TimePoint again = task != nullptr ? now : later(now, rescue_interval);
    other->first_risk.lower(as_floor(due ? again : std::min(again, *at_risk)));
    if (task != nullptr) return task;
  }
  return nullptr;
}

/// Without this, endless plain work on the node would starve the run queue of a worker that is in a long task.
TaskRecord* Worker::relieve_stuck_sibling() noexcept {
  Worker& watched = *node.workers[watched_sibling_];
  if (&watched != this && watched.tally.started.read() == watched_starts_) {
    if (TaskRecord* task = steal_task(watched)) return task;
  }
  watched_sibling_ = (watched_sibling_ + 1) % node.workers.size();
  watched_starts_ = node.workers[watched_sibling_]->tally.started.read();
  return nullptr;
}

TaskRecord* Worker::take_from(Node& other, Key at_most) noexcept {
  TaskRecord* task = other.queue.take(Reach::movable, at_most);
  if (task != nullptr) count_steal(other);
  return task;
}

TaskRecord* Worker::steal_task(Worker& victim) noexcept {
  TaskRecord* task = victim.run_queue.pop_if([this](Key /*key*/) { return !core.paused(); });
  if (task != nullptr && &victim != this) count_steal(victim.node);
  return task;
}

/// One round over the tiers. A node that has an idle worker is left to it.
Worker::Catch Worker::steal(bool pry) noexcept {
  ++rotation_;
  const auto is_saturated = [this](const Node* other) { return !core.sleepers.has_idle(other->index); };
  for (const Tier& tier : tiers_) {
    if (!tier.nodes.empty() && std::ranges::none_of(tier.nodes, is_saturated)) continue;
    for (Node* other : tier.nodes) {
      if (TaskRecord* task = is_saturated(other) ? take_from(*other, no_key) : nullptr) return {.task = task};
    }
    const Catch caught = first_in(tier, [&](Worker& victim) -> Catch {
      if (&victim.node != &node && !is_saturated(&victim.node)) return {};
      // Children first: their task has started, and may have a deadline.
      if (const Catch child = steal_child(victim, pry, [](const Lineage& /*tag*/) { return true; })) return child;
      return {.task = steal_task(victim)};
    });
    if (caught) return caught;
  }
  return {};
}

/// The run queue takes a task only while the node holds none as urgent. Otherwise it is emptied into the node first.
/// That keeps one thread's tasks in order, and keeps a worker that feeds itself from starving the node.
bool Worker::keep(TaskRecord& task) noexcept {
  const auto must_go_to_node = [&] {
    return task.placement != Placement::anywhere || node.queue.best_key(Reach::all) <= plain_key;
  };
  if (run_queue.room() == 0 || must_go_to_node()) {
    while (TaskRecord* older = run_queue.pop()) {
      if (!discard_if_husk(*older)) core.push(node, *older);
    }
    if (must_go_to_node()) return false;
  }
  run_queue.put(&task, plain_key);
  run_queue.publish();
  core.sleepers.announce(node.index, Work::movable);
  return true;
}

}  // namespace anear::detail
