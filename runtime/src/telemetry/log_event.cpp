#include <anear/log_event.hpp>

#include "telemetry/text.hpp"

namespace anear {

std::string LogEvent::text() const {
  constexpr std::array kinds{"start", "end", "error", "refusal", "eviction", "growth", "retirement", "stall"};
  std::string line = std::string("event=") + kinds.at(static_cast<std::size_t>(kind));
  const auto add = [&](const char* key, const std::string& value) {
    line.append(" ").append(key).append("=").append(value);
  };
  add("node", blocking ? "blocking" : std::to_string(node));
  if (worker) add("worker", std::to_string(*worker));
  if (id != 0) add("id", std::to_string(id));
  if (!name.empty()) add("name", detail::in_quotes(name));
  if (!group.empty()) add("group", detail::in_quotes(group));
  if (priority) add("priority", detail::name_of(*priority));
  if (age) add("age_ns", std::to_string(age->count()));
  if (late) add("late", "true");
  if (code) add("code", detail::in_quotes(code.message()));
  if (exception) add("exception", detail::in_quotes(detail::message_of(exception)));
  return line;
}

}  // namespace anear
