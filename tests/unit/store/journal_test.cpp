#include "wardfs/store/journal.h"

#include <fcntl.h>

#include <gmock/gmock.h>

#include "support/dice.h"
#include "support/refusal.h"
#include "support/temporary_directory.h"

namespace wardfs::store {
namespace {

using Entries = std::vector<std::string>;
using OnDamage = Journal::OnDamage;
using testing::HasSubstr;

class JournalTest : public testing::Test {
 protected:
  Entries reopen(OnDamage on_damage = OnDamage::refuse, uint64_t first = 0) {
    Entries seen;
    journal = std::make_unique<Journal>(directory.path(), 7, sealer, room);
    journal->replay(first, on_damage, [&](std::string_view entry) { seen.emplace_back(entry); });
    return seen;
  }

  // Starts afresh with entries among data, and notes where each entry ends.
  void fill(size_t count) {
    Journal::remove(directory.path(), 7);
    written = reopen();
    ends.clear();
    while (written.size() < count) {
      if (dice.one_in(3)) journal->append_data(dice.bytes(dice.below(200)), Need::ordinary);
      journal->append_entry(written.emplace_back(dice.bytes(1 + dice.below(60))), Need::ordinary);
      ends.push_back(end());
    }
  }

  [[nodiscard]] uint32_t end() const { return static_cast<uint32_t>(journal->position()); }
  [[nodiscard]] Entries written_before(uint64_t offset) const {
    return {written.begin(),
            written.begin() + (std::upper_bound(ends.begin(), ends.end(), offset) - ends.begin())};
  }
  [[nodiscard]] std::filesystem::path file(int number = 0) const {
    return directory.path() / fmt::format("{:016x}-{:x}", 7, number);
  }
  void flip(uint64_t offset) const {
    const Fd fd = Fd::open(file(), O_RDWR);
    std::string byte(1, '\0');
    read_fully_at(fd.get(), byte, offset);
    byte[0] ^= 1;
    write_fully_at(fd.get(), byte, offset);
  }

  test::TemporaryDirectory directory;
  test::Dice dice{1};
  Sealer sealer{Key::random()};
  Room room{directory.path() / "reserve"};
  std::unique_ptr<Journal> journal;
  Entries written;
  std::vector<uint32_t> ends;
};

TEST_F(JournalTest, EntriesAndDataSurviveReopeningAcrossFiles) {
  std::map<Journal::Position, std::string> data;
  for (int round = 0; round < 4; ++round) {
    ASSERT_EQ(reopen(), written);
    for (int i = 0; i < 30; ++i) {
      const std::string bytes = dice.bytes(dice.below(30'000));
      data[journal->append_data(bytes, Need::ordinary)] = bytes;
      journal->append_entry(written.emplace_back(dice.bytes(dice.below(6000))), Need::ordinary);
      if (dice.one_in(15)) journal->rotate();
      if (dice.one_in(15)) journal->sync_and_mark();
    }
  }
  ASSERT_EQ(reopen(), written);
  for (const auto& [position, bytes] : data) {
    std::string read(bytes.size(), '\0');
    journal->data_at(position).read(read);
    EXPECT_EQ(read, bytes);
  }
}

TEST_F(JournalTest, ATornTailIsDroppedAndAppendingGoesOnAfterIt) {
  for (int round = 0; round < 60; ++round) {
    fill(20);
    const uint64_t offset = 36 + dice.below(end() - 36);
    journal.reset();
    dice.one_in(2) ? std::filesystem::resize_file(file(), offset) : flip(offset);
    Entries expected = written_before(offset);
    ASSERT_EQ(reopen(), expected) << offset;
    journal->append_entry(expected.emplace_back("later"), Need::ordinary);
    ASSERT_EQ(reopen(), expected) << offset;
  }
}

TEST_F(JournalTest, NoFlippedBitInWhatWasSyncedLosesAnEntrySilently) {
  fill(8);
  journal->sync_and_mark();
  for (uint32_t offset = 0; offset < ends.back(); ++offset) {
    flip(offset);
    const std::string outcome = test::refusal_of([&] { EXPECT_EQ(reopen(), written) << offset; });
    ASSERT_THAT(outcome, testing::AnyOf("accepted", HasSubstr("is damaged at byte")));
    flip(offset);
  }
}

TEST_F(JournalTest, CuttingKeepsWhatCameBeforeTheDamage) {
  fill(20);
  journal->sync_and_mark();
  flip(ends[10] - 1);
  EXPECT_THAT(test::refusal_of([&] { reopen(); }), HasSubstr("check --repair"));
  EXPECT_EQ(reopen(OnDamage::cut), written_before(ends[9]));
}

TEST_F(JournalTest, DamagedDataCostsOnlyItself) {
  reopen();
  const Journal::Position position = journal->append_data("some data", Need::ordinary);
  journal->append_entry("entry", Need::ordinary);
  journal->sync_and_mark();
  flip(static_cast<uint32_t>(position) + 6);
  EXPECT_EQ(reopen(), Entries{"entry"});
  std::string read(9, '\0');
  EXPECT_THROW(journal->data_at(position).read(read), Damage);
}

TEST_F(JournalTest, AMissingFileIsNoticedUnlessItWasDiscarded) {
  fill(3);
  const uint64_t second = journal->rotate();
  journal->append_entry("later", Need::ordinary);
  journal->sync_and_mark();
  std::filesystem::remove(file());
  EXPECT_THAT(test::refusal_of([&] { reopen(); }), HasSubstr("damaged"));
  EXPECT_EQ(reopen(OnDamage::refuse, second), Entries{"later"});
}

TEST_F(JournalTest, AFileThatTakesAnothersPlaceHasANewKey) {
  std::set<std::string> frames;
  for (int round = 0; round < 2; ++round) {
    fill(0);
    journal->append_entry("plain words", Need::ordinary);
    const std::string stored = read_file(file(), size_t{1} << 20U);
    EXPECT_EQ(stored.find("plain words"), std::string::npos);
    frames.insert(stored.substr(end() - Cipher::kTagSize - 11, 11));
  }
  EXPECT_EQ(frames.size(), 2);
}

}  // namespace
}  // namespace wardfs::store
