// What an operator has set in ANEAR_* variables.
#pragma once

#include <anear/options.hpp>

#include <concepts>
#include <string>
#include <vector>

namespace anear::detail {

class Overrides {
 public:
  /// Changes the options, if they allow that. Throws `invalid_option`.
  explicit Overrides(Options& options);

  /// Such as "ANEAR_WORKERS=4".
  [[nodiscard]] const std::vector<std::string>& settings() const noexcept { return settings_; }

  /// The operator has not seen the program's options, so an error in them must lead to the variables.
  [[nodiscard]] auto named_in_errors(std::invocable auto use_options) const try {
    return use_options();
  } catch (const std::system_error& error) {
    if (settings_.empty() || error.code() != Errc::invalid_option) throw;
    blame(error);
  }

 private:
  /// Empty if it is not set.
  std::string read(const std::string& variable);
  [[noreturn]] void blame(const std::system_error& error) const;

  std::vector<std::string> settings_;
};

}  // namespace anear::detail
