// Whatever ends a worker process or its host, nothing that descends from it is left.
#include "support/denying.hpp"
#include "support/processes.hpp"

#include <linux/capability.h>
#include <sys/prctl.h>

#include <random>

namespace anear::test {
namespace {

/// Each leaves a laggard and its child somewhere, and never serves.
constexpr std::array hiding_places{R"(exec "$0" laggard "$1")",
                                   R"("$0" laggard "$1" 3>&-; exit)",
                                   R"("$0" worker; "$0" laggard "$1"; exit)",
                                   R"(exec setsid "$0" laggard "$1")",
                                   R"(exec timeout 1h "$0" laggard "$1")",
                                   R"(timeout 1h "$0" laggard "$1"; exit)",
                                   R"(setsid -f "$0" laggard "$1" 3>&-; exec sleep 1h)",
                                   R"(exec setsid -w timeout 1h setsid -w timeout 1h "$0" laggard "$1")"};

/// The same, beside a worker that serves.
constexpr const char* daemon_and_worker = R"(setsid -f timeout 1h "$0" laggard "$1" 3>&-; exec setsid "$0" worker)";

void stop(pid_t id) {
  kill(id, SIGSTOP);
  EXPECT_TRUE(eventually([&] { return state_of_process(id) == 'T'; }));
}

/// While it lives, this process inherits each orphan in place of init.
class Orphanage {
 public:
  Orphanage() { prctl(PR_SET_CHILD_SUBREAPER, 1); }
  Orphanage(const Orphanage&) = delete;
  Orphanage& operator=(const Orphanage&) = delete;
  ~Orphanage() { prctl(PR_SET_CHILD_SUBREAPER, 0); }

  /// Waits until there is no child, and gives how many there were.
  static int count() {
    int orphans = 0;
    EXPECT_TRUE(eventually([&] {
      const pid_t orphan = waitpid(-1, nullptr, WNOHANG | __WALL);
      orphans += orphan > 0 ? 1 : 0;
      return orphan < 0;
    })) << "a process lives on";
    return orphans;
  }
};

class Orphans : public Processes {
 protected:
  std::vector<std::string> shell(const char* script) const { return {"sh", "-c", script, ANEAR_REMOTE_HELPER, note}; }

  /// The words are those of the helper, and the script is its pool's command.
  Child host_of(std::vector<std::string> words, const char* script) const {
    words.insert(words.begin(), ANEAR_REMOTE_HELPER);
    std::ranges::copy(shell(script), std::back_inserter(words));
    return {ANEAR_REMOTE_HELPER, words};
  }

  void expect_none_beside_a_fork(const char* call) {
    Child host = host_of({call, other_note}, R"("$0" worker; setsid -w "$0" laggard "$1"; exit)");
    const pid_t fork = await_hanging(other_note).second;
    const auto [laggard, its_child] = await_hanging(note);
    host.end(SIGKILL);
    EXPECT_TRUE(all_die({laggard, its_child})) << call;
    ASSERT_FALSE(has_died(fork));
    kill(fork, SIGKILL);
  }

