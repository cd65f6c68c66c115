#pragma once

#include "wardfs/policy/path_rules.h"

namespace wardfs::policy {

// A path that ends in a slash is a directory.
inline Access verdict(const Policy& policy, std::string_view path) {
  const PathRules rules(policy.rules);
  const Rule* rule = rules.decide(path, path.ends_with('/'));
  return rule != nullptr ? rule->access : Access::read_write;
}

}  // namespace wardfs::policy
