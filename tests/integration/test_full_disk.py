"""A full host disk gives ENOSPC, loses nothing, and needs no restart."""

import hashlib
import os

from harness import MIB
from harness.calls import append, outcome, write_durably
from harness.processes import wait_until


def write_until_full(path, limit):
    """Returns the digest of what was acknowledged."""
    digest = hashlib.sha256()
    for _ in range(limit // MIB):
        block = os.urandom(MIB)
        if (result := outcome(lambda: digest.update(block[: append(path, block)]))) != "ok":
            assert result == "ENOSPC"
            return digest.digest()
    raise AssertionError("the disk never filled")


def wait_for_room(mount):
    wait_until(
        lambda: outcome(write_durably, mount / "later", os.urandom(8 * MIB)) == "ok", "writing resumes"
    )


def test_writing_stops_when_others_fill_the_disk_and_resumes_when_room_returns(disk, store_on_disk):
    store = store_on_disk
    mount = store.mount()
    write_durably(mount / "doomed", b"x")
    (mount / "f").touch()
    padding = disk.fill()

    acknowledged = write_until_full(mount / "f", disk.SIZE)
    assert hashlib.sha256((mount / "f").read_bytes()).digest() == acknowledged
    (mount / "doomed").unlink()
    assert store.json("status")["restarts"] == 0

    padding.unlink()
    wait_for_room(mount)
    store.remount()
    assert hashlib.sha256((mount / "f").read_bytes()).digest() == acknowledged
    assert sorted(os.listdir(mount)) == ["f", "later"]
    assert len(store.log("--op", "unlink")) == 1


def test_a_session_that_fills_the_disk_can_delete_its_way_out(disk, store_on_disk):
    mount = store_on_disk.mount()
    write_until_full(mount / "f", disk.SIZE)
    (mount / "f").unlink()
    wait_for_room(mount)
    assert (store_on_disk.remount() / "later").stat().st_size == 8 * MIB


def test_a_server_killed_on_a_full_disk_comes_back_with_everything(disk, store_on_disk):
    mount = store_on_disk.mount()
    (mount / "f").touch()
    padding = disk.fill()
    acknowledged = write_until_full(mount / "f", disk.SIZE)
    store_on_disk.kill_server()
    assert hashlib.sha256((mount / "f").read_bytes()).digest() == acknowledged
    padding.unlink()
    wait_for_room(mount)
