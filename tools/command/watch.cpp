#include "watch.hpp"

#include <anear/io/address.hpp>

#include <fmt/core.h>

#ifdef ANEAR_WITH_PROMETHEUS
#include <anear/prometheus.hpp>

#include <prometheus/exposer.h>
#endif

#include <condition_variable>
#include <sstream>

namespace anear::command {

#ifdef ANEAR_WITH_PROMETHEUS

class Watch::Metrics {
 public:
  explicit Metrics(const io::Address& address) try : exposer_(address.text()) {
    exposer_.RegisterCollectable({});  // so that the path answers before the first run
    const auto port = static_cast<std::uint16_t>(exposer_.GetListeningPorts().front());
    const std::string text = address.text();
    fmt::print(stderr, "anear: metrics are at http://{}:{}/metrics\n", text.substr(0, text.rfind(':')), port);
  } catch (const std::exception&) {
    throw BadInput(fmt::format("cannot listen on {}: choose another --metrics-port or --metrics-host", address.text()));
  }

  void show(Runtime& runtime) { exposer_.RegisterCollectable(shown_ = std::make_shared<PrometheusCollector>(runtime)); }

 private:
  std::shared_ptr<PrometheusCollector> shown_;
  prometheus::Exposer exposer_;
};

#else

class Watch::Metrics {
 public:
  explicit Metrics(const io::Address& /*address*/) {
    throw BadInput("--metrics-port needs prometheus-cpp: install prometheus-cpp-dev, and build anear again");
  }
  void show(Runtime& /*runtime*/) {}
};

#endif

Watch::Watch(const RunArguments& arguments) : arguments_(arguments), trace_file_(arguments.trace, "--trace") {
  if (arguments.metrics_port) {
    metrics_ = std::make_unique<Metrics>(io::Address::tcp(arguments.metrics_host, *arguments.metrics_port));
  }
  if (arguments.dump_every) dumper_ = std::jthread([this](const std::stop_token& stop) { dump_until(stop); });
}

Watch::~Watch() = default;

void Watch::dump_until(const std::stop_token& stop) {
  const std::chrono::duration<double> interval(arguments_.dump_every.value_or(1));
  std::condition_variable_any stopped;
  std::unique_lock lock(mutex_);
  while (!stopped.wait_for(lock, stop, interval, [&] { return stop.stop_requested(); })) {
    if (dumped_ != nullptr) fmt::print(stderr, "{}\n", dumped_->dump());
  }
}

void Watch::during(Runtime& runtime, bool is_traced, const std::function<void()>& use) {
  const auto set_dumped = [this](const Runtime* next) {
    const std::lock_guard lock(mutex_);
    dumped_ = next;
  };
  const auto forget = [&](const Runtime* /*runtime*/) { set_dumped(nullptr); };
  const std::unique_ptr<const Runtime, decltype(forget)> until_return(&runtime, forget);
  set_dumped(&runtime);
  if (metrics_) metrics_->show(runtime);
  is_traced = is_traced && arguments_.trace;
  if (is_traced) runtime.start_trace();
  use();
  if (!is_traced) return;
  std::ostringstream text;
  runtime.write_trace(text);
  trace_ = std::move(text).str();
}

void Watch::finish() const {
  if (!trace_.empty()) trace_file_.write([this](std::ostream& out) { out << trace_; });
}

}  // namespace anear::command
