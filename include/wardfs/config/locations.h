#pragma once

#include <unistd.h>

#include <filesystem>
#include <optional>
#include <string>

#include "wardfs/config/config.h"

namespace wardfs::config {

// The values of --store, --key-file and --config.
struct LocationFlags {
  std::optional<std::string> store;
  std::optional<std::string> key_file;
  std::optional<std::string> config_file;
};

// Absolute paths, with no trailing slash. Symlinks are not resolved.
struct Locations {
  std::filesystem::path store;
  std::filesystem::path key_file;
  std::filesystem::path config_file;
  bool config_is_named = false;  // By a flag or the environment, so it must exist.
};

// Each from its flag, else its environment variable, else the default for `user`. An empty variable counts as
// unset. An empty flag is refused, since a script's unset variable must not select the default store.
Locations locate(const LocationFlags& flags, uid_t user = geteuid());

// A missing file gives the defaults, unless it was named.
Config load(const Locations& locations);
// The text that `load` parses.
std::string read_text(const Locations& locations);

}  // namespace wardfs::config
