#pragma once

#include <span>

namespace anear::detail {

/// The warden's executable file. The build generates the definition.
std::span<const unsigned char> warden_image() noexcept;

}  // namespace anear::detail
