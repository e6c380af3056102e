#include "round.hpp"

#include "require.hpp"
#include "stage.hpp"

#include <deque>
#include <future>
#include <list>
#include <sstream>
#include <thread>

namespace anear::soak {
namespace {

constexpr std::size_t most_tasks_a_round = 100'000;
constexpr std::size_t futures_held = 48;

/// Without workers, a task that waits for the event holds whichever thread runs it, and that wait fails only if more
/// work comes. So a thread that has no more to give sets the event.
void release_driver(Stage& stage) {
  if (stage.site.options.execution == Execution::caller) stage.event.set();
}

/// For a task that has an observer. If its group empties in that time, nothing may be left of the task.
void wait_for_group(const Entry& entry, Duration timeout) {
  if (entry.tenant == nullptr) return;
  const Result<void> emptied = entry.tenant->group.wait(timeout);
  if (!emptied && emptied.error() != Errc::group_closed) return;
  require(entry.endings == 1, "a group was empty before an observer had run");
  require(entry.callables == 0, "a group was empty before a callable was gone");
}

/// A thread of the host that submits.
class Client {
 public:
  Client(Stage& stage, Dice dice)
      : stage_(stage), dice_(dice), thread_([this](const std::stop_token& stop) { run(stop); }) {}

  void stop() {
    thread_.request_stop();
    thread_.join();
  }

  /// Ends what would not end by itself. For after `stop`.
  void cancel_endless() {
    for (const Launched& launched : held_) {
      if (launched.is_endless) launched.future.cancel();
    }
    periodic_.cancel();
    timer_.cancel();
  }

  /// Whether its periodic tasks and its timer are done with.
  [[nodiscard]] bool is_quiet() const { return tick_callables_ == 0; }

 private:
  void run(const std::stop_token& stop) {
    while (!stop.stop_requested() && !stage_.ledger.is_full()) {
      switch (dice_.below(100)) {
        case 0:
          for (std::uint64_t left = dice_.below(600); left > 0; --left) launch_trifle(stage_);
          break;
        case 1: restart_periodic(); break;
        case 2: dice_.one_in(4) ? std::ignore = timer_.cancel() : std::ignore = timer_.set(dice_.up_to(1ms)); break;
        default: hold(launch(stage_, dice_, Liberty::endless));
      }
    }
    release_driver(stage_);
  }

  void hold(std::optional<Launched> launched) {
    if (!launched) return;
    if (dice_.one_in(12)) launched->future.cancel();
    if (dice_.one_in(500)) require(!stage_.runtime.explain(launched->future.id()).empty(), "no explanation");
    if (dice_.one_in(launched->entry->has_timeout ? 10 : 100)) wait_for_group(*launched->entry, dice_.up_to(2ms));
    if (!launched->is_endless && dice_.one_in(3)) return;
    held_.push_back(std::move(*launched));
    if (held_.size() <= futures_held) return;
    Launched& oldest = held_.front();
    if (oldest.is_endless || dice_.one_in(10)) oldest.future.cancel();
    if (oldest.future.wait_for(dice_.up_to(2ms))) take_outcome(oldest);
    held_.pop_front();
  }

  void restart_periodic() {
    if (dice_.one_in(2)) {
      dice_.one_in(3) ? periodic_.pause() : periodic_.resume();
      return;
    }
    periodic_.cancel();
    TaskOptions options = random_task_options(stage_, dice_);
    if (const Tenant* tenant = dice_.one_in(4) ? stage_.some_tenant(dice_) : nullptr) options.group = tenant->group;
    auto tick = [running = std::make_unique<Count>(), presence = Presence(tick_callables_)] {
      const Presence run(*running);
      require(*running == 1, "two ticks overlap");
    };
    const MissedTicks missed = dice_.pick({MissedTicks::coalesce, MissedTicks::skip, MissedTicks::catch_up});
    const Result<Periodic> started = stage_.runtime.every(100us + dice_.up_to(1ms), std::move(tick), options, missed);
    periodic_ = started ? *started : Periodic();
  }

