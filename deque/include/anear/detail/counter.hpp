// A count that one thread raises and any may read.
#pragma once

#include <anear/detail/sync.hpp>

namespace anear::detail {

/// Has one writer, so it needs no atomic addition. A reader that sees a count also sees what came before it.
class Counter {
 public:
  void bump(std::uint64_t by = 1) noexcept { value_.store(value_.load(relaxed) + by, release); }  // pairs with `read`
  [[nodiscard]] std::uint64_t read() const noexcept { return value_.load(acquire); }

 private:
  Atomic<std::uint64_t> value_{0};
};

}  // namespace anear::detail
