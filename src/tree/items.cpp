#include "items.h"

#include <array>

namespace wardfs::tree {
namespace {

constexpr uint64_t kChangeOverhead = 192;

const std::optional<std::string>* change_in(const Items::Delta* delta, const Key& key) {
  if (delta == nullptr) return nullptr;
  const auto changes = delta->find(key.inode);
  if (changes == delta->end()) return nullptr;
  const auto change = changes->second.find(key);
  return change == changes->second.end() ? nullptr : &change->second;
}

// One delta's changes in a range of keys.
struct ChangeRange {
  ChangeRange(const Items::Delta* delta, const Key& first, const Key& end) {
    if (delta == nullptr) return;
    if (const auto changes = delta->find(first.inode); changes != delta->end()) {
      at = changes->second.lower_bound(first);
      stop = changes->second.lower_bound(end);
    }
  }
  [[nodiscard]] bool done() const { return at == stop; }

  Items::Changes::const_iterator at{};
  Items::Changes::const_iterator stop{};
};

}  // namespace

void Items::find(const Key& key, Use use) const {
  if (const auto* change = change_in(&recent_, key)) {
    if (*change) use(**change);
  } else {
    find_beneath(key, use);
  }
}

void Items::find_beneath(const Key& key, Use use) const {
  if (const auto* change = change_in(frozen_.get(), key)) {
    if (*change) use(**change);
    return;
  }
  Cursor stored = cursor();
  stored.seek(key);
  if (!stored.done() && stored.level() == 0 && stored.item().key == key) use(stored.item().value);
}

void Items::scan(const Key& first, const Key& end, Visitor visit) const {
  std::array<ChangeRange, 2> layers{{{frozen_.get(), first, end}, {&recent_, first, end}}};
  Cursor stored = cursor();
  stored.seek(first);
  while (true) {
    const bool has_stored = !stored.done() && stored.item().key < end;
    if (has_stored && stored.level() > 0) {
      stored.descend();
      continue;
    }
    // The least key, with the value from the newest layer that has it.
    std::optional<Edit> least;
    if (has_stored) least = {stored.item().key, stored.item().value};
    for (const ChangeRange& layer : layers) {
      if (layer.done() || (least && least->key < layer.at->first)) continue;
      least = {viewed(layer.at->first), layer.at->second};
    }
    if (!least || (least->value && !visit(least->key, *least->value))) return;
    for (ChangeRange& layer : layers) {
      if (!layer.done() && layer.at->first == least->key) ++layer.at;
    }
    if (has_stored && stored.item().key == least->key) stored.next();
  }
}

void Items::set(const Key& key, std::optional<std::string> value) {
  Encoder{redo_}(key, value);
  Changes& changes = recent_[key.inode];
  auto change = changes.lower_bound(key);
  const bool was_changed = change != changes.end() && change->first == key;
  if (!was_changed) {
    change = changes.emplace_hint(change, owned(key), std::nullopt);
    weight_ += kChangeOverhead + key.name.size();
  }
  if (const size_t held = change->second ? change->second->size() : 0; value && value->size() > held) {
    weight_ += value->size() - held;
  }
  undo_.push_back({change->first, was_changed, std::exchange(change->second, std::move(value))});
}

void Items::forget(const Key& key) {
  const auto changes = recent_.find(key.inode);
  if (changes == recent_.end()) return;
  if (const auto change = changes->second.find(key); change != changes->second.end())
    changes->second.erase(change);
  if (changes->second.empty()) recent_.erase(changes);
}

// What only this layer has leaves no tombstone for later scans to step over. A chunk is the exception during
// a checkpoint, which may be turning patches into it.
void Items::erase(const Key& key) {
  bool beneath = frozen_ && key.kind == Kind::data && !DataIndex::from(key.index).is_patch();
  if (!beneath) find_beneath(key, [&](std::string_view /*value*/) { beneath = true; });
  set(key, std::nullopt);
  if (!beneath) forget(key);
}

void Items::erase(const Key& first, const Key& end) {
  std::vector<OwnedKey> keys;
  scan(first, end, [&](const Key& key, std::string_view /*value*/) {
    if (key.kind == Kind::data) {
      const Key chunk = DataIndex{DataIndex::from(key.index).chunk}.key(key.inode);
      if (key != chunk && (keys.empty() || keys.back() < chunk)) keys.push_back(owned(chunk));
    }
    keys.push_back(owned(key));
    return true;
  });
  for (const OwnedKey& key : keys) erase(viewed(key));
}

void Items::commit() {
  constexpr size_t kUsualChanges = 1024;
  redo_.clear();
  undo_.clear();
  if (undo_.capacity() > kUsualChanges) {
    redo_.shrink_to_fit();
    undo_.shrink_to_fit();
  }
}

void Items::rollback() {
  for (auto undo = undo_.rbegin(); undo != undo_.rend(); ++undo) {
    if (undo->was_changed) {
      recent_[undo->key.inode].insert_or_assign(undo->key, std::move(undo->value));
    } else {
      forget(viewed(undo->key));
    }
  }
  commit();
}

void Items::replay(std::string_view redo) {
  for (Decoder in(redo); !in.done();) {
    const auto key = in.next<Key>();
    if (auto value = in.next<std::optional<std::string>>()) {
      put(key, std::move(*value));
    } else {
      erase(key);
    }
  }
  commit();
}

Items Items::freeze() {
  frozen_ = std::make_shared<const Delta>(std::exchange(recent_, {}));
  frozen_weight_ = std::exchange(weight_, 0);
  Items view(blobs_, root_);
  view.frozen_ = frozen_;
  return view;
}

void Items::rebase(const store::BlobId& root) {
  root_ = root;
  frozen_.reset();
}

void Items::thaw() {
  for (const auto& [inode, changes] : *frozen_) recent_[inode].insert(changes.begin(), changes.end());
  weight_ += frozen_weight_;
  frozen_.reset();
}

}  // namespace wardfs::tree
