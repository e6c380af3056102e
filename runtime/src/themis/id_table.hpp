// Items by consecutive ids. The low bits of an id pick its bucket, which spares `std::unordered_map`'s divisions and
// its visits to other items.
#pragma once

#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

namespace anear::detail {

/// An item never moves.
template <typename Item>
class IdTable {
 public:
  IdTable() = default;
  IdTable(const IdTable&) = delete;
  IdTable& operator=(const IdTable&) = delete;
  ~IdTable() {
    for (Link& bucket : buckets_) {
      while (bucket) pop(bucket);  // or a long chain would recurse
    }
  }

  [[nodiscard]] Item* find(std::uint64_t id) const noexcept {
    for (Node* node = buckets_[index_of(id)].get(); node != nullptr; node = node->next.get()) {
      if (node->id == id) return &node->item;
    }
    return nullptr;
  }

  /// For an id that is not there. The item may be the last that was erased, as that was left.
  Item& add(std::uint64_t id) {
    if (size_ == buckets_.size()) grow();
    Link node = spare_ ? std::move(spare_) : std::make_unique<Node>();
    node->id = id;
    ++size_;
    return push(std::move(node));
  }

  /// For an id that is there.
  void erase(std::uint64_t id) noexcept {
    Link* link = &buckets_[index_of(id)];
    while ((*link)->id != id) link = &(*link)->next;
    spare_ = pop(*link);
    --size_;
  }

 private:
  struct Node;
  using Link = std::unique_ptr<Node>;
  struct Node {
    std::uint64_t id = 0;
    Link next;
    Item item;
  };

  [[nodiscard]] std::size_t index_of(std::uint64_t id) const noexcept { return id & (buckets_.size() - 1); }

  static Link pop(Link& link) noexcept { return std::exchange(link, std::move(link->next)); }

  Item& push(Link node) noexcept {
    Link& bucket = buckets_[index_of(node->id)];
    node->next = std::move(bucket);
    bucket = std::move(node);
    return bucket->item;
  }

  void grow() {
    for (Link& bucket : std::exchange(buckets_, std::vector<Link>(2 * buckets_.size()))) {
      while (bucket) push(pop(bucket));
    }
  }

  std::vector<Link> buckets_ = std::vector<Link>(64);
  std::size_t size_ = 0;
  Link spare_;
};

}  // namespace anear::detail
