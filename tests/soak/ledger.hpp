// What became of each task of a round, as the tasks and their observers tell it.
#pragma once

#include <anear/anear.hpp>

#include <atomic>
#include <cstdint>
#include <utility>
#include <vector>

namespace anear::soak {

/// It orders nothing, so that it hides no race of the runtime from ThreadSanitizer.
class Count {
 public:
  /// Gives the new value.
  std::int64_t add(std::int64_t change = 1) { return value_.fetch_add(change, std::memory_order_relaxed) + change; }
  operator std::int64_t() const { return value_.load(std::memory_order_relaxed); }

 private:
  std::atomic<std::int64_t> value_{0};
};

/// Counts for as long as it, or whatever it was moved to, lives.
class Presence {
 public:
  explicit Presence(Count& count) : count_(&count) { count.add(); }
  Presence(Presence&& other) noexcept : count_(std::exchange(other.count_, nullptr)) {}
  Presence& operator=(Presence&&) = delete;
  ~Presence() {
    if (count_ != nullptr) count_->add(-1);
  }

  [[nodiscard]] bool was_moved_from() const { return count_ == nullptr; }

 private:
  Count* count_;
};

struct Tenant {
  Group group;
  std::size_t max_running = 0;  ///< zero for no bound
  Count running{};
};

struct Entry {
  enum class Fate : std::uint8_t { refused, posted, watched };

  /// For an observer.
  void note_ending(std::error_code ending);

  // Set before the submission.
  std::uint32_t max_attempts = 1;
  bool has_timeout = false;
  std::optional<unsigned> bound_to{};
  Tenant* tenant = nullptr;

  std::atomic<Fate> fate{Fate::refused};
  Count callables{};
  Count values{};
  Count running{};
  Count runs{};
  Count returns{};
  Count endings{};
  Count code{};
  std::uint32_t unguarded_runs = 0;  ///< only the runtime orders this, between attempts and before an observer
};

class Ledger {
 public:
  struct Totals {
    std::int64_t accepted = 0;
    std::int64_t refused = 0;
    std::int64_t completed = 0;  ///< at least
    // A posted task that returns about when its timeout comes may have ended either way.
    std::int64_t least_failed_posts = 0;
    std::int64_t most_failed_posts = 0;
  };

  explicit Ledger(std::size_t capacity) : entries_(capacity) {}

  /// Null once it is full. Thread-safe.
  Entry* open();
  [[nodiscard]] std::size_t size() const { return opened().size(); }
  [[nodiscard]] bool is_full() const { return std::cmp_greater_equal(+opened_, entries_.size()); }
  /// Whether every callable is gone, and every observer has run.
  [[nodiscard]] bool is_settled() const;
  /// Checks each entry, once nothing runs and no future is left.
  [[nodiscard]] Totals audit() const;

 private:
  [[nodiscard]] std::span<const Entry> opened() const;

  std::vector<Entry> entries_;
  Count opened_;
};

}  // namespace anear::soak
