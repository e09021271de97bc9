#pragma once

#include <memory>
#include <string>

#include "weft/actors/subnet_manager.hpp"
#include "weft/sa/administrator.hpp"

namespace weft {

/// Serves Prometheus metrics over HTTP from threads of its own. No label holds text from the
/// fabric.
class Metrics {
 public:
  /// `address` is `HOST:PORT`. `sa_counters` is called on the reactor, once it runs.
  static Result<std::unique_ptr<Metrics>> serve(const std::string& address, EventLoop& loop,
                                                Workers& workers, SubnetManager& manager,
                                                std::function<SaCounters()> sa_counters);
  virtual ~Metrics() = default;

  /// Any thread may call this.
  virtual void record_sa_latency(Duration latency) = 0;
};

}  // namespace weft
