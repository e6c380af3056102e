// Which group goes next: the one that has had the least time for its shares.
//
// A run is charged in advance at the contender's usual cost, so that many workers do not all pick one at once, and the
// charge is corrected when the run ends. Time that nobody else wanted is charged to nobody.
#pragma once

#include <anear/detail/pairing_heap.hpp>
#include <anear/time.hpp>

#include <algorithm>

namespace anear::detail {

inline constexpr std::uint32_t most_shares = 1'000'000;

class Contender : public HeapLinks<Contender> {
 public:
  explicit Contender(std::uint32_t shares = 1) noexcept : shares_(shares), stride_((std::int64_t{1} << 40) / shares) {}

  [[nodiscard]] bool before(const Contender& other) const noexcept {
    return served_ != other.served_ ? served_ < other.served_ : ticket_ < other.ticket_;
  }

 private:
  friend class Contest;
  __extension__ using Service = __int128;  // nanoseconds times the stride

  Service served_ = 0;
  std::uint32_t shares_;
  std::int64_t stride_;
  std::uint64_t ticket_ = 0;
  std::uint64_t tasks_ = 0;  // queued or running
  Nanos usual_{0};
};

class Contest {
 public:
  // Each task of a contender is added, and dropped when it ends, whether or not it ran.

  void add(Contender& contender, TimePoint now) noexcept {
    if (contender.tasks_++ > 0) return;
    if (contenders_ == 1) contested_since_ = now;
    ++contenders_;
    shares_ += contender.shares_;
  }

  void drop(Contender& contender) noexcept {
    if (--contender.tasks_ > 0) return;
    --contenders_;
    shares_ -= contender.shares_;
  }

  /// Says that it has a task to start. It gets no credit for the time since it last had one.
  void offer(Contender& contender) noexcept {
    if (contender.in_heap()) return;
    contender.served_ = std::max(contender.served_, floor_);
    contender.ticket_ = next_ticket_++;
    ready_.push(contender);
  }

  void withdraw(Contender& contender) noexcept {
    if (contender.in_heap()) ready_.erase(contender);
  }

  /// Null if none is on offer.
  [[nodiscard]] Contender* fairest() const noexcept { return ready_.top(); }

  /// Returns what was charged in advance.
  Nanos start(Contender& contender) noexcept {
    if (const Contender* least = fairest()) floor_ = std::max(floor_, least->served_);
    charge(contender, contender.usual_);
    return contender.usual_;
  }

  /// For a run from `started` to `now`, for which all workers together `used` that much.
  void finish(Contender& contender, Nanos advance, Nanos used, TimePoint started, TimePoint now) noexcept {
    used = std::max(used, Nanos(1));
    contender.usual_ += (used - contender.usual_) / 4;
    if (contested_since_ > started && now > started) {
      const double contested = std::chrono::duration<double>(between(contested_since_, now)) / between(started, now);
      used = std::chrono::duration_cast<Nanos>(used * std::max(contested, 0.0));
    }
    charge(contender, used - advance);
    if (contenders_ == 1) floor_ = std::max(floor_, contender.served_);
  }

  /// The part of the workers' time that it gets while all who have tasks keep having them.
  [[nodiscard]] float part_of(const Contender& contender) const noexcept {
    const std::uint64_t all = shares_ + (contender.tasks_ == 0 ? contender.shares_ : 0);
    return static_cast<float>(contender.shares_) / static_cast<float>(all);
  }

 private:
  void charge(Contender& contender, Nanos time) noexcept {
    const bool offered = contender.in_heap();
    withdraw(contender);
    contender.served_ += Contender::Service{time.count()} * contender.stride_;
    contender.ticket_ = next_ticket_++;
    if (offered) ready_.push(contender);
  }

  PairingHeap<Contender> ready_;
  Contender::Service floor_ = 0;
  std::uint64_t next_ticket_ = 0;
  std::uint64_t contenders_ = 0;  // that have tasks
  std::uint64_t shares_ = 0;      // of those
  TimePoint contested_since_ = TimePoint::min();
};

}  // namespace anear::detail
