#include "home.h"

#include <pwd.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <string>

#include "wardfs/base/error.h"

namespace wardfs::config {
namespace {

std::string home_directory() {
  if (const char* home = std::getenv("HOME"); home != nullptr && *home == '/') return home;
  // systemd gives a system service no HOME.
  passwd entry{};
  passwd* found = nullptr;
  std::array<char, 4096> strings{};
  getpwuid_r(geteuid(), &entry, strings.data(), strings.size(), &found);
  if (found == nullptr) throw Error(EINVAL, "user {} has no home directory; set HOME", geteuid());
  return found->pw_dir;
}

}  // namespace

std::filesystem::path expand_home(std::string_view path) {
  if (path != "~" && !path.starts_with("~/")) return path;
  return home_directory().append(path.substr(1));
}

}  // namespace wardfs::config
