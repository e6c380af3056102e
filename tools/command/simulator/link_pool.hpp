// The nodes of singly linked lists, in one array that is touched only as it fills.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory_resource>
#include <utility>
#include <vector>

namespace anear::command::simulator {

using LinkIndex = std::uint32_t;
inline constexpr LinkIndex no_link = ~LinkIndex{0};

template <typename Entry>
class LinkPool {
 public:
  struct Link {
    Entry entry;
    LinkIndex next;
  };

  LinkPool(std::size_t capacity, std::pmr::memory_resource* memory) : links_(memory) { links_.reserve(capacity); }

  Link& operator[](LinkIndex index) noexcept { return links_[index]; }
  const Link& operator[](LinkIndex index) const noexcept { return links_[index]; }

  LinkIndex make(const Entry& entry, LinkIndex next) {
    if (free_ == no_link) {
      links_.push_back({entry, next});
      return static_cast<LinkIndex>(links_.size() - 1);
    }
    const LinkIndex index = std::exchange(free_, links_[free_].next);
    links_[index] = {entry, next};
    return index;
  }

  /// Removes the first entry of the list that starts at `first`.
  Entry pop(LinkIndex& first) noexcept {
    const LinkIndex index = std::exchange(first, links_[first].next);
    links_[index].next = std::exchange(free_, index);
    return links_[index].entry;
  }

 private:
  LinkIndex free_ = no_link;
  std::pmr::vector<Link> links_;
};

}  // namespace anear::command::simulator
