// What a submitter can say about one task.
#pragma once

#include <anear/policy.hpp>
#include <anear/time.hpp>

#include <optional>
#include <string_view>
#include <type_traits>

namespace anear {

namespace detail {
struct PlaceAccess;
class Groups;
class GroupState;
}  // namespace detail

/// Where a task should run. The default is the submitter's node.
class Place {
 public:
  constexpr Place() = default;

 private:
  enum class Kind : std::uint8_t { submitter, prefer, only, near };

  friend detail::PlaceAccess;
  friend constexpr Place prefer_node(unsigned node) noexcept;
  friend constexpr Place only_node(unsigned node) noexcept;
  friend constexpr Place near(const void* address) noexcept;
  constexpr Place(Kind kind, unsigned node, const void* address = nullptr)
      : kind_(kind), node_(node), address_(address) {}

  Kind kind_ = Kind::submitter;
  unsigned node_ = 0;
  const void* address_ = nullptr;
};

/// Queues the task on the node with this kernel number, or on the nearest one with workers. Others may relieve it.
[[nodiscard]] constexpr Place prefer_node(unsigned node) noexcept { return {Place::Kind::prefer, node}; }

/// The task and its children run on this node and nowhere else. The node must have a worker.
[[nodiscard]] constexpr Place only_node(unsigned node) noexcept { return {Place::Kind::only, node}; }

/// As `prefer_node`, for the node that holds this address at submission. It is never read, so any address will do: one
/// that is on no node means the submitter's. Only memory that this runtime did not place costs system calls.
[[nodiscard]] constexpr Place near(const void* address) noexcept { return {Place::Kind::near, 0, address}; }

/// What a `Group` converts to. It owns nothing, and is safe to use after its group has closed. The default is no group.
class GroupId {
 public:
  constexpr GroupId() = default;
  constexpr explicit operator bool() const noexcept { return state_ != nullptr; }
  friend constexpr bool operator==(GroupId, GroupId) = default;

 private:
  friend detail::Groups;

  detail::GroupState* state_ = nullptr;
  std::uint32_t runtime_ = 0;
  std::uint32_t generation_ = 0;
};

struct TaskOptions {
  Priority priority = Priority::normal;
  Deadline deadline{};
  OnMiss on_miss = OnMiss::drop;
  /// From the submission. The future is then ready with `timed_out`, even if the callable still runs, so that must own
  /// what it captures.
  Duration timeout = Duration::forever();
  /// The expected run time. Without it, one is learned for each name, or else for each type of callable.
  std::optional<Duration> cost{};
  Place place{};
  GroupId group{};
  /// A label of up to 127 bytes, for cost estimates and error reports. It is a view, whose text the call that
  /// gets these options copies.
  std::string_view name{};
  /// How long to wait while the queue is full, before `timed_out`. A worker never waits, and gets `queue_full`.
  Duration wait_for_room{};
  /// Runs it on the pool of unpinned threads, where it may sleep without holding a worker.
  bool blocking = false;
  /// The deadline and the timeout cover all attempts together.
  Retry retry{};
};

// GCC 12 destroys an aggregate inside a co_await expression twice.
static_assert(std::is_trivially_destructible_v<TaskOptions>);

}  // namespace anear
