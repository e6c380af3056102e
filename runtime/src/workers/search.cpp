// How a worker chooses what to run next, and what it does when there is nothing.
#include "core/core.hpp"
#include "core/validate.hpp"
#include "tasks/ending.hpp"

namespace anear::detail {
namespace {

/// How often a busy worker looks whether a sibling is stuck with tasks in its run queue.
constexpr std::uint32_t starts_between_looks = 16;

}  // namespace

constinit thread_local ForkContext* current_context = nullptr;  // NOLINT(*-avoid-non-const-global-variables)

Worker::Worker(Core& owner, Node& home, std::size_t worker_index, bool has_heavy_fence)
    : ForkContext(has_heavy_fence, home.memory),
      core(owner),
      node(home),
      index(worker_index),
      tracer(owner.tracer),
      slots(*home.pool),
      retire_after_(index < core.layout.fixed_workers() ? Nanos::max() : core.options.retire_after.nanoseconds()),
      meter_(core, node.index, node.blocking) {
  for (Frame& frame : frames_) frame.worker = this;
  blocks.by_heap.resize(core.memory.heaps().size());
}

void Worker::meet_victims(const WorkerPlan& plan) {
  const std::size_t nodes = core.nodes.size();
  auto* counters =
      static_cast<Counter*>(core.memory.fixed(node.index).allocate(round_up(nodes * sizeof(Counter), apart), apart));
  tally.steals_from = {counters, std::uninitialized_default_construct_n(counters, nodes)};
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
    began_search_alone_ = false;
    core.sleepers.stop_searching(node.index, [this](std::size_t where) { return survey_with_watch(where); });
    if (ring != nullptr) set_busy_for_io(true);
    core.supervisor.note_busy(node);
    if (node.agenda.timers.unwatched()) [[unlikely]] {
      hand_watch_to_supervisor(core, node);
    }
    for (; caught; caught = steal(false)) run_from(caught);
    owes_watch = false;
    if (ring != nullptr) set_busy_for_io(false);
    began_search_alone_ = core.sleepers.start_searching(node.index);
    core.progress.notify();
  }
  tally.busy.rest_from(std::chrono::steady_clock::now());
  empty_caches();
  current_context = nullptr;
}

/// That job, and then whatever this worker and its node hold.
[[gnu::noinline, gnu::flatten]] void Worker::run_from(Catch caught) noexcept {
  for (TimePoint now = never; caught; caught = next_job(now)) run(caught, now);
}

Work Worker::survey_with_watch(std::size_t where) const noexcept {
  const Work work = core.survey(where);
  return where == node.index && node.reactor.unwatched() ? std::max(work, Work::bound) : work;
}

void Worker::empty_caches() noexcept {
  frames.empty();
  blocks.empty();
}

bool Worker::step() noexcept {
  driven_by_ = current();
  last_stay_.reset();
  current_context = this;
  bool stepped = false;
  TimePoint now = never;
  for (Catch next; !stepped && (next = next_job(never));) stepped = run(next, now);
  empty_caches();
  current_context = std::exchange(driven_by_, nullptr);
  return stepped;
}

/// False if it was only a husk.
bool Worker::run(const Catch& caught, TimePoint& now) noexcept {
  if (owes_watch) [[unlikely]] {
    owes_watch = false;
    call_for_watch(core, node);
  }
  if (caught.task != nullptr) return run_queued(*caught.task, now);
  if (caught.victim != nullptr) {
    run_stolen(caught);
  } else {
    resume(static_cast<Resumption&>(*caught.child.job));
  }
  now = never;
  return true;
}

Nanos Worker::spin_budget(Nanos wanted) const noexcept {
  if (node.blocking) return brief_spin;
  // An extra worker that spun would win a task now and then, and never retire.
  if (core.options.idle == Idle::spin && retire_after_ == Nanos::max()) return Nanos::max();
  return core.present_workers.load(relaxed) > core.layout.cpu_count() ? brief_spin : wanted;
}

