#include "wardfs/store/blobs.h"

#include <atomic>
#include <thread>

#include <gtest/gtest.h>

#include "support/dice.h"
#include "support/temporary_directory.h"
#include "wardfs/store/store.h"

namespace wardfs::store {
namespace {

using Ids = std::vector<BlobId>;

class BlobsTest : public testing::Test {
 protected:
  Blobs& blobs() { return *store->blobs(); }

  static Ids put(Blobs& into, const std::vector<std::string>& contents) {
    Blobs::Writer writer(into);
    Ids ids;
    for (const std::string& plain : contents) ids.push_back(writer.put(plain));
    writer.flush();
    return ids;
  }

  // Enough to make a pack that is a table file of its own.
  std::vector<std::string> large_batch() {
    std::vector<std::string> contents(12);
    for (std::string& plain : contents) plain = dice.bytes(kSize);
    return contents;
  }

  uint64_t collect(
      const Ids& kept, const std::function<void()>& meanwhile = [] {}) {
    return blobs().collect(
        Blobs::Effort::thorough, [] {},
        [&](LiveBlobs& live) {
          for (const BlobId& id : kept) live.add(id);
          meanwhile();
        });
  }

  [[nodiscard]] std::vector<std::filesystem::path> pack_files() const {
    std::vector<std::filesystem::path> files;
    for (const auto& entry : std::filesystem::directory_iterator(directory.path() / "db")) {
      if (entry.path().extension() == ".sst" && entry.file_size() > 10 * kSize) files.push_back(entry);
    }
    return files;
  }

  void tamper(const std::function<void(std::string&)>& change) {
    store.reset();
    const std::filesystem::path file = pack_files().at(0);
    std::string bytes = read_file(file, SIZE_MAX / 2);
    change(bytes);
    write_file(file, bytes, IfExists::replace);
    store.emplace(directory.path(), key);
  }

  // The indexes of the blobs that give EIO. The others must be right.
  std::vector<size_t> unreadable(const Ids& ids, const std::vector<std::string>& contents) {
    std::vector<size_t> lost;
    for (size_t i = 0; i < ids.size(); ++i) {
      try {
        EXPECT_TRUE(blobs().get(ids[i]) == contents[i]) << i;
      } catch (const Damage&) {
        lost.push_back(i);
      }
    }
    return lost;
  }

