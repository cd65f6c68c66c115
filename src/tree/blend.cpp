#include "wardfs/base/path.h"
#include "wardfs/tree/walk.h"

namespace wardfs::tree {
namespace {

// Above every id that a session will reach, so that nothing put back is taken for one of its later files.
constexpr InodeId kLastSessionInode{uint64_t{1} << 62U};

// A directory stays while it holds something.
void take_out(Tree& tree, InodeId directory, std::string_view name) {
  const std::optional<Entry> entry = tree.entry(directory, name);
  if (!entry || tree.inode(entry->inode).entries > 0) return;
  if (tree.detach(directory, name, {}).names == 0) tree.destroy(entry->inode);
}

InodeId copy_of(Tree& tree, const Tree& source, InodeId original) {
  const Inode inode = source.inode(original);
  const InodeId id = tree.add({inode.mode, inode.uid, inode.gid, inode.size, inode.device, inode.atime,
                               inode.mtime, inode.ctime, inode.link});
  for (uint64_t done = 0; done < inode.size;) {
    done += tree.clone(source, {original, done, inode.size - done}, id, done);
  }
  return id;
}

// Brings the directories above the path too, where `tree` has none.
void put_back(Tree& tree, const Tree& source, std::string_view path) {
  InodeId here = InodeId::root;
  Entry original{InodeId::root};
  for (const std::string_view name : components(path)) {
    original = source.entry(original.inode, name).value();
    std::optional<Entry> entry = tree.entry(here, name);
    if (!entry || !entry->is_directory()) {
      take_out(tree, here, name);
      entry = Entry{copy_of(tree, source, original.inode)};
      tree.attach(here, name, entry->inode, {});
    }
    here = entry->inode;
  }
  if (original.is_directory())
    tree.update(here, [&](Inode& inode) { inode.mode = source.inode(original.inode).mode; });
}

}  // namespace

Snapshot blend(const std::shared_ptr<const store::Blobs>& blobs, const Snapshot& before,
               const Snapshot& after, const std::function<bool(const std::string&)>& settled,
               store::Blobs::Writer& writer) {
  const Tree source(blobs, before);
  Tree tree(blobs, after, kLastSessionInode);
  std::vector<std::string> surplus;
  std::vector<std::string> missing;
  diff(source, tree, [&](const Difference& at) {
    if (at.path == "/" || !at.matters() || settled(at.path)) return true;
    if (at.after && !(at.same_contents && at.after->inode.is_directory())) surplus.push_back(at.path);
    if (at.before) missing.push_back(at.path);
    return true;
  });
  if (surplus.empty() && missing.empty()) return after;
  for (auto path = surplus.rbegin(); path != surplus.rend(); ++path) {
    const size_t slash = path->rfind('/');
    take_out(tree, tree.file_at(path->substr(0, slash)).value().id, path->substr(slash + 1));
    tree.commit();
  }
  for (const std::string& path : missing) {
    put_back(tree, source, path);
    tree.commit();
  }
  return tree.freeze().store(writer);
}

}  // namespace wardfs::tree
