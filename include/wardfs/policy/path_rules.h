#pragma once

#include <memory>
#include <span>
#include <string_view>

#include "wardfs/policy/policy.h"

namespace wardfs::policy {

// Finds the rule that decides a path, one component at a time. A rule matches a path exactly when git would
// ignore that path given the rule's patterns as a .gitignore at the root; the first rule that matches
// decides. Immutable, so thread-safe.
class PathRules {
 public:
  // All that the rules need to know of a directory's path. Cheap to copy. Only one that `root` or `enter`
  // returned may be used, and only with the same rules.
  class Cursor {
   public:
    // True only if each path beneath this directory that some rule restricts would be restricted beneath
    // `other` too. Moving an unrestricted subtree from `other` to here then needs no walk.
    [[nodiscard]] bool restricts_no_more_than(const Cursor& other) const;

   private:
    friend class PathRules;
    struct State;
    std::shared_ptr<const State> state_;
  };

  // Throws EINVAL for a malformed pattern, which a parsed policy never has.
  explicit PathRules(std::span<const Rule> rules);

  [[nodiscard]] Cursor root() const;
  [[nodiscard]] Cursor enter(const Cursor& directory, std::string_view name) const;

  // The rule for the entry `name` of a directory, or null. It lives as long as this object or a copy.
  [[nodiscard]] const Rule* decide(const Cursor& directory, std::string_view name, bool is_directory) const;
  // The same for a whole path, such as "/a/b" or "a/b".
  [[nodiscard]] const Rule* decide(std::string_view path, bool is_directory) const;

 private:
  struct Compiled;
  std::shared_ptr<const Compiled> compiled_;
};

// Patterns as in .gitignore, for picking files: `--path`, `--release`.
class PathPatterns {
 public:
  explicit PathPatterns(std::vector<std::string> patterns);
  [[nodiscard]] bool matches(std::string_view path, bool is_directory) const;

 private:
  PathRules rules_;
};

}  // namespace wardfs::policy
