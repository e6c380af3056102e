// Brings the endings of tasks to a host's own event loop.
#pragma once

#include <anear/runtime.hpp>

#include <span>

namespace anear {

namespace detail {
class Completions;
struct CompletionAccess;
}  // namespace detail

/// Thread-safe, and it serves any runtime. Each task holds a place from the moment that it is watched until its ending
/// is taken, so none is lost and no worker waits. It may go before its tasks end, whose endings then reach nobody. In
/// the child of a `fork` it is empty, and gives `forked`.
class ANEAR_API CompletionQueue {
 public:
  struct Entry {
    std::uint64_t tag = 0;
    std::error_code code{};  ///< empty if the task completed
  };

  /// From 1 to 16,777,216. It allocates nothing later. Throws `std::system_error` if it can have no descriptor.
  explicit CompletionQueue(std::size_t capacity);
  CompletionQueue(const CompletionQueue&) = delete;
  CompletionQueue& operator=(const CompletionQueue&) = delete;
  ~CompletionQueue() = default;

  /// As `Runtime::submit`, and then `watch`. Without a place, it gives `too_many_completions` and submits nothing.
  template <FutureCallable F>
  detail::Submitted<F> submit(Runtime& runtime, std::uint64_t tag, F&& callable, const TaskOptions& options = {}) {
    Booking booking = reserve();
    if (!booking) return refusal();
    using Stored = std::decay_t<F>;
    using Value = detail::ValueOf<Stored>;
    const auto fill = [&](detail::TaskRecord& task) {
      task.storage.emplace<Stored>(std::forward<F>(callable));
      try {  // watching takes memory, so it comes before the task can run
        detail::observe(task, Deliverer{std::move(booking), tag});
      } catch (...) {
        task.storage.destroy<Stored>();
        throw;
      }
    };
    const detail::Admitted admitted =
        detail::queue_record(*runtime.core_, detail::task_type<Stored, Value, detail::Delivery::future>, fill, options);
    if (admitted.task == nullptr) return admitted.refusal;
    return detail::FutureAccess::adopt<Value>(*admitted.task);
  }

  /// An entry with this tag will follow the task's end, and the future is then ready. Gives `too_many_completions`.
  template <typename T>
  Result<void> watch(Future<T>& future, std::uint64_t tag) {
    Booking booking = reserve();
    if (!booking) return refusal();
    future.on_done(Deliverer{std::move(booking), tag});
    return {};
  }

  /// It is readable exactly while there are entries. Only poll it: the queue owns it.
  [[nodiscard]] int descriptor() const noexcept;

  /// Moves the oldest entries into `room`, and returns those. It never waits.
  [[nodiscard]] std::span<Entry> take(std::span<Entry> room) noexcept;

 private:
  friend detail::CompletionAccess;

  /// Gives the place back, unless it is filled.
  class ANEAR_API Booking {
   public:
    explicit Booking(std::shared_ptr<detail::Completions> queue) noexcept : queue_(std::move(queue)) {}
    Booking(Booking&& other) noexcept = default;
    Booking& operator=(Booking&& other) = delete;
    ~Booking();

    explicit operator bool() const noexcept { return queue_ != nullptr; }
    void fill(const Entry& entry) noexcept;

   private:
    std::shared_ptr<detail::Completions> queue_;
  };

  struct Deliverer {
    void operator()(std::error_code code) noexcept { booking.fill({tag, code}); }

    Booking booking;
    std::uint64_t tag;
  };

  Booking reserve() noexcept;
  /// Why that gave nothing.
  [[nodiscard]] Errc refusal() const noexcept;

  std::shared_ptr<detail::Completions> state_;
};

}  // namespace anear
