// The anear command: its options, and how errors become an exit status.
#include "commands.hpp"

#include <anear/error.hpp>

#include <fmt/core.h>
#include <CLI/CLI.hpp>

#include <charconv>
#include <cstdio>

namespace anear::command {
namespace {

constexpr int failed = 1;
constexpr int bad_input = 2;

template <typename Number>
CLI::Validator within(Number least, Number most) {
  const auto check = [=](const std::string& text) -> std::string {
    Number value{};
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
    if (error == std::errc{} && end == text.data() + text.size() && value >= least && value <= most) return {};
    return fmt::format("'{}' is not a {}number from {} to {}", text, std::is_integral_v<Number> ? "whole " : "", least,
                       most);
  };
  return {check, ""};
}

int complain(const std::string& message, int status) {
  std::fprintf(stderr, "anear: %s\n", printable(message).c_str());
  return status;
}

void add_workers(CLI::App& command, std::optional<std::size_t>& workers, const std::string& by_default) {
  command.add_option("--workers", workers, "By default, " + by_default)
      ->type_name("N")
      ->check(within<std::size_t>(1, 4096));
}

void add_machine(CLI::App& command, std::optional<std::string>& from) {
  command.add_option("--from", from, "Another machine: an hwloc XML file, or text such as 'node:2 core:4 pu:2'")
      ->type_name("XML_FILE|SYNTHETIC");
}

void add_run_options(CLI::App& command, RunArguments& run, const std::string& default_seconds) {
  command.add_option("workload", run.workload, "A TOML file; by default, a built-in database mix")->type_name("FILE");
  command.add_option("--arrivals", run.arrivals, "Replay a CSV file with the columns arrival_us and cost_us")
      ->type_name("FILE");
  command
      .add_option("--load", run.loads,
                  "A multiple of the capacity; may be repeated (default: 0.5, 1, 2, 4, or as recorded)")
      ->type_name("X")
      ->allow_extra_args(false)
      ->check(within(0.001, 1000.0));
  command.add_option("--rate", run.rates, "Arrivals a second; may be repeated")
      ->type_name("N")
      ->allow_extra_args(false)
      ->check(within(0.1, 1e8));
  command.add_option("--seconds", run.seconds, "The time of all runs together (default: " + default_seconds + ")")
      ->type_name("S")
      ->check(within(0.05, 86'400.0));
  const auto read_seed = [&run](const std::string& text) { run.seed = std::stoull(text); };  // CLI11 reads 010 as 8
  command.add_option_function<std::string>("--seed", read_seed, "One seed gives the same arrivals (default: 1)")
      ->type_name("N")
      ->check(within<std::uint64_t>(0, UINT64_MAX));
  command.add_flag("--dry-run", run.dry_run, "Check the input and show the plan");
  command.add_flag("--json", run.json, "Print JSON");
}

int dispatch(int argc, char** argv) {
  CLI::App app("Shows how the anear task runtime fits a machine, and how the machine serves a workload.", "anear");
  app.set_version_flag("--version", ANEAR_VERSION);
  app.require_subcommand(0, 1);

  RunArguments run;
  CLI::App* runs = app.add_subcommand("run", "Serve a workload under rising load, beside a plain FIFO");
  add_run_options(*runs, run, "20, or the whole recording");
  add_workers(*runs, run.workers, "one on each core but the one that makes the arrivals");

  CLI::App* simulates = app.add_subcommand("simulate", "The same in virtual time, on any machine");
  add_run_options(*simulates, run, "enough for steady figures, or the whole recording");
  add_machine(*simulates, run.from);
  add_workers(*simulates, run.workers, "as for `run`, or one on each core with --from");

  TopologyArguments topology;
  CLI::App* shows = app.add_subcommand("topology", "Show the machine, its limits, and where the workers go");
  add_machine(*shows, topology.from);
  add_workers(*shows, topology.workers, "one on each usable core");
  shows->add_option("--cpus", topology.cpus, "Confine the workers to a list such as 2-7,10")->type_name("LIST");
  shows->add_flag("--smt", topology.smt, "One worker on each hardware thread");
  shows->add_flag("--json", topology.json, "Print JSON");

  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& help) {
    return app.exit(help);
  } catch (const CLI::ParseError& error) {
    const std::vector<CLI::App*> parsed = app.get_subcommands();
    const std::string subcommand = parsed.empty() ? "" : parsed.front()->get_name() + " ";
    throw BadInput(fmt::format("{}: see `anear {}--help`", error.what(), subcommand));
  }
  if (runs->parsed()) return run_workload(run);
  if (simulates->parsed()) return simulate_workload(run);
  if (shows->parsed()) return show_topology(topology);
  throw BadInput("no command was given: use `anear run`, `anear simulate` or `anear topology`, or see `anear --help`");
}

}  // namespace
}  // namespace anear::command

int main(int argc, char** argv) {
  using namespace anear::command;
  try {
    const int status = dispatch(argc, argv);
    return std::fflush(stdout) == 0 ? status : complain("the output could not be written", failed);
  } catch (const BadInput& error) {
    return complain(error.what(), bad_input);
  } catch (const std::system_error& error) {
    const std::string message = error.what();
    if (error.code() != anear::Errc::invalid_option) return complain(message, failed);
    return complain(message.substr(0, message.rfind(": " + error.code().message())), bad_input);
  } catch (const std::exception& error) {
    return complain(error.what(), failed);
  }
}
