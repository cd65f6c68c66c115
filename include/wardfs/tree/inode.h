#pragma once

#include <sys/stat.h>

#include <algorithm>
#include <cstdint>
#include <string>

#include "wardfs/base/time.h"
#include "wardfs/store/blobs.h"

namespace wardfs::tree {

// Never reused within a session.
enum class InodeId : uint64_t { none = 0, root = 1 };

inline constexpr uint64_t kChunkSize = uint64_t{128} << 10U;
inline constexpr uint64_t kLargestFile = uint64_t{16} << 40U;

// One of an inode's names.
struct Name {
  InodeId parent{};
  std::string name;

  friend bool operator==(const Name&, const Name&) = default;
  static void fields(auto& self, auto& codec) { codec(self.parent, self.name); }
};

// A symlink's target. It has ".." only at its start.
struct Link {
  std::string target;
  uint32_t climb = 0;     // How many ".." it starts with.
  bool anchored = false;  // It starts at the tree's root, wherever the link is.

  friend bool operator==(const Link&, const Link&) = default;
  static void fields(auto& self, auto& codec) { codec(self.target, self.climb, self.anchored); }
};

struct Inode {
  uint32_t mode = 0;
  uint32_t uid = 0;
  uint32_t gid = 0;
  uint64_t size = 0;  // Of a regular file.
  uint64_t device = 0;
  Time atime;
  Time mtime;
  Time ctime;
  Link link;
  bool charged = true;  // Whether it counts towards the tree's usage.

  // The tree keeps these.
  Name name;  // Its first. With none left: no parent, and the whole path that it last had.
  uint32_t names = 0;
  uint64_t xattr_bytes = 0;
  uint64_t entries = 0;
  uint64_t subdirectories = 0;
  uint64_t guards = 0;  // Entries that are guarded, plus those that hold something guarded.
  uint64_t last_cookie = 2;

  [[nodiscard]] uint64_t bytes() const { return size + link.target.size() + xattr_bytes; }
  [[nodiscard]] bool is_directory() const { return S_ISDIR(mode); }
  [[nodiscard]] bool is_file() const { return S_ISREG(mode); }
  [[nodiscard]] bool is_symlink() const { return S_ISLNK(mode); }

  static void fields(auto& self, auto& codec) {
    codec(self.mode, self.uid, self.gid, self.atime, self.mtime, self.ctime, self.charged, self.name,
          self.names, self.xattr_bytes);
    if (self.is_file()) {
      codec(self.size);
    } else if (self.is_directory()) {
      codec(self.entries, self.subdirectories, self.guards, self.last_cookie);
    } else {
      codec(self.link, self.device);
    }
  }
};

struct File {
  InodeId id{};
  Inode inode;
};

struct Entry {
  InodeId inode{};
  uint32_t type = 0;     // The S_IFMT bits.
  uint64_t cookie = 0;   // Its place in the listing, for as long as it exists. 1 and 2 are "." and "..".
  bool guarded = false;  // A mark whose meaning is the caller's. Listings leave it out.

  [[nodiscard]] bool is_directory() const { return S_ISDIR(type); }
  static void fields(auto& self, auto& codec) { codec(self.inode, self.type, self.cookie, self.guarded); }
};

// Bytes are file sizes, names, link targets and xattrs. The root is not counted as an inode.
struct Usage {
  uint64_t bytes = 0;
  uint64_t inodes = 0;

  void operator+=(Usage other) { *this = {bytes + other.bytes, inodes + other.inodes}; }
  void operator-=(Usage other) { *this = {bytes - other.bytes, inodes - other.inodes}; }
  // Subtracts, stopping at zero.
  void reduce(Usage other) { *this -= {std::min(bytes, other.bytes), std::min(inodes, other.inodes)}; }
  friend bool operator==(const Usage&, const Usage&) = default;
  static void fields(auto& self, auto& codec) { codec(self.bytes, self.inodes); }
};

// An immutable tree. A default-constructed one has nothing in it, not even a root directory.
struct Snapshot {
  store::BlobId root{};
  Usage usage;

  friend bool operator==(const Snapshot&, const Snapshot&) = default;
  static void fields(auto& self, auto& codec) { codec(self.root, self.usage); }
};

}  // namespace wardfs::tree
