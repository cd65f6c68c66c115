#include "wardfs/base/path.h"

#include <absl/strings/str_split.h>

namespace wardfs {

std::vector<std::string_view> components(std::string_view path) {
  std::vector<std::string_view> names;
  for (const absl::string_view name : absl::StrSplit(absl::string_view(path.data(), path.size()), '/')) {
    if (!name.empty() && name != ".") names.emplace_back(name.data(), name.size());
  }
  return names;
}

}  // namespace wardfs
