#include "support/children.hpp"
#include "support/support.hpp"

#include <anear/remote/process_pool.hpp>

namespace anear::test {
namespace {

using remote::JobFailed;
using remote::ProcessOptions;
using remote::ProcessPool;

auto fails_with(const std::string& text, int signal = 0) {
  return testing::Throws<JobFailed>(testing::AllOf(testing::Property(&JobFailed::what, HasSubstr(text)),
                                                   testing::Property(&JobFailed::signal, signal)));
}

/// Its letter in the kernel's table, or 0 if it is not there.
char state_of_process(pid_t id) {
  std::string line;
  std::getline(std::ifstream("/proc/" + std::to_string(id) + "/stat"), line);
  return line.empty() ? '\0' : line[line.rfind(')') + 2];
}

/// An orphan is init's to reap.
bool has_died(pid_t id) { return state_of_process(id) == '\0' || state_of_process(id) == 'Z'; }

bool all_threads_sleep(pid_t id) {
  const auto sleeps = [](const auto& thread) { return state_of_process(std::stoi(thread.path().filename())) == 'S'; };
  return std::ranges::all_of(std::filesystem::directory_iterator("/proc/" + std::to_string(id) + "/task"), sleeps);
}

/// What the handler "hang" writes.
std::pair<pid_t, pid_t> await_hanging(const std::filesystem::path& file) {
  EXPECT_TRUE(eventually([&] { return std::filesystem::exists(file); }));
  std::pair<pid_t, pid_t> ids;
  std::ifstream(file) >> ids.first >> ids.second;
  std::filesystem::remove(file);
  return ids;
}

/// It kills those that do not.
bool all_die(std::initializer_list<pid_t> ids) {
  if (eventually([&] { return std::ranges::all_of(ids, has_died); })) return true;
  for (const pid_t id : ids) {
    if (!has_died(id)) kill(id, SIGKILL);
  }
  return false;
}

class Processes : public testing::TestWithParam<IoBackend> {
 protected:
  void TearDown() override {
    EXPECT_EQ(waitpid(-1, nullptr, WNOHANG | __WALL), -1) << "a process is left";
    EXPECT_TRUE(runtime.shutdown(patience));
    expect_balanced(runtime);
  }

  ProcessPool pool_of(std::size_t processes, ProcessOptions options = {}) {
    if (options.command.empty()) options.command = {ANEAR_REMOTE_HELPER, "worker", broken.string()};
    options.processes = processes;
    return {runtime, std::move(options)};
  }

