"""Jobs on a single file.

The small writes are driven by `map` over arguments made beforehand, so no bytecode runs between system calls.
"""

import os
import random
import sqlite3
from contextlib import closing
from itertools import repeat

from . import large_file
from .large_file import PAGE
from .machine import MIB
from .shell import expect
from .trial import Trial

LARGE_MEBIBYTES = 256
OVERWRITES = 5_000
APPENDS = 20_000
COMMITS = 200


def write(trial: Trial) -> None:
    with trial.timed():
        large_file.write(trial.root / "large", LARGE_MEBIBYTES)
    large_file.read_back(trial.root / "large", LARGE_MEBIBYTES, step=32)


def read(trial: Trial) -> None:
    with trial.timed():
        large_file.read_back(trial.root / "large", LARGE_MEBIBYTES)


def overwrite(trial: Trial) -> None:
    chance = random.Random(1)
    offsets = chance.sample(range(0, LARGE_MEBIBYTES * MIB, PAGE), OVERWRITES)
    pages = [chance.randbytes(PAGE) for _ in offsets]
    with trial.timed(), (trial.root / "large").open("r+b", buffering=0) as file:
        written = sum(map(os.pwrite, repeat(file.fileno()), pages, offsets))
        os.fsync(file)
    expect(written == OVERWRITES * PAGE, "a write was cut short")
    with (trial.root / "large").open("rb", buffering=0) as file:
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        found = [os.pread(file.fileno(), PAGE, offset) for offset in offsets[::20]]
    expect(found == pages[::20], "an overwritten page reads back wrong")


def append(trial: Trial) -> None:
    chance = random.Random(2)
    lines = [f"{number:08} {chance.randbytes(45).hex()}\n".encode() for number in range(APPENDS)]
    with trial.timed(), (trial.root / "appended").open("ab", buffering=0) as file:
        sum(map(file.write, lines))
    expect((trial.root / "appended").read_bytes() == b"".join(lines), "the appended lines read back wrong")


def sqlite(trial: Trial) -> None:
    chance = random.Random(3)
    rows = [(number, chance.randbytes(100).hex()) for number in range(COMMITS)]
    with closing(sqlite3.connect(trial.root / "database", isolation_level=None)) as database:
        database.executescript("PRAGMA synchronous = FULL; CREATE TABLE t (id INTEGER PRIMARY KEY, text)")
        with trial.timed():
            database.executemany("INSERT INTO t VALUES (?, ?)", rows)  # Each row commits by itself.
    with closing(sqlite3.connect(trial.root / "database")) as database:
        expect(database.execute("PRAGMA integrity_check").fetchall() == [("ok",)], "the database is damaged")
        expect(database.execute("SELECT * FROM t").fetchall() == rows, "the database holds other rows")
