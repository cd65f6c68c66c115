"""One store, driven through the real binary."""

import contextlib
import json
import os
import re
import signal
from pathlib import Path

from harness.calls import force_unmount, mounts_under
from harness.processes import ROOT, has_ended, run, running, wait_until
from harness.trees import quota_use, total_size

SESSION = "s"


def rule(access, *paths):
    """A policy of one path rule, named "guard"."""
    return {"rules": [{"name": "guard", "paths": list(paths), "access": access}]}


class Store:
    """A store with its own key, configuration and mount points, all inside `folder`.

    A policy is given as YAML text or as the equal dict.
    """

    def __init__(self, binary, folder, user=ROOT, path=None):
        self.binary = binary
        self.folder = folder
        self.user = user
        self.path = path or folder / "store"
        self.key_file = folder / "keys" / "key"
        self.damaged = False  # A test that breaks the store sets this, to skip the closing check.
        self._kills = 0
        self._make_folder(folder)
        (folder / "config.yaml").touch()
        # A disk that loses power gives SIGBUS to whoever has mapped it, which is no fault to report.
        reports = f"log_path={folder}/sanitizer:handle_sigbus=0"
        self.env = {
            "HOME": folder,
            "XDG_RUNTIME_DIR": folder,
            "WARDFS_STORE": self.path,
            "WARDFS_KEY_FILE": self.key_file,
            "WARDFS_CONFIG": folder / "config.yaml",
            "ASAN_OPTIONS": f"{reports}:quarantine_size_mb=8",  # Or freed memory would look like growth.
            "UBSAN_OPTIONS": f"{reports}:print_stacktrace=1",
            "TSAN_OPTIONS": f"{reports}:ignore_noninstrumented_modules=1",
        }

    def run(self, *arguments, env=None, **options):
        return run(self.binary, *arguments, user=self.user, env=self.env | (env or {}), cwd="/", **options)

    def running(self, *arguments, **options):
        return running(self.binary, *arguments, user=self.user, env=self.env, cwd="/", **options)

    def json(self, *arguments, **options):
        return json.loads(self.run(*arguments, "--json", **options).stdout)

    def mount_point(self, name=SESSION):
        point = self.folder / f"mount-{name}"
        if not mounts_under(point):
            self._make_folder(point)
        return point

    def policy_file(self, policy):
        file = self.folder / "policy.yaml"
        file.write_text(policy if isinstance(policy, str) else json.dumps(policy))
        return file

    def mount(self, *flags, name=SESSION, policy=None):
        if policy is not None:
            flags += ("--policy", self.policy_file(policy))
        self.run("mount", name, self.mount_point(name), *flags)
        return self.mount_point(name)

    def unmount(self, name=SESSION):
        return self.run("unmount", name)

    def remount(self, *flags, **options):
        """Mounts again under a new server, so that what follows is read from the disk."""
        self.stop()
        return self.mount(*flags, **options)

    def set_policy(self, policy, **options):
        return self.run("policy", "set", SESSION, self.policy_file(policy), **options)

    def log(self, *filters, name=SESSION):
        return [json.loads(line) for line in self.run("log", name, "--json", *filters).stdout.splitlines()]

    def refusals(self):
        """The set of (op, path, result, rule) in the log's refusals."""
        return {(r["op"], r["path"], r["result"], r["rule"]) for r in self.log("--denied")}

    def use(self):
        status = self.json("status", SESSION)
        return {"bytes": status["bytes"], "inodes": status["inodes"]}

    def assert_use_equals_a_recount(self):
        recount = quota_use(self.mount_point())
        # The kernel reports the last close of a deleted file a little after close(2) returns.
        with contextlib.suppress(AssertionError):
            wait_until(lambda: self.use() == recount, "closed files are released", seconds=5)
        assert self.use() == recount

    def database_bytes(self):
        return total_size(self.path / "db")

    def server_pid(self):
        return self.json("status")["server_pid"]

    def server_log(self):
        file = self.path / "server.log"
        return file.read_text(errors="replace") if file.exists() else ""

    def pids(self):
        """The live processes that were started for this store, known by their environment."""
        marker = os.fsencode(f"WARDFS_KEY_FILE={self.folder}/")
        found = []
        for environment in Path("/proc").glob("[0-9]*/environ"):
            with contextlib.suppress(OSError):
                if marker in environment.read_bytes():
                    found.append(int(environment.parent.name))
        return found

    def stop(self):
        """Stops the server. Fails if it ever died unasked, which its restart would otherwise hide."""
        restarts = self.json("status")["restarts"] if self.pids() else 0
        self.run("stop")
        kills, self._kills = self._kills, 0
        assert restarts <= kills, "the server crashed"

    def kill_server(self):
        pid = self.server_pid()
        os.kill(pid, signal.SIGKILL)
        self._kills += 1
        wait_until(lambda: has_ended(pid), "the killed server is gone")

    def kill_everything(self):
        """Kills the server and its supervisor. Their mounts stay behind, dead."""
        while pids := self.pids():
            # Stopped first, so that neither sees the other die.
            for number in (signal.SIGSTOP, signal.SIGKILL):
                for pid in pids:
                    with contextlib.suppress(ProcessLookupError):
                        os.kill(pid, number)
            wait_until(lambda: all(map(has_ended, pids)), "the killed processes are gone")

    def abort_mounts(self):
        for point in mounts_under(self.folder):
            with contextlib.suppress(OSError):  # It went meanwhile.
                force_unmount(point)

    def close(self):
        """Checks the store and stops it. Whatever happens, nothing stays mounted or running."""
        try:
            if self.path.exists() and not self.damaged:
                assert self.json("check")["problems"] == []
                self.stop()
                assert mounts_under(self.folder) == []
                wait_until(lambda: not self.pids(), "the store's processes have left")
        finally:
            self.abort_mounts()
            self.kill_everything()
            print(self.server_log()[-8000:])
            self._assert_no_sanitizer_report()

    def _assert_no_sanitizer_report(self):
        reports = [file.read_text(errors="replace") for file in self.folder.glob("sanitizer.*")]
        # Beside ASan, GCC's UBSan ignores log_path and writes to standard error.
        reports += re.findall(r".*(?:runtime error:|Sanitizer).*", self.server_log())
        assert not reports, "\n".join(reports)

    def _make_folder(self, folder):
        folder.mkdir(exist_ok=True)
        os.chown(folder, self.user, self.user)
