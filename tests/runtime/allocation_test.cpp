// Counts every heap allocation of the process, by standing in for malloc.
#include "support/support.hpp"

#include <sys/resource.h>

namespace {
constinit std::atomic<long> allocations{0};  // NOLINT(*-avoid-non-const-global-variables)
}

// NOLINTBEGIN(bugprone-reserved-identifier,readability-*): glibc's names
extern "C" {
void* __libc_malloc(std::size_t);
void* __libc_calloc(std::size_t, std::size_t);
void* __libc_realloc(void*, std::size_t);
void* __libc_memalign(std::size_t, std::size_t);

void* malloc(std::size_t size) noexcept { return ++allocations, __libc_malloc(size); }
void* calloc(std::size_t count, std::size_t size) noexcept { return ++allocations, __libc_calloc(count, size); }
void* realloc(void* old, std::size_t size) noexcept { return ++allocations, __libc_realloc(old, size); }
void* aligned_alloc(std::size_t alignment, std::size_t size) noexcept {
  return ++allocations, __libc_memalign(alignment, size);
}
}
// NOLINTEND(bugprone-reserved-identifier,readability-*)

namespace anear::test {
namespace {

/// Ten tasks by every route, and two refusals.
void exercise(Runtime& runtime, unsigned round) {
  const auto largest = [ballast = std::array<char, 48>{}] { return ballast; };
  static_assert(sizeof largest == 48);
  const Duration room = patience;
  runtime.post(largest, {.wait_for_room = room}).value();
  runtime.post(largest, {.deadline = 1h + round * 7919 % 1000 * 1s, .name = "a name too long for a short string"})
      .value();
  runtime.post(largest, {.priority = Priority::high, .place = only_node(round % 2)}).value();
  runtime.post(largest, {.priority = Priority::low, .place = prefer_node(round % 2)}).value();
  runtime.submit(largest)->on_done([](std::error_code) {});
  runtime.submit(largest).value();
  auto parent = runtime.submit([&] {
    runtime.post(largest).value();
    runtime.submit(largest)->get();
    runtime.run(largest);
    join(nothing, nothing, nothing);
    scope([](Scope& children) { children.spawn(nothing), children.spawn(nothing); });
  });
  if (round % 100 == 0) parent->get();
  EXPECT_FALSE(runtime.post(largest, {.deadline = -1s}));
  EXPECT_FALSE(runtime.submit(largest, {.deadline = 1ms, .cost = 1s}));
}

class Allocations : public testing::TestWithParam<Execution> {};
INSTANTIATE_TEST_SUITE_P(Execution, Allocations, testing::Values(Execution::threads, Execution::caller));

TEST_P(Allocations, AMillionWarmTasksMakeNone) {
  Options options = on_machine("node:2 pu:1");
  options.execution = GetParam();
  Runtime runtime(options);
  const auto run_rounds = [&](unsigned count) {
    const long before = allocations;
    for (unsigned round = 0; round < count; ++round) {
      exercise(runtime, round);
      if (round % 1000 == 0) runtime.wait_idle().value();
    }
    runtime.wait_idle().value();
    return allocations - before;
  };
  run_rounds(1000);
  EXPECT_EQ(run_rounds(100'000), 0);
  EXPECT_EQ(runtime.stats().completed, 1'010'000U);
}

TEST(Allocation, NoneIsMadeForTimeoutsGroupsOrCancelling) {
  Runtime runtime({.workers = 2, .promote_after = 10us});
  const Group group = runtime.group({.shares = 1, .max_running = 1}).value();
  const auto run_rounds = [&](int count) {
    const long before = allocations;
    for (int round = 0; round < count; ++round) {
      runtime.submit(nothing, {.timeout = 1h})->cancel();
      runtime.post(nothing, {.timeout = 1h, .group = group}).value();
      if (round % 500 == 0) runtime.wait_idle().value();
    }
    runtime.wait_idle().value();
    return allocations - before;
  };
  run_rounds(5000);
  EXPECT_EQ(run_rounds(50'000), 0);
}

TEST(Allocation, NoneIsMadeForTheFirstPromotionInAGroup) {
  const auto clock = std::make_shared<ManualClock>();
  Options options = simulated(clock);
  options.promote_after = 1ms;
  Runtime runtime(options);
  const Group group = runtime.group({.shares = 1}).value();
  bool has_run = false;
  runtime.post([&] { has_run = true; }, {.priority = Priority::low, .group = group}).value();
  Future<bool> was_overtaken = runtime.submit([&] { return has_run; }).value();

  const long before = allocations;
  clock->advance(1ms);
  runtime.run_until_idle();
  EXPECT_EQ(allocations - before, 0);
  EXPECT_TRUE(was_overtaken.get());
}

struct Spent {
  long allocations;
  long page_faults;
};

/// Fills the queue of a new runtime with tasks of the most slots, and runs them.
Spent spent_on_a_first_flood(bool preallocate) {
  Runtime runtime({.workers = 2, .queue_depth = 20'000, .preallocate = preallocate});
  CompletionQueue completions(20'000);
  Timer timer(runtime, nothing);
  const auto spent = [] {
    rusage usage{};
    getrusage(RUSAGE_SELF, &usage);
    return Spent{allocations, usage.ru_minflt};
  };
  const auto task = [] {
    std::array<volatile char, 100'000> deep_stack;
    for (std::size_t at = 0; at < deep_stack.size(); at += 4096) deep_stack[at] = 1;
    join(nothing, nothing);
    scope([](Scope& children) { children.spawn(nothing); });
    parallel_for(0, 100, [](int) {});
  };
  static_assert(fits_inline<decltype(task)>);
  runtime.pause();
  const Spent before = spent();
  for (int tag = 0; tag < 20'000; ++tag) {
    completions.submit(runtime, 0, task, {.deadline = 1h + tag * 7919 % 1000 * 1s, .timeout = 1h, .name = "flood"})
        .value();
  }
  runtime.resume();
  runtime.wait_idle().value();
  timer.set(0s).value();
  runtime.after(1us, nothing)->get();
  const Spent after = spent();
  EXPECT_THAT(runtime.status().losses, testing::IsEmpty());
  return {after.allocations - before.allocations, after.page_faults - before.page_faults};
}

TEST(Preallocation, LeavesNoAllocationAndNoFaultOfItsOwnForLater) {
  EXPECT_GT(spent_on_a_first_flood(false).page_faults, 1000);  // this also brings in the code
  const Spent spent = spent_on_a_first_flood(true);
  EXPECT_EQ(spent.allocations, 0);
  EXPECT_LT(spent.page_faults, 10);
}

TEST(Preallocation, SaysWhenItIsOutgrown) {
  Runtime runtime({.workers = 1, .queue_depth = 16, .preallocate = true});
  std::vector<Future<void>> held(20'000);
  for (Future<void>& future : held) future = runtime.submit(nothing, {.wait_for_room = patience}).value();
  EXPECT_THAT(runtime.status().losses, ElementsAre(testing::Field(&Loss::feature, "preallocation")));
}

TEST(FitsInline, TellsWhichCallablesAllocate) {
  Runtime runtime({.workers = 1, .preallocate = true});
  const auto check = [&]<typename F>(F callable) {
    const long before = allocations;
    runtime.submit(callable)->wait();
    EXPECT_EQ(allocations == before, fits_inline<F>);
    return fits_inline<F>;
  };
  EXPECT_TRUE(check([ballast = std::array<char, 48>{}] { return ballast; }));
  EXPECT_TRUE(check(nothing));
  EXPECT_FALSE(check([ballast = std::array<char, 49>{}] { return ballast[0]; }));
  EXPECT_FALSE(check([] { return std::array<char, 49>{}; }));
  EXPECT_FALSE(check([](const std::stop_token&) {}));
  EXPECT_FALSE(check([]() -> Task<> { co_return; }));
}

TEST(Allocation, OfALargerCallableIsCounted) {
  Runtime runtime({.workers = 1});
  runtime.run(nothing);
  const long before = allocations;
  runtime.submit([ballast = std::array<char, 49>{}] { return ballast[0]; })->get();
  EXPECT_EQ(allocations - before, 1);
}

}  // namespace
}  // namespace anear::test
