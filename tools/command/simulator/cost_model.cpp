#include "simulator/cost_model.hpp"

#include <fmt/core.h>

namespace anear::command::simulator {

std::string describe_cost_model() {
  const auto micros = [](Nanos time) { return std::chrono::duration<double, std::micro>(time).count(); };
  return fmt::format(
      "Cost model, in which a hop is a distance of 10 beyond local memory\n"
      "  dispatch:       {:g} us for each task\n"
      "  an idle worker: starts after {:g} us, or {:g} us once it has idled for {:g} us\n"
      "  a remote steal: {:g} us for each hop\n"
      "  remote memory:  work away from its node takes {:g}% longer for each hop\n"
      "  SMT:            workers on one core share {:g} times its speed\n"
      "  a scan:         {:g} GB/s for a worker, and {:g} GB/s for a node\n",
      micros(dispatch_time), micros(hand_over_time), micros(wake_time), micros(spin_time), micros(steal_time_per_hop),
      100 * slowdown_per_hop, smt_throughput, core_bytes_per_ns, node_bytes_per_ns);
}

}  // namespace anear::command::simulator
