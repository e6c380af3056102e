// What a task can wait for without holding a worker.
#pragma once

#include <anear/future.hpp>

#include <memory>
#include <ranges>

namespace anear {

namespace detail {

template <typename T>
inline constexpr bool is_future = false;
template <typename T>
inline constexpr bool is_future<Future<T>> = true;

}  // namespace detail

/// A flag, for `Runtime::when`. Copies share it. It is thread-safe, and belongs to no runtime. When the last copy goes,
/// the tasks that still wait for it end with `dependency_failed`.
class ANEAR_API Event {
 public:
  Event();
  // Copying in place of moving leaves no empty state.
  Event(const Event&) = default;
  Event& operator=(const Event&) = default;
  ~Event() = default;

  /// Queues the tasks that wait for it, in the order of their submission. Later ones are queued at once, until `reset`.
  void set() const;
  void reset() const;
  [[nodiscard]] bool is_set() const;

 private:
  friend Runtime;
  struct Owner;

  [[nodiscard]] const std::shared_ptr<detail::Trigger>& trigger() const noexcept;

  std::shared_ptr<const Owner> owner_;
};

/// Futures that must all complete, for `Runtime::after`. They may be of any runtime. Making it needs each future to
/// itself for a moment; afterwards they may be moved or destroyed. It is thread-safe, and can serve many tasks.
class ANEAR_API Dependencies {
 public:
  template <typename First, typename... Rest>
  Dependencies(Future<First>& first, Future<Rest>&... rest) : trigger_(open()) {
    add(first.task());
    (add(rest.task()), ...);
    close();
  }

  template <std::ranges::input_range Futures>
    requires detail::is_future<std::remove_reference_t<std::ranges::range_reference_t<Futures>>>
  Dependencies(Futures&& futures) : trigger_(open()) {  // NOLINT(*-forwarding-reference-overload,*-missing-std-forward)
    for (auto&& future : futures) add(future.task());
    close();
  }

  // As for `Event`.
  Dependencies(const Dependencies&) = default;
  Dependencies& operator=(const Dependencies&) = default;
  ~Dependencies() = default;

 private:
  friend Runtime;

  static std::shared_ptr<detail::Trigger> open();
  void add(detail::TaskRecord& task);
  void close() noexcept;

  std::shared_ptr<detail::Trigger> trigger_;
};

}  // namespace anear
