// One runtime with random options, and what it has told its callbacks.
#pragma once

#include "dice.hpp"
#include "ledger.hpp"

#include <anear/anear.hpp>

#include <memory>
#include <vector>

namespace anear::soak {

inline constexpr std::string_view timer_name = "timer";

enum class Machine : std::uint8_t { synthetic, real };

class Site {
 public:
  Site(Dice& dice, Machine machine, Execution execution);

  /// The tasks that the destructor runs may still use `runtime`.
  void destroy_runtime() { owner_.reset(); }
  [[nodiscard]] bool has_runtime() const { return owner_ != nullptr; }

  /// Checks what must hold at any moment.
  void check_bounds() const;
  /// Adds a round's tasks to those of the earlier ones, and checks the runtime's own account of them all. For when
  /// nothing runs.
  void check_accounts(const Ledger::Totals& round);
  /// With those that the runtime makes itself: ticks, firings and offloaded calls.
  [[nodiscard]] std::int64_t accepted() const { return accepted_; }

 private:
  Options completed(Options chosen, Dice& dice);

  Count failed_posts_;
  Count logged_endings_;
  Count logged_refusals_;
  Ledger::Totals totals_;
  std::int64_t accepted_ = 0;

 public:
  const Options options;

 private:
  std::unique_ptr<Runtime> owner_ = std::make_unique<Runtime>(options);

 public:
  Runtime& runtime = *owner_;
  const std::vector<unsigned> nodes = runtime.nodes();
};

}  // namespace anear::soak
