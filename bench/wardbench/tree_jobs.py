"""Jobs on a source tree."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from . import machine, trees
from .shell import expect, run
from .trees import Tree
from .trial import Trial

SESSIONS = 8
STATUS_RUNS = 3


def untar(trial: Trial, tree: Tree) -> None:
    machine.preload(tree.archive, machine.installed("tar"))
    with trial.timed():
        trees.untar(tree.archive, trial.root / tree.name)
    trees.expect_copy(tree.original, trial.root / tree.name)


def grep(trial: Trial, tree: Tree) -> None:
    machine.preload(machine.installed("grep"))
    with trial.timed():
        counts = trees.grep(trial.root / tree.name)
    expect(counts == tree.grep_answer(), "grep counted other matches than in the original")


def git_commit(trial: Trial, tree: Tree) -> None:
    machine.preload(machine.installed("git"))
    answer = tree.git_answer()
    with trial.timed():
        trees.commit(trial.root / tree.name)
    found = trees.git(trial.root / tree.name, "rev-parse", "HEAD^{tree}")
    expect(found == answer, "the commit holds another tree than the original's")


def git_status(trial: Trial, tree: Tree) -> None:
    with trial.timed():
        changes = [trees.git(trial.root / tree.name, "status", "--porcelain") for _ in range(STATUS_RUNS)]
    expect(not any(changes), "git status shows changes in a tree just committed")


def remove(trial: Trial, tree: Tree) -> None:
    with trial.timed():
        run("rm", "-r", trial.root / tree.name)
    expect(not (trial.root / tree.name).exists(), "the tree is still there")


def sessions(trial: Trial, tree: Tree) -> None:
    def work(archive: Path, workspace: Path) -> list[str]:
        trees.untar(archive, workspace / "part")
        return trees.grep(workspace / "part")

    archives = tree.parts(SESSIONS)
    machine.preload(*archives)
    workspaces = [trial.volume.session(f"s{number}-{tree.home.name}") for number in range(SESSIONS)]
    with ThreadPoolExecutor(SESSIONS) as pool, trial.timed():
        counts = list(pool.map(work, archives, workspaces))
    found = sorted(line for part in counts for line in part)
    expect(found == tree.grep_answer(), "grep counted other matches than in the original")
