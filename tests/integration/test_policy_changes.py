"""`policy set` takes hold at once, and a bad policy changes nothing."""

import mmap
import os

import pytest
from harness.calls import append, opened, outcome
from harness.processes import sh
from harness.store import rule
from harness.trees import plant


def test_a_new_rule_stops_handles_that_are_already_open(store, mount):
    plant(mount, {"f": "cached"})
    with opened(mount / "f") as reader, opened(mount / "f", os.O_WRONLY) as writer:
        assert os.pread(reader, 9, 0) == b"cached"
        store.set_policy(rule("read-only", "f"))
        assert outcome(os.write, writer, b"x") == "EACCES"
        assert outcome(os.ftruncate, writer, 0) == "EACCES"
        assert os.pread(reader, 9, 0) == b"cached"
        store.set_policy(rule("deny", "f"))
        assert outcome(os.pread, reader, 9, 0) == "EACCES"
    assert [record["result"] for record in store.log("--op", "policy")][-2:] == ["ok", "ok"]


def test_mapped_writes_from_before_a_rule_are_kept_and_later_ones_are_not(store, mount):
    plant(mount, {"f": "000"})
    with opened(mount / "f", os.O_RDWR) as fd, mmap.mmap(fd, 0) as mapping:
        mapping[0:1] = b"1"
        store.set_policy(rule("read-only", "f"))
        mapping[1:2] = b"2"
        assert outcome(mapping.flush) != "ok"
    assert (store.remount() / "f").read_text() == "100"


def test_names_that_the_kernel_has_cached_vanish_and_return_at_once(store, mount):
    plant(mount, {"d/.env": "x", "d/plain": "x", "keys/k": "x"})

    def view():
        stats = [outcome(os.stat, mount / path) for path in ("d/.env", "keys", "keys/k")]
        return sorted(os.listdir(mount / "d")), stats

    everything = [".env", "plain"], ["ok"] * 3
    assert view() == everything
    store.set_policy(rule("hidden", ".env", "keys/"))
    assert view() == (["plain"], ["ENOENT"] * 3)
    store.set_policy({})
    assert view() == everything


def test_cached_names_vanish_even_if_an_earlier_server_gave_them_out(store, mount):
    plant(mount, {"d/.env": "x"})
    assert os.listdir(mount / "d") == [".env"]
    store.kill_server()
    store.set_policy(rule("hidden", ".env"))
    assert (os.listdir(mount / "d"), outcome(os.stat, mount / "d/.env")) == ([], "ENOENT")


def test_an_open_directory_gives_no_way_into_one_that_becomes_hidden(store, mount):
    plant(mount, {"keys/k": "x"})
    with opened(mount / "keys") as folder:
        store.set_policy(rule("hidden", "/keys"))
        assert outcome(os.open, "k", os.O_RDONLY, dir_fd=folder) == "ENOENT"


def test_a_session_keeps_its_policy_through_a_crash_and_a_restart(store, mount):
    store.set_policy(rule("deny", "f"))
    store.kill_server()
    assert outcome(append, mount / "f", b"x") == "EACCES"
    assert outcome(append, store.remount() / "f", b"x") == "EACCES"


@pytest.mark.parametrize(
    ("text", "hint"),
    [
        ("enforce: true\nqouta: {bytes: 1MiB}\n", "quota"),
        ("enforce: true\nenforce: false\n", "enforce"),
        ("enforce: true\nrules: [{paths: [x], access: read-onyl}]\n", "read-only"),
    ],
    ids=["unknown key", "duplicate key", "bad value"],
)
def test_a_bad_policy_is_refused_by_line_and_leaves_the_old_one(store, text, hint):
    mount = store.mount(policy=rule("deny", "f"))
    message = store.set_policy(text, status=1).stderr
    assert "policy.yaml:2" in message and hint in message
    assert "policy.yaml:2" in store.run("policy", "check", store.policy_file(text), status=1).stderr
    assert outcome(append, mount / "f", b"x") == "EACCES"


def test_a_policy_that_an_existing_link_would_break_is_refused(store):
    mount = store.mount(policy={"symlinks": {"allow_targets": ["/usr/bin/env"]}})
    sh("ln -s /usr/bin/env outward", mount)
    assert "outward" in store.set_policy({}, status=1).stderr
    sh("ln -s /usr/bin/env second; rm outward second", mount)
    store.set_policy({})
    assert outcome(os.symlink, "/usr/bin/env", mount / "outward") == "EPERM"


def test_explain_names_the_rule_that_decides(store):
    file = store.policy_file(rule("hidden", "*.pem"))
    answer = store.run("policy", "explain", file, "a/b.pem").stdout
    assert "guard" in answer and "hidden" in answer
    assert "guard" not in store.run("policy", "explain", file, "a/b.txt").stdout
