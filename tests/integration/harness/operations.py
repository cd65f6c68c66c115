"""Random filesystem operations that can be replayed on any directory."""

import os
import random

from harness import KIB, MIB, calls
from harness.trees import describe_file

SEEDS = [int(seed) for seed in os.environ.get("WARDFS_SEEDS", "1,2,3").split(",")]
STEPS = int(os.environ.get("WARDFS_STEPS", "1500"))

NAMES = "abcd"  # Few, so that operations collide.
_HANDLES = 4


class Actor:
    """Performs operations beneath a root. Each public method is one; paths are relative."""

    def __init__(self, root):
        self._root = root
        self._handles = {}

    def __call__(self, name, *arguments):
        """Returns what the operation gave, or the name of its errno."""
        try:
            return getattr(self, name)(*arguments)
        except OSError as error:
            return calls.error_name(error)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for slot in list(self._handles):
            self.close(slot)

    def mkdir(self, path):
        os.mkdir(self._root / path)

    def rmdir(self, path):
        os.rmdir(self._root / path)

    def unlink(self, path):
        os.unlink(self._root / path)

    def rename(self, source, target, flags):
        calls.rename2(self._root / source, self._root / target, flags)

    def link(self, source, target):
        os.link(self._root / source, self._root / target, follow_symlinks=False)

    def symlink(self, target, path):
        os.symlink(target, self._root / path)

    def write(self, path, data, offset, flags):
        return calls.write_at(self._root / path, _expand(data), offset, flags)

    def write_mapped(self, path, data, offset):
        if size := os.stat(self._root / path).st_size:
            calls.write_mapped(self._root / path, _expand(data)[: size - offset % size], offset % size)

    def read(self, path, count, offset):
        with calls.opened(self._root / path) as fd:
            calls.forget_pages(fd)
            return os.pread(fd, count, offset)

    def truncate(self, path, size):
        os.truncate(self._root / path, size)

    def fallocate(self, path, mode, offset, length):
        with calls.opened(self._root / path, os.O_WRONLY) as fd:
            calls.fallocate(fd, mode, offset, length)

    def copy(self, source, target, count, source_offset, target_offset):
        return calls.copy_range(self._root / source, self._root / target, count, source_offset, target_offset)

    def chmod(self, path, mode):
        os.chmod(self._root / path, mode)

    def chown(self, path, uid, gid):
        os.lchown(self._root / path, uid, gid)

    def utime(self, path, nanoseconds):
        os.utime(self._root / path, ns=(nanoseconds, nanoseconds))
        return os.stat(self._root / path).st_mtime_ns

    def setxattr(self, path, name, value, flags):
        os.setxattr(self._root / path, name, value, flags)

    def removexattr(self, path, name):
        os.removexattr(self._root / path, name)

    def listdir(self, path):
        return sorted(os.listdir(self._root / path))

    def describe(self, path):
        return describe_file(self._root / path)

    def fsync(self, path):
        calls.fsync(self._root / path)

    def open(self, slot, path):
        self.close(slot)
        self._handles[slot] = os.open(self._root / path, os.O_RDWR | os.O_CREAT, 0o644)

    def close(self, slot):
        if slot in self._handles:
            os.close(self._handles.pop(slot))

    def write_handle(self, slot, data, offset):
        return os.pwrite(self._handles.get(slot, -1), _expand(data), offset)

    def read_handle(self, slot, count, offset):
        fd = self._handles.get(slot, -1)
        return os.pread(fd, count, offset), os.fstat(fd).st_size, os.fstat(fd).st_nlink


def _expand(data):
    """Data is (seed, length), so that a failing operation prints in one line."""
    seed, length = data
    return random.Random(seed).randbytes(length) if seed % 4 else bytes([seed % 3]) * length


def random_operation(rng, paths):
    """Arguments for an Actor, mostly about `paths`. Its symlinks point only downwards."""

    def old():
        return rng.choice(paths) if paths and rng.random() < 0.9 else new()

    def new():
        parent = rng.choice(paths) if paths and rng.random() < 0.8 else ""
        return os.path.join(rng.choice([parent, os.path.dirname(parent)]), rng.choice(NAMES))

    def either():
        return rng.choice([old, new])()

    def size():
        """Often at or beside the edge of a page or a chunk."""
        edge = rng.choice([4 * KIB, 64 * KIB, 256 * KIB, MIB]) + rng.choice([-1, 0, 1])
        return rng.choice([0, rng.randrange(100), rng.randrange(10_000), rng.randrange(edge), edge])

    def data():
        return rng.randrange(1000), size()

    slot = rng.randrange(_HANDLES)
    xattr = f"user.{rng.choice('xy')}"
    creating = os.O_CREAT | rng.choice([0, 0, os.O_EXCL, os.O_TRUNC, os.O_APPEND])
    weighted = [
        (6, ("mkdir", new())),
        (2, ("rmdir", old())),
        (3, ("unlink", old())),
        (6, ("rename", old(), either(), rng.choice([0, 0, calls.RENAME_NOREPLACE, calls.RENAME_EXCHANGE]))),
        (2, ("link", old(), new())),
        (1, ("symlink", "/".join(rng.choices(NAMES, k=rng.randint(1, 2))), new())),
        (12, ("write", either(), data(), size(), creating)),
        (3, ("write_mapped", old(), data(), size())),
        (6, ("read", old(), size(), size())),
        (4, ("truncate", old(), size())),
        (3, ("fallocate", old(), rng.choice([0, calls.KEEP_SIZE, calls.PUNCH_HOLE]), size(), size())),
        (4, ("copy", old(), either(), size(), size(), size())),
        (2, ("chmod", old(), rng.choice([0o600, 0o755, 0o1777, 0o2775, 0o4755]))),
        (1, ("chown", old(), rng.choice([-1, 0, 7]), rng.choice([-1, 0, 8]))),
        (1, ("utime", old(), rng.randrange(2 * 10**18))),
        (
            2,
            (
                "setxattr",
                old(),
                xattr,
                rng.randbytes(slot * 9),
                rng.choice([0, os.XATTR_CREATE, os.XATTR_REPLACE]),
            ),
        ),
        (1, ("removexattr", old(), xattr)),
        (2, ("listdir", old())),
        (3, ("describe", old())),
        (1, ("fsync", old())),
        (3, ("open", slot, either())),
        (1, ("close", slot)),
        (4, ("write_handle", slot, data(), size())),
        (4, ("read_handle", slot, size(), size())),
    ]
    weights, operations = zip(*weighted)
    return rng.choices(operations, weights)[0]
