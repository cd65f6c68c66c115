#include "wardfs/fs/abandoned.h"

#include <fcntl.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

#include <fstream>
#include <future>
#include <thread>

#include "wardfs/base/error.h"
#include "wardfs/fs/mounting.h"

namespace wardfs::fs {
namespace {

// Only root may force an unmount. A mount's owner has the kernel's control files instead.
void abort_and_detach(const std::filesystem::path& point) {
  if (geteuid() == 0) {
    must(umount2(point.c_str(), MNT_FORCE | MNT_DETACH | UMOUNT_NOFOLLOW), "unmount {}", point.native());
    return;
  }
  struct statx root {};
  must(statx(AT_FDCWD, point.c_str(), AT_STATX_DONT_SYNC, 0, &root), "look at {}", point.native());
  std::ofstream(fmt::format("/sys/fs/fuse/connections/{}/abort", root.stx_dev_minor)) << 1;
  detach(point);
}

}  // namespace

// A notification that waits for a dead server's answer cannot be killed, and keeps its connection open. Such
// a mount is silent, not dead.
void clear_if_abandoned(const std::filesystem::path& point) {
  constexpr auto kPatience = std::chrono::seconds(3);
  std::packaged_task<bool()> probe([point] { return is_dead(point); });
  std::future<bool> dead = probe.get_future();
  std::thread(std::move(probe)).detach();
  if (dead.wait_for(kPatience) == std::future_status::timeout) {
    abort_and_detach(point);
  } else if (dead.get()) {
    detach(point);
  }
}

}  // namespace wardfs::fs
