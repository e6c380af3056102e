#include "io/descriptor.hpp"

#include <anear/detail/descriptor_handle.hpp>

#include <fcntl.h>
#include <sys/stat.h>

namespace anear::detail {
namespace {

bool names_storage(int number) noexcept {
  struct stat facts{};
  return fstat(number, &facts) == 0 && (S_ISREG(facts.st_mode) || S_ISBLK(facts.st_mode));
}

}  // namespace

Descriptor::Descriptor(Owned owned)
    : number(std::move(owned)),
      is_direct((fcntl(number.get(), F_GETFL) & O_DIRECT) != 0),
      is_storage(names_storage(number.get())) {}

DescriptorHandle::DescriptorHandle(int number) {
  const auto descriptor = std::make_shared<Descriptor>(Owned(number));
  shared_ = descriptor->self = descriptor;
}

DescriptorHandle& DescriptorHandle::operator=(DescriptorHandle&& other) noexcept {
  DescriptorHandle previous(std::move(other));
  shared_.swap(previous.shared_);
  return *this;
}

// An operation that sees the flag may destroy the handle.
void DescriptorHandle::close() noexcept {
  const std::shared_ptr<Descriptor> descriptor = shared_.lock();
  if (!descriptor || descriptor->is_closed.exchange(true, acq_rel)) return;  // pairs with `was_closed`
  descriptor->self.reset();
  descriptor->closing.request_stop();
}

std::shared_ptr<Descriptor> DescriptorHandle::share() const noexcept {
  std::shared_ptr<Descriptor> descriptor = shared_.lock();
  if (descriptor && descriptor->was_closed()) descriptor.reset();
  return descriptor;
}

int DescriptorHandle::native_handle() const noexcept {
  const std::shared_ptr<Descriptor> descriptor = share();
  return descriptor ? descriptor->number.get() : -1;
}

}  // namespace anear::detail
