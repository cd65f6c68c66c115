#pragma once

#include <string_view>
#include <vector>

namespace wardfs {

// The names between a path's slashes, without the empty ones and ".". They point into `path`.
std::vector<std::string_view> components(std::string_view path);

}  // namespace wardfs
