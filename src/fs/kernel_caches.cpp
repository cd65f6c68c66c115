#include "kernel_caches.h"

#include <sched.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include <absl/functional/function_ref.h>

// glibc's other name for clone. ThreadSanitizer takes any call of `clone` for a fork, and would wreck the
// state that this child shares.
extern "C" int plain_clone(int (*run)(void*), void* stack, int flags, void* argument, ...) __asm__("__clone");

namespace wardfs::fs {
namespace {

using workspace::InodeId;

// A notification can wait, unkillably, for a lock that a request holds. If the server were killed then, that
// thread would keep it from ever dying, and so the request from ever being answered. So notifications are
// sent by a short-lived process that shares the server's memory. `work` may only make system calls.
void in_own_process(fuse_session* session, absl::FunctionRef<void()> work) {
  // If it outlives the server, it must not keep the store locked, nor its socket or other mounts open.
  auto alone = [&, device = static_cast<unsigned>(fuse_session_fd(session))] {
    close_range(0, device - 1, 0);
    close_range(device + 1, ~0U, 0);
    work();
  };
  constexpr size_t kStackBytes = size_t{256} << 10U;
  const auto stack = std::make_unique_for_overwrite<char[]>(kStackBytes);  // NOLINT(modernize-avoid-c-arrays)
  const auto run = [](void* erased) {
    (*static_cast<decltype(alone)*>(erased))();
    return 0;
  };
  const pid_t child =
      must(plain_clone(run, stack.get() + kStackBytes, CLONE_VM | CLONE_VFORK | SIGCHLD, &alone),
           "notify the kernel");
  waitpid(child, nullptr, 0);
}

}  // namespace

// ENOENT only means that the kernel had nothing cached.
void KernelCaches::invalidate(const std::vector<workspace::Stale>& stale) {
  in_own_process(session_.get(), [&] {
    for (const auto& [inode, name] : stale) {
      if (name.empty()) {
        fuse_lowlevel_notify_inval_inode(session_.get(), number(inode), 0, 0);
      } else {
        fuse_lowlevel_notify_inval_entry(session_.get(), number(inode), name.c_str(), name.size());
      }
    }
  });
}

void KernelCaches::invalidate_range(InodeId id, uint64_t offset, uint64_t size) {
  in_own_process(session_.get(), [&] {
    fuse_lowlevel_notify_inval_inode(session_.get(), number(id), static_cast<off_t>(offset),
                                     static_cast<off_t>(size));
  });
}

void KernelCaches::invalidate_attributes(InodeId id) {
  fuse_lowlevel_notify_inval_inode(session_.get(), number(id), -1, 0);
}

void KernelCaches::invalidate_missing_names() {
  std::vector<workspace::Stale> stale;
  {
    const std::lock_guard lock(mutex_);
    for (const auto& [directory, names] : std::exchange(missing_, {})) {
      for (const std::string& name : names) stale.push_back({directory, name});
    }
    missing_count_ = 0;
  }
  invalidate(stale);
}

bool KernelCaches::note_missing(workspace::At at) {
  constexpr size_t kMostMissing = 65536;
  const std::lock_guard lock(mutex_);
  if (missing_count_ >= kMostMissing) return false;
  if (missing_[at.directory].emplace(at.name).second) ++missing_count_;
  return true;
}

void KernelCaches::note_made(workspace::At at) {
  const std::lock_guard lock(mutex_);
  const auto names = missing_.find(at.directory);
  if (names == missing_.end()) return;
  missing_count_ -= names->second.erase(absl::string_view(at.name.data(), at.name.size()));
  if (names->second.empty()) missing_.erase(names);
}

void KernelCaches::note_forgotten(InodeId directory) {
  const std::lock_guard lock(mutex_);
  if (const auto names = missing_.extract(directory)) missing_count_ -= names.mapped().size();
}

}  // namespace wardfs::fs
