#pragma once

#include <string_view>
#include <vector>

#include "glob.h"

namespace wardfs::policy {

// One line of a .gitignore, as a glob for each component of a path from the root.
struct Pattern {
  struct Component {
    Glob glob;
    bool at_any_depth = false;  // Any number of directories may come before it.
  };

  // Throws EINVAL, with the fix, for a line that git would skip or never match.
  static Pattern parse(std::string_view line);

  // Whether the components match all of `path`, and not merely a directory above it.
  [[nodiscard]] bool matches_whole(std::string_view path) const;

  std::vector<Component> components;
  bool negated = false;
  bool directories_only = false;
};

// Takes the next name from a path, skipping slashes and ".". Empty at the end.
std::string_view take_name(std::string_view& path);

}  // namespace wardfs::policy
