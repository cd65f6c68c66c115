#include "user.h"

#include <sys/syscall.h>
#include <unistd.h>

#include <fstream>
#include <iterator>
#include <sstream>

#include "wardfs/base/error.h"

namespace wardfs::transfer {
namespace {

// The C library's wrappers would change every thread. The saved user id stays root's, which is the way back.
bool take_groups(const User& user) {
  return syscall(SYS_setgroups, user.groups.size(), user.groups.data()) == 0 &&
         syscall(SYS_setresgid, user.gid, user.gid, -1) == 0;
}
bool take_uid(uid_t uid) { return syscall(SYS_setresuid, uid, uid, -1) == 0; }

}  // namespace

User user_of(const workspace::Caller& caller) {
  constexpr std::string_view kLabel = "Groups:";
  User user{caller.uid, caller.gid};
  std::ifstream status(fmt::format("/proc/{}/status", caller.pid));
  for (std::string line; std::getline(status, line);) {
    if (!line.starts_with(kLabel)) continue;
    std::istringstream groups(line.substr(kLabel.size()));
    user.groups.assign(std::istream_iterator<gid_t>(groups), {});
  }
  return user;
}

Acting::Acting(const User& user) {
  if (user.uid == 0 || geteuid() != 0) return;
  User own{0, getegid(), std::vector<gid_t>(static_cast<size_t>(getgroups(0, nullptr)))};
  must(getgroups(static_cast<int>(own.groups.size()), own.groups.data()), "read the server's groups");
  if (!take_groups(user) || !take_uid(user.uid)) {
    const int code = errno;
    take_groups(own);
    throw Error(code, "the server cannot act as user {}: {}", user.uid, errno_text(code));
  }
  own_ = std::move(own);
}

Acting::~Acting() {
  const int code = errno;
  if (own_ && !(take_uid(own_->uid) && take_groups(*own_))) std::terminate();
  errno = code;
}

}  // namespace wardfs::transfer
