#include <anear/prometheus.hpp>

int main() {
  anear::Runtime runtime;
  return anear::PrometheusCollector(runtime).Collect().empty() ? 1 : 0;
}
