#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "host.h"
#include "wardfs/confine/sandbox.h"

namespace wardfs::confine {

// One thing placed in the sandbox's otherwise empty root.
struct Item {
  enum class Kind : uint8_t {
    host_read_only,  // The host's file or directory of the same path.
    host_writable,
    workspace,  // The host directory `source`.
    home,
    scratch,    // An empty directory in memory.
    cover,      // Something empty and unchangeable, over a hidden path.
    copy,       // A copy of the host's file `source`.
    text,       // A file that holds `source`.
    link,       // A symlink to `source`.
    home_link,  // The same, kept in the session's home.
  };
  Kind kind;
  std::string source;
};

// What the command sees, by path. Parents sort before their children, and no path has a symlink among its
// parents: whatever comes from the host is at its real place, with the symlinks that lead there made anew.
using View = std::map<Path, Item>;

// The nearest item above `path`, or the end.
View::const_iterator item_around(const View& view, const Path& path);

// Throws if a share cannot be given safely.
View plan_view(const Sandbox& sandbox, const std::string& command);

}  // namespace wardfs::confine
