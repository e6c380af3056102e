// The slow half of fork/join: stolen children, and waiting for them.
#include "core/core.hpp"
#include "workers/nested.hpp"

namespace anear::detail {
namespace {

/// How far down the stack a child looks for a running sibling.
constexpr int nested_scopes_searched = 4;
constexpr int most_nested_siblings = 8;

std::exception_ptr exception_from(Job& job) noexcept {
  try {
    job.call(job);
    return nullptr;
  } catch (...) {
    return std::current_exception();
  }
}

}  // namespace

Work Worker::stealable_forks() const noexcept {
  const ForkDeque::Glance glance = forks.glance();
  if (glance.oldest == nullptr) return glance.shut ? Work::movable : Work::none;
  return glance.oldest->bound() ? Work::bound : Work::movable;
}

void Worker::announce_forks(const Lineage& origin) const noexcept {
  const Work work = works_alone() ? Work::none : stealable_forks();
  if (work == Work::none) return;
  node.best_held_rank.lower(origin.rank());
  core.sleepers.announce(node.index, work);
  origin.any_fork([](const ForkLatch* fork, const Lineage& its_owner) {
    Frame::of(&its_owner)->worker->fork_waiter_.wake(fork);
    return false;
  });
}

void Worker::count_child(ScopeState& scope, std::int64_t change) noexcept {
  auto& owner = static_cast<Worker&>(scope.owner);
  ForkLatch* latch = &scope.latch;
  if (&owner == this && !scope.own_count_added) {
    scope.own_count += change;
  } else if (latch->add(change)) {
    owner.fork_waiter_.wake(latch);
  }
}

bool Worker::try_push_child(ScopeJob& child) noexcept {
  const ForkDeque::Push pushed = forks.push_shared(&child, lineage);
  if (pushed == ForkDeque::Push::first) announce_forks(*lineage);
  return pushed != ForkDeque::Push::full;
}

void Worker::push_child(ScopeJob& child) noexcept {
  if (!try_push_child(child)) finish_child(child);
}

/// Runs the child, which its scope still counts afterwards, and then deals with the siblings that were left to it.
void Worker::run_child(ScopeJob& child, int siblings_beneath) noexcept {
  ScopeState& scope = *child.scope;
  const auto consume = [&](ScopeJob& job) {
    try {
      job.consume(job);
    } catch (...) {
      scope.keep_exception();
    }
    slots.free(&job);
  };
  RunningChild running{&scope, running_child_, siblings_beneath};
  running_child_ = &running;
  consume(child);
  while (running.deferred != nullptr) {
    ScopeJob& sibling = *std::exchange(running.deferred, running.deferred->next);
    if (try_push_child(sibling)) continue;
    consume(sibling);
    count_child(scope, -1);
  }
  running_child_ = running.outer;
}

void Worker::finish_child(ScopeJob& child) noexcept {
  int siblings_beneath = 0;
  RunningChild* running = running_child_;
  for (int step = 0; running != nullptr && step < nested_scopes_searched; ++step, running = running->outer) {
    if (running->scope != child.scope) continue;
    siblings_beneath = running->siblings_beneath + 1;
    if (siblings_beneath < most_nested_siblings) break;
    // Children that spawn siblings, as in a graph search, would otherwise nest without bound.
    child.next = std::exchange(running->deferred, &child);
    return;
  }
  ScopeState& scope = *child.scope;
  run_child(child, siblings_beneath);
  count_child(scope, -1);
}

bool Worker::run_own_children(ForkDeque::Index floor, const Job* wanted) noexcept {
  // A join pops its own job before it returns, so any other job here was spawned on a scope.
  while (Job* job = forks.pop(floor)) {
    if (job == wanted) return true;
    finish_child(static_cast<ScopeJob&>(*job));
  }
  return false;
}

// NOLINTBEGIN(clang-analyzer-core.*): it cannot see that a child always comes with its victim
[[gnu::noinline]] void Worker::run_stolen(const Catch& stolen) noexcept {
  Worker& victim = *stolen.victim;
  count_steal(victim.node);
  victim.announce_forks(*stolen.child.tag);
  // What the job spawns on outer scopes is tagged with this frame, so it is run before the frame goes.
  const ForkDeque::Index floor = forks.mark();
  Job& job = *stolen.child.job;
  if (job.call == resume_job) {
    resume_job(job);
    return;
  }
  // The frame goes before the latch opens, since the task may end at once.
  if (job.call == nullptr) {
    ScopeState& scope = *static_cast<ScopeJob&>(job).scope;
    {
      const Nested frame(*this, &scope.latch, scope.lineage);
      run_child(static_cast<ScopeJob&>(job));
      run_own_children(floor);
    }
    count_child(scope, -1);
  } else {
    auto& half = static_cast<JoinJob&>(job);
    ForkLatch* latch = &half.latch;
    {
      const Nested frame(*this, latch, stolen.child.tag);
      half.error.emplace<std::exception_ptr>(exception_from(half));
      run_own_children(floor);
    }
    latch->add(-1);
    victim.fork_waiter_.wake(latch);
  }
}
// NOLINTEND(clang-analyzer-core.*)

void Worker::help_until_open(const ForkLatch& fork) noexcept {
  const auto descends = [&](const Lineage& tag) { return tag.descends_from(fork); };
  const auto steal_descendant = [&](bool pry) -> Catch {
    ++rotation_;
    for (const Tier& tier : tiers_) {
      if (const Catch caught = first_in(tier, [&](Worker& victim) { return steal_child(victim, pry, descends); })) {
        return caught;
      }
    }
    return {};
  };
  const auto can_help = [&] {
    if (core.phase() != Phase::open) core.progress.notify();  // a drain looks at who `sleeps_at` a fork
    return can_nest() && std::ranges::any_of(core.workers, [&](const auto& victim) {
             const ForkDeque::Glance glance = victim->forks.glance();
             if (victim.get() == this || glance.oldest == nullptr) return victim.get() != this && glance.shut;
             return may_steal(*victim, *glance.oldest) && descends(*glance.oldest);
           });
  };
  for (Spin spin(spin_budget(long_spin)); !fork.open();) {
    const bool last = !spin.again();
    if (const Catch caught = can_nest() ? steal_descendant(spin.should_pry()) : Catch{}; caught.child.job != nullptr) {
      run_stolen(caught);
    } else if (last) {
      fork_waiter_.sleep(fork, can_help);
    } else {
      continue;
    }
    spin = Spin(spin_budget(long_spin));
  }
}

void throw_not_in_task(const char* call) {
  fail(Errc::not_in_task, std::string(call) + " was called outside a task: wrap it in Runtime::run");
}

void announce_fork(ForkContext& context) noexcept { static_cast<Worker&>(context).announce_forks(*context.lineage); }

bool reclaim(ForkContext& context, JoinJob& job, ForkDeque::Index index) {
  auto& worker = static_cast<Worker&>(context);
  if (index == never_queued || worker.run_own_children(index, &job)) return true;
  worker.help_until_open(job.latch);
  std::exception_ptr error = std::move(job.error.get<std::exception_ptr>());
  job.error.destroy<std::exception_ptr>();
  if (error) std::rethrow_exception(std::move(error));
  return false;
}

void finish_quietly(ForkContext& context, JoinJob& job, ForkDeque::Index index, Unstarted unstarted) noexcept {
  try {
    if (reclaim(context, job, index) && unstarted == Unstarted::run) job.call(job);
  } catch (...) {  // NOLINT(bugprone-empty-catch): the first half's exception is the one that is passed on
  }
}

ScopeJob& allocate_child(ScopeState& scope) {
  auto& worker = static_cast<Worker&>(context_for("Scope::spawn"));
  if (&worker.task() != Frame::of(scope.lineage)->task) {
    fail(Errc::not_in_task, "Scope::spawn was called by another task: spawn from the scope's body or its children");
  }
  auto* job = ::new (worker.slots.allocate()) ScopeJob;
  job->call = nullptr;
  job->scope = &scope;
  return *job;
}

void spawn_child(ScopeJob& job) noexcept {
  Worker& worker = *Worker::current();
  worker.count_child(*job.scope, 1);
  worker.push_child(job);
}

void close_scope(ScopeState& scope) {
  auto& worker = static_cast<Worker&>(scope.owner);
  worker.run_own_children(scope.floor);
  scope.own_count_added = true;
  if (!scope.latch.add(scope.own_count - ScopeState::bias)) worker.help_until_open(scope.latch);
  if (scope.error) std::rethrow_exception(std::exchange(scope.error, nullptr));
}

}  // namespace anear::detail
