#pragma once

#include <filesystem>
#include <string_view>
#include <vector>

namespace wardfs {

// The names between a path's slashes, without the empty ones and ".". They point into `path`.
std::vector<std::string_view> components(std::string_view path);

// Whether `path` is `directory` or lies beneath it, by whole components. It looks at no disk.
bool is_within(const std::filesystem::path& path, const std::filesystem::path& directory);

}  // namespace wardfs
