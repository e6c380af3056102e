// The queries of one scheduler, from their enqueue until they are forgotten. It has no lock and no clock.
#pragma once

#include "execution/query_scheduler.h"
#include "themis/id_table.hpp"

#include <anear/detail/deadline_heap.hpp>
#include <anear/detail/ring.hpp>

namespace themis::execution {

class QueryBook {
 public:
  using Config = QueryScheduler::Config;
  using Metrics = QueryScheduler::Metrics;
  using TimePoint = anear::TimePoint;

  /// The configuration must outlive it.
  explicit QueryBook(const Config& config);

  [[nodiscard]] std::size_t depth() const noexcept { return depth_; }
  /// The depths, and the counts of what has passed through.
  [[nodiscard]] Metrics metrics() const noexcept;
  [[nodiscard]] QueryStatus status(std::uint64_t id) const noexcept;

  /// Gives the entry its id, and moves from it unless it throws.
  std::uint64_t add(QueryEntry& entry);
  /// There must be one.
  QueryEntry take_next(TimePoint now) noexcept;
  std::optional<QueryEntry> cancel(std::uint64_t id) noexcept;
  /// One that is past its deadline, if the configuration says so.
  std::optional<QueryEntry> evict(TimePoint now) noexcept;
  /// When the next will be.
  [[nodiscard]] TimePoint next_eviction() noexcept;

  /// `completed_at` is empty for a failure.
  void report(std::uint64_t id, std::optional<TimePoint> completed_at) noexcept;
  void abandon_overdue(TimePoint now) noexcept;

 private:
  /// It is in `executing_` or in `ended_`, unless it is queued.
  struct Record : anear::detail::Ring {
    QueryEntry entry;
    TimePoint dequeued_at;
    QueryStatus status = QueryStatus::QUEUED;
    std::optional<QueryStatus> reported;
  };
  /// Of ids. One that is no longer queued stays as a husk, until it comes to the top or is swept out.
  using Heap = anear::detail::DeadlineHeap<std::uint64_t>;

  Record* find_queued(std::uint64_t id) noexcept;
  Record* first_of(Heap& heap) noexcept;
  void push(Heap& heap, anear::Order order, const QueryEntry& entry);
  Record* first_by_deadline() noexcept { return first_of(by_deadline_ ? *by_deadline_ : in_order_); }
  QueryEntry leave_queue(Record& record) noexcept;
  void end(Record& record, QueryStatus status) noexcept;

  const Config& config_;
  anear::detail::IdTable<Record> records_;
  Heap in_order_;
  std::optional<Heap> by_deadline_;  // if that is another order, and something needs it
  anear::detail::Ring executing_;    // the oldest first
  anear::detail::Ring ended_;
  std::uint64_t last_id_ = 0;
  std::size_t executing_count_ = 0;
  std::size_t ended_count_ = 0;
  std::size_t depth_ = 0;
  std::array<std::size_t, 4> depths_{};
  Metrics counts_;
};

}  // namespace themis::execution