bool Worker::may_retire() const noexcept {
  return node.blocking || core.depth_for_workers() < retire_depth(core.options);
}

/// Gives the last moment at which this worker is known to have been idle.
[[gnu::always_inline]] inline TimePoint Worker::note_rest(const Spin& spin, TimePoint idle_until) noexcept {
  if (!spin.has_read_clock()) return idle_until;
  tally.busy.rest_from(spin.started());
  return spin.started() + spin.elapsed();
}

[[gnu::always_inline]] inline Worker::Catch Worker::look_everywhere(bool pry) noexcept {
  if (began_search_alone_ && node.queue.prefetch_arrival()) core.sleepers.prepare_to_stop(node.index);
  const Catch caught = next_job(never);
  return caught ? caught : steal(pry);
}

/// Comes back empty only when the runtime stops, or this worker is to retire.
Worker::Catch Worker::search() noexcept {
  last_stay_.reset();
  stream_.rested();
  TimePoint idle_until = tally.busy.since() == never ? std::chrono::steady_clock::now() : never;
  for (WaitLimit retire_at = no_limit;;) {
    Spin spin(spin_budget(spin_habit_.budget()));
    for (bool last = false; !last;) {
      last = !spin.again();
      idle_until = note_rest(spin, idle_until);
      if (core.phase() == Phase::stopped) return {};
      if (const Catch caught = look_everywhere(spin.should_pry())) {
        tally.busy.work_from(idle_until);
        if (spin.elapsed() > brief_spin) {
          spin_habit_.found_by_spinning();
          stream_.idled();
        }
        return caught;
      }
      if (node.agenda.timers.next() != never && tend_timers()) last = false;
    }
    empty_caches();
    stream_.idled();
    retire_at = std::min(retire_at, later(spin.started(), retire_after_));
    if (!park(retire_at)) {
      if (may_retire()) return {};
      retire_at = no_limit;
    }
    idle_until = std::chrono::steady_clock::now();
    spin_habit_.slept(idle_until - spin.started());
  }
}

Worker::Catch Worker::next_job(TimePoint now) noexcept {
  return core.has_coroutines() ? next_job_among_coroutines(now) : next_task(now);
}

/// The most urgent of what this worker holds and what its node holds, unless something elsewhere must come first.
[[gnu::flatten]] Worker::Catch Worker::next_task(TimePoint now) noexcept {
  for (;;) {
    const bool skips_look = flood.may_skip_look(now);
    const NodeQueue::Head head = skips_look ? node.queue.head_before_arrivals() : node.queue.head(Reach::all);
    if (!skips_look) flood.looked(now, head.in_intake);
    const Key own = run_queue_key();
    if (head.in_intake) [[unlikely]] {
      // A time would go stale in a pause.
      if (head.best == plain_key && own == no_key && now == never && let_arrivals_gather()) continue;
    }
    const Key held = std::min(own, head.best);
    // With nothing held, the next stop is the siblings' run queues, which hold plain tasks.
    const Key rival = held == no_key ? plain_key : held;
    if (may_be_outranked_elsewhere(rival)) {
      if (const Catch caught = take_better_than(rival, now)) return caught;
    }
    if (held == no_key || core.paused()) return {};
    if (TaskRecord* task = take_held(head, own)) return {.task = task};
    // The head was less urgent than it seemed, or another worker got it: compare again.
  }
}

/// True if it has paused. A more urgent arrival on its node ends that.
[[gnu::noinline]] bool Worker::let_arrivals_gather() noexcept {
  if (core.caller_driven() || core.has_coroutines()) return false;  // strands have been looked at already
  if (!stream_.should_pause(tally.started.read(), std::chrono::steady_clock::now)) return false;
  for (Spin spin(StreamGauge::pause); spin.again() && node.queue.arrival_bound() >= plain_key;) {
  }
  last_stay_.reset();
  return true;
}

