"""The filesystems by name, and where their programs come from."""

import re
from dataclasses import dataclass
from pathlib import Path

from . import machine, peers
from .shell import expect, run
from .volume import Ext4, Volume
from .wardfs import Wardfs

PEERS: dict[str, type[peers.Peer]] = {
    "gocryptfs": peers.Gocryptfs,
    "securefs": peers.Securefs,
    "cryfs": peers.Cryfs,
    "fuse-overlayfs": peers.FuseOverlayfs,
}
ENCRYPTED_PEERS = ("gocryptfs", "securefs", "cryfs")
FILESYSTEMS = ("ext4", *PEERS, "wardfs")


@dataclass(frozen=True)
class Lineup:
    scratch: Path
    wardfs: Path
    gocryptfs: Path | None

    def volume(self, name: str) -> Volume:
        if name == "ext4":
            return Ext4(self.scratch)
        if name == "wardfs":
            return self.wardfs_volume()
        return PEERS[name](self.scratch, self._program(name))

    def wardfs_volume(self) -> Wardfs:
        return Wardfs(self.scratch, self._program("wardfs"))

    def version(self, name: str) -> str:
        """Installs the filesystem if it is missing."""
        if name == "ext4":
            found = machine.disk_format(self.scratch)
            expect(found == "ext4", f"{self.scratch} is on {found}; give --scratch a folder on ext4")
            return ""
        program = self._program(name)
        if name == "wardfs" or program == self.gocryptfs:
            return run(program, "--version").partition(";")[0].removeprefix(name).strip()
        # The packaged securefs and conda-forge's gocryptfs do not know their own versions.
        if program.is_relative_to(machine.CACHE):
            return next(program.parents[1].glob(f"conda-meta/{name}-*")).name.split("-")[1]
        return re.split("[-+]", run("dpkg-query", "--show", "--showformat=${Version}", name))[0]

    def _program(self, name: str) -> Path:
        if name == "wardfs":
            expect(self.wardfs.is_file(), f"{self.wardfs} is missing; build it, or give --wardfs PATH")
            return self.wardfs
        machine.installed("fusermount3", "fuse3")
        if name == "gocryptfs":
            return self.gocryptfs or peers.newest_gocryptfs()
        return machine.installed(name)
