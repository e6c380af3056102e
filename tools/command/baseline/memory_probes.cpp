// The latency and the bandwidth from each node's cores to each node's memory.
#include "baseline/probe.hpp"

#include <anear/anear.hpp>

#include <numeric>

namespace anear::command {
namespace {

constexpr std::size_t mib = std::size_t{1} << 20;

/// Memory on one node, in which each cache line names the next of a cycle that no prefetcher can follow.
class Maze {
 public:
  /// Nothing is allocated until it is first used.
  Maze(const Cores& cores, const NodeInfo& node) : cores_(cores), node_(node.number) {
    // Several times the caches of the largest node.
    std::size_t most_cores = 0;
    for (const auto& [number, cpus] : cores.by_node) most_cores = std::max(most_cores, cpus.size());
    const std::size_t wanted = std::clamp(most_cores * 48 * mib, 256 * mib, 1024 * mib);
    bytes_ = std::bit_floor(std::min<std::size_t>(wanted, std::max<std::size_t>(node.memory_bytes / 6, 16 * mib)));
  }
  Maze(const Maze&) = delete;
  Maze& operator=(const Maze&) = delete;
  ~Maze() {
    if (runtime_) runtime_->memory(node_, Pages::huge)->deallocate(words_.data(), bytes_, line_bytes);
  }

  Samples latency(unsigned cpu, Seconds time) {
    constexpr int steps = 1024;
    build();
    Samples loads;
    on_each({cpu}, [&](std::size_t /*index*/) {
      loads = repeat_for(time, [&] {
        const ProbeClock::time_point start = ProbeClock::now();
        std::uint64_t line = line_;
        for (int step = 0; step < steps; ++step) line = words_[line * line_words];
        line_ = line;
        return nanoseconds_between(start) / steps;
      });
    });
    return {quantile_of(loads, 0.5)};
  }

  /// In bytes a nanosecond. Each CPU reads round and round a part of its own.
  Samples bandwidth(const std::vector<unsigned>& cpus, Seconds time) {
    constexpr std::size_t chunk_words = mib / 4 / sizeof(std::uint64_t);
    build();
    const std::size_t chunks = std::max<std::size_t>(words_.size() / chunk_words / cpus.size(), 1);
    Samples rates(cpus.size());
    on_each(cpus, [&](std::size_t index) {
      std::size_t read = 0;
      const ProbeClock::time_point start = ProbeClock::now();
      repeat_for(time, [&] {
        const auto chunk =
            words_.subspan((index * chunks + read++ % chunks) * chunk_words % words_.size(), chunk_words);
        std::uint64_t sum = 0;
        for (std::size_t word = 0; word < chunk_words; word += line_words) sum += chunk[word];
        return static_cast<double>(sum);
      });
      rates[index] = static_cast<double>(read * chunk_words * sizeof(std::uint64_t)) / nanoseconds_between(start);
    });
    return {std::reduce(rates.begin(), rates.end())};
  }

 private:
  static constexpr std::size_t line_bytes = 64;
  static constexpr std::size_t line_words = line_bytes / sizeof(std::uint64_t);

  void build() {
    if (runtime_) return;
    auto runtime =
        std::make_unique<Runtime>(Options{.workers = 1, .topology = cores_.topology, .execution = Execution::caller});
    words_ = {static_cast<std::uint64_t*>(runtime->memory(node_, Pages::huge)->allocate(bytes_, line_bytes)),
              bytes_ / sizeof(std::uint64_t)};
    runtime_ = std::move(runtime);
    // Where the host denies binding, the pages land on the node that touches them first.
    const auto own = cores_.by_node.find(node_);
    on_each({own != cores_.by_node.end() ? own->second.front() : cores_.all.front()}, [this](std::size_t /*index*/) {
      // A linear congruence with these terms visits every line.
      const std::uint64_t lines = bytes_ / line_bytes;
      for (std::uint64_t line = 0; line < lines; ++line)
        words_[line * line_words] = (line * 6364136223846793005 + 1442695040888963407) % lines;
    });
  }

  const Cores& cores_;
  const unsigned node_;
  std::size_t bytes_ = 0;
  std::unique_ptr<Runtime> runtime_;
  std::span<std::uint64_t> words_;
  std::uint64_t line_ = 0;  // it goes on from here, and so meets nothing that it has left in a cache
};

}  // namespace

void add_memory_probes(const Cores& cores, std::vector<Probe>& probes) {
  const double weight = cores.by_node.size() > 2 ? 3 : 8;
  for (const NodeInfo& memory : cores.topology.nodes()) {
    if (memory.memory_bytes == 0) continue;
    const auto maze = std::make_shared<Maze>(cores, memory);
    for (const auto& [node, cpus] : cores.by_node) {
      const Site pair{node, memory.number};
      probes.push_back(
          {{{&measures::memory_latency, pair}}, weight, std::bind_front(&Maze::latency, maze, cpus.front())});
      probes.push_back({{{&measures::memory_bandwidth, pair}}, weight, std::bind_front(&Maze::bandwidth, maze, cpus)});
      if (node != memory.number) continue;
      probes.push_back({{{&measures::core_bandwidth, {node}}},
                        8,
                        std::bind_front(&Maze::bandwidth, maze, std::vector{cpus.front()})});
    }
  }
}

}  // namespace anear::command
