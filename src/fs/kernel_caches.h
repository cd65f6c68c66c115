#pragma once

#include <fuse_lowlevel.h>

#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include "wardfs/workspace/call.h"

namespace wardfs::fs {

// Tells the kernel what to drop from its caches. Thread-safe.
class KernelCaches : public workspace::Kernel {
 public:
  explicit KernelCaches(std::shared_ptr<fuse_session> session) : session_(std::move(session)) {}

  void invalidate(const std::vector<workspace::Stale>& stale) override;
  void invalidate_missing_names() override;
  void invalidate_range(workspace::InodeId id, uint64_t offset, uint64_t size);
  // This one never waits, so any request may call it.
  void invalidate_attributes(workspace::InodeId id);

  // The kernel can be told to drop a missing name only by that name, so a bounded set of them is kept.
  // Returns whether the kernel may cache this one.
  [[nodiscard]] bool note_missing(workspace::At at);
  void note_made(workspace::At at);
  void note_forgotten(workspace::InodeId directory);

 private:
  std::shared_ptr<fuse_session> session_;
  std::mutex mutex_;
  absl::flat_hash_map<workspace::InodeId, absl::flat_hash_set<std::string>> missing_;
  size_t missing_count_ = 0;
};

}  // namespace wardfs::fs
