#pragma once

#include <array>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

// What the caller's side looks like: its paths, its variables and its programs.
namespace wardfs::confine {

using Path = std::filesystem::path;

inline constexpr std::string_view kWorkspace = "/workspace";
inline constexpr std::array<std::string_view, 7> kSystemDirectories = {"/usr",   "/bin",   "/sbin",  "/lib",
                                                                       "/lib32", "/lib64", "/libx32"};

// Whether `path` is `directory` or beneath it. Both are absolute and normal.
bool within(const Path& path, const Path& directory);

bool within_any(const Path& path, const auto& directories) {
  for (const auto& directory : directories) {
    if (within(path, directory)) return true;
  }
  return false;
}

// The type of what `path` leads to; `not_found` or `none` if it cannot be reached.
std::filesystem::file_type type_of(const Path& path);
bool present(const Path& path);
bool is_program(const Path& path);

// The paths that match a shell pattern.
std::vector<Path> matching(const std::string& pattern);

struct Link {
  Path place;  // Has no symlink among its parents.
  Path target;
};

// Where a path leads, and the symlinks on the way. Missing names are taken as they are.
struct Route {
  Path end;
  std::vector<Link> links;
};
Route trace(const Path& path);

std::optional<std::string> variable(const std::string& name);

// $HOME, or a stand-in if that is unset or is no place for a home, as with some service accounts.
Path home_directory();

// The absolute entries of $PATH.
std::vector<std::string> search_path();
std::optional<Path> find_program(std::string_view name);

}  // namespace wardfs::confine
