#include "wardfs/tree/walk.h"

#include <algorithm>

#include "items.h"

namespace wardfs::tree {

std::string path_of(const Tree& tree, const Name& name) {
  std::vector<Name> steps{name};
  while (steps.back().parent != InodeId::none) steps.push_back(tree.inode(steps.back().parent).name);
  std::string path = steps.back().name;
  for (auto step = std::next(steps.rbegin()); step != steps.rend(); ++step)
    path.append("/").append(step->name);
  return path.empty() ? "/" : path;
}

void walk(const Tree& tree, InodeId top, const std::function<bool(const Visit&)>& visit) {
  constexpr size_t kPage = 256;
  struct Level {
    InodeId directory{};
    size_t path_size = 0;
    uint64_t cookie = 0;
    std::vector<std::pair<std::string, InodeId>> page;  // The next is last.
  };
  std::string path;
  for (std::vector<Level> levels{{top}}; !levels.empty();) {
    Level& level = levels.back();
    if (level.page.empty()) {
      tree.list(level.directory, level.cookie, [&](std::string_view name, const Entry& entry) {
        level.page.emplace_back(name, entry.inode);
        level.cookie = entry.cookie;
        return level.page.size() < kPage;
      });
      std::reverse(level.page.begin(), level.page.end());
    }
    if (level.page.empty()) {
      levels.pop_back();
      continue;
    }
    const auto [name, id] = std::move(level.page.back());
    level.page.pop_back();
    path.resize(level.path_size);
    path.append("/").append(name);
    const File file{id, tree.inode(id)};
    if (visit({path, level.directory, name, levels.size() - 1, file}) && file.inode.entries > 0) {
      levels.push_back({id, path.size()});
    }
  }
}

void Marker::mark(const store::Blobs& blobs, const Snapshot& snapshot) {
  if (!visited_.insert(snapshot.root).second) return;
  live_->add(snapshot.root);
  for (Cursor cursor(blobs, snapshot.root, Caching::bypass); !cursor.done();) {
    const Item& item = cursor.item();
    if (cursor.level() == 0) {
      if (item.key.kind == Kind::data) live_->add(decode<Chunk>(item.value).blob);
    } else if (const auto child = decode<store::BlobId>(item.value); visited_.insert(child).second) {
      live_->add(child);
      cursor.descend();
      continue;
    }
    cursor.next();
  }
}

}  // namespace wardfs::tree
