#include <anear/io/file.hpp>

#include "io/request.hpp"

#include <fcntl.h>

namespace anear::io {
namespace {

using detail::Call;
using detail::Request;

int flags_for(const OpenOptions& options) {
  if (!options.write && (options.create || options.truncate)) {
    detail::fail(Errc::invalid_option, "create or truncate is set without write: set that too");
  }
  if (options.exclusive && !options.create) {
    detail::fail(Errc::invalid_option, "exclusive is set without create: set that too");
  }
  return O_CLOEXEC | (options.write ? O_RDWR : O_RDONLY) | (options.create ? O_CREAT : 0) |
         (options.exclusive ? O_EXCL : 0) | (options.truncate ? O_TRUNC : 0) | (options.direct ? O_DIRECT : 0);
}

Task<Result<void>> without_count(Task<Result<std::size_t>> operation) {
  const Result<std::size_t> done = co_await operation;
  co_return done ? Result<void>() : Result<void>::failure(done.error());
}

}  // namespace

Task<Result<File>> File::open(std::string path, OpenOptions options) {
  if (path.find('\0') != std::string::npos) co_return Result<File>::failure(detail::os_error(EINVAL));
  Task<Result<std::size_t>> opening = perform(
      Request{
          .call = Call::open, .flags = flags_for(options), .bytes = {path.data(), 0}, .offset = options.permissions},
      {});
  const Result<std::size_t> opened = co_await opening;
  if (!opened) co_return Result<File>::failure(opened.error());
  co_return File(static_cast<int>(*opened));
}

[[gnu::flatten]] Task<Result<std::size_t>> File::read_at(std::uint64_t offset, MutableBytes bytes,
                                                         std::stop_token stop) const {
  return perform(Request::of(Call::read, share(), bytes, offset), std::move(stop));
}

Task<Result<std::size_t>> File::read_at(std::uint64_t offset, Pieces pieces, std::stop_token stop) const {
  return perform(Request::of(Call::read, share(), pieces, offset), std::move(stop));
}

Task<Result<std::size_t>> File::write_at(std::uint64_t offset, Bytes bytes, std::stop_token stop) const {
  return perform(Request::of(Call::write, share(), bytes, offset), std::move(stop));
}

Task<Result<std::size_t>> File::write_at(std::uint64_t offset, Pieces pieces, std::stop_token stop) const {
  return perform(Request::of(Call::write, share(), pieces, offset), std::move(stop));
}

Task<Result<void>> File::read_exact_at(std::uint64_t offset, MutableBytes bytes, std::stop_token stop) const {
  return perform_fully(Request::of(Call::read, share(), bytes, offset), std::move(stop));
}

Task<Result<void>> File::read_exact_at(std::uint64_t offset, Pieces pieces, std::stop_token stop) const {
  return perform_fully(Request::of(Call::read, share(), pieces, offset), std::move(stop));
}

Task<Result<void>> File::write_all_at(std::uint64_t offset, Bytes bytes, std::stop_token stop) const {
  return perform_fully(Request::of(Call::write, share(), bytes, offset), std::move(stop));
}

Task<Result<void>> File::write_all_at(std::uint64_t offset, Pieces pieces, std::stop_token stop) const {
  return perform_fully(Request::of(Call::write, share(), pieces, offset), std::move(stop));
}

Task<Result<void>> File::sync() const {
  return without_count(perform(Request{.call = Call::sync, .descriptor = share()}, {}));
}

Task<Result<void>> File::sync_data() const {
  return without_count(perform(Request{.call = Call::sync_data, .descriptor = share()}, {}));
}

Result<std::uint64_t> File::size() const {
  const auto descriptor = share();
  if (!descriptor) return Result<std::uint64_t>::failure(detail::os_error(EBADF));
  const off_t end = lseek(descriptor->number.get(), 0, SEEK_END);  // which a block device answers too
  if (end < 0) return Result<std::uint64_t>::failure(detail::os_error());
  return static_cast<std::uint64_t>(end);
}

}  // namespace anear::io
