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

DescriptorHandle::DescriptorHandle(int number) : awaits_close_(true) {
  const auto descriptor = std::make_shared<Descriptor>(Owned(number));
  shared_ = descriptor->self = descriptor;
}

DescriptorHandle::DescriptorHandle(DescriptorHandle&& other) noexcept
    : shared_(std::move(other.shared_)), awaits_close_(other.awaits_close_.exchange(false, relaxed)) {}

DescriptorHandle& DescriptorHandle::operator=(DescriptorHandle&& other) noexcept {
  DescriptorHandle previous(std::move(other));
  shared_.swap(previous.shared_);
  awaits_close_.store(previous.awaits_close_.load(relaxed), relaxed);
  return *this;
}

// An operation that sees either flag may destroy the handle.
void DescriptorHandle::close() noexcept {
  const std::shared_ptr<Descriptor> descriptor = shared_.lock();
  if (!descriptor) return;
  awaits_close_.store(false, release);                        // pairs with `share`
  if (descriptor->is_closed.exchange(true, acq_rel)) return;  // pairs with `was_closed`
  descriptor->self.reset();
  descriptor->closing.request_stop();
}

std::shared_ptr<Descriptor> DescriptorHandle::share() const noexcept {
  std::shared_ptr<Descriptor> descriptor = shared_.lock();
  if (descriptor && descriptor->was_closed()) descriptor.reset();
  // A weak pointer that has expired orders nothing. This pairs with `close`, which has stored the flag already.
  while (!descriptor && awaits_close_.load(acquire)) cpu_relax();
  return descriptor;
}

int DescriptorHandle::descriptor() const noexcept {
  const std::shared_ptr<Descriptor> descriptor = share();
  return descriptor ? descriptor->number.get() : -1;
}

}  // namespace anear::detail
