"""Runs the same jobs on each filesystem in turn."""

import sqlite3
import time
from contextlib import nullcontext

from . import machine
from .lineup import Lineup
from .plan import Step
from .results import Results, Turn
from .shell import Failure, note
from .trial import Trial
from .volume import Volume
from .wardfs import Wardfs


def _run_steps(volume: Volume, steps: list[Step], turn: Turn, count_requests: bool) -> None:
    first_cold = next((step for step in steps if step.cold), None)
    log_spans = {}
    for step in steps:
        if step is first_cold:
            volume.restart_cold()
        trial = Trial(volume, count_requests)
        try:
            with volume.deadline():
                step.run(trial)
        except (Failure, OSError, sqlite3.Error) as error:
            turn.failures[step.label] = str(error)
            note(f"  {step.label} FAILED: {error}")
            continue
        if step.reported:
            turn.seconds[step.label] = trial.seconds
            turn.cpu_seconds[step.label] = trial.cpu_seconds
            log_spans[step.label] = trial.log_span
            note(f"  {step.label:<20} {trial.seconds:8.3f} s, server CPU {trial.cpu_seconds:6.2f} s")
    volume.stop()
    turn.usage = volume.usage
    if count_requests and isinstance(volume, Wardfs):
        counts = volume.requests_during(log_spans)
        turn.requests = {label: dict(by_op.most_common()) for label, by_op in counts.items()}


def _take_turn(lineup: Lineup, filesystem: str, steps: list[Step], count_requests: bool) -> Turn:
    turn = Turn(filesystem)
    # Beside making turns alike, this stops ext4 from searching past the inodes that the last turn freed.
    machine.drop_caches(lineup.scratch)
    try:
        with lineup.volume(filesystem) as volume:
            _run_steps(volume, steps, turn, count_requests)
    except (Failure, OSError) as error:
        turn.failures["mount or unmount"] = str(error)
        note(f"  FAILED: {error}")
    return turn


def measure(lineup: Lineup, steps: list[Step], results: Results, count_requests: bool) -> None:
    """Adds the turns to `results`. Each round starts with another filesystem."""
    names = list(results.versions)
    with machine.busy_cores() if results.busy else nullcontext():
        for number in range(results.rounds):
            first = number % len(names)
            for name in names[first:] + names[:first]:
                note(f"round {number + 1} of {results.rounds}: {name}")
                start = time.monotonic()
                results.turns.append(_take_turn(lineup, name, steps, count_requests))
                note(f"  {time.monotonic() - start:.0f} s with mounts and checks")
