"""A small ext4 filesystem that can fill up or lose power."""

import fcntl
import os
import shutil
import struct

from harness import KIB, MIB
from harness.calls import append, opened, outcome
from harness.processes import run

_EXT4_IOC_SHUTDOWN = 0x8004587D
_NOLOGFLUSH = 2


class Disk:
    SIZE = 512 * MIB

    def __init__(self, folder):
        self._image = folder / "disk.img"
        self.path = folder / "disk"
        self.path.mkdir()
        run("mkfs.ext4", "-q", "-b", 4096, "-m", 0, self._image, f"{self.SIZE // KIB}k")
        self.attach()

    def attach(self):
        run("mount", "-o", "loop", self._image, self.path)

    def detach(self):
        run("umount", self.path)

    def cut_power(self):
        """Drops every write that was not synced. All calls fail until the disk is attached anew."""
        with opened(self.path) as fd:
            fcntl.ioctl(fd, _EXT4_IOC_SHUTDOWN, struct.pack("I", _NOLOGFLUSH))

    def fill(self):
        """Takes all the free room, and returns the file that holds it."""
        padding = self.path / "padding"
        with opened(padding, os.O_WRONLY | os.O_CREAT) as fd:
            outcome(os.posix_fallocate, fd, 0, shutil.disk_usage(self.path).free)
        while outcome(append, padding, bytes(4 * KIB)) == "ok":
            pass
        return padding
