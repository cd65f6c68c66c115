#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "wardfs/policy/path_rules.h"
#include "wardfs/tree/tree.h"

namespace wardfs::transfer {

// What `--path` picks: everything, if there are no patterns.
class Selection {
 public:
  Selection() = default;
  explicit Selection(const std::vector<std::string>& patterns) {
    if (!patterns.empty()) patterns_.emplace(patterns);
  }
  [[nodiscard]] bool has(std::string_view path, bool is_directory) const {
    return !patterns_ || patterns_->matches(path, is_directory);
  }
  [[nodiscard]] bool is_everything() const { return !patterns_; }

 private:
  std::optional<policy::PathPatterns> patterns_;
};

struct Change {
  enum class Kind : uint8_t { added, changed, deleted, renamed, mode };

  Kind kind{};
  std::string path;
  std::string from;  // If renamed.
  std::optional<tree::File> before;
  std::optional<tree::File> after;
  bool same_contents = false;
};

std::string_view name_of(Change::Kind kind);

// Whether one snapshot is an earlier state of the other, so that an inode number means the same file in both.
enum class Kinship : uint8_t { same_session, unrelated };

// The changes as a person reviews them, in the order of their paths. A directory is listed only if it is
// empty or its mode changed; `.git` never is.
std::vector<Change> changes_between(const tree::Tree& before, const tree::Tree& after, Kinship kinship,
                                    const Selection& selection = {});

}  // namespace wardfs::transfer
