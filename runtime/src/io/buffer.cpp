#include <anear/io/buffer.hpp>

#include "core/core.hpp"

namespace anear::io {

struct Buffer::Block {
  Block(detail::Core& owner, std::size_t size, unsigned node)
      : core(owner.keep_memory()),
        memory(owner.memory.heap(node, Pages::normal)),
        reactor(owner.nodes[owner.layout.queue_for_node(node, false)]->reactor),
        bytes(static_cast<std::byte*>(memory.allocate(size, alignment)), size) {}
  Block(const Block&) = delete;
  Block& operator=(const Block&) = delete;
  ~Block() {
    if (slot && !core->fork.in_child()) reactor.remove_buffer(*slot);  // a child shares the parent's rings
    memory.deallocate(bytes.data(), bytes.size(), alignment);
  }

  const std::shared_ptr<detail::Core> core;
  NodeMemory& memory;
  detail::Reactor& reactor;
  const std::span<std::byte> bytes;
  std::optional<std::size_t> slot;
};

Buffer::Buffer(Runtime& runtime, std::size_t size, unsigned node)
    : block_(std::make_unique<Block>(detail::Core::of(runtime), size, node)) {
  if (size > 0) block_->slot = block_->reactor.add_buffer(*block_->core, block_->bytes);
}

Buffer::Buffer() noexcept = default;
Buffer::Buffer(Buffer&& other) noexcept = default;
Buffer& Buffer::operator=(Buffer&& other) noexcept = default;
Buffer::~Buffer() = default;

std::byte* Buffer::data() const noexcept { return block_ ? block_->bytes.data() : nullptr; }
std::size_t Buffer::size() const noexcept { return block_ ? block_->bytes.size() : 0; }

}  // namespace anear::io
