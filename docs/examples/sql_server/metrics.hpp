#pragma once

#include <anear/anear.hpp>

#include <memory>

namespace sql_server {

/// Serves `/metrics` on threads of its own, for as long as it lives.
class Metrics {
 public:
  Metrics(anear::Runtime& runtime, const anear::io::Address& address);
  ~Metrics();

  [[nodiscard]] int port() const { return port_; }

 private:
  struct Parts;

  std::unique_ptr<Parts> parts_;
  int port_ = 0;
};

}  // namespace sql_server
