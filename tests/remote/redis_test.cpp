#include "support/children.hpp"
#include "support/support.hpp"

#include <hiredis/hiredis.h>

namespace anear::test {
namespace {

using remote::RedisProducer;
using remote::RedisQueue;
using remote::RedisServer;

std::string echo(std::string_view payload) { return std::string(payload); }

class Redis : public testing::Test {
 protected:
  explicit Redis(std::vector<std::string> settings = {}) : redis(folder.path(), std::move(settings)) {}

  /// Gives the integer of the answer. Words are split at spaces.
  long long ask(const std::string& command) const {
    const std::unique_ptr<redisContext, void (*)(redisContext*)> context(redisConnect("127.0.0.1", redis.queue().port),
                                                                         redisFree);
    const std::unique_ptr<void, void (*)(void*)> answer(redisCommand(context.get(), command.c_str()), freeReplyObject);
    return answer ? static_cast<redisReply*>(answer.get())->integer : -1;
  }

  /// From a producer that never reads its results, and due in 2100.
  void store_job(const std::string& producer, const std::string& handler) const {
    ask("XADD anear:{q}:jobs:2 * producer " + producer + " job 1 deadline 4102444800000000 payload x handler " +
        handler);
  }

  [[nodiscard]] long long depth() const {
    long long sum = 0;
    for (const char* rank : {"0", "1", "2", "3"}) sum += ask(std::string("XLEN anear:{q}:jobs:") + rank);
    return sum;
  }

  [[nodiscard]] std::unique_ptr<Child> start_server() const {
    return std::make_unique<Child>(ANEAR_REMOTE_HELPER, std::vector<std::string>{"helper", "server", redis.port()});
  }

