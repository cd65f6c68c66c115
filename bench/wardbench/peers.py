"""The FUSE filesystems that wardfs is compared with, each on its defaults."""

import os
import shutil
import subprocess
import time
from pathlib import Path

from . import machine
from .meter import Meter
from .shell import TIMEOUT_SECONDS, Failure, expect, run
from .volume import Volume

PASSWORD = "benchmark"


class Peer(Volume):
    """A filesystem with one foreground server, which leaves when unmounted."""

    def __init__(self, scratch: Path, program: Path) -> None:
        super().__init__(scratch)
        self.program = program
        self._server: subprocess.Popen[bytes] | None = None

    def _arguments(self) -> list[str | Path]:
        raise NotImplementedError

    def _environment(self) -> dict[str, str]:
        return {}

    def _create(self) -> None:
        self.store.mkdir()
        self.root.mkdir()
        (self.home / "password").write_text(PASSWORD + "\n")

    def _mount(self) -> Meter:
        log = self.home / "server.log"
        with log.open("wb") as output, (self.home / "password").open("rb") as password:
            # A session of its own, as a daemon has: the scheduler may share the cores out by session.
            self._server = subprocess.Popen(
                [self.program, *self._arguments()],
                stdin=password,
                stdout=output,
                stderr=output,
                env={**os.environ, **self._environment()},
                start_new_session=True,
            )
        give_up = time.monotonic() + TIMEOUT_SECONDS
        while not self.root.is_mount():
            if self._server.poll() is not None or time.monotonic() > give_up:
                raise Failure(f"{self.program} did not mount: {log.read_text()[-500:]}")
            time.sleep(0.01)
        meter = Meter(self._server.pid)
        meter.reset()  # Stretching the password is no part of any job.
        return meter

    def _unmount(self) -> None:
        if not self._server:
            return
        try:
            if self.root.is_mount():
                run("umount", self.root)
                status = self._server.wait(TIMEOUT_SECONDS)
                expect(status == 0, f"{self.program} exited with {status}")
        finally:
            self._server.kill()
            self._server.wait()


class Gocryptfs(Peer):
    def _create(self) -> None:
        super()._create()
        run(self.program, "-init", "-q", self.store, stdin=PASSWORD)

    def _arguments(self) -> list[str | Path]:
        return ["-fg", "-q", self.store, self.root]


class Securefs(Peer):
    def _create(self) -> None:
        super()._create()
        run(self.program, "create", "--pass", PASSWORD, self.store)

    def _arguments(self) -> list[str | Path]:
        return ["mount", "--pass", PASSWORD, self.store, self.root]


class Cryfs(Peer):
    def _arguments(self) -> list[str | Path]:
        return ["--foreground", self.store, self.root]

    def _environment(self) -> dict[str, str]:
        return {
            "CRYFS_FRONTEND": "noninteractive",
            "CRYFS_NO_UPDATE_CHECK": "true",
            "CRYFS_LOCAL_STATE_DIR": str(self.home / "state"),
        }


class FuseOverlayfs(Peer):
    def _create(self) -> None:
        super()._create()
        for layer in ("lower", "upper", "work"):
            (self.store / layer).mkdir()

    def _arguments(self) -> list[str | Path]:
        layers = ",".join(f"{layer}dir={self.store / layer}" for layer in ("lower", "upper", "work"))
        return ["-f", "-o", layers, self.root]


def newest_gocryptfs() -> Path:
    """conda-forge's build where micromamba can install it, since Debian's is years older."""
    if not shutil.which("micromamba"):
        return machine.installed("gocryptfs")

    def install(folder: Path) -> None:
        run("micromamba", "create", "--yes", "--prefix", folder / "env", "-c", "conda-forge", "gocryptfs")

    return machine.cached("gocryptfs", install) / "env/bin/gocryptfs"
