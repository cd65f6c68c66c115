#pragma once

#include <filesystem>
#include <string_view>

namespace wardfs::config {

// Replaces a leading "~" with the caller's home directory, as a shell does not in a file or after "--flag=".
std::filesystem::path expand_home(std::string_view path);

}  // namespace wardfs::config
