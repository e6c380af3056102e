// The counts for each name of a group. They outlast the groups, and there is a bound on the names.
#pragma once

#include "core/tally.hpp"

#include <map>
#include <memory>
#include <string>
#include <vector>

namespace anear::detail {

using LabelIndex = std::uint16_t;
inline constexpr LabelIndex no_label = UINT16_MAX;

struct Label {
  struct PerNode {
    SharedTasks tasks;
    Atomic<std::int64_t> cpu_time{0};
  };

  const std::string name;  ///< valid UTF-8
  std::vector<PerNode> by_node;
};

/// Thread-safe. Only `intern` takes the lock.
class Labels {
 public:
  Labels(std::size_t most, std::size_t nodes) : nodes_(nodes), labels_(most + 1) {}

  LabelIndex intern(std::string_view group_name);
  Label& operator[](LabelIndex index) const noexcept { return *labels_[index]; }
  [[nodiscard]] std::span<const std::unique_ptr<Label>> all() const noexcept {
    return std::span(labels_).first(count_.load(acquire));  // pairs with `intern`
  }

 private:
  const std::size_t nodes_;
  std::vector<std::unique_ptr<Label>> labels_;
  Atomic<std::size_t> count_{0};
  std::mutex mutex_;
  std::map<std::string, LabelIndex> index_of_;
};

}  // namespace anear::detail
