"""Names, directories and attributes behave as on ext4."""

import os
import socket
import stat

from harness.calls import append, outcome
from harness.processes import NOBODY, run, sh
from harness.trees import describe_exactly, plant


def test_every_kind_of_file_and_attribute_survives_a_restart(store, mount):
    sh("mkdir d; echo x > d/f; ln d/f hard; ln -s d/f soft; mkfifo pipe", mount)
    sh("chown -h 7:8 d/f soft; chmod 3750 d", mount)
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(mount / "socket"))
    os.setxattr(mount / "d", "user.bytes", bytes(range(256)))
    os.setxattr(mount / "d", "user.empty", b"")
    times = (-1_000_000_000_000_000_001, 4_000_000_000_123_456_789)
    os.utime(mount / "pipe", ns=times)
    before = describe_exactly(mount)

    assert describe_exactly(store.remount()) == before
    assert ((mount / "pipe").stat().st_atime_ns, (mount / "pipe").stat().st_mtime_ns) == times
    assert before["d"]["xattrs"] == {"user.bytes": bytes(range(256)), "user.empty": b""}
    assert (mount / "socket").is_socket() and (mount / "pipe").is_fifo()


def test_hard_links_share_one_inode_and_count_exactly(mount):
    script = "echo a > a; ln a b; echo b >> a; test a -ef b; stat -c %h:%s b; rm a; stat -c %h b"
    assert sh(script, mount).split() == ["2:4", "1"]


def test_an_inode_number_survives_rename_rewrite_and_restart_and_is_not_shared(store, mount):
    plant(mount, {"a": "x", "twin": "x"})
    number = (mount / "a").stat().st_ino
    (mount / "a").rename(mount / "b")
    append(mount / "b", b"y")
    store.remount()
    assert (mount / "b").stat().st_ino == number != (mount / "twin").stat().st_ino


def test_open_files_follow_a_directory_that_replaces_an_empty_one(store, mount):
    sh("mkdir -p a/s b", mount)
    with open(mount / "a/s/x", "w") as file:
        os.rename(mount / "a", mount / "b")
        file.write("1")
    os.rename(mount / "b/s/x", mount / "b/s/y")
    assert (mount / "b/s/y").read_text() == "1"
    assert [record["path"] for record in store.log("--op", "write")] == ["/b/s/x"]


def test_names_are_bytes_of_up_to_255(store, mount):
    names = [
        os.fsdecode(name)
        for name in (b"\xff\xfe", b"a\nb", b"x" * 255, b"A", b"a", b"e\xcc\x81", b"\xc3\xa9")
    ]
    plant(mount, dict.fromkeys(names, ""))
    assert sorted(os.listdir(store.remount())) == sorted(names)
    assert outcome((mount / ("x" * 256)).write_text, "") == "ENAMETOOLONG"
    assert outcome(os.stat, mount / ("x" * 256)) == "ENAMETOOLONG"


def test_a_listing_gives_each_lasting_entry_once_while_others_come_and_go(store, mount):
    names = [f"file-{number}" for number in range(3000)]
    plant(mount, dict.fromkeys(names, ""))
    seen = []
    for entry in os.scandir(store.remount()):
        if entry.name.startswith("file-"):
            seen.append(entry.name)
            os.rename(entry.path, mount / f"moved-{entry.name}")
            if len(seen) == 1000:
                store.kill_server()
    assert sorted(seen) == sorted(names)


def test_modes_and_the_sticky_bit_bind_other_users(store):
    mount = store.mount("--root-mode", "1777")
    sh("echo x > private; chmod 600 private; mkdir shared; chgrp 8 shared; chmod 2777 shared", mount)
    for command in ("cat private", "rm -f private", "mv private mine", "chmod 666 private"):
        sh(command, mount, user=NOBODY, status=1)
    assert sh("mkdir shared/d; stat -c '%u %g %a' shared/d", mount, user=NOBODY) == f"{NOBODY} 8 2755\n"


def test_the_root_stays_closed_to_other_users_even_after_chmod(store, mount):
    mount.chmod(0o777)
    assert stat.S_IMODE(mount.stat().st_mode) == 0o700
    assert "Permission denied" in run("ls", mount, user=NOBODY, status=2).stderr
    assert [(r["path"], r["result"]) for r in store.log("--op", "setattr")] == [("/", "ok")]


def test_the_mount_honours_neither_devices_nor_set_id_programs(mount):
    flags = os.statvfs(mount).f_flag
    assert flags & os.ST_NODEV and flags & os.ST_NOSUID
