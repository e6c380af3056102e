#include "builtin_mix.hpp"

#include "commands.hpp"
#include "sqlite.hpp"

#include <cstdlib>
#include <fstream>

namespace anear::command {
namespace {

using namespace std::chrono_literals;

constexpr std::int64_t orders = 100'000;
constexpr std::int64_t report_rows = 4'000;
constexpr const char* builtin_title = "the built-in database mix";

}  // namespace

BuiltinDatabase::TemporaryDirectory::TemporaryDirectory() {
  std::error_code error;
  std::string pattern = std::filesystem::temp_directory_path(error) / "anear-XXXXXX";
  if (error || mkdtemp(pattern.data()) == nullptr) {
    throw BadInput("there is no room for the built-in database: set TMPDIR to a folder that can be written");
  }
  path = pattern;
}

BuiltinDatabase::TemporaryDirectory::~TemporaryDirectory() {
  std::error_code ignored;
  std::filesystem::remove_all(path, ignored);
}

BuiltinDatabase::BuiltinDatabase() {
  std::ofstream(database_).close();
  const auto execute = [this](const char* statement, const std::vector<std::int64_t>& values) {
    const SqlBody body{database_, statement, std::vector<SqlBody::Range>(values.size()), true};
    SqlStatement(body, builtin_title).run(values);
  };
  execute("CREATE TABLE orders(id INTEGER PRIMARY KEY, customer INTEGER, amount REAL, note TEXT)", {});
  execute(
      "WITH RECURSIVE ids(id) AS (SELECT 1 UNION ALL SELECT id + 1 FROM ids WHERE id < ?) "
      "INSERT INTO orders SELECT id, id * 7919 % 5000, id * 104729 % 100000 / 100.0, 'order ' || id FROM ids",
      {orders});
}

Workload builtin_mix(const std::filesystem::path& database) {
  // The means were measured on a 2 GHz Xeon.
  const SqlBody lookup{.database = database,
                       .statement = "SELECT customer, amount, note FROM orders WHERE id = ?",
                       .parameters = {{1, orders}},
                       .cost = CpuBody{21us, Distribution::lognormal, 0.3}};
  const SqlBody report{
      .database = database,
      .statement = "SELECT count(*), sum(amount), max(customer) FROM orders WHERE id >= ?1 AND id < ?1 + " +
                   std::to_string(report_rows),
      .parameters = {{1, orders - report_rows}},
      .cost = CpuBody{1300us, Distribution::lognormal, 0.1}};
  return {builtin_title,
          {{"lookup", 97, Priority::high, 2ms, lookup, builtin_title},
           {"report", 3, Priority::low, 50ms, report, builtin_title}}};
}

}  // namespace anear::command
