"""How fast a long audit log is printed and searched."""

import errno
import fcntl
import os
import time
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path

from .lineup import Lineup
from .machine import MIB
from .shell import Failure, expect, note
from .table import Figure
from .wardfs import Wardfs

RECORDS = 10_000_000
BATCHES = 100  # At least about this many; each holds one refusal, so refusals are spread through the log.
DEADLINE_SECONDS = 3600
_SESSION = "audit"


def _refusal(root: Path) -> None:
    try:
        (root / "escape").symlink_to("/etc")
    except OSError as error:
        expect(error.errno == errno.EPERM, f"an escaping symlink gave {error}")
    else:
        raise Failure("an escaping symlink was created")


def _records(volume: Wardfs) -> int:
    return int(volume.status(_SESSION)["audit_records"])


def _fill(volume: Wardfs, root: Path, target: int) -> int:
    """Returns the number of refusals. Under a strict audit every name on a path costs a lookup."""
    folder = root / "src/main/java/org/example/service"
    folder.mkdir(parents=True)
    files = [str(folder / f"File{number}.java") for number in range(100)]
    for file in files:
        Path(file).touch()
    paths = files * max(1, target // (BATCHES * len(files) * 15))
    refusals, records = 0, _records(volume)
    while records < target:
        for path in paths:
            os.stat(path)
        _refusal(root)
        refusals += 1
        before, records = records, _records(volume)
        expect(records - before >= len(paths), "a strict audit did not record every stat")
    return refusals


def _query(volume: Wardfs, *filters: str) -> tuple[int, float]:
    """Lines printed, and seconds taken."""
    start = time.perf_counter()
    lines = 0
    with volume.log(_SESSION, *filters) as output:
        fcntl.fcntl(output, fcntl.F_SETPIPE_SZ, MIB)
        while piece := os.read(output.fileno(), MIB):
            lines += piece.count(b"\n")
    return lines, time.perf_counter() - start


def _search(volume: Wardfs, expected: int, *filters: str) -> Figure:
    lines, seconds = _query(volume, *filters)
    expect(lines == expected, f"log {' '.join(filters)} printed {lines} records, not {expected}")
    return Figure(
        f"log {filters[0]}", f"{seconds:.3f} s for {lines:,} records", seconds < 1, {"seconds": seconds}
    )


def measure(lineup: Lineup, fraction: float) -> Iterator[Figure]:
    target = max(1, round(RECORDS * fraction))
    note(f"making {target:,} records")
    with lineup.wardfs_volume() as volume, volume.deadline(DEADLINE_SECONDS):
        root = volume.session(_SESSION, "audit: strict\n")
        refusals = _fill(volume, root, target)
        time.sleep(0.1)  # Keeps the moment clear of both neighbours, even by a coarse clock.
        older, since = _records(volume), datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
        time.sleep(0.1)
        for _ in range(100):
            root.stat()
        volume.command("unmount", _SESSION)
        total = _records(volume)
        yield _search(volume, refusals, "--denied")
        yield _search(volume, total - older, "--since", since)
        lines, seconds = _query(volume)
        expect(lines == total, f"log printed {lines} records, not {total}")
        rate = lines / seconds
        values = {"records": lines, "seconds": seconds}
        yield Figure("log --json", f"{rate:,.0f} records a second, of {lines:,}", rate >= 1e6, values)
