#include <cstdint>
#include <cstdlib>
#include <string_view>

#include "wardfs/base/error.h"
#include "wardfs/policy/path_rules.h"
#include "wardfs/policy/policy.h"

// Any bytes are either refused with their place, or give a policy that compiles and decides.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace wardfs::policy;
  Policy policy;
  try {
    policy = parse({reinterpret_cast<const char*>(data), size}, "fuzz");
  } catch (const wardfs::Error& error) {
    if (error.code() != EINVAL || !std::string_view(error.what()).starts_with("fuzz:")) std::abort();
    return 0;
  }
  const PathRules rules(policy.rules);
  // A pattern's own text is a path that it is likely to match.
  for (const Rule& rule : policy.rules) {
    for (const std::string& path : rule.paths) {
      const Rule* decider = rules.decide(path, true);
      if (decider != nullptr && rules.decide(path + "/beneath", false) == nullptr) std::abort();
      allows_target(policy, path);
    }
  }
  return 0;
}
