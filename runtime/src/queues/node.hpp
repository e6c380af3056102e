// Everything that the workers of one NUMA node share. The blocking threads have a node of their own, the last.
#pragma once

#include "core/tally.hpp"
#include "coroutines/resumption_queue.hpp"
#include "deferred/agenda.hpp"
#include "groups/line.hpp"
#include "io/reactor.hpp"
#include "memory/memories.hpp"
#include "queues/backlog.hpp"
#include "queues/cost_table.hpp"
#include "queues/node_queue.hpp"
#include "queues/slot_pool.hpp"
#include "tasks/extras.hpp"

#include <anear/detail/time_limit.hpp>

#include <vector>

namespace anear::detail {

class Worker;

struct Node {
  Node(std::size_t node_index, const Layout& layout, const Options& options, const Atomic<bool>& paused,
       Memories& memories)
      : index(node_index),
        blocking(index == layout.queues().size()),
        account(blocking ? 0 : index),
        number(layout.number_of(account)),
        pool(SlotPool::create(options.queue_depth, memories.space(), number)),
        memory(memories.heap(number, Pages::normal)),
        queue(options.queue_depth * (layout.promotes() ? 2 : 1), paused, memories.fixed(account)),
        alarms(memories.space()->supervisor),
        time_limits(memories.space()->supervisor),
        agenda(options, memories.space()->supervisor) {}

  const std::size_t index;  ///< among the nodes that have workers
  const bool blocking;
  const std::size_t account;  ///< whose credits and memory it uses
  const unsigned number;
  const SlotPool::Owner pool;
  NodeMemory& memory;
  std::vector<Worker*> workers;   ///< with or without a thread. No blocking thread is listed
  std::vector<Node*> neighbours;  ///< nearest first

  Atomic<std::size_t> threads{0};         ///< that serve it now
  Atomic<std::size_t> starting{0};        ///< threads that are on their way
  Atomic<WaitLimit> cannot_grow_until{};  ///< after a thread has failed to start
  Atomic<bool> deserted{false};           ///< it has movable work, and no thread but stalled ones. Only a hint

  NodeQueue queue;
  ResumptionQueue resumptions;
  Backlog backlog;
  CostTable costs;
  alignas(apart) Alarms<Extras> alarms;
  alignas(apart) Alarms<TimeLimit> time_limits;
  alignas(apart) std::array<Line, 4> lines{Line(*this), Line(*this), Line(*this), Line(*this)};  ///< by rank
  OutsideTally outside;

  // This node's entry in the root of the heap, which every worker reads before each start. Unlike the head key, these
  // stand still under a steady load: they are only lowered, until a worker that they misled resets them.
  alignas(apart) Floor best_rank;  ///< no movable task in the queue has a more urgent rank
  Floor best_held_rank;            ///< nor has anything that can be stolen from its workers or its resumptions
  Floor first_risk;                ///< when to look for a movable task that would miss its deadline here

  alignas(apart) Atomic<std::size_t> blocking_tasks{0};  ///< that are queued. It only informs growth
  Atomic<std::uint64_t> withdrawn{0};  ///< credits that were taken for a task that was not queued after all
  Atomic<std::uint64_t> uncounted{0};  ///< other credits, of either kind, that stand for no accepted task

  alignas(apart) Agenda agenda;
  alignas(apart) Reactor reactor;
};

/// A time as a `Floor` holds it.
inline std::uint64_t as_floor(TimePoint time) noexcept {
  return static_cast<std::uint64_t>(std::max<std::int64_t>(time.time_since_epoch().count(), 0));
}

}  // namespace anear::detail
