#pragma once

#include <bitset>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <absl/container/flat_hash_map.h>
#include <absl/container/inlined_vector.h>

namespace wardfs::policy {

// A pattern for one file name, in git's syntax. It works on bytes.
class Glob {
 public:
  // Takes the glob at the start of `pattern`, up to a slash outside brackets. Throws EINVAL if malformed.
  static Glob take(std::string_view& pattern);

  // Takes at most the square of the name's length in steps.
  [[nodiscard]] bool matches(std::string_view name) const;

  [[nodiscard]] const std::string& source() const { return source_; }
  // The one name that matches, if it has no wildcard.
  [[nodiscard]] const std::optional<std::string>& literal() const { return literal_; }
  // Strings that every matching name contains once it is put in lower case.
  [[nodiscard]] std::vector<std::string> fragments() const;

 private:
  struct Step {
    std::bitset<256> bytes;
    bool is_star = false;
  };

  std::string source_;
  std::optional<std::string> literal_;
  std::vector<Step> steps_;
};

// Finds which of many globs match a name, trying only those whose fixed text the name contains. An automaton
// for them all could grow exponentially on `*a*b*` patterns, and the workload picks the names.
class GlobSet {
 public:
  using Id = uint32_t;
  using Ids = absl::InlinedVector<Id, 8>;

  // Globs that are spelt alike share an id.
  Id add(const Glob& glob);
  [[nodiscard]] Ids matching(std::string_view name) const;

 private:
  using TrieNode = uint32_t;
  static constexpr TrieNode kRoot = 0;

  static uint64_t edge(TrieNode from, unsigned char byte) { return uint64_t{from} << 8U | byte; }
  TrieNode node_for(std::string_view fragment);
  void index(Id id);

  std::vector<Glob> globs_;
  absl::flat_hash_map<std::string, Id> literals_;
  absl::flat_hash_map<std::string, Id> wildcards_;
  // A trie of fragments. Each wildcard glob is filed at one node; at the root if it has no fragment.
  absl::flat_hash_map<uint64_t, TrieNode> edges_;
  std::vector<std::vector<Id>> filed_{1};
};

}  // namespace wardfs::policy
