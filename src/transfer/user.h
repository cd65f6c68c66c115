#pragma once

#include <sys/types.h>

#include <optional>
#include <vector>

#include "wardfs/workspace/call.h"

namespace wardfs::transfer {

struct User {
  uid_t uid = 0;
  gid_t gid = 0;
  std::vector<gid_t> groups;
};

User user_of(const workspace::Caller& caller);

// In a server that is root, makes this thread, and what it starts, the user until the end of the scope. The
// store must not be touched meanwhile.
class Acting {
 public:
  explicit Acting(const User& user);
  Acting(const Acting&) = delete;
  Acting& operator=(const Acting&) = delete;
  ~Acting();

 private:
  std::optional<User> own_;
};

}  // namespace wardfs::transfer
