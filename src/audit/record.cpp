#include "wardfs/audit/record.h"

#include <algorithm>
#include <array>

#include "wardfs/base/codec.h"

namespace wardfs::audit {
namespace {

constexpr auto kOpNames = std::to_array<std::string_view>({
    "lookup",   "getattr",  "setattr",   "readlink",    "mknod",      "mkdir",     "unlink",
    "rmdir",    "symlink",  "rename",    "link",        "open",       "read",      "write",
    "release",  "fsync",    "opendir",   "readdir",     "releasedir", "fsyncdir",  "statfs",
    "setxattr", "getxattr", "listxattr", "removexattr", "create",     "fallocate", "copy_file_range",
    "lseek",    "tmpfile",  "mount",     "unmount",     "policy",     "snapshot",  "fork",
    "restore",  "import",   "export",    "apply",       "cat",        "diff",      "run",
    "rm",       "purge",    "push",      "pull",        "connect",    "session",
});
static_assert(kOpNames.size() == number(Op::session) + 1U, "every Op needs a name");

}  // namespace

std::string_view name_of(Op op) { return number(op) < kOpNames.size() ? kOpNames[number(op)] : "unknown"; }

std::optional<Op> op_named(std::string_view name) {
  const auto* found = std::find(kOpNames.begin(), kOpNames.end(), name);
  if (found == kOpNames.end()) return std::nullopt;
  return static_cast<Op>(found - kOpNames.begin());
}

std::span<const std::string_view> op_names() { return kOpNames; }

}  // namespace wardfs::audit
