"""The speed that wardfs promises, judged against one comparison. None means not measured."""

from statistics import geometric_mean

from .lineup import ENCRYPTED_PEERS
from .results import Results
from .table import Figure


def time_limit(results: Results, job: str) -> float | None:
    """Half the fastest encrypted peer's time, or 1.25 times ext4's where ext4 is not 2.5 times that peer."""
    peers = results.encrypted_peer_seconds(job)
    return max(min(peers) / 2, 1.25 * (results.seconds("ext4", job) or 0)) if peers else None


def within(results: Results, job: str, limit: float | None) -> bool | None:
    if limit is None or not results.turns_of("wardfs"):
        return None
    seconds = results.seconds("wardfs", job)
    return seconds is not None and seconds <= limit


def mean_speedup(results: Results, filesystem: str) -> float | None:
    speedups = [speedup for job in results.jobs if (speedup := results.speedup(filesystem, job))]
    return geometric_mean(speedups) if len(speedups) == len(results.jobs) else None


def _on_every_job(results: Results, target: str, limits: list[float | None]) -> Figure:
    verdicts = {job: within(results, job, limit) for job, limit in zip(results.jobs, limits)}
    missed = [job for job, met in verdicts.items() if met is False]
    if missed:
        return Figure(target, f"not on {', '.join(missed)}", False)
    return Figure(target, "on every job", True) if all(verdicts.values()) else Figure(target, "not measured")


def _on_average(results: Results, least: float) -> Figure:
    target = f"Geometric mean over {least:g}x the fastest encrypted peer"
    mean = mean_speedup(results, "wardfs")
    return Figure(target, f"{mean:.2f}x", mean > least) if mean else Figure(target, "not measured")


def _cpu(results: Results) -> Figure:
    target = "Fewer server CPU seconds than gocryptfs"
    own, other = (results.usage(name, lambda usage: usage.cpu_seconds) for name in ("wardfs", "gocryptfs"))
    return (
        Figure(target, f"{own:.1f} against {other:.1f}", own < other)
        if own and other
        else Figure(target, "not measured")
    )


def judge(results: Results) -> list[Figure]:
    if results.busy:
        slowest = [max(results.encrypted_peer_seconds(job), default=None) for job in results.jobs]
        figures = [
            _on_average(results, 1),
            _on_every_job(results, "No job starves: none behind all the encrypted peers", slowest),
        ]
    else:
        limits = [time_limit(results, job) for job in results.jobs]
        overlay = [results.seconds("fuse-overlayfs", job) for job in results.jobs]
        figures = [
            _on_every_job(results, "2x the fastest encrypted peer, or within 25% of ext4", limits),
            _on_average(results, 3),
            _on_every_job(results, "No slower than fuse-overlayfs", overlay),
        ]
    figures.append(_cpu(results))
    if absent := [name for name in ("ext4", *ENCRYPTED_PEERS) if name not in results.versions]:
        figures.append(Figure("Judged without", ", ".join(absent)))
    return figures
