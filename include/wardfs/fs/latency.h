#pragma once

#include <array>
#include <chrono>
#include <cstdint>
#include <map>

#include "wardfs/audit/record.h"

// How long the kernel's requests take from being read to being answered, over all connections.
namespace wardfs::fs {

inline constexpr std::array<int64_t, 12> kLatencyBoundsUs{5,    10,   25,     50,      100,       250,
                                                          1000, 5000, 25'000, 100'000, 1'000'000, 10'000'000};

struct Latency {
  std::array<uint64_t, kLatencyBoundsUs.size() + 1> counts{};  // Up to each bound, and then past the last.
  std::chrono::nanoseconds total{};
};

// Until this is called no request reads the clock. Call it before the first connection starts.
void measure_latencies();
// Of the operations that have been seen.
std::map<audit::Op, Latency> latencies();

}  // namespace wardfs::fs
