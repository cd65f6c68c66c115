#include <set>

#include "fixture.h"

namespace wardfs::tree {
namespace {

// Each path, with its inode. In this order, what a directory holds comes after it.
using Paths = std::map<std::string, InodeId>;

Paths paths_in(const Tree& tree) {
  Paths paths;
  walk(tree, InodeId::root, [&](const Visit& at) { return paths.emplace(at.path, at.file.id).second; });
  return paths;
}

class Names : public TreeFixture {
 protected:
  Name name_of(const std::string& path) {
    const size_t slash = path.rfind('/');
    return {slash == 0 ? InodeId::root : model.at(path.substr(0, slash)), path.substr(slash + 1)};
  }

  Paths beneath(const std::string& path) {
    return {model.lower_bound(path + "/"), model.lower_bound(path + "0")};
  }

  std::string fresh_path() {
    const auto& [path, id] = dice.pick(model);
    const std::string parent = tree->inode(id).is_directory() ? path : path.substr(0, path.rfind('/'));
    return fmt::format("{}/n{}", parent, ++serial);
  }

  void add(const std::string& path, InodeId id) {
    const Name name = name_of(path);
    tree->attach(name.parent, name.name, id, {});
    if (dice.one_in(10)) tree->set_guarded(name.parent, name.name, true);
    model[path] = id;
  }

  Inode take(const std::string& path) {
    const Name name = name_of(path);
    model.erase(path);
    return tree->detach(name.parent, name.name, {});
  }

  void change() {
    const auto [path, id] = dice.pick(model);
    const Inode inode = tree->inode(id);
    const std::string to = fresh_path();
    const std::array<Inode, 3> kinds{
        {{.mode = S_IFDIR},
         {.mode = S_IFREG},
         {.mode = S_IFLNK, .link = {"t", static_cast<uint32_t>(dice.below(6))}}}};
    if (const uint64_t kind = dice.below(9); kind < 2 || model.size() < 30) {
      add(to, tree->add(dice.pick(kinds)));
    } else if (kind == 2 && !inode.is_directory()) {
      add(to, id);
    } else if (kind == 3 && !to.starts_with(path + "/")) {
      for (const auto& [inner, inner_id] : beneath(path)) {
        model.erase(inner);
        model[to + inner.substr(path.size())] = inner_id;
      }
      take(path);
      add(to, id);
    } else if (kind == 4) {
      tree->set_xattr(id, "user.a", dice.one_in(2) ? std::optional<std::string_view>(to) : std::nullopt);
    } else if (kind == 5 && inode.is_file()) {
      write(id, dice.below(3), dice.one_in(2) ? "x" : "y");
    } else if (inode.entries == 0 && take(path).names == 0) {
      tree->destroy(id);
    }
  }

  void expect_true_summaries() {
    for (const auto& [path, id] : model) {
      const File file{id, tree->inode(id)};
      int64_t climb = file.inode.link.climb;
      bool guards = false;
      for (const auto& [inner, inner_id] : beneath(path)) {
        const auto depth = std::count(inner.begin() + std::ssize(path), inner.end(), '/');
        climb = std::max<int64_t>(climb, tree->inode(inner_id).link.climb - depth);
        guards |= tree->entry(name_of(inner).parent, name_of(inner).name).value().guarded;
      }
      ASSERT_EQ(tree->climb(file), climb) << path;
      ASSERT_EQ(file.inode.guards > 0, guards) << path;
      const std::vector<Name> names = tree->names(file);
      ASSERT_EQ(names.size(), file.inode.names) << path;
      for (const Name& name : names) ASSERT_EQ(model.at(path_of(*tree, name)), id);
    }
  }

  static std::string describe(const Tree& tree, InodeId id) {
    return encode(tree.inode(id).mode, tree.inode(id).link, read(tree, id));
  }

  void expect_true_diff(const Snapshot& older, const Snapshot& newer) {
    const Tree before(store.blobs(), older);
    const Tree after(store.blobs(), newer);
    std::map<std::string, std::array<std::string, 2>> sides;
    for (const auto& [path, id] : paths_in(before)) sides[path][0] = describe(before, id);
    for (const auto& [path, id] : paths_in(after)) sides[path][1] = describe(after, id);
    std::set<std::string> expected;
    for (const auto& [path, side] : sides) {
      if (side[0] != side[1]) expected.insert(path);
    }
    std::set<std::string> found;
    diff(before, after, [&](const Difference& at) { return !at.matters() || found.insert(at.path).second; });
    EXPECT_EQ(found, expected);
  }

  Paths model{{"/n0", make(InodeId::root, "n0")}};
  int serial = 0;
};

TEST_F(Names, MatchAMapOfPathsThroughCheckpointsRollbacksAndReplays) {
  commit();
  for (int step = 0; step < 2000; ++step) {
    const Paths before = model;
    do change();
    while (dice.one_in(3));
    if (dice.one_in(8)) {
      tree->rollback();
      model = before;
    } else {
      commit();
    }
    upset();
    if (step % 20 != 0) continue;
    ASSERT_EQ(paths_in(*tree), model) << step;
    ASSERT_NO_FATAL_FAILURE(expect_true_summaries());
  }
  EXPECT_EQ(problems(), std::vector<std::string>{});
}

TEST_F(Names, DiffFindsWhatComparingEveryPathFinds) {
  std::vector<Snapshot> snapshots;
  for (int round = 0; round < 40; ++round) {
    for (uint64_t left = dice.below(40); left > 0; --left) change();
    commit();
    snapshots.push_back(checkpoint());
    expect_true_diff(dice.pick(snapshots), snapshots.back());
    expect_true_diff(snapshots.back(), dice.pick(snapshots));
  }
}

// Long names make for few children a node, so that a few thousand files give three levels.
TEST_F(Names, ATallTreeStaysRightAsItGrowsChangesAndShrinks) {
  const auto level_of_root = [&] { return decode<unsigned>(store.blobs()->get(stored.snapshot.root)); };
  const auto grow = [&](int count) {
    for (; count > 0; --count) {
      add(fmt::format("/{:x>250}", dice.below(UINT64_MAX)), tree->add({.mode = S_IFREG}));
    }
  };
  const auto shrink = [&](size_t count) {
    for (auto next = model.find(dice.pick(model).first); count > 0 && next != model.end(); --count) {
      const auto [path, id] = *next++;
      take(path);
      tree->destroy(id);
    }
  };
  const auto settle = [&] {
    commit();
    const Snapshot before = stored.snapshot;
    expect_true_diff(before, checkpoint());
    EXPECT_TRUE(paths_in(*tree) == model);
  };
  grow(4000);
  commit();
  checkpoint();
  ASSERT_GE(level_of_root(), 2);

  const uint64_t whole = store.blobs()->stored_bytes();
  grow(1);
  settle();
  EXPECT_LT(store.blobs()->stored_bytes() - whole, whole / 5);
  while (model.size() > 1000) {
    shrink(dice.below(1500));
    grow(20);
    settle();
  }
  collect();
  EXPECT_EQ(problems(), std::vector<std::string>{});
  while (!model.empty()) shrink(1000);
  settle();
  EXPECT_EQ(level_of_root(), 0);
  EXPECT_EQ(tree->usage(), Usage{});
}

}  // namespace
}  // namespace wardfs::tree
