#include <unistd.h>

#include "fixture.h"

namespace wardfs::confine {

TEST_P(Confined, TheCommandStartsInTheWorkspaceWhichIsAlsoAtItsSourcePath) {
  put(home / "project/file", "the host's");
  sandbox.aliases = {home / "project"};
  EXPECT_EQ(shell("pwd; echo mine >file; cat ~/project/file").out, "/workspace\nmine\n");
  EXPECT_EQ(text_of(sandbox.workspace / "file"), "mine\n");
  EXPECT_EQ(text_of(home / "project/file"), "the host's");
}

TEST_P(Confined, ASourcePathNeverCoversTheSystemOrTheHome) {
  sandbox.aliases = {"/", "/usr", "/etc", "/workspace/x", home, top};
  EXPECT_EQ(shell("touch ~/mine && ls -A").out, "");
  EXPECT_TRUE(exists(sandbox.home / "mine"));
}

TEST_P(Confined, TheHomeLastsAndIsNotTheUsers) {
  put(home / "diary", "private");
  EXPECT_EQ(shell("ls -A ~; echo login >~/token").out, "");
  EXPECT_EQ(shell("cat ~/token").out, "login\n");
  EXPECT_FALSE(exists(home / "token"));
}

TEST_P(Confined, AHomeReachedThroughASymlinkKeepsItsName) {
  link(top / "other", "home");
  variables["HOME"] = top / "other";
  EXPECT_EQ(shell("touch ~/mine && echo ~").out, (top / "other").native() + "\n");
  EXPECT_TRUE(exists(sandbox.home / "mine"));
}

TEST_P(Confined, AnAccountWithoutAHomeGetsOne) {
  variables["HOME"] = "/";
  EXPECT_EQ(shell("touch ~/mine").status, 0);
  EXPECT_TRUE(exists(sandbox.home / "mine"));
}

TEST_P(Confined, TheSystemIsReadOnlyAndTmpIsPrivate) {
  const Outcome outcome = shell(R"(
    for place in / /usr /usr/bin /etc /etc/passwd /etc/alternatives /proc/sys/kernel/core_pattern; do
      test -w $place && echo $place
    done
    ls -A /tmp/*/; touch /tmp/mine /var/tmp/mine /dev/shm/mine)");
  EXPECT_EQ(outcome.out, "home\n");
  EXPECT_EQ(outcome.status, 0) << outcome.err;
}

TEST_P(Confined, TheCommandHasNoCapabilitiesAndCannotGainAny) {
  EXPECT_EQ(shell("grep -E '^(Cap|NoNewPrivs)' /proc/self/status | cut -f2 | uniq").out,
            "0000000000000000\n1\n");
}

TEST_P(Confined, AReadOnlyShareCannotBeRemountedOrUnmounted) {
  put(top / "data/file", "kept");
  sandbox.shares = {{top / "data"}};
  sandbox.variables = {"D=" + (top / "data").native()};
  put(sandbox.workspace / "try",
      "#!/bin/sh\nmount -o remount,bind,rw $D; umount $D; echo changed >$D/file\n");
  EXPECT_EQ(shell("./try; unshare -Urm ./try; cat $D/file").out, "kept");
}

TEST_P(Confined, EtcHasWhatProgramsNeedAndNoCredentials) {
  const Outcome outcome = shell(R"(
    ls -d /etc/shadow /etc/ssh /etc/ssl/private /etc/sudoers /etc/npmrc /etc/environment /etc/machine-id
    id -un >/dev/null && getent hosts localhost >/dev/null && awk 'BEGIN { print "ok" }')");
  EXPECT_EQ(outcome.out, "ok\n") << outcome.err;
}

TEST_P(Confined, SharingEtcStillHidesItsCredentials) {
  sandbox.shares = {{"/etc"}};
  const Outcome outcome = shell("wc -c </etc/shadow; test -e /etc/shells");
  EXPECT_EQ(outcome.out, "0\n");
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  sandbox.shares = {{"/etc/shadow"}};
  EXPECT_THAT(shell("true").err, HasSubstr("cannot share /etc/shadow: it holds credentials"));
}

TEST_P(Confined, AShareIsAtTheSamePlaceAndReadOnlyUnlessMarked) {
  put(home / "notes/a", "a");
  put(home / "notes/out/b", "b");
  put(home / ".agent.json", "c");
  sandbox.shares = {{home / "notes/out", true}, {home / "notes"}, {home / ".agent.json", true}};
  EXPECT_EQ(shell("cd; for f in notes/a notes/out/b .agent.json; do cat $f; echo new >$f; done").out, "abc");
  EXPECT_EQ(text_of(home / "notes/a"), "a");
  EXPECT_EQ(text_of(home / "notes/out/b"), "new\n");
  EXPECT_EQ(text_of(home / ".agent.json"), "new\n");
}

TEST_P(Confined, HiddenPathsStayHiddenThroughParentsAndSymlinks) {
  put(top / "state/store/data", "SECRET");
  put(top / "state/keys/key", "SECRET");
  put(top / "state/plain", "plain");
  link(home / "state", top / "state");
  link(top / "key-link", "state/keys/key");
  sandbox.hidden = {home / "state/store", top / "key-link"};
  for (const bool writable : {false, true}) {
    sandbox.shares = {{home / "state", writable}};
    EXPECT_EQ(shell("cd ~/state; cat store/data keys/key plain; touch store/new; echo >keys/key").out,
              "plain");
  }
  EXPECT_FALSE(exists(top / "state/store/new"));
  EXPECT_EQ(text_of(top / "state/keys/key"), "SECRET");
}

TEST_P(Confined, AHiddenPathCannotBeMovedOutFromUnderItsCoverOrPlanted) {
  put(home / "a/b/key", "SECRET");
  sandbox.hidden = {home / "a/b/key", home / "c/config.yaml"};
  sandbox.shares = {{home, true}};
  EXPECT_EQ(shell("cd; mv a/b a/x; mv a y; ln a/b/key z; echo planted >c/config.yaml; touch done").status, 0);
  EXPECT_EQ(shell("grep -r SECRET ~").out, "");
  EXPECT_EQ(text_of(home / "a/b/key"), "SECRET");
  EXPECT_EQ(text_of(home / "c/config.yaml"), "");
}

TEST_P(Confined, AShareThatCannotBeGivenIsRefusedByName) {
  put(top / "store/inner/data", "SECRET");
  link(top / "innocent", "store/inner");
  put(top / "source/file", "");
  sandbox.hidden = {top / "store"};
  sandbox.aliases = {top / "source"};
  for (const path& share :
       {top / "store", top / "innocent", top / "absent", top / "source", path("/"), path("/proc")}) {
    sandbox.shares = {{share}};
    const Outcome outcome = shell("true");
    EXPECT_EQ(outcome.status, kThrew);
    EXPECT_THAT(outcome.err, HasSubstr("cannot share " + share.native() + ": "));
  }
}

TEST_P(Confined, ASymlinkLeftInTheHomeDoesNotRedirectAShare) {
  put(home / ".config/agent/settings", "shared");
  link(sandbox.home / ".config", "/workspace");
  sandbox.shares = {{home / ".config/agent"}};
  EXPECT_EQ(shell("cat ~/.config/agent/settings; ls /workspace").out, "shared");
}

TEST_P(Confined, TheSessionsOwnFileIsNotRemovedToMakeRoomForAShare) {
  put(home / "notes/a", "");
  put(sandbox.home / "notes", "mine");
  sandbox.shares = {{home / "notes"}};
  EXPECT_THAT(shell("true").err, HasSubstr("the session's own 'notes' is in the way"));
  EXPECT_EQ(text_of(sandbox.home / "notes"), "mine");
}

TEST_P(Confined, OnlyHarmlessAndNamedVariablesGetIn) {
  variables.insert({{"TOKEN", "SECRET"}, {"LC_TOKEN", "SECRET"}, {"LANG", "C.UTF-8"}, {"EDITOR", "ed"}});
  sandbox.variables = {"EDITOR", "UNSET", "MODE=a=b c"};
  EXPECT_THAT(shell("env; cat /proc/*/environ /proc/*/cmdline").out, Not(HasSubstr("SECRET")));
  EXPECT_EQ(shell("echo $LANG $EDITOR ${UNSET-unset} $MODE").out, "C.UTF-8 ed unset a=b c\n");
  sandbox.variables = {"A B=SECRET"};
  EXPECT_EQ(shell("true").err, "'A B' is not the name of a variable; write VAR or VAR=value");
}

TEST_P(Confined, GitKnowsTheUsersIdentityAndNothingElseOfTheirs) {
  put(home / ".gitconfig",
      "[user]\nname = A \\\"B\\\" C\nemail = a@example.org\n[http]\nextraHeader = SECRET\n");
  EXPECT_EQ(shell("git config --list").out, "user.name=A \"B\" C\nuser.email=a@example.org\n");
}

TEST_P(Confined, TheNetworkIsTheHostsOnlyOnRequest) {
  const std::string hosts = std::filesystem::read_symlink("/proc/self/ns/net").native() + "\n";
  EXPECT_THAT(shell("readlink /proc/self/ns/net").out, testing::AllOf(HasSubstr("net:"), Not(hosts)));
  sandbox.network = Network::host;
  EXPECT_EQ(shell("readlink /proc/self/ns/net").out, hosts);
}

}  // namespace wardfs::confine
