// How the attempt of a deferred task is submitted.
#pragma once

#include <anear/detail/task.hpp>

namespace anear::detail {

struct Node;

enum class Standing : std::uint8_t {
  newcomer,  ///< a refusal counts as one
  accepted,  ///< its task got in earlier, so even a closed group takes it
};

struct Firing {
  const TaskType& type;  ///< the task's, for its cost
  Node& home;            ///< unless it has a place
  Nanos period;          ///< zero unless it is a tick
  TimePoint timeout_at;  ///< the task's own, or the tick's
  Standing standing;
};

Admitted admit_attempt(Core& core, const TaskType& type, const TaskOptions& options, const Firing& firing);

}  // namespace anear::detail
