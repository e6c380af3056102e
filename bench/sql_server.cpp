// How soon the example server is gone after SIGTERM.
#include "row.hpp"

#include "../tests/support/sql_server.hpp"

namespace bench {
namespace {

/// With 1,000 idle connections, and a write that can begin only once the signal is sent.
double drain_ms() {
  using namespace anear::test;
  std::string folder = std::filesystem::temp_directory_path() / "anear-bench-XXXXXX";
  require(mkdtemp(folder.data()) != nullptr, "there is no temporary folder");
  const std::string file = folder + "/bench.db";
  ServerProcess server(file);
  std::vector<Client> clients = idle_clients(server, 1002);
  const long accepted = clients[0].figure("accepted");
  std::optional<WriteLock> lock(std::in_place, file);
  clients[1].send({"SET", "key", "value"});
  while (clients[0].figure("accepted") == accepted) {
  }

  const Clock::time_point start = Clock::now();
  server.signal(SIGTERM);
  lock.reset();
  require(clients[1].reply() == "+OK", "the write was not acknowledged");
  require(server.exit_status() == 0, "the server failed");
  const double elapsed = since<std::milli>(start);
  std::filesystem::remove_all(folder);
  return elapsed;
}

}  // namespace

std::vector<Row> server_rows() { return {{.name = "server_drain", .unit = "ms", .anear = drain_ms, .ceiling = 100}}; }

}  // namespace bench
