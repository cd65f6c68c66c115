#include "wardfs/policy/suggest.h"

#include <random>

#include <fmt/core.h>
#include <gmock/gmock.h>

#include "verdict.h"

namespace wardfs::policy {
namespace {

TEST(Suggester, ConfinesChangesToWhereTheyHappenedAndKeepsRefusals) {
  Suggester suggester;
  suggester.note("/", Use::changed);
  suggester.note("/src/main.c", Use::changed);
  suggester.note("/NOTES.md", Use::changed);
  suggester.note("/src/api.h", Use::read);
  suggester.note("/src/api.h", Use::refused);
  suggester.note("/.env", Use::refused);
  suggester.note_outside_target("/usr/bin/python3");
  suggester.note_peak(300 << 20U, 12'000);
  const Policy policy = parse(suggester.draft(), "draft");
  EXPECT_EQ(verdict(policy, "/src/other.c"), Access::read_write);
  EXPECT_EQ(verdict(policy, "/NOTES.md"), Access::read_write);
  EXPECT_EQ(verdict(policy, "/src/api.h"), Access::read_only);
  EXPECT_EQ(verdict(policy, "/docs/a.md"), Access::read_only);
  EXPECT_EQ(verdict(policy, "/.env"), Access::deny);
  EXPECT_THAT(policy.allow_targets, testing::ElementsAre("/usr/bin/python3"));
  EXPECT_EQ(policy.quota.bytes, 1U << 30U);
  EXPECT_EQ(policy.quota.inodes, 40'000);
}

TEST(Suggester, AnEmptyLogGivesAReadOnlyPolicy) {
  EXPECT_EQ(verdict(parse(Suggester().draft(), "draft"), "/a"), Access::read_only);
}

TEST(Suggester, ABigLogGivesAShortDraft) {
  Suggester suggester;
  for (int file = 0; file < 20'000; ++file) {
    suggester.note(fmt::format("/build/{}/a.o", file), Use::changed);
    suggester.note(fmt::format("/keys/{}", file), Use::refused);
  }
  const std::string draft = suggester.draft();
  EXPECT_LT(draft.size(), 2000);
  EXPECT_EQ(verdict(parse(draft, "draft"), "/build/new/b.o"), Access::read_write);
  EXPECT_EQ(verdict(parse(draft, "draft"), "/src/a.c"), Access::read_only);
}

TEST(Suggester, TheSameWorkSucceedsWhateverTheNames) {
  const std::vector<std::string> pieces{
      "a",     "a",  "b",  "*", "[",    "!",      "#",      " ",  "'", "\"", "\\",
      "{a,b}", ", ", "\n", "é", "\xff", "\ufeff", "\u0085", ": ", "~", "?",  std::string(120, 'x')};
  std::mt19937 random(1);
  for (size_t round = 0; round < 60; ++round) {
    Suggester suggester;
    std::vector<std::pair<std::string, Use>> log;
    for (size_t left = round * 3; left > 0; --left) {
      std::string path;
      for (size_t depth = random() % 4 + 1; depth > 0; --depth) {
        path += "/" + pieces[random() % pieces.size()] +
                (random() % 3 == 0 ? pieces[random() % pieces.size()] : "");
      }
      suggester.note(path, log.emplace_back(path, static_cast<Use>(random() % 3)).second);
      suggester.note_outside_target(path);
    }
    suggester.note_peak(uint64_t{1} << round, uint64_t{1} << round);
    const Policy policy = parse(suggester.draft(), "draft");
    EXPECT_GT(std::min(policy.quota.bytes, policy.quota.inodes), uint64_t{1} << round);
    for (const auto& [path, use] : log) {
      ASSERT_TRUE(allows_target(policy, path)) << path;
      if (use == Use::refused) continue;
      ASSERT_LE(verdict(policy, path), use == Use::read ? Access::read_only : Access::read_write) << path;
    }
  }
}

}  // namespace
}  // namespace wardfs::policy
