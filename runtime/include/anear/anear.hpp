// anear: a NUMA-aware task runtime. This header brings in the whole public interface.
#pragma once

#include <anear/clock.hpp>
#include <anear/conditions.hpp>
#include <anear/error.hpp>
#include <anear/fork_join.hpp>
#include <anear/future.hpp>
#include <anear/group.hpp>
#include <anear/loops.hpp>
#include <anear/node_array.hpp>
#include <anear/node_memory.hpp>
#include <anear/options.hpp>
#include <anear/periodic.hpp>
#include <anear/policy.hpp>
#include <anear/promise.hpp>
#include <anear/result.hpp>
#include <anear/runtime.hpp>
#include <anear/stats.hpp>
#include <anear/task_options.hpp>
#include <anear/task_state.hpp>
#include <anear/this_task.hpp>
#include <anear/time.hpp>
#include <anear/timer.hpp>
#include <anear/topology.hpp>
#include <anear/worker_local.hpp>
