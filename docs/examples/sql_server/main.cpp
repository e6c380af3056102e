// A database server on anear and SQLite that speaks the Redis protocol. docs/tutorial.md walks through it.
#include "metrics.hpp"
#include "server.hpp"

#include <sys/resource.h>
#include <CLI/CLI.hpp>

#include <csignal>
#include <iostream>

namespace sql_server {
namespace {

struct Settings {
  std::string file;
  std::string host = "127.0.0.1";
  std::uint16_t port = 6399;
  std::string metrics_host = "127.0.0.1";
  std::optional<std::uint16_t> metrics_port;
  std::optional<std::size_t> workers;
  std::size_t queue_depth = 4096;
  std::size_t connections = 10'000;
  std::chrono::milliseconds deadline{1000};
  std::chrono::milliseconds grace{5000};
  Limits limits;
};

void declare_options(CLI::App& app, Settings& settings) {
  const CLI::Range up_to_a_day(1, 86'400'000);
  const auto add_time = [&](const char* name, std::chrono::milliseconds& time, const char* help) {
    const auto set = [&time](int count) { time = std::chrono::milliseconds(count); };
    app.add_option_function<int>(name, set, help)->check(up_to_a_day)->default_str(std::to_string(time.count()));
  };
  app.option_defaults()->always_capture_default();
  app.add_option("file", settings.file, "The SQLite file. It is made if it does not exist")->required();
  app.add_option("--host", settings.host, "The address to listen on. There is no password");
  app.add_option("--port", settings.port, "0 picks a free one")->check(CLI::Range(0, 65'535));
  app.add_option("--metrics-host", settings.metrics_host, "The address for Prometheus");
  app.add_option("--metrics-port", settings.metrics_port, "Serve /metrics here")->check(CLI::Range(0, 65'535));
  app.add_option("--workers", settings.workers, "The default is one for each core")->check(CLI::Range(1, 4096));
  app.add_option("--queue-depth", settings.queue_depth, "Queries that may wait")->check(CLI::Range(1, 1'000'000));
  app.add_option("--max-connections", settings.connections, "Clients at once")->check(CLI::Range(1, 1'000'000));
  app.add_option("--max-request-bytes", settings.limits.request_bytes, "The size of one request")
      ->check(CLI::Range(64, 8 << 20));
  add_time("--deadline-ms", settings.deadline, "For a request that names no deadline");
  add_time("--idle-ms", settings.limits.idle, "A client that is silent for this long is dropped");
  add_time("--grace-ms", settings.grace, "How long SIGTERM waits before it cancels what is running");
}

anear::Options runtime_options(const Settings& settings) {
  const std::size_t coroutines = settings.connections + 1;  // one accepts
  return {.workers = settings.workers,
          .queue_depth = settings.queue_depth + coroutines,
          .shed_depth = (settings.queue_depth * 3 + 3) / 4,
          .max_suspended = coroutines,
          .critical_reserve = coroutines,
          .read_environment = true};
}

void allow_many_descriptors() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

int serve(const Settings& settings) {
  // The runtime's threads block every signal, and this one waits for them.
  sigset_t stops;
  sigemptyset(&stops);
  sigaddset(&stops, SIGTERM);
  sigaddset(&stops, SIGINT);
  pthread_sigmask(SIG_BLOCK, &stops, nullptr);
  allow_many_descriptors();

  const auto address = anear::io::Address::tcp(settings.host, settings.port);
  auto listener = anear::io::Listener::open(address);
  if (!listener) throw std::system_error(listener.error(), "cannot listen on " + address.text());
  const std::string where = listener->address()->text();

  anear::Runtime runtime(runtime_options(settings));
  std::optional<Metrics> metrics;
  if (settings.metrics_port)
    metrics.emplace(runtime, anear::io::Address::tcp(settings.metrics_host, *settings.metrics_port));
  Commands commands(runtime, settings.file, settings.deadline);
  Server server(runtime, commands, settings.limits);
  server.start(std::move(*listener));
  std::cout << "listening on " << where << '\n';
  if (metrics) std::cout << "metrics on port " << metrics->port() << '\n';
  std::cout << std::flush;

  int signal = 0;
  sigwait(&stops, &signal);
  const anear::Result<void> drained = runtime.shutdown(settings.grace);
  if (!drained) runtime.shutdown().value();  // what it has cancelled still uses `server` and `commands`
  return drained ? 0 : 1;
}

}  // namespace
}  // namespace sql_server

int main(int count, char** arguments) {
  sql_server::Settings settings;
  CLI::App app("A database server that speaks the Redis protocol");
  sql_server::declare_options(app, settings);
  try {
    app.parse(count, arguments);
    return sql_server::serve(settings);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 2;
  } catch (const sql_server::SqlError& error) {
    std::cerr << "sql_server: " << settings.file << ": " << error.what() << '\n';
  } catch (const std::exception& error) {
    std::cerr << "sql_server: " << error.what() << '\n';
  }
  return 2;
}
