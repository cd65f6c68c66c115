"""Running programs, timing calls and failing with a reason."""

import os
import shlex
import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from pathlib import Path

TIMEOUT_SECONDS = 600


class Failure(Exception):
    """A step could not run, or gave a wrong result."""


def expect(holds: bool, otherwise: str) -> None:
    if not holds:
        raise Failure(otherwise)


def note(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def run(
    *command: str | Path, cwd: Path | None = None, env: Mapping[str, str] | None = None, stdin: str = ""
) -> str:
    """Returns the command's output. Raises Failure unless it succeeds in time."""
    words = [str(word) for word in command]
    try:
        done = subprocess.run(
            words,
            cwd=cwd,
            env={**os.environ, "LC_ALL": "C", **(env or {})},
            input=stdin,
            capture_output=True,
            errors="surrogateescape",
            timeout=TIMEOUT_SECONDS,
        )
    except subprocess.TimeoutExpired as error:
        raise Failure(f"`{shlex.join(words)}` did not finish in {TIMEOUT_SECONDS} s") from error
    if done.returncode != 0:
        reason = (done.stderr or done.stdout).strip()[-500:]
        raise Failure(f"`{shlex.join(words)}` exited with {done.returncode}: {reason}")
    return done.stdout


def seconds_of(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return time.perf_counter() - start
