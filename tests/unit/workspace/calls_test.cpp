#include <deque>

#include "fixture.h"
#include "wardfs/base/path.h"

namespace wardfs::workspace {
namespace {

using Calls = WorkspaceFixture;

TEST_F(Calls, ARepeatedTicketGetsItsFirstAnswerAfterReopening) {
  const Call creating{&caller, {.unique = 10, .slot = 0}};
  const Call refused{&caller, {.unique = 12, .slot = 1}};
  const auto create = [&] {
    return *session->create(creating, {kRoot, "f"}, S_IFREG, audit::OpenAccess::write);
  };
  const Opened first = create();
  EXPECT_EQ(verdict(session->unlink(refused, {kRoot, "g"})), "ENOENT");
  save({kRoot, "g"}, "kept");
  const uint64_t records = session->status().audit_records;
  for (int round = 0; round < 2; ++round) {
    reopen();
    EXPECT_EQ(encode(create()), encode(first));
    EXPECT_EQ(verdict(session->unlink(refused, {kRoot, "g"})), "ENOENT");
    EXPECT_EQ(session->status().audit_records, records);
    session->checkpoint();
  }
  EXPECT_TRUE(session->write(call, first.handle, {.data = "still open"}));
  EXPECT_EQ(load({kRoot, "g"}), "kept");
  expect_sound();
}

TEST_F(Calls, ClosingTheRootDoesNotTakeItForAnUnlinkedDirectory) {
  close(*session->opendir(call, kRoot));
  session->forget(kRoot);
  EXPECT_TRUE(session->getattr(call, kRoot));
}

TEST_F(Calls, TheCallThatWouldPassAQuotaFailsAndLeavesNothing) {
  set_policy("quota: {bytes: 100, inodes: 2}");
  const HandleId handle = open(save({kRoot, "f"}, std::string(98, 'x')));
  EXPECT_EQ(verdict(session->write(call, handle, {97, "1234"})), "EDQUOT quota-bytes");
  EXPECT_EQ(rename({kRoot, "f"}, {kRoot, "fff"}), "EDQUOT quota-bytes");
  mkdir({kRoot, "d"});
  EXPECT_EQ(verdict(symlink({kRoot, "l"}, "f")), "EDQUOT quota-inodes");
  EXPECT_EQ(load({kRoot, "f"}), std::string(98, 'x'));
  unlink({kRoot, "f"});
  reopen();
  EXPECT_EQ(session->status().usage, (tree::Usage{99, 2}));
  close(handle);
  EXPECT_EQ(session->status().usage, (tree::Usage{1, 1}));
  expect_sound();
}

TEST_F(Calls, NoNameOrMoveGetsRoundAPathRule) {
  const InodeId outer = mkdir({kRoot, "outer"});
  const InodeId secret = save({mkdir({outer, "inner"}), "secret"}, "s");
  ASSERT_TRUE(session->link(call, secret, {kRoot, "alias"}));
  const InodeId staging = mkdir({kRoot, "staging"});
  save({staging, "job"}, "j");
  set_policy("rules: [{name: r, paths: [/outer/inner/secret, /ci/job], access: deny}]");
  EXPECT_EQ(verdict(session->open(call, find({kRoot, "alias"}), {})), "EACCES r");
  EXPECT_EQ(verdict(session->link(call, secret, {kRoot, "other"})), "EACCES r");
  EXPECT_EQ(rename({kRoot, "outer"}, {kRoot, "moved"}), "EACCES r");
  EXPECT_EQ(rename({kRoot, "staging"}, {kRoot, "ci"}), "EACCES r");
  EXPECT_EQ(rename({staging, "job"}, {kRoot, "alias"}), "EACCES r");
  EXPECT_EQ(rename({kRoot, "staging"}, {kRoot, "moved"}), "ok");
}

TEST_F(Calls, ASymlinkCannotStandInForADirectoryThatARuleLooksInto) {
  set_policy(R"(rules: [{name: free, paths: [node_modules/], access: read-write},
                        {name: env, paths: [.env], access: hidden},
                        {name: hooks, paths: ["**/.git/hooks/*"], access: read-only},
                        {name: ci, paths: [/.github/workflows], access: read-only}])");
  const InodeId staging = mkdir({kRoot, "staging"});
  const InodeId link = symlink({staging, "hooks"}, "planted")->id;
  EXPECT_EQ(verdict(symlink({kRoot, ".github"}, "planted")), "EACCES ci");
  EXPECT_EQ(verdict(session->link(call, link, {kRoot, ".github"})), "EACCES ci");
  EXPECT_EQ(rename({staging, "hooks"}, {kRoot, ".github"}), "EACCES ci");
  EXPECT_EQ(rename({kRoot, "staging"}, {kRoot, ".git"}), "EACCES hooks");
  EXPECT_EQ(verdict(symlink({mkdir({kRoot, ".git"}), "hooks"}, "../planted")), "EACCES hooks");
  EXPECT_EQ(verdict(symlink({staging, ".github"}, "planted")), "ok");
  EXPECT_EQ(verdict(symlink({staging, "node_modules"}, "planted")), "ok");
  EXPECT_EQ(verdict(symlink({mkdir({kRoot, "node_modules"}), ".git"}, "planted")), "ok");
}

TEST_F(Calls, AnAppendOnlyFileOnlyGrows) {
  const InodeId id = save({kRoot, "log"}, "one");
  set_policy("rules: [{name: r, paths: [log], access: append-only}]");
  const HandleId handle = open(id);
  EXPECT_EQ(verdict(session->write(call, handle, {3, "two"})), "ok");
  EXPECT_EQ(verdict(session->write(call, handle, {5, "xx"})), "EACCES r");
  EXPECT_EQ(verdict(session->setattr(call, id, {.size = 0})), "EACCES r");
  EXPECT_EQ(verdict(session->fallocate(call, handle, {0, 1, true, true})), "EACCES r");
  EXPECT_EQ(verdict(session->unlink(call, {kRoot, "log"})), "EACCES r");
  EXPECT_EQ(load({kRoot, "log"}), "onetwo");
}

class Symlinks : public WorkspaceFixture {
 protected:
  struct Node {
    InodeId id{};
    std::string target;  // Empty for a directory.
  };

