#include "ledger.hpp"

#include "require.hpp"

#include <algorithm>
#include <thread>

namespace anear::soak {

void Entry::note_ending(std::error_code ending) {
  if (ending != Errc::timed_out) {
    require(callables == 0, "a task ended before its captures were gone");
    require(std::cmp_equal(unguarded_runs, +runs), "an observer missed what its task wrote");
    require(returns == (ending ? 0 : 1), "a task's ending is not what its callable decided");
  } else {
    std::this_thread::yield();  // the callable may finish meanwhile, on another thread
  }
  code.add(ending.value());
  require(endings.add() == 1, "a task ended twice");
}

Entry* Ledger::open() {
  const auto index = static_cast<std::size_t>(opened_.add() - 1);
  return index < entries_.size() ? &entries_[index] : nullptr;
}

std::span<const Entry> Ledger::opened() const {
  return std::span(entries_).first(std::min(static_cast<std::size_t>(+opened_), entries_.size()));
}

bool Ledger::is_settled() const {
  return std::ranges::all_of(opened(), [](const Entry& entry) {
    return entry.callables == 0 && (entry.fate != Entry::Fate::watched || entry.endings > 0);
  });
}

Ledger::Totals Ledger::audit() const {
  Totals totals;
  for (const Entry& entry : opened()) {
    require(entry.callables == 0, "a callable was not destroyed exactly once");
    require(entry.values == 0, "a value was not destroyed exactly once");
    require(entry.running == 0, "a task is still running");
    require(entry.endings == (entry.fate == Entry::Fate::watched ? 1 : 0), "a task never ended");
    if (entry.fate == Entry::Fate::refused) {
      require(entry.runs == 0, "a task ran though it was refused");
      ++totals.refused;
      continue;
    }
    ++totals.accepted;
    const bool surely_completed = entry.returns == 1 && !entry.has_timeout;
    if (entry.fate == Entry::Fate::posted) {
      totals.completed += surely_completed ? 1 : 0;
      totals.least_failed_posts += 1 - entry.returns;
      totals.most_failed_posts += surely_completed ? 0 : 1;
    } else {
      require(entry.code == 0 || !surely_completed, "a task that returned was reported to have failed");
      totals.completed += entry.code == 0 ? 1 : 0;
    }
  }
  return totals;
}

}  // namespace anear::soak
