// An open descriptor, which its handle and its operations share.
#pragma once

#include "io/system.hpp"

#include <memory>
#include <stop_token>

namespace anear::detail {

struct Descriptor {
  explicit Descriptor(Owned owned);

  [[nodiscard]] bool was_closed() const noexcept { return is_closed.load(acquire); }  // pairs with `close`

  const Owned number;
  const bool is_direct;
  const bool is_storage;               ///< a regular file or a block device, on which no call waits for good
  Atomic<bool> has_cache{!is_direct};  ///< until a read from it is refused. It is only a hint
  Atomic<bool> is_closed{false};
  std::stop_source closing;          ///< follows that flag, and ends what is pending
  std::shared_ptr<Descriptor> self;  ///< until it is closed
};

}  // namespace anear::detail