  TemporaryFolder folder;
  OwnRedis redis;
  Log<std::error_code> errors;
  Runtime runtime{{.workers = 2, .on_error = [this](const TaskError& error) { errors.add(error.code); }}};
};

class DurableRedis : public Redis {
 protected:
  DurableRedis() : Redis({"--appendonly", "yes"}) {}
};

TEST_F(Redis, CarriesResultsAndFailuresAndLeavesNothing) {
  const auto fail = [](std::string_view message) -> std::string { throw std::runtime_error(std::string(message)); };
  const RedisServer server(runtime, redis.queue(), {{"echo", echo}, {"fail", fail}});
  RedisProducer producer(runtime, redis.queue());
  for (const std::string& payload :
       {std::string(), std::string("a\0\r\n$1\xFF", 7), std::string(remote::max_payload, 'x')}) {
    EXPECT_TRUE(producer.submit("echo", payload)->get() == payload);
  }
  EXPECT_EQ(producer.submit("echo", std::string(remote::max_payload + 1, 'x')).error(), Errc::too_large);
  EXPECT_THAT([&] { producer.submit("fail", "bad input")->get(); },
              testing::ThrowsMessage<remote::JobFailed>("bad input"));
  EXPECT_THAT([&] { producer.submit("absent", "")->get(); },
              testing::ThrowsMessage<remote::JobFailed>(HasSubstr("no handler")));
  producer.submit("fail", "unwatched").value();
  EXPECT_TRUE(eventually([&] { return !errors.values().empty(); }));
  EXPECT_THAT(errors.values(), ElementsAre(Errc::task_failed));
  EXPECT_EQ(depth(), 0);
  EXPECT_EQ(producer.last_error() + server.last_error(), "");
}

TEST_F(Redis, BoundsTheQueueAndServesHigherPrioritiesFirst) {
  RedisProducer producer(runtime, redis.queue(), {.max_unfinished = 4});
  std::vector<Future<std::string>> jobs;
  for (const auto& [name, priority] :
       {std::pair{"d", Priority::low}, {"b", Priority::normal}, {"c", Priority::normal}}) {
    jobs.push_back(producer.submit("note", name, {.priority = priority}).value());
  }
  EXPECT_EQ(producer.submit("note", "", {.priority = Priority::low}).error(), Errc::shed);
  jobs.push_back(producer.submit("note", "a", {.priority = Priority::critical}).value());
  EXPECT_EQ(producer.submit("note", "").error(), Errc::queue_full);
  std::string order;
  const RedisServer server(runtime, redis.queue(), {{"note", [&](std::string_view name) { return order += name; }}},
                           {.max_jobs = 1});
  EXPECT_EQ(jobs.front().get(), "abcd");
  EXPECT_THAT(errors.values(), testing::IsEmpty());
}

TEST_F(Redis, LeavesToOthersWhatOneServerHasNoRoomFor) {
  RedisProducer producer(runtime, redis.queue());
  Runtime busy({.workers = 1});
  Latch entered;
  Latch opened;
  const auto hold = [&](std::string_view) { return entered.count_down(), opened.wait(), std::string("busy"); };
  const RedisServer slow(busy, redis.queue(), {{"job", hold}});
  std::vector<Future<std::string>> jobs;
  for (int job = 0; job < 50; ++job) jobs.push_back(producer.submit("job", "free").value());
  entered.wait();
  const RedisServer quick(runtime, redis.queue(), {{"job", echo}});
  for (Future<std::string>& job : std::span(jobs).subspan(2)) EXPECT_EQ(job.get(), "free");
  opened.count_down();
  EXPECT_EQ(jobs.front().get(), "busy");
  jobs[1].wait();
}

TEST_F(Redis, GetsBackWhatARuntimeRefusesOrCancels) {
  RedisProducer producer(runtime, redis.queue());
  Runtime picky({.workers = 1, .shed_depth = 0});
  const RedisServer first(picky, redis.queue(),
                          {{"job", [](std::string_view) { return must_not_run(), std::string(); }}},
                          {.max_deliveries = 1});
  Future<std::string> shed = producer.submit("job", "shed", {.priority = Priority::low}).value();
  EXPECT_TRUE(eventually([&] { return picky.stats().shed >= 2; }));
  const Gate gate(picky);
  Future<std::string> cancelled = producer.submit("job", "cancelled").value();
  EXPECT_TRUE(eventually([&] { return picky.stats().queued == 1; }));
  EXPECT_EQ(picky.shutdown(0s).error(), Errc::timed_out);
  const RedisServer second(runtime, redis.queue(), {{"job", echo}}, {.lease = 1h, .max_deliveries = 1});
  EXPECT_EQ(shed.get() + cancelled.get(), "shedcancelled");
}

TEST_F(Redis, WithdrawsWhatIsCancelledTimedOutOrExpired) {
  RedisProducer producer(runtime, redis.queue());
  EXPECT_EQ(producer.submit("job", "", {.deadline = -1s}).error(), Errc::deadline_expired);
  producer.submit("job", "")->cancel();
  EXPECT_EQ(producer.submit("job", "", {.timeout = 20ms})->result().error(), Errc::timed_out);
  EXPECT_EQ(producer.submit("job", "", {.deadline = 20ms})->result().error(), Errc::deadline_expired);
  EXPECT_TRUE(eventually([&] { return depth() == 0; }));
  EXPECT_THAT(errors.values(), testing::IsEmpty());
}

TEST_F(Redis, KeepsDeadlinesOnItsOwnClock) {
  const auto time_left = [](std::string_view) {
    return std::to_string((this_task::deadline() - std::chrono::steady_clock::now()) / 1min);
  };
  const RedisServer server(runtime, redis.queue(), {{"left", time_left}});
  RedisProducer producer(runtime, redis.queue());
  EXPECT_EQ(producer.submit("left", "", {.deadline = 630s})->get(), "10");
  // As version 1 stores a job, whose deadline was in 1970.
  ask("XADD anear:{q}:jobs:2 * producer p job 5 deadline 1000 handler left payload x");
  EXPECT_TRUE(eventually([&] { return ask("XLEN anear:{q}:results:p") == 1; }));
  EXPECT_EQ(runtime.stats().refusals[Errc::deadline_expired], 1U);
  EXPECT_GT(ask("PTTL anear:{q}:results:p"), 0);
}

TEST_F(Redis, GivesADeadServersJobToAnother) {
  RedisProducer producer(runtime, redis.queue());
  const std::filesystem::path note = folder.path() / "note";
  const std::unique_ptr<Child> doomed = start_server();
  Future<std::string> job = producer.submit("touch", note.string()).value();
  EXPECT_TRUE(eventually([&] { return std::filesystem::exists(note); }));
  const RedisServer heir(runtime, redis.queue(), {{"touch", echo}}, {.lease = 500ms});
  doomed->end(SIGKILL);
  EXPECT_EQ(job.get(), note.string());
}

TEST_F(Redis, StoresNoLateResultOfAJobThatAnotherServerEnded) {
  Latch entered;
  Latch opened;
  const auto answer_late = [&](std::string_view) {
    entered.count_down();
    opened.wait();
    return std::string();
  };
  {
    const RedisServer slow(runtime, redis.queue(), {{"job", answer_late}}, {.max_jobs = 1});
    store_job("p", "job");
    entered.wait();
    ask("XAUTOCLAIM anear:{q}:jobs:2 servers returned 0 0 JUSTID");
    const RedisServer quick(runtime, redis.queue(), {{"job", echo}});
    EXPECT_TRUE(eventually([&] { return ask("XLEN anear:{q}:results:p") == 1; }));
    opened.count_down();
  }
  EXPECT_EQ(ask("XLEN anear:{q}:results:p"), 1);
}

TEST_F(Redis, DropsASecondResultWithoutAReport) {
  const RedisServer server(runtime, redis.queue(), {{"echo", echo}});
  RedisProducer producer(runtime, redis.queue());
  EXPECT_EQ(producer.submit("echo", "first")->get(), "first");
  const std::string failure = "redis.call('XADD',redis.call('KEYS','*results*')[1],'*','job',1,'code'," +
                              std::to_string(static_cast<int>(Errc::task_failed)) + ",'body','late')";
  ASSERT_EQ(ask("EVAL return(#" + failure + ">0) 0"), 1);
  EXPECT_EQ(producer.submit("echo", "behind it")->get(), "behind it");
  EXPECT_THAT(errors.values(), testing::IsEmpty());
  EXPECT_EQ(producer.last_error(), "");
}

TEST_F(Redis, AnswersTheOtherProducersWhenAForeignKeyTakesThePlaceOfOne) {
  ask("SET anear:{q}:results:b foreign");
  for (const char* producer : {"a", "b", "c"}) store_job(producer, "echo");
  const RedisServer server(runtime, redis.queue(), {{"echo", echo}});
  EXPECT_TRUE(eventually([&] { return depth() == 0; }));
  EXPECT_EQ(ask("XLEN anear:{q}:results:a"), 1);
  EXPECT_EQ(ask("XLEN anear:{q}:results:c"), 1);
  EXPECT_EQ(ask("PTTL anear:{q}:results:b"), -1);
  EXPECT_EQ(ask("XLEN anear:{q}:dead"), 0);
  EXPECT_EQ(server.last_error(), "");
}

TEST_F(Redis, SortsTheResultsOfSeveralProducersAndPriorities) {
  std::array producers{RedisProducer(runtime, redis.queue()), RedisProducer(runtime, redis.queue())};
  const auto payload_of = [](std::size_t job) { return std::to_string(job) + std::string(job % 3 * 3000, 'x'); };
  std::vector<Future<std::string>> jobs(200);
  for (std::size_t job = 0; job < jobs.size(); ++job) {
    const auto priority = static_cast<Priority>(job / 2 % 4);
    jobs[job] = producers.at(job % 2).submit("echo", payload_of(job), {.priority = priority}).value();
  }
  const RedisServer server(runtime, redis.queue(), {{"echo", echo}}, {.max_jobs = jobs.size()});
  for (std::size_t job = 0; job < jobs.size(); ++job) EXPECT_TRUE(jobs[job].get() == payload_of(job)) << job;
  EXPECT_EQ(depth() + ask("HLEN anear:{q}:payloads"), 0);
  for (const std::string rank : {"0", "1", "2", "3"})
    EXPECT_EQ(ask("EVAL return(redis.call('XPENDING',KEYS[1],'servers')[1]==0) 1 anear:{q}:jobs:" + rank), 1);
}

TEST_F(DurableRedis, LeavesASlowServerItsJobEvenAcrossAStallAndAnOutage) {
  RedisProducer producer(runtime, redis.queue());
  std::atomic<int> starts = 0;
  Latch opened;
  const remote::Handlers handlers{
      {"slow", [&](std::string_view) { return ++starts, opened.wait(), std::string("done"); }}};
  const RedisServer first(runtime, redis.queue(), handlers, {.lease = 800ms});
  const RedisServer second(runtime, redis.queue(), handlers, {.lease = 800ms});
  Future<std::string> job = producer.submit("slow", "").value();
  EXPECT_FALSE(job.wait_for(2s));
  kill(redis.process->id(), SIGSTOP);
  EXPECT_FALSE(job.wait_for(1s));
  kill(redis.process->id(), SIGCONT);
  EXPECT_FALSE(job.wait_for(1s));
  redis.process.reset();
  EXPECT_FALSE(job.wait_for(1s));
  redis.start();
  EXPECT_FALSE(job.wait_for(2s));
  opened.count_down();
  EXPECT_EQ(job.get(), "done");
  EXPECT_EQ(starts, 1);
}

TEST_F(Redis, BuriesOnlyTheJobThatKeepsKillingItsServer) {
  RedisProducer producer(runtime, redis.queue());
  std::vector<Future<std::string>> innocent;
  Future<std::string> poison = producer.submit("raise", "9" + std::string(5000, ' ')).value();
  for (int job = 0; job < 5; ++job) innocent.push_back(producer.submit("echo", "fine").value());
  int deaths = 0;
  for (auto server = start_server(); !poison.wait_for(1ms) || depth() > 0;) {
    if (!server->has_ended()) continue;
    ASSERT_LE(++deaths, 3);
    server = start_server();
  }
  EXPECT_THAT([&] { poison.get(); }, testing::ThrowsMessage<remote::JobFailed>(HasSubstr("lost its server 3 times")));
  for (Future<std::string>& job : innocent) EXPECT_EQ(job.get(), "fine");
  EXPECT_EQ(ask("XLEN anear:{q}:dead"), 1);
}

TEST_F(Redis, FailsAJobWhoseHandlerStopsUnasked) {
  const RedisServer server(runtime, redis.queue(),
                           {{"stop", [](std::string_view) -> std::string { throw Stopped(); }}});
  RedisProducer producer(runtime, redis.queue());
  EXPECT_THAT([&] { producer.submit("stop", "")->get(); },
              testing::ThrowsMessage<remote::JobFailed>(HasSubstr("E7107")));
}

TEST_F(Redis, ExpiresAJobThatADeadServerHolds) {
  RedisProducer producer(runtime, redis.queue());
  Future<std::string> job = producer.submit("echo", std::string(10'000, 'x'), {.deadline = 300ms}).value();
  ask("XREADGROUP GROUP servers dead:600 STREAMS anear:{q}:jobs:2 >");
  EXPECT_EQ(job.result().error(), Errc::deadline_expired);
  EXPECT_EQ(depth() + ask("HLEN anear:{q}:payloads"), 0);
}

TEST_F(Redis, ThatIsFullRefusesJobsAndCanStillBeDrained) {
  RedisProducer producer(runtime, redis.queue());
  const std::string payload(100'000, 'x');
  std::vector<Future<std::string>> jobs;
  for (int job = 0; job < 100; ++job) jobs.push_back(producer.submit("size", payload).value());
  ask("CONFIG SET maxmemory 4mb");
  EXPECT_EQ(producer.submit("size", payload).error(), Errc::queue_full);
  const RedisServer server(runtime, redis.queue(),
                           {{"size", [](std::string_view bytes) { return std::to_string(bytes.size()); }}});
  for (Future<std::string>& job : jobs) EXPECT_EQ(job.get(), "100000");
  EXPECT_EQ(producer.last_error() + server.last_error(), "");
}

TEST_F(Redis, BuriesAnEntryThatIsNoJob) {
  const RedisServer server(runtime, redis.queue(), {{"echo", echo}});
  ask("XADD anear:{q}:jobs:0 * colour blue");
  EXPECT_TRUE(eventually([&] { return ask("XLEN anear:{q}:dead") == 1 && depth() == 0; }));
}

TEST_F(Redis, FailsClosedWhileItIsAwayAndReportsWhatItHasLost) {
  RedisProducer producer(runtime, redis.queue());
  RedisProducer impatient(runtime, redis.queue(), {.give_up_after = 20ms});
  Future<std::string> lost = producer.submit("echo", "").value();
  Future<std::string> given_up = impatient.submit("echo", "").value();
  redis.process.reset();
  EXPECT_EQ(producer.submit("echo", "").error(), Errc::unavailable);
  EXPECT_EQ(given_up.result().error(), Errc::unavailable);
  EXPECT_TRUE(eventually(
      [&] { return producer.last_error() == "Redis at 127.0.0.1 port " + redis.port() + ": Connection refused"; }));
  EXPECT_THAT([&] { const RedisProducer another(runtime, redis.queue()); },
              throws(Errc::unavailable, "Connection refused"));
  redis.start();  // with nothing of what it had
  EXPECT_EQ(lost.result().error(), Errc::unavailable);
  const RedisServer server(runtime, redis.queue(), {{"echo", echo}});
  EXPECT_EQ(producer.submit("echo", "again")->get(), "again");
  ask("FLUSHALL");
  EXPECT_TRUE(eventually([&] {
    auto job = producer.submit("echo", "");
    return job && job->result();
  }));
}

TEST_F(Redis, ThatHangsIsTimedOutAndThenRefusedAtOnce) {
  RedisQueue queue = redis.queue();
  queue.io_timeout = 500ms;
  RedisProducer producer(runtime, queue);
  Future<std::string> job = producer.submit("echo", "", {.timeout = 100ms}).value();
  kill(redis.process->id(), SIGSTOP);
  EXPECT_EQ(job.result().error(), Errc::timed_out);
  for (int attempt = 0; attempt < 1000; ++attempt) ASSERT_EQ(producer.submit("echo", "").error(), Errc::unavailable);
  EXPECT_THAT(producer.last_error(), HasSubstr("io_timeout"));
}

TEST_F(Redis, IsTriedLessAndLessOftenWhileItRefuses) {
  RedisProducer producer(runtime, redis.queue());
  const long long first_client = ask("CLIENT ID");
  const auto start = std::chrono::steady_clock::now();
  ask("SET anear:{q}:version 2");
  ask("CLIENT KILL TYPE normal");
  long long own_clients = 2;
  const auto attempts = [&] { return ask("CLIENT ID") - first_client - ++own_clients; };
  // Two threads may fail at once at first. Then seven waits double from 10 ms, less their jitter.
  EXPECT_TRUE(eventually([&] {
    for (int job = 0; job < 100; ++job) EXPECT_EQ(producer.submit("echo", "").error(), Errc::unavailable);
    std::this_thread::sleep_for(2ms);
    return attempts() >= 9;
  }));
  EXPECT_GE(std::chrono::steady_clock::now() - start, 1270ms * (1 - Retry{}.jitter));
  ask("SET anear:{q}:version 1");
  const RedisServer server(runtime, redis.queue(), {{"echo", echo}});
  EXPECT_TRUE(eventually([&] {
    auto job = producer.submit("echo", "");
    return job && job->result();
  }));
}

TEST_F(Redis, OfAnotherLayoutIsLeftAlone) {
  ask("SET anear:{q}:version 2");
  EXPECT_THAT([&] { const RedisProducer producer(runtime, redis.queue()); },
              throws(Errc::unavailable, "has version 2"));
  EXPECT_EQ(ask("DBSIZE"), 1);
}

TEST_F(Redis, KeepsTheJobsOfAProducerThatHasGone) {
  Future<std::string> job = RedisProducer(runtime, redis.queue()).submit("echo", "").value();
  EXPECT_EQ(job.result().error(), Errc::cancelled);
  EXPECT_EQ(depth(), 1);
  const RedisServer server(runtime, redis.queue(), {{"echo", echo}}, {.result_ttl = 50ms});
  EXPECT_TRUE(eventually([&] { return depth() == 0 && ask("EVAL return(#redis.call('KEYS','*results*')) 0") == 0; }));
}

class RedisWithPassword : public Redis {
 protected:
  // The user has the rights that the manual lists.
  RedisWithPassword()
      : Redis({"--requirepass", "sesame", "--user", "ann", "on", ">other", "~anear:*", "+@stream", "+@string", "+@hash",
               "+evalsha", "+script|load", "+del", "+expire", "+pexpire", "+time"}) {}
};

TEST_F(RedisWithPassword, LetsInWhoHasItAndNeverQuotesIt) {
  const auto connect = [&](const char* user, const char* password, const char* host = "127.0.0.1") {
    RedisQueue queue = redis.queue();
    queue.user = user;
    queue.password = password;
    queue.host = host;
    try {
      const RedisServer server(runtime, queue, {{"echo", echo}});
      RedisProducer producer(runtime, queue);
      return producer.submit("echo", "in")->get();
    } catch (const std::system_error& error) {
      return std::string(error.what());
    }
  };
  using testing::AllOf;
  using testing::Not;
  EXPECT_EQ(connect("", "sesame") + connect("ann", "other"), "inin");
  EXPECT_THAT(connect("", ""), HasSubstr("NOAUTH"));
  EXPECT_THAT(connect("", "secret"), AllOf(HasSubstr("refused the user or the password"), Not(HasSubstr("secret"))));
  EXPECT_THAT(connect("", "", "redis://:secret@127.0.0.1"), AllOf(HasSubstr("URL"), Not(HasSubstr("secret"))));
}

TEST_F(DurableRedis, EndsEveryJobThoughAServerIsKilledAndItIsRestarted) {
  const int total = rounds(100'000);
  std::vector<std::unique_ptr<Child>> servers(3);
  std::ranges::generate(servers, [&] { return start_server(); });
  RedisProducer producer(runtime, redis.queue(), {.max_unfinished = 2000});
  std::vector<Future<std::string>> jobs;
  for (int job = 0; job < total; ++job) {
    if (job == total / 3) kill(servers[0]->id(), SIGSTOP);  // so that it holds jobs
    if (job == total / 3 + 100) servers[0]->end(SIGKILL);
    if (job == total / 2) {
      redis.process.reset();
      redis.start();
    }
    ASSERT_TRUE(eventually([&] {
      auto accepted = producer.submit("echo", std::to_string(job));
      if (accepted) jobs.push_back(std::move(*accepted));
      return accepted.has_value();
    }));
  }
  for (int job = 0; Future<std::string> & future : jobs) {
    ASSERT_TRUE(future.wait_for(patience));
    ASSERT_EQ(future.get(), std::to_string(job++));
  }
  EXPECT_TRUE(eventually([&] { return depth() == 0; }));
}

}  // namespace
}  // namespace anear::test
