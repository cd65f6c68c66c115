#include "fixture.h"

namespace wardfs::confine {

// Stands in for node or python: prints its own library, then runs the script.
constexpr const char* kInterpreter =
    "#!/bin/sh\ncat \"$(dirname \"$(readlink -f \"$0\")\")/../lib/core\"\n. \"$1\"\n";

TEST_P(Confined, AnAgentUnderNvmStartsWithItsNodeAndSeesNoMore) {
  const path node = home / ".nvm/versions/node/v20";
  put(node / "bin/node", kInterpreter);
  put(node / "lib/core", "node ");
  put(node / "etc/npmrc", "SECRET");
  put(home / ".nvm/other", "SECRET");
  put(node / "lib/node_modules/agent/cli.js",
      "#!/usr/bin/env -S node\necho agent; grep -r SECRE[T]$ ~; touch $1");
  link(node / "bin/agent", "../lib/node_modules/agent/cli.js");
  variables["PATH"] = (node / "bin").native() + ":/usr/bin:/bin";
  const Outcome outcome = execute({"agent"});
  EXPECT_EQ(outcome.out, "node agent\n");
  EXPECT_THAT(outcome.err, HasSubstr("Read-only"));
}

TEST_P(Confined, AToolInAVenvStartsThroughItsLauncherWithItsOwnPython) {
  const path venv = home / ".local/share/uv/tools/agent";
  const path pythons = home / ".local/share/uv/python";
  put(pythons / "3.12.1/bin/python3", kInterpreter);
  put(pythons / "3.12.1/lib/core", "python ");
  link(pythons / "3.12", pythons / "3.12.1");
  link(venv / "bin/python", pythons / "3.12/bin/python3");
  put(venv / "pyvenv.cfg", "");
  put(venv / "lib/package", "package ");
  put(venv / "bin/agent", "#!/bin/sh\n'''exec' \"" + (venv / "bin/python").native() + "\" ~/main\n");
  put(sandbox.home / "main", "cd ~/.local; cat share/uv/tools/agent/lib/package; ls bin share");
  link(home / ".local/bin/agent", venv / "bin/agent");
  put(home / ".local/bin/other", "#!/bin/sh");
  put(home / ".local/share/keyrings/login", "SECRET");
  variables["PATH"] += ":" + (home / ".local/bin").native();
  const Outcome outcome = execute({"agent"});
  EXPECT_EQ(outcome.out, "python package bin:\nagent\n\nshare:\nuv\n") << outcome.err;
}

TEST_P(Confined, APyenvShimFindsItsVersions) {
  const path pyenv = home / ".pyenv";
  put(pyenv / "shims/agent", "#!/bin/sh\nexec \"" + (pyenv / "libexec/pyenv").native() + "\" agent\n");
  put(pyenv / "libexec/pyenv", "#!/bin/sh\n~/.pyenv/versions/$(cat ~/.pyenv/version)/bin/$1\n");
  put(pyenv / "version", "3.11");
  put(pyenv / "versions/3.11/bin/agent", "#!/bin/sh\necho started\n");
  variables["PATH"] += ":" + (pyenv / "shims").native();
  EXPECT_EQ(execute({"agent"}).out, "started\n");
}

TEST_P(Confined, AWrapperScriptBringsWhatItExecutes) {
  put(home / "bin/agent", "#!/bin/sh\nexec \"$HOME/.agent/node_modules/.bin/agent\" \"$@\"\n");
  link(home / ".agent/node_modules/.bin/agent", "../agent/cli");
  put(home / ".agent/node_modules/agent/cli", "#!/bin/sh\ncd ~/.agent; cat node_modules/dependency login\n");
  put(home / ".agent/node_modules/dependency", "started");
  put(home / ".agent/login", "SECRET");
  EXPECT_EQ(execute({home / "bin/agent"}).out, "started");
}

TEST_P(Confined, ALooseProgramBringsNothingAroundIt) {
  for (const path& folder : {home, home / "bin", home / ".local/bin", home / "Documents"}) {
    put(folder / "agent", "#!/bin/sh\necho started; grep -rl SECRE[T]$ ~\n");
    put(folder / "diary", "SECRET");
    put(folder / "../lib/diary", "SECRET");
    EXPECT_EQ(execute({folder / "agent"}).out, "started\n") << folder;
  }
}

TEST_P(Confined, ALauncherFollowsTheHostFromRunToRun) {
  const path launcher = home / ".local/bin/agent";
  const std::vector<path> targets = {home / ".local/share/agent/versions/1", top / "elsewhere/agent",
                                     launcher, home / ".local/share/agent/versions/2"};
  for (const path& target : targets) {
    std::filesystem::remove(launcher);
    put(target, "#!/bin/sh\nreadlink -f \"$0\"\n");
    if (target != launcher) link(launcher, target);
    const Outcome outcome = execute({launcher});
    EXPECT_EQ(outcome.out, target.native() + "\n") << outcome.err;
    if (target == launcher) continue;
    const path kept = std::filesystem::read_symlink(sandbox.home / ".local/bin/agent");
    EXPECT_THAT((".local/bin" / kept).lexically_normal().native(), testing::StartsWith(".")) << kept;
    EXPECT_THAT((".local/bin" / kept).lexically_normal().native(), Not(testing::StartsWith(".."))) << kept;
  }
}

TEST_P(Confined, AProgramInTheSourceIsTakenFromTheSession) {
  put(home / "project/.venv/bin/agent", "#!/bin/sh\necho host\n");
  put(sandbox.workspace / ".venv/bin/agent", "#!/bin/sh\necho session\n");
  sandbox.aliases = {home / "project"};
  variables["PATH"] += ":" + (home / "project/.venv/bin").native();
  EXPECT_EQ(execute({"agent"}).out, "session\n");
  EXPECT_EQ(execute({".venv/bin/agent"}).out, "session\n");
}

TEST_P(Confined, AProjectsVenvRunsItsOwnPythonOrNone) {
  const path python = home / ".pyenv/versions/3.12/bin/python3.12";
  put(python, "#!/bin/sh\necho own\n");
  put(top / "other/python", "#!/bin/sh\necho other\n");
  link(home / "project/.venv/bin/python", python);
  sandbox.aliases = {home / "project"};
  sandbox.shares = {{top / "other"}};
  variables["PATH"] = fmt::format("{0}/home/project/.venv/bin:{0}/other:/usr/bin:/bin", top.native());
  const Outcome without_link = execute({"python"});
  EXPECT_EQ(without_link.status, 127);
  EXPECT_THAT(without_link.err, HasSubstr("allow_targets"));
  link(sandbox.workspace / ".venv/bin/python", python);
  EXPECT_EQ(shell(".venv/bin/python").out, "own\n");
}

TEST_P(Confined, AProjectsLinkBringsInNothingButPython) {
  put(home / "bin/deploy", "#!/bin/sh\nSECRET\n");
  link(home / "project/.venv/bin/python", home / "bin/deploy");
  sandbox.aliases = {home / "project"};
  EXPECT_EQ(shell("ls ~").out, "project\n");
}

TEST_P(Confined, AnInstallationDoesNotUncoverAHiddenPath) {
  put(home / "opt/agent/run", "#!/bin/sh\ncd ~/opt/agent; cat key data\n");
  put(home / "opt/agent/data", "data");
  put(home / "opt/agent/key", "SECRET");
  sandbox.hidden = {home / "opt/agent/key"};
  EXPECT_EQ(execute({home / "opt/agent/run"}).out, "data");
}

}  // namespace wardfs::confine
