#include "support/polling.hpp"

#include <anear/anear.h>

namespace anear::test {
namespace {

constexpr std::int64_t millisecond = 1'000'000;
constexpr std::int64_t hour = 3'600'000 * millisecond;

/// What a task's function and its release leave behind.
struct Probe {
  static int call(void* self) {
    ++static_cast<Probe*>(self)->calls;
    return static_cast<Probe*>(self)->returns;
  }
  static void release(void* self) { ++static_cast<Probe*>(self)->releases; }

  int returns = 0;
  std::atomic<int> calls = 0;
  std::atomic<int> releases = 0;
};

anear_task_options sized(anear_task_options options) {
  options.size = sizeof options;
  return options;
}

/// Waits, and releases.
int result_of(anear_future* future) {
  int result = -1;
  EXPECT_EQ(anear_wait(future, ANEAR_FOREVER, &result), ANEAR_OK);
  EXPECT_EQ(anear_release(future), ANEAR_OK);
  return result;
}

class CHost : public testing::Test {
 protected:
  explicit CHost(anear_options options = {.workers = 2}) {
    options.size = sizeof options;
    options.context = &errors;
    options.on_error = [](void* log, const anear_error* error) {
      static_cast<Log<std::string>*>(log)->add(std::string(error->name) + ":" + std::to_string(error->result));
    };
    EXPECT_EQ(anear_create(&options, &runtime, nullptr, 0), ANEAR_OK);
  }
  ~CHost() override { EXPECT_EQ(anear_destroy(runtime), ANEAR_OK); }

  anear_future* submit(anear_function function, void* argument, anear_task_options options = {}) {
    anear_future* future = nullptr;
    options = sized(options);
    EXPECT_EQ(anear_submit(runtime, function, argument, &options, &future), ANEAR_OK);
    return future;
  }

  int post(anear_task_options options) {
    options = sized(options);
    return anear_submit(runtime, Probe::call, &probe, &options, nullptr);
  }

  [[nodiscard]] std::string last_error() const {
    std::array<char, 256> text{};
    EXPECT_EQ(anear_last_error(runtime, text.data(), text.size()), ANEAR_OK);
    return text.data();
  }