  static constexpr size_t kSize = 100'000;
  test::TemporaryDirectory directory;
  test::Dice dice{2};
  Key key = Key::random();
  std::optional<Store> store{std::in_place, directory.path(), key};
};

TEST_F(BlobsTest, EqualContentsAreStoredOnceAndSurviveReopening) {
  const std::vector<std::string> contents{"", "a", std::string(kSize, 'x'), dice.bytes(kSize)};
  const Ids ids = put(blobs(), contents);
  const uint64_t stored = blobs().stored_bytes();
  store.emplace(directory.path(), key);
  EXPECT_EQ(put(blobs(), contents), ids);
  EXPECT_EQ(blobs().stored_bytes(), stored);
  EXPECT_TRUE(unreadable(ids, contents).empty());
  EXPECT_THROW(std::ignore = blobs().get(BlobId{}), Damage);
}

TEST_F(BlobsTest, DamageCostsOneBlobAndWritingItAgainHealsIt) {
  const auto contents = large_batch();
  const Ids ids = put(blobs(), contents);
  tamper([](std::string& pack) { pack[kSize * 5 / 2] ^= 1; });
  EXPECT_EQ(unreadable(ids, contents), std::vector<size_t>{2});
  put(blobs(), {contents[2]});
  collect(ids);
  EXPECT_TRUE(unreadable(ids, contents).empty());
}

TEST_F(BlobsTest, SwappedBlobsAreRefused) {
  const auto contents = large_batch();
  const Ids ids = put(blobs(), contents);
  // Each is a table block: lengths (5), key (24), the sealed blob, and the block's ending (13).
  tamper([](std::string& pack) {
    constexpr size_t kSealed = kSize + 33;
    std::swap_ranges(&pack[29], &pack[29 + kSealed], &pack[29 + kSealed + 13 + 29]);
  });
  EXPECT_EQ(unreadable(ids, contents), (std::vector<size_t>{0, 1}));
}

TEST_F(BlobsTest, ASecondCopyStandsInForADamagedFirst) {
  const auto contents = large_batch();
  Ids ids;
  {
    Blobs::Writer writer(blobs());
    for (const std::string& plain : contents) ids.push_back(writer.put_twice(plain));
    writer.flush();
  }
  EXPECT_EQ(collect(ids), 0);
  tamper([](std::string& pack) {
    for (size_t at = kSize / 2; at < 12 * kSize; at += kSize) pack[at] ^= 1;
  });
  EXPECT_TRUE(unreadable(ids, contents).empty());
}

TEST_F(BlobsTest, CollectionKeepsWhatIsLiveAndGivesTheRestBack) {
  const auto contents = large_batch();
  const Ids ids = put(blobs(), contents);
  put(blobs(), {"small and dead"});
  EXPECT_GT(collect({ids[0], ids[11]}), 10 * kSize);
  EXPECT_EQ(unreadable(ids, contents), (std::vector<size_t>{1, 2, 3, 4, 5, 6, 7, 8, 9, 10}));
  EXPECT_TRUE(pack_files().empty());
  collect({});
  EXPECT_EQ(blobs().stored_bytes(), 0);
}

TEST_F(BlobsTest, GarbageThatIsWrittenAgainDuringACollectionIsKept) {
  const Ids ids = put(blobs(), {"again", "again in scratch", "dead"});
  collect({}, [&] {
    put(blobs(), {"again"});
    put(*store->scratch_blobs(1), {"again in scratch"});
  });
  EXPECT_EQ(unreadable(ids, {"again", "again in scratch", "dead"}), std::vector<size_t>{2});
}

TEST_F(BlobsTest, CollectionRacingWithWritesOfTheSameContentsLosesNone) {
  std::mutex mutex;
  BlobId root{};
  std::atomic<bool> done = false;
  std::thread collector([&] {
    for (int round = 0; round < 30; ++round) {
      BlobId found{};
      const auto find_roots = [&] {
        const std::lock_guard lock(mutex);
        found = root;
      };
      blobs().collect(Blobs::Effort::thorough, find_roots, [&](LiveBlobs& live) { live.add(found); });
    }
    done = true;
  });
  while (!done) {
    const std::string plain = std::to_string(dice.below(4));
    {
      Blobs::Writer writer(blobs());
      writer.put(dice.bytes(8));
      const BlobId id = writer.put(plain);
      writer.flush();
      const std::lock_guard lock(mutex);
      root = id;
    }
    std::this_thread::sleep_for(std::chrono::microseconds(dice.below(500)));
    EXPECT_TRUE(unreadable({root}, {plain}).empty());
  }
  collector.join();
}

TEST_F(BlobsTest, ScratchBlobsSeeTheStoreAndLeaveNothingInIt) {
  const Ids shared = put(blobs(), {"shared"});
  const Ids own = put(*store->scratch_blobs(1), {"own"});
  EXPECT_EQ(store->scratch_blobs(1)->get(shared[0]), "shared");
  EXPECT_FALSE(blobs().lists(own[0]));
  store->remove_scratch_blobs(1);
  EXPECT_TRUE(store->unsettled_ids().empty());
}

TEST_F(BlobsTest, FreshScratchBlobsOpenWhileTheRemovedOnesAreStillHeld) {
  const std::shared_ptr<Blobs> held = store->scratch_blobs(1);
  const Ids old = put(*held, {"old"});
  store->remove_scratch_blobs(1);
  const Ids fresh = put(*store->scratch_blobs(1), {"fresh"});
  EXPECT_EQ(store->scratch_blobs(1)->get(fresh[0]), "fresh");
  EXPECT_FALSE(store->scratch_blobs(1)->lists(old[0]));
}

}  // namespace
}  // namespace wardfs::store
