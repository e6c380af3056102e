// A frame's stay on a worker's stack.
#pragma once

#include "workers/worker.hpp"

namespace anear::detail {

class Worker::Nested {
 public:
  /// For a task, or a slice of one.
  Nested(Worker& worker, TaskRecord& task, Stay stay) noexcept : Nested(worker, task, nullptr, worker.lineage, stay) {}
  /// For a stolen child.
  Nested(Worker& worker, const ForkLatch* fork, const Lineage* parent) noexcept
      : Nested(worker, *Frame::of(parent)->task, fork, parent, Stay::child) {}
  Nested(const Nested&) = delete;
  Nested& operator=(const Nested&) = delete;
  ~Nested() {
    const Frame& frame = worker_.frames_[--worker_.depth_];
    if (traced_from_ != not_traced) [[unlikely]] {
      const Ticks end = worker_.tracer.note_stay(worker_, *frame.task, stay_, traced_from_, frame.ending);
      if (worker_.depth_ == 0) worker_.last_stay_ = {end, worker_.tally.started.read()};
    }
    worker_.lineage = outer_;
    worker_.attend_to(outer_ != nullptr ? Frame::of(outer_)->task : nullptr);
    if (worker_.depth_ > 0) worker_.frames_[worker_.depth_ - 1].covered.store(0, relaxed);
  }

 private:
  static constexpr Ticks not_traced = ~Ticks{0};

  Nested(Worker& worker, TaskRecord& task, const ForkLatch* fork, const Lineage* parent, Stay stay) noexcept
      : worker_(worker), outer_(worker.lineage), stay_(stay) {
    if (worker.depth_ > 0) {
      Frame& beneath = worker.frames_[worker.depth_ - 1];
      beneath.covered.store(id_of(*beneath.task), relaxed);
    }
    Frame& frame = worker.frames_[worker.depth_++];
    frame.assign(fork, parent, task.bound(), rank_of(running_key(task)));
    frame.task = &task;
    frame.slice = fork != nullptr ? Frame::of(parent)->slice : nullptr;
    frame.level = outer_ == nullptr ? 0 : Frame::of(outer_)->level + static_cast<std::size_t>(fork == nullptr);
    worker.lineage = &frame;
    worker.attend_to(&task);
    if (worker.tracer.is_on()) [[unlikely]] {
      frame.ending.reset();
      traced_from_ = worker.begin_of_stay(stay);
    }
  }

  Worker& worker_;
  const Lineage* outer_;
  const Stay stay_;
  Ticks traced_from_ = not_traced;
};

}  // namespace anear::detail
