"""One run of one job on one filesystem."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from . import machine
from .volume import Volume
from .wardfs import LogPositions, Wardfs


class Trial:
    """A job prepares, does its work inside `timed()`, and then checks the result."""

    def __init__(self, volume: Volume, count_requests: bool) -> None:
        self.volume = volume
        self.root = volume.root
        self.seconds = 0.0
        self.cpu_seconds = 0.0
        self.log_span: tuple[LogPositions, LogPositions] = ({}, {})
        self._count_requests = count_requests

    @contextmanager
    def timed(self) -> Iterator[None]:
        machine.flush_disk(self.volume.home)  # Or this job's fsync would pay for the last job's writes.
        before = self._log_positions()
        cpu = self.volume.cpu_seconds()
        start = time.perf_counter()
        yield
        self.seconds = time.perf_counter() - start
        self.cpu_seconds = self.volume.cpu_seconds() - cpu
        self.log_span = (before, self._log_positions())

    def _log_positions(self) -> LogPositions:
        return self.volume.log_positions() if self._count_requests and isinstance(self.volume, Wardfs) else {}
