"""A large tree of real files, taken from this machine."""

import os
from pathlib import Path

from harness.processes import run, sh
from harness.trees import regular_files

FILES = 10_000
SOURCES = [
    "include",
    "share/cmake*",
    "lib/python3*",
    "share/perl*",
    "lib/node_modules",
    "share/nodejs",
    "share/doc",
]


def pack_real_files(archive):
    """Returns the archived names. Links are left out, since some of the machine's lead far away."""
    names = []
    for source in (folder for pattern in SOURCES for folder in sorted(Path("/usr").glob(pattern))):
        if len(names) < FILES:
            names += [path.relative_to("/usr") for path in regular_files(source) if not path.is_symlink()]
    assert len(names) >= FILES
    listing = archive.with_suffix(".list")
    listing.write_bytes(b"\0".join(map(os.fsencode, names)))
    run("tar", "--create", "--file", archive, "--directory=/usr", "--null", "--files-from", listing)
    return {str(name) for name in names}


def test_ten_thousand_real_files_are_untarred_committed_and_equal_after_a_restart(store, mount, scratch):
    archive = scratch / "tree.tar"
    names = pack_real_files(archive)
    run("tar", "--extract", "--file", archive, cwd=mount)
    sh("git init -q; git add --all --force; git -c gc.auto=0 commit -qm tree", mount)

    store.remount()

    run("tar", "--compare", "--file", archive, cwd=mount)
    assert set(sh("git ls-files -z", mount).split("\0")[:-1]) == names
    assert sh("git status --porcelain --ignored", mount) == ""
    assert sh("git fsck --full --strict", mount) == ""
    store.assert_use_equals_a_recount()

    sh("find . -mindepth 1 -delete", mount)
    assert os.listdir(mount) == []
    store.assert_use_equals_a_recount()
