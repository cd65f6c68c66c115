#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "wardfs/tree/inode.h"

namespace wardfs::tree {

// A tree is one ordered map. These are its kinds of item. Stored: never renumber.
enum class Kind : uint8_t {
  inode,       // → Inode
  entry,       // name → Entry
  listing,     // cookie → name, inode, type
  other_name,  // parent, name → nothing: a name beyond the first
  xattr,       // name → value
  reach,       // n → how many entries are or hold a symlink that climbs n levels above this directory
  data,        // DataIndex → Chunk, or Patch
  orphan,      // under InodeId::none; inode → nothing: it has no name left
  end,
};

template <typename Text>
struct BasicKey {
  InodeId inode{};
  Kind kind{};
  uint64_t index = 0;
  Text name;

  static void fields(auto& self, auto& codec) { codec(self.inode, self.kind, self.index, self.name); }
};

using Key = BasicKey<std::string_view>;
using OwnedKey = BasicKey<std::string>;

inline OwnedKey owned(const Key& key) { return {key.inode, key.kind, key.index, std::string(key.name)}; }
inline Key viewed(const OwnedKey& key) { return {key.inode, key.kind, key.index, key.name}; }

template <typename A, typename B>
std::strong_ordering operator<=>(const BasicKey<A>& a, const BasicKey<B>& b) {
  if (a.inode != b.inode) return a.inode <=> b.inode;
  if (a.kind != b.kind) return a.kind <=> b.kind;
  if (a.index != b.index) return a.index <=> b.index;
  return std::string_view(a.name) <=> std::string_view(b.name);
}

template <typename A, typename B>
bool operator==(const BasicKey<A>& a, const BasicKey<B>& b) {
  return std::is_eq(a <=> b);
}

// The first key after all of that kind.
inline Key end_of(InodeId inode, Kind kind) { return {inode, static_cast<Kind>(static_cast<int>(kind) + 1)}; }

// The index of a data item. With size zero it is the stored chunk; otherwise a patch to that range of it.
struct DataIndex {
  uint64_t chunk = 0;
  uint64_t offset = 0;
  uint64_t size = 0;

  static constexpr unsigned kBits = 18;
  static constexpr uint64_t kMask = (uint64_t{1} << kBits) - 1;
  static DataIndex from(uint64_t index) {
    return {index >> (2 * kBits), index >> kBits & kMask, index & kMask};
  }
  [[nodiscard]] Key key(InodeId file) const {
    return {file, Kind::data, (chunk << kBits | offset) << kBits | size};
  }
  [[nodiscard]] bool is_patch() const { return size != 0; }
};

// A stored chunk, without the zeros at its end.
struct Chunk {
  store::BlobId blob{};
  uint64_t size = 0;

  static void fields(auto& self, auto& codec) { codec(self.blob, self.size); }
};

}  // namespace wardfs::tree
