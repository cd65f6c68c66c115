#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "wardfs/base/time.h"

namespace wardfs::audit {

// FUSE operations, then the owner's commands. Stored: add at the end only.
enum class Op : uint8_t {
  lookup,
  getattr,
  setattr,
  readlink,
  mknod,
  mkdir,
  unlink,
  rmdir,
  symlink,
  rename,
  link,
  open,
  read,
  write,
  release,
  fsync,
  opendir,
  readdir,
  releasedir,
  fsyncdir,
  statfs,
  setxattr,
  getxattr,
  listxattr,
  removexattr,
  create,
  fallocate,
  copy_file_range,
  lseek,
  tmpfile,
  mount,
  unmount,
  policy,
  snapshot,
  fork,
  restore,
  import,
  export_files,  // Named "export".
  apply,
  cat,
  diff,
  run,
  rm,
  purge,
  push,
  pull,
  connect,
  session,  // The first record of a session that is not a fork.
};

std::string_view name_of(Op op);
std::optional<Op> op_named(std::string_view name);
// Every name, in the order of Op.
std::span<const std::string_view> op_names();

// Whether a record's target is a second path in the session: where the name or the data went.
inline bool has_two_paths(Op op) { return op == Op::rename || op == Op::link || op == Op::copy_file_range; }

enum class OpenAccess : uint8_t { none, read, write, read_write };

// One operation. It owns none of its text. A zero or empty field does not apply to the operation.
struct Record {
  uint64_t seq = 0;  // From 1, without gaps. Not encoded: it is the record's position in the log.
  Time time;
  Op op{};
  int error = 0;  // The errno that the caller got.
  bool dry_run = false;
  std::string_view path;    // From the session's root, as "/a/b". For connect, "host:port".
  std::string_view target;  // The other path of a rename, link or copy; a symlink's target.
  std::string_view rule;    // What refused it. With no error: what would have, under `enforce: false`.
  std::string_view detail;  // Such as "mode=0644 size=0" for setattr, an xattr's name or a snapshot's tag.
  std::string_view sha256;  // 32 bytes, for a file that entered or left.
  uint32_t uid = 0;
  uint32_t gid = 0;
  uint32_t pid = 0;
  std::string_view process;
  std::string_view container;
  uint64_t inode = 0;
  OpenAccess access = OpenAccess::none;
  uint64_t offset = 0;
  uint64_t bytes = 0;

  // The form in the journal. Stored segments use a denser one.
  static void fields(auto& self, auto& codec) {
    codec(self.time, self.op, self.error, self.dry_run, self.path, self.target, self.rule, self.detail,
          self.sha256, self.uid, self.gid, self.pid, self.process, self.container, self.inode, self.access,
          self.offset, self.bytes);
  }
};

}  // namespace wardfs::audit
