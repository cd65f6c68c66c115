"""What a thousand path rules cost."""

import errno
import json
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from . import many_files, tree_jobs, trees
from .lineup import Lineup
from .machine import drop_caches
from .shell import Failure, expect, seconds_of
from .table import Figure
from .trial import Trial

RULES = 1000
RENAMED_FILES = 100_000
RENAMES = 10

# Every kind of pattern, and none that matches a benchmark's files.
_PATTERNS = ("secret-{}", "*.key{}", "/vault{}/", "**/private{}/*.json", "usr/**/token{}", "id{}_*.p[e3]m")
_ACCESS = ("deny", "hidden", "read-only", "append-only", "deny")


def _policy() -> str:
    rules = [
        {
            "name": f"rule-{n}",
            "paths": [_PATTERNS[n % len(_PATTERNS)].format(n)],
            "access": _ACCESS[n % len(_ACCESS)],
        }
        for n in range(RULES)
    ]
    return "rules:\n" + "".join(f"  - {json.dumps(rule)}\n" for rule in rules)


def _expect_in_force(folder: Path) -> None:
    try:
        (folder / "secret-0").write_text("refused")
    except OSError as error:
        expect(error.errno == errno.EACCES, f"a denied name gave {error}")
    else:
        raise Failure("the rules are not in force: a denied name was created")


def _untar(lineup: Lineup, tree: trees.Tree, policy: str | None) -> tuple[float, float]:
    """Seconds, and stored bytes for each audit record."""
    drop_caches(lineup.scratch)
    with lineup.wardfs_volume() as volume, volume.deadline():
        trial = Trial(volume, count_requests=False)
        trial.root = volume.session("untar", policy)
        tree_jobs.untar(trial, tree)
        if policy:
            _expect_in_force(trial.root)
        volume.command("unmount", "untar")
        status = volume.status("untar")
    return trial.seconds, status["audit_bytes"] / status["audit_records"]


def measure_untar(lineup: Lineup, tree: trees.Tree, rounds: int) -> Iterator[Figure]:
    runs = [(_untar(lineup, tree, None), _untar(lineup, tree, _policy())) for _ in range(rounds)]
    plain = median(seconds for (seconds, _), _ in runs)
    ruled = median(seconds for _, (seconds, _) in runs)
    stored = median(record_bytes for (_, record_bytes), _ in runs)
    text = f"{ruled:.3f} s against {plain:.3f} with none ({ruled / plain - 1:+.1%})"
    values = {"seconds": ruled, "no_rules_seconds": plain}
    yield Figure(f"untar {tree.name} with {RULES:,} rules", text, ruled <= 1.1 * plain, values)
    yield Figure("stored log on untar", f"{stored:.1f} bytes a record", stored <= 25, {"bytes": stored})


def _rename_figure(name: str, here: Path, there: Path) -> Figure:
    """Judged on the slowest, since a cache could hide the cost of all but the first."""
    moves = [(here, there), (there, here)] * (RENAMES // 2)
    times = [seconds_of(lambda: source.rename(target)) * 1000 for source, target in moves]
    values = {"first_ms": times[0], "median_ms": median(times), "worst_ms": max(times)}
    text = "worst {worst_ms:.3f} ms, first {first_ms:.3f}, median {median_ms:.3f}".format(**values)
    return Figure(name, text, max(times) < 5, values)


def measure_rename(lineup: Lineup, fraction: float) -> Iterator[Figure]:
    count = max(1, round(RENAMED_FILES * fraction))
    with lineup.wardfs_volume() as volume, volume.deadline():
        root = volume.session("rename", _policy())
        _expect_in_force(root)
        (root / "deeper").mkdir()
        many_files.create(root / "tree", count, 1000)
        yield _rename_figure(f"rename {count:,} files in place", root / "tree", root / "renamed")
        yield _rename_figure(f"rename {count:,} files to another depth", root / "tree", root / "deeper/tree")
        many_files.read_back(root / "tree", min(count, 1000), 1000)
