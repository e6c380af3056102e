#include "support/sql_server.hpp"

#include "tools/command.hpp"

namespace anear::test {
namespace {

using testing::StartsWith;

constexpr const char* endless_query =
    "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT count(*) FROM n";
constexpr const char* an_hour = "3600000";

class SqlServer : public Command {
 protected:
  void TearDown() override {
    if (server_ && !has_stopped_) stop();
  }

  void start(std::vector<std::string> options = {}) {
    options.insert(options.end(), {"--deadline-ms", an_hour});
    server_ = std::make_unique<ServerProcess>(file, std::move(options));
    has_stopped_ = false;
  }

  ServerProcess& server() {
    if (!server_) start();
    return *server_;
  }

  void stop(int expected_status = 0) {
    server().signal(SIGTERM);
    EXPECT_EQ(server().exit_status(), expected_status);
    has_stopped_ = true;
  }

  std::string tool(const std::string& name) {
    return name + " -h 127.0.0.1 -p " + std::to_string(server().port()) + ' ';
  }
  std::string cli(const std::string& words) { return shell(tool("redis-cli") + words).out; }

  /// Returns when the runtime has the first query in `bytes`.
  void send_until_accepted(const Client& client, const std::string& bytes) {
    Client observer(server());
    const long before = observer.figure("accepted");
    client.send_bytes(bytes);
    EXPECT_TRUE(eventually([&] { return observer.figure("accepted") > before; }));
  }

  /// Whether the only tasks are the one that accepts, and the session that asks.
  bool is_deserted() { return cli("info").starts_with("queued:0\r\nrunning:1\r\nsuspended:1\r\n"); }

  const std::filesystem::path file = folder.path() / "test.db";

