"""The measurements of a comparison, as saved in JSON."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median

from .lineup import ENCRYPTED_PEERS
from .shell import Failure
from .volume import Usage


@dataclass
class Turn:
    """One filesystem's part of one round. Jobs are keyed by label."""

    filesystem: str
    seconds: dict[str, float] = field(default_factory=dict)
    cpu_seconds: dict[str, float] = field(default_factory=dict)
    requests: dict[str, dict[str, int]] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)
    usage: Usage = field(default_factory=Usage)


@dataclass
class Results:
    machine: str
    busy: bool
    rounds: int
    versions: dict[str, str]  # By filesystem, in the order of the columns.
    tree_files: dict[str, int]
    jobs: list[str]
    turns: list[Turn] = field(default_factory=list)

    def turns_of(self, filesystem: str) -> list[Turn]:
        return [turn for turn in self.turns if turn.filesystem == filesystem]

    def seconds(self, filesystem: str, job: str) -> float | None:
        """The median; None if the filesystem was left out, or failed the job in any round."""
        turns = self.turns_of(filesystem)
        if not turns or any(job not in turn.seconds for turn in turns):
            return None
        return median(turn.seconds[job] for turn in turns)

    def usage(self, filesystem: str, figure: Callable[[Usage], float]) -> float | None:
        """The median; None if the filesystem was left out, or failed anything."""
        turns = self.turns_of(filesystem)
        if not turns or any(turn.failures for turn in turns):
            return None
        return median(figure(turn.usage) for turn in turns)

    def encrypted_peer_seconds(self, job: str) -> list[float]:
        return [seconds for peer in ENCRYPTED_PEERS if (seconds := self.seconds(peer, job))]

    def speedup(self, filesystem: str, job: str) -> float | None:
        """How many times faster than the fastest encrypted peer."""
        peers, own = self.encrypted_peer_seconds(job), self.seconds(filesystem, job)
        return min(peers) / own if peers and own else None


def load(path: Path) -> Results:
    try:
        saved = json.loads(path.read_text())
        for turn in saved["turns"]:
            turn["usage"] = Usage(**turn["usage"])
        saved["turns"] = [Turn(**turn) for turn in saved["turns"]]
        return Results(**saved)
    except (ValueError, KeyError, TypeError) as error:
        raise Failure(f"{path} is not the JSON of a comparison: {error!r}") from error
