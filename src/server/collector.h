#pragma once

#include <vector>

#include <prometheus/collectable.h>
#include <prometheus/metric_family.h>

#include "commands.h"

namespace wardfs::server {

// Reads the server's counts and states as Prometheus metrics. It keeps nothing, so a session's series go when
// the session does.
class Collector : public prometheus::Collectable {
 public:
  explicit Collector(Services& services) : services_(&services) {}

  [[nodiscard]] std::vector<prometheus::MetricFamily> Collect() const override;

 private:
  Services* services_;
};

}  // namespace wardfs::server
