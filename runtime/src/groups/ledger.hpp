// The memory that one group has taken through `this_task::memory()`.
#pragma once

#include "memory/memories.hpp"

namespace anear::detail {

/// Thread-safe. It lives until it is closed and every block is back.
class Ledger {
 public:
  struct Close {
    void operator()(Ledger* ledger) const noexcept { ledger->refund(1); }
  };
  using Owner = std::unique_ptr<Ledger, Close>;

  static Owner create(const Memories& memories) { return Owner(new Ledger(memories)); }
  Ledger(const Ledger&) = delete;
  Ledger& operator=(const Ledger&) = delete;

  void set_budget(std::size_t bytes) noexcept { budget_.store(bytes, relaxed); }
  [[nodiscard]] std::size_t bytes() const noexcept { return held_.load(relaxed) - 1; }
  /// The node must exist.
  [[nodiscard]] NodeMemory* on_node(unsigned node) noexcept;

 private:
  class Counted final : public NodeMemory {
   public:
    Counted(Ledger& ledger, NodeMemory& heap) noexcept : ledger_(ledger), heap_(heap) {}

    [[nodiscard]] unsigned node() const noexcept override { return heap_.node(); }
    [[nodiscard]] std::size_t bytes_in_use() const override { return heap_.bytes_in_use(); }
    [[nodiscard]] std::size_t bytes_resident() const override { return heap_.bytes_resident(); }
    void trim() override { heap_.trim(); }

   private:
    void* do_allocate(std::size_t bytes, std::size_t alignment) override;
    void do_deallocate(void* block, std::size_t bytes, std::size_t alignment) override;
    [[nodiscard]] bool do_is_equal(const memory_resource& other) const noexcept override { return this == &other; }

    Ledger& ledger_;
    NodeMemory& heap_;
  };

  explicit Ledger(const Memories& memories);
  ~Ledger() = default;

  void charge(std::size_t bytes);
  void refund(std::size_t bytes) noexcept;

  std::deque<Counted> nodes_;
  Atomic<std::size_t> budget_{0};
  Atomic<std::size_t> held_{1};  // one more until it is closed
};

}  // namespace anear::detail
