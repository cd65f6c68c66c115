#pragma once

#include <chrono>
#include <cstdint>

namespace wardfs::fs {

// Adds its own lifetime to the latencies of a FUSE opcode, if they are being measured.
class Stopwatch {
 public:
  explicit Stopwatch(uint32_t opcode) : opcode_(opcode) {
    if (enabled) start_ = std::chrono::steady_clock::now();
  }
  Stopwatch(const Stopwatch&) = delete;
  Stopwatch& operator=(const Stopwatch&) = delete;
  ~Stopwatch() {
    if (enabled) stop();
  }

  static inline bool enabled = false;

 private:
  void stop() const;

  uint32_t opcode_;
  std::chrono::steady_clock::time_point start_;
};

}  // namespace wardfs::fs
