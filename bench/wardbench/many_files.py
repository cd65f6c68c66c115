"""Folders of numbered small files."""

import os
from collections.abc import Iterator
from pathlib import Path

from .shell import Failure, expect


def _folders(top: Path, count: int, per_folder: int) -> Iterator[tuple[Path, range]]:
    for first in range(0, count, per_folder):
        yield top / f"folder-{first}", range(first, min(count, first + per_folder))


def _contents(number: int) -> bytes:
    return b"This is file %d.\n" % number


def create(top: Path, count: int, per_folder: int) -> None:
    for folder, numbers in _folders(top, count, per_folder):
        folder.mkdir(parents=True)
        for number in numbers:
            file = os.open(f"{folder}/file-{number}.txt", os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o644)
            os.write(file, _contents(number))
            os.close(file)


def read_back(top: Path, count: int, per_folder: int) -> None:
    """Lists every folder, and reads and compares every file."""
    for folder, numbers in _folders(top, count, per_folder):
        expect(len(os.listdir(folder)) == len(numbers), f"{folder} lists the wrong number of files")
        for number in numbers:
            file = os.open(f"{folder}/file-{number}.txt", os.O_RDONLY)
            found = os.read(file, 100)
            os.close(file)
            if found != _contents(number):
                raise Failure(f"{folder}/file-{number}.txt differs")
