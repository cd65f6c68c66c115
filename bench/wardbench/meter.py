"""The CPU time and peak memory of a server process."""

import re
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


class Meter:
    """Keeps its last readings once the process has left."""

    def __init__(self, pid: int) -> None:
        self._proc = Path(f"/proc/{pid}")
        self._clock = (~pid << 3) | 2  # What clock_getcpuclockid(3) returns; Python does not wrap it.
        self._cpu_before = 0.0
        self._cpu = 0.0
        self.peak_bytes = 0

    def reset(self) -> None:
        """Forgets what the process has used so far."""
        (self._proc / "clear_refs").write_text("5")
        self._cpu_before = self._cpu = time.clock_gettime(self._clock)
        self.peak_bytes = 0

    def cpu_seconds(self) -> float:
        self._sample()
        return self._cpu - self._cpu_before

    @contextmanager
    def following(self) -> Iterator[None]:
        """Samples all through the block, in which the process may leave: it need not be our child."""
        finished = threading.Event()

        def follow() -> None:
            while not finished.wait(0.005):
                self._sample()

        self._sample()
        follower = threading.Thread(target=follow)
        follower.start()
        try:
            yield
        finally:
            finished.set()
            follower.join()

    def _sample(self) -> None:
        with suppress(OSError):
            self._cpu = time.clock_gettime(self._clock)
            if peak := re.search(r"VmHWM:\s*(\d+) kB", (self._proc / "status").read_text()):
                self.peak_bytes = max(self.peak_bytes, int(peak[1]) * 1024)
