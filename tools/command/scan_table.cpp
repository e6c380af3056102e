#include "scan_table.hpp"

#include "commands.hpp"
#include "host.hpp"
#include "interrupt.hpp"

#include <anear/anear.hpp>

#include <fmt/core.h>

#include <numeric>

namespace anear::command {
namespace {

/// What can be filled without swapping, by the kernel's estimate.
std::size_t available_bytes() {
  const std::string kib = Host().field("proc/meminfo", "MemAvailable");
  return kib.empty() ? SIZE_MAX : std::stoul(kib) * 1024;
}

BadInput too_large(const std::string& origin, const std::string& cause) {
  return BadInput{fmt::format("{}: the table does not fit ({}): lower its size", origin, cause)};
}

struct Sum {
  std::uint64_t value = 0;
  Nanos time{};

  Sum operator+(const Sum& other) const { return {value + other.value, time + other.time}; }
};

}  // namespace

void ScanTable::check_room(const ScanBody& body, const std::string& origin) {
  if (const std::size_t room = available_bytes(); body.bytes > room) {
    throw too_large(origin, fmt::format("{} MiB are available", room >> 20));
  }
}

ScanTable::ScanTable(const ScanBody& body, const std::string& origin, const Options& options) {
  Runtime runtime(options);
  try {
    ones_ = {runtime, body.bytes / sizeof(std::uint64_t),
             body.interleaved ? Spread::interleaved() : Spread::partitioned()};
  } catch (const std::bad_alloc& error) {
    throw too_large(origin, error.what());
  }
  const auto fill = [](std::span<std::uint64_t> morsel) {
    if (!interrupted) std::ranges::fill(morsel, 1);
  };
  runtime.run([&] { parallel_for(ones_, fill); });
}

Nanos ScanTable::scan() const {
  const auto add_up = [](std::span<const std::uint64_t> morsel) {
    if (interrupted) return Sum{};
    const TimePoint start = std::chrono::steady_clock::now();
    const std::uint64_t value = std::reduce(morsel.begin(), morsel.end());
    return Sum{value, std::chrono::steady_clock::now() - start};
  };
  const Sum sum = parallel_reduce(ones_, Sum{}, add_up, std::plus());
  if (sum.value != ones_.size() && !interrupted) throw std::runtime_error("a scan gave a wrong sum: test the memory");
  return sum.time;
}

}  // namespace anear::command
