// What the tasks that are plain functions do.
#include "require.hpp"
#include "stage.hpp"

#include <functional>
#include <numeric>

namespace anear::soak {
namespace {

std::uint64_t leaves(const Entry& entry, std::uint64_t depth) {
  check_node(entry);
  if (depth == 0) return 1;
  std::uint64_t left = 0;
  std::uint64_t right = 0;
  join([&] { left = leaves(entry, depth - 1); }, [&] { right = leaves(entry, depth - 1); });
  return left + right;
}

void spawn_children(const Entry& entry, Dice& dice) {
  std::vector<std::uint64_t> counts(dice.one_in(50) ? 1500 : dice.below(20));  // the first overflows the deque
  const bool one_throws = !counts.empty() && dice.one_in(8);
  bool was_thrown = false;
  try {
    scope([&](Scope& children) {
      for (std::uint64_t& count : counts) {
        children.spawn([&] {
          count += leaves(entry, 1);
          if (one_throws && &count == counts.data()) throw std::range_error("on purpose");
        });
      }
    });
  } catch (const std::range_error&) {
    was_thrown = true;
  }
  require(was_thrown == one_throws, "a scope lost an exception");
  require(std::cmp_equal(std::ranges::count(counts, 2), counts.size()), "a child did not run once");
}

void reduce(Stage& stage, const Entry& entry, Dice& dice) {
  const LoopOptions options{.grain = dice.pick<std::size_t>({0, 100}), .yields = dice.one_in(4)};
  const std::uint64_t count = dice.one_in(4) ? data_words : dice.below(1000);
  const auto own_index = [&](std::uint64_t index) {
    if (index % 64 == 0) check_node(entry);
    return index;
  };
  const auto add_up = [](std::span<std::uint64_t> morsel) { return std::reduce(morsel.begin(), morsel.end()); };
  const std::uint64_t sum = count == data_words
                                ? parallel_reduce(stage.array, std::uint64_t{0}, add_up, std::plus(), options)
                                : parallel_reduce(0U, count, std::uint64_t{0}, own_index, std::plus(), options);
  require(sum == count * (count - 1) / 2, "a loop did not visit each index once");
}

void use_node_memory(Stage& stage, const Entry& entry, Dice& dice) {
  const std::size_t size = 1 + dice.below(dice.pick<std::uint64_t>({100, 6000, 70'000}));
  // That of a group serves only while the group is open.
  NodeMemory* const memory =  // NOLINT(misc-const-correctness): the vector allocates from it
      entry.tenant != nullptr ? stage.runtime.memory(this_task::node()) : this_task::memory();
  stage.swap_block(std::make_unique<std::pmr::vector<char>>(size, memory));
}

void wait_for_another(Stage& stage, Dice& dice) {
  std::optional<Launched> other = launch(stage, dice, Liberty::none);
  if (!other) return;
  if (dice.one_in(8)) other->future.cancel();
  if (dice.one_in(4) && !other->future.wait_for(dice.up_to(3ms))) return;
  take_outcome(*other);
}

void poll_for_a_while(Dice& dice) {
  for (const auto end = std::chrono::steady_clock::now() + dice.up_to(dice.one_in(100) ? 8ms : 50us);
       std::chrono::steady_clock::now() < end;) {
    this_task::throw_if_stopped();
    if (this_task::should_yield()) this_task::yield();
  }
}

}  // namespace

void check_node(const Entry& entry) {
  require(!entry.bound_to || this_task::node() == *entry.bound_to, "a bound task ran on another node");
}

void work(Stage& stage, const Entry& entry, Dice& dice) {
  check_node(entry);
  switch (dice.below(24)) {
    case 0: {
      const std::uint64_t depth = dice.below(10);
      require(leaves(entry, depth) == std::uint64_t{1} << depth, "a join lost a child");
      break;
    }
    case 1: spawn_children(entry, dice); break;
    case 2: reduce(stage, entry, dice); break;
    case 3: use_node_memory(stage, entry, dice); break;
    case 4: wait_for_another(stage, dice); break;
    case 5: poll_for_a_while(dice); break;
    case 6: launch(stage, dice, Liberty::groups); break;
    case 7:
      for (std::uint64_t left = dice.below(dice.one_in(20) ? 400 : 20); left > 0; --left) launch_trifle(stage);
      break;
    case 8:
      ++stage.additions.local();
      stage.all_additions.add();
      break;
    default: break;
  }
}

void work_off_the_workers(Stage& stage, Dice& dice) {
  if (dice.one_in(4)) wait_for_another(stage, dice);
  if (dice.one_in(4)) std::this_thread::sleep_for(dice.up_to(200us));
}

}  // namespace anear::soak
