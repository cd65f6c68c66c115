#pragma once

#include <string>
#include <vector>

#include "host.h"

namespace wardfs::confine {

// What a command needs from the host in order to start.
struct Installation {
  std::vector<Path> parts;  // Files and directories. Never the home directory or one above it.
  std::vector<Link> links;  // The symlinks that lead to them.
};

// Follows a command through $PATH, launcher symlinks, wrapper scripts and interpreters. In `replaced`, the
// host directories in whose place the command sees the session, it follows only a venv's link to its Python.
Installation find_installation(const std::string& command, const std::vector<Path>& replaced);

}  // namespace wardfs::confine
