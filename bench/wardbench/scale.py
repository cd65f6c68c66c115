"""Whether an item costs the same in a session ten times the size."""

import shutil
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from . import large_file, many_files
from .lineup import Lineup
from .machine import MIB
from .shell import expect, note, run, seconds_of
from .table import Figure
from .wardfs import Wardfs

GROWTH_LIMIT = 1.5
MEMORY_LIMIT = 800 * MIB
MOUNT_LIMIT_SECONDS = 0.1
DEADLINE_SECONDS = 3600
_POLICY = "quota: {bytes: 1024GiB, inodes: 100000000, audit_bytes: 64GiB}\n"


@dataclass(frozen=True)
class Case:
    count: int
    item: str
    item_bytes: int  # An upper guess at the disk that an item needs.
    write: Callable[[Path, int], None]
    read: Callable[[Path, int], None]


CASES = {
    "files": Case(
        1_000_000,
        "file",
        1024,
        lambda path, count: many_files.create(path, count, 1000),
        lambda path, count: many_files.read_back(path, count, 1000),
    ),
    "directory": Case(
        300_000,
        "file",
        1024,
        lambda path, count: many_files.create(path, count, count),
        lambda path, count: many_files.read_back(path, count, count),
    ),
    "large": Case(20 * 1024, "MiB", MIB * 3 // 2, large_file.write, large_file.read_back),
}


@dataclass(frozen=True)
class Costs:
    microseconds: dict[str, float]  # For each item, by phase.
    mount_seconds: float
    peak_bytes: int


def _mount_seconds(volume: Wardfs, folder: Path) -> float:
    """Up to the first listing, on a server that runs already."""
    volume.command("unmount", "scale")
    return seconds_of(lambda: (volume.command("mount", "scale", folder), list(folder.iterdir())))


def _costs(lineup: Lineup, case: Case, count: int) -> Costs:
    note(f"{count:,} {case.item} items")
    with lineup.wardfs_volume() as volume, volume.deadline(DEADLINE_SECONDS):
        folder = volume.session("scale", _POLICY)
        path = folder / "data"
        write = seconds_of(lambda: case.write(path, count))
        # With the unmount, or the smaller size would gain by leaving a larger share of its work undone.
        write += seconds_of(lambda: volume.command("unmount", "scale"))
        volume.restart_cold()
        mount = median(_mount_seconds(volume, folder) for _ in range(3))
        read = seconds_of(lambda: case.read(path, count))
        remove = seconds_of(lambda: run("rm", "-r", path))
    phases = {"write": write, "cold read": read, "remove": remove}
    return Costs(
        {phase: took / count * 1e6 for phase, took in phases.items()}, mount, volume.usage.peak_bytes
    )


def measure(lineup: Lineup, name: str, fraction: float) -> Iterator[Figure]:
    case = CASES[name]
    count = max(10, round(case.count * fraction))
    needed = count * case.item_bytes
    expect(
        shutil.disk_usage(lineup.scratch).free > needed, f"{lineup.scratch} needs {needed // MIB} MiB free"
    )
    tenth, whole = _costs(lineup, case, count // 10), _costs(lineup, case, count)
    title = f"{name} ({count:,})"
    for phase, cost in whole.microseconds.items():
        base = tenth.microseconds[phase]
        text = f"{cost:.1f} us a {case.item}, {cost / base:.2f}x the {base:.1f} at a tenth"
        yield Figure(f"{title}: {phase}", text, cost <= GROWTH_LIMIT * base, {"us": cost, "tenth_us": base})
    peak, mount = whole.peak_bytes, whole.mount_seconds
    yield Figure(f"{title}: peak memory", f"{peak / MIB:.0f} MiB", peak < MEMORY_LIMIT, {"bytes": peak})
    yield Figure(f"{title}: mount", f"{mount * 1000:.1f} ms", mount < MOUNT_LIMIT_SECONDS, {"seconds": mount})
