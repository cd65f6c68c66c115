#pragma once

#include <atomic>
#include <functional>
#include <list>
#include <memory>
#include <mutex>

#include "catalog.h"
#include "tallies.h"
#include "wardfs/base/chore.h"
#include "wardfs/store/store.h"
#include "wardfs/workspace/workspace.h"

namespace wardfs::workspace {

// Snapshots that something is reading, and that collection must keep. Thread-safe.
class Pins {
 public:
  View pin(View view);
  [[nodiscard]] std::vector<View> all();

 private:
  std::mutex mutex_;
  std::list<std::weak_ptr<const View>> pinned_;
};

// What the workspaces of one store share.
struct Context {
  store::Store& store;
  Tallies tallies{Counting::off};
  Catalog catalog{store.records(), store.room()};
  audit::Logs logs{store.records(), store.key().derive("wardfs audit chain")};
  Pins pins;
  std::atomic<int64_t> unstored_weight = 0;
  std::atomic<uint64_t> collections = 0;
  std::atomic<uint64_t> collected_bytes = 0;

  Chore* syncing = nullptr;
  Chore* checkpointing = nullptr;
  Chore* collecting = nullptr;
  std::function<void()> collect_for_room;
};

}  // namespace wardfs::workspace