  void survey(const std::string& path, InodeId id) {
    nodes[path] = {id};
    std::map<std::string, Attributes> listed;
    ASSERT_TRUE(session->readdir(call, id, 2, [&](std::string_view name, uint64_t, const Attributes& entry) {
      return listed.emplace(path + "/" + std::string(name), entry).second;
    }));
    for (const auto& [inner, entry] : listed) {
      if (S_ISDIR(entry.mode)) {
        survey(inner, entry.id);
      } else {
        nodes[inner] = {entry.id, *session->readlink(call, entry.id)};
      }
    }
  }

  // Resolves a path as the kernel does, but takes missing names as directories.
  [[nodiscard]] bool escapes(std::string_view path) const {
    std::deque<std::string_view> ahead;
    const auto follow = [&](std::string_view text) {
      const std::vector<std::string_view> names = components(text);
      ahead.insert(ahead.begin(), names.begin(), names.end());
    };
    follow(path);
    std::string here;
    for (int followed = 0; !ahead.empty() && followed < 40;) {
      const std::string name(ahead.front());
      ahead.pop_front();
      const auto node = nodes.find(here + "/" + name);
      if (name == "..") {
        if (here.empty()) return true;
        here.resize(here.rfind('/'));
      } else if (node == nodes.end() || node->second.target.empty()) {
        here += "/" + name;
      } else {
        if (node->second.target.starts_with('/')) return true;
        follow(node->second.target);
        ++followed;
      }
    }
    return false;
  }

  At place() {
    static constexpr std::array kNames{"a", "b", "c"};
    const Node* node = nullptr;
    do node = &dice.pick(nodes).second;
    while (!node->target.empty());
    return {node->id, dice.pick(kNames)};
  }

  std::string change() {
    static constexpr std::array kParts{"a/", "b/", "c/", "./", "../", "../", "../"};
    const At at = place();
    const uint64_t kind = dice.below(7);
    if (kind == 0 && nodes.size() < 25) return verdict(session->make(call, at, {.mode = S_IFDIR}));
    if (kind == 1) return verdict(session->unlink(call, at));
    if (kind == 2 && nodes.size() < 40) return verdict(session->link(call, dice.pick(nodes).second.id, at));
    if (kind < 5 || nodes.size() >= 40) {
      return verdict(
          session->rename(call, at, place(), kind == 3 ? RenameMode::exchange : RenameMode::replace));
    }
    std::string target = dice.one_in(6) ? "/workspace/" : "";
    for (uint64_t left = 1 + dice.below(4); left > 0; --left) target += dice.pick(kParts);
    return verdict(symlink(at, target));
  }

  std::map<std::string, Node> nodes{{"", {kRoot}}};
};

TEST_F(Symlinks, NoSequenceOfCallsMakesOneLeadOutOfTheRoot) {
  std::map<std::string, int> outcomes;
  for (int step = 0; step < 3000; ++step) {
    const std::string outcome = change();
    ++outcomes[outcome];
    if (outcome != "ok") continue;
    nodes.clear();
    survey("", kRoot);
    for (const auto& [path, node] : nodes) ASSERT_FALSE(escapes(path)) << path << " -> " << node.target;
  }
  EXPECT_GT(outcomes["ok"], 300);
  EXPECT_GT(outcomes["EPERM symlink-escape"], 50);
  expect_sound();
}

}  // namespace
}  // namespace wardfs::workspace
