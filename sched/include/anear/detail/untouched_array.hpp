// An array that nothing initializes, so its pages take no memory until they are used.
#pragma once

#include <cstddef>
#include <memory_resource>
#include <type_traits>

namespace anear::detail {

template <typename Item>
  requires std::is_trivial_v<Item>
class UntouchedArray {
 public:
  UntouchedArray(std::size_t size, std::pmr::memory_resource* memory)
      : size_(size), memory_(memory), items_(::new(memory_.allocate(size)) Item[size]) {}
  UntouchedArray(const UntouchedArray&) = delete;
  UntouchedArray& operator=(const UntouchedArray&) = delete;
  ~UntouchedArray() { memory_.deallocate(items_, size_); }

  [[nodiscard]] std::size_t size() const noexcept { return size_; }
  Item& operator[](std::size_t index) noexcept { return items_[index]; }
  const Item& operator[](std::size_t index) const noexcept { return items_[index]; }

 private:
  std::size_t size_;
  std::pmr::polymorphic_allocator<Item> memory_;
  Item* items_;
};

}  // namespace anear::detail
