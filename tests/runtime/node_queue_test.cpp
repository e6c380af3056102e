// A node's queue on one thread, against a plain list.
#include "queues/node_queue.hpp"

#include <gtest/gtest.h>

#include <deque>
#include <random>

namespace anear::detail {
namespace {

class NodeQueueBesideAList {
 public:
  void push(Key key, Placement placement) {
    TaskRecord& task = records_.emplace_back();
    task.type = &type_;
    task.placement = placement;
    task.form = Form::terms;
    task.terms = {};
    task.terms.key = key;
    list_.insert(std::ranges::upper_bound(list_, key, {}, &TaskRecord::key), &task);
    queue_.push(task);
  }

  /// A look that `is_stale` saw something more urgent, which another worker has taken since.
  void take(Reach reach, Key at_most, bool is_stale) {
    const auto best =
        std::ranges::find_if(list_, [reach](const TaskRecord* task) { return reach == Reach::all || !task->bound(); });
    const Key key = best != list_.end() ? (*best)->key() : no_key;
    const NodeQueue::Head head = is_stale ? NodeQueue::Head{0, 0, reach, true} : queue_.head(reach);
    ASSERT_LE(head.best, key);
    const TaskRecord* const due = key != no_key && key <= at_most ? *best : nullptr;
    ASSERT_EQ(queue_.take(head, at_most), due);
    if (due != nullptr) list_.erase(best);
  }

  [[nodiscard]] std::size_t size() const { return list_.size(); }

 private:
  TaskType type_{};
  Atomic<bool> paused_{false};
  std::deque<TaskRecord> records_;
  std::vector<TaskRecord*> list_;
  NodeQueue queue_{1000, paused_, *std::pmr::new_delete_resource()};
};

TEST(NodeQueue, GivesTheMostUrgentTaskInReachAndTheOldestOfEquals) {
  constexpr std::array keys{plain_key, pack_key(Priority::normal, 5), pack_key(Priority::low, untimed),
                            pack_key(Priority::high, untimed), pack_key(Priority::normal, 9)};
  std::mt19937 random(3);
  for (std::size_t round = 0; round < 200; ++round) {
    const auto both = std::make_unique<NodeQueueBesideAList>();
    const std::size_t depth = round % 4 == 0 ? 80 : round % 4;
    const auto some_key = [&] { return keys.at(random() % (1 + round % keys.size())); };
    for (int step = 0; step < 500; ++step) {
      if (random() % (2 * depth) >= both->size()) {
        both->push(some_key(), random() % 4 == 0 ? Placement::bound : Placement::anywhere);
        continue;
      }
      const Reach reach = random() % 3 == 0 ? Reach::movable : Reach::all;
      const Key at_most = random() % 4 == 0 ? some_key() : no_key;
      ASSERT_NO_FATAL_FAILURE(both->take(reach, at_most, random() % 4 == 0)) << "round " << round;
    }
  }
}

}  // namespace
}  // namespace anear::detail
