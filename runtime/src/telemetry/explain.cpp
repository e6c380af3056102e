// Why one task has not run, or how it ended. No table of the live tasks is kept, which would cost every one of them:
// this looks in each place where a task can be.
#include "deferred/trigger.hpp"
#include "tasks/ending.hpp"
#include "telemetry/reports.hpp"
#include "telemetry/text.hpp"

namespace anear::detail {
namespace {

/// What follows "Task 7 ", or nothing if the task is not where it was looked for.
using Finding = std::optional<std::string>;

std::string describe_ending(History::Memory memory) {
  const Ending ending = memory.ending;
  const std::string code = ending.good() ? "" : " (" + ending.code().message() + ")";
  switch (ending.state()) {
    case TaskState::completed: return memory.late ? "completed, but after its deadline" : "completed";
    case TaskState::cancelled:
      return (ending.threw() ? "was cancelled while it ran" : "was cancelled while it waited") + code;
    case TaskState::expired:
      return (ending.threw() ? "was stopped at its deadline while it ran" : "was evicted before it started") + code;
    case TaskState::timed_out: return "timed out, and may have run all the same" + code;
    default: return (ending.threw() ? "failed" : "never ran") + code;
  }
}

Finding find_ended(Core& core, TaskId id) {
  std::optional<History::Memory> memory;
  for (const auto& node : core.nodes) memory = memory ? memory : node->outside.history.recall(id);
  core.for_each_worker([&](const Worker& worker) { memory = memory ? memory : worker.tally.history.recall(id); });
  return memory ? Finding(describe_ending(*memory)) : std::nullopt;
}

std::string place_of(const Worker& worker) {
  if (worker.node.blocking) return "blocking thread " + std::to_string(worker.index);
  return "worker " + std::to_string(worker.index) + " of node " + std::to_string(worker.node.number);
}

Finding find_running(Core& core, TaskId id) {
  Finding found;
  core.for_each_worker([&](const Worker& worker) {
    const std::optional<Badge::Copy> top = found ? std::nullopt : worker.badge.read();
    if (top && top->id == id) {
      const Stalls::Record record = core.supervisor.stalls().record_of(worker);
      found = "is running on " + place_of(worker) +
              (record.task ? ", and has not yielded for " + as_time(record.ran_for) : "");
    } else if (top && worker.has_set_aside(id)) {
      found = "has started on " + place_of(worker) + ", and waits for " +
              task_phrase(top->id, text_of(top->name.data())) + ", which runs there in its place";
    }
  });
  return found;
}

Finding find_suspended(Core& core, TaskId id) {
  const auto hold_if_wanted = [id](const Extras& extras) {
    TaskRecord& task = extras.task;
    const bool is_wanted = extras.coroutine != nullptr && id_of(task) == id && task.completion.claimed();
    if (is_wanted) task.completion.hold();
    return is_wanted;
  };
  for (const auto& node : core.nodes) {
    const Extras* extras = node->alarms.find(hold_if_wanted);
    if (extras == nullptr) continue;
    const char* subject = extras->coroutine->scope.subject_of_wait();
    let_go(extras->task);
    return std::string("has started, and is suspended") + (subject != nullptr ? std::string(" on ") + subject : "");
  }
  return std::nullopt;
}

std::string describe_dependencies(const Trigger::Awaited& awaited) {
  std::string ids;
  std::size_t named = 0;
  for (const TaskId id : awaited.some_ids) {
    if (id != 0) ids += (named++ > 0 ? ", " : "") + task_phrase(id, {});
  }
  if (named == awaited.count) return "waits for " + ids;
  return "waits for " + counted(awaited.count, "future") + (named > 0 ? ", among them " + ids : "");
}

/// What a task on a timer waits for.
std::string purpose_of_timer(const Brief* brief) {
  if (brief == nullptr) return "its timer";
  if (brief->round && brief->round->full_since != never) return "its next look for room in the queue";
  if (brief->round) {
    return "attempt " + std::to_string(brief->round->failures + 1) + " of " +
           std::to_string(brief->options.retry.max_attempts);
  }
  if (brief->kind == Schedule::Kind::poll) return "the next check of its predicate";
  return brief->kind == Schedule::Kind::every ? "its next tick" : "its timer";
}

/// Under the lock of the agenda.
std::string describe_timer(const Core& core, const Timers& timers, const Deferral& deferral) {
  const bool is_frozen = deferral.stage == Stage::frozen;
  const Nanos left = is_frozen ? deferral.due.time_since_epoch() : between(timers.read(core.now()), deferral.due);
  std::string text = "waits for " + purpose_of_timer(deferral.brief.get());
  if (deferral.due == never) return text + ", which is never due";
  text += left.count() >= 0 ? ", which is due in " + as_time(left) : ", which is overdue by " + as_time(-left);
  if (!is_frozen) return timers.paused() ? text + " once the runtime is resumed" : text;
  const bool by_group = (deferral.brief->pausers & static_cast<std::uint8_t>(Pauser::group)) != 0;
  return text + (by_group ? " once group " + in_quotes(core.labels[deferral.brief->label].name) : " once it") +
         " is resumed";
}

Finding find_deferred(Core& core, TaskId id) {
  Node* const home = core.home_of_deferred(id);
  if (home == nullptr) return std::nullopt;
  Agenda& agenda = home->agenda;
  const auto is_wanted = [id](TimerLink& link) {
    return link.kind == TimerKind::task && static_cast<Deferral&>(link).task().id == id;
  };
  std::unique_lock lock(agenda.mutex);
  const TimerLink* link = agenda.aside.find<TimerLink>(is_wanted);
  const auto* deferral = static_cast<const Deferral*>(link != nullptr ? link : agenda.timers.find(is_wanted));
  if (deferral == nullptr) return std::nullopt;
  if (deferral->stage != Stage::conditional) return describe_timer(core, agenda.timers, *deferral);
  if (deferral->brief->kind == Schedule::Kind::event) return "waits for an event that has not been set";
  const std::shared_ptr<Trigger> trigger = deferral->brief->trigger;
  lock.unlock();
  return describe_dependencies(trigger->awaited());
}

std::string queue_of(const Node& node) {
  return node.blocking ? "for the blocking threads" : "on node " + std::to_string(node.number);
}

std::string describe_ahead(const NodeQueue::Ahead& ahead) {
  if (ahead.tasks == 0) return "with nothing ahead of it";
  const Nanos work(static_cast<std::int64_t>(ahead.work));
  return "behind " + counted(ahead.tasks, "task") +
         (work.count() > 0 ? ", or about " + as_time(work) + " of work" : "");
}

/// Why nothing on that node starts, as a further clause.
std::string describe_obstacle(const Core& core, const Node& node) {
  if (core.paused()) return "; the runtime is paused";
  if (core.caller_driven()) return "; tasks run only while the host drives the runtime";
  if (const std::string stalls = describe_stalls(core, &node); !stalls.empty()) return "; " + stalls;
  if (core.sleepers.has_idle(node.index)) return {};
  const std::size_t threads = node.threads.load(relaxed);
  if (threads == 0) return "; no thread has started there yet";
  return threads == 1 ? "; the one thread there is busy"
                      : "; all " + std::to_string(threads) + " threads there are busy";
}

Finding find_in_group(Core& core, TaskId id) {
  std::optional<GroupState::Position> position;
  core.groups.for_each([&](const GroupState& group) {
    if (!position) position = group.find(id);
  });
  if (!position) return std::nullopt;
  std::string text = "is queued " + queue_of(*position->home) + " behind " + counted(position->ahead, "task") + " of " +
                     (position->hold.name.empty() ? "its group" : "its group " + in_quotes(position->hold.name));
  if (const std::string hold = describe_hold(position->hold); !hold.empty()) return text + ", which " + hold;
  const std::size_t more_urgent = position->key > 0 ? position->home->queue.ahead_of_key(position->key - 1).tasks : 0;
  if (more_urgent > 0) text += ", and the node has " + counted(more_urgent, "more urgent task") + " in all";
  return text + describe_obstacle(core, *position->home);
}

/// With what the workers hold, which is older than the plain tasks of the node.
std::optional<NodeQueue::Ahead> find_on_node(Node& node, TaskId id) {
  std::size_t held = 0;
  for (const Worker* worker : node.workers) {
    std::size_t older = 0;
    bool is_here = false;
    worker->run_queue.visit_keys([&](TaskId other) {
      is_here = is_here || other == id;
      older += is_here ? 0 : 1;
    });
    if (is_here) {
      NodeQueue::Ahead ahead = node.queue.ahead_of_key(plain_key - 1);
      ahead.tasks += older;
      return ahead;
    }
    held += older;
  }
  std::optional<NodeQueue::Ahead> ahead = node.queue.ahead_of_task(id);
  if (ahead && ahead->key >= plain_key) ahead->tasks += held;
  return ahead;
}

Finding find_queued(Core& core, TaskId id) {
  for (const auto& node : core.nodes) {
    if (const std::optional<NodeQueue::Ahead> ahead = find_on_node(*node, id)) {
      return "is queued " + queue_of(*node) + " " + describe_ahead(*ahead) + describe_obstacle(core, *node);
    }
  }
  return std::nullopt;
}

}  // namespace

std::string describe_hold(const GroupState::Hold& hold) {
  if (hold.paused) return "is paused";
  return hold.reached_max_running ? "has reached its max_running of " + std::to_string(*hold.reached_max_running) : "";
}

std::string explain_task(Core& core, TaskId id) {
  if (id == 0) return "Zero names no task: posted tasks and promises have no id.";
  const std::string subject = "Task " + std::to_string(id) + " ";
  // One that has been taken out of its turn leaves a husk in the queue, so that comes last. One that is on its way
  // between two places is found by a later round.
  constexpr int rounds = 3;
  for (int round = 0; round < rounds; ++round) {
    if (round > 0) std::this_thread::yield();
    for (const auto find : {find_ended, find_running, find_suspended, find_deferred, find_in_group, find_queued}) {
      if (const Finding finding = find(core, id)) return subject + *finding + ".";
    }
  }
  return subject + "was not found: it ended too long ago, is just moving between two queues, or is of another runtime.";
}

}  // namespace anear::detail
