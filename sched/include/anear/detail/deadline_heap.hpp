// A node's queued tasks, most urgent first.
//
// Tasks with one relative deadline arrive already sorted, as do those with none. So each level keeps a sorted run,
// which takes and gives in O(1). What arrives out of order goes into a calendar that follows the recent keys, also in
// O(1). Only what does not fit there pays for a heap, and a deep heap leaves most of its entries on shelves
// until their turn is near.
#pragma once

#include <anear/detail/calendar.hpp>
#include <anear/detail/key.hpp>
#include <anear/detail/quad_heap.hpp>
#include <anear/detail/runs.hpp>
#include <anear/detail/shelves.hpp>

#include <array>
#include <bit>
#include <concepts>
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
      : runs_(capacity, memory), heap_(capacity, memory), calendar_(memory), shelves_(capacity, memory) {}
  DeadlineHeap(const DeadlineHeap&) = delete;
  DeadlineHeap& operator=(const DeadlineHeap&) = delete;
  ~DeadlineHeap() = default;

  [[nodiscard]] std::size_t size() const noexcept {
    return in_runs_ + calendar_.size() + heap_.size() + shelves_.size();
  }
  [[nodiscard]] std::size_t shelved() const noexcept { return shelves_.size(); }
  [[nodiscard]] bool empty() const noexcept { return top_ == nullptr; }

  /// The most urgent entry, or null.
  [[nodiscard]] const Entry* top() const noexcept { return top_; }

  void push(const Entry& entry) {
    const std::size_t level = level_of(entry.key);
    if (runs_.empty(level)) {
      append(level, entry);
    } else if (runs_.back(level).key <= entry.key) {
      append(level, entry);
      return;  // behind another, so the top stands
    } else {
      insert_out_of_order(entry);
    }
    find_top();
  }

  /// For an entry that was popped, and keeps its place among equals.
  void put_back(const Entry& entry) {
    insert_out_of_order(entry);
    find_top();
  }

  /// The heap must not be empty.
  Entry pop() noexcept {
    const auto pop_unsorted = [this] { return source_ == Source::calendar ? calendar_.pop() : pop_heap(); };
    const Entry best = source_ == Source::run ? pop_run(first_level()) : pop_unsorted();
    find_top();
    return best;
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
    shelves_.erase_if(doomed);
    heap_.erase_if(doomed);
    refill_heap();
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
    return goes_on && calendar_.visit_before(newest, visit) && heap_.visit_before(newest, visit) &&
           shelves_.visit_before(newest, visit);
  }

 private:
  enum class Source : std::uint8_t { run, calendar, heap };
  struct Span {
    Key low = ~Key{0};
    Key high = 0;
  };

  static constexpr std::size_t shortest_review = 256;
  /// A heap of this many stays in the cache.
  static constexpr std::size_t shallow = 2048;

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

  void push_heap(const Entry& entry) {
    const std::size_t depth = heap_.size() + shelves_.size();
    heap_.make_room_for(depth + 1);  // so that a pop never allocates
    if (depth < shallow || !shelves_.push(entry, heap_.top()->key)) heap_.push(entry);
  }

  Entry pop_heap() noexcept {
    const Entry best = heap_.pop();
    refill_heap();
    return best;
  }

  /// Keeps the heap's top ahead of every shelf.
  void refill_heap() noexcept {
    while (shelves_.reaches(heap_.size() > 0 ? heap_.top()->key : ~Key{0})) heap_.push(shelves_.pop());
  }

  void insert_out_of_order(const Entry& entry) {
    if (!calendar_.push(entry)) push_heap(entry);
    if (shelves_.is_outdated()) heap_.push(shelves_.pop());
    Span& seen = recent_[level_of(entry.key)];
    seen = {std::min(seen.low, entry.key), std::max(seen.high, entry.key)};
    if (--until_review_ == 0) [[unlikely]] {
      review_calendar(seen);
    }
  }

  /// Moves the calendar to the level of the last arrival, so it spends most of its time on the busiest one. The next
  /// review waits for as many arrivals as the calendar holds, which pays for emptying it.
  void review_calendar(Span seen) {
    shelves_.expect(seen.high - seen.low);
    if (!calendar_.suits(seen.low, seen.high)) {
      empty_calendar();
      calendar_.cover(seen.low, seen.high);
    }
    recent_ = {};
    until_review_ = std::max(shortest_review, calendar_.size());
  }

  void empty_calendar() {
    while (calendar_.size() > 0) push_heap(calendar_.pop());
  }

  void find_top() noexcept {
    top_ = occupied_ != 0 ? &runs_.front(first_level()) : nullptr;
    source_ = Source::run;
    if (calendar_.size() + heap_.size() == 0) return;
    const auto challenge = [this](const Entry* rival, Source source) {
      if (rival != nullptr && (top_ == nullptr || rival->before(*top_))) {
        top_ = rival;
        source_ = source;
      }
    };
    challenge(calendar_.top(), Source::calendar);
    challenge(heap_.top(), Source::heap);
  }

  const Entry* top_ = nullptr;
  Source source_ = Source::run;  // of the top
  Runs<Entry, level_count> runs_;
  unsigned occupied_ = 0;  // a bit for each run that has entries
  std::size_t in_runs_ = 0;
  QuadHeap<Entry> heap_;
  std::array<Span, level_count> recent_{};  // the keys that came out of order since the last review
  std::size_t until_review_ = shortest_review;
  Calendar<Entry> calendar_;
  Shelves<Entry> shelves_;
};

}  // namespace anear::detail
