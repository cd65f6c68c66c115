"""What an idle mount costs, and how much one session's load delays another's `stat`."""

import ctypes
import multiprocessing
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from statistics import median, quantiles

from . import large_file, machine
from .shell import expect
from .table import Figure
from .volume import Volume

COLD_MEBIBYTES = 256
SETTLE_SECONDS = 6  # Past the five seconds within which wardfs stores what it was given.
IDLE_SHARE = 0.001  # Of one core. Under it, a mount counts as using no CPU.
PAUSE_SECONDS = 0.003  # Longer than a server polls for, so that each stat must also wake it.

_AT_FDCWD, _AT_STATX_FORCE_SYNC, _STATX_BASIC_STATS = -100, 0x2000, 0x7FF
_LIBC = ctypes.CDLL(None, use_errno=True)

Load = Callable[[Volume, Path], None]  # One pass, which is repeated until stopped.


def _flood(_: Volume, workspace: Path) -> None:
    file = workspace / f"flood-{os.getpid()}"
    file.write_bytes(b"flood" * 200)
    file.unlink()


def _read_cold(volume: Volume, workspace: Path) -> None:
    for path in (workspace / "cold", *machine.files_under(volume.store)):
        with suppress(FileNotFoundError), path.open("rb") as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    large_file.read_back(workspace / "cold", COLD_MEBIBYTES)


def _fsync(_: Volume, workspace: Path) -> None:
    with (workspace / "synced").open("wb", buffering=0) as file:
        file.write(os.urandom(machine.MIB))
        os.fsync(file)


_LOADS: dict[str, list[Load]] = {
    "nothing": [],
    "a flood": [_flood] * 4,
    "cold reads": [_read_cold],
    "fsyncs": [_fsync],
    "all three": [*[_flood] * 4, _read_cold, _fsync],
}


@contextmanager
def _running(loads: list[Load], volume: Volume, workspace: Path) -> Iterator[None]:
    def repeat(load: Load) -> None:
        while True:
            load(volume, workspace)

    processes = [multiprocessing.get_context("fork").Process(target=repeat, args=(load,)) for load in loads]
    for process in processes:
        process.start()
    try:
        yield
        expect(all(process.is_alive() for process in processes), "a load failed while stat was being timed")
    finally:
        for process in processes:
            process.kill()
        for process in processes:
            process.join()


def _stat_milliseconds(path: Path, seconds: float) -> list[float]:
    """AT_STATX_FORCE_SYNC makes the kernel ask the server, whatever it has cached."""
    name, answer = bytes(path), ctypes.create_string_buffer(256)
    samples: list[float] = []
    end = time.perf_counter() + seconds
    while (start := time.perf_counter()) < end or len(samples) < 2:
        status = _LIBC.statx(_AT_FDCWD, name, _AT_STATX_FORCE_SYNC, _STATX_BASIC_STATS, answer)
        samples.append((time.perf_counter() - start) * 1000)
        expect(status == 0, f"statx of {path}: {os.strerror(ctypes.get_errno())}")
        time.sleep(PAUSE_SECONDS)
    return samples


def _idle(name: str, volume: Volume, seconds: float) -> Figure:
    time.sleep(SETTLE_SECONDS)
    before = volume.cpu_seconds()
    time.sleep(seconds)
    used = volume.cpu_seconds() - before
    text = f"{used * 1000:.2f} ms of CPU in {seconds:g} s"
    return Figure(
        f"{name}: idle", text, used < IDLE_SHARE * seconds, {"cpu_seconds": used, "seconds": seconds}
    )


def _latency(name: str, samples: list[float]) -> Figure:
    p99 = quantiles(samples, n=100, method="inclusive")[98]
    values = {"median_ms": median(samples), "p99_ms": p99, "worst_ms": max(samples), "samples": len(samples)}
    text = "p99 {p99_ms:.3f} ms, median {median_ms:.3f}, worst {worst_ms:.3f}, of {samples}".format(**values)
    return Figure(name, text, values=values)


def measure(name: str, volume: Volume, seconds: float) -> Iterator[Figure]:
    with volume, volume.deadline(600 + 10 * seconds):
        noisy, watched = volume.session("noisy"), volume.session("quiet") / "file"
        large_file.write(noisy / "cold", COLD_MEBIBYTES)
        volume.restart_cold()
        watched.write_text("watched")
        yield _idle(name, volume, seconds)
        for title, loads in _LOADS.items():
            with _running(loads, volume, noisy):
                samples = _stat_milliseconds(watched, seconds)
            yield _latency(f"{name}: stat beside {title}", samples)
