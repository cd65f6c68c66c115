#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace wardfs::yaml {

struct Node {
  enum class Kind : uint8_t { blank, scalar, list, mapping };

  Kind kind = Kind::blank;
  int line = 1;
  bool quoted = false;
  std::string text;
  // A mapping's keys and values alternate. Aliases share nodes.
  std::vector<std::shared_ptr<const Node>> children;
};

// The one document in `text`, which `decode` has returned. Its depth and its size with aliases expanded are
// bounded.
std::shared_ptr<const Node> build_tree(const std::string& text, std::string_view origin);

[[noreturn]] void refuse_at(std::string_view origin, int line, std::string_view why);

}  // namespace wardfs::yaml
