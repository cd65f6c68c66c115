"""The contents of files behave as on ext4."""

import fcntl
import mmap
import os
import stat

import pytest
from harness import GIB, KIB, MIB
from harness.calls import PUNCH_HOLE, append, fallocate, forget_pages, opened, outcome, write_at
from harness.processes import NOBODY, sh


def test_bytes_stored_through_a_mapping_after_close_are_kept(store, mount):
    (mount / "f").write_bytes(bytes(4 * KIB))
    script = """
import ctypes, mmap, os
libc = ctypes.CDLL(None)
libc.mmap.restype = ctypes.c_void_p
fd = os.open("f", os.O_RDWR)  # The mmap module would keep a copy of this open.
address = libc.mmap(None, ctypes.c_size_t(4096), mmap.PROT_WRITE, mmap.MAP_SHARED, fd, ctypes.c_int64(0))
os.close(fd)
ctypes.memmove(address, b"ok", 2)
"""
    sh(f"python3 -c '{script}'", mount)
    assert (store.remount() / "f").read_bytes() == b"ok".ljust(4 * KIB, b"\0")


def test_unmount_stores_dirty_mapped_pages(store, mount):
    (mount / "f").write_bytes(b"old")
    with opened(mount / "f", os.O_RDWR) as fd:
        mapping = mmap.mmap(fd, 0)
    mapping[:] = b"new"
    store.unmount()
    mapping.close()
    assert (store.remount() / "f").read_bytes() == b"new"


def test_a_private_mapping_leaves_the_file_alone(store, mount):
    (mount / "f").write_bytes(b"old")
    with opened(mount / "f") as fd, mmap.mmap(fd, 0, access=mmap.ACCESS_COPY) as mapping:
        mapping[:] = b"new"
    assert (store.remount() / "f").read_bytes() == b"old"


def test_cached_readers_and_mappings_see_another_handles_writes(mount):
    (mount / "f").write_bytes(b"aaaa")
    with opened(mount / "f") as fd, mmap.mmap(fd, 0, access=mmap.ACCESS_READ) as mapping:
        assert (os.pread(fd, 9, 0), mapping[:]) == (b"aaaa", b"aaaa")
        write_at(mount / "f", b"bb", 1)
        append(mount / "f", b"c")
        assert (os.pread(fd, 9, 0), mapping[:]) == (b"abbac", b"abba")


def test_an_open_file_works_after_it_and_its_directory_are_deleted(mount):
    (mount / "d").mkdir()
    with opened(mount / "d/t", os.O_RDWR | os.O_CREAT) as fd:
        os.unlink(mount / "d/t")
        os.rmdir(mount / "d")
        os.write(fd, b"abc")
        os.ftruncate(fd, 2)
        os.fchmod(fd, 0o600)
        assert (os.fstat(fd).st_nlink, os.fstat(fd).st_mode) == (0, stat.S_IFREG | 0o600)
        with open(f"/proc/self/fd/{fd}") as again:
            assert again.read() == "ab"
        assert os.listdir(mount) == []


def test_truncation_leaves_no_old_bytes(store, mount):
    sh("printf LONGTEXT > f; printf s > f; printf ABCDEFGH > g", mount)
    sh("truncate -s 2 g; truncate -s 8 g", store.remount())
    store.remount()
    assert ((mount / "f").read_bytes(), (mount / "g").read_bytes()) == (b"s", b"AB\0\0\0\0\0\0")


def test_holes_read_as_zeros_and_seeking_finds_them(store, mount):
    with opened(mount / "f", os.O_RDWR | os.O_CREAT) as fd:
        os.pwrite(fd, b"x" * 12 * MIB, 5 * GIB)
        fallocate(fd, PUNCH_HOLE, 5 * GIB + 4 * MIB, 4 * MIB)
    with opened(store.remount() / "f") as fd:
        assert os.lseek(fd, 0, os.SEEK_DATA) == 5 * GIB
        assert os.lseek(fd, 5 * GIB, os.SEEK_HOLE) == 5 * GIB + 4 * MIB
        assert os.lseek(fd, 5 * GIB + 4 * MIB, os.SEEK_DATA) == 5 * GIB + 8 * MIB
        assert outcome(os.lseek, fd, 5 * GIB + 12 * MIB, os.SEEK_DATA) == "ENXIO"
        forget_pages(fd)
        assert os.pread(fd, 4, 5 * GIB + 4 * MIB - 2) == b"xx\0\0"


def test_an_unnamed_file_works_or_is_refused_as_callers_expect(mount):
    if (result := outcome(lambda: os.close(os.open(mount, os.O_TMPFILE | os.O_RDWR)))) != "ok":
        assert result == "EOPNOTSUPP"
        return
    with opened(mount, os.O_TMPFILE | os.O_RDWR) as fd, opened("/proc/self/fd") as descriptors:
        os.write(fd, b"x")
        os.link(str(fd), mount / "named", src_dir_fd=descriptors)
    assert (mount / "named").read_bytes() == b"x"


def test_locks_exclude_across_two_mounts_of_a_session(store, mount, scratch):
    store.run("mount", "s", scratch)
    with opened(mount / "f", os.O_RDWR | os.O_CREAT) as one, opened(scratch / "f", os.O_RDWR) as other:
        fcntl.flock(one, fcntl.LOCK_EX)
        assert outcome(fcntl.flock, other, fcntl.LOCK_EX | fcntl.LOCK_NB) == "EAGAIN"
    assert sorted(store.json("status", "s")["mounts"]) == sorted([str(mount), str(scratch)])
    store.unmount()
    assert os.listdir(scratch) == []


@pytest.mark.parametrize("change", ["echo x >> f", "echo x > f", "echo x 1<> f", "truncate -s 1 f"])
def test_another_users_change_drops_the_set_id_bits(store, change):
    mount = store.mount("--root-mode", "755")
    sh("echo program > f; chmod 6777 f", mount)
    sh(change, mount, user=NOBODY)
    assert stat.S_IMODE((mount / "f").stat().st_mode) == 0o777
    assert stat.S_IMODE((store.remount() / "f").stat().st_mode) == 0o777


def test_writes_do_not_each_ask_for_an_xattr(store, mount):
    sh("touch f; setfattr -n user.a -v 1 f; dd if=/dev/zero of=g bs=4k count=100", mount)
    assert len(store.log("--op", "getxattr")) < 10
    assert os.getxattr(mount / "f", "user.a") == b"1"
