// A parallel loop. Its indexes lie in shares, and the fork deques carry only invitations to help with them.
//
// While indexes are left, each worker on the loop keeps one invitation in its deque. An invitation is a child of a
// scope, so it has the task's priority and place, and the caller waits for every helper. Helpers wait for nobody.
#include "core/core.hpp"
#include "loops/partials.hpp"
#include "loops/shares.hpp"

#include <anear/detail/grain.hpp>

namespace anear::detail {
namespace {

Grain grain_for(const LoopPlan& plan, std::size_t workers) noexcept {
  if (plan.grain != 0) return Grain::fixed(plan.grain);
  return plan.takes_chunks ? Grain::for_chunks(plan.count, workers) : Grain::for_indexes(plan.count);
}

struct Loop {
  Loop(const LoopPlan& given, LoopBody& loop_body, Worker& caller)
      : body(loop_body),
        grain(grain_for(given, caller.core.present_workers.load(relaxed))),
        over_array(!given.stripes.nodes.empty()),
        takes_chunks(given.takes_chunks),
        reduces(given.reduces),
        shares({0, over_array ? 0 : given.count}, {&caller.node}),
        partials(loop_body) {
    if (over_array) deal_stripes(given, caller);
  }

  /// The last first, since a search starts at the newest share.
  void deal_stripes(const LoopPlan& plan, Worker& caller) {
    const auto& [element_bytes, stripe_bytes, nodes] = plan.stripes;
    std::uint64_t end = plan.count;
    while (end > 0) {
      const std::uint64_t stripe = (end - 1) * element_bytes / stripe_bytes;
      const std::uint64_t begin = (stripe * stripe_bytes + element_bytes - 1) / element_bytes;
      const unsigned node = nodes[stripe % nodes.size()];
      const std::size_t queue = caller.core.layout.find_queue(node).value_or(caller.node.index);
      shares.add_unattended(caller, {begin, std::exchange(end, begin)}, {caller.core.nodes[queue].get(), node});
    }
  }

  LoopBody& body;
  const Grain grain;
  const bool over_array;
  const bool takes_chunks;
  const bool reduces;
  Shares shares;
  Partials partials;
};

/// What a worker does about more urgent work, between chunks.
enum class Courtesy : std::uint8_t { none, yields, leaves };

/// One worker's time on a loop.
class Shift {
 public:
  Shift(Loop& loop, ScopeState& scope, Worker& worker, Share* own, Share& near) noexcept
      : loop_(loop), scope_(scope), worker_(worker), own_(own), near_(&near), grain_(loop.grain) {}

  void work(Courtesy courtesy) {
    restart_clock();
    while (!scope_.failed.test(relaxed)) {  // only a hint: the latch publishes the exception
      const Claim claim = next_claim();
      if (!claim) return;
      worker_.throw_if_stopped();
      invite();
      run(claim);
      if (courtesy == Courtesy::leaves && worker_.is_outranked(Rivals::tasks_and_children)) {
        if (own_ == nullptr) return;
        own_->partial = partial_;
        loop_.shares.vacate(*own_, worker_);
        return;
      }
      if (courtesy == Courtesy::yields && worker_.is_outranked(Rivals::tasks) && loop_.shares.any_left()) yield();
    }
  }

 private:
  struct Invitation {
    Loop* loop;
    Share* near;
    const LoopBody* body;
    const Worker* host;
  };

  static void accept(ScopeJob& job) {
    const Invitation& invitation = job.storage.get<Invitation>();
    Worker& worker = *Worker::current();
    if (&worker == invitation.host) return;  // taken back at the end of its shift
    // These are all in the host's cache, and would otherwise be fetched one after another.
    prefetch_for_write(invitation.near);
    __builtin_prefetch(invitation.loop);
    __builtin_prefetch(invitation.body);
    // A worker that is waiting in a join or a loop may run no other task, so it gains nothing by leaving.
    Shift(*invitation.loop, *job.scope, worker, nullptr, *invitation.near)
        .work(worker.depth() == 1 ? Courtesy::leaves : Courtesy::none);
  }

  Claim next_claim() {
    for (;;) {
      if (const Claim claim = own_ != nullptr ? own_->take_first(grain_.size()) : Claim{}) return claim;
      Share* victim = loop_.shares.nearest_with_work(own_ != nullptr ? *own_ : *near_, worker_.node);
      if (victim == nullptr) return {};
      if (!loop_.takes_chunks) grain_.restart();
      if (own_ == nullptr && victim->left() / 2 >= grain_.size()) {
        own_ = &loop_.shares.attend(worker_);
        partial_ = own_->partial;
      }
      if (own_ == nullptr) {
        if (const Claim claim = victim->take_last(grain_.size())) return claim;  // too little to need a share
      } else if (own_ != victim && own_->left() == 0) {
        own_->steal_from(*victim, grain_.size(), loop_.over_array ? nullptr : &worker_.node);
      }
    }
  }

