#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <absl/container/flat_hash_map.h>
#include <absl/functional/function_ref.h>

#include "btree.h"
#include "wardfs/base/codec.h"

namespace wardfs::tree {

// An ordered map in three layers: a stored B-tree, the changes that a checkpoint is storing, and the changes
// since. Changes can be taken back until `commit`.
class Items {
 public:
  // No value means that the key is erased.
  using Changes = std::map<OwnedKey, std::optional<std::string>, std::less<>>;
  using Delta = absl::flat_hash_map<InodeId, Changes>;
  using Visitor = absl::FunctionRef<bool(const Key&, std::string_view)>;

  Items(std::shared_ptr<const store::Blobs> blobs, const store::BlobId& root)
      : blobs_(std::move(blobs)), root_(root) {}

  template <typename T>
  [[nodiscard]] std::optional<T> get(const Key& key) const {
    std::optional<T> value;
    find(key, [&](std::string_view bytes) { Decoder{bytes}(value.emplace()); });
    return value;
  }
  // Visits the keys from `first` up to `end`, all of one inode, until `visit` returns false. It changes none.
  void scan(const Key& first, const Key& end, Visitor visit) const;
  void scan(InodeId inode, Kind kind, Visitor visit) const {
    scan({inode, kind}, end_of(inode, kind), visit);
  }

  void put(const Key& key, std::string value) { set(key, std::move(value)); }
  void erase(const Key& key);
  void erase(const Key& first, const Key& end);

  // What `replay` needs to make the uncommitted changes again.
  [[nodiscard]] std::string_view redo() const { return redo_; }
  void commit();
  void rollback();
  void replay(std::string_view redo);

  // Sets the changes so far aside, and returns a map that holds just those over the stored tree.
  [[nodiscard]] Items freeze();
  // Ends a freeze: `root` holds what was set aside.
  void rebase(const store::BlobId& root);
  // Ends a freeze that failed.
  void thaw();

  [[nodiscard]] const Delta& frozen() const { return *frozen_; }
  // A rough count of the bytes that changes since the last freeze hold in memory.
  [[nodiscard]] uint64_t weight() const { return weight_; }
  [[nodiscard]] const std::shared_ptr<const store::Blobs>& blobs() const { return blobs_; }
  [[nodiscard]] const store::BlobId& root() const { return root_; }
  [[nodiscard]] Cursor cursor() const { return {*blobs_, root_}; }

 private:
  struct Undo {
    OwnedKey key;
    bool was_changed = false;
    std::optional<std::string> value;
  };
  using Use = absl::FunctionRef<void(std::string_view)>;

  void find(const Key& key, Use use) const;
  void find_beneath(const Key& key, Use use) const;
  void set(const Key& key, std::optional<std::string> value);
  void forget(const Key& key);

  std::shared_ptr<const store::Blobs> blobs_;
  store::BlobId root_;
  std::shared_ptr<const Delta> frozen_;
  Delta recent_;
  uint64_t weight_ = 0;
  uint64_t frozen_weight_ = 0;
  std::string redo_;
  std::vector<Undo> undo_;
};

}  // namespace wardfs::tree
