// The kinds of callable, and the ways to submit one.
#include "require.hpp"
#include "stage.hpp"

#include <array>
#include <stdexcept>

namespace anear::soak {
namespace {

/// One run of a callable.
class Attempt {
 public:
  explicit Attempt(Entry& entry) : entry_(entry), running_(entry.running) {
    require(entry.running == 1, "two attempts of a task overlap");
    require(entry.returns == 0, "a task ran again after it had returned");
    require(entry.runs.add() <= entry.max_attempts, "a task ran too often");
    ++entry.unguarded_runs;
    if (entry.tenant == nullptr || entry.tenant->max_running == 0) return;
    in_group_.emplace(entry.tenant->running);
    require(std::cmp_less_equal(+entry.tenant->running, entry.tenant->max_running), "max_running was passed");
  }

  Receipt finish(Dice& dice) {
    if (dice.one_in(entry_.max_attempts > 1 ? 2 : 40)) throw std::runtime_error("on purpose");
    entry_.returns.add();
    return {Presence(entry_.values), &entry_};
  }

 private:
  Entry& entry_;
  Presence running_;
  std::optional<Presence> in_group_;
};

struct Captures {
  Stage& stage;
  Entry& entry;
  Dice dice;
  bool is_blocking;
  Presence presence{entry.callables};
};

struct Function : Captures {
  Receipt operator()() {
    Attempt attempt(entry);
    is_blocking ? work_off_the_workers(stage, dice) : work(stage, entry, dice);
    return attempt.finish(dice);
  }
};
static_assert(fits_inline<Function>);

struct LargeFunction : Function {
  std::array<char, 64> ballast{};
};

struct FunctionWithToken : Captures {
  Receipt operator()(const std::stop_token& token) {
    Attempt attempt(entry);
    Count calls;
    const std::stop_callback on_stop(token, [&] { require(calls.add() == 1, "a token fired twice"); });
    if (!token.stop_requested()) is_blocking ? work_off_the_workers(stage, dice) : work(stage, entry, dice);
    return attempt.finish(dice);
  }
};

struct Coroutine : Captures {
  Task<Receipt> operator()() {
    Attempt attempt(entry);
    Task<> body = is_endless ? wait_for_good(dice.split()) : work_in_coroutine(stage, entry, dice.split(), 2);
    co_await body;
    co_return attempt.finish(dice);
  }

