#include <linux/limits.h>
#include <sys/xattr.h>

#include "request.h"

namespace wardfs::fs {
namespace {

using workspace::XattrMode;

void on_getattr(fuse_req_t raw, fuse_ino_t inode, fuse_file_info* /*file*/) {
  Request::serve(raw, [&](Request& request) {
    request.reply_attributes(request.workspace.getattr(request.call, id_of(inode)));
  });
}

void on_setattr(fuse_req_t raw, fuse_ino_t inode, struct stat* wanted, int which, fuse_file_info* /*file*/) {
  Request::serve(raw, [&](Request& request) {
    const auto has = [&](int bit) { return (which & bit) != 0; };
    workspace::AttributeChanges changes;
    if (has(FUSE_SET_ATTR_MODE)) changes.mode = wanted->st_mode;
    if (has(FUSE_SET_ATTR_UID)) changes.uid = wanted->st_uid;
    if (has(FUSE_SET_ATTR_GID)) changes.gid = wanted->st_gid;
    if (has(FUSE_SET_ATTR_SIZE)) changes.size = static_cast<uint64_t>(wanted->st_size);
    if (has(FUSE_SET_ATTR_ATIME)) changes.atime = Time::from(wanted->st_atim);
    if (has(FUSE_SET_ATTR_MTIME)) changes.mtime = Time::from(wanted->st_mtim);
    if (has(FUSE_SET_ATTR_ATIME_NOW)) changes.atime = Time::now();
    if (has(FUSE_SET_ATTR_MTIME_NOW)) changes.mtime = Time::now();
    changes.touches =
        has(FUSE_SET_ATTR_MTIME_NOW) && has(FUSE_SET_ATTR_ATIME) == has(FUSE_SET_ATTR_ATIME_NOW);
    // A SETATTR that sets nothing is how the kernel asks for this before fallocate and on chown(-1, -1).
    const uint32_t valid = Request::arguments<fuse_setattr_in>().valid;
    changes.drops_set_id =
        (valid & FATTR_KILL_SUIDGID) != 0 || (valid & ~uint32_t{FATTR_FH | FATTR_CTIME}) == 0;
    request.reply_attributes(request.workspace.setattr(request.call, id_of(inode), changes));
  });
}

// With no room given, the caller is asking for the size.
void reply_sized(fuse_req_t raw, std::string_view value, size_t room) {
  if (room == 0) {
    fuse_reply_xattr(raw, value.size());
  } else if (value.size() > room) {
    fuse_reply_err(raw, ERANGE);
  } else {
    fuse_reply_buf(raw, value.data(), value.size());
  }
}

void on_getxattr(fuse_req_t raw, fuse_ino_t inode, const char* name, size_t room) {
  Request::serve(raw, [&](Request& request) {
    request.reply(request.workspace.getxattr(request.call, id_of(inode), name),
                  [&](const std::string& value) { reply_sized(raw, value, room); });
  });
}

void on_listxattr(fuse_req_t raw, fuse_ino_t inode, size_t room) {
  Request::serve(raw, [&](Request& request) {
    request.reply(request.workspace.listxattr(request.call, id_of(inode)),
                  [&](const std::vector<std::string>& names) {
                    std::string list;
                    for (const std::string& name : names) list.append(name).push_back('\0');
                    reply_sized(raw, list, room);
                  });
  });
}

void on_setxattr(fuse_req_t raw, fuse_ino_t inode, const char* name, const char* value, size_t size,
                 int flags) {
  Request::serve(raw, [&](Request& request) {
    const XattrMode mode = (flags & XATTR_CREATE) != 0    ? XattrMode::create
                           : (flags & XATTR_REPLACE) != 0 ? XattrMode::replace
                                                          : XattrMode::any;
    request.reply(request.workspace.setxattr(request.call, id_of(inode), name, {value, size}, mode));
  });
}

void on_removexattr(fuse_req_t raw, fuse_ino_t inode, const char* name) {
  Request::serve(raw, [&](Request& request) {
    request.reply(request.workspace.removexattr(request.call, id_of(inode), name));
  });
}

void on_statfs(fuse_req_t raw, fuse_ino_t /*inode*/) {
  Request::serve(raw, [&](Request& request) {
    request.reply(request.workspace.statfs(request.call), [&](const workspace::Capacity& capacity) {
      constexpr uint64_t kBlock = 4096;
      tree::Usage free = capacity.limit;
      free.reduce(capacity.used);
      struct statvfs shown {};
      shown.f_bsize = shown.f_frsize = kBlock;
      shown.f_blocks = capacity.limit.bytes / kBlock;
      shown.f_bfree = shown.f_bavail = free.bytes / kBlock;
      shown.f_files = capacity.limit.inodes;
      shown.f_ffree = shown.f_favail = free.inodes;
      shown.f_namemax = NAME_MAX;
      fuse_reply_statfs(raw, &shown);
    });
  });
}

}  // namespace

void add_attribute_operations(fuse_lowlevel_ops& operations) {
  operations.getattr = on_getattr;
  operations.setattr = on_setattr;
  operations.getxattr = on_getxattr;
  operations.listxattr = on_listxattr;
  operations.setxattr = on_setxattr;
  operations.removexattr = on_removexattr;
  operations.statfs = on_statfs;
}

}  // namespace wardfs::fs
