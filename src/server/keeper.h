#pragma once

#include <cstdint>
#include <map>
#include <mutex>

#include "wardfs/fs/mounting.h"
#include "wardfs/server/protocol.h"

namespace wardfs::server {

// The server's line to its supervisor, which keeps what must outlive the server. If the supervisor has died,
// the server carries on without. Thread-safe.
class Keeper {
 public:
  // Waits for all that the supervisor hands over.
  explicit Keeper(Fd link);

  Start start;
  Fd lock;
  Fd listener;
  std::map<uint64_t, fs::Channel> channels;

  void hold(uint64_t id, const fs::Channel& channel);
  void drop(uint64_t id);
  void report_serving();
  void report_failure(std::string_view reason);

 private:
  void ask(Kind kind, uint64_t id, std::span<const int> descriptors);

  std::mutex mutex_;
  Fd link_;
};

}  // namespace wardfs::server
