// The room in the queues: credits for every task, and a reserve that critical tasks overflow into.
#pragma once

#include <anear/detail/admission.hpp>
#include <anear/detail/credits.hpp>
#include <anear/options.hpp>

namespace anear::detail {

/// Thread-safe.
class Room {
 public:
  struct Credit {
    Credits::Ticket ticket = Credits::no_ticket;
    bool from_reserve = false;

    explicit operator bool() const noexcept { return ticket != Credits::no_ticket; }
  };

  Room(std::size_t accounts, const Options& options)
      : common_(accounts, common_depth(options), shed_depth(options)),
        reserve_(1, options.critical_reserve, options.critical_reserve),
        has_reserve_(options.critical_reserve > 0) {}

  Credit take(std::size_t account, Priority priority) noexcept {
    const Credits::Ticket ticket = common_.take(account, priority == Priority::low);
    if (ticket != Credits::no_ticket || priority != Priority::critical) [[likely]] {
      return {ticket, false};
    }
    return {reserve_.take(0, false), true};
  }

  void give_back(std::size_t account, bool from_reserve) noexcept {
    if (from_reserve) [[unlikely]] {
      reserve_.give_back(0);
      changed().notify();
    } else {
      common_.give_back(account);
    }
  }

  /// Notified whenever `has_credit_for` may have become true.
  Signal& changed() noexcept { return common_.room(); }
  [[nodiscard]] bool has_credit_for(Priority priority) const noexcept {
    return common_.has_room() || (priority == Priority::critical && reserve_.has_room());
  }

  [[nodiscard]] std::uint64_t in_use() const noexcept {
    return common_.in_use() + (has_reserve_ ? reserve_.in_use() : 0);
  }
  [[nodiscard]] std::uint64_t spent() const noexcept { return common_.spent() + (has_reserve_ ? reserve_.spent() : 0); }
  [[nodiscard]] const Credits& common() const noexcept { return common_; }

 private:
  static std::size_t common_depth(const Options& options) { return options.queue_depth - options.critical_reserve; }
  static std::size_t shed_depth(const Options& options) {
    return std::min(options.shed_depth.value_or(default_shed_depth(options.queue_depth)), common_depth(options));
  }

  Credits common_;
  Credits reserve_;
  const bool has_reserve_;
};

}  // namespace anear::detail
