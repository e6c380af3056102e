#include "metrics.hpp"

#ifdef ANEAR_WITH_PROMETHEUS

#include <anear/prometheus.hpp>

#include <prometheus/exposer.h>

namespace sql_server {

struct Metrics::Parts {
  Parts(anear::Runtime& runtime, const std::string& address)
      : collector(std::make_shared<anear::PrometheusCollector>(runtime)), exposer(address) {
    exposer.RegisterCollectable(collector);
  }

  std::shared_ptr<anear::PrometheusCollector> collector;
  prometheus::Exposer exposer;
};

Metrics::Metrics(anear::Runtime& runtime, const anear::io::Address& address) try
    : parts_(std::make_unique<Parts>(runtime, address.text())), port_(parts_->exposer.GetListeningPorts().front()) {
} catch (const std::exception&) {
  throw std::runtime_error("cannot serve metrics on " + address.text() + ": choose another --metrics-port");
}

#else

namespace sql_server {

struct Metrics::Parts {};

Metrics::Metrics(anear::Runtime& /*runtime*/, const anear::io::Address& /*address*/) {
  throw std::runtime_error("--metrics-port needs prometheus-cpp: install prometheus-cpp-dev, and build again");
}

#endif

Metrics::~Metrics() = default;

}  // namespace sql_server
