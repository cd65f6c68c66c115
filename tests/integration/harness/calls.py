"""System calls that Python lacks, and their outcomes as values."""

import contextlib
import ctypes
import errno
import mmap
import os

RENAME_NOREPLACE, RENAME_EXCHANGE = 1, 2
KEEP_SIZE, PUNCH_HOLE = 1, 3  # A hole is always punched with KEEP_SIZE.

_AT_FDCWD = -100
_MNT_FORCE, _MNT_DETACH = 1, 2
_libc = ctypes.CDLL(None, use_errno=True)


def _call(function, *arguments):
    if function(*arguments) < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


def rename2(source, target, flags):
    _call(_libc.renameat2, _AT_FDCWD, os.fsencode(source), _AT_FDCWD, os.fsencode(target), flags)


def exchange(one, other):
    rename2(one, other, RENAME_EXCHANGE)


def fallocate(fd, mode, offset, length):
    _call(_libc.fallocate, fd, mode, ctypes.c_int64(offset), ctypes.c_int64(length))


def force_unmount(path):
    """On FUSE this also aborts the connection, which frees every caller that waits for it."""
    _call(_libc.umount2, os.fsencode(path), _MNT_FORCE | _MNT_DETACH)


def mounts_under(folder):
    """The mount points beneath a folder, the latest first. Touches none of them."""
    with open("/proc/self/mounts", errors="surrogateescape") as table:
        points = [line.split()[1].replace(r"\040", " ") for line in table]
    return [point for point in reversed(points) if f"{point}/".startswith(f"{folder}/")]


@contextlib.contextmanager
def opened(path, flags=os.O_RDONLY, mode=0o644):
    fd = os.open(path, flags, mode)
    try:
        yield fd
    finally:
        os.close(fd)


def write_at(path, data, offset=0, flags=0):
    with opened(path, os.O_WRONLY | flags) as fd:
        return os.pwrite(fd, data, offset)


def append(path, data):
    with opened(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND) as fd:
        return os.write(fd, data)


def write_mapped(path, data, offset=0):
    with opened(path, os.O_RDWR) as fd, mmap.mmap(fd, 0) as mapping:
        mapping[offset : offset + len(data)] = data
        mapping.flush()


def copy_range(source, target, count, source_offset=0, target_offset=0):
    """Returns how much was copied, which is `count` unless the source ends first."""
    with opened(source) as reader, opened(target, os.O_WRONLY | os.O_CREAT) as writer:
        done = 0
        while step := os.copy_file_range(
            reader, writer, count - done, source_offset + done, target_offset + done
        ):
            done += step
        return done


def fsync(path):
    with opened(path) as fd:
        os.fsync(fd)


def write_durably(path, data):
    path.write_bytes(data)
    fsync(path)
    fsync(path.parent)


def forget_pages(fd):
    """Makes the next read come from the filesystem instead of the page cache."""
    os.posix_fadvise(fd, 0, 0, os.POSIX_FADV_DONTNEED)


def outcome(call, *arguments, **options):
    """Makes a call, and returns "ok" or the name of its errno, as the log would."""
    try:
        call(*arguments, **options)
    except OSError as error:
        return error_name(error)
    return "ok"


def error_name(error):
    return "EOPNOTSUPP" if error.errno == errno.EOPNOTSUPP else errno.errorcode[error.errno]
