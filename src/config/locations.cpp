#include "wardfs/config/locations.h"

#include <cstdlib>

#include "home.h"
#include "wardfs/base/file.h"
#include "wardfs/base/yaml.h"

namespace wardfs::config {
namespace {

using std::filesystem::path;

struct Setting {
  const char* flag;
  const char* variable;
  const char* for_root;
  const char* xdg_variable;
  const char* xdg_default;
  const char* under_xdg;
};

constexpr Setting kStore{"--store",        "WARDFS_STORE",   "/var/lib/wardfs",
                         "XDG_STATE_HOME", "~/.local/state", "wardfs"};
constexpr Setting kKeyFile{"--key-file",      "WARDFS_KEY_FILE", "/etc/wardfs/key",
                           "XDG_CONFIG_HOME", "~/.config",       "wardfs/key"};
constexpr Setting kConfigFile{"--config",        "WARDFS_CONFIG", "/etc/wardfs/config.yaml",
                              "XDG_CONFIG_HOME", "~/.config",     "wardfs/config.yaml"};

std::string_view variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

// Keeps "..", whose meaning depends on the symlinks before it.
path tidy_absolute(const path& given) {
  path tidy;
  for (const path& part : std::filesystem::absolute(given)) {
    if (!part.empty() && part != ".") tidy /= part;
  }
  return tidy;
}

path resolve(const Setting& setting, const std::optional<std::string>& flag, uid_t user) {
  if (flag == "") throw Error(EINVAL, "{} is empty; give a path, or leave the flag out", setting.flag);
  const std::string_view named = flag ? *flag : variable(setting.variable);
  if (!named.empty()) return tidy_absolute(expand_home(named));
  if (user == 0) return setting.for_root;
  // The XDG specification has relative values ignored.
  const std::string_view base = variable(setting.xdg_variable);
  return tidy_absolute(expand_home(base.starts_with('/') ? base : setting.xdg_default) / setting.under_xdg);
}

}  // namespace

Locations locate(const LocationFlags& flags, uid_t user) {
  return {.store = resolve(kStore, flags.store, user),
          .key_file = resolve(kKeyFile, flags.key_file, user),
          .config_file = resolve(kConfigFile, flags.config_file, user),
          .config_is_named = flags.config_file || !variable(kConfigFile.variable).empty()};
}

Config load(const Locations& locations) {
  return parse(read_text(locations), locations.config_file.native());
}

std::string read_text(const Locations& locations) {
  try {
    return read_file(locations.config_file, yaml::kMaxBytes);
  } catch (const Error& error) {
    if (error.code() == ENOENT && !locations.config_is_named) return {};
    throw;
  }
}

}  // namespace wardfs::config
