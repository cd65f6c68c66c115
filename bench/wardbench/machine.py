"""The host: its packages, caches and cores."""

import os
import platform
import re
import shutil
import subprocess
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from .shell import note, run

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "wardfs-bench"
CORES = len(os.sched_getaffinity(0))
MIB = 1 << 20


def apt_get(*words: str, cwd: Path | None = None) -> None:
    run("apt-get", "update")
    run("apt-get", "--yes", *words, cwd=cwd, env={"DEBIAN_FRONTEND": "noninteractive"})


def installed(program: str, package: str | None = None) -> Path:
    """Where the program is, after installing its Debian package if need be."""
    if not shutil.which(program):
        note(f"installing {package or program}")
        apt_get("install", "--no-install-recommends", package or program)
    return Path(shutil.which(program) or program)


def cached(name: str, fill: Callable[[Path], None]) -> Path:
    """A folder that `fill` prepares once. One left half done is prepared again."""
    folder = CACHE / name
    ready = folder / ".ready"
    if not ready.exists():
        note(f"preparing {folder}")
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        fill(folder)
        ready.touch()
    return folder


def files_under(path: Path) -> Iterable[Path]:
    return [path] if path.is_file() else (file for file in path.rglob("*") if file.is_file())


def preload(*paths: Path) -> None:
    """Reads a job's inputs into the page cache, so that the job does not wait for them."""
    for path in paths:
        for file in files_under(path):
            with file.open("rb", buffering=0) as source:
                while source.read(MIB):
                    pass


def flush_disk(path: Path) -> None:
    run("sync", "--file-system", path)


def drop_caches(path: Path) -> None:
    flush_disk(path)
    Path("/proc/sys/vm/drop_caches").write_text("3")


@contextmanager
def busy_cores() -> Iterator[None]:
    spinners = [subprocess.Popen(["sh", "-c", "while :; do :; done"]) for _ in range(CORES)]
    try:
        yield
    finally:
        for spinner in spinners:
            spinner.kill()
            spinner.wait()


def disk_format(path: Path) -> str:
    return run("findmnt", "--noheadings", "--output", "FSTYPE", "--target", path).split()[-1]


def describe() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / (1 << 30)
    processor = model[1] if model else platform.machine()
    return f"{CORES} cores of {processor}, {memory:.0f} GiB, Linux {platform.release()}"
