#include "groups/ledger.hpp"

namespace anear::detail {
namespace {

/// An empty block must keep the ledger alive too.
std::size_t charged_for(std::size_t bytes) noexcept { return std::clamp<std::size_t>(bytes, 1, too_many_bytes); }

}  // namespace

Ledger::Ledger(const Memories& memories) {
  for (const NodeHeap::Owner& heap : memories.heaps()) {
    if (heap.get() == &memories.heap(heap->node(), Pages::normal)) nodes_.emplace_back(*this, *heap);
  }
}

NodeMemory* Ledger::on_node(unsigned node) noexcept { return &*std::ranges::find(nodes_, node, &Counted::node); }

void Ledger::charge(std::size_t bytes) {
  std::size_t held = held_.load(relaxed);
  do {
    if (held - 1 + bytes > budget_.load(relaxed)) throw Stopped(Errc::over_budget);
  } while (!held_.compare_exchange_weak(held, held + bytes, relaxed));
}

void Ledger::refund(std::size_t bytes) noexcept {
  if (held_.fetch_sub(bytes, acq_rel) == bytes) delete this;  // pairs with itself: every use precedes the deletion
}

void* Ledger::Counted::do_allocate(std::size_t bytes, std::size_t alignment) {
  ledger_.charge(charged_for(bytes));
  try {
    return heap_.allocate(bytes, alignment);
  } catch (...) {
    ledger_.refund(charged_for(bytes));
    throw;
  }
}

void Ledger::Counted::do_deallocate(void* block, std::size_t bytes, std::size_t alignment) {
  heap_.deallocate(block, bytes, alignment);
  ledger_.refund(charged_for(bytes));
}

}  // namespace anear::detail