  Stage& stage_;
  Dice dice_;
  std::deque<Launched> held_;
  Count tick_callables_;
  Periodic periodic_;
  Timer timer_{stage_.runtime, [] {}, {.name = timer_name}};
  std::jthread thread_;
};

void pass_time(Stage& stage, std::chrono::microseconds span) {
  stage.site.options.execution == Execution::caller ? stage.runtime.run_for(span) : std::this_thread::sleep_for(span);
}

/// For a paused runtime, where none of these can end. `Stats` reads its counters one by one, so it could not tell.
void press_bound(std::size_t bound, std::string_view otherwise, auto submit) {
  if (bound > 300) return;
  std::vector<Future<void>> accepted;
  while (Result<Future<void>> future = submit()) {
    accepted.push_back(std::move(*future));
    require(accepted.size() <= bound, otherwise);
  }
  for (const Future<void>& future : accepted) future.cancel();
}

void press_bounds(Stage& stage) {
  Runtime& runtime = stage.runtime;
  const Options& options = stage.site.options;
  press_bound(options.queue_depth, "queue_depth was passed", [&] { return runtime.submit([] {}); });
  press_bound(options.max_deferred, "max_deferred was passed", [&] { return runtime.after(1h, [] {}); });
  press_bound(options.max_suspended, "max_suspended was passed",
              [&] { return runtime.submit([] { return yield(); }); });
}

/// Pauses the runtime or a group, and sees that a task which comes after that does not start.
void pause_a_while(Stage& stage, Dice& dice, const Tenant* tenant) {
  Runtime& runtime = stage.runtime;
  if (runtime.draining().stop_requested() || (tenant != nullptr && !tenant->group.pause())) return;
  if (tenant == nullptr) runtime.pause();
  const auto has_run = std::make_shared<Count>();
  const auto probe =
      runtime.submit([has_run] { has_run->add(); },
                     {.priority = Priority::critical, .group = tenant != nullptr ? tenant->group : Group()});
  if (tenant == nullptr && dice.one_in(4)) press_bounds(stage);
  pass_time(stage, dice.up_to(1ms));
  require(*has_run == 0, "a task started during a pause");
  tenant != nullptr ? static_cast<void>(tenant->group.resume()) : runtime.resume();
}

/// What an operator might do.
void interfere(Stage& stage, Dice& dice) {
  Runtime& runtime = stage.runtime;
  const Tenant* const tenant = stage.some_tenant(dice);
  switch (dice.below(16)) {
    case 0: pause_a_while(stage, dice, nullptr); break;
    case 1: pause_a_while(stage, dice, tenant); break;
    case 2: std::ignore = (tenant != nullptr ? tenant->group : Group()).cancel(); break;
    case 3:
    case 4: stage.replace_tenant(dice); break;
    case 5: dice.one_in(3) ? runtime.start_trace() : runtime.stop_trace(); break;
    case 6: {
      std::ostringstream out;
      dice.one_in(8) ? runtime.write_trace(out) : static_cast<void>(out << runtime.dump());
      require(!out.view().empty(), "a report was empty");
      break;
    }
    case 7: std::ignore = runtime.wait_idle(dice.up_to(1ms)); break;
    case 8: stage.event.reset(); break;
    case 9:
    case 10: stage.event.set(); break;
    default: stage.site.check_bounds();
  }
}

void come_to_rest(Stage& stage, const std::list<Client>& clients) {
  stage.event.set();
  stage.close_tenants();
  const auto is_at_rest = [&] {
    if (stage.site.options.execution == Execution::caller) stage.runtime.run_for(1ms);
    // A deferred task may defer another while the ledger is read, and `wait_idle` waits for neither.
    const std::size_t entries = stage.ledger.size();
    return stage.runtime.wait_idle(10ms) && stage.ledger.is_settled() &&
           std::ranges::all_of(clients, &Client::is_quiet) && stage.runtime.wait_idle(10ms) &&
           stage.ledger.size() == entries;
  };
  if (!eventually(is_at_rest)) require(false, "the runtime did not come to rest:\n" + stage.runtime.dump());
}

/// Its own timeout would cancel what hangs, before anyone could look at that.
void shut_down(Runtime& runtime) {
  const auto ending =
      std::async(std::launch::async, [&] { require(runtime.shutdown(2 * patience).has_value(), "a shutdown failed"); });
  if (ending.wait_for(patience) != std::future_status::ready)
    require(false, "a shutdown did not end:\n" + runtime.dump());
}

void load_until_finale(Stage& stage, Dice& dice, std::chrono::microseconds length, Finale finale) {
  std::list<Client> clients;
  for (std::uint64_t left = 1 + dice.below(3); left > 0; --left) clients.emplace_back(stage, dice.split());
  const auto end = std::chrono::steady_clock::now() + length;
  while (std::chrono::steady_clock::now() < end && !stage.ledger.is_full()) {
    interfere(stage, dice);
    pass_time(stage, dice.up_to(1ms));
  }
  if (finale != Finale::rest && dice.one_in(4)) stage.runtime.pause();
  if (finale == Finale::abort) std::ignore = stage.runtime.shutdown(dice.up_to(2ms));
  // A drain begins while the clients still submit, and waits for the endless tasks.
  const std::jthread drainer =
      finale == Finale::drain ? std::jthread(shut_down, std::ref(stage.runtime)) : std::jthread();
  release_driver(stage);
  for (Client& client : clients) client.stop();
  if (finale == Finale::rest || finale == Finale::drain) {
    for (Client& client : clients) client.cancel_endless();
  }
  switch (finale) {
    case Finale::rest: come_to_rest(stage, clients); break;
    case Finale::destruction: stage.site.destroy_runtime(); break;
    default: shut_down(stage.runtime);
  }
  require(std::ranges::all_of(clients, &Client::is_quiet), "a periodic task kept its callable");
}

}  // namespace

void play_round(Site& site, Dice& dice, std::chrono::microseconds length, Finale finale) {
  Stage stage(site, most_tasks_a_round);
  load_until_finale(stage, dice, length, finale);
  stage.check_conservation();
  site.check_accounts(stage.ledger.audit());
}

}  // namespace anear::soak