  TemporaryFolder folder;
  const std::filesystem::path note = folder.path() / "note";
  const std::filesystem::path broken = folder.path() / "broken";
  Runtime runtime{{.workers = 2, .io = {.backend = GetParam()}}};
};

INSTANTIATE_TEST_SUITE_P(Backends, Processes, testing::Values(IoBackend::automatic, IoBackend::epoll));

TEST_P(Processes, CarryAnyBytesUpToTheLimit) {
  ProcessPool pool = pool_of(1);
  const std::string id = pool.submit("pid", "")->get();
  for (const std::size_t size : {0UL, 1UL, 4088UL, 4089UL, 70'000UL, remote::max_payload}) {
    std::string payload(size, '\0');
    for (std::size_t at = 0; at < size; at += 97) payload[at] = static_cast<char>(at);
    EXPECT_TRUE(pool.submit("echo", payload)->get() == payload) << size;
  }
  EXPECT_EQ(pool.submit("echo", std::string(remote::max_payload + 1, 'x')).error(), Errc::too_large);
  EXPECT_THAT([&] { pool.submit("make", std::to_string(remote::max_payload + 1))->get(); },
              fails_with("limit is 16 MiB"));
  EXPECT_THAT([&] { pool.submit("throw", "bad input")->get(); }, fails_with("bad input"));
  EXPECT_THAT([&] { pool.submit("ecco", "")->get(); },
              fails_with("no handler \"ecco\": use one of \"close\" \"echo\""));
  EXPECT_EQ(pool.submit("pid", "")->get(), id);
}

TEST_P(Processes, FailOnlyTheJobThatCrashes) {
  ProcessPool pool = pool_of(3, {.backoff = 1ms});
  std::vector<Future<std::string>> others;
  for (int job = 0; job < 300; ++job) others.push_back(pool.submit("echo", std::to_string(job)).value());
  EXPECT_THAT([&] { pool.submit("raise", "11", {.priority = Priority::high})->get(); },
              fails_with("signal 11 (SIGSEGV)", SIGSEGV));
  EXPECT_THAT([&] { pool.submit("raise", "6")->get(); }, fails_with("SIGABRT", SIGABRT));
  EXPECT_THAT([&] { pool.submit("exit", "3")->get(); }, fails_with("exited with status 3"));
  EXPECT_THAT([&] { pool.submit("close", "")->get(); }, fails_with("SIGKILL", SIGKILL));
  EXPECT_THAT([&] { pool.submit("scribble", "not a header")->get(); }, fails_with("descriptor 3"));
  for (int job = 0; Future<std::string> & other : others) EXPECT_EQ(other.get(), std::to_string(job++));
}

TEST_P(Processes, AreKilledAndReplacedOnACancellationOrATimeout) {
  ProcessPool pool = pool_of(1, {.backoff = 1h, .max_backoff = 1h});
  for (const Errc code : {Errc::cancelled, Errc::timed_out}) {
    pool.submit("echo", "")->get();
    Future<std::string> job =
        pool.submit("hang", note.string(), {.timeout = code == Errc::timed_out ? 1s : patience}).value();
    const auto [worker, its_child] = await_hanging(note);
    if (code == Errc::cancelled) job.cancel();
    EXPECT_EQ(job.result().error(), code);
    EXPECT_NE(pool.submit("pid", "")->get(), std::to_string(worker));
    EXPECT_EQ(state_of_process(worker), '\0');
    EXPECT_TRUE(eventually([id = its_child] { return has_died(id); }));
  }
}

TEST_P(Processes, ThatDieWhileIdleAreReapedAndCostNoJob) {
  ProcessPool pool = pool_of(1);
  const pid_t first = std::stoi(pool.submit("pid", "")->get());
  kill(first, SIGKILL);
  EXPECT_TRUE(eventually([&] { return state_of_process(first) == '\0'; }));
  EXPECT_NE(std::stoi(pool.submit("pid", "")->get()), first);
}

TEST_P(Processes, OrderAndBoundTheirJobs) {
  ProcessPool pool = pool_of(1, {.max_queued = 4});
  const Future<std::string> holder = pool.submit("hang", note.string()).value();
  await_hanging(note);
  Log<char> order;
  const auto add = [&](char name, const remote::JobOptions& options) {
    pool.submit("echo", "", options)->on_done([&order, name](std::error_code code) {
      order.add(code == Errc::deadline_expired ? '!' : name);
    });
  };
  add('c', {.priority = Priority::low});
  add('b', {});
  add('x', {.deadline = 1ms});
  add('a', {.priority = Priority::high});
  EXPECT_EQ(pool.submit("echo", "").error(), Errc::queue_full);
  EXPECT_EQ(pool.submit("echo", "", {.deadline = -1s}).error(), Errc::deadline_expired);
  EXPECT_EQ(pool.wait_idle(2ms).error(), Errc::timed_out);
  holder.cancel();
  EXPECT_TRUE(pool.wait_idle(patience) && runtime.wait_idle(patience));
  EXPECT_THAT(order.values(), ElementsAre('a', '!', 'b', 'c'));
}

TEST_P(Processes, FinishAJobThatIsLate) {
  ProcessPool pool = pool_of(1);
  EXPECT_TRUE(pool.submit("sleep", "400", {.deadline = 300ms})->result());
  EXPECT_EQ(runtime.stats().late, 1U);
}

TEST_P(Processes, BackOffWhileTheyKeepDying) {
  ProcessPool pool = pool_of(1, {.backoff = 20ms});
  const auto start = std::chrono::steady_clock::now();
  for (int job = 0; job < 5; ++job) EXPECT_EQ(pool.submit("exit", "1")->result().error(), Errc::task_failed);
  EXPECT_GE(std::chrono::steady_clock::now() - start, 20ms + 40ms + 80ms + 160ms);
}

TEST_P(Processes, FailJobsWhileNoneCanStartAndThenRecover) {
  ProcessPool pool = pool_of(1, {.backoff = 1ms, .max_backoff = 10ms});
  folder.write("broken", "");
  EXPECT_EQ(pool.submit("exit", "1")->result().error(), Errc::task_failed);
  for (int job = 0; job < 3; ++job) {
    EXPECT_THAT([&] { pool.submit("echo", "")->get(); }, fails_with("exited with status 7 before it called serve"));
  }
  std::filesystem::remove(broken);
  EXPECT_TRUE(eventually([&] { return pool.submit("echo", "")->result().has_value(); }));
}

TEST_P(Processes, ThatCannotStartAreNamedWithTheCause) {
  const auto start = [&](const ProcessOptions& options) { return [this, options] { pool_of(2, options); }; };
  EXPECT_THAT(start({.command = {"/absent/worker"}}),
              throws(Errc::spawn_failed, "\"/absent/worker\" could not be run (No such file"));
  EXPECT_THAT(start({.command = {"false"}}), throws(Errc::spawn_failed, "exited with status 1 before it called serve"));
  EXPECT_THAT(start({.command = {"sleep", "100"}, .start_timeout = 20ms}), throws(Errc::spawn_failed, "start_timeout"));
  EXPECT_THAT(start({.command = {"sh", "-c", "echo anear:9 >&3; sleep 100"}}),
              throws(Errc::spawn_failed, "another protocol"));
  EXPECT_THAT(start({.command = {""}}), throws(Errc::invalid_option, "command"));
  EXPECT_THAT(start({.memory_limit = 100}), throws(Errc::invalid_option, "memory_limit"));
  EXPECT_THAT([&] { pool_of(0); }, throws(Errc::invalid_option, "processes is 0"));
  EXPECT_THAT([&] { std::ignore = pool_of(1).submit("", ""); }, throws(Errc::invalid_option, "name has 0 bytes"));
  EXPECT_EQ(WEXITSTATUS(Child(ANEAR_REMOTE_HELPER, {"helper", "worker"}).end(0)), 2);
}

#ifdef NDEBUG  // a sanitizer maps terabytes
TEST_P(Processes, KeepToTheirMemoryLimit) {
  ProcessPool pool = pool_of(1, {.memory_limit = 100'000'000});
  EXPECT_THAT([&] { pool.submit("use", "200000000")->get(); }, fails_with("bad_alloc"));
  EXPECT_EQ(pool.submit("use", "50000000")->get(), "x");
}
#endif

TEST(ProcessPools, BindTheirProcessesToTheRuntimesCpus) {
  const std::string cpu = std::to_string(my_cpus().back());
  Runtime runtime({.cpus = cpu});
  ProcessPool pool(runtime, {.command = {ANEAR_REMOTE_HELPER, "worker"}});
  std::ifstream status("/proc/" + pool.submit("pid", "")->get() + "/status");
  EXPECT_THAT(std::string(std::istreambuf_iterator<char>(status), {}), HasSubstr("Cpus_allowed_list:\t" + cpu + "\n"));
}

TEST_P(Processes, InheritNoneOfTheHostsSockets) {
  const int leaky = socket(AF_UNIX, SOCK_STREAM, 0);
  const int high = dup2(leaky, 100);
  ProcessPool pool = pool_of(1);
  EXPECT_EQ(pool.submit("sockets", "")->get(), "1");
  close(leaky);
  close(high);
}

TEST_P(Processes, EndWithTheirPoolEvenFromInsideATask) {
  for (const bool from_a_task : {false, true}) {
    std::optional<ProcessPool> pool(std::in_place, runtime,
                                    ProcessOptions{.command = {ANEAR_REMOTE_HELPER, "worker"}, .processes = 1});
    Future<std::string> running = pool->submit("hang", note.string()).value();
    Future<std::string> queued = pool->submit("echo", "").value();
    const pid_t worker = await_hanging(note).first;
    from_a_task ? runtime.run([&] { pool.reset(); }) : pool.reset();
    EXPECT_EQ(state_of_process(worker), '\0');
    EXPECT_FALSE(running.result());
    EXPECT_EQ(queued.result().error(), Errc::cancelled);
  }
}

TEST_P(Processes, DieWithAHostThatIsKilled) {
  for (const char* job : {"hang", "start"}) {
    Child host(ANEAR_REMOTE_HELPER, {ANEAR_REMOTE_HELPER, "host", job, note.string()});
    const std::pair<pid_t, pid_t> ids = await_hanging(note);
    EXPECT_TRUE(eventually([&] { return state_of_process(ids.first) == 'S'; }));
    host.end(SIGKILL);
    EXPECT_TRUE(all_die({ids.first, ids.second})) << job;
  }
}

TEST_P(Processes, DieWithTheHostThoughNoneOfThemServes) {
  for (const char* script :
       {R"(exec "$0" laggard "$1")", R"("$0" laggard "$1" 3>&-; exit)", R"("$0" worker; "$0" laggard "$1"; exit)",
        R"(exec setsid "$0" laggard "$1")", R"(exec timeout 1h "$0" laggard "$1")"}) {
    Child host(ANEAR_REMOTE_HELPER,
               {ANEAR_REMOTE_HELPER, "end", "sh", "-c", script, ANEAR_REMOTE_HELPER, note.string()});
    const std::pair<pid_t, pid_t> ids = await_hanging(note);
    EXPECT_TRUE(eventually([&] { return all_threads_sleep(host.id()); })) << "the host is still starting it";
    ASSERT_FALSE(has_died(ids.first) || has_died(ids.second));
    host.end(SIGKILL);
    EXPECT_TRUE(all_die({ids.first, ids.second})) << script;
  }
}

TEST_P(Processes, DieWithAHostThatIsKilledAsItSpawnsThem) {
  Child host(ANEAR_REMOTE_HELPER, {ANEAR_REMOTE_HELPER, "stuck", note.string(), "sleep", "1h"});
  const pid_t worker = await_hanging(note).second;
  host.end(SIGKILL);
  EXPECT_TRUE(all_die({worker}));
}

TEST_P(Processes, DieWithTheHostInAGroupThatItNeverTied) {
  const std::filesystem::path spawn_note = folder.path() / "spawn";
  for (const char* script :
       {R"(exec timeout 1h "$0" laggard "$1")", R"(timeout 1h "$0" laggard "$1"; exit)",
        R"(exec setsid -f "$0" laggard "$1")", R"(exec setsid -f "$0" runner "$1" "setsid -w '$0' worker /")",
        // This one is loaded after the host has gone.
        R"(exec setsid sh -c 'echo $$ $$ >"$1.draft"; mv "$1.draft" "$1"
                              while kill -0 $PPID 2>&-; do sleep 0.01; done; exec "$0" laggard "$1"' "$0" "$1")"}) {
    Child host(ANEAR_REMOTE_HELPER, {ANEAR_REMOTE_HELPER, "stuck", spawn_note.string(), "sh", "-c", script,
                                     ANEAR_REMOTE_HELPER, note.string()});
    const pid_t wrapper = await_hanging(spawn_note).second;
    const std::pair<pid_t, pid_t> ids = await_hanging(note);
    ASSERT_FALSE(has_died(ids.first) || has_died(ids.second));
    host.end(SIGKILL);
    EXPECT_TRUE(all_die({wrapper, ids.first, ids.second})) << script;
  }
}

TEST_P(Processes, ThatLeaveTheirGroupAreKilledWithBothGroups) {
  const std::filesystem::path early_note = folder.path() / "early";
  const char* const script = R"("$0" laggard "$1" 3>&- & exec setsid "$0" worker)";
  ProcessPool pool = pool_of(1, {.command = {"sh", "-c", script, ANEAR_REMOTE_HELPER, early_note.string()}});
  const auto [left_behind, its_early_child] = await_hanging(early_note);
  const Future<std::string> job = pool.submit("hang", note.string()).value();
  const auto [worker, its_child] = await_hanging(note);
  ASSERT_NE(getpgid(worker), getpgid(left_behind));
  const Child fork_of_host([] { pause(); });  // it keeps the lifelines from closing
  job.cancel();
  EXPECT_TRUE(all_die({worker, its_child, left_behind, its_early_child}));
}

TEST_P(Processes, ThatCrashUnderAWrapperLeaveNoChildInTheirGroup) {
  ProcessPool pool = pool_of(1, {.command = {"sh", "-c", R"(timeout 1h "$0" worker; exit)", ANEAR_REMOTE_HELPER}});
  pool.submit("start_bare", note.string())->get();
  const pid_t child = await_hanging(note).second;
  EXPECT_FALSE(pool.submit("exit", "1")->result());
  EXPECT_TRUE(all_die({child}));
}

TEST_P(Processes, StartInAHostThatIgnoresItsChildren) {
  EXPECT_EQ(Child(ANEAR_REMOTE_HELPER, {ANEAR_REMOTE_HELPER, "reaper"}).end(0), 0);
}

TEST_P(Processes, ThatServeDieWithAHostWhoseRawForkLivesOn) {
  const std::filesystem::path fork_note = folder.path() / "fork";
  Child host(ANEAR_REMOTE_HELPER, {ANEAR_REMOTE_HELPER, "host", "hang", note.string(), fork_note.string()});
  const pid_t fork = await_hanging(fork_note).second;
  const std::pair<pid_t, pid_t> ids = await_hanging(note);
  host.end(SIGKILL);
  EXPECT_TRUE(all_die({ids.first, ids.second}));
  ASSERT_FALSE(has_died(fork));
  kill(fork, SIGKILL);
}

TEST_P(Processes, ThatDoNotServeOutliveTheHostOnlyBesideARawFork) {
  const std::filesystem::path fork_note = folder.path() / "fork";
  for (const std::string call : {"fork", "_Fork"}) {
    Child host(ANEAR_REMOTE_HELPER, {ANEAR_REMOTE_HELPER, call, fork_note.string(), "sh", "-c",
                                     R"("$0" worker; "$0" laggard "$1"; exit)", ANEAR_REMOTE_HELPER, note.string()});
    const pid_t fork = await_hanging(fork_note).second;
    const std::pair<pid_t, pid_t> ids = await_hanging(note);
    host.end(SIGKILL);
    EXPECT_TRUE(call == "fork" ? all_die({ids.first, ids.second}) : !has_died(ids.first)) << call;
    ASSERT_FALSE(has_died(fork));
    kill(fork, SIGKILL);
    EXPECT_TRUE(all_die({ids.first, ids.second})) << call;
  }
}

TEST_P(Processes, DoNotBeginToServeAHostThatHasDied) {
  const std::filesystem::path fork_note = folder.path() / "fork";
  const char* const script = R"("$0" worker; echo $$ 0 >"$1.draft"; mv "$1.draft" "$1"
                                while kill -0 $PPID 2>&-; do sleep 0.01; done; exec "$0" worker)";
  Child host(ANEAR_REMOTE_HELPER, {ANEAR_REMOTE_HELPER, "_Fork", fork_note.string(), "sh", "-c", script,
                                   ANEAR_REMOTE_HELPER, note.string()});
  const pid_t fork = await_hanging(fork_note).second;
  const pid_t worker = await_hanging(note).first;
  host.end(SIGKILL);
  EXPECT_TRUE(all_die({worker}));
  ASSERT_FALSE(has_died(fork));
  kill(fork, SIGKILL);
}

TEST_P(Processes, TakeNoHarmFromAHostThatLogsToStreamsItHasClosed) {
  Child host(ANEAR_REMOTE_HELPER, {ANEAR_REMOTE_HELPER, "daemon"});
  EXPECT_EQ(host.end(0), 0);
}

TEST_P(Processes, SurviveAStormOfCrashesAndCancellations) {
  ProcessPool pool = pool_of(4, {.backoff = 1ms, .max_backoff = 2ms});
  std::vector<Future<std::string>> jobs;
  for (int job = 0; job < 600; ++job) {
    jobs.push_back(pool.submit(job % 20 == 0 ? "exit" : "echo", std::to_string(job)).value());
    if (job % 20 == 7) jobs.back().cancel();
    if (job % 3 == 0) jobs[static_cast<std::size_t>(job) / 2].wait();
  }
  for (int job = 0; job < 600; ++job) {
    const Result<std::string> result = jobs[static_cast<std::size_t>(job)].result();
    if (job % 20 == 7 && !result) continue;
    EXPECT_EQ(result ? *result : "failed", job % 20 == 0 ? "failed" : std::to_string(job));
  }
}

}  // namespace
}  // namespace anear::test
