// The part of a parallel loop that is compiled into the caller. The library sees only offsets from the first index.
#pragma once

#include <anear/detail/storage.hpp>
#include <anear/node_array.hpp>

#include <cstdint>
#include <optional>

namespace anear::detail {

struct Chunk {
  std::uint64_t begin = 0;
  std::uint64_t end = 0;

  [[nodiscard]] std::uint64_t size() const noexcept { return end - begin; }
};

/// The reduction of one unbroken stretch of a loop. It lives in a slot.
struct Partial {
  Chunk covers;
  Partial* next;
  Storage<slot_size - 4 * sizeof(void*)> value;
};

static_assert(sizeof(Partial) == slot_size);

class LoopBody {
 public:
  LoopBody(const LoopBody&) = delete;
  LoopBody& operator=(const LoopBody&) = delete;

  /// `partial` is null unless the loop reduces.
  virtual void run(Chunk chunk, Partial* partial) = 0;

  // For a reduction. Each partial is opened, folded into the result in index order if the loop succeeds, and dropped.
  virtual void open(Partial& /*partial*/) {}
  virtual void fold(Partial& /*partial*/) {}
  virtual void drop(Partial& /*partial*/) noexcept {}

 protected:
  LoopBody() = default;
  ~LoopBody() = default;
};

struct LoopPlan {
  std::uint64_t count = 0;
  bool takes_chunks = false;
  Stripes stripes{};  ///< with no nodes unless it is over a `NodeArray`
  std::uint64_t grain = 0;
  bool yields = false;
  bool reduces = false;
};

ANEAR_API void run_loop(const LoopPlan& plan, LoopBody& body);
[[noreturn]] ANEAR_API void throw_negative_index();

/// Maps offsets to the indexes from `first` up to `last`. The arithmetic is modular, so no range overflows.
template <typename Index>
class Indexes {
 public:
  template <typename First, typename Last>
  Indexes(First first, Last last) : first_(static_cast<std::uint64_t>(+first)) {
    if (std::cmp_greater_equal(+first, +last)) return;
    if (std::is_unsigned_v<Index> && std::cmp_less(+first, 0)) throw_negative_index();
    count_ = static_cast<std::uint64_t>(+last) - first_;
  }

  [[nodiscard]] std::uint64_t count() const noexcept { return count_; }
  Index operator[](std::uint64_t offset) const noexcept { return static_cast<Index>(first_ + offset); }

 private:
  std::uint64_t first_;
  std::uint64_t count_ = 0;
};

template <typename RunChunk>
void for_each_chunk(const LoopPlan& plan, RunChunk run_chunk) {
  struct Body final : LoopBody {
    explicit Body(RunChunk given) : run_chunk(given) {}
    void run(Chunk chunk, Partial* /*partial*/) override { run_chunk(chunk); }

    RunChunk run_chunk;
  } body(run_chunk);
  run_loop(plan, body);
}

/// `combine` may return a reference to one of its arguments, so its result is made whole before it is assigned.
template <typename T, typename Combine, typename Next>
void absorb(T& total, Combine& combine, Next&& next) {
  T combined = static_cast<T>(std::invoke(combine, std::move(total), std::forward<Next>(next)));
  total = std::move(combined);
}

/// `extend(total, chunk)` adds a chunk to the right of `total`.
template <typename T, typename Extend, typename Combine>
class Reduction final : LoopBody {
 public:
  Reduction(T& identity, Extend extend, Combine& combine) : identity_(identity), extend_(extend), combine_(combine) {}

  T over(LoopPlan plan) {
    plan.reduces = true;
    run_loop(plan, *this);
    return std::move(result_ ? *result_ : identity_);
  }

 private:
  void run(Chunk chunk, Partial* partial) override {
    T total = std::move(partial->value.get<T>());  // a local can stay in a register
    extend_(total, chunk);
    partial->value.get<T>() = std::move(total);
  }
  void open(Partial& partial) override { partial.value.emplace<T>(std::as_const(identity_)); }
  void fold(Partial& partial) override {
    if (result_) {
      absorb(*result_, combine_, std::move(partial.value.get<T>()));
    } else {
      result_.emplace(std::move(partial.value.get<T>()));
    }
  }
  void drop(Partial& partial) noexcept override { partial.value.destroy<T>(); }

  T& identity_;
  Extend extend_;
  Combine& combine_;
  std::optional<T> result_;
};

}  // namespace anear::detail
