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

CLI::Option* add_machine(CLI::App& command, std::optional<std::string>& from) {
  return command.add_option("--from", from, "Another machine: an hwloc XML file, or text such as 'node:2 core:4 pu:2'")
      ->type_name("XML_FILE|SYNTHETIC");
}

CLI::Option* add_report(CLI::App& command, std::optional<std::string>& report) {
  return command.add_option("--report", report, "Write one self-contained HTML page")->type_name("FILE.html");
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
  command.add_flag("--dry-run", run.dry_run, "Check the input and show the plan")
      ->excludes(add_report(command, run.report));
  command.add_flag("--json", run.json, "Print JSON");
}

void add_watch_options(CLI::App& command, RunArguments& run) {
  const auto read_port = [&run](const std::string& text) {
    run.metrics_port = static_cast<std::uint16_t>(std::stoi(text));
  };
  CLI::Option* port = command
                          .add_option_function<std::string>("--metrics-port", read_port,
                                                            "Serve /metrics for Prometheus; 0 picks a free port")
                          ->type_name("PORT")
                          ->check(within(0, 65'535));
  command.add_option("--metrics-host", run.metrics_host, "The address for that (default: 127.0.0.1)")
      ->type_name("ADDRESS")
      ->needs(port);
  command.add_option("--trace", run.trace, "Write the end of the last run under anear's order, for Perfetto")
      ->type_name("FILE.json")
      ->excludes("--dry-run");
  command.add_option("--dump-every", run.dump_every, "Print the state of the runtime to stderr, every so many seconds")
      ->type_name("S")
      ->check(within(0.01, 86'400.0));
}

CLI::App* add_baseline(CLI::App& app, BaselineArguments& baseline) {
  CLI::App* command = app.add_subcommand("baseline", "Measure the latencies, bandwidths and jitter of this machine");
  CLI::Option* json =
      command->add_option("--json", baseline.json, "Write the figures, for compare and simulate")->type_name("FILE");
  CLI::Option* report = add_report(*command, baseline.report);
  command->add_option("--seconds", baseline.seconds, "The whole time (default: 38 and one for each core, at most 240)")
      ->type_name("S")
      ->check(within(0.5, 86'400.0));
  CLI::Option* dry_run =
      command->add_flag("--dry-run", baseline.dry_run, "List what would be measured")->excludes(json, report);
  add_machine(*command, baseline.from)->needs(dry_run);
  return command;
}

CLI::App* add_compare(CLI::App& app, CompareArguments& compare) {
  CLI::App* command = app.add_subcommand("compare", "Exit with 1 if a baseline is worse than an earlier one");
  command->add_option("old", compare.old_file, "The earlier baseline")->type_name("FILE")->required();
  command->add_option("new", compare.new_file, "The later one")->type_name("FILE")->required();
  command->add_option("--tolerance", compare.tolerance, "A change of up to this never counts (default: 10)")
      ->type_name("PERCENT")
      ->check(within(0.0, 1000.0));
  return command;
}

CLI::App* add_doctor(CLI::App& app, DoctorArguments& doctor) {
  CLI::App* command =
      app.add_subcommand("doctor", "Name what will hurt on this host, and exit with 3 if anything will");
  command->add_option("--root", doctor.root, "Read proc and sys in this folder")->type_name("FOLDER");
  command->add_flag("--json", doctor.json, "Print JSON");
  return command;
}

int dispatch(int argc, char** argv) {
  CLI::App app("Shows how the anear task runtime fits a machine, and how the machine serves a workload.", "anear");
  app.set_version_flag("--version", ANEAR_VERSION);
  app.require_subcommand(0, 1);

  RunArguments run;
  CLI::App* runs = app.add_subcommand("run", "Serve a workload under rising load, beside a plain FIFO");
  add_run_options(*runs, run, "20, or the whole recording");
  add_workers(*runs, run.workers, "one on each core but the one that makes the arrivals");
  add_watch_options(*runs, run);

  CLI::App* simulates = app.add_subcommand("simulate", "The same in virtual time, on any machine");
  add_run_options(*simulates, run, "enough for steady figures, or the whole recording");
  add_machine(*simulates, run.from);
  add_workers(*simulates, run.workers, "as for `run`, or one on each core with --from");
  simulates->add_option("--baseline", run.baseline, "Take the costs from a file of `anear baseline`")
      ->type_name("FILE");

  TopologyArguments topology;
  CLI::App* shows = app.add_subcommand("topology", "Show the machine, its limits, and where the workers go");
  add_machine(*shows, topology.from);
  add_workers(*shows, topology.workers, "one on each usable core");
  shows->add_option("--cpus", topology.cpus, "Confine the workers to a list such as 2-7,10")->type_name("LIST");
  shows->add_flag("--smt", topology.smt, "One worker on each hardware thread");
  shows->add_flag("--json", topology.json, "Print JSON");

  BaselineArguments baseline;
  const CLI::App* surveys = add_baseline(app, baseline);
  CompareArguments compare;
  const CLI::App* compares = add_compare(app, compare);
  DoctorArguments doctor;
  const CLI::App* examines = add_doctor(app, doctor);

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
  if (surveys->parsed()) return take_baseline(baseline);
  if (compares->parsed()) return compare_baselines(compare);
  if (examines->parsed()) return examine_host(doctor);
  throw BadInput("no command was given: use `anear run`, or see `anear --help` for the others");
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