  bool is_endless;
};

template <typename Callable>
Result<Future<Receipt>> submit_somehow(Stage& stage, Dice& dice, Callable& callable, const TaskOptions& options) {
  Runtime& runtime = stage.runtime;
  switch (dice.below(16)) {
    case 0: return runtime.after(dice.up_to(3ms), std::move(callable), options);
    case 1: return runtime.at(std::chrono::steady_clock::now() + dice.up_to(2ms) - 1ms, std::move(callable), options);
    case 2: return runtime.when(stage.event, std::move(callable), options);
    case 3: {
      const auto at_last = [left = dice.below(4)]() mutable { return left-- == 0; };
      return runtime.when(at_last, dice.up_to(500us), std::move(callable), options);
    }
    case 4: {
      std::optional<Launched> first = launch(stage, dice, Liberty::none);
      auto [promise, kept] = runtime.promise();
      kept.on_done([](std::error_code /*code*/) {});  // or `on_error` would count it as a posted task
      if (!first) return runtime.after(kept, std::move(callable), options);  // whose promise is then broken
      Result<Future<Receipt>> future = runtime.after({first->future, kept}, std::move(callable), options);
      promise.set_value();
      return future;
    }
    default: return runtime.submit(std::move(callable), options);
  }
}

template <typename Callable>
std::optional<Launched> launch_one(Stage& stage, Dice& dice, Callable callable, const TaskOptions& options,
                                   bool is_endless) {
  Entry& entry = callable.entry;
  std::optional<Launched> launched;
  if (!is_endless && dice.one_in(4)) {
    if (stage.runtime.post(std::move(callable), options)) entry.fate = Entry::Fate::posted;
  } else if (Result<Future<Receipt>> future = submit_somehow(stage, dice, callable, options)) {
    entry.fate = Entry::Fate::watched;
    future->on_done([&entry](std::error_code code) { entry.note_ending(code); });
    launched.emplace(&entry, std::move(*future), is_endless);
  }
  // NOLINTNEXTLINE(bugprone-use-after-move)
  require(callable.presence.was_moved_from() == (entry.fate != Entry::Fate::refused), "a refused callable was moved");
  return launched;
}

}  // namespace

TaskOptions random_task_options(Stage& stage, Dice& dice) {
  TaskOptions options;
  if (dice.one_in(3)) return options;
  if (dice.one_in(2)) options.priority = dice.pick({Priority::critical, Priority::high, Priority::low});
  if (dice.one_in(3)) options.deadline = dice.up_to(dice.pick({1ms, 100ms}));
  if (dice.one_in(4)) options.on_miss = OnMiss::run;
  if (dice.one_in(6)) options.timeout = dice.up_to(dice.pick({1ms, 20ms}));
  if (dice.one_in(8)) options.cost = dice.up_to(50us);
  if (dice.one_in(4)) options.name = dice.pick({"scan", "a \"quoted\"\nname"});
  if (dice.one_in(6))
    options.place = dice.one_in(2) ? near(&dice.among(stage.array)) : prefer_node(dice.among(stage.site.nodes));
  return options;
}

std::optional<Launched> launch(Stage& stage, Dice& dice, Liberty liberty) {
  Entry* const entry = stage.ledger.open();
  if (entry == nullptr) return std::nullopt;
  const bool is_coroutine = dice.one_in(4);
  const bool is_endless = is_coroutine && liberty == Liberty::endless && dice.one_in(10);
  TaskOptions options = random_task_options(stage, dice);
  options.blocking = !is_coroutine && dice.one_in(30);
  if (dice.one_in(4)) options.wait_for_room = dice.up_to(2ms);
  if (dice.one_in(10)) options.retry = {.max_attempts = 3, .backoff = dice.pick({0us, 200us})};
  if (options.blocking) options.place = {};
  if (!options.blocking && dice.one_in(8))
    options.place = only_node(entry->bound_to.emplace(dice.among(stage.site.nodes)));
  if (Tenant* tenant = liberty != Liberty::none && !is_endless && dice.one_in(3) ? stage.some_tenant(dice) : nullptr) {
    options.group = tenant->group;
    entry->tenant = tenant;
  }
  entry->max_attempts = options.retry.max_attempts;
  entry->has_timeout = options.timeout.nanoseconds() != Duration::forever().nanoseconds();

  Captures captures{stage, *entry, dice.split(), options.blocking};
  if (is_coroutine) return launch_one(stage, dice, Coroutine{std::move(captures), is_endless}, options, is_endless);
  if (dice.one_in(8)) return launch_one(stage, dice, LargeFunction{{std::move(captures)}}, options, false);
  if (dice.one_in(8)) return launch_one(stage, dice, FunctionWithToken{std::move(captures)}, options, false);
  return launch_one(stage, dice, Function{std::move(captures)}, options, false);
}

void launch_trifle(Stage& stage) {
  Entry* const entry = stage.ledger.open();
  if (entry == nullptr) return;
  auto trifle = [entry, presence = Presence(entry->callables)] {
    const Attempt attempt(*entry);
    entry->returns.add();
  };
  if (stage.runtime.post(std::move(trifle))) entry->fate = Entry::Fate::posted;
}

void take_outcome(Launched& launched) {
  const Result<Receipt> result = launched.future.result();
  if (result) require(result->entry == launched.entry, "a future gave the value of another task");
  if (result.error() == Errc::would_deadlock) return;
  require(launched.future.wait_for(0s), "a wait returned before its task had ended");
  require(result.has_value() == (launched.future.state() == TaskState::completed),
          "a future's state is not its outcome");
  require(launched.entry->endings == 0 || launched.entry->code == result.error().value(),
          "a future and its observer disagree");
}

}  // namespace anear::soak
