// A node's queued tasks, most urgent first.
//
// Tasks with one relative deadline arrive already sorted, as do those with none. So each level keeps a sorted run,
// which takes and gives in O(1). What arrives out of order goes into a calendar that follows the recent keys, also in
// O(1). Only what does not fit there pays for a heap.
#pragma once

#include <anear/detail/calendar.hpp>
#include <anear/detail/key.hpp>
#include <anear/detail/runs.hpp>
#include <anear/detail/shelved_heap.hpp>

#include <array>
#include <bit>
#include <concepts>
#include <span>
#include <type_traits>

namespace anear::detail {

template <typename Item>
  requires std::is_trivially_copyable_v<Item>
class DeadlineHeap {
 public:
  struct Entry {
    Key key;
    std::uint64_t sequence;  ///< breaks ties; it must rise from push to push
    Item item;

    [[nodiscard]] bool before(const Entry& other) const noexcept {
      __extension__ using Wide = unsigned __int128;  // compared without a branch
      return (Wide{key} << 64 | sequence) < (Wide{other.key} << 64 | other.sequence);
    }
  };

  /// Allocates nothing more while it holds up to `capacity` entries, and touches memory only as it fills.
  explicit DeadlineHeap(std::size_t capacity, std::pmr::memory_resource* memory = std::pmr::new_delete_resource())
      : runs_(capacity, memory), calendar_(memory), heap_(capacity, memory) {}
  DeadlineHeap(const DeadlineHeap&) = delete;
  DeadlineHeap& operator=(const DeadlineHeap&) = delete;
  ~DeadlineHeap() = default;

  [[nodiscard]] std::size_t size() const noexcept { return in_runs_ + calendar_.size() + heap_.size(); }
  [[nodiscard]] bool empty() const noexcept { return top_ == nullptr; }

  /// The most urgent entry, or null.
  [[nodiscard]] const Entry* top() const noexcept { return top_; }

  void push(const Entry& entry) {
    const std::size_t level = level_of(entry.key);
    if (runs_.empty(level)) {
      append(level, entry);
      find_top();
    } else if (runs_.back(level).key <= entry.key) {
      append(level, entry);  // behind another, so the top stands
    } else {
      put_back(entry);
    }
  }

  /// For an entry that was popped, and keeps its place among equals.
  void put_back(const Entry& entry) {
    const bool is_in_calendar = calendar_.push(entry);
    if (!is_in_calendar) heap_.push(entry);
    if (!is_in_calendar || top_ == nullptr || entry.key <= top_->key) find_top();
    Span& seen = recent_[level_of(entry.key)];
    seen = {std::min(seen.low, entry.key), std::max(seen.high, entry.key)};
    if (--until_review_ == 0) [[unlikely]] {
      review_calendar(seen);
    }
  }

  /// The heap must not be empty.
  Entry pop() noexcept {
    const auto pop_unsorted = [this] { return top_ == calendar_.top() ? calendar_.pop() : heap_.pop(); };
    const Entry best = top_ == run_top() ? pop_run(first_level()) : pop_unsorted();
    find_top();
    return best;
  }

  /// Pops as many as fit, of those that come before `bound` unless that is null. Gives how many.
  std::size_t pop_into(std::span<Entry> out, const Entry* bound) noexcept {
    std::size_t count = 0;
    // What follows the top in its own part needs no comparison with the other parts, while its key is below theirs.
    const auto streak = [&](auto top, auto pop, auto... rivals) {
      const Key end = std::min({key_of(bound), key_of(rivals)...});
      do {
        out[count++] = pop();
      } while (count < out.size() && key_of(top()) < end);
    };
    for (; count < out.size() && first_of(bound, top_) != bound; find_top()) {
      if (top_ == run_top()) {
        streak([&] { return run_top(); }, [&] { return pop_run(first_level()); }, calendar_.top(), heap_.top());
      } else if (top_ == calendar_.top()) {
        streak([&] { return calendar_.top(); }, [&] { return calendar_.pop(); }, run_top(), heap_.top());
      } else {
        streak([&] { return heap_.top(); }, [&] { return heap_.pop(); }, run_top(), calendar_.top());
      }
    }
    return count;
  }

  /// Asks `doomed` once for each entry.
  void erase_if(std::predicate<const Entry&> auto doomed) {
    for (std::size_t level = 0; level < level_count; ++level) {
      std::size_t left = 0;
      runs_.visit_while(level, [&](const Entry& /*entry*/) {
        ++left;
        return true;
      });
      for (; left > 0; --left) {
        const Entry entry = pop_run(level);
        if (!doomed(entry)) append(level, entry);
      }
    }
    empty_calendar();
    heap_.erase_if(doomed);
    find_top();
  }

  /// Visits, in no order, what would leave before a new entry with `key`. False if `visit` stopped it with false.
  [[nodiscard]] bool visit_ahead_of(Key key, std::predicate<const Entry&> auto&& visit) const {
    bool goes_on = true;
    for (std::size_t level = 0; level < level_count && goes_on; ++level) {
      runs_.visit_while(level, [&](const Entry& entry) {
        if (entry.key > key) return false;
        goes_on = visit(entry);
        return goes_on;
      });
    }
    const Entry newest{key, ~std::uint64_t{0}, {}};
    return goes_on && calendar_.visit_before(newest, visit) && heap_.visit_before(newest, visit);
  }

 private:
  struct Span {
    Key low = ~Key{0};
    Key high = 0;
  };

  static constexpr std::size_t shortest_review = 256;

  static Key key_of(const Entry* entry) noexcept { return entry != nullptr ? entry->key : ~Key{0}; }

  [[nodiscard]] std::size_t first_level() const noexcept {
    return static_cast<std::size_t>(std::countr_zero(occupied_));
  }

  void append(std::size_t level, const Entry& entry) {
    runs_.push(level, entry);
    occupied_ |= 1U << level;
    ++in_runs_;
  }

  Entry pop_run(std::size_t level) noexcept {
    const Entry entry = runs_.pop(level);
    if (runs_.empty(level)) occupied_ &= ~(1U << level);
    --in_runs_;
    return entry;
  }

  [[nodiscard]] const Entry* run_top() const noexcept { return occupied_ != 0 ? &runs_.front(first_level()) : nullptr; }

  /// Moves the calendar to the level of the last arrival, so it spends most of its time on the busiest one. The next
  /// review waits for as many arrivals as the calendar holds, which pays for emptying it.
  void review_calendar(Span seen) {
    heap_.expect(seen.high - seen.low);
    if (!calendar_.suits(seen.low, seen.high)) {
      empty_calendar();
      calendar_.cover(seen.low, seen.high);
      find_top();
    }
    recent_ = {};
    until_review_ = std::max(shortest_review, calendar_.size());
  }

  void empty_calendar() {
    heap_.make_room_for(calendar_.size());
    while (calendar_.size() > 0) heap_.push(calendar_.pop());
  }

  void find_top() noexcept { top_ = first_of(first_of(run_top(), calendar_.top()), heap_.top()); }

  const Entry* top_ = nullptr;
  Runs<Entry, level_count> runs_;
  unsigned occupied_ = 0;  // a bit for each run that has entries
  std::size_t in_runs_ = 0;
  std::array<Span, level_count> recent_{};  // the keys that came out of order since the last review
  std::size_t until_review_ = shortest_review;
  Calendar<Entry> calendar_;
  ShelvedHeap<Entry> heap_;
};

}  // namespace anear::detail
