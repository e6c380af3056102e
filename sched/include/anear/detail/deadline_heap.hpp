// A node's queued tasks, most urgent first.
//
// Tasks with one relative deadline arrive already sorted, as do those with none. So each level keeps a sorted run,
// which takes and gives in O(1), and only what arrives out of order goes into a four-way heap.
#pragma once

#include <anear/detail/key.hpp>

#include <array>
#include <bit>
#include <concepts>
#include <type_traits>
#include <vector>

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
      return key != other.key ? key < other.key : sequence < other.sequence;
    }
  };

  /// Allocates nothing more while it holds up to `capacity` entries, and touches memory only as it fills.
  explicit DeadlineHeap(std::size_t capacity) {
    links_.reserve(capacity);
    heap_.reserve(capacity);
  }

  [[nodiscard]] std::size_t size() const noexcept { return in_runs_ + heap_.size(); }
  [[nodiscard]] bool empty() const noexcept { return size() == 0; }

  /// The most urgent entry, or null.
  [[nodiscard]] const Entry* top() const noexcept {
    const Entry* in_heap = heap_.empty() ? nullptr : heap_.data();
    if (occupied_ == 0) return in_heap;
    const Entry& in_run = links_[runs_[first_level()].first].entry;
    return in_heap != nullptr && in_heap->before(in_run) ? in_heap : &in_run;
  }

  void push(const Entry& entry) {
    const std::size_t level = level_of(entry.key);
    if (runs_[level].first == end || links_[runs_[level].last].entry.key <= entry.key) {
      append(level, entry);
    } else {
      heap_.push_back(entry);
      sift_up(heap_.size() - 1, entry);
    }
  }

  /// The heap must not be empty.
  Entry pop() noexcept {
    if (top() != heap_.data()) return pop_run(first_level());
    const Entry best = heap_.front();
    const Entry last = heap_.back();
    heap_.pop_back();
    if (!heap_.empty()) sift_up(sink_hole(), last);
    return best;
  }

  /// Asks `doomed` once for each entry.
  void erase_if(std::predicate<const Entry&> auto doomed) {
    for (std::size_t level = 0; level < level_count; ++level) {
      const Index last = runs_[level].last;
      for (bool done = runs_[level].first == end; !done;) {
        done = runs_[level].first == last;
        const Entry entry = pop_run(level);
        if (!doomed(entry)) append(level, entry);
      }
    }
    std::erase_if(heap_, doomed);
    for (std::size_t index = 1; index < heap_.size(); ++index) sift_up(index, Entry(heap_[index]));
  }

  /// Visits, in no order, what would leave before a new entry with `key`. False if `visit` stopped it with false.
  bool visit_ahead_of(Key key, std::predicate<const Entry&> auto&& visit) const {
    for (const Run& run : runs_) {
      for (Index link = run.first; link != end && links_[link].entry.key <= key; link = links_[link].next) {
        if (!visit(links_[link].entry)) return false;
      }
    }
    return visit_subtree(0, key, visit);
  }

 private:
  using Index = std::uint32_t;
  static constexpr Index end = ~Index{0};
  static constexpr std::size_t arity = 4;

  struct Link {
    Entry entry;
    Index next;
  };
  struct Run {
    Index first = end;
    Index last = end;
  };

  [[nodiscard]] std::size_t first_level() const noexcept {
    return static_cast<std::size_t>(std::countr_zero(occupied_));
  }

  void append(std::size_t level, const Entry& entry) {
    Index link = free_;
    if (link == end) {
      link = static_cast<Index>(links_.size());
      links_.emplace_back();
    } else {
      free_ = links_[link].next;
    }
    links_[link] = {entry, end};
    Run& run = runs_[level];
    (run.first == end ? run.first : links_[run.last].next) = link;
    run.last = link;
    occupied_ |= 1U << level;
    ++in_runs_;
  }

  Entry pop_run(std::size_t level) noexcept {
    Run& run = runs_[level];
    const Index link = run.first;
    run.first = std::exchange(links_[link].next, free_);
    free_ = link;
    if (run.first == end) occupied_ &= ~(1U << level);
    --in_runs_;
    return links_[link].entry;
  }

  void sift_up(std::size_t hole, const Entry& entry) noexcept {
    while (hole > 0 && entry.before(heap_[(hole - 1) / arity])) {
      heap_[hole] = heap_[(hole - 1) / arity];
      hole = (hole - 1) / arity;
    }
    heap_[hole] = entry;
  }

  /// Moves a hole from the root to a leaf. What fills it came from a leaf, and seldom has far to rise.
  std::size_t sink_hole() noexcept {
    std::size_t hole = 0;
    for (std::size_t first = 1; first < heap_.size(); first = hole * arity + 1) {
      std::size_t best = first;
      for (std::size_t child = first + 1; child < std::min(first + arity, heap_.size()); ++child) {
        if (heap_[child].before(heap_[best])) best = child;
      }
      heap_[hole] = heap_[best];
      hole = best;
    }
    return hole;
  }

  template <typename Visit>
  bool visit_subtree(std::size_t root, Key key, Visit& visit) const {
    if (root >= heap_.size() || heap_[root].key > key) return true;
    if (!visit(heap_[root])) return false;
    for (std::size_t child = 1; child <= arity; ++child) {
      if (!visit_subtree(root * arity + child, key, visit)) return false;
    }
    return true;
  }

  std::array<Run, level_count> runs_{};
  unsigned occupied_ = 0;  // a bit for each run that has entries
  std::size_t in_runs_ = 0;
  Index free_ = end;
  std::vector<Link> links_;
  std::vector<Entry> heap_;
};

}  // namespace anear::detail
