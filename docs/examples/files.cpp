// Commits a record to a log, which no cancellation can cut in half, and reads it back.
#include <anear/anear.hpp>

#include <unistd.h>

#include <filesystem>

namespace {

anear::Task<> commit(const anear::io::File& log, std::string_view record) {
  (co_await log.write_all_at(log.size().value(), record)).value();  // value() throws the errno
  (co_await log.sync_data()).value();
}

anear::Task<std::string> write_and_read(std::string path) {
  const anear::io::OpenOptions fresh{.write = true, .create = true, .exclusive = true};
  const anear::io::File log = (co_await anear::io::File::open(path, fresh)).value();
  co_await anear::shield(commit(log, "paid"));
  std::string record(4, ' ');
  (co_await log.read_exact_at(0, record)).value();
  co_return record;
}

}  // namespace

int main() {
  const std::filesystem::path path = std::filesystem::temp_directory_path() / ("log-" + std::to_string(getpid()));
  anear::Runtime runtime;
  const std::string record = runtime.run([&] { return write_and_read(path); });
  std::filesystem::remove(path);
  return record == "paid" ? 0 : 1;
}
