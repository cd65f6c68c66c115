#pragma once

#include <chrono>
#include <cstdint>

#include <absl/container/flat_hash_map.h>

#include "wardfs/base/file.h"
#include "wardfs/workspace/call.h"

namespace wardfs::fs {

// Learns from /proc which process and container a thread belongs to. The thread is waiting for its request,
// so even the shortest-lived process is still there. Not thread-safe.
class Callers {
 public:
  // Valid until the next call. A thread that cannot be seen has just its ids.
  const workspace::Caller& identify(uint32_t thread, uint32_t uid, uint32_t gid);

 private:
  struct Known {
    workspace::Caller caller;
    Fd name;  // Its process's `comm`, read again and again because exec changes it.
    std::chrono::steady_clock::time_point name_expires;
    std::chrono::steady_clock::time_point expires;
  };
  static Known learn(uint32_t thread);
  static bool read_name(Known& known);

  absl::flat_hash_map<uint32_t, Known> known_;
};

}  // namespace wardfs::fs
