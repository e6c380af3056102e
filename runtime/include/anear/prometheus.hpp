// A runtime's statistics for Prometheus. Link `anear::prometheus`.
#pragma once

#include <anear/runtime.hpp>

#include <prometheus/collectable.h>
#include <prometheus/metric_family.h>

#include <memory>
#include <vector>

namespace anear {

/// Thread-safe. Register it with a `prometheus::Exposer`, one for each path. It may outlive the runtime, and then
/// collects nothing.
class ANEAR_API PrometheusCollector final : public prometheus::Collectable {
 public:
  explicit PrometheusCollector(Runtime& runtime);
  PrometheusCollector(const PrometheusCollector&) = delete;
  PrometheusCollector& operator=(const PrometheusCollector&) = delete;
  ~PrometheusCollector() override;

  [[nodiscard]] std::vector<prometheus::MetricFamily> Collect() const override;

 private:
  struct State;

  std::unique_ptr<State> state_;
};

}  // namespace anear
