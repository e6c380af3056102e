// A strand that waits for something outside its task, and that a stop can end.
#pragma once

#include <anear/detail/key.hpp>
#include <anear/detail/pairing_heap.hpp>
#include <anear/detail/task_promise.hpp>

namespace anear::detail {

/// A local of a coroutine, which awaits it once. It is woken exactly once: by what it waits for, or by whoever takes it
/// back from that. Both `enlist` and `withdraw` run under the lock of its scope, and so does the end of the await.
class ANEAR_API Suspension : public Resumption, public HeapLinks<Suspension>, private Listener {
 public:
  Suspension() noexcept;

  void begin(std::coroutine_handle<> waiter);
  /// Throws `Stopped` if a stop has cut it short.
  void end();

  /// Queues the strand. This object may be gone on return.
  void wake() noexcept;
  /// The same for a worker that is about to choose its next job, and so wakes no other yet.
  void wake_quietly() noexcept;
  /// Cuts it short without an exception. Any thread may call this, before the await or during it.
  void abandon() noexcept;

  /// For what could not be withdrawn anyway: a stop counts only before the await, and it must not be abandoned.
  void make_deaf() noexcept { is_deaf_ = true; }

  [[nodiscard]] bool was_cut_short() const noexcept { return was_cut_short_; }

  [[nodiscard]] bool before(const Suspension& other) const noexcept {
    return key != other.key ? key < other.key : sequence < other.sequence;
  }

  const Key key;
  std::uint64_t sequence = 0;  ///< in the heap that it is in

 protected:
  ~Suspension() = default;

  /// For what could not be withdrawn at once, before it is woken.
  void note_cut_short() noexcept { was_cut_short_ = true; }

 private:
  /// False if there is nothing to wait for.
  virtual bool enlist() = 0;
  /// True if it was still waiting, and nothing else will wake it now.
  virtual bool withdraw() noexcept = 0;
  [[nodiscard]] virtual Outlook outlook_until_woken() noexcept { return Outlook::moving; }

  void interrupt(Errc reason) noexcept override;
  Outlook outlook() noexcept final { return is_woken_.load(relaxed) ? Outlook::moving : outlook_until_woken(); }

  Errc stop_reason_{};
  Atomic<bool> is_woken_{false};  // only a label: the strand listens until a worker resumes it
  bool is_deaf_ = false;
  bool is_listening_ = false;
  bool is_interrupted_ = false;
  bool was_cut_short_ = false;
};

template <std::derived_from<Suspension> Derived>
struct Await<Derived> {
  using Value = void;

  struct Suspend : Awaiter {
    void await_suspend(std::coroutine_handle<> waiter) const { suspension.begin(waiter); }
    void await_resume() const { suspension.end(); }

    Suspension& suspension;
  };

  static Suspend awaiter(Suspension& suspension) noexcept { return {{}, suspension}; }
};

/// Strands that wait for one thing, the most urgent first and then the oldest. The caller holds a lock. Each has a
/// flag `is_listed`, since its links serve another heap once it is woken.
class WaitList {
 public:
  template <typename Waiter>
  void add(Waiter& waiter) noexcept {
    waiter.is_listed = true;
    waiter.sequence = next_sequence_++;
    heap_.push(waiter);
  }

  /// False if it is not here.
  template <typename Waiter>
  bool remove(Waiter& waiter) noexcept {
    if (!std::exchange(waiter.is_listed, false)) return false;
    heap_.erase(waiter);
    return true;
  }

  template <typename Waiter>
  Waiter* take() noexcept {
    auto* const first = static_cast<Waiter*>(heap_.top());
    if (first != nullptr) remove(*first);
    return first;
  }

 private:
  PairingHeap<Suspension> heap_;
  std::uint64_t next_sequence_ = 0;
};

/// Wakes strands when it goes, in the order of their adding. Declared before a lock, it lets them destroy the mutex.
class Wakes {
 public:
  Wakes() = default;
  Wakes(const Wakes&) = delete;
  Wakes& operator=(const Wakes&) = delete;
  ~Wakes() {
    *end_ = nullptr;
    while (first_ != nullptr) static_cast<Suspension*>(std::exchange(first_, first_->next_in_list))->wake();
  }

  void add(Suspension& waiter) noexcept {
    *end_ = &waiter;
    end_ = &waiter.next_in_list;
  }

 private:
  Resumption* first_ = nullptr;
  Resumption** end_ = &first_;
};

/// A scope inside the present one, for as long as this local of a coroutine lives.
class ANEAR_API InnerScope final : public StopScope, private Listener {
 public:
  enum class Kind : std::uint8_t { nested, shielded };

  explicit InnerScope(Kind kind) noexcept;
  ~InnerScope();

  [[nodiscard]] const StopScope& outer() const noexcept { return outer_; }

 private:
  void interrupt(Errc why) noexcept override {
    if (kind_ == Kind::nested) stop(why);
  }
  const char* subject() noexcept override { return subject_of_wait(); }
  Outlook outlook() noexcept override { return outlook_of_wait(); }

  StopScope& outer_;
  const Kind kind_;
};

inline StopScope& present_scope() noexcept { return *current_context->slice->scope; }

inline void throw_if_stopped(const StopScope& scope) {
  if (const Errc reason = scope.reason.load(relaxed); reason != Errc{}) throw Stopped(reason);
}

}  // namespace anear::detail
