// What <anear/detail/sync.hpp> offers, on Relacy. A check can weaken one ordering of the shipping code by name.
#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <bit>
#include <mutex>
#include <source_location>
#include <sstream>
#include <string_view>
#include <vector>

#include <relacy/relacy.hpp>

#undef new
#undef delete
#undef malloc
#undef calloc
#undef realloc
#undef free
#undef errno
#undef memory_order_relaxed
#undef memory_order_consume
#undef memory_order_acquire
#undef memory_order_release
#undef memory_order_acq_rel
#undef memory_order_seq_cst

namespace model {

enum class Operation : std::uint8_t { load, store, update, heavy_fence };

/// Gives the operations of one kind in one function another ordering. A heavy fence is left out instead.
struct Weakening {
  std::string_view function;
  Operation operation = Operation::load;
  std::memory_order order = std::memory_order_relaxed;
};

inline Weakening weakening;  // NOLINT(*-avoid-non-const-global-variables): the shipping code cannot pass it along

using Where = std::source_location;

inline bool is_weakened(Operation operation, Where where) {
  return !weakening.function.empty() && weakening.operation == operation &&
         std::string_view(where.function_name()).find(weakening.function) != std::string_view::npos;
}

inline rl::debug_info info(Where where) { return {where.function_name(), where.file_name(), where.line()}; }

inline rl::memory_order order_of(std::memory_order order, Operation operation, Where where) {
  switch (is_weakened(operation, where) ? weakening.order : order) {
    case std::memory_order_relaxed: return rl::mo_relaxed;
    case std::memory_order_acquire: return rl::mo_acquire;
    case std::memory_order_release: return rl::mo_release;
    case std::memory_order_acq_rel: return rl::mo_acq_rel;
    default: return rl::mo_seq_cst;
  }
}

}  // namespace model

namespace anear::detail {

template <typename T>
class Atomic {
  using Where = model::Where;
  static constexpr model::Operation update = model::Operation::update;
  /// Relacy cannot log a pointer to const.
  using Stored = std::conditional_t<std::is_pointer_v<T>, std::uintptr_t, T>;

 public:
  Atomic() : Atomic(T{}) {}
  explicit Atomic(T value) { cell.store(std::bit_cast<Stored>(value), rl::mo_relaxed, RL_INFO); }

  [[nodiscard]] T load(std::memory_order order, Where where = Where::current()) const {
    return std::bit_cast<T>(cell.load(order_of(order, model::Operation::load, where), model::info(where)));
  }
  void store(T value, std::memory_order order, Where where = Where::current()) {
    cell.store(std::bit_cast<Stored>(value), order_of(order, model::Operation::store, where), model::info(where));
  }
  T exchange(T value, std::memory_order order, Where where = Where::current()) {
    return cell.exchange(value, order_of(order, update, where), model::info(where));
  }
  T fetch_add(T value, std::memory_order order, Where where = Where::current()) {
    return cell.fetch_add(value, order_of(order, update, where), model::info(where));
  }
  T fetch_sub(T value, std::memory_order order, Where where = Where::current()) {
    return cell.fetch_sub(value, order_of(order, update, where), model::info(where));
  }
  T fetch_or(T value, std::memory_order order, Where where = Where::current()) {
    return cell.fetch_or(value, order_of(order, update, where), model::info(where));
  }
  bool compare_exchange_strong(T& expected, T value, std::memory_order order, Where where = Where::current()) {
    auto seen = std::bit_cast<Stored>(expected);
    const bool exchanged = cell.compare_exchange_strong(seen, std::bit_cast<Stored>(value),
                                                        order_of(order, update, where), model::info(where));
    expected = std::bit_cast<T>(seen);
    return exchanged;
  }
  bool compare_exchange_weak(T& expected, T value, std::memory_order order, Where where = Where::current()) {
    return cell.compare_exchange_weak(expected, value, order_of(order, update, where), model::info(where));
  }

  rl::atomic<Stored> cell;
};

class Mutex {
 public:
  void lock() { mutex_.lock(RL_INFO); }
  void unlock() { mutex_.unlock(RL_INFO); }

 private:
  rl::mutex mutex_;
};

/// As in the kernel, the comparison and the sleep are one step. A wait with a limit runs out at some point of the
/// schedule, and no other does, so a lost wake-up is a deadlock.
inline bool futex_wait(Atomic<std::uint32_t>& word, std::uint32_t expected, WaitLimit limit = no_limit) {
  rl::yield(1, RL_INFO);
  if (limit != no_limit) return false;
  if (word.cell.debug_value() == expected) word.cell.wait(rl::ctx(), false, false, RL_INFO);
  return true;
}

inline void futex_wake_all(Atomic<std::uint32_t>& word) {
  rl::ctx().sched();
  word.cell.wake(rl::ctx(), 64, RL_INFO);
}

inline void light_fence() {}

inline bool heavy_fence(model::Where where = model::Where::current()) {
  if (!is_weakened(model::Operation::heavy_fence, where)) rl::systemwide_fence(RL_INFO);
  return true;
}

}  // namespace anear::detail
