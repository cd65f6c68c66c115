"""The server dies, and the workload does not notice."""

import contextlib
import ctypes
import itertools
import mmap
import os
import random
import re
import signal
import time
from pathlib import Path

from harness import KIB
from harness.calls import append, forget_pages, mounts_under, opened, outcome
from harness.processes import Worker, has_ended, wait_until

KILLS = int(os.environ.get("WARDFS_KILLS", "25"))
PAGE = 4 * KIB
PAGES = 64
KEPT_FILES = 50


def line(number):
    return b"%09d\n" % number


def change_names(root):
    """Each of these calls fails if it is applied twice, or if the one before it was lost."""
    for number in itertools.count():
        (root / "d").mkdir()
        with open(root / "d/new", "xb") as file:
            file.write(line(number))
        os.setxattr(root / "d/new", "user.n", line(number), os.XATTR_CREATE)
        os.link(root / "d/new", root / "d/hard")
        os.symlink("hard", root / "d/soft")
        os.rename(root / "d/new", root / f"kept/{number}")
        assert (root / "d/soft").read_bytes() == line(number)
        os.unlink(root / "d/soft")
        os.unlink(root / "d/hard")
        os.rmdir(root / "d")
        if number >= KEPT_FILES:
            os.unlink(root / f"kept/{number - KEPT_FILES}")
        yield time.sleep(0.001)


def append_lines(path):
    with opened(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND) as fd:
        for number in itertools.count():
            assert os.write(fd, line(number)) == len(line(number))
            yield time.sleep(0.0005)


def store_through_a_mapping(path):
    """Every step has a place of its own, so a lost write-back stays lost."""
    with opened(path, os.O_RDWR | os.O_CREAT) as fd:
        for number in itertools.count():
            os.ftruncate(fd, (number + 1) * PAGE)
            with mmap.mmap(fd, PAGE, offset=number * PAGE) as mapping:
                mapping[:10] = line(number)
                if number % 2:
                    mapping.flush()
            yield time.sleep(0.002)


def use_a_deleted_file(path):
    with opened(path, os.O_RDWR | os.O_CREAT) as fd:
        os.unlink(path)
        while True:
            os.pwrite(fd, block := os.urandom(PAGES * PAGE), 0)
            forget_pages(fd)
            assert os.pread(fd, len(block), 0) == block
            yield time.sleep(0.005)


def test_killing_the_server_under_load_fails_no_call_and_loses_nothing(store, mount):
    (mount / "kept").mkdir()
    rng = random.Random(1)
    with (
        Worker(change_names(mount)) as names,
        Worker(append_lines(mount / "lines")) as lines,
        Worker(store_through_a_mapping(mount / "mapped")) as mapped,
        Worker(use_a_deleted_file(mount / "deleted")) as deleted,
    ):
        for _ in range(KILLS):
            for worker in (names, lines, mapped, deleted):
                worker.advance()
            time.sleep(rng.uniform(0, 0.2))
            store.kill_server()
    assert store.json("status")["restarts"] == KILLS
    store.assert_use_equals_a_recount()

    store.remount()
    kept = {int(path.name): path.read_bytes() for path in (mount / "kept").iterdir()}
    assert kept == {number: line(number) for number in range(names.steps)[-KEPT_FILES:]}
    assert (mount / "lines").read_bytes() == b"".join(map(line, range(lines.steps)))
    pages = (mount / "mapped").read_bytes()
    assert [pages[start : start + 10] for start in range(0, len(pages), PAGE)] == [
        *map(line, range(mapped.steps))
    ]
    assert [r["target"] for r in store.log("--op", "rename")] == [f"/kept/{n}" for n in range(names.steps)]
    assert [r["offset"] for r in store.log("--op", "write", "--path", "/lines")] == [
        *range(0, lines.steps * 10, 10)
    ]
    assert store.json("log", "s", "--verify")["ok"]


def test_a_write_after_a_crash_is_still_logged_under_whoever_opened_the_file(store, mount):
    (mount / "f").write_text("old")
    with opened(mount / "f", os.O_RDWR) as fd, mmap.mmap(fd, 0) as mapping:
        mapping[:] = b"new"
        store.kill_server()
        mapping.flush()
    assert [record["pid"] for record in store.log("--op", "write")] == [os.getpid()] * 2


def test_the_next_command_clears_the_stale_mounts_of_a_killed_supervisor(store, mount):
    other = store.mount(name="other")
    (mount / "f").write_text("acknowledged")
    fd = os.open(mount / "deleted", os.O_WRONLY | os.O_CREAT)
    os.write(fd, b"x")
    os.unlink(mount / "deleted")
    store.kill_everything()
    outcome(os.close, fd)
    assert outcome(os.statvfs, other) == "ENOTCONN"

    assert (store.mount() / "f").read_text() == "acknowledged"
    assert mounts_under(store.folder) == [str(mount)]
    store.assert_use_equals_a_recount()


def test_a_server_that_keeps_crashing_is_given_up_on_and_no_caller_hangs(store, mount):
    supervisor = store.json("status")["supervisor_pid"]

    def crash_the_server():
        for pid in store.pids():
            with contextlib.suppress(OSError):
                if b"--supervised" in Path(f"/proc/{pid}/cmdline").read_bytes():
                    os.kill(pid, signal.SIGABRT)
        return has_ended(supervisor)

    with Worker(append_lines(mount / "lines"), may_fail=True) as lines:
        lines.advance()
        wait_until(crash_the_server, "the supervisor gives up")
    assert re.search(r"(giv|gave)\w* up", store.server_log(), re.IGNORECASE)

    assert (store.mount() / "lines").read_bytes().startswith(b"".join(map(line, range(lines.steps))))
    append(mount / "lines", b"works again")


def test_the_next_command_clears_a_mount_that_is_held_open_with_no_server(store, mount):
    """So does a notification to the kernel, if it is waiting for the server when that is killed."""
    pid = store.server_pid()
    fds = Path(f"/proc/{pid}/fd")
    device = next(int(fd.name) for fd in fds.iterdir() if os.path.realpath(fd) == "/dev/fuse")
    server = os.pidfd_open(pid)
    pidfd_getfd = 438
    held = ctypes.CDLL(None).syscall(pidfd_getfd, server, device, 0)
    os.close(server)
    with open(held, "rb"):
        store.kill_everything()
        assert os.listdir(store.mount()) == []
