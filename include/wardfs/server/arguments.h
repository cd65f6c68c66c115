#pragma once

#include <cstdint>
#include <filesystem>
#include <string>

#include "wardfs/workspace/sessions.h"

// Values as people type them, on the command line or as a mount's options. A bad one throws EINVAL.
namespace wardfs::server {

// "UID:GID", "UID", or the same by name.
workspace::Owner parse_owner(const std::string& text);
// Octal, such as "750".
uint32_t parse_mode(const std::string& text);
// The file's text, once it has been found to be a valid policy.
std::string read_policy_file(const std::filesystem::path& file);

}  // namespace wardfs::server
