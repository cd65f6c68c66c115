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

bool is_within(const std::filesystem::path& path, const std::filesystem::path& directory) {
  const std::vector<std::string_view> inner = components(path.native());
  const std::vector<std::string_view> outer = components(directory.native());
  return outer.size() <= inner.size() && std::equal(outer.begin(), outer.end(), inner.begin());
}

}  // namespace wardfs
