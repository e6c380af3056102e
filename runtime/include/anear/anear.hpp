// anear: a NUMA-aware task runtime. This header brings in all of it but `remote/` and the optional targets.
//
// A type that says nothing of threads or owners is a plain value, as options, statistics, times and addresses are:
// it owns what it holds, its copies are independent, and any number of threads may read one that none is changing.
#pragma once

#include <anear/async_mutex.hpp>
#include <anear/channel.hpp>
#include <anear/clock.hpp>
#include <anear/completion_queue.hpp>
#include <anear/conditions.hpp>
#include <anear/coroutine.hpp>
#include <anear/error.hpp>
#include <anear/fork_join.hpp>
#include <anear/future.hpp>
#include <anear/group.hpp>
#include <anear/histogram.hpp>
#include <anear/io/buffer.hpp>
#include <anear/io/file.hpp>
#include <anear/io/socket.hpp>
#include <anear/log_event.hpp>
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
#include <anear/when.hpp>
#include <anear/worker_local.hpp>
