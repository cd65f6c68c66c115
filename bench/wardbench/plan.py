"""Which jobs make up a turn, and in what order."""

from collections.abc import Callable, Collection
from dataclasses import dataclass

from . import build_jobs, file_jobs, tree_jobs
from .trees import LARGE_TREE_FILES, Tree
from .trial import Trial

TREE_JOBS: dict[str, Callable[[Trial, Tree], None]] = {
    "untar": tree_jobs.untar,
    "grep-cold": tree_jobs.grep,
    "grep-warm": tree_jobs.grep,
    "git-commit": tree_jobs.git_commit,
    "git-status": tree_jobs.git_status,
    "sessions": tree_jobs.sessions,
    "rm": tree_jobs.remove,
}
OTHER_JOBS: dict[str, Callable[[Trial], None]] = {
    "write": file_jobs.write,
    "read-cold": file_jobs.read,
    "overwrite": file_jobs.overwrite,
    "append": file_jobs.append,
    "sqlite": file_jobs.sqlite,
    "npm": build_jobs.npm,
    "make": build_jobs.make,
}
# In running order. The cold jobs are together and read different files, so one restart serves them all.
JOBS = (
    *("untar", "write", "grep-cold", "read-cold", "grep-warm", "git-commit", "git-status"),
    *("overwrite", "append", "sqlite", "npm", "make", "sessions", "rm"),
)
COLD = {"grep-cold", "read-cold"}
SLOW_ON_LARGE_TREES = {"grep-warm", "git-commit", "git-status", "sessions", "rm"}
NEEDS = {
    "grep-cold": "untar",
    "grep-warm": "grep-cold",
    "git-commit": "untar",
    "git-status": "git-commit",
    "rm": "untar",
    "read-cold": "write",
    "overwrite": "write",
}


@dataclass(frozen=True)
class Step:
    label: str
    run: Callable[[Trial], None]
    cold: bool
    reported: bool  # False if it runs only because a later step needs its files.


def _with_needs(jobs: Collection[str]) -> set[str]:
    needed = {NEEDS[job] for job in jobs if job in NEEDS}
    return {*jobs, *(_with_needs(needed) if needed else ())}


def _jobs_on(tree: Tree, jobs: Collection[str], full: bool) -> set[str]:
    return set(jobs) if full or len(tree.files) < LARGE_TREE_FILES else set(jobs) - SLOW_ON_LARGE_TREES


def _on_tree(job: str, tree: Tree) -> Callable[[Trial], None]:
    return lambda trial: TREE_JOBS[job](trial, tree)


def steps(jobs: Collection[str], trees: list[Tree], full: bool) -> list[Step]:
    """To keep a round short, some jobs leave large trees out, unless `full` is set or there is no small tree."""
    full = full or all(len(tree.files) >= LARGE_TREE_FILES for tree in trees)
    plan = []
    for job in JOBS:
        if job in OTHER_JOBS:
            if job in _with_needs(jobs):
                plan.append(Step(job, OTHER_JOBS[job], job in COLD, job in jobs))
            continue
        for tree in trees:
            wanted = _jobs_on(tree, jobs, full)
            if job in _with_needs(wanted):
                plan.append(Step(f"{job} {tree.name}", _on_tree(job, tree), job in COLD, job in wanted))
    return plan
