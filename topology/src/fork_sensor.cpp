#include <anear/detail/fork_sensor.hpp>

#include <anear/detail/mapping.hpp>

#include <sys/mman.h>

#include <cerrno>

namespace anear::detail {

ForkSensor::ForkSensor() {
  const auto mapping = std::make_shared<Mapping>(1, PageSize::small);
  const std::span<std::byte> bytes = mapping->bytes();
  if (madvise(bytes.data(), bytes.size(), MADV_WIPEONFORK) != 0) denial_ = {errno, std::generic_category()};
  is_parent_ = {mapping, ::new (bytes.data()) bool(true)};
}

}  // namespace anear::detail
