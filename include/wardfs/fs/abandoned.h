#pragma once

#include <filesystem>

namespace wardfs::fs {

// Unmounts what a dead server left at `point`, and fails the calls that wait on it. Leaves a mount that
// answers.
void clear_if_abandoned(const std::filesystem::path& point);

}  // namespace wardfs::fs