/// The better of the node's head and the run queue's, whose key is `own`.
[[gnu::always_inline]] inline TaskRecord* Worker::take_held(const NodeQueue::Head& head, Key own) noexcept {
  const Key held = std::min(own, head.best);
  if (held == plain_key && ++starts_ % starts_between_looks == 0 && !works_alone()) {
    if (TaskRecord* task = relieve_stuck_sibling()) return task;
  }
  // On a tie the run queue goes first: `keep` sees to it that its tasks are the older.
  return held == own ? steal_task(*this) : node.queue.take(head, std::min(own - 1, last_key_of(rank_of(held))));
}

/// Without this, endless plain work on the node would starve the run queue of a worker that is in a long task.
[[gnu::noinline]] TaskRecord* Worker::relieve_stuck_sibling() noexcept {
  Worker& watched = *node.workers[watched_sibling_];
  if (&watched != this && watched.run_queue.popped() == watched_pops_) {
    if (TaskRecord* task = steal_task(watched)) {
      ++watched_pops_;
      return task;
    }
  }
  watched_sibling_ = (watched_sibling_ + 1) % node.workers.size();
  watched_pops_ = node.workers[watched_sibling_]->run_queue.popped();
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
  if (node.reactor.is_open()) {
    relieve_rings();
    const Catch strand{.child = {take_resumption(no_key - 1)}};
    give_notice();
    if (strand) return strand;
  }
  ++rotation_;
  for (const Tier& tier : tiers_) {
    const auto has_surplus = [this](const Node* other) { return is_saturated(*other); };
    if (!tier.nodes.empty() && std::ranges::none_of(tier.nodes, has_surplus)) continue;
    if (const Catch caught = steal_in(tier, pry)) return caught;
  }
  return {};
}

bool Worker::is_saturated(const Node& other) const noexcept { return !core.sleepers.has_idle(other.index); }

Worker::Catch Worker::take_from_saturated(const Tier& tier, Key at_most) noexcept {
  for (Node* other : tier.nodes) {
    if (!is_saturated(*other)) continue;
    if (const Catch strand = steal_resumption(*other, std::min(at_most, no_key - 1))) return strand;
    if (TaskRecord* task = take_from(*other, at_most)) return {.task = task};
  }
  return {};
}

Worker::Catch Worker::steal_in(const Tier& tier, bool pry) noexcept {
  const auto any_child = [this](const Lineage& /*tag*/) {
    if (began_search_alone_) core.sleepers.prepare_to_stop(node.index);
    return true;
  };
  if (const Catch urgent = take_from_saturated(tier, plain_key - 1)) return urgent;
  const Catch caught = first_in(tier, [&](Worker& victim) -> Catch {
    if (&victim.node != &node && !is_saturated(victim.node)) return {};
    // Children first: their task has started, and may have a deadline.
    if (const Catch child = steal_child(victim, pry, any_child)) return child;
    if (const Catch strand = core.has_coroutines() ? steal_resumption(victim) : Catch{}) return strand;
    return {.task = steal_task(victim)};
  });
  return caught ? caught : take_from_saturated(tier, no_key);
}

/// The run queue takes a task only while the node holds none as urgent. Otherwise it is emptied into the node first.
/// That keeps one thread's tasks in order, and keeps a worker that feeds itself from starving the node.
[[gnu::noinline]] bool Worker::keep(TaskRecord& task) noexcept {
  const auto must_go_to_node = [&] {
    return task.placement != Placement::anywhere || node.queue.best_key(Reach::all) <= plain_key;
  };
  if (run_queue.room() == 0 || must_go_to_node()) {
    while (TaskRecord* older = run_queue.pop()) {
      if (!discard_if_husk(*older)) core.push(node, *older);
    }
    if (must_go_to_node()) return false;
  }
  run_queue.put(&task, id_of(task));
  run_queue.publish();
  node.best_held_rank.lower(rank_of(plain_key));
  core.sleepers.announce(node.index, Work::movable);
  return true;
}

}  // namespace anear::detail
