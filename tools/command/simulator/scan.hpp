// A scan under way: the morsels that are left on each node.
#pragma once

#include "simulator/machine.hpp"

#include <algorithm>

namespace anear::command::simulator {

class Scan {
 public:
  struct Morsel {
    std::size_t node;
    Nanos time;  ///< for a worker of that node
  };

  Scan(const Machine& machine, const ScanBody& table) : machine_(machine) {
    // Coarser than the runtime's, to keep the events few.
    constexpr Nanos shortest_morsel = std::chrono::microseconds(20);
    constexpr std::size_t most_for_a_worker = 8;
    for (std::size_t node = 0; node < machine.nodes.size(); ++node) {
      const Nanos time = machine.scan_time(table, node);
      const auto most = static_cast<Nanos::rep>(most_for_a_worker * machine.nodes[node].workers);
      const Nanos::rep count = std::clamp<Nanos::rep>(time / shortest_morsel, 1, most);
      parts_.push_back({static_cast<std::size_t>(count), time / count});
      left_ += parts_.back().left;
    }
  }

  [[nodiscard]] std::size_t left() const { return left_; }

  /// The nearest to `node`. There must be one `left`.
  Morsel take(std::size_t node) {
    const auto has_some = [this](std::size_t other) { return parts_[other].left > 0; };
    const std::size_t from = has_some(node) ? node : *std::ranges::find_if(machine_.nodes[node].neighbours, has_some);
    --parts_[from].left;
    --left_;
    return {from, parts_[from].morsel_time};
  }

 private:
  struct Part {
    std::size_t left;
    Nanos morsel_time;
  };

  const Machine& machine_;
  std::vector<Part> parts_;
  std::size_t left_ = 0;
};

}  // namespace anear::command::simulator
