// The pages that one runtime has placed, and the node of each.
#pragma once

#include <anear/detail/fork_sensor.hpp>
#include <anear/detail/mapping.hpp>
#include <anear/detail/radix_table.hpp>
#include <anear/detail/signal.hpp>
#include <anear/topology.hpp>

#include <memory>
#include <memory_resource>
#include <mutex>
#include <vector>

namespace anear::detail {

class Space;

/// A mapping that its space knows of.
class Region {
 public:
  Region() = default;
  Region(Region&& other) noexcept = default;
  Region& operator=(Region&& other) noexcept {
    std::swap(space_, other.space_);
    std::swap(mapping_, other.mapping_);
    return *this;
  }
  ~Region();

  [[nodiscard]] std::span<std::byte> bytes() const noexcept { return mapping_.bytes(); }

 private:
  friend Space;
  Region(std::shared_ptr<Space> space, Mapping mapping) : space_(std::move(space)), mapping_(std::move(mapping)) {}

  std::shared_ptr<Space> space_;
  Mapping mapping_;
};

/// Thread-safe, and takes no lock: jemalloc calls it while it holds locks that malloc needs. It lives as long as any
/// region, which may be longer than the runtime.
class Space : public std::enable_shared_from_this<Space> {
 public:
  Space(const Topology& topology, std::vector<unsigned> worker_nodes)
      : topology_(topology), worker_nodes_(std::move(worker_nodes)) {}

  // These throw `OutOfMemory`. Where the kernel denies the binding, they do without it.

  [[nodiscard]] Region place(std::size_t bytes, unsigned node, PageSize page_size, std::size_t alignment = granule);
  /// Deals stripes, of whole pages, to the nodes that have workers in turn.
  [[nodiscard]] Region deal(std::size_t bytes, std::size_t stripe, PageSize page_size);
  /// Refuses what could never fit.
  void require_room(std::size_t bytes, unsigned node) const;

  /// The node that an address was placed on, or else the one that the kernel names, if any.
  [[nodiscard]] std::optional<unsigned> node_of(const void* address) const noexcept;
  /// Why pages could not be bound, if ever they could not.
  [[nodiscard]] std::error_code denial() const noexcept { return {denial_.load(relaxed), std::generic_category()}; }
  [[nodiscard]] const std::vector<unsigned>& worker_nodes() const noexcept { return worker_nodes_; }

  /// It is here because a heap rings it, and may outlive the runtime.
  Doorbell supervisor;
  /// A child has the memory and none of the threads, so any lock may be held for good. Nothing there takes one.
  const ForkSensor fork;

 private:
  friend Region;
  /// What is known of one granule. All zero means that it is not ours.
  struct Entry {
    std::uint32_t stripe_pages;  ///< zero if it is all on one node
    std::uint32_t value;         ///< its index in a dealt region, or else its node plus one
  };

  void bind(std::span<std::byte> pages, unsigned node);
  template <typename EntryAt>
  void record(std::span<std::byte> bytes, EntryAt entry_at);

  const Topology topology_;
  const std::vector<unsigned> worker_nodes_;
  RadixTable<3, 9> granules_;  // covers 48 bits
  Atomic<int> denial_{0};
};

/// Thread-safe. Maps a region on one node for each request, and keeps them all until it is destroyed.
class NodePages final : public std::pmr::memory_resource {
 public:
  NodePages(Space& space, unsigned node, PageSize page_size) : space_(space), node_(node), page_size_(page_size) {}

  [[nodiscard]] std::size_t resident() const;
  /// While no other thread uses them.
  void fault_in() noexcept;

 private:
  void* do_allocate(std::size_t bytes, std::size_t alignment) override;
  void do_deallocate(void* /*start*/, std::size_t /*bytes*/, std::size_t /*alignment*/) override {}
  [[nodiscard]] bool do_is_equal(const memory_resource& other) const noexcept override { return this == &other; }

  Space& space_;
  const unsigned node_;
  const PageSize page_size_;
  mutable std::mutex mutex_;
  std::vector<Region> regions_;
};

}  // namespace anear::detail
