// The pieces of a reduction: one for each unbroken stretch that a worker ran.
#pragma once

#include "workers/worker.hpp"

#include <anear/detail/loop.hpp>

#include <memory_resource>

namespace anear::detail {

class Partials {
 public:
  explicit Partials(LoopBody& body) noexcept : body_(body) {}
  Partials(const Partials&) = delete;
  Partials& operator=(const Partials&) = delete;
  ~Partials() {
    while (newest_ != nullptr) {
      body_.drop(*newest_);
      free_slot(std::exchange(newest_, newest_->next));
    }
  }

  /// Thread-safe. A partial that holds the identity, and covers nothing yet.
  Partial& open(Worker& worker, std::uint64_t at) {
    auto* partial = ::new (worker.slots.allocate()) Partial;
    partial->covers = {at, at};
    try {
      body_.open(*partial);
    } catch (...) {
      free_slot(partial);
      throw;
    }
    const std::lock_guard lock(mutex_);
    partial->next = std::exchange(newest_, partial);
    ++count_;
    return *partial;
  }

  /// Once every chunk has ended.
  void fold_in_order() {
    std::array<Partial*, 64> room;
    std::pmr::monotonic_buffer_resource memory(static_cast<void*>(room.data()), sizeof room);
    std::pmr::vector<Partial*> sorted(&memory);
    sorted.reserve(count_);
    // NOLINTNEXTLINE(misc-const-correctness): they are folded in place
    for (Partial* partial = newest_; partial != nullptr; partial = partial->next) sorted.push_back(partial);
    std::ranges::sort(sorted, {}, [](const Partial* partial) { return partial->covers.begin; });
    for (Partial* partial : sorted) body_.fold(*partial);
  }

 private:
  LoopBody& body_;
  Mutex mutex_;
  Partial* newest_ = nullptr;
  std::size_t count_ = 0;
};

}  // namespace anear::detail
