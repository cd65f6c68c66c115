"""A comparison as Markdown."""

from collections.abc import Callable

from . import table, targets
from .machine import MIB
from .results import Results
from .volume import Usage

_USAGE_ROWS: dict[str, Callable[[Usage], float]] = {
    "Server CPU seconds": lambda usage: usage.cpu_seconds,
    "Server peak memory, MiB": lambda usage: usage.peak_bytes / MIB,
    "Stored at first unmount, MiB": lambda usage: usage.stored_bytes[0] / MIB,
    "Stored at last unmount, MiB": lambda usage: usage.stored_bytes[-1] / MIB,
}


def _cell(value: float | None, form: str) -> str:
    return form.format(value) if value else "-"


def _setting(results: Results) -> str:
    rounds = f"Median seconds of {results.rounds} rounds" if results.rounds > 1 else "Seconds in one round"
    load = ", with every core kept busy" if results.busy else ""
    trees = ", ".join(f"{name} has {files:,} files" for name, files in results.tree_files.items())
    return f"{rounds} on {results.machine}{load}." + (f" Trees: {trees}." if trees else "")


def _times(results: Results) -> str:
    header = ["Job", *(f"{name} {version}".strip() for name, version in results.versions.items())]
    rows = [
        [job, *(_cell(results.seconds(name, job), "{:.3f}") for name in results.versions)]
        for job in results.jobs
    ]
    if "wardfs" in results.versions:
        header.append("Speed-up")
        for row, job in zip(rows, results.jobs):
            row.append(_cell(results.speedup("wardfs", job), "{:.2f}x"))
    if "wardfs" in results.versions and not results.busy:
        header += ["Limit", "Target"]
        for row, job in zip(rows, results.jobs):
            limit = targets.time_limit(results, job)
            row += [_cell(limit, "{:.3f}"), table.VERDICTS[targets.within(results, job, limit)]]
    return table.render(header, rows)


def _totals(results: Results) -> str:
    names = list(results.versions)
    means = (_cell(targets.mean_speedup(results, name), "{:.2f}x") for name in names)
    rows = [["Speed-up on the fastest encrypted peer, geometric mean", *means]]
    for title, figure in _USAGE_ROWS.items():
        rows.append([title, *(_cell(results.usage(name, figure), "{:.1f}") for name in names)])
    return table.render(["Whole round", *names], rows)


def _requests(requests: dict[str, dict[str, int]]) -> str:
    rows = [
        [job, str(sum(by_op.values())), ", ".join(f"{op} {count}" for op, count in by_op.items())]
        for job, by_op in requests.items()
    ]
    return table.render(["Job", "Requests to wardfs", "By op"], rows)


def markdown(results: Results) -> str:
    parts = [_setting(results), _times(results), _totals(results)]
    if turns := results.turns_of("wardfs"):
        parts.append(table.render_figures(targets.judge(results)))
        if turns[-1].requests:
            parts.append(_requests(turns[-1].requests))
    failures = [
        [turn.filesystem, job, " ".join(reason.split())]
        for turn in results.turns
        for job, reason in turn.failures.items()
    ]
    if failures:
        parts.append(table.render(["Failed", "Job", "Reason"], failures))
    return "\n\n".join(parts)
