#include "themis/query_book.hpp"

namespace themis::execution {
namespace {

using anear::Duration;
using anear::Order;
using anear::detail::between;
using anear::detail::Nanos;

/// A heap grows from this, as deep as the queue does.
constexpr std::size_t first_capacity = 1024;

Nanos milliseconds(long count) { return Duration(std::chrono::milliseconds(count)).nanoseconds(); }

std::size_t index_of(SLAPriority priority) noexcept { return static_cast<std::size_t>(priority); }

}  // namespace

QueryBook::QueryBook(const Config& config) : config_(config), in_order_(first_capacity) {
  if (config.order != Order::deadline && (config.promote_urgent || config.evict_expired))
    by_deadline_.emplace(first_capacity);
}

QueryBook::Metrics QueryBook::metrics() const noexcept {
  Metrics metrics = counts_;
  metrics.queue_depth_critical = depths_[index_of(SLAPriority::CRITICAL)];
  metrics.queue_depth_high = depths_[index_of(SLAPriority::HIGH)];
  metrics.queue_depth_medium = depths_[index_of(SLAPriority::MEDIUM)];
  metrics.queue_depth_low = depths_[index_of(SLAPriority::LOW)];
  return metrics;
}

QueryStatus QueryBook::status(std::uint64_t id) const noexcept {
  const Record* const record = records_.find(id);
  return record != nullptr ? record->status : QueryStatus::UNKNOWN;
}

std::uint64_t QueryBook::add(QueryEntry& entry) {
  const std::uint64_t id = entry.id = ++last_id_;  // if what follows throws, it leaves only husks
  push(in_order_, config_.order, entry);
  if (by_deadline_) push(*by_deadline_, Order::deadline, entry);
  Record& record = records_.add(id);
  ++counts_.total_enqueued;
  ++depths_[index_of(entry.priority)];
  ++depth_;
  record.status = QueryStatus::QUEUED;
  record.reported.reset();
  record.entry = std::move(entry);
  return id;
}

void QueryBook::push(Heap& heap, Order order, const QueryEntry& entry) {
  if (heap.size() >= 2 * depth_ + first_capacity) {
    heap.erase_if([this](const Heap::Entry& one) { return find_queued(one.item) == nullptr; });
  }
  const auto priority = static_cast<anear::Priority>(index_of(SLAPriority::CRITICAL) - index_of(entry.priority));
  heap.push({anear::detail::make_key(order, priority, entry.enqueue_time, entry.deadline), entry.id, entry.id});
}

QueryBook::Record* QueryBook::find_queued(std::uint64_t id) noexcept {
  Record* const record = records_.find(id);
  return record != nullptr && record->status == QueryStatus::QUEUED ? record : nullptr;
}

QueryBook::Record* QueryBook::first_of(Heap& heap) noexcept {
  for (; !heap.empty(); heap.pop()) {
    if (Record* record = find_queued(heap.top()->item)) return record;
  }
  return nullptr;
}

QueryEntry QueryBook::take_next(TimePoint now) noexcept {
  Record* record = first_of(in_order_);
  const bool may_be_overtaken = config_.promote_urgent && record->entry.priority != SLAPriority::CRITICAL;
  Record* const earliest = may_be_overtaken ? first_by_deadline() : record;
  if (earliest != record && between(now, earliest->entry.deadline) <= milliseconds(config_.urgent_window_ms)) {
    record = earliest;
  } else {
    in_order_.pop();
  }
  QueryEntry entry = leave_queue(*record);
  ++counts_.total_dequeued;
  if (const std::optional<QueryStatus> reported = record->reported) {
    end(*record, *reported);
    return entry;
  }
  record->status = QueryStatus::EXECUTING;
  record->dequeued_at = now;
  record->insert_before(executing_);
  ++executing_count_;
  abandon_overdue(now);
  return entry;
}

/// The record keeps the id and the deadline, and nothing of the user's.
QueryEntry QueryBook::leave_queue(Record& record) noexcept {
  --depths_[index_of(record.entry.priority)];
  --depth_;
  return std::exchange(record.entry, {.id = record.entry.id, .deadline = record.entry.deadline});
}

std::optional<QueryEntry> QueryBook::cancel(std::uint64_t id) noexcept {
  Record* const record = find_queued(id);
  if (record == nullptr) return std::nullopt;
  ++counts_.total_cancelled;
  QueryEntry entry = leave_queue(*record);
  end(*record, QueryStatus::CANCELLED);
  return entry;
}

QueryBook::TimePoint QueryBook::next_eviction() noexcept {
  const Record* const record = config_.evict_expired ? first_by_deadline() : nullptr;
  return record != nullptr ? record->entry.deadline : anear::detail::never;
}

std::optional<QueryEntry> QueryBook::evict(TimePoint now) noexcept {
  if (next_eviction() > now) return std::nullopt;
  Record& record = *first_by_deadline();
  ++counts_.total_expired;
  QueryEntry entry = leave_queue(record);
  end(record, QueryStatus::EXPIRED);
  return entry;
}

void QueryBook::report(std::uint64_t id, std::optional<TimePoint> completed_at) noexcept {
  ++(completed_at ? counts_.completed_total : counts_.total_failed);
  Record* const found = records_.find(id);
  if (found == nullptr) return;
  Record& record = *found;
  if (record.reported || record.status == QueryStatus::EXPIRED || record.status == QueryStatus::CANCELLED) return;
  if (completed_at && *completed_at <= record.entry.deadline) ++counts_.completed_in_sla;
  const QueryStatus status = completed_at ? QueryStatus::COMPLETED : QueryStatus::FAILED;
  record.reported = status;
  if (record.status == QueryStatus::ABANDONED) record.status = status;
  if (record.status == QueryStatus::EXECUTING) end(record, status);
}

void QueryBook::abandon_overdue(TimePoint now) noexcept {
  while (auto* const oldest = static_cast<Record*>(executing_.first())) {
    const bool is_overdue = between(oldest->dequeued_at, now) > milliseconds(config_.abandon_after_ms);
    if (!is_overdue && executing_count_ <= config_.max_executing) return;
    ++counts_.total_abandoned;
    end(*oldest, QueryStatus::ABANDONED);
  }
}

/// The record may be gone on return.
void QueryBook::end(Record& record, QueryStatus status) noexcept {
  if (std::exchange(record.status, status) == QueryStatus::EXECUTING) --executing_count_;
  record.unlink();
  record.insert_before(ended_);
  if (ended_count_ < config_.status_history) {
    ++ended_count_;
    return;
  }
  auto& oldest = static_cast<Record&>(*ended_.first());
  oldest.unlink();
  records_.erase(oldest.entry.id);
}

}  // namespace themis::execution
