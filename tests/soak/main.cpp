// Mixes every feature at random, and checks that nothing is lost, doubled or leaked. One runtime lives throughout, and
// takes turns with others that last for a round. A seed replays the choices, though not the interleaving.
#include "process.hpp"
#include "require.hpp"
#include "round.hpp"
#include "watchdog.hpp"

#include <getopt.h>
#include <malloc.h>
#include <sys/resource.h>
#include <unistd.h>

#include <array>
#include <fstream>
#include <iostream>

namespace anear::soak {
namespace {

using Clock = std::chrono::steady_clock;

struct Settings {
  std::uint64_t seed = 1;
  std::chrono::seconds length{10};  ///< at least, as are the tasks
  std::int64_t tasks = 0;
  Machine machine = Machine::synthetic;
};

double resident_mebibytes() {
  malloc_trim(0);
  double pages = 0;
  std::ifstream("/proc/self/statm") >> pages >> pages;
  return pages * getpagesize() / (1 << 20);
}

/// Pools grow to their high-water marks, so the first half of the run does not count.
void check_memory_is_flat(const std::vector<double>& resident) {
  const auto least_of_quarter = [&](std::size_t quarter) {
    const std::size_t size = resident.size() / 4;
    return std::ranges::min(std::span(resident).subspan(quarter * size, size));
  };
  if (resident.size() < 40) return;
  std::cout << "resident MiB by quarter:";
  for (std::size_t quarter = 0; quarter < 4; ++quarter) std::cout << ' ' << least_of_quarter(quarter);
  std::cout << '\n';
#ifdef NDEBUG  // a sanitizer holds on to freed memory
  require(least_of_quarter(3) <= least_of_quarter(2) + 4, "the memory grows");
#endif
}

void allow_many_descriptors() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

void soak(const Settings& settings) {
  std::cout << std::unitbuf;
  Watchdog watchdog(3 * patience);
  Dice dice(settings.seed);
  const Machine machine = settings.machine;
  Site resident(dice, machine, Execution::threads);
  const std::size_t own_threads = threads().size();
  // It opens two for each worker and two for each node, when they first do I/O. An extra worker may add a node.
  const std::size_t nodes = resident.options.topology ? resident.options.topology->nodes().size() : 0;
  const std::size_t most_descriptors = descriptors() + 2 * (resident.options.workers.value_or(0) + nodes);
  std::vector<double> memory;
  std::int64_t passing_tasks = 0;
  const Clock::time_point start = Clock::now();
  for (auto next_report = start + 1min;
       Clock::now() < start + settings.length || resident.accepted() + passing_tasks < settings.tasks;) {
    watchdog.feed();
    Dice own = dice.split();
    play_round(resident, own, own.up_to(200ms), Finale::rest);
    const std::size_t held = descriptors();
    require(held <= most_descriptors, "descriptors leak");
    for (int left = 3; left > 0; --left) {
      Site passing(own, machine, own.one_in(8) ? Execution::caller : Execution::threads);
      play_round(passing, own, own.up_to(own.pick({10ms, 200ms})),
                 own.pick({Finale::rest, Finale::drain, Finale::abort, Finale::destruction}));
      passing_tasks += passing.accepted();
    }
    require(descriptors() == held, "a runtime left descriptors behind");
    require(eventually([&] { return threads().size() == own_threads; }), "threads leak");
    memory.push_back(resident_mebibytes());
    if (Clock::now() < next_report) continue;
    next_report += 1min;
    std::cout << resident.accepted() + passing_tasks << " tasks, " << memory.back() << " MiB\n";
  }
  std::cout << resident.accepted() + passing_tasks << " tasks on " << 3 * memory.size() + 1 << " runtimes\n";
  check_memory_is_flat(memory);
}

Settings read_settings(int count, char** arguments) {
  const std::array<option, 5> options{{{"seed", required_argument, nullptr, 'e'},
                                       {"seconds", required_argument, nullptr, 's'},
                                       {"tasks", required_argument, nullptr, 't'},
                                       {"real-machine", no_argument, nullptr, 'r'},
                                       {}}};
  Settings settings;
  // NOLINTNEXTLINE(concurrency-mt-unsafe): there is no other thread yet
  for (int key = 0; (key = getopt_long(count, arguments, "", options.data(), nullptr)) != -1;) {
    switch (key) {
      case 'e': settings.seed = std::stoull(optarg); break;
      case 's': settings.length = std::chrono::seconds(std::stoll(optarg)); break;
      case 't': settings.tasks = std::stoll(optarg); break;
      case 'r': settings.machine = Machine::real; break;
      default: throw std::invalid_argument("usage: soak [--seed N] [--seconds N] [--tasks N] [--real-machine]");
    }
  }
  return settings;
}

}  // namespace
}  // namespace anear::soak

int main(int argc, char** argv) try {
  anear::soak::allow_many_descriptors();
  anear::soak::soak(anear::soak::read_settings(argc, argv));
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "soak: %s\n", error.what());
  return 1;
}