  void invite() {
    if (worker_.forks.holds(invitation_) || worker_.works_alone()) return;
    if ((own_ == nullptr || own_->left() == 0) && !loop_.shares.any_left()) return;
    ScopeJob& job = allocate_child(scope_);
    job.storage.emplace<Invitation>(Invitation{&loop_, own_ != nullptr ? own_ : near_, &loop_.body, &worker_});
    job.consume = accept;
    const ForkDeque::Index index = worker_.forks.mark();
    worker_.count_child(scope_, 1);
    if (worker_.try_push_child(job)) {
      invitation_ = index;
    } else {
      free_slot(&job);
      worker_.count_child(scope_, -1);
    }
  }

  void yield() {
    // Thieves see only the oldest job, so an invitation would hide the children of the urgent tasks.
    if (worker_.forks.holds(invitation_)) worker_.run_own_children(std::exchange(invitation_, never_queued));
    worker_.yield();
    restart_clock();
  }

  void run(const Claim& claim) {
    if (loop_.reduces) {
      if (partial_ == nullptr || partial_->covers.end != claim.chunk.begin) {
        partial_ = &loop_.partials.open(worker_, claim.chunk.begin);
      }
      partial_->covers.end = claim.chunk.end;
    }
    if (loop_.over_array) {
      (claim.data_node == worker_.node.number ? worker_.tally.morsels_local : worker_.tally.morsels_remote).bump();
    }
    loop_.body.run(claim.chunk, partial_);
    if (grain_.count(claim.chunk.size())) {
      const TimePoint started = measured_at_;
      restart_clock();
      grain_.measure(measured_at_ - started);
    }
  }

  void restart_clock() noexcept {
    if (grain_.adapts()) measured_at_ = std::chrono::steady_clock::now();
  }

  Loop& loop_;
  ScopeState& scope_;
  Worker& worker_;
  Share* own_;   // null until it steals more than a chunk
  Share* near_;  // where a search starts until then
  Grain grain_;
  TimePoint measured_at_;
  Partial* partial_ = nullptr;
  ForkDeque::Index invitation_ = never_queued;
};

[[gnu::noinline]] void run_shared(const LoopPlan& plan, LoopBody& body, Worker& worker) {
  Loop loop(plan, body, worker);
  // A helper can leave indexes behind that this worker overlooked while they moved.
  while (loop.shares.any_left()) {
    ScopeState scope(worker);
    try {
      Share& own = loop.shares.first();
      Shift(loop, scope, worker, &own, own).work(plan.yields ? Courtesy::yields : Courtesy::none);
    } catch (...) {
      scope.keep_exception();
    }
    close_scope(scope);
  }
  if (plan.reduces) loop.partials.fold_in_order();
}

/// One chunk of two, with all that a thief needs in one cache line.
struct alignas(64) Half : JoinJob {
  Half(LoopBody& loop_body, Chunk own, Partial* total) : JoinJob(run), body(loop_body), chunk(own), partial(total) {}

  static void run(Job& job) {
    const auto& half = static_cast<Half&>(job);
    Worker::current()->throw_if_stopped();
    half.body.run(half.chunk, half.partial);
  }

  LoopBody& body;
  Chunk chunk;
  Partial* partial;
};

/// Two chunks leave nothing to balance, and a join hands one over in half the cache misses.
void run_pair(Chunk first, Chunk second, bool reduces, LoopBody& body, Worker& worker) {
  Partials partials(body);
  const auto open = [&](Chunk chunk) { return reduces ? &partials.open(worker, chunk.begin) : nullptr; };
  Half left(body, first, open(first));
  Half right(body, second, open(second));
  const ForkDeque::Index index = offer(worker, right);
  try {
    Half::run(left);
  } catch (...) {
    if (right.latch.open()) {
      reclaim(worker, right, index);  // if it threw, it did so first
    } else {
      finish_quietly(worker, right, index, Unstarted::skip);
    }
    throw;
  }
  __builtin_prefetch(&right.latch);  // beside the deque's top, and not after it
  if (worker.forks.pop_private(index) || reclaim(worker, right, index)) Half::run(right);
  if (reduces) partials.fold_in_order();
}

}  // namespace

void run_loop(const LoopPlan& plan, LoopBody& body) {
  auto& worker = static_cast<Worker&>(context_for(plan.reduces ? "parallel_reduce" : "parallel_for"));
  const std::uint64_t cut = std::max<std::uint64_t>(plan.grain, 1);
  if (cut < plan.count && plan.count - cut <= cut && plan.stripes.nodes.empty() && !plan.yields) {
    run_pair({0, cut}, {cut, plan.count}, plan.reduces, body, worker);
  } else {
    run_shared(plan, body, worker);
  }
}

void throw_negative_index() {
  fail(Errc::invalid_option, "a loop's first index is negative and its last is unsigned: give both a signed type");
}

}  // namespace anear::detail
