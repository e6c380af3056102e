// One worker's io_uring.
//
// Its operations wait in a list, and enter the ring only as they are submitted. A request dies with the thread that
// submitted it, so whoever comes to cancel one must find nothing else there to submit.
#pragma once

#include "io/event_bell.hpp"
#include "io/request.hpp"

#include <anear/detail/suspension.hpp>

#include <liburing.h>

#include <vector>

namespace anear::detail {

/// Thread-safe, but only its worker starts operations and calls `set_attended`.
class Uring {
 public:
  static constexpr std::size_t most_buffers = 64;

  struct Setup {
    unsigned depth;
    const EventBell* watch;  ///< rung for completions while it is unattended. Null if no other worker could hear
    unsigned most_helpers;   ///< the kernel's own threads
    std::span<const unsigned> helper_cpus;
  };

  /// It ends with its own completion even if it is stopped, since the kernel has its bytes until then.
  class Operation final : public Suspension {
   public:
    Operation(Uring& ring, const Request& request) noexcept : ring_(ring), request_(request) {}

    /// As from `Request::make`. `-EAGAIN` means that the ring has not done it, and the other back end must.
    long result = -EAGAIN;

   private:
    friend Uring;
    enum class Stage : std::uint8_t { outside, listed, submitted, cancelled };

    const char* subject() noexcept override { return "I/O"; }
    bool enlist() override;
    bool withdraw() noexcept override;

    Uring& ring_;
    const Request& request_;
    Stage stage_ = Stage::outside;
    LinkOf<Operation> link_{*this};
    msghdr message_;
  };

  static Result<std::unique_ptr<Uring>> open(const Setup& setup);
  Uring(const Uring&) = delete;
  Uring& operator=(const Uring&) = delete;
  ~Uring();

  [[nodiscard]] int number() const noexcept { return ring_.ring_fd; }
  /// Whether a system call costs less here than an operation's way through a ring, so that a batch saves nothing.
  [[nodiscard]] bool is_cheap_to_enter() const noexcept { return is_cheap_to_enter_; }

  [[nodiscard]] bool has_operations() const noexcept { return operations_.load(relaxed) > 0; }
  [[nodiscard]] bool has_room() const noexcept { return operations_.load(relaxed) < depth_; }
  /// Pairs with `note_backlog`.
  [[nodiscard]] bool has_backlog() const noexcept { return has_backlog_.load(seq_cst); }
  [[nodiscard]] bool has_completions() const noexcept;

  [[nodiscard]] bool awaits_storage() noexcept;
  /// Whether nobody has reaped it since the last call.
  [[nodiscard]] bool is_neglected() noexcept { return is_neglected_.exchange(true, relaxed); }  // only a hint

  /// Whether its worker is looking at it or sleeping on it. After false, look for completions once more.
  void set_attended(bool attended) noexcept;
  [[nodiscard]] bool is_attended() const noexcept { return is_attended_.load(seq_cst); }  // pairs with `set_attended`

  /// Wakes the strands of what has completed.
  void reap() noexcept;
  /// Also submits the backlog. For a thread that lives as long as the runtime.
  void exchange() noexcept;

  /// An empty span clears the slot.
  std::error_code set_buffer(std::size_t slot, std::span<std::byte> bytes) noexcept;

  EventBell bell;

 private:
  explicit Uring(unsigned depth) noexcept : depth_(depth) {}

  std::error_code start(const Setup& setup) noexcept;
  std::error_code try_out() noexcept;

  // These need the lock.
  void prepare(io_uring_sqe& entry, Operation& operation) const noexcept;
  [[nodiscard]] int buffer_holding(const iovec& bytes) const noexcept;
  void submit_batch() noexcept;
  unsigned submit(unsigned count) noexcept;
  void reap_locked() noexcept;
  void complete(Operation& operation, long result) noexcept;
  void count_out(Operation& operation) noexcept;
  void note_backlog() noexcept;

  io_uring ring_{};
  bool is_started_ = false;
  bool is_watched_ = false;
  bool is_cheap_to_enter_ = false;
  const unsigned depth_;

  alignas(apart) Atomic<bool> is_attended_{true};
  Atomic<bool> has_backlog_{false};    // that there is room for
  Atomic<std::size_t> operations_{0};  // written under the lock

  alignas(apart) Mutex mutex_;
  Ring backlog_;
  std::size_t in_flight_ = 0;
  std::size_t on_sockets_ = 0;
  std::size_t on_storage_ = 0;
  Atomic<bool> is_neglected_{false};
  std::size_t buffer_slots_ = 0;  // up to the last that was used
  std::array<std::span<std::byte>, most_buffers> buffers_{};
};

}  // namespace anear::detail
