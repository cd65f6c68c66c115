#include "host.h"

#include <glob.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <deque>

#include <absl/strings/str_split.h>

#include "wardfs/base/error.h"
#include "wardfs/base/handle.h"
#include "wardfs/base/text.h"

namespace wardfs::confine {

bool within(const Path& path, const Path& directory) {
  return std::mismatch(directory.begin(), directory.end(), path.begin(), path.end()).first == directory.end();
}

std::filesystem::file_type type_of(const Path& path) {
  std::error_code unreachable;
  return std::filesystem::status(path, unreachable).type();
}

bool present(const Path& path) { return access(path.c_str(), F_OK) == 0; }

bool is_program(const Path& path) {
  return type_of(path) == std::filesystem::file_type::regular && access(path.c_str(), X_OK) == 0;
}

std::vector<Path> matching(const std::string& pattern) {
  glob_t found{};
  const Handle<glob_t, globfree> owner(&found);
  if (glob(pattern.c_str(), GLOB_BRACE, nullptr, &found) != 0) return {};
  return {found.gl_pathv, found.gl_pathv + found.gl_pathc};
}

Route trace(const Path& path) {
  constexpr size_t kMostLinks = 40;  // The kernel's limit.
  const Path start = std::filesystem::absolute(path);
  Route route;
  for (std::deque<Path> rest(start.begin(), start.end()); !rest.empty();) {
    const Path name = std::move(rest.front());
    rest.pop_front();
    if (name.empty() || name == ".") continue;
    const Path next = name == ".." ? route.end.parent_path() : route.end / name;
    std::error_code no_link;
    const Path target = std::filesystem::read_symlink(next, no_link);
    if (no_link) {
      route.end = next;
      continue;
    }
    if (route.links.size() == kMostLinks) {
      throw Error(ELOOP, "cannot follow {}: {}", printable(path.native()), errno_text(ELOOP));
    }
    route.links.push_back({next, target});
    rest.insert(rest.begin(), target.begin(), target.end());
  }
  return route;
}

std::optional<std::string> variable(const std::string& name) {
  const char* value = std::getenv(name.c_str());
  return value == nullptr ? std::nullopt : std::optional<std::string>(value);
}

Path home_directory() {
  constexpr std::array kTaken = {kWorkspace, std::string_view("/dev"), std::string_view("/proc"),
                                 std::string_view("/etc")};
  Path home = variable("HOME").value_or("");
  if (home.is_absolute()) {
    const Path real = trace(home).end;
    const bool of_system =
        within_any(real, kSystemDirectories) && !(within(real, "/usr/home") && present(real));
    if (real != "/" && !of_system && !within_any(real, kTaken)) return home;
  }
  return "/home/wardfs";
}

std::vector<std::string> search_path() {
  const std::string path = variable("PATH").value_or("/usr/local/bin:/usr/bin:/bin");
  std::vector<std::string> entries = absl::StrSplit(path, ':');
  std::erase_if(entries, [](const std::string& entry) { return !entry.starts_with('/'); });
  return entries;
}

std::optional<Path> find_program(std::string_view name) {
  for (const std::string& directory : search_path()) {
    if (Path candidate = Path(directory) / name; is_program(candidate)) return candidate;
  }
  return std::nullopt;
}

}  // namespace wardfs::confine
