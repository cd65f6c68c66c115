"""Power loss, as a disk that drops every write which was not synced."""

import itertools
import os
import random
import time

import pytest
from harness import KIB
from harness.calls import fsync
from harness.operations import SEEDS
from harness.processes import Worker

FILES_PER_SYNC = 20


def recover(disk, store):
    store.kill_everything()
    store.abort_mounts()
    disk.detach()
    disk.attach()
    return store.mount()


def content_of(number):
    rng = random.Random(number)
    return rng.randbytes(rng.choice([10, 5 * KIB, 300 * KIB]))


def publish_files(folder):
    """Each step makes some numbered files whole, one after another, and syncs only the last."""
    for number in itertools.count():
        (folder / "partial").write_bytes(content_of(number))
        (folder / "partial").rename(folder / str(number))
        if (number + 1) % FILES_PER_SYNC == 0:
            fsync(folder / str(number))
            yield


def test_the_simulated_disk_drops_unsynced_writes_only(disk):
    (disk.path / "synced").write_text("x")
    fsync(disk.path / "synced")
    (disk.path / "unsynced").write_text("x")
    disk.cut_power()
    disk.detach()
    disk.attach()
    assert [path.name for path in disk.path.glob("*synced") if path.read_text()] == ["synced"]


@pytest.mark.parametrize("seed", SEEDS)
def test_what_was_synced_survives_in_a_tree_that_once_was_and_the_log_agrees(disk, store_on_disk, seed):
    store = store_on_disk
    rng = random.Random(seed)
    mount = store.mount()
    for folder in (mount / "first", mount / "second", mount / "third"):
        folder.mkdir()
        with Worker(publish_files(folder), may_fail=True) as writer:
            writer.advance(rng.randint(1, 25))
            time.sleep(rng.uniform(0, 0.02))
            synced = writer.steps * FILES_PER_SYNC
            disk.cut_power()
            store.kill_everything()
        recover(disk, store)

        numbers = sorted(int(name) for name in os.listdir(folder) if name != "partial")
        assert numbers == list(range(len(numbers))) and len(numbers) >= synced
        assert [
            number for number in numbers if (folder / str(number)).read_bytes() != content_of(number)
        ] == []
        renames = store.log("--op", "rename", "--path", f"/{folder.name}")
        assert [r["target"] for r in renames if r["result"] == "ok"] == [
            f"/{folder.name}/{n}" for n in numbers
        ]
        assert store.json("log", "s", "--verify")["ok"]
        assert store.json("check", "--read-data")["ok"]


def test_a_change_over_five_seconds_old_survives_without_fsync(disk, store_on_disk):
    (store_on_disk.mount() / "f").write_text("aged")
    time.sleep(6)
    disk.cut_power()
    assert (recover(disk, store_on_disk) / "f").read_text() == "aged"


def test_everything_is_on_disk_when_unmount_returns(disk, store_on_disk):
    (store_on_disk.mount() / "f").write_bytes(content := os.urandom(5000 * KIB))
    store_on_disk.unmount()
    disk.cut_power()
    assert (recover(disk, store_on_disk) / "f").read_bytes() == content
