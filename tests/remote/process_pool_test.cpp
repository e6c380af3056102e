#include "support/denying.hpp"
#include "support/processes.hpp"

namespace anear::test {
namespace {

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
    EXPECT_TRUE(code == Errc::timed_out || state_of_process(worker) == '\0');
    EXPECT_NE(pool.submit("pid", "")->get(), std::to_string(worker));
    EXPECT_EQ(state_of_process(worker), '\0');
    EXPECT_EQ(state_of_process(its_child), '\0');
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
  const auto start = [&](const ProcessPoolOptions& options) { return [this, options] { pool_of(2, options); }; };
  EXPECT_THAT(start({.command = {"/absent/worker"}}),
              throws(Errc::spawn_failed, "\"/absent/worker\" could not be run (No such file"));
  EXPECT_THAT(start({.command = {"false"}}), throws(Errc::spawn_failed, "exited with status 1 before it called serve"));
  EXPECT_THAT(start({.command = {"sleep", "100"}, .start_timeout = 20ms}), throws(Errc::spawn_failed, "start_timeout"));
  EXPECT_THAT(start({.command = {"sh", "-c", "echo anear:9 >&3; sleep 100"}}),
              throws(Errc::spawn_failed, "another protocol"));
  EXPECT_THAT(start({.command = {""}}), throws(Errc::invalid_option, "command"));
  EXPECT_THAT(start({.warden = "/absent"}), throws(Errc::spawn_failed, "the warden \"/absent\": No such file"));
  EXPECT_THAT(start({.warden = "/bin/false"}), throws(Errc::spawn_failed, "its warden, which exited with status 1"));
  EXPECT_THAT(start({.warden = {'a', '\0'}}), throws(Errc::invalid_option, "warden"));
  EXPECT_THAT(start({.memory_limit = 100}), throws(Errc::invalid_option, "memory_limit"));
  EXPECT_THAT([&] { pool_of(0); }, throws(Errc::invalid_option, "processes is 0"));
  EXPECT_THAT([&] { std::ignore = pool_of(1).submit("", ""); }, throws(Errc::invalid_option, "name has 0 bytes"));
  EXPECT_EQ(WEXITSTATUS(Child(ANEAR_REMOTE_HELPER, {"helper", "worker"}).end(0)), 2);
  EXPECT_EQ(WEXITSTATUS(Child(ANEAR_WARDEN, {"anear-warden"}).end(0)), 2);
}

TEST_P(Processes, NeedAnInstalledWardenWhereNoneRunsFromMemory) {
  denying({SCMP_SYS(memfd_create)}, [&] {
    EXPECT_THAT([&] { pool_of(1); }, throws(Errc::spawn_failed, "give ProcessPoolOptions::warden a path"));
    EXPECT_EQ(pool_of(1, {.warden = ANEAR_WARDEN}).submit("echo", "x")->get(), "x");
  });
}

TEST_P(Processes, HaveAWardenThatAScriptMayStart) {
  std::ofstream(note) << "#!/bin/bash\nexec " ANEAR_WARDEN " \"$@\"\n";
  std::filesystem::permissions(note, std::filesystem::perms::owner_all);
  EXPECT_EQ(pool_of(1, {.warden = note.string()}).submit("echo", "x")->get(), "x");
}

TEST_P(Processes, GetTheirWordsAndTheHostsEnvironmentUnchanged) {
  const char* const script = R"({ printf '[%s]' "$@"; env | grep -c ^ANEAR_W; grep SigBlk /proc/self/status
                                  ls /proc/self/fd; echo "$PATH"; } >"$1"; exec "$0" worker)";
  pool_of(1, {.command = {"bash", "-c", script, ANEAR_REMOTE_HELPER, note.string(), "", "A=B", "a b\n"}});
  std::ifstream heard(note);
  EXPECT_EQ(std::string(std::istreambuf_iterator<char>(heard), {}),
            "[" + note.string() + "][][A=B][a b\n]0\nSigBlk:\t0000000000000000\n0\n1\n2\n3\n4\n" +
                secure_getenv("PATH") + "\n");  // 4 is the listing itself
}

#ifdef NDEBUG  // a sanitizer maps terabytes
TEST_P(Processes, KeepToTheirMemoryLimit) {
  ProcessPool pool = pool_of(1, {.memory_limit = 100'000'000});
  EXPECT_THAT([&] { pool.submit("use", "200000000")->get(); }, fails_with("bad_alloc"));
  EXPECT_EQ(pool.submit("use", "50000000")->get(), "x");
  denying({SCMP_SYS(prlimit64), SCMP_SYS(setrlimit)}, [&] {
    EXPECT_THAT([&] { pool_of(1, {.memory_limit = 100'000'000}); }, throws(Errc::spawn_failed, "(memory_limit: "));
  });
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
                                    ProcessPoolOptions{.command = {ANEAR_REMOTE_HELPER, "worker"}, .processes = 1});
    Future<std::string> running = pool->submit("hang", note.string()).value();
    Future<std::string> queued = pool->submit("echo", "").value();
    const pid_t worker = await_hanging(note).first;
    from_a_task ? runtime.run([&] { pool.reset(); }) : pool.reset();
    EXPECT_EQ(state_of_process(worker), '\0');
    EXPECT_FALSE(running.result());
    EXPECT_EQ(queued.result().error(), Errc::cancelled);
  }
}

TEST_P(Processes, NameTheirSignalInAHostThatIgnoresItsChildren) {
  EXPECT_EQ(Child(ANEAR_REMOTE_HELPER, {ANEAR_REMOTE_HELPER, "reaper"}).end(0), 0);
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
