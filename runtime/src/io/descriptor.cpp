#include "io/descriptor.hpp"

#include <anear/detail/descriptor_handle.hpp>

#include <fcntl.h>

namespace anear::detail {

Descriptor::Descriptor(Owned owned)
    : number(std::move(owned)), is_direct((fcntl(number.get(), F_GETFL) & O_DIRECT) != 0) {}

DescriptorHandle::DescriptorHandle(int number) : owner_(std::make_shared<Descriptor>(Owned(number))), shared_(owner_) {}

DescriptorHandle& DescriptorHandle::operator=(DescriptorHandle&& other) noexcept {
  DescriptorHandle previous(std::move(other));
  owner_.swap(previous.owner_);
  shared_.swap(previous.shared_);
  return *this;
}

void DescriptorHandle::close() noexcept {
  const std::shared_ptr<Descriptor> descriptor = shared_.lock();
  // An operation that this wakes may destroy the handle, so that is let go of first.
  if (!descriptor || descriptor->is_closed.exchange(true, relaxed)) return;  // it only picks the first caller
  owner_.reset();
  descriptor->closing.request_stop();
}

std::shared_ptr<Descriptor> DescriptorHandle::share() const noexcept {
  std::shared_ptr<Descriptor> descriptor = shared_.lock();
  if (descriptor && descriptor->is_closed.load(relaxed)) descriptor.reset();
  return descriptor;
}

int DescriptorHandle::native_handle() const noexcept {
  const std::shared_ptr<Descriptor> descriptor = share();
  return descriptor ? descriptor->number.get() : -1;
}

}  // namespace anear::detail
