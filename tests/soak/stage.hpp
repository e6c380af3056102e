// What the tasks and threads of one round share.
#pragma once

#include "dice.hpp"
#include "ledger.hpp"
#include "site.hpp"

#include <anear/anear.hpp>

#include <deque>
#include <mutex>
#include <optional>

namespace anear::soak {

/// Each word of the file and of the array holds its own index.
inline constexpr std::size_t data_words = 16'384;

class Stage {
 public:
  Stage(Site& where, std::size_t most_tasks);

  /// One of the latest, which may be closed. Null if there is none.
  Tenant* some_tenant(Dice& dice);
  /// Opens a group, and closes the oldest.
  void replace_tenant(Dice& dice);
  void close_tenants();
  /// Frees the block that came before, which another worker may have allocated.
  void swap_block(std::unique_ptr<std::pmr::vector<char>> block);
  /// For when nothing runs.
  void check_conservation();

  Site& site;
  Runtime& runtime = site.runtime;
  Ledger ledger;
  Event event;
  io::File file;
  NodeArray<std::uint64_t> array{runtime, data_words, Spread::interleaved()};
  WorkerLocal<std::int64_t> additions{runtime};
  Count all_additions;
  AsyncMutex mutex;
  std::int64_t entries_under_mutex = 0;
  Count all_entries;
  Channel<int> channel{2};
  Count in_channel;

 private:
  std::mutex mutex_;
  std::deque<Tenant> tenants_;
  std::unique_ptr<std::pmr::vector<char>> block_;
};

/// The value of each task.
struct Receipt {
  Presence presence;
  const Entry* entry;
};

/// What a task may do besides ending by itself.
enum class Liberty : std::uint8_t {
  none,  ///< for one that a task waits for: a permit of a group could then be part of a cycle
  groups,
  endless,  ///< it may wait until it is cancelled
};

struct Launched {
  Entry* entry;
  Future<Receipt> future;
  bool is_endless;
};

/// Submits a task of a random kind, in a random way. Gives nothing if it was posted or refused.
std::optional<Launched> launch(Stage& stage, Dice& dice, Liberty liberty);
/// Posts a task with no options, that does nothing.
void launch_trifle(Stage& stage);
TaskOptions random_task_options(Stage& stage, Dice& dice);
/// For a future that is ready, or that is to be waited for.
void take_outcome(Launched& launched);

// The bodies of tasks. They throw nothing but `Stopped`.
void work(Stage& stage, const Entry& entry, Dice& dice);
void work_off_the_workers(Stage& stage, Dice& dice);
Task<> work_in_coroutine(Stage& stage, const Entry& entry, Dice dice, int depth);
Task<> wait_for_good(Dice dice);
void check_node(const Entry& entry);

}  // namespace anear::soak
