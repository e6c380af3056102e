// What a user might do. A step that returns has checked its answer.
#include "trial.hpp"

#include <gtest/gtest.h>
#include <sys/mman.h>

#include <array>
#include <numeric>
#include <sstream>

namespace anear::faults {
namespace {

/// Too large for a task's slot, both as a capture and as a value.
struct Bulk {
  soak::Presence witness;
  std::array<int, 40> numbers{42};
};

auto answer(Trial& trial) {
  return [bulk = Bulk{trial.witness()}]() mutable { return Bulk{std::move(bulk)}; };
}

void await_answer(Result<Future<Bulk>> future) { require(future->get().numbers[0] == 42, "a task gave a wrong value"); }

void on_two_nodes(Options& options) { options.topology = Topology::synthetic("node:2 core:1 pu:1"); }

void with_deep_queue(Options& options) { options.queue_depth = 1 << 14; }

void start_and_stop(Trial& trial) {
  trial.step([&] {
    trial.start();
    await_answer(trial.runtime().submit(answer(trial)));
  });
  trial.stop();
}

void submit(Trial& trial) {
  Runtime& runtime = trial.runtime();
  trial.step([&] { await_answer(runtime.submit(answer(trial), {.deadline = 1h, .timeout = 1h, .name = "named"})); });
  trial.step([&] { runtime.post(answer(trial), {.place = only_node(1)}).value(); });
  trial.step([&] { runtime.run([witness = trial.witness()](const std::stop_token& /*token*/) {}); });
  trial.step([&] {
    Future<Bulk> future = runtime.submit(answer(trial)).value();
    future.on_done([bulk = Bulk{trial.witness()}](std::error_code /*code*/) {});
    future.get();
  });
  trial.step([&] {
    CompletionQueue completions(1);
    await_answer(completions.submit(runtime, 7, answer(trial)));
    std::array<CompletionQueue::Entry, 1> room;
    require(soak::eventually([&] { return !completions.take(room).empty(); }), "an ending was not delivered");
  });
}

/// So many at once that the pool of slots has to grow.
void hold_many(Trial& trial) {
  trial.step([&] {
    std::vector<Future<void>> futures(10'000);
    for (Future<void>& future : futures) {
      const TaskOptions options{.timeout = 1h, .name = "named", .wait_for_room = 1h};
      future = trial.runtime().submit([witness = trial.witness()] {}, options).value();
    }
    for (Future<void>& future : futures) future.get();
  });
}

/// A watched task takes a second slot, and the pool may run out at either. `plain` tasks come first, to choose which.
void watch_many(Trial& trial, std::int64_t plain) {
  constexpr std::int64_t watched = 10'000;
  Runtime& runtime = trial.runtime();
  soak::Count runs;
  std::int64_t accepted = 0;
  runtime.pause();
  trial.step([&] {
    CompletionQueue completions(watched);
    for (; accepted < plain + watched; ++accepted) {
      auto task = [&runs, witness = trial.witness()] { runs.add(); };
      (accepted < plain ? runtime.submit(std::move(task)) : completions.submit(runtime, 0, std::move(task))).value();
    }
  });
  runtime.resume();
  require(runtime.wait_idle(soak::patience).has_value(), "a task hangs");
  require(runs == accepted, "a task ran though its submission threw");
}

void defer(Trial& trial) {
  Runtime& runtime = trial.runtime();
  trial.step([&] { await_answer(runtime.after(100us, answer(trial), {.timeout = 1h, .name = "named"})); });
  trial.step([&] { await_answer(runtime.when([left = 2]() mutable { return --left == 0; }, 100us, answer(trial))); });
  trial.step([&] {
    const Event event;
    auto future = runtime.when(event, answer(trial));
    event.set();
    await_answer(std::move(future));
  });
  trial.step([&] {
    auto [promise, kept] = runtime.promise<Bulk>();
    Future<Bulk> first = runtime.submit(answer(trial)).value();
    auto future = runtime.after({first, kept}, answer(trial));
    promise.set_value(Bulk{trial.witness()});
    await_answer(std::move(future));
  });
  trial.step([&] {
    const auto fail_once = [](int& runs, const std::stop_token& /*token*/) {
      if (++runs == 1) throw std::bad_exception();
    };
    runtime.submit(std::bind_front(fail_once, 0), {.retry = {.max_attempts = 3, .backoff = 100us}})->get();
  });
}

void repeat(Trial& trial) {
  soak::Count runs;
  const auto count = [&] { return [&runs, bulk = Bulk{trial.witness()}](const std::stop_token&) { runs.add(); }; };
  const auto await_runs = [&](std::int64_t more) {
    const std::int64_t wanted = runs + more;
    require(soak::eventually([&] { return runs >= wanted || (has_struck() && trial.was_told()); }), "no run came");
  };
  trial.step([&] {
    const Periodic periodic = trial.runtime().every(300us, count(), {.name = "named"}).value();
    await_runs(2);
    periodic.cancel();
    periodic.wait();
  });
  trial.step([&] {
    Timer timer(trial.runtime(), count(), {.name = "a name too long for a short string"});
    runs.add(-runs);
    timer.set(100us).value();
    require(soak::eventually([&] { return runs > 0 || trial.was_told(); }), "a timer did not fire");
  });
  trial.runtime().wait_idle().value();
}

void use_groups(Trial& trial) {
  trial.step([&] {
    const Group group = trial.runtime()
                            .group({.name = "a name too long for a short string",
                                    .shares = 2,
                                    .max_running = 1,
                                    .memory_budget = 1 << 20,
                                    .idle_ttl = 1h,
                                    .breaker = BreakerOptions{}})
                            .value();
    trial.step([&] { await_answer(trial.runtime().submit(answer(trial), {.place = only_node(1), .group = group})); });
    trial.step([&] { await_answer(trial.runtime().after(100us, answer(trial), {.group = group})); });
    trial.step(
        [&] { trial.runtime().run([] { std::pmr::vector<char>(100, this_task::memory()); }, {.group = group}); });
    group.pause().value();
    trial.step([&] { trial.runtime().post(answer(trial), {.group = group}).value(); });
    group.resume().value();
    trial.step([&] { require(!group.stats()->paused, "a group is still paused"); });
    group.close().value();
  });
}

void fork_and_loop(Trial& trial) {
  Runtime& runtime = trial.runtime();
  trial.step([&] {
    soak::Count children;
    runtime.run([&] {
      scope([&](Scope& all) {
        for (int left = 3; left > 0; --left) all.spawn([&, bulk = Bulk{trial.witness()}] { children.add(); });
      });
    });
    require(children == 3, "a child was lost");
  });
  trial.step([&] {
    NodeArray<long> array(runtime, std::size_t{1} << 19, Spread::interleaved());
    WorkerLocal<std::size_t> visited(runtime);
    runtime.run([&] { parallel_for(array, [&](std::span<long> morsel) { visited.local() += morsel.size(); }); });
    require(std::accumulate(visited.begin(), visited.end(), std::size_t{0}) == array.size(), "a morsel was lost");
  });
  trial.step([&] {
    const auto letters = [](int first, int end) { return std::string(static_cast<std::size_t>(end - first), 'x'); };
    const std::string all =
        runtime.run([&] { return parallel_reduce(0, 80, std::string(), letters, std::plus(), {20}); });
    require(all.size() == 80, "a chunk was lost");
  });
}

void use_memory(Trial& trial) {
  for (const std::size_t size : {100U, 70'000U, 5'000'000U}) {
    const auto allocate = [&](NodeMemory* memory) { return std::pmr::vector<char>(size, 'x', memory).back(); };
    trial.step([&] { allocate(trial.runtime().memory(trial.runtime().nodes().front(), Pages::huge)); });
    trial.step([&] { trial.runtime().run([&] { return allocate(this_task::memory()); }); });
  }
  trial.step([&] { trial.runtime().memory(trial.runtime().nodes().front())->trim(); });
}

Task<int> later(Bulk bulk, Duration delay) {
  co_await sleep_for(delay);
  co_return bulk.numbers[0];
}

Task<int> race(Trial& trial) {
  std::vector<Task<int>> parts(2);
  for (Task<int>& part : parts) part = later({trial.witness()}, 100us);
  const std::vector<int> all = co_await when_all(parts);
  auto any = when_any(shield(later({trial.witness()}, 100us)), later({trial.witness()}, 1h));
  const auto first = co_await any;
  auto limited = with_timeout(100us, later({trial.witness()}, 1h));
  const Result<int> none = co_await limited;
  require(first.index() == 0 && none.error() == Errc::timed_out, "the wrong await won");
  co_return all[0] + all[1];
}

Task<int> converse(Trial& trial) {
  AsyncMutex mutex;
  const AsyncLock lock = co_await mutex.lock();
  Channel<int> channel(0);
  auto exchange = when_all(channel.send(1), channel.receive());
  const auto exchanged = co_await exchange;
  auto callable = answer(trial);
  const Result<Bulk> called = co_await trial.runtime().call(std::ref(callable));
  Future<Bulk> future = trial.runtime().submit(answer(trial)).value();
  const Bulk awaited = co_await future;
  co_return called->numbers[0] + awaited.numbers[0] + std::get<1>(exchanged).value_or(0);
}

void use_coroutines(Trial& trial) {
  trial.step([&] { require(trial.runtime().run([&] { return race(trial); }) == 84, "an await lost a value"); });
  trial.step([&] { require(trial.runtime().run([&] { return converse(trial); }) == 85, "an await lost a value"); });
}

Task<> write_and_read(Runtime& runtime) {
  const io::File file = io::File::adopt(memfd_create("faults", MFD_CLOEXEC));
  const io::Buffer buffer(runtime, 4096, this_task::node());
  (co_await file.write_all_at(0, "text")).value();
  (co_await file.sync()).value();
  const Result<std::size_t> count = co_await file.read_at(0, buffer);
  require(*count == 4 && *buffer.data() == std::byte{'t'}, "a read gave the wrong bytes");
  (co_await io::File::open("/dev/null")).value();
}

/// It closes the socket even if it fails, so that the peer does not wait for good.
Task<> send_later(io::Socket& given) {
  const io::Socket socket = std::move(given);
  co_await sleep_for(200us);
  (co_await socket.send_all("text")).value();
}

Task<> connect_and_talk() {
  const io::Listener listener = io::Listener::open(io::Address::tcp("127.0.0.1", 0)).value();
  const io::Address address = listener.address().value();
  io::Socket client = (co_await io::Socket::connect(address)).value();
  const io::Socket server = (co_await listener.accept()).value();
  std::array<char, 4> text{};
  auto talk = when_all(server.receive_exact(text), send_later(client));
  const auto talked = co_await talk;
  std::get<0>(talked).value();
  require(text[0] == 't', "a socket changed the bytes");
  std::ignore = io::Socket::pair().value();
}

void use_io(Trial& trial) {
  trial.step([&] { trial.runtime().run([&] { return write_and_read(trial.runtime()); }); });
  trial.step([&] { trial.runtime().run(connect_and_talk); });
}

void drive(Trial& trial) {
  trial.step([&] { std::ignore = trial.runtime().descriptor().value(); });
  trial.step([&] { await_answer(trial.runtime().after(100us, answer(trial))); });
  use_io(trial);
}

void grow(Trial& trial) {
  Runtime& runtime = trial.runtime();
  trial.step([&] { await_answer(runtime.submit(answer(trial), {.blocking = true})); });
  trial.step([&] {
    // The one fixed worker is held until an extra one has come, or has failed to.
    const auto entered = std::make_shared<soak::Count>();
    const auto meet = [&trial, entered] {
      entered->add();
      require(soak::eventually([&] { return *entered == 2 || trial.was_told(); }), "no worker was added");
    };
    runtime.post(meet).value();
    runtime.submit(meet)->get();
  });
}

void observe(Trial& trial) {
  Runtime& runtime = trial.runtime();
  trial.step([&] { runtime.start_trace(); });
  trial.step([&] {
    Future<Bulk> future = runtime.after(1h, answer(trial), {.name = "named"}).value();
    trial.step([&] { require(!runtime.explain(future.id()).empty(), "there was no explanation"); });
    trial.step([&] { require(!runtime.dump().empty(), "there was no dump"); });
    future.cancel();
  });
  trial.step([&] { await_answer(runtime.submit(answer(trial), {.name = "named"})); });
  trial.step([&] {
    std::ostringstream out;
    out.exceptions(std::ios::badbit);
    runtime.write_trace(out);
    require(out.view().ends_with("}\n"), "a trace was cut short");
  });
  runtime.stop_trace();
}

Task<> sleep_until_cancelled(Trial& trial) {
  Task<int> sleep = later({trial.witness()}, 1h);
  try {
    co_await sleep;
  } catch (const Stopped&) {  // NOLINT(bugprone-empty-catch): only a fault is to be reported
  }
}

/// The destructor has to run, to cancel and to join with no memory at all.
void destroy_while_busy(Trial& trial) {
  trial.step([&] {
    trial.start();
    trial.runtime().pause();
    trial.runtime().post(answer(trial)).value();
    trial.runtime().post([&] { return sleep_until_cancelled(trial); }).value();
    trial.runtime().after(1h, answer(trial))->on_done([](std::error_code /*code*/) {});
    std::ignore = trial.runtime().every(1h, answer(trial)).value();
  });
  trial.destroy();
}

std::span<const Scenario> scenarios() {
  static const auto all = std::to_array<Scenario>({
      {"start", start_and_stop,
       [](Options& options) { options.housekeeping_cpus = Topology::discover().limits().affinity; }, true},
      {"start_on_two_nodes", start_and_stop,
       [](Options& options) {
         on_two_nodes(options);
         options.preallocate = true;
         options.threads.stack_size = 256 << 10;
       },
       true},
      {"destruction", destroy_while_busy, [](Options& options) { options.workers = 1; }, true},
      {"submissions", submit, on_two_nodes},
      {"many_slots", hold_many, [](Options& options) { options.promote_after = 1us; }},
      {"many_watched", [](Trial& trial) { watch_many(trial, 0); }, with_deep_queue},
      {"many_watched_after_one", [](Trial& trial) { watch_many(trial, 1); }, with_deep_queue},
      {"conditions", defer},
      {"repetitions", repeat},
      {"groups", use_groups, on_two_nodes},
      {"forks_and_loops", fork_and_loop, on_two_nodes},
      {"node_memory", use_memory},
      {"coroutines", use_coroutines},
      {"io", use_io},
      {"io_without_a_ring", use_io, [](Options& options) { options.io.backend = IoBackend::epoll; }},
      {"caller", drive, [](Options& options) { options.execution = Execution::caller, options.workers = 1; }},
      {"growth", grow,
       [](Options& options) { options.workers = 1, options.max_workers = 2, options.grow_after = 1ms; }},
      {"telemetry", observe,
       [](Options& options) { options.on_event = [](const LogEvent& event) { std::ignore = event.text(); }; }},
  });
  return all;
}

class Faults : public testing::TestWithParam<std::size_t> {};

TEST_P(Faults, EachEndsInACleanErrorOrAReportedFallback) { expect_clean_under_each_fault(scenarios()[GetParam()]); }

INSTANTIATE_TEST_SUITE_P(In, Faults, testing::Range(std::size_t{0}, scenarios().size()),
                         [](const auto& each) { return scenarios()[each.param].name; });

}  // namespace

}  // namespace anear::faults
