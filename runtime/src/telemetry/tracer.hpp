// Records submissions and stays on a worker's stack, into a ring for each worker and for each node.
//
// A task carries nothing for this. Its submission and its start both note the address of its record, and the export
// pairs them up.
#pragma once

#include "memory/space.hpp"

#include <anear/detail/reckoning.hpp>
#include <anear/detail/task.hpp>
#include <anear/detail/trace_ring.hpp>

#include <string>

namespace anear::detail {

class Worker;
struct Node;

/// Why a task is on a worker's stack.
enum class Stay : std::uint8_t { first, resumed, child };

struct TraceEvent {
  std::optional<Stay> stay;  ///< nothing for a submission
  Nanos begin;               ///< from the start of the trace
  Nanos length;
  std::uint64_t address;
  std::size_t node;                   ///< its index
  std::optional<std::size_t> worker;  ///< nothing for a thread outside
  TaskId id;
  Priority priority;
  std::optional<Ending> ending;
  std::string name;
};

struct Trace {
  std::vector<TraceEvent> events;
  std::uint64_t overwritten = 0;
};

/// Thread-safe.
class Tracer {
 public:
  explicit Tracer(Core& core) noexcept : core_(core) {}

  /// Throws `std::bad_alloc`. The rings are made once, and last as long as the runtime.
  void start();
  void stop() noexcept { is_on_.store(false, relaxed); }
  [[nodiscard]] Trace read() const;

  [[nodiscard]] bool is_on() const noexcept { return is_on_.load(acquire); }  // pairs with `start`

  // These are for whoever has seen it on.
  /// The processor's counter if the runtime reads that, and otherwise nanoseconds on its clock.
  [[nodiscard]] Ticks ticks() const noexcept;
  void note_submission(const TaskRecord& task, const Node& home, const Worker* from) noexcept;
  /// Returns its end.
  Ticks note_stay(const Worker& worker, const TaskRecord& task, Stay stay, Ticks begin,
                  const std::optional<Ending>& ending) noexcept;

 private:
  using Ring = TraceRing<5>;
  struct alignas(apart) Track {
    Track(Region pages, std::span<Ring::Cell> cells) noexcept : memory(std::move(pages)), ring(cells) {}

    Region memory;
    Ring ring;
    std::uint64_t from = 0;  ///< where the present trace begins
  };
  struct Moment {
    Ticks ticks = 0;
    TimePoint time;
  };

  void make_tracks();
  [[nodiscard]] Moment moment() const noexcept;
  /// Claims `count` positions.
  std::pair<Ring*, std::uint64_t> claim(const Node& node, const Worker* worker, std::uint64_t count) noexcept;

  alignas(apart) Atomic<bool> is_on_{false};
  Core& core_;
  /// For each worker, and then each node. The blocking threads share that of theirs.
  std::vector<std::unique_ptr<Track>> tracks_;

  alignas(apart) mutable std::mutex mutex_;
  Moment started_;
};

}  // namespace anear::detail
