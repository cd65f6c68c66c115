"""Making, describing and measuring directory trees."""

import contextlib
import hashlib
import os
import stat
from pathlib import Path


def plant(root, files):
    """Makes the files of a {path: text} mapping, and their directories."""
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)


def walk(root):
    """The relative path of everything that can be listed beneath `root`, sorted. Follows no link."""
    return sorted(
        os.path.relpath(os.path.join(folder, name), root)
        for folder, folders, files in os.walk(root)
        for name in folders + files
    )


def xattrs(path):
    names = os.listxattr(path, follow_symlinks=False)
    return {name: os.getxattr(path, name, follow_symlinks=False) for name in names}


def describe_file(path):
    """What two filesystems must agree on after the same operations."""
    info = path.lstat()
    facts = {"mode": oct(info.st_mode), "owner": (info.st_uid, info.st_gid), "links": info.st_nlink}
    facts["xattrs"] = xattrs(path)
    if stat.S_ISREG(info.st_mode):
        facts |= {"size": info.st_size, "sha256": hashlib.sha256(path.read_bytes()).hexdigest()}
    elif stat.S_ISLNK(info.st_mode):
        facts["target"] = os.readlink(path)
    return facts


def describe(root):
    return {name: describe_file(root / name) for name in walk(root)}


def describe_exactly(root):
    """Adds what one filesystem must keep across mounts: inode numbers and times."""
    tree = describe(root)
    for name, facts in tree.items():
        info = (root / name).lstat()
        facts |= {"inode": info.st_ino, "mtime": info.st_mtime_ns, "ctime": info.st_ctime_ns}
    return tree


def quota_use(root):
    """Counts a tree as the quota is documented to."""
    paths = [root / name for name in walk(root)]
    inodes = {path.lstat().st_ino: path for path in paths}
    total = sum(len(os.fsencode(path.name)) for path in paths)
    for path in inodes.values():
        if path.is_symlink() or path.is_file():
            total += path.lstat().st_size
        total += sum(len(name) + len(value) for name, value in xattrs(path).items())
    return {"bytes": total, "inodes": len(inodes)}


def regular_files(root):
    return [path for path in Path(root).rglob("*") if path.is_file()]


def total_size(root):
    total = 0
    for path in regular_files(root):
        with contextlib.suppress(FileNotFoundError):  # A live store deletes files as it goes.
            total += path.stat().st_size
    return total
