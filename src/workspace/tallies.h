#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "wardfs/workspace/activity.h"

namespace wardfs::workspace {

// Each session's tally, which outlasts the closing of its workspace. Thread-safe; but a tally itself is
// guarded by its workspace's lock.
class Tallies {
 public:
  explicit Tallies(Counting counting) : counting_(counting) {}

  // Null if counting is off.
  std::shared_ptr<Tally> of(const std::string& session);
  void erase(const std::string& session);
  [[nodiscard]] std::map<std::string, std::shared_ptr<Tally>> all() const;

 private:
  const Counting counting_;
  mutable std::mutex mutex_;
  std::map<std::string, std::shared_ptr<Tally>> tallies_;
};

}  // namespace wardfs::workspace
