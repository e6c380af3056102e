#include "core/environment.hpp"

#include "telemetry/text.hpp"

#include <algorithm>
#include <charconv>
#include <cstdlib>

namespace anear::detail {
namespace {

[[noreturn]] void reject_setting(const std::string& variable, const std::string& text, const std::string& mend) {
  fail(Errc::invalid_option, variable + " is " + in_quotes(text) + ": " + mend);
}

template <typename Enum>
Enum parse_choice(const std::string& variable, const std::string& text,
                  std::initializer_list<std::pair<std::string_view, Enum>> choices) {
  const auto lower = [](char letter) { return letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : int{letter}; };
  std::string names;
  for (const auto& [name, value] : choices) {
    if (std::ranges::equal(name, text, {}, lower, lower)) return value;
    names.append(names.empty() ? "" : ", ").append(name);
  }
  reject_setting(variable, text, "use one of " + names);
}

std::size_t parse_count(const std::string& variable, const std::string& text) {
  std::size_t count = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), count);
  if (error != std::errc() || end != text.data() + text.size()) reject_setting(variable, text, "use a whole number");
  return count;
}

}  // namespace

Overrides::Overrides(Options& options) {
  if (!options.read_environment) return;
  const auto apply = [this](const std::string& variable, auto& option, auto parse) {
    if (const std::string text = read(variable); !text.empty()) option = parse(variable, text);
  };
  apply("ANEAR_WORKERS", options.workers, parse_count);
  apply("ANEAR_CPUS", options.cpus, [](const auto& /*variable*/, const auto& text) { return text; });
  apply("ANEAR_PINNING", options.pinning, [](const auto& variable, const auto& text) {
    using enum Pinning;
    return parse_choice<Pinning>(variable, text,
                                 {{"automatic", automatic}, {"core", core}, {"node", node}, {"none", none}});
  });
  apply("ANEAR_IO_BACKEND", options.io.backend, [](const auto& variable, const auto& text) {
    return parse_choice<IoBackend>(variable, text, {{"automatic", IoBackend::automatic}, {"epoll", IoBackend::epoll}});
  });
}

std::string Overrides::read(const std::string& variable) {
  // Files of variables leave quotes and carriage returns in them.
  constexpr const char* padding = " \t\r\n\"'";
  const char* const value = secure_getenv(variable.c_str());
  std::string text = value != nullptr ? value : "";
  text.erase(text.find_last_not_of(padding) + 1);
  text.erase(0, text.find_first_not_of(padding));
  if (!text.empty()) settings_.push_back(variable + "=" + text);
  return text;
}

void Overrides::blame(const std::system_error& error) const {
  std::string message = "with";
  for (const std::string& setting : settings_) message.append(" ").append(setting);
  const std::string_view cause = error.what();
  message.append(" in the environment, ").append(cause.substr(0, cause.rfind(": " + error.code().message())));
  fail(Errc::invalid_option, message);
}

}  // namespace anear::detail