 private:
  std::unique_ptr<ServerProcess> server_;
  bool has_stopped_ = false;
};

TEST_F(SqlServer, ServesRedisCli) {
  EXPECT_EQ(cli("ping"), "PONG\n");
  EXPECT_EQ(cli("--no-raw get absent"), "(nil)\n");
  EXPECT_EQ(cli(R"(set "it's" "'); DROP TABLE kv; --")"), "OK\n");
  EXPECT_EQ(cli(R"(get "it's")"), "'); DROP TABLE kv; --\n");
  EXPECT_EQ(cli("sql 'CREATE TABLE t (n INTEGER, x)'"), "0\n");
  EXPECT_EQ(cli("sql 'INSERT INTO t VALUES (?, ?), (2, NULL)' priority LOW deadline 60000 args 1 one"), "2\n");
  EXPECT_EQ(cli("--no-raw sql 'SELECT * FROM t'"),
            "1) 1) (integer) 1\n   2) \"one\"\n2) 1) (integer) 2\n   2) (nil)\n");
  EXPECT_EQ(cli("sql 'DELETE FROM t WHERE n = 1 RETURNING x, 1.5'"), "one\n1.5\n");
  EXPECT_EQ(cli("--no-raw sql 'SELECT * FROM t WHERE n = 9'"), "(empty array)\n");
}

TEST_F(SqlServer, KeepsAnyBytesAcrossAKill) {
  const std::string key("k\0\r\n\xff", 5);
  const std::string value = key + std::string(500'000, 'v');
  EXPECT_EQ(Client(server()).ask({"SET", key, value}), "+OK");
  EXPECT_EQ(Client(server()).ask({"SET", "k", ""}), "+OK");
  server().signal(SIGKILL);
  server().exit_status();
  start();
  EXPECT_EQ(Client(server()).ask({"GET", key}), value);
  EXPECT_EQ(cli("--no-raw get k"), "\"\"\n");
}

TEST_F(SqlServer, NamesEachMistakeAndCarriesOn) {
  const std::vector<std::pair<std::vector<std::string>, std::string>> mistakes{
      {{"FLUSHALL"}, "-ERR unknown command"},
      {{"SET", "key"}, "-ERR unknown command or wrong arguments"},
      {{"SQL", "SELECT", "1"}, "-ERR '1' follows the statement"},
      {{"SQL", "SELECT 1", "DEADLINE"}, "-ERR 'DEADLINE' follows the statement"},
      {{"SQL", "SELECT 1", "DEADLINE", "5ms"}, "-ERR DEADLINE is '5ms'"},
      {{"SQL", "SELECT 1", "DEADLINE", "0"}, "-ERR DEADLINE is '0'"},
      {{"SQL", "SELECT 1", "PRIORITY", "a\r\n+OK"}, "-ERR PRIORITY is 'a  +OK'"},
      {{"SQL", "SELEKT"}, "-SQL near \"SELEKT\": syntax error"},
      {{"SQL", "SELECT 1; SELECT 2"}, "-SQL send one statement"},
      {{"SQL", std::string("DELETE FROM kv\0 WHERE 0", 23)}, "-SQL send one statement"},
      {{"SQL", "SELECT ?"}, "-SQL the statement has 1 placeholders"},
      {{"SQL", "INSERT INTO kv VALUES ('a', 'b'), ('c', NULL)"}, "-SQL NOT NULL constraint failed"},
      {{"SQL", "BEGIN"}, "-SQL transactions, ATTACH"},
      {{"SQL", "ATTACH ':memory:' AS other"}, "-SQL transactions, ATTACH"},
      {{"SQL", "CREATE TEMP TABLE kv (key, value)"}, "-SQL transactions, ATTACH"},
      {{"SQL", "PRAGMA synchronous = OFF"}, "-SQL transactions, ATTACH"},
      {{"SQL", "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT zeroblob(9999) FROM n"},
       "-SQL the result is over 16 MiB"}};
  Client client(server());
  for (const auto& [request, answer] : mistakes) EXPECT_THAT(client.ask(request), StartsWith(answer));
  EXPECT_EQ(client.ask({"GET", "a"}), "$-1");
}

TEST_F(SqlServer, NamesWhatItDeniesBeforeAnyWorkerHasReadTheSchema) {
  EXPECT_THAT(Client(server()).ask({"SQL", "CREATE TEMP TABLE t (a)"}), StartsWith("-SQL transactions, ATTACH"));
}

TEST_F(SqlServer, ClosesAConnectionThatBreaksTheProtocol) {
  for (const char* bytes : {"POST / HTTP/1.1\r\n\r\n*1\r\n$4\r\nPING\r\n", "*2000000000\r\n", "*1\r\n*0\r\n",
                            "*1\r\n:1\r\n", "*1\r\n+PING\r\n", "*1\r\n$-1\r\n", "*x\r\n", "$4\r\nPING\r\n"}) {
    Client client(server());
    client.send_bytes(std::string("\r\nping\n*0\r\n") + bytes);
    EXPECT_EQ(client.reply(), "+PONG");
    EXPECT_THAT(client.reply(), StartsWith("-ERR protocol error: send each request as an array")) << bytes;
    EXPECT_EQ(client.reply(), "");
  }
}

TEST_F(SqlServer, LimitsEachRequestAndNotThePipeline) {
  const std::string largest = Client::encoded({"ECHO", std::string(100, 'x')});
  start({"--max-request-bytes", std::to_string(largest.size())});
  Client client(server());
  client.send_bytes(largest + largest + Client::encoded({"ECHO", std::string(101, 'x')}));
  EXPECT_EQ(client.reply() + client.reply(), std::string(200, 'x'));
  EXPECT_THAT(client.reply(), HasSubstr("a request may have 122 bytes at most"));

  Client endless(server());
  endless.send_bytes("*2\r\n$4\r\nECHO\r\n$900000000\r\n" + std::string(100'000, 'x'));
  EXPECT_THAT(endless.reply(), HasSubstr("a request may have 122 bytes at most"));
}

TEST_F(SqlServer, AnswersAPipelineInOrderHoweverItIsCut) {
  std::string requests;
  for (int index = 0; index < 20; ++index) {
    requests += Client::encoded({"SET", "k", std::to_string(index)}) + "PING\r\n" + Client::encoded({"GET", "k"});
  }
  for (const std::size_t piece : {std::size_t{1}, requests.size()}) {
    Client client(server());
    for (std::size_t at = 0; at < requests.size(); at += piece) client.send_bytes(requests.substr(at, piece));
    for (int index = 0; index < 20; ++index) {
      EXPECT_EQ(client.reply(), "+OK");
      EXPECT_EQ(client.reply(), "+PONG");
      EXPECT_EQ(client.reply(), std::to_string(index));
    }
  }
  folder.write("requests", requests);
  EXPECT_THAT(cli("--pipe <requests"), HasSubstr("errors: 0, replies: 60"));
}

TEST_F(SqlServer, ServesRedisBenchmarkWithAThousandConnections) {
  for (const char* load : {"-c 1000 -n 16000 -P 8 -t ping,get", "-c 1000 -n 1000 -t set", "-c 20 -n 500 -k 0 -t get"}) {
    const Outcome outcome = shell(tool("redis-benchmark") + "--csv " + load);  // which exits at an error
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    EXPECT_THAT(outcome.out, testing::ContainsRegex("\"[GS]ET\",\"[1-9]"));
  }
  EXPECT_GE(Client(server()).figure("accepted"), 17'500);
  EXPECT_EQ(cli("sql 'SELECT count(*) FROM kv'"), "1\n");
}

TEST_F(SqlServer, ForgetsClientsThatVanish) {
  const std::string request = Client::encoded({"SQL", "SELECT zeroblob(3000000)"});
  for (std::size_t round = 0; round < 2 * request.size(); ++round) {
    const Client client(server());
    client.send_bytes(request.substr(0, round / 2 + 1));
    if (round % 2 == 0) client.reset_on_close();
  }
  EXPECT_TRUE(eventually([&] { return is_deserted(); }));
}

TEST_F(SqlServer, DropsAClientThatIsSilentOrDeaf) {
  start({"--idle-ms", "50"});
  EXPECT_EQ(Client(server()).reply(), "");
  const Client deaf(server());
  for (int round = 0; round < 10; ++round) deaf.send({"SQL", "SELECT zeroblob(9000000)"});
  EXPECT_TRUE(eventually([&] { return is_deserted(); }));
}

TEST_F(SqlServer, InterruptsAQueryAtItsDeadlineAndRollsItBack) {
  EXPECT_THAT(cli(std::string("sql '") + endless_query + "' deadline 20"), StartsWith("E7101 the deadline has passed"));
  Client client(server());
  const char* endless_write =
      "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) INSERT INTO kv SELECT i, i FROM n";
  EXPECT_THAT(client.ask({"SQL", endless_write, "DEADLINE", "50"}), StartsWith("-E7101"));
  EXPECT_EQ(client.ask({"SET", "k", "v"}), "+OK");
  EXPECT_EQ(cli("sql 'SELECT count(*) FROM kv'"), "1\n");
}

TEST_F(SqlServer, RefusesOverloadAndStillServesWhatIsUrgent) {
  start({"--workers", "1", "--queue-depth", "4", "--grace-ms", "1"});
  std::vector<Client> clients = idle_clients(server(), 6);
  const std::string endless = Client::encoded({"SQL", endless_query});
  send_until_accepted(clients[0], endless);
  EXPECT_TRUE(eventually([&] { return clients[5].figure("running") == 2; }));
  for (std::size_t index = 1; index < 4; ++index) send_until_accepted(clients[index], endless);
  EXPECT_THAT(cli("sql 'SELECT 1' priority low"), StartsWith("E7105"));
  EXPECT_EQ(cli("sql 'SELECT 1' priority high"), "1\n");
  send_until_accepted(clients[4], endless);
  EXPECT_THAT(cli("get key"), StartsWith("E7100 the queue is full"));
  EXPECT_THAT(shell(tool("redis-benchmark") + "-c 50 -t get").err, HasSubstr("E7100 the queue is full"));
  EXPECT_EQ(cli("ping"), "PONG\n");
  stop(1);
}

TEST_F(SqlServer, RefusesAClientTooMany) {
  start({"--max-connections", "3"});
  std::vector<Client> clients = idle_clients(server(), 3);
  EXPECT_THAT(Client(server()).reply(), StartsWith("-E7119"));
  clients.pop_back();
  EXPECT_TRUE(eventually([&] { return cli("ping") == "PONG\n"; }));
}

TEST_F(SqlServer, AcknowledgesAWriteInFlightOnSigterm) {
  start({"--grace-ms", an_hour});
  std::vector<Client> idle = idle_clients(server(), 1000);
  Client writer(server());
  EXPECT_EQ(writer.ask({"PING"}), "+PONG");
  {
    const WriteLock lock(file);
    send_until_accepted(writer, Client::encoded({"SET", "k", "kept"}) + Client::encoded({"SET", "k", "too late"}));
    server().signal(SIGTERM);
    for (Client& client : idle) ASSERT_EQ(client.reply(), "");
  }
  EXPECT_EQ(writer.reply(), "+OK");
  EXPECT_THAT(writer.reply(), StartsWith("-E7104"));
  stop();
  start();
  EXPECT_EQ(cli("get k"), "kept\n");
}

TEST_F(SqlServer, SaysWhyItCannotStart) {
  const auto expect_failure = [&](const std::string& arguments, const std::string& message) {
    const Outcome outcome = shell(ANEAR_SQL_SERVER " " + arguments);
    EXPECT_EQ(outcome.status, 2);
    EXPECT_THAT(outcome.err, HasSubstr(message));
  };
  folder.write("notes.txt", std::string(200, 'x'));
  expect_failure("notes.txt --port 0", "notes.txt: file is not a database");
  expect_failure("other.db --port " + std::to_string(server().port()), "Address already in use");
  expect_failure("other.db --idle-ms 0", "--idle-ms");
}

}  // namespace
}  // namespace anear::test
