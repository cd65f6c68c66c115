"""What the store takes of disk and memory follows the live data."""

import itertools
import os
import random
import time

from harness import GIB, KIB, MIB
from harness.calls import append, copy_range, fsync, write_at, write_durably
from harness.processes import Worker, proc_field, sh, wait_until
from harness.trees import total_size


def distinct_blocks():
    """Endless blocks of a MiB that neither compress nor repeat."""
    noise = os.urandom(2 * MIB)
    return (noise[start : start + MIB] for start in range(0, MIB, 7))


def test_six_copies_in_two_sessions_cost_the_space_of_one(store):
    content = os.urandom(16 * MIB)
    for name in ("one", "two"):
        mount = store.mount(name=name)
        (mount / "written").write_bytes(content)
        sh("cp written copied; dd if=written of=in-small-writes bs=5000", mount)
    store.stop()
    assert 16 * MIB <= store.database_bytes() < 18 * MIB


def test_text_is_compressed_and_holes_take_no_room(store, mount):
    sh("seq -f 'this is line number %.0f' 1000000 > text; truncate -s 4G sparse; echo end >> sparse", mount)
    size = (mount / "text").stat().st_size
    store.stop()
    assert store.database_bytes() < size / 4


def test_copy_file_range_shares_the_data_without_reading_it(store, mount):
    (mount / "source").write_bytes(content := os.urandom(32 * MIB))
    store.remount()
    pid = store.server_pid()
    before = proc_field(pid, "io", "rchar")
    assert copy_range(mount / "source", mount / "copy", GIB) == len(content)
    assert proc_field(pid, "io", "rchar") - before < 4 * MIB
    write_at(mount / "source", b"changed")
    assert (store.remount() / "copy").read_bytes() == content


def test_gc_frees_deleted_data_and_keeps_what_another_session_shares(store):
    shared = os.urandom(8 * MIB)
    for name in ("kept", "removed"):
        mount = store.mount(name=name)
        (mount / "shared").write_bytes(shared)
        (mount / "own").write_bytes(os.urandom(16 * MIB))
    store.stop()
    store.run("rm", "removed")
    (store.mount(name="kept") / "own").unlink()
    store.run("gc")
    assert store.database_bytes() < 12 * MIB
    assert (store.remount(name="kept") / "shared").read_bytes() == shared


def test_gc_keeps_a_deleted_file_that_is_still_open(store, mount):
    (mount / "f").write_bytes(content := os.urandom(4 * MIB))
    with open(store.remount() / "f", "rb") as file:
        (mount / "f").unlink()
        store.run("gc")
        store.kill_server()
        assert file.read() == content


def test_collection_racing_with_a_write_of_the_same_content_never_loses_it(store, mount):
    content = os.urandom(2 * MIB)
    rng = random.Random(1)

    def collect():
        while True:
            yield store.run("gc")

    for _ in range(15):
        write_durably(mount / "garbage", content)
        store.remount()  # Now it is in the database, and deleting it leaves it for the collector.
        sh("rm -f garbage again", mount)
        with Worker(collect()):
            time.sleep(rng.uniform(0, 0.03))
            write_durably(mount / "again", content)
        assert (store.remount() / "again").read_bytes() == content


def test_rewriting_one_file_for_ever_grows_neither_the_store_nor_the_servers_memory(store, mount):
    blocks = distinct_blocks()
    pid = store.server_pid()

    def peak_memory_while_writing(mebibytes):
        peak = 0
        for _ in range(mebibytes // 64):
            with open(mount / "f", "wb") as file:
                file.writelines(itertools.islice(blocks, 64))
            peak = max(peak, proc_field(pid, "status", "RssAnon") * KIB)
        return peak

    early = peak_memory_while_writing(512)
    assert peak_memory_while_writing(1024) < early * 1.5 + 64 * MIB
    wait_until(lambda: total_size(store.path) < 640 * MIB, "the store shrinks by itself", seconds=60)


def test_making_and_removing_directories_leaks_neither_memory_nor_descriptors(store, mount):
    pid = store.server_pid()

    def use_after(rounds):
        for _ in range(rounds):
            os.mkdir(mount / "t")
            os.rmdir(mount / "t")
        store.run("gc")  # Checkpoints, so that both readings are taken at rest.
        return proc_field(pid, "status", "RssAnon") * KIB, len(os.listdir(f"/proc/{pid}/fd"))

    early_memory, early_descriptors = use_after(30_000)
    memory, descriptors = use_after(30_000)
    assert memory < early_memory * 1.25 + 4 * MIB
    assert descriptors < early_descriptors + 10


def test_small_synced_changes_to_a_large_file_cost_about_their_own_size(store, mount):
    (mount / "f").write_bytes(os.urandom(32 * MIB))
    store.remount()
    pid = store.server_pid()
    before = proc_field(pid, "io", "write_bytes")
    for number in range(100):
        append(mount / "f", b"line\n")
        fsync(mount / "f")
        write_at(mount / "f", b"patch", number * 4 * KIB)
        fsync(mount / "f")
    assert proc_field(pid, "io", "write_bytes") - before < 200 * 64 * KIB
