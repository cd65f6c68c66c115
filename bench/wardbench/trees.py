"""Real source trees, and the answers that each job must give on them."""

import hashlib
import os
import stat
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from . import machine
from .shell import expect, run

PACKAGES = {"go": "golang-1.19-src", "cmake": "cmake-data"}
LARGE_TREE_FILES = 10_000


def grep(folder: Path) -> list[str]:
    """Reads every file whole. The answer is a count for each."""
    return sorted(run("grep", "-r", "--count", "return", ".", cwd=folder).splitlines())


def git(folder: Path, *words: str) -> str:
    """The repository is beside the tree, so that other jobs meet the same files with or without it."""
    environment = {
        "GIT_DIR": f"{folder}.git",
        "GIT_WORK_TREE": str(folder),
        "GIT_CONFIG_GLOBAL": os.devnull,
        "GIT_CONFIG_NOSYSTEM": "1",
    }
    settings = ["-c", "user.name=bench", "-c", "user.email=bench@example.org", "-c", "gc.auto=0"]
    return run("git", *settings, *words, cwd=folder, env=environment)


def commit(folder: Path) -> None:
    git(folder, "init", "--quiet")
    git(folder, "add", "--all", "--force")
    git(folder, "commit", "--quiet", "--message", "Add everything")


def untar(archive: Path, folder: Path) -> None:
    folder.mkdir()
    run("tar", "-xf", archive, "-C", folder)


def file_names(folder: Path) -> list[str]:
    return sorted(
        os.path.join(parent, name)[len(str(folder)) + 1 :]
        for parent, _, names in os.walk(folder)
        for name in names
    )


def expect_copy(original: Path, copy: Path) -> None:
    """Compares every name, and the mode and contents of about 200 files."""
    names = file_names(original)
    expect(file_names(copy) == names, f"{copy} does not list the files of {original}")
    for name in names[:: len(names) // 200 + 1]:
        mode = (original / name).lstat().st_mode
        expect((copy / name).lstat().st_mode == mode, f"{copy / name} has the wrong mode")
        if stat.S_ISREG(mode):
            expect((copy / name).read_bytes() == (original / name).read_bytes(), f"{copy / name} differs")


@dataclass(frozen=True)
class Tree:
    name: str
    home: Path

    @property
    def archive(self) -> Path:
        return self.home / "tree.tar"

    @property
    def original(self) -> Path:
        return self.home / "tree"

    @cached_property
    def files(self) -> list[str]:
        return file_names(self.original)

    def grep_answer(self) -> list[str]:
        return (self.home / "grep").read_text(errors="surrogateescape").splitlines()

    def git_answer(self) -> str:
        def record(folder: Path) -> None:
            commit(self.original)
            (folder / "id").write_text(git(self.original, "rev-parse", "HEAD^{tree}"))
            run("rm", "-rf", f"{self.original}.git")

        return (machine.cached(f"{self.home.name}/git", record) / "id").read_text()

    def parts(self, count: int) -> list[Path]:
        """The tree as several archives with no file in common, so that sharing chunks does not help."""

        def split(folder: Path) -> None:
            for part in range(count):
                names = "\0".join(self.files[part::count])
                run("tar", "-cf", folder / f"{part}.tar", "--null", "-T", "-", cwd=self.original, stdin=names)

        return sorted(machine.cached(f"{self.home.name}/parts-{count}", split).glob("*.tar"))


def load(source: str) -> Tree:
    """`source` is a key of PACKAGES, or a folder, which is copied the first time that it is used."""

    def prepare(home: Path) -> None:
        folder = Path(source)
        if source in PACKAGES:
            machine.apt_get("download", PACKAGES[source], cwd=home)
            folder = home / "package"
            run("dpkg-deb", "--extract", next(home.glob("*.deb")), folder)
        run("tar", "--sort=name", "-cf", home / "tree.tar", "-C", folder, ".")
        run("rm", "-rf", home / "package", *home.glob("*.deb"))
        untar(home / "tree.tar", home / "tree")
        (home / "grep").write_text("\n".join(grep(home / "tree")), errors="surrogateescape")

    if source in PACKAGES:
        return Tree(source, machine.cached(f"tree-{source}", prepare))
    path = Path(source).resolve()
    expect(path.is_dir(), f"the tree {source} is neither a folder nor one of: {', '.join(PACKAGES)}")
    return Tree(path.name, machine.cached(f"tree-{hashlib.sha256(bytes(path)).hexdigest()[:12]}", prepare))
