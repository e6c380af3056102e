#include "memory/memories.hpp"

#include "core/validate.hpp"

#include <anear/detail/machine.hpp>

namespace anear::detail {

Memories::Memories(const Layout& layout)
    : layout_(layout), space_(std::make_shared<Space>(layout.topology(), layout.worker_nodes())) {
  for (std::size_t queue = 0; queue < layout.queues().size(); ++queue) {
    fixed_.emplace_back(*space_, layout.number_of(queue));
  }
  for (const NodeInfo& node : layout.topology().nodes()) {
    for (const Pages pages : {Pages::normal, Pages::huge}) {
      heaps_.push_back(NodeHeap::create(space_, heaps_.size(), node.number, pages));
    }
  }
}

NodeHeap& Memories::heap(unsigned node, Pages pages) const {
  validate(pages);
  const Machine& machine = Machine::of(layout_.topology());
  const NodeInfo* found = machine.find_node(node);
  if (found == nullptr) layout_.reject("memory", node, false);
  return *heaps_[2 * static_cast<std::size_t>(found - machine.nodes.data()) + static_cast<std::size_t>(pages)];
}

void validate(Pages pages) { require_named("pages", pages, Pages::huge); }

}  // namespace anear::detail
