// Counts that one thread at a time changes, and any may read.
#pragma once

#include <anear/detail/sync.hpp>

namespace anear::detail {

/// Has one writer, so it needs no atomic addition. A reader that sees a count also sees what came before it.
class Counter {
 public:
  void bump() noexcept { value_.store(value_.load(relaxed) + 1, release); }  // pairs with `read`
  [[nodiscard]] std::uint64_t read() const noexcept { return value_.load(acquire); }

 private:
  Atomic<std::uint64_t> value_{0};
};

/// A size that is changed under a lock, and that may be read without. It orders nothing.
class Gauge {
 public:
  void operator++() noexcept { value_.store(read() + 1, relaxed); }
  void operator--() noexcept { value_.store(read() - 1, relaxed); }
  [[nodiscard]] std::size_t read() const noexcept { return value_.load(relaxed); }

 private:
  Atomic<std::size_t> value_{0};
};

}  // namespace anear::detail
