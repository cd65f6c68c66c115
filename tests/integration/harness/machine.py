"""A Debian system with a real systemd, under nspawn and with no network."""

import contextlib
import fcntl
import shutil
import signal
from pathlib import Path

from harness.processes import popen, run, wait_until

CACHE = Path("/var/cache/wardfs-tests")
SUITE = "bookworm"


def base_system(package):
    """A tree that has all that the package depends on, and not the package. It is kept between runs."""
    CACHE.mkdir(exist_ok=True)
    tree = CACHE / SUITE
    depends = run("dpkg-deb", "--field", package, "Depends").stdout.strip()
    with open(CACHE / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not tree.exists():
            draft = CACHE / "draft"
            shutil.rmtree(draft, ignore_errors=True)
            # In a namespace of its own, so that an interrupted run leaves nothing mounted in the draft.
            options = ["--variant=minbase", "--include=systemd,systemd-sysv,dbus"]
            run("unshare", "--mount", "debootstrap", *options, SUITE, draft)
            draft.rename(tree)
        stamp = tree / "satisfied"
        if not stamp.exists() or stamp.read_text() != depends:
            apt = ["chroot", tree, "apt-get", "-qq", "-oDpkg::Options::=--force-unsafe-io"]
            run(*apt, "update")
            run(*apt, "satisfy", "--no-install-recommends", depends, env={"DEBIAN_FRONTEND": "noninteractive"})
            stamp.write_text(depends)
    return tree


class Machine:
    """Its changes go to `folder`, and leave `base` as it was."""

    def __init__(self, base, folder):
        self.root = folder / "root"
        self._base = base
        self._folder = folder
        self._nspawn = None

    @contextlib.contextmanager
    def running(self):
        for name in ("root", "upper", "work"):
            (self._folder / name).mkdir()
        layers = f"lowerdir={self._base},upperdir={self._folder}/upper,workdir={self._folder}/work"
        run("mount", "-t", "overlay", "overlay", "-o", layers, self.root)
        try:
            self._boot()
            yield self
        finally:
            if self._nspawn and self._nspawn.poll() is None:
                self._power_off()
            run("umount", self.root)

    def sh(self, script, **options):
        enter = ["nsenter", "--target", self._init(), "--all"]
        return run(*enter, "bash", "-euo", "pipefail", "-c", script, **options)

    def out(self, script):
        return self.sh(script).stdout.strip()

    def reboot(self):
        self._power_off()
        self._boot()

    def _init(self):
        pid = self._nspawn.pid
        children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
        return children[-1] if children else None

    def _boot(self):
        alone = ["--register=no", "--keep-unit", "--private-network", "--link-journal=no", "--console=pipe"]
        console = self._folder / "console"
        with open(console, "a") as log:
            self._nspawn = popen(
                "systemd-nspawn", "-D", self.root, *alone, "--bind=/dev/fuse", "--boot", stdout=log, stderr=log
            )
        wait_until(lambda: self._nspawn.poll() is not None or self._is_up(), "the machine is up", seconds=90)
        assert self._nspawn.poll() is None, console.read_text()

    def _is_up(self):
        with contextlib.suppress(OSError):
            # Until then, the child may still be in the host's namespaces.
            if Path(f"/proc/{self._init()}/comm").read_text() == "systemd\n":
                state = self.sh("systemctl is-system-running", status=None).stdout.strip()
                return state in ("running", "degraded")
        return False

    def _power_off(self):
        self._nspawn.send_signal(signal.SIGTERM)
        try:
            self._nspawn.wait(timeout=60)
        finally:
            if self._nspawn.poll() is None:
                run("kill", "-KILL", self._init())
                self._nspawn.wait()
