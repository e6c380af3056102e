// One use of a runtime under one fault, in a process of its own.
#pragma once

#include "injector.hpp"
#include "soak/ledger.hpp"
#include "soak/require.hpp"

#include <anear/anear.hpp>

#include <functional>
#include <optional>

namespace anear::faults {

using namespace std::chrono_literals;
using soak::require;

class Trial;

struct Scenario {
  const char* name;
  std::function<void(Trial&)> play;
  void (*adjust)(Options&) = [](Options& /*options*/) {};
  bool makes_own_runtime = false;  ///< by `Trial::start` or another interface, and so under the fault
  bool hides_losses = false;       ///< it has no `status()`, so a denied bind falls back unseen
  std::size_t at_once = 1;         ///< how many trials may run side by side. More suits one that mostly sleeps
};

class Trial {
 public:
  /// Plays the scenario with the fault and then, on the same runtime, without. It aborts unless every failure was
  /// clean and reported, the second play had none, and nothing was lost or leaked. False if the fault never struck.
  static bool run(const Scenario& scenario, const Fault& fault);

  /// `action` may throw `bad_alloc` or `system_error`, but only for the fault.
  void step(auto action) {
    try {
      action();
    } catch (const std::bad_alloc& error) {
      note_failure(error);
    } catch (const std::system_error& error) {
      note_failure(error);
    }
  }

  /// For callables and values to hold. Each must be gone in the end.
  soak::Presence witness() { return soak::Presence(witnesses_); }
  Runtime& runtime() { return runtime_.value(); }  // NOLINT(bugprone-unchecked-optional-access)
  void start();
  /// Waits for the runtime and checks its accounts first.
  void stop();
  /// Without waiting.
  void destroy();
  /// For a failure that comes as a value.
  void note_failure(const std::exception& error);
  /// For a fallback or an error that another interface than the trial's runtime tells of.
  void note_report() { reports_.add(); }
  [[nodiscard]] bool was_told() const { return failures_ > 0 || reports_ > 0; }

 private:
  explicit Trial(const Scenario& scenario);
  void come_to_rest();

  Options options_;
  std::optional<Runtime> runtime_;
  soak::Count witnesses_;
  soak::Count failures_;  // of steps
  soak::Count reports_;   // to `on_error`, and in the status
  bool started_after_fault_ = false;
  bool struck_in_destructor_ = false;
  std::atomic<bool> may_fail_ = false;
};

/// Fails each call of each kind in turn: alone, and then with all that follow it.
void expect_clean_under_each_fault(const Scenario& scenario);

}  // namespace anear::faults
