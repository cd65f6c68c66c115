#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "wardfs/policy/policy.h"

// With ".." only at the start of every target, a symlink stays inside the root exactly when it climbs no
// higher than its directory is deep: each name after that is a directory, or another such link.
namespace wardfs::policy {

struct Target {
  std::string text;
  uint32_t climb = 0;     // How many ".." it starts with.
  bool anchored = false;  // It is relative to the root, wherever the link is.
};

// What resolving "a/.." needs to know of the tree. Directories are the caller's numbers; 0 is a missing one.
struct Terrain {
  struct Step {
    uint64_t directory = 0;
    std::optional<Target> link;
  };
  uint64_t root = 0;
  std::function<Step(uint64_t directory, std::string_view name)> child;
  std::function<uint64_t(uint64_t directory)> parent;
  std::span<const std::string> anchors;  // Absolute paths at which the root is seen.
};

// The form in which to store a target typed in `directory`, which is `depth` below the root. Empty if the
// link would lead out of the root to somewhere that the policy does not list.
std::optional<Target> contain(const Policy& policy, const Terrain& terrain, uint64_t directory,
                              uint64_t depth, std::string_view typed);

// Whether a stored target is one that leads outside and that the policy does not list.
bool forbids(const Policy& policy, std::string_view stored);

// What readlink returns for an anchored target in a directory `depth` below the root.
std::string render_anchored(std::string_view text, uint64_t depth);

}  // namespace wardfs::policy
