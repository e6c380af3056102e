#include "telemetry/labels.hpp"

#include "telemetry/text.hpp"

namespace anear::detail {

LabelIndex Labels::intern(std::string_view group_name) {
  constexpr std::size_t longest = 127;
  const std::string overflow = "(other)";
  std::string name = group_name.empty() ? "(unnamed)" : as_utf8(group_name.substr(0, longest));
  const std::lock_guard lock(mutex_);
  const std::size_t count = index_of_.size();
  if (!index_of_.contains(name) && count - index_of_.count(overflow) == labels_.size() - 1) name = overflow;
  if (const auto known = index_of_.find(name); known != index_of_.end()) return known->second;
  labels_[count] = std::make_unique<Label>(Label{name, std::vector<Label::PerNode>(nodes_)});
  index_of_[name] = static_cast<LabelIndex>(count);
  count_.store(count + 1, release);  // pairs with `all`
  return static_cast<LabelIndex>(count);
}

}  // namespace anear::detail
