#include "block_file.hpp"

#include "commands.hpp"
#include "interrupt.hpp"

#include <anear/io/buffer.hpp>
#include <anear/this_task.hpp>

#include <fcntl.h>
#include <fmt/core.h>

#include <random>

namespace anear::command {
namespace {

struct alignas(io::Buffer::alignment) Page {
  Page() {}  // NOLINT(modernize-use-equals-default,*-member-init): a vector would clear the bytes

  std::array<std::byte, io::Buffer::alignment> bytes;
};

}  // namespace

BlockFile::BlockFile(const ReadBody& body, std::string origin) : body_(body), origin_(std::move(origin)) {
  const auto bad = [&](const std::string& complaint) {
    return BadInput(fmt::format("{}: file {}: {}", origin_, body.file.string(), complaint));
  };
  std::error_code error;
  if (const auto kind = status(body.file, error); !is_regular_file(kind) && !is_block_file(kind)) {
    throw bad((error ? error.message() + ": " : "") + "name a file or a block device, from the workload's folder");
  }
  const int descriptor = open(body.file.c_str(), O_RDONLY | O_CLOEXEC | (body.direct ? O_DIRECT : 0));
  if (descriptor < 0) {
    throw bad(errno == EINVAL ? "its file system has no direct I/O: remove direct"
                              : std::generic_category().message(errno) + ": make it readable");
  }
  file_ = io::File::adopt(descriptor);
  const std::uint64_t size = file_.size().value();
  blocks_ = size / body.block;
  if (blocks_ == 0) throw bad(fmt::format("it has {} bytes, and a read takes {}: use a larger one", size, body.block));
}

Task<> BlockFile::read(std::uint32_t seed) const {
  std::pmr::vector<Page> pages((body_.block + sizeof(Page) - 1) / sizeof(Page), this_task::memory());
  const std::span<std::byte> block = std::as_writable_bytes(std::span(pages)).first(body_.block);
  std::minstd_rand random(seed);
  for (std::size_t done = 0; done < body_.count && !interrupted; ++done) {
    const std::uint64_t offset = std::uniform_int_distribution<std::uint64_t>(0, blocks_ - 1)(random) * body_.block;
    if (const Result<void> outcome = co_await file_.read_exact_at(offset, block); !outcome) {
      throw std::system_error(outcome.error(), fmt::format("{}: reading {}", origin_, body_.file.string()));
    }
  }
}

}  // namespace anear::command
