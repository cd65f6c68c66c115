#include "wardfs/tree/tree.h"

#include "items.h"

// Inodes, extended attributes and transactions.
namespace wardfs::tree {

Usage weight_of(InodeId id, const Inode& inode) {
  if (!inode.charged) return {};
  return {inode.bytes(), id == InodeId::root ? 0U : 1U};
}

Tree::Tree(Items items, Counters counters, store::Journal* journal)
    : items_(std::make_unique<Items>(std::move(items))),
      journal_(journal),
      now_(counters),
      committed_(counters) {}

Tree::Tree(std::shared_ptr<const store::Blobs> blobs, const Snapshot& snapshot, InodeId last_inode)
    : Tree(Items(std::move(blobs), snapshot.root), {snapshot.usage, last_inode}, nullptr) {}

Tree::Tree(std::shared_ptr<const store::Blobs> blobs, const Snapshot& snapshot, store::Journal& journal,
           InodeId last_inode)
    : Tree(Items(std::move(blobs), snapshot.root), {snapshot.usage, last_inode}, &journal) {}

Tree::Tree(Tree&&) noexcept = default;
Tree& Tree::operator=(Tree&&) noexcept = default;
Tree::~Tree() = default;

std::optional<Inode> Tree::find(InodeId id) const { return items_->get<Inode>({id, Kind::inode}); }

Inode Tree::inode(InodeId id) const {
  std::optional<Inode> found = find(id);
  if (!found) throw Error(ESTALE, "inode {} no longer exists", number(id));
  return std::move(*found);
}

InodeId Tree::add(const Inode& inode) {
  const InodeId id = now_.last_inode = InodeId{number(now_.last_inode) + 1};
  items_->put({id, Kind::inode}, encode(inode));
  now_.usage += weight_of(id, inode);
  return id;
}

Inode Tree::update(InodeId id, absl::FunctionRef<void(Inode&)> change) {
  Inode changed = inode(id);
  now_.usage -= weight_of(id, changed);
  change(changed);
  now_.usage += weight_of(id, changed);
  items_->put({id, Kind::inode}, encode(changed));
  return changed;
}

void Tree::orphan(InodeId id, std::string last_path) {
  update(id, [&](Inode& inode) { inode.name = {InodeId::none, std::move(last_path)}; });
  items_->put({InodeId::none, Kind::orphan, number(id)}, {});
}

void Tree::adopt(InodeId id) { items_->erase({InodeId::none, Kind::orphan, number(id)}); }

std::vector<InodeId> Tree::orphans() const {
  std::vector<InodeId> ids;
  items_->scan(InodeId::none, Kind::orphan, [&](const Key& key, std::string_view /*value*/) {
    ids.push_back(InodeId{key.index});
    return true;
  });
  return ids;
}

void Tree::destroy(InodeId id) {
  now_.usage -= weight_of(id, inode(id));
  items_->erase({id, Kind::inode}, {id, Kind::end});
  adopt(id);
}

std::optional<std::string> Tree::xattr(InodeId id, std::string_view name) const {
  return items_->get<std::string>({id, Kind::xattr, 0, name});
}

std::map<std::string, std::string> Tree::xattrs(InodeId id) const {
  std::map<std::string, std::string> all;
  items_->scan(id, Kind::xattr, [&](const Key& key, std::string_view value) {
    all.emplace(key.name, decode<std::string_view>(value));
    return true;
  });
  return all;
}

void Tree::set_xattr(InodeId id, std::string_view name, std::optional<std::string_view> value) {
  const std::optional<std::string> old = xattr(id, name);
  update(id, [&](Inode& inode) {
    if (old) inode.xattr_bytes -= name.size() + old->size();
    if (value) inode.xattr_bytes += name.size() + value->size();
  });
  const Key key{id, Kind::xattr, 0, name};
  value ? items_->put(key, encode(*value)) : items_->erase(key);
}

bool Tree::changed() const { return !items_->redo().empty(); }

void Tree::redo(Encoder& out) const {
  out(items_->redo());
  if (changed()) out(now_);
}

void Tree::commit() {
  items_->commit();
  committed_ = now_;
}

void Tree::rollback() {
  items_->rollback();
  now_ = committed_;
}

void Tree::replay(Decoder& in) {
  const auto redo = in.next<std::string_view>();
  if (redo.empty()) return;
  items_->replay(redo);
  committed_ = now_ = in.next<Counters>();
}

Tree Tree::freeze() { return {items_->freeze(), now_, journal_}; }

void Tree::rebase(const Snapshot& stored) { items_->rebase(stored.root); }

void Tree::thaw() { items_->thaw(); }

uint64_t Tree::unstored_weight() const { return items_->weight(); }

}  // namespace wardfs::tree
