#include "wardfs/store/room.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <algorithm>

#include "wardfs/base/error.h"

namespace wardfs::store {
namespace {

constexpr uint64_t kMostBallast = uint64_t{64} << 20U;
// RocksDB writes a little of its own accord, and recovers slowly once it has met a full disk.
constexpr uint64_t kSlack = uint64_t{1} << 20U;

struct statvfs disk_of(const Fd& file) {
  struct statvfs disk {};
  must(fstatvfs(file.get(), &disk), "measure the store's disk");
  return disk;
}

}  // namespace

Room::Room(const std::filesystem::path& ballast) : ballast_(Fd::open(ballast, O_RDWR | O_CREAT)) {
  const struct statvfs disk = disk_of(ballast_);
  wanted_ = std::min(kMostBallast, disk.f_blocks * disk.f_frsize / 8);
  held_ = std::filesystem::file_size(ballast);
  if (!has(0)) claim(0, Need::essential);
}

uint64_t Room::available() const {
  const struct statvfs disk = disk_of(ballast_);
  return disk.f_bavail * disk.f_frsize;
}

bool Room::has(uint64_t bytes) {
  const std::lock_guard lock(mutex_);
  if (available() + held_ < wanted_ + bytes + 2 * kSlack) return false;
  if (held_ < wanted_ && posix_fallocate(ballast_.get(), 0, static_cast<off_t>(wanted_)) == 0)
    held_ = wanted_;
  return true;
}

void Room::claim(uint64_t bytes, Need need) {
  if (need == Need::ordinary) {
    if (!has(bytes))
      throw Error(ENOSPC, "the store's disk is full; free some room, or remove files or sessions");
    return;
  }
  const std::lock_guard lock(mutex_);
  const uint64_t free = available();
  if (free >= bytes + kSlack) return;
  held_ -= std::min(held_, bytes + kSlack - free);
  must(ftruncate(ballast_.get(), static_cast<off_t>(held_)), "release the store's reserve");
}

}  // namespace wardfs::store
