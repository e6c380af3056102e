// Builds metric families, one after another.
#pragma once

#include <anear/histogram.hpp>

#include <prometheus/metric_family.h>

#include <array>
#include <limits>

namespace anear::detail {

class Families {
 public:
  using LabelSet = std::vector<prometheus::ClientMetric::Label>;

  // Each begins a family, to which `add` then adds.
  Families& counter(const std::string& name, const char* help) { return begin(name + "_total", help, Type::Counter); }
  Families& gauge(const std::string& name, const char* help) { return begin(name, help, Type::Gauge); }
  Families& histogram(const std::string& name, const char* help) {
    return begin(name + "_seconds", help, Type::Histogram);
  }

  template <typename Number>
    requires std::is_arithmetic_v<Number>
  void add(Number value, LabelSet labels = {}) {
    prometheus::ClientMetric& metric = next(std::move(labels));
    metric.counter.value = metric.gauge.value = static_cast<double>(value);
  }

  void add(std::chrono::duration<double> time, LabelSet labels = {}) { add(time.count(), std::move(labels)); }

  void add(const Histogram& times, LabelSet labels = {}) {
    using namespace std::chrono_literals;
    constexpr std::array<std::chrono::microseconds, 16> ends{1us, 10us, 50us, 100us, 250us, 500us, 1ms, 2500us,
                                                             5ms, 10ms, 25ms, 50ms,  100ms, 250ms, 1s,  10s};
    prometheus::ClientMetric::Histogram& histogram = next(std::move(labels)).histogram;
    histogram.sample_count = times.count();
    histogram.sample_sum = times.sum().count();
    for (const auto end : ends)
      histogram.bucket.push_back({times.count_up_to(end), std::chrono::duration<double>(end).count()});
    histogram.bucket.push_back({times.count(), std::numeric_limits<double>::infinity()});
  }

  std::vector<prometheus::MetricFamily> take() && {
    std::erase_if(all_, [](const prometheus::MetricFamily& family) { return family.metric.empty(); });
    return std::move(all_);
  }

 private:
  using Type = prometheus::MetricType;

  Families& begin(const std::string& name, const char* help, Type type) {
    all_.push_back({"anear_" + name, help, type, {}});
    return *this;
  }

  prometheus::ClientMetric& next(LabelSet labels) {
    prometheus::ClientMetric& metric = all_.back().metric.emplace_back();
    metric.label = std::move(labels);
    return metric;
  }

  std::vector<prometheus::MetricFamily> all_;
};

}  // namespace anear::detail
