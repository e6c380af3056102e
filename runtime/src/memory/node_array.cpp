#include <anear/node_array.hpp>

#include "core/core.hpp"

namespace anear::detail {
namespace {

/// Each stripe is a mapping to the kernel, and a process has 65,530 by default.
constexpr std::size_t most_stripes_a_node = 32;

/// In whole huge pages where that costs little balance, since a boundary inside one rules it out.
std::size_t stripe_for(std::size_t share, bool interleaved, Pages pages) {
  if (interleaved && share >= granule) return round_up((share - 1) / most_stripes_a_node + 1, granule);
  return round_up(share, pages == Pages::huge || share >= 16 * granule ? granule : page_bytes());
}

}  // namespace

struct ArrayPages::State {
  std::size_t size;
  std::size_t element_bytes;
  std::size_t stripe_bytes;
  std::vector<unsigned> nodes;
  Region region;
};

ArrayPages::ArrayPages(Runtime& runtime, std::size_t size, std::size_t element_bytes, Spread spread, Pages pages) {
  const Core& core = Core::of(runtime);
  Space& space = *core.memory.space();
  validate(pages);
  const bool on_node = spread.kind_ == Spread::Kind::on_node;
  if (on_node && !core.layout.find_queue(spread.node_)) core.layout.reject("spread", spread.node_, false);
  if (size > PTRDIFF_MAX / element_bytes) {
    fail(Errc::invalid_option, "an array of " + std::to_string(size) + " elements of " + std::to_string(element_bytes) +
                                   " bytes overflows the size of an object: check the size");
  }
  if (size == 0) return;

  std::vector<unsigned> nodes = on_node ? std::vector{spread.node_} : space.worker_nodes();
  const std::size_t bytes = size * element_bytes;
  const std::size_t share = (bytes - 1) / nodes.size() + 1;
  for (const unsigned node : nodes) space.require_room(share, node);
  const std::size_t stripe = stripe_for(share, spread.kind_ == Spread::Kind::interleaved && nodes.size() > 1, pages);
  const PageSize unasked = bytes < granule ? PageSize::small : PageSize::system;
  const PageSize page_size = pages == Pages::huge ? PageSize::huge : unasked;
  Region region = nodes.size() == 1 ? space.place(bytes, nodes[0], page_size) : space.deal(bytes, stripe, page_size);
  state_ = std::make_unique<State>(State{size, element_bytes, stripe, std::move(nodes), std::move(region)});
}

ArrayPages::ArrayPages() noexcept = default;
ArrayPages::ArrayPages(ArrayPages&& other) noexcept = default;
ArrayPages& ArrayPages::operator=(ArrayPages&& other) noexcept = default;
ArrayPages::~ArrayPages() = default;

void* ArrayPages::data() const noexcept { return state_ ? state_->region.bytes().data() : nullptr; }

Stripes ArrayPages::stripes() const noexcept {
  return state_ ? Stripes{state_->element_bytes, state_->stripe_bytes, state_->nodes} : Stripes{};
}

unsigned ArrayPages::node_of(std::size_t index) const {
  if (const std::size_t size = state_ ? state_->size : 0; index >= size) {
    fail(Errc::invalid_option,
         "node_of got index " + std::to_string(index) + ": keep it below the size, " + std::to_string(size));
  }
  return state_->nodes[index * state_->element_bytes / state_->stripe_bytes % state_->nodes.size()];
}

}  // namespace anear::detail
