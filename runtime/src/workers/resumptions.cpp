// Where woken strands wait, and when they go before tasks.
#include "core/core.hpp"
#include "coroutines/coroutines.hpp"

namespace anear::detail {
namespace {

constexpr std::uint32_t jobs_between_looks = 16;

}  // namespace

Work resumable_work(const Node& node) noexcept {
  const auto holds_one = [](const Worker* worker) { return !worker->resumptions.empty(); };
  if (node.resumptions.best_key(Reach::movable) != no_key || std::ranges::any_of(node.workers, holds_one)) {
    return Work::movable;
  }
  return node.resumptions.best_key(Reach::all) != no_key ? Work::bound : Work::none;
}

void Worker::queue_resumption(Suspension& strand, Notice notice) noexcept {
  const TaskRecord& woken = strand.scope->task;
  Node& home = core.home_of(woken);
  strands_woken.bump();
  // What has overflowed to the node is older, so the ring takes no more until that has gone.
  if (&home != &node || strand.key != plain_key || woken.bound() || core.caller_driven() || resumptions.room() == 0 ||
      node.resumptions.best_key(Reach::all) == plain_key) {
    core.push(home, strand);
    return;
  }
  resumptions.put(&strand, plain_key);
  owes_notice_ = true;
  if (notice == Notice::at_once) give_notice();
}

void Worker::give_notice() noexcept {
  if (!std::exchange(owes_notice_, false)) return;
  resumptions.publish_news();
  if (resumptions.empty()) return;
  node.best_held_rank.lower(rank_of(plain_key));
  core.sleepers.announce(node.index, Work::movable);
}

[[gnu::noinline]] void Worker::pay_debts() noexcept {
  if (std::exchange(owes_watch, false)) call_for_watch(core, node);
  submit_io_before({});
  give_notice();
}

[[gnu::noinline, gnu::flatten]] Worker::Catch Worker::next_job_among_coroutines(TimePoint now) noexcept {
  const bool does_io = node.reactor.is_open();
  if (does_io) collect_io();
  Catch caught = choose_among_coroutines(now);
  if (does_io && !caught) caught = choose_after_io();
  if (does_io && caught) submit_io_before(caught);
  give_notice();
  return caught;
}

[[gnu::noinline]] Worker::Catch Worker::choose_after_io() noexcept {
  submit_io();
  if (node.reactor.poller.has_waiters()) node.reactor.poller.poll();
  return choose_among_coroutines(never);
}

Worker::Catch Worker::choose_among_coroutines(TimePoint now) noexcept {
  if (++jobs_ % jobs_between_looks == 0 && node.workers.size() > 1) {
    if (const Catch caught = relieve_stuck_resumptions()) return caught;
  }
  resumptions.publish_news();
  if (const Key best = std::min(resumptions.front_key(), node.resumptions.best_key(Reach::all)); best != no_key) {
    const Key rival = core.paused() ? no_key : std::min(node.queue.best_key(Reach::all), run_queue_key());
    if (rival <= best || may_be_outranked_elsewhere(best)) {
      if (const Catch caught = take_rival_of_strand(best, rival, now)) return caught;
    }
    if (Resumption* strand = take_resumption(no_key - 1)) return {.child = {strand}};
  }
  return next_task(now);
}

/// On a tie, tasks and resumptions take turns. `rival` is only a bound on the tasks here.
[[gnu::noinline]] Worker::Catch Worker::take_rival_of_strand(Key best, Key rival, TimePoint now) noexcept {
  const Key than = rival <= best && ++ties_ % 2 == 0 ? best + 1 : best;
  if (rival < than && (run_queue_key() < than || node.queue.holds_better_than(than, Reach::all))) return next_task(now);
  return may_be_outranked_elsewhere(best) ? take_better_than(best, now) : Catch{};
}

Resumption* Worker::take_resumption(Key at_most) noexcept {
  resumptions.publish_news();
  const Key own = resumptions.front_key();
  Resumption* strand = own <= std::min(at_most, node.resumptions.best_key(Reach::all)) ? resumptions.pop() : nullptr;
  return strand != nullptr ? strand : node.resumptions.take(Reach::all, at_most);
}

Worker::Catch Worker::steal_resumption(Worker& victim) noexcept {
  Resumption* strand = victim.resumptions.pop();
  if (strand != nullptr && &victim != this) count_steal(victim.node);
  return {.child = {strand, nullptr}};
}

Worker::Catch Worker::steal_resumption(Node& from, Key at_most) noexcept {
  Resumption* strand = from.resumptions.take(&from == &node ? Reach::all : Reach::movable, at_most);
  if (strand != nullptr && &from != &node) count_steal(from);
  return {.child = {strand, nullptr}};
}

/// Without this, endless work here would starve what a sibling holds while that is in a long task.
[[gnu::noinline]] Worker::Catch Worker::relieve_stuck_resumptions() noexcept {
  Worker& watched = *node.workers[watched_resumer_];
  if (&watched != this && watched.tally.started.read() == watched_starts_) {
    relieve_rings();
    const Key held = std::min(node.queue.best_key(Reach::all), node.resumptions.best_key(Reach::all));
    Catch caught = plain_key <= held ? steal_resumption(watched) : Catch{};
    if (!caught && plain_key <= held) caught.task = steal_task(watched);
    if (caught) {
      --jobs_;  // so that it looks again at once
      return caught;
    }
  }
  watched_resumer_ = (watched_resumer_ + 1) % node.workers.size();
  watched_starts_ = node.workers[watched_resumer_]->tally.started.read();
  return {};
}

/// For a task that yields: a strand whose key is below `than`, from anywhere on this node.
Worker::Catch Worker::take_resumption_before(Key than) noexcept {
  if (than == 0 || !core.has_coroutines()) return {};
  if (Resumption* strand = take_resumption(than - 1)) return {.child = {strand}};
  for (Worker* sibling : node.workers) {
    if (const Catch caught = plain_key < than ? steal_resumption(*sibling) : Catch{}) return caught;
  }
  return {};
}

bool Worker::is_outranked_by_resumption(Key own) const noexcept {
  const auto holds_one = [own](const Worker* sibling) { return sibling->resumptions.front_key() < own; };
  return node.resumptions.best_key(Reach::all) < own ||
         (plain_key < own && std::ranges::any_of(node.workers, holds_one));
}

}  // namespace anear::detail
