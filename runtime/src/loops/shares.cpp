#include "loops/shares.hpp"

#include "workers/worker.hpp"

namespace anear::detail {
namespace {

std::uint64_t chunks_in(Chunk indexes, std::uint64_t grain) noexcept { return (indexes.size() - 1) / grain + 1; }

/// Zero for the node itself.
std::size_t remoteness(const Node& from, const Node* to) noexcept {
  if (to == &from) return 0;
  return 1 + static_cast<std::size_t>(std::ranges::find(from.neighbours, to) - from.neighbours.begin());
}

}  // namespace

void Share::set_rest(Chunk rest) noexcept {
  rest_ = rest;
  left_.store(rest.size(), release);  // pairs with `left`
}

void Share::set_attended(bool attended) noexcept {
  const std::lock_guard lock(mutex_);
  attended_ = attended;
}

Claim Share::take_first(std::uint64_t grain) noexcept {
  if (left() == 0) return {};  // only its own worker fills it
  const std::lock_guard lock(mutex_);
  const Chunk taken{rest_.begin, rest_.begin + std::min(grain, rest_.size())};
  set_rest({taken.end, rest_.end});
  return {taken, data_node_};
}

Claim Share::take_last(std::uint64_t grain) noexcept {
  const std::lock_guard lock(mutex_);
  if (rest_.size() == 0) return {};
  const Chunk taken{rest_.begin + (chunks_in(rest_, grain) - 1) * grain, rest_.end};
  set_rest({rest_.begin, taken.begin});
  return {taken, data_node_};
}

void Share::steal_from(Share& victim, std::uint64_t grain, const Node* new_home) noexcept {
  const std::scoped_lock both(mutex_, victim.mutex_);
  const Chunk all = victim.rest_;
  if (all.size() == 0) return;
  const std::uint64_t cut = all.begin + (victim.attended_ ? chunks_in(all, grain) / 2 * grain : 0);
  workers_.store(new_home != nullptr ? new_home : victim.workers_.load(relaxed), relaxed);
  data_node_ = victim.data_node_;
  set_rest({cut, all.end});
  victim.set_rest({all.begin, cut});
}

Shares::~Shares() {
  for (Share* share = newest(); share != &first_;) {
    Share* gone = std::exchange(share, share->older_);
    std::destroy_at(gone);
    free_slot(gone);
  }
}

Share& Shares::list(Share& share) noexcept {
  const std::lock_guard lock(mutex_);
  share.older_ = newest_.load(relaxed);
  newest_.store(&share, release);  // pairs with `newest`
  return share;
}

void Shares::add_unattended(Worker& worker, Chunk indexes, Home home) {
  list(*::new (worker.slots.allocate()) Share(indexes, home, false));
}

Share& Shares::attend(Worker& worker) {
  std::unique_lock lock(mutex_);
  Share** link = &vacated_;
  while (*link != nullptr && (*link)->vacated_by_ != &worker) link = &(*link)->next_vacated_;
  Share* own = *link;
  if (own != nullptr) *link = own->next_vacated_;
  lock.unlock();
  if (own == nullptr) return list(*::new (worker.slots.allocate()) Share({}, {&worker.node}, true));
  own->set_attended(true);
  return *own;
}

void Shares::vacate(Share& share, const Worker& worker) noexcept {
  share.set_attended(false);
  const std::lock_guard lock(mutex_);
  share.vacated_by_ = &worker;
  share.next_vacated_ = std::exchange(vacated_, &share);
}

Share* Shares::nearest_with_work(Share& start, const Node& node) const noexcept {
  Share* nearest = nullptr;
  std::size_t least = SIZE_MAX;
  // Twice round, so that indexes which move during the first round do not send this worker away.
  for (int round = 0; round < 2; ++round) {
    Share* share = &start;
    do {
      const std::size_t distance = share->left() > 0 ? remoteness(node, share->workers_.load(relaxed)) : SIZE_MAX;
      if (distance == 0) return share;
      if (distance < least) std::tie(nearest, least) = std::pair(share, distance);
      share = share->older_ != nullptr ? share->older_ : newest();
    } while (share != &start);
  }
  return nearest;
}

bool Shares::any_left() const noexcept {
  const Share* share = newest();
  while (share != nullptr && share->left() == 0) share = share->older_;
  return share != nullptr;
}

}  // namespace anear::detail
