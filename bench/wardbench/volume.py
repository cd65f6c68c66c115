"""What a benchmark needs of any filesystem."""

import subprocess
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from . import machine
from .meter import Meter
from .shell import TIMEOUT_SECONDS, note, run


@dataclass
class Usage:
    """What a volume's servers used, from each mount to the end of its unmount."""

    cpu_seconds: float = 0.0
    peak_bytes: int = 0
    stored_bytes: list[int] = field(default_factory=list)  # After each unmount.


class Volume:
    """A new, empty filesystem in a temporary folder: mounted on entry, removed on exit."""

    def __init__(self, scratch: Path) -> None:
        self.home = Path(tempfile.mkdtemp(prefix="wardfs-bench-", dir=scratch))
        self.store = self.home / "store"
        self.root = self.home / "mount"
        self.usage = Usage()
        self.meter: Meter | None = None
        self._running = False

    def __enter__(self) -> Self:
        try:
            self._create()
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        try:
            self.stop()
        finally:
            self._abort()
            run("rm", "-rf", "--one-file-system", self.home)

    def start(self) -> None:
        self._running = True
        self.meter = self._mount()

    def stop(self) -> None:
        if not self._running:
            return
        self._running = False
        meter, self.meter = self.meter, None
        if meter:
            with meter.following():
                self._unmount()
            self.usage.cpu_seconds += meter.cpu_seconds()
            self.usage.peak_bytes = max(self.usage.peak_bytes, meter.peak_bytes)
        else:
            self._unmount()
        self.usage.stored_bytes.append(int(run("du", "-s", "--block-size=1", self.store).split()[0]))

    def restart_cold(self) -> None:
        self.stop()
        machine.drop_caches(self.home)
        self.start()

    def cpu_seconds(self) -> float:
        """Of the server that is running now."""
        return self.meter.cpu_seconds() if self.meter else 0.0

    def session(self, name: str) -> Path:
        """An empty workspace beside the others: a folder, where the filesystem has no sessions."""
        folder = self.root / name
        folder.mkdir()
        return folder

    @contextmanager
    def deadline(self, seconds: float = TIMEOUT_SECONDS) -> Iterator[None]:
        """Makes calls fail that are still stuck in the mount after so long."""
        timer = threading.Timer(seconds, self._abort)
        timer.start()
        try:
            yield
        finally:
            timer.cancel()

    def _abort(self) -> None:
        for target in run("findmnt", "--list", "--noheadings", "--output", "TARGET").splitlines():
            if Path(target).is_relative_to(self.home):
                note(f"forcing {target} off")
                subprocess.run(["umount", "--force", "--lazy", target], check=False)

    def _create(self) -> None:
        raise NotImplementedError

    def _mount(self) -> Meter | None:
        raise NotImplementedError

    def _unmount(self) -> None:
        raise NotImplementedError


class Ext4(Volume):
    """A plain folder of the disk that holds the others' stores."""

    def _create(self) -> None:
        self.store.mkdir()
        self.root = self.store

    def _mount(self) -> None:
        return None

    def _unmount(self) -> None:
        pass
