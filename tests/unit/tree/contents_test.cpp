#include "fixture.h"

namespace wardfs::tree {
namespace {

class Contents : public TreeFixture {
 protected:
  // Mostly at or near the edge of a chunk.
  uint64_t place() {
    const std::array<uint64_t, 6> within{0, 0, 1, dice.below(50), kChunkSize - 1, dice.below(kChunkSize)};
    return dice.below(3) * kChunkSize + dice.pick(within);
  }

  void change(InodeId id, std::string& bytes, InodeId other, const std::string& other_bytes) {
    const uint64_t offset = place();
    const uint64_t size = 1 + (dice.one_in(2) ? dice.below(50) : std::max<uint64_t>(place(), 1) - 1);
    const auto overwrite = [&](std::string_view data) {
      bytes.resize(std::max<uint64_t>(bytes.size(), offset + data.size()));
      bytes.replace(offset, data.size(), data);
    };
    if (const uint64_t kind = dice.below(6); kind < 2) {
      const std::string data(size, static_cast<char>(dice.below(256)));
      write(id, offset, data);
      overwrite(data);
    } else if (kind == 2) {
      tree->resize(id, offset);
      bytes.resize(offset);
    } else if (kind == 3 && offset < bytes.size()) {
      const std::string zeros(std::min(size, bytes.size() - offset), '\0');
      tree->punch(id, offset, zeros.size());
      overwrite(zeros);
    } else if (const uint64_t from = dice.one_in(2) ? offset : place(); from < other_bytes.size()) {
      const std::string data = other_bytes.substr(from, dice.one_in(2) ? size : std::string::npos);
      EXPECT_EQ(tree->clone(*tree, {other, from, data.size()}, id, offset), data.size());
      overwrite(data);
      tree->resize(id, bytes.size());
    }
  }

  const InodeId a = make(InodeId::root, "a");
  const InodeId b = make(InodeId::root, "b");
};

TEST_F(Contents, MatchPlainStringsThroughCheckpointsRollbacksReplaysAndCollections) {
  commit();
  std::map<InodeId, std::string> model{{a, ""}, {b, ""}};
  for (int step = 0; step < 2500; ++step) {
    const auto [id, other] = dice.one_in(2) ? std::pair(a, b) : std::pair(b, a);
    std::string bytes = model[id];
    do change(id, bytes, other, model[other]);
    while (dice.one_in(3));
    if (dice.one_in(8)) {
      tree->rollback();
    } else {
      commit();
      model[id] = bytes;
    }
    upset();
    if (dice.one_in(100)) collect();
    ASSERT_TRUE(read(*tree, id) == model[id]) << step;
    const uint64_t offset = std::min<uint64_t>(place(), model[other].size());
    const uint64_t size = place();
    ASSERT_TRUE(read(*tree, other, offset, size) == model[other].substr(offset, size)) << step;
    ASSERT_EQ(tree->usage(), (Usage{model[a].size() + model[b].size() + 2, 2}));
  }
  EXPECT_EQ(problems(), std::vector<std::string>{});
}

TEST_F(Contents, OverlappingOverwritesDoNotPileUp) {
  std::string model(kChunkSize, 'x');
  write(a, 0, model);
  for (int step = 0; step < 2000; ++step) {
    const uint64_t offset = dice.below(kChunkSize - 5000);
    const std::string data(1 + dice.below(5000), static_cast<char>(dice.below(3)));
    write(a, offset, data);
    model.replace(offset, data.size(), data);
    commit();
    if (step == 500) freeze();
    if (step == 1000) rebase();
  }
  EXPECT_TRUE(read(*tree, a) == model);
  // Destroying the file erases each of its items.
  std::string redo;
  Encoder out(redo);
  tree->destroy(a);
  tree->redo(out);
  EXPECT_LT(redo.size(), 2000);
}

TEST_F(Contents, AWriteJustAfterAPunchLiesOverIt) {
  write(a, 0, "abcdef");
  tree->punch(a, 2, 2);
  write(a, 1, "XY");
  EXPECT_EQ(read(*tree, a), std::string("aXY\0ef", 6));
}

TEST_F(Contents, ACloneOutlivesTheCheckpointThatReplacesItsSource) {
  write(a, 0, "start");
  commit();
  checkpoint();
  write(a, 1000, "end");
  commit();
  freeze();
  tree->resize(b, tree->clone(*tree, {a, 0, 5}, b, 0));
  commit();
  rebase();
  collect();
  EXPECT_EQ(read(*tree, b), "start");
}

TEST_F(Contents, CloningAHugeSparseFileMovesNoData) {
  write(a, kLargestFile - 3, "end");
  commit();
  checkpoint();
  EXPECT_EQ(tree->clone(*tree, {a, 0, kLargestFile}, b, 0), kLargestFile);
  tree->resize(b, kLargestFile);
  EXPECT_EQ(journal->recent_bytes(), 0);
  EXPECT_EQ(read(*tree, b, kLargestFile - 3), "end");
  EXPECT_EQ(tree->next_data(b, 0), kLargestFile - kChunkSize);
  EXPECT_EQ(tree->next_hole(b, kLargestFile - 3), kLargestFile);
}

TEST_F(Contents, CheckNamesTheFileWhoseChunkIsMissing) {
  write(a, 0, "lost");
  commit();
  checkpoint();
  store.blobs()->collect(
      store::Blobs::Effort::thorough, [] {}, [&](store::LiveBlobs& live) { live.add(stored.snapshot.root); });
  EXPECT_THROW(std::ignore = read(*tree, a), store::Damage);
  EXPECT_EQ(problems(), std::vector<std::string>{"/a: some of its contents are missing or damaged"});
}

}  // namespace
}  // namespace wardfs::tree
