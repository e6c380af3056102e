// The workload format, version 1.
#include "commands.hpp"
#include "text_file.hpp"
#include "toml_table.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace anear::command {
namespace {

constexpr std::int64_t format_version = 1;
constexpr std::size_t largest_file_mib = 1;

CpuBody read_cpu(const toml::node& node, const char* key) {
  constexpr std::array<std::string_view, 4> distributions{"fixed", "uniform", "exponential", "lognormal"};
  const TomlTable table(node, key, {"mean", "distribution", "sigma"});
  const CpuBody body{.mean = table.required(table.duration("mean", longest_cost), R"(mean = "200us")"),
                     .distribution = static_cast<Distribution>(table.choice("distribution", distributions).value_or(0)),
                     .sigma = table.amount("sigma", 3).value_or(1)};
  if (table.find("sigma") != nullptr && body.distribution != Distribution::lognormal) {
    table.reject("sigma", R"(sigma has no effect here: remove it, or set distribution = "lognormal")");
  }
  return body;
}

SqlBody read_sql(const toml::node& node, const std::filesystem::path& directory) {
  const TomlTable table(node, "sql", {"database", "statement", "parameters", "writes", "cost"});
  SqlBody body{.database = directory / table.required(table.text("database"), R"(database = "shop.db")"),
               .statement = table.required(table.text("statement"), R"(statement = "SELECT count(*) FROM orders")"),
               .writes = table.flag("writes").value_or(false)};
  if (const toml::node* cost = table.find("cost")) body.cost = read_cpu(*cost, "cost");
  for (const toml::node* item : table.list("parameters")) {
    const TomlTable range(*item, "a parameter", {"min", "max"});
    body.parameters.push_back({range.required(range.whole_number("min"), "min = 1"),
                               range.required(range.whole_number("max"), "max = 1000")});
    if (body.parameters.back().min > body.parameters.back().max) range.reject("min", "min is above max: swap them");
  }
  return body;
}

ScanBody read_scan(const toml::node& node) {
  constexpr std::array<std::string_view, 2> spreads{"partitioned", "interleaved"};
  const TomlTable table(node, "scan", {"size", "spread"});
  return {.bytes = table.required(table.bytes("size"), R"(size = "256MiB")"),
          .interleaved = table.choice("spread", spreads) == 1U};
}

ReadBody read_reads(const toml::node& node, const std::filesystem::path& directory) {
  constexpr std::size_t page = 4096;
  constexpr std::size_t most_bytes_under_way = std::size_t{512} << 20;
  const TomlTable table(node, "read", {"file", "size", "count", "depth", "direct", "cost"});
  const auto number = [&](const char* key, std::int64_t otherwise) {
    const std::int64_t value = table.whole_number(key).value_or(otherwise);
    if (value < 1 || value > 1024) table.reject(key, fmt::format("{} is {}: use 1 to 1024", key, value));
    return static_cast<std::size_t>(value);
  };
  ReadBody body{.file = directory / table.required(table.text("file"), R"(file = "table.dat")"),
                .block = table.bytes("size").value_or(page),
                .count = number("count", 1),
                .depth = number("depth", 32),
                .direct = table.flag("direct").value_or(false)};
  if (body.block * body.depth > most_bytes_under_way) {
    table.reject("size", "size times depth is over 512MiB: lower one of them");
  }
  if (body.direct && body.block % page != 0) table.reject("size", "size does not suit direct: use a multiple of 4KiB");
  if (const toml::node* cost = table.find("cost")) body.cost = read_cpu(*cost, "cost");
  return body;
}

void read_body(const TomlTable& table, const std::filesystem::path& directory, TaskClass& read) {
  std::vector<std::string_view> given{"cpu", "sql", "scan", "read"};
  std::erase_if(given, [&](std::string_view key) { return table.find(key) == nullptr; });
  if (given.size() != 1) {
    table.reject(given.empty() ? "" : given.back(),
                 R"(a class needs one body: give it cpu = { mean = "200us" }, or a table sql, scan or read)");
  }
  const toml::node& body = *table.find(given[0]);
  if (given[0] == "cpu") read.body = read_cpu(body, "cpu");
  if (given[0] == "sql") read.body = read_sql(body, directory);
  if (given[0] == "scan") read.body = read_scan(body);
  if (given[0] == "read") read.body = read_reads(body, directory);
  read.origin = table.where(given[0]);
}

TaskClass read_class(const toml::node& node, const Workload& earlier, const std::filesystem::path& directory) {
  const TomlTable table(node, "a class", {"name", "share", "priority", "deadline", "cpu", "sql", "scan", "read"});
  TaskClass read;
  read.name = table.required(table.text("name"), R"(name = "lookup")");
  if (read.name.empty() || read.name.size() > longest_name) {
    table.reject("name", fmt::format("name has {} bytes: use 1 to {}", read.name.size(), longest_name));
  }
  if (std::ranges::count(earlier.classes, read.name, &TaskClass::name) > 0) {
    table.reject("name", fmt::format("the name '{}' is taken: give each class its own", read.name));
  }
  read.share = table.amount("share", 1e9).value_or(1);
  if (const auto priority = table.choice("priority", priority_names)) read.priority = static_cast<Priority>(*priority);
  read.deadline = table.required(table.duration("deadline", longest_deadline), R"(deadline = "5ms")");
  read_body(table, directory, read);
  return read;
}

toml::table parse(const std::filesystem::path& path) {
  try {
    return toml::parse(read_text(path, largest_file_mib), path.string());
  } catch (const toml::parse_error& error) {
    throw BadInput(
        fmt::format(R"({}:{}: {}: write TOML, with text and times in straight quotes, as in deadline = "5ms")",
                    path.string(), error.source().begin.line, error.description()));
  }
}

}  // namespace

Workload read_workload(const std::filesystem::path& path) {
  const toml::table document = parse(path);
  // A later version may have keys that this one does not, so say that first.
  if (const auto* version = document.get("version");
      version != nullptr && version->value_exact<std::int64_t>() != format_version) {
    throw BadInput(fmt::format("{}:{}: this anear reads version {} of the format: write version = {}, or upgrade anear",
                               path.string(), version->source().begin.line, format_version, format_version));
  }
  const TomlTable table(document, "the workload", {"version", "class"});
  const std::vector<const toml::node*> classes = table.list("class");
  if (classes.empty() || classes.size() > most_classes) {
    table.reject("class",
                 fmt::format("there are {} classes: write 1 to {} [[class]] tables", classes.size(), most_classes));
  }
  Workload workload{.title = path.string(), .classes = {}};
  for (const toml::node* node : classes) workload.classes.push_back(read_class(*node, workload, path.parent_path()));
  return workload;
}

}  // namespace anear::command
