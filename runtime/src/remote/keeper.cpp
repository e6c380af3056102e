#include "remote/keeper.hpp"

#include "remote/jobs.hpp"
#include "remote/wire.hpp"
#include "telemetry/text.hpp"

#include <anear/detail/backoff.hpp>
#include <anear/detail/machine.hpp>

#include <sys/socket.h>

namespace anear::detail {
namespace {

/// For a process to leave `main` by itself.
constexpr Nanos exit_grace = std::chrono::seconds(1);
constexpr Nanos rest_without_memory = std::chrono::milliseconds(10);

TimePoint steady_now() noexcept { return std::chrono::steady_clock::now(); }

}  // namespace

Keeper::Keeper(Core& core, const remote::ProcessPoolOptions& options, IdleProcesses& idle)
    : core_(core), options_(options), idle_(idle) {
  const Layout& layout = core.layout;
  for (std::size_t index = 0; index < options.processes.value_or(0); ++index) {
    seats_.push_back({layout.plan().workers[index % layout.fixed_workers()]});
  }
  watched_.reserve(1 + seats_.size());
  if (const std::error_code error = bell_.open()) throw std::system_error(error, "a ProcessPool needs an eventfd");
  std::future<std::string> verdict = first_verdict_->get_future();
  thread_ = start_helper("anear-keeper", [this] { run(); });
  try {
    if (const std::string obstacle = verdict.get(); !obstacle.empty()) fail(Errc::spawn_failed, obstacle);
  } catch (...) {
    stop();
    throw;
  }
}

void Keeper::stop() noexcept {
  bell_.ring();
  thread_.join();
}

/// However short of memory it is, it goes on reaping, and hears the bell.
void Keeper::run() noexcept {
  while (!is_stopping_) {
    for (const auto step : {&Keeper::fill_seats, &Keeper::await_news}) {
      try {
        (this->*step)();
      } catch (const std::bad_alloc&) {
        tell_of_no_memory();
        std::this_thread::sleep_for(rest_without_memory);
      }
    }
  }
  dismiss_all();
}

void Keeper::fill_seats() {
  const auto is_due = [](const Seat& seat) { return !seat.serves && seat.due <= steady_now(); };
  for (Seat& seat : seats_) {  // these come first, since a start may throw
    if (seat.process && is_due(seat)) vacate(seat, "did not call serve within start_timeout");
  }
  for (Seat& seat : seats_) {
    if (!seat.process && is_due(seat)) start(seat);
  }
  judge();
  was_short_of_memory_ = false;
}

void Keeper::await_news() {
  watched_.assign(1, {bell_.number(), POLLIN, 0});
  TimePoint limit = never;
  for (const Seat& seat : seats_) {
    const pollfd greeting{seat.process ? seat.process->socket.descriptor() : -1, POLLIN, 0};
    watched_.push_back(seat.serves ? seat.process->warden().end() : greeting);
    if (!seat.serves) limit = std::min(limit, seat.due);
  }
  poll_until(watched_, limit);
  is_stopping_ = watched_.front().revents != 0;
  for (std::size_t index = 0; Seat & seat : seats_) {
    if (watched_[++index].revents != 0) seat.serves ? vacate(seat, nullptr) : hear_greeting(seat);
  }
}

/// Jobs fail for it only if it lasts.
void Keeper::tell_of_no_memory() noexcept {
  if (first_verdict_) first_verdict_->set_exception(std::current_exception());
  first_verdict_.reset();
  const auto has_process = [](const Seat& seat) { return seat.process != nullptr; };
  if (!std::exchange(was_short_of_memory_, true) || std::ranges::any_of(seats_, has_process)) return;
  idle_.set_obstacle("out of memory");  // too short to allocate
}

void Keeper::start(Seat& seat) try {
  if (const Machine& machine = Machine::of(core_.layout.topology()); machine.is_this_machine) {
    const auto denied = machine.bind_this_thread(mask_of(machine, core_.layout.plan(), seat.place, Pinning::node));
    if (denied) core_.note_loss({"process binding", denied, "a pool's processes may run on any node"});
  }
  seat.process = std::make_shared<Process>(options_, seat.place.node);
  seat.due = later(steady_now(), options_.start_timeout.nanoseconds());
} catch (const std::system_error& error) {
  back_off(seat);
  seat.obstacle = in_quotes(options_.command.front()) + " could not be run (" + error.what() + ")";
}

void Keeper::hear_greeting(Seat& seat) {
  std::array<char, wire::greeting.size()> heard{};
  const ssize_t count = recv(seat.process->socket.descriptor(), heard.data(), heard.size(), MSG_DONTWAIT);
  if (!std::ranges::equal(heard, wire::greeting)) {
    vacate(seat, count > 0 ? "speaks another protocol: build it with this release of anear" : nullptr);
    return;
  }
  seat.serves = true;
  seat.obstacle.clear();
  idle_.set_obstacle({});
  idle_.put(seat.process);
}

/// `fault` is null if it has ended by itself.
void Keeper::vacate(Seat& seat, const char* fault) {
  const std::shared_ptr<Process> process = std::exchange(seat.process, nullptr);
  process->reap();
  idle_.remove(process);
  if (process->has_answered.load(relaxed)) seat.deaths = 0;
  seat.due = {};
  if (!process->was_stopped.load(relaxed)) back_off(seat);
  if (std::exchange(seat.serves, false)) return;
  const Warden& warden = process->warden();
  seat.obstacle = in_quotes(options_.command.front()) + " " + (fault != nullptr ? fault : warden.fate());
  if (fault == nullptr && warden.has_run_worker()) seat.obstacle += " before it called serve";
}

void Keeper::back_off(Seat& seat) noexcept {
  const Retry policy{.backoff = options_.backoff, .max_backoff = options_.max_backoff, .jitter = 0};
  seat.due = later(steady_now(), backoff_after(policy, ++seat.deaths, 0));
}

/// At first one failure is enough. Later, jobs wait for as long as any seat has hope.
void Keeper::judge() {
  const auto has_obstacle = [](const Seat& seat) { return !seat.obstacle.empty(); };
  const auto failed = std::ranges::find_if(seats_, has_obstacle);
  const std::string obstacle = failed != seats_.end() ? "the worker program " + failed->obstacle : "";
  idle_.set_obstacle(std::ranges::all_of(seats_, has_obstacle) ? obstacle : "");
  if (first_verdict_ && (!obstacle.empty() || std::ranges::all_of(seats_, &Seat::serves))) {
    first_verdict_->set_value(obstacle);
    first_verdict_.reset();
  }
}

void Keeper::dismiss_all() noexcept {
  for (const Seat& seat : seats_) {
    if (seat.serves) std::ignore = seat.process->socket.finish_sending();
  }
  const TimePoint limit = later(steady_now(), exit_grace);
  for (const Seat& seat : seats_) {
    if (!seat.process) continue;
    pollfd end = seat.process->warden().end();
    if (seat.serves) poll_until({&end, 1}, limit);
    seat.process->reap();
    idle_.remove(seat.process);
  }
}

}  // namespace anear::detail
