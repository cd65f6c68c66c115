#include "wardfs/policy/symlink.h"

#include <gtest/gtest.h>

namespace wardfs::policy {
namespace {

// Types a target in /a, of a tree that holds /a/b and the links /a/up -> .., /a/loop -> loop and /a/out ->
// /usr.
std::string stored_form(std::string_view typed) {
  const auto child = [](uint64_t directory, std::string_view name) -> Terrain::Step {
    if (directory == 1) return {name == "a" ? 2U : 0U};
    if (directory != 2) return {};
    if (name == "up") return {.link = Target{"..", 1}};
    if (name == "loop") return {.link = Target{"loop"}};
    if (name == "out") return {.link = Target{"/usr"}};
    return {name == "b" ? 3U : 0U};
  };
  const std::vector<std::string> anchors{"/workspace", "/workspace/mnt", ""};
  const Terrain terrain{1, child, [](uint64_t directory) { return directory - 1; }, anchors};
  const std::optional<Target> target = contain({.allow_targets = {"/usr/bin/*"}}, terrain, 2, 1, typed);
  if (!target) return "refused";
  return target->anchored ? "anchored " + render_anchored(target->text, 1) : target->text;
}

TEST(Symlink, ATargetThatClimbsOnlyAtItsStartIsKeptAsTyped) {
  for (const char* typed : {"b", "./b/", "..", "./../a//missing", "out/bin", "..."})
    EXPECT_EQ(stored_form(typed), typed);
}

TEST(Symlink, LaterClimbsAreResolvedAgainstTheTree) {
  EXPECT_EQ(stored_form("b/../c"), "c");
  EXPECT_EQ(stored_form("missing/.."), ".");
  EXPECT_EQ(stored_form("up/a/b/../c"), "../a/c");
}

TEST(Symlink, NoWayOutOfTheRootIsAccepted) {
  for (const char* typed :
       {"../..", "b/../../..", "up/..", "out/..", "loop/..", "../../workspace/a", "/", "/etc",
        "/workspace/..", "/workspace/a/up/..", "/workspace2", "/usr/bin/../../etc"}) {
    EXPECT_EQ(stored_form(typed), "refused") << typed;
  }
}

TEST(Symlink, AnAbsoluteTargetIsAnchoredOrListed) {
  EXPECT_EQ(stored_form("/workspace"), "anchored ..");
  EXPECT_EQ(stored_form("//workspace/./a/b"), "anchored ../a/b");
  EXPECT_EQ(stored_form("/workspace/mnt/a"), "anchored ../a");
  EXPECT_EQ(stored_form("/usr/lib/../bin/python3"), "/usr/bin/python3");
}

}  // namespace
}  // namespace wardfs::policy
