// What the tasks that are coroutines do. Each await has a statement to itself, for the sake of g++ 12.
#include "require.hpp"
#include "stage.hpp"

#include <array>
#include <string>

namespace anear::soak {
namespace {

Task<> hold_mutex(Stage& stage) {
  const AsyncLock lock = co_await stage.mutex.lock();
  const std::int64_t before = stage.entries_under_mutex;
  co_await yield();
  stage.entries_under_mutex = before + 1;
  stage.all_entries.add();
}

Task<> use_channel(Stage& stage, Dice dice) {
  if (dice.one_in(2)) {
    const Result<void> sent = co_await with_timeout(dice.up_to(1ms), stage.channel.send(1));
    if (sent) stage.in_channel.add();
  } else {
    const Result<std::optional<int>> received = co_await with_timeout(dice.up_to(1ms), stage.channel.receive());
    if (received) stage.in_channel.add(-1);
  }
}

Task<> use_file(Stage& stage, Dice dice) {
  std::array<std::uint64_t, 8> words{};
  const std::uint64_t first = dice.below(data_words - words.size());
  const std::span<std::byte> bytes = std::as_writable_bytes(std::span(words));
  const Result<void> read = co_await stage.file.read_exact_at(first * sizeof first, bytes);
  require(read && words.front() == first && words.back() == first + words.size() - 1, "a read gave the wrong bytes");
  if (!dice.one_in(4)) co_return;
  const Result<void> written = co_await stage.file.write_all_at(first * sizeof first, bytes);
  require(written.has_value(), "a write failed");
}

Task<> talk_over_socket(Dice dice) {
  const auto ends = io::Socket::pair().value();
  const std::string sent(dice.one_in(30) ? 400'000 : 1 + dice.below(200), static_cast<char>(dice.below(100)));
  std::string received(sent.size(), 'x');
  auto both = when_all(ends.second.receive_exact(received), ends.first.send_all(sent));
  const auto done = co_await both;
  require(std::get<0>(done) && std::get<1>(done) && received == sent, "a socket changed the bytes");
}

Task<> close_soon(io::Socket& socket, Duration delay) {
  co_await sleep_for(delay);
  socket.close();
}

Task<> listen_in_vain(Dice dice) {
  auto ends = io::Socket::pair().value();
  std::array<char, 8> bytes{};
  if (dice.one_in(2)) {
    const Result<std::size_t> received = co_await with_timeout(dice.up_to(1ms), ends.first.receive(bytes));
    require(received.error() == Errc::timed_out, "a silent socket did not time out");
  } else {
    auto both = when_all(ends.first.receive(bytes), close_soon(ends.first, dice.up_to(300us)));
    const auto done = co_await both;
    require(std::get<0>(done).error() == std::errc::bad_file_descriptor, "a closed socket did not say so");
  }
}

Task<> await_another(Stage& stage, Dice dice) {
  std::optional<Launched> other = launch(stage, dice, Liberty::none);
  if (!other) co_return;
  try {
    const Receipt receipt = co_await other->future;
    require(receipt.entry == other->entry, "an await gave the value of another task");
  } catch (const std::runtime_error&) {  // NOLINT(bugprone-empty-catch): the observer checks how it ended
  }
}

Task<> call_or_offload(Stage& stage, Dice dice) {
  const std::uint64_t asked = dice.below(1000);
  bool has_run = false;
  const auto answer = [&] {
    has_run = true;
    return asked;
  };
  Task<Result<std::uint64_t>> call =
      dice.one_in(4) ? offload(answer) : stage.runtime.call(answer, random_task_options(stage, dice));
  const Result<std::uint64_t> answered = co_await call;
  require(answered ? *answered == asked : !has_run || answered.error() == Errc::timed_out, "a call lost its answer");
}

Task<> await_promise(Stage& stage, Dice dice) {
  auto [promise, future] = stage.runtime.promise<int>();
  future.on_done([](std::error_code /*code*/) {});  // or `on_error` would count it as a posted task
  std::optional<Launched> other = launch(stage, dice, Liberty::none);
  if (!other) co_return;
  other->future.on_done([kept = promise](std::error_code /*code*/) { kept.set_value(7); });
  const int value = co_await future;
  require(value == 7, "a promise lost its value");
}

Task<> all_of_some(Stage& stage, const Entry& entry, Dice dice, int depth) {
  std::vector<Task<>> parts(dice.below(5));
  for (Task<>& part : parts) part = work_in_coroutine(stage, entry, dice.split(), depth);
  co_await when_all(parts);
}

Task<> discard(auto awaitable) { std::ignore = co_await awaitable; }

Task<> listen_for_good() {
  const auto ends = io::Socket::pair().value();
  std::array<char, 8> bytes{};
  std::ignore = co_await ends.first.receive(bytes);
  require(false, "a receive from a silent socket ended with no stop");
}

Task<> sleep_for_good() {
  co_await sleep_for(Duration::forever());
  require(false, "an endless sleep ended with no stop");
}

/// A silent socket would excuse a cycle of waits from `would_deadlock` for good, so its wait has an end.
Task<> lose_a_race(Dice dice) {
  return dice.one_in(4) ? discard(with_timeout(100ms, listen_for_good())) : sleep_for_good();
}

Task<> combination(Stage& stage, const Entry& entry, Dice& dice, int depth) {
  const auto part = [&] { return work_in_coroutine(stage, entry, dice.split(), depth); };
  switch (dice.below(5)) {
    case 0: return when_all(part(), part());
    case 1: return all_of_some(stage, entry, dice.split(), depth);
    case 2: return discard(when_any(part(), part(), lose_a_race(dice.split())));
    case 3: return discard(with_timeout(dice.up_to(500us), part()));
    default: return shield(part());
  }
}

Task<> single_step(Stage& stage, Dice& dice) {
  switch (dice.below(12)) {
    case 0: return sleep_for(dice.up_to(500us));
    case 1: return hold_mutex(stage);
    case 2: return use_channel(stage, dice.split());
    case 3: return use_file(stage, dice.split());
    case 4: return talk_over_socket(dice.split());
    case 5: return listen_in_vain(dice.split());
    case 6: return await_another(stage, dice.split());
    case 7: return call_or_offload(stage, dice.split());
    case 8: return await_promise(stage, dice.split());
    default: return yield();
  }
}

}  // namespace

Task<> work_in_coroutine(Stage& stage, const Entry& entry, Dice dice, int depth) {
  check_node(entry);
  Task<> step = depth > 0 && dice.one_in(4) ? combination(stage, entry, dice, depth - 1) : single_step(stage, dice);
  co_await step;
  if (dice.one_in(2)) work(stage, entry, dice);
}

Task<> wait_for_good(Dice dice) { return dice.one_in(4) ? listen_for_good() : sleep_for_good(); }

}  // namespace anear::soak
