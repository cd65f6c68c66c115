"""A dry run behaves as a real one, and leaves nothing but its log."""

import os

import pytest
from harness import MIB
from harness.calls import append, outcome
from harness.processes import sh
from harness.store import rule
from harness.trees import describe, describe_exactly, plant


@pytest.fixture
def seeded(store, mount):
    """The exact state of an unmounted session."""
    plant(mount, {"old/f": "f\n", "old/sub/g": "g\n", "edited": "1\n", "kept": "k\n"})
    tree = describe_exactly(mount)
    store.unmount()
    return tree


def test_a_dry_run_gives_a_real_runs_output_and_changes_nothing(store, seeded):
    script = """
        mv old new; cat new/f; chmod 600 new/f; stat -c %a new/f; rm -r new; mkdir -p old/sub; ls old/sub
        echo 2 >> edited; sync edited; cat edited
    """
    mount = store.mount("--dry-run")
    assert store.json("status", "s")["dry_run"]
    dry = sh(script, mount), describe(mount)
    assert describe_exactly(store.remount()) == seeded
    assert (sh(script, mount), describe(mount)) == dry


def test_unmounting_prints_what_would_have_changed(store, seeded):
    sh(
        "echo x > added; echo 2 >> edited; rm old/sub/g; cat kept; touch gone; rm gone",
        store.mount("--dry-run"),
    )
    lines = {tuple(line.split()) for line in store.unmount().stdout.splitlines()}
    assert {("added", "/added"), ("changed", "/edited"), ("deleted", "/old/sub/g")} <= lines
    assert not {"/kept", "/gone"} & {word for line in lines for word in line}


def test_the_log_marks_a_dry_runs_records(store, seeded):
    (store.mount("--dry-run") / "dry").mkdir()
    (store.remount() / "real").mkdir()
    records = store.log("--op", "mkdir")[-2:]
    assert [(record["path"], record["dry_run"]) for record in records] == [("/dry", True), ("/real", False)]


def test_a_dry_run_meets_the_sessions_policy(store, seeded):
    store.set_policy(rule("read-only", "kept") | {"quota": {"bytes": "1MiB"}})
    mount = store.mount("--dry-run")
    assert outcome(append, mount / "kept", b"x") == "EACCES"
    assert outcome(os.truncate, mount / "edited", MIB) == "EDQUOT"
    assert outcome(os.symlink, "/etc", mount / "e") == "EPERM"


def test_a_policy_given_to_a_dry_run_is_not_kept(store, seeded):
    assert outcome(append, store.mount("--dry-run", policy=rule("deny", "kept")) / "kept", b"x") == "EACCES"
    assert outcome(append, store.remount() / "kept", b"x") == "ok"


def test_a_dry_run_outlives_its_server_but_not_its_mount(store, seeded):
    mount = store.mount("--dry-run")
    (mount / "edited").write_text("dry")
    store.kill_server()
    assert (mount / "edited").read_text() == "dry"
    store.kill_everything()
    assert describe_exactly(store.mount()) == seeded


def test_a_dry_runs_data_does_not_stay_in_the_store(store, seeded):
    sh("head -c 32M /dev/urandom > big; sync big", store.mount("--dry-run"))
    store.unmount()
    store.run("gc")
    assert store.database_bytes() < 4 * MIB