  Probe probe;
  Log<std::string> errors;
  anear_runtime* runtime = nullptr;
};

class CHostWithoutThreads : public CHost {
 protected:
  CHostWithoutThreads() : CHost({.queue_depth = 4, .flags = ANEAR_RUNTIME_NO_THREADS}) {}
};

TEST(CInterface, HasTheCodesOfCpp) {
  for (const auto& [code, errc] : {std::pair{ANEAR_QUEUE_FULL, Errc::queue_full},
                                   {ANEAR_DEADLINE_EXPIRED, Errc::deadline_expired},
                                   {ANEAR_SPAWN_FAILED, Errc::spawn_failed},
                                   {ANEAR_STEAL_TIMEOUT, Errc::steal_timeout},
                                   {ANEAR_SHUTTING_DOWN, Errc::shutting_down},
                                   {ANEAR_SHED, Errc::shed},
                                   {ANEAR_DEADLINE_UNREACHABLE, Errc::deadline_unreachable},
                                   {ANEAR_CANCELLED, Errc::cancelled},
                                   {ANEAR_TIMED_OUT, Errc::timed_out},
                                   {ANEAR_TASK_FAILED, Errc::task_failed},
                                   {ANEAR_INVALID_OPTION, Errc::invalid_option},
                                   {ANEAR_NOT_IN_TASK, Errc::not_in_task},
                                   {ANEAR_WOULD_DEADLOCK, Errc::would_deadlock},
                                   {ANEAR_TOO_MANY_DEFERRED, Errc::too_many_deferred},
                                   {ANEAR_FORKED, Errc::forked},
                                   {ANEAR_TOO_MANY_COMPLETIONS, Errc::too_many_completions}}) {
    EXPECT_EQ("E" + std::to_string(code) + " " + anear_describe(code), make_error_code(errc).message());
  }
  EXPECT_STREQ(anear_describe(ENOMEM), "Cannot allocate memory");
  EXPECT_STREQ(anear_describe(-5), "unknown error");
  EXPECT_THAT(anear_version(), testing::MatchesRegex("[0-9]+\\.[0-9]+\\.[0-9]+"));
}

TEST(CInterface, KeepsItsLayout) {
  EXPECT_EQ(offsetof(anear_options, context), 112U);
  EXPECT_EQ(offsetof(anear_task_options, tag), 104U);
  EXPECT_EQ(offsetof(anear_stats, latency_p99_ns), 168U);
  EXPECT_EQ(sizeof(anear_completion), 16U);
}

TEST(CInterface, NamesWhatIsWrongWithTheOptions) {
  for (const auto& [options, cause] :
       {std::pair<anear_options, const char*>{{}, "size is 0: set it to sizeof(anear_options)"},
        {{.size = sizeof(anear_options), .workers = 5000}, "workers is 5000"},
        {{.size = sizeof(anear_options), .cpus = "x"}, "cpus"},
        {{.size = sizeof(anear_options), .pinning = 256}, "pinning is out of range"},
        {{.size = sizeof(anear_options), .order = -1}, "order is out of range"},
        {{.size = sizeof(anear_options), .flags = 64}, "flags has a bit"},
        {{.size = sizeof(anear_options), .flags = ANEAR_TASK_BLOCKING}, "use the names ANEAR_RUNTIME_"}}) {
    anear_runtime* runtime = nullptr;
    std::array<char, 200> message{};
    EXPECT_EQ(anear_create(&options, &runtime, message.data(), message.size()), ANEAR_INVALID_OPTION);
    EXPECT_THAT(message.data(), HasSubstr(cause));
    EXPECT_EQ(runtime, nullptr);
    EXPECT_EQ(anear_create(&options, &runtime, message.data(), 4), ANEAR_INVALID_OPTION);
    EXPECT_EQ(std::string_view(message.data()).size(), 3U);
  }
}

TEST_F(CHost, GetsACodeForEveryNull) {
  anear_completions* queue = nullptr;
  ASSERT_EQ(anear_completions_create(1, &queue), ANEAR_OK);
  std::array<char, 8> text{};
  anear_completion entry{};
  std::size_t count = 0;
  int number = 0;
  const std::array codes{anear_create(nullptr, nullptr, nullptr, 0),
                         anear_destroy(nullptr),
                         anear_wait_idle(nullptr, 0),
                         anear_shutdown(nullptr, 0),
                         anear_last_error(nullptr, text.data(), 8),
                         anear_last_error(runtime, nullptr, 8),
                         anear_losses(nullptr, text.data(), 8),
                         anear_losses(runtime, nullptr, 8),
                         anear_run_one(nullptr, 0),
                         anear_run_until_idle(nullptr),
                         anear_descriptor(nullptr, &number),
                         anear_descriptor(runtime, nullptr),
                         anear_submit(nullptr, Probe::call, nullptr, nullptr, nullptr),
                         anear_submit(runtime, nullptr, nullptr, nullptr, nullptr),
                         anear_after(runtime, 1, nullptr, nullptr, nullptr, nullptr),
                         anear_every(runtime, hour, nullptr, nullptr, nullptr, nullptr),
                         anear_wait(nullptr, 0, &number),
                         anear_cancel(nullptr),
                         anear_release(nullptr),
                         anear_explain(runtime, nullptr, text.data(), 8),
                         anear_parallel_for(runtime, 0, 1, 0, nullptr, nullptr, nullptr),
                         anear_completions_create(1, nullptr),
                         anear_completions_destroy(nullptr),
                         anear_completions_descriptor(nullptr, &number),
                         anear_completions_descriptor(queue, nullptr),
                         anear_completions_take(nullptr, &entry, 1, &count),
                         anear_completions_take(queue, nullptr, 1, &count),
                         anear_completions_take(queue, &entry, 1, nullptr),
                         anear_read_stats(runtime, nullptr),
                         anear_shutdown(runtime, -1)};
  EXPECT_THAT(codes, Each(ANEAR_INVALID_OPTION));
  EXPECT_THAT((std::array{anear_check_stop(), anear_yield(), anear_where(nullptr, nullptr)}), Each(ANEAR_NOT_IN_TASK));
  anear_completions_destroy(queue);
}

TEST_F(CHost, LearnsWhatIsWrongWithATask) {
  const std::string long_name(200, 'n');
  for (const auto& [options, cause] :
       {std::pair<anear_task_options, const char*>{{.priority = 3}, "priority is out of range"},
        {{.priority = INT32_MIN}, "priority is out of range"},
        {{.place = 4}, "place is out of range"},
        {{.place = ANEAR_PLACE_ONLY_NODE, .node = 999}, "node 999, which is absent"},
        {{.place = ANEAR_PLACE_ONLY_NODE, .node = std::uint64_t{1} << 32}, "node is out of range"},
        {{.deadline_ns = 1, .deadline_at_ns = 1}, "choose one"},
        {{.wait_for_room_ns = -1}, "wait_for_room_ns is negative"},
        {{.name = long_name.c_str()}, "name has 200 bytes"},
        {{.flags = 1 << 18}, "flags has a bit"},
        {{.flags = ANEAR_RUNTIME_SPIN}, "use the names ANEAR_TASK_"}}) {
    EXPECT_EQ(post(options), ANEAR_INVALID_OPTION);
    EXPECT_THAT(last_error(), HasSubstr(cause));
  }
}

TEST_F(CHost, MayComeFromALaterReleaseIfItSetsNothingNew) {
  struct {
    anear_task_options known;
    std::uint64_t later;
  } options{{.size = sizeof options}, 0};
  EXPECT_EQ(anear_submit(runtime, Probe::call, &probe, &options.known, nullptr), ANEAR_OK);
  options.later = 1;
  EXPECT_EQ(anear_submit(runtime, Probe::call, &probe, &options.known, nullptr), ANEAR_INVALID_OPTION);
  EXPECT_THAT(last_error(), HasSubstr("upgrade the library"));

  struct {
    anear_stats known;
    std::uint64_t later;
  } stats{{.size = sizeof stats}, 7};
  EXPECT_EQ(anear_wait_idle(runtime, ANEAR_FOREVER), ANEAR_OK);
  EXPECT_EQ(anear_read_stats(runtime, &stats.known), ANEAR_OK);
  EXPECT_THAT((std::array{stats.known.size, stats.known.workers, stats.known.completed, stats.later}),
              ElementsAre(sizeof stats, 2, 1, 0));
  EXPECT_GT(stats.known.latency_p99_ns, 0);
}

TEST_F(CHost, GetsWhatItsFunctionReturnedAsOftenAsItAsks) {
  probe.returns = -3;
  anear_future* const future = submit(Probe::call, &probe);
  int result = 0;
  EXPECT_EQ(anear_wait(future, ANEAR_FOREVER, &result), ANEAR_OK);
  EXPECT_EQ(result, -3);
  EXPECT_EQ(result_of(future), -3);
  EXPECT_EQ(result_of(submit([](void*) -> int { throw_boom(); }, nullptr)), ANEAR_TASK_FAILED);
  EXPECT_EQ(post({.name = "unwatched"}), ANEAR_OK);
  EXPECT_EQ(anear_wait_idle(runtime, ANEAR_FOREVER), ANEAR_OK);
  EXPECT_THAT(errors.values(), ElementsAre("unwatched:-3"));
}

TEST_F(CHost, MayPassOnTheTimeoutOfAnInnerWait) {
  probe.returns = ANEAR_TIMED_OUT;
  EXPECT_EQ(result_of(submit(Probe::call, &probe)), ANEAR_TIMED_OUT);
}

TEST_F(CHost, CanStopARunningTask) {
  Latch started;
  const auto spin = [](void* latch) {
    static_cast<Latch*>(latch)->count_down();
    eventually([] { return anear_check_stop() != ANEAR_OK; });
    return anear_check_stop();
  };
  anear_future* const future = submit(spin, &started);
  started.wait();
  EXPECT_EQ(anear_wait(future, millisecond, nullptr), ANEAR_TIMED_OUT);
  EXPECT_EQ(anear_cancel(future), ANEAR_OK);
  EXPECT_EQ(result_of(future), ANEAR_CANCELLED);
  EXPECT_EQ(result_of(submit(spin, &started, {.deadline_ns = 20 * millisecond})), ANEAR_DEADLINE_EXPIRED);
  EXPECT_EQ(result_of(submit(spin, &started, {.timeout_ns = millisecond})), ANEAR_TIMED_OUT);
  EXPECT_EQ(anear_wait_idle(runtime, ANEAR_FOREVER), ANEAR_OK);
}

TEST_F(CHost, CannotBeDestroyedByItsOwnTask) {
  EXPECT_EQ(result_of(submit([](void* own) { return anear_destroy(static_cast<anear_runtime*>(own)); }, runtime)),
            ANEAR_WOULD_DEADLOCK);
}

TEST_F(CHost, PlacesTasks) {
  std::pair<std::size_t, unsigned> place;
  const auto look = [](void* out) {
    auto& [worker, node] = *static_cast<decltype(place)*>(out);
    return anear_where(&worker, &node);
  };
  const unsigned node = Topology::discover().plan({.workers = 2}).workers.back().node;
  EXPECT_EQ(result_of(submit(look, &place, {.place = ANEAR_PLACE_ONLY_NODE, .node = node})), ANEAR_OK);
  EXPECT_THAT(place, testing::Pair(testing::Lt(2), node));
  EXPECT_EQ(result_of(submit(look, &place, {.flags = ANEAR_TASK_BLOCKING})), ANEAR_OK);
  EXPECT_EQ(place.first, 2U);
}

TEST_F(CHost, HasTimers) {
  const anear_task_options options = sized({.release = Probe::release});
  anear_future* future = nullptr;
  const auto start = std::chrono::steady_clock::now();
  ASSERT_EQ(anear_after(runtime, 5 * millisecond, Probe::call, &probe, &options, &future), ANEAR_OK);
  EXPECT_EQ(result_of(future), ANEAR_OK);
  EXPECT_GE(std::chrono::steady_clock::now() - start, 5ms);
  ASSERT_EQ(anear_every(runtime, millisecond, Probe::call, &probe, &options, &future), ANEAR_OK);
  EXPECT_TRUE(eventually([&] { return probe.calls > 4; }));
  EXPECT_EQ(probe.releases, 1);
  anear_cancel(future);
  EXPECT_EQ(result_of(future), ANEAR_CANCELLED);
  EXPECT_EQ(probe.releases, 2);
  EXPECT_EQ(anear_every(runtime, 0, Probe::call, &probe, &options, nullptr), ANEAR_INVALID_OPTION);
  EXPECT_EQ(anear_every(runtime, hour, Probe::call, &probe, &options, nullptr), ANEAR_OK);
  EXPECT_EQ(anear_shutdown(runtime, ANEAR_FOREVER), ANEAR_OK);
  EXPECT_EQ(probe.releases, 3);
  EXPECT_EQ(post({}), ANEAR_SHUTTING_DOWN);
}

TEST_F(CHost, LoopsFromOutsideAndStopsAtAFailure) {
  std::vector<char> visits(100'000);
  const auto visit = [](void* data, std::uint64_t begin, std::uint64_t end) {
    for (char& count : std::span(static_cast<char*>(data) + begin, end - begin)) ++count;
    return 0;
  };
  EXPECT_EQ(anear_parallel_for(runtime, 0, visits.size(), 0, visit, visits.data(), nullptr), ANEAR_OK);
  EXPECT_THAT(visits, Each(1));
  const auto fail_at_five = [](void*, std::uint64_t begin, std::uint64_t) { return begin == 5 ? 99 : 0; };
  EXPECT_EQ(anear_parallel_for(runtime, 0, UINT32_MAX, 1, fail_at_five, nullptr, nullptr), 99);
  const anear_task_options late = sized({.deadline_ns = -1});
  EXPECT_EQ(anear_parallel_for(runtime, 0, 1, 0, fail_at_five, nullptr, &late), ANEAR_DEADLINE_EXPIRED);
}

TEST_F(CHostWithoutThreads, OrdersByPriorityAndDeadline) {
  std::string order;
  const auto add = [&]<char Letter>(anear_task_options options) {
    anear_release(submit([](void* out) { return *static_cast<std::string*>(out) += Letter, 0; }, &order, options));
  };
  add.operator()<'d'>({.priority = ANEAR_PRIORITY_LOW});
  add.operator()<'c'>({});
  add.operator()<'b'>({.deadline_at_ns = (std::chrono::steady_clock::now() + 1h).time_since_epoch().count()});
  add.operator()<'a'>({.priority = ANEAR_PRIORITY_CRITICAL});
  int descriptor = -1;
  EXPECT_EQ(anear_descriptor(runtime, &descriptor), ANEAR_OK);
  EXPECT_TRUE(is_readable(descriptor));
  EXPECT_EQ(anear_run_until_idle(runtime), ANEAR_OK);
  EXPECT_EQ(order, "abcd");
  EXPECT_EQ(anear_run_one(runtime, 0), ANEAR_STEAL_TIMEOUT);
}

TEST_F(CHostWithoutThreads, ReleasesEachAcceptedArgumentOnce) {
  anear_future* const cancelled = submit(Probe::call, &probe, {.release = Probe::release});
  std::array<char, 200> text{};
  EXPECT_EQ(anear_explain(runtime, cancelled, text.data(), text.size()), ANEAR_OK);
  EXPECT_THAT(text.data(), HasSubstr("is queued"));
  anear_cancel(cancelled);
  EXPECT_EQ(probe.releases, 1);
  EXPECT_EQ(result_of(cancelled), ANEAR_CANCELLED);
  for (int task = 0; task < 4; ++task) EXPECT_EQ(post({.release = Probe::release}), ANEAR_OK);
  EXPECT_EQ(post({.release = Probe::release}), ANEAR_QUEUE_FULL);
  EXPECT_EQ(post({.priority = ANEAR_PRIORITY_LOW, .release = Probe::release}), ANEAR_SHED);
  anear_run_until_idle(runtime);
  EXPECT_EQ(probe.calls, 4);
  EXPECT_EQ(probe.releases, 5);
}

TEST_F(CHostWithoutThreads, HearsOfEndingsThroughAQueue) {
  anear_completions* queue = nullptr;
  ASSERT_EQ(anear_completions_create(70, &queue), ANEAR_OK);
  EXPECT_EQ(post({.deadline_ns = -1, .completions = queue}), ANEAR_DEADLINE_EXPIRED);
  for (std::uint64_t tag = 0; tag < 70; ++tag) {
    probe.returns = tag == 69 ? 42 : 0;
    EXPECT_EQ(post({.completions = queue, .tag = tag}), ANEAR_OK);
    anear_run_until_idle(runtime);
  }
  EXPECT_EQ(post({.completions = queue}), ANEAR_TOO_MANY_COMPLETIONS);
  int descriptor = -1;
  EXPECT_EQ(anear_completions_descriptor(queue, &descriptor), ANEAR_OK);
  std::array<anear_completion, 64> entries{};
  std::size_t count = 0;
  for (const std::size_t expected : {64U, 6U}) {
    EXPECT_TRUE(is_readable(descriptor));
    EXPECT_EQ(anear_completions_take(queue, entries.data(), entries.size(), &count), ANEAR_OK);
    EXPECT_EQ(count, expected);
  }
  EXPECT_THAT(entries[4], testing::FieldsAre(68, ANEAR_OK, 0));
  EXPECT_THAT(entries[5], testing::FieldsAre(69, 42, 0));
  EXPECT_FALSE(is_readable(descriptor));
  EXPECT_THAT(errors.values(), testing::IsEmpty());
  EXPECT_EQ(anear_completions_destroy(queue), ANEAR_OK);
}

}  // namespace
}  // namespace anear::test