  const std::filesystem::path other_note = folder.path() / "other";
};

INSTANTIATE_TEST_SUITE_P(OneBackend, Orphans, testing::Values(IoBackend::automatic));

TEST_P(Orphans, NoneOutlivesAHostThatIsKilled) {
  for (const char* job : {"hang", "start"}) {
    Child host(ANEAR_REMOTE_HELPER, {ANEAR_REMOTE_HELPER, "host", job, note.string()});
    const std::pair<pid_t, pid_t> ids = await_hanging(note);
    EXPECT_TRUE(eventually([&] { return state_of_process(ids.first) == 'S'; }));
    host.end(SIGKILL);
    EXPECT_TRUE(all_die({ids.first, ids.second})) << job;
  }
}

TEST_P(Orphans, NoneOutlivesTheHostWhereverItHides) {
  const Orphanage orphanage;
  for (const bool is_spawning : {false, true}) {
    for (const char* script : hiding_places) {
      if (is_spawning && std::string_view(script).find("worker") != std::string_view::npos) continue;
      Child host = is_spawning ? host_of({"stuck", other_note}, script) : host_of({"end"}, script);
      if (is_spawning) await_hanging(other_note);
      const auto [laggard, its_child] = await_hanging(note);
      ASSERT_FALSE(has_died(laggard) || has_died(its_child));
      host.end(SIGKILL);
      ASSERT_TRUE(all_die({laggard, its_child})) << script;
      EXPECT_EQ(Orphanage::count(), 1) << "only the warden is left to reap, after " << script;
    }
  }
}

TEST_P(Orphans, NoneOutlivesAHostThatIsKilledAtAnyMoment) {
  const Orphanage orphanage;
  std::mt19937 random(1);  // NOLINT(*-random-generator-seed,cert-*): the same moments in each run
  for (int round = 0; round < 200; ++round) {
    Child host = host_of({"end"}, "setsid -f sleep 100; exec timeout 100 sleep 100");
    std::this_thread::sleep_for(random() % 20'000 * 1us);
    host.end(SIGKILL);
    ASSERT_LE(Orphanage::count(), 1);
    ASSERT_FALSE(HasFailure());
  }
}

TEST_P(Orphans, NoneOutlivesAHostWhoseForkLivesOn) {
  expect_none_beside_a_fork("fork");
  expect_none_beside_a_fork("_Fork");
  denying({SCMP_SYS(pidfd_open)}, [&] { expect_none_beside_a_fork("_Fork"); });
}

TEST_P(Orphans, NoneOutlivesAHostThatHasGivenUpRoot) {
  if (geteuid() != 0) GTEST_SKIP() << "it needs root";
  std::filesystem::permissions(folder.path(), std::filesystem::perms::all);
  Child host = host_of({"nobody", other_note}, R"(setsid -f "$0" laggard "$1" 3>&-; echo anear:1 >&3; exec sleep 1h)");
  const pid_t fork = await_hanging(other_note).second;
  const auto [laggard, its_child] = await_hanging(note);
  host.end(SIGKILL);
  EXPECT_TRUE(all_die({laggard, its_child}));
  kill(fork, SIGKILL);
}

TEST_P(Orphans, NoneOutlivesACancellationACrashOrThePool) {
  for (const std::string_view ending : {"hang", "exit", "pool"}) {
    std::optional<ProcessPool> pool(
        std::in_place, runtime,
        ProcessPoolOptions{.command = shell(daemon_and_worker), .processes = 1, .backoff = 1h, .max_backoff = 1h});
    const auto [laggard, its_child] = await_hanging(note);
    pool->submit("start_bare", other_note.string())->get();
    const auto [worker, workers_child] = await_hanging(other_note);
    ASSERT_NE(getpgid(worker), getpgid(laggard));
    const Child fork_of_host([] { pause(); });
    if (ending == "hang") {
      const Future<std::string> job = pool->submit("hang", other_note.string()).value();
      await_hanging(other_note);
      job.cancel();
      job.wait();
    }
    if (ending == "exit") pool->submit("exit", "1")->wait();
    if (ending == "pool") pool.reset();
    for (const pid_t id : {laggard, its_child, worker, workers_child}) EXPECT_EQ(state_of_process(id), '\0') << ending;
    if (ending == "hang") await_hanging(note);  // of the replacement
  }
}

TEST_P(Orphans, NoneOutlivesACommandThatNeverServes) {
  const Orphanage orphanage;
  const char* const script = R"(setsid -f "$0" laggard "$1"; until [ -e "$1" ]; do sleep 0.01; done)";
  EXPECT_THAT([&] { pool_of(1, {.command = shell(script), .start_timeout = patience}); },
              throws(Errc::spawn_failed, "exited with status 0"));
  EXPECT_EQ(Orphanage::count(), 0);
}

TEST_P(Orphans, AreFoundWithoutAListOfProcesses) {
  denying({SCMP_SYS(getdents64)}, [&] {
    pool_of(1, {.command = shell(R"(setsid -f sh -c 'echo $$ 0 >"$0.draft"; mv "$0.draft" "$0"; exec sleep 100' "$1"
                                    until [ -e "$1" ]; do sleep 0.01; done; exec "$0" worker)")});
  });
  EXPECT_EQ(state_of_process(await_hanging(note).first), '\0');
}

TEST_P(Orphans, ThatEndAreReapedWhileTheWorkerServes) {
  ProcessPool pool = pool_of(1, {.command = shell(R"(setsid -f "$0" laggard "$1"; exec "$0" worker)")});
  const std::string worker = pool.submit("pid", "")->get();
  const pid_t laggard = await_hanging(note).first;
  EXPECT_TRUE(eventually([&] { return parent_of(laggard) == parent_of(std::stoi(worker)); }));
  kill(laggard, SIGKILL);
  EXPECT_TRUE(eventually([&] { return state_of_process(laggard) == '\0'; }));
  EXPECT_EQ(pool.submit("pid", "")->get(), worker);
}

TEST_P(Orphans, NoneInTheFirstGroupOrTheWorkersOutlivesAWardenThatIsKilled) {
  ProcessPool pool = pool_of(
      1, {.command = shell(R"("$0" laggard "$1" & exec setsid "$0" worker)"), .backoff = 1h, .max_backoff = 1h});
  const auto [laggard, its_child] = await_hanging(note);
  Future<std::string> job = pool.submit("hang", other_note.string()).value();
  const auto [worker, workers_child] = await_hanging(other_note);
  std::ifstream words("/proc/" + std::to_string(parent_of(worker)) + "/cmdline");
  EXPECT_THAT(std::string(std::istreambuf_iterator<char>(words), {}), testing::Not(HasSubstr("worker")));
  kill(parent_of(worker), SIGKILL);
  EXPECT_THAT([&] { job.get(); }, fails_with("lost its warden, which was killed by signal 9"));
  EXPECT_TRUE(all_die({laggard, its_child, worker, workers_child}));
}

TEST_P(Orphans, AWorkerSeesItsWardenDieThoughTheHostDoesNothing) {
  const Child host(ANEAR_REMOTE_HELPER, {ANEAR_REMOTE_HELPER, "host", "hang", note.string()});
  const auto [worker, its_child] = await_hanging(note);
  stop(host.id());
  kill(parent_of(worker), SIGKILL);
  EXPECT_TRUE(all_die({worker, its_child}));
}

TEST_P(Orphans, AWardenThatIsStoppedStillActs) {
  const Orphanage orphanage;  // or else the kernel would continue the warden, as one of an orphaned group
  {
    ProcessPool pool = pool_of(1);
    const Future<std::string> job = pool.submit("hang", note.string()).value();
    const auto [worker, its_child] = await_hanging(note);
    stop(parent_of(worker));
    job.cancel();
    EXPECT_TRUE(all_die({worker, its_child}));
  }
  Child host = host_of({"_Fork", other_note}, R"("$0" worker; exec "$0" laggard "$1")");
  const pid_t fork = await_hanging(other_note).second;
  const auto [laggard, its_child] = await_hanging(note);
  stop(parent_of(laggard));
  host.end(SIGKILL);
  EXPECT_TRUE(all_die({laggard, its_child}));
  kill(fork, SIGKILL);
  EXPECT_EQ(Orphanage::count(), 2) << "the warden and the fork";
}

TEST_P(Orphans, NoneInTheFirstGroupIsLeftWhereThereAreNoSubreapers) {
  const auto start = [&] {
    pool_of(1, {.command = shell(R"("$0" laggard "$1" & until [ -e "$1" ]; do sleep 0.01; done
                                                           exec "$0" worker)")});
  };
  denying({SCMP_SYS(prctl)}, [&] { EXPECT_THAT(start, throws(Errc::spawn_failed, "may not be a subreaper")); });
  denying({SCMP_SYS(prctl)}, start, EINVAL);
  const auto [laggard, its_child] = await_hanging(note);
  EXPECT_TRUE(all_die({laggard, its_child}));
}

TEST_P(Orphans, AWorkerThatItsWardenMayNotSignalEndsItself) {
  if (geteuid() != 0) GTEST_SKIP() << "it needs root";
  std::filesystem::permissions(folder.path(), std::filesystem::perms::all);
  std::jthread([&] {
    ASSERT_EQ(prctl(PR_CAPBSET_DROP, CAP_KILL), 0);
    ProcessPool pool = pool_of(1, {.command = shell(R"(exec setsid "$0" worker)")});
    pool.submit("give_up_root", "")->get();
    const Future<std::string> job = pool.submit("hang", note.string()).value();
    const auto [worker, its_child] = await_hanging(note);
    job.cancel();
    EXPECT_TRUE(all_die({worker, its_child}));
    EXPECT_EQ(pool.submit("echo", "x")->get(), "x");
  }).join();
}

}  // namespace
}  // namespace anear::test
