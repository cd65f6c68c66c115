"""Quotas are exact, and deleting always works."""

import os
import random
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import KIB, MIB, calls
from harness.calls import append, opened, outcome
from harness.processes import sh, wait_until

LIMIT = 10 * MIB
POLICY = {"quota": {"bytes": "10MiB", "inodes": 100}}


@pytest.fixture
def mount(store):
    return store.mount(policy=POLICY)


def fill_up(path, block):
    """Appends until refused. Returns what was accepted, and the refusal."""
    accepted = []
    while (result := outcome(lambda: accepted.append(block[: append(path, block)]))) == "ok":
        assert len(accepted) * len(block) <= 2 * LIMIT
    return b"".join(accepted), result


def test_four_racing_writers_never_pass_the_quota_and_rm_gives_the_room_back(store, mount):
    paths = [mount / f"f{number}" for number in range(4)]
    for path in paths:
        path.touch()
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(fill_up, paths, [os.urandom(8 * KIB + number) for number in range(4)]))
    assert [refusal for _, refusal in results] == ["EDQUOT"] * 4
    assert LIMIT - 9 * KIB < store.use()["bytes"] <= LIMIT
    store.remount()
    assert all(path.read_bytes() == accepted for path, (accepted, _) in zip(paths, results))
    store.assert_use_equals_a_recount()
    assert {refusal[2:] for refusal in store.refusals()} == {("EDQUOT", "quota-bytes")}

    sh("rm f*; head -c 9M /dev/urandom > again", mount)


def test_the_last_byte_fits_and_no_call_adds_another(store, mount):
    file = mount / "f"
    file.write_bytes(bytes(LIMIT - len("f")))
    with opened(file, os.O_RDWR) as fd:
        results = {
            "append": outcome(append, file, b"x"),
            "truncate": outcome(os.ftruncate, fd, LIMIT),
            "fallocate": outcome(calls.fallocate, fd, 0, 0, LIMIT),
            "copy": outcome(os.copy_file_range, fd, fd, 1, 0, LIMIT - 1),
            "create": outcome((mount / "g").write_text, ""),
            "mkdir": outcome(os.mkdir, mount / "g"),
            "symlink": outcome(os.symlink, "f", mount / "g"),
            "link": outcome(os.link, file, mount / "g"),
            "longer name": outcome(os.rename, file, mount / "ff"),
            "xattr": outcome(os.setxattr, file, "user.a", b""),
        }
    assert results == dict.fromkeys(results, "EDQUOT")
    assert store.use() == {"bytes": LIMIT, "inodes": 1}
    calls.write_at(file, b"overwritten")
    calls.write_mapped(file, b"mapped", MIB)
    file.rename(mount / "g")


def test_the_inode_quota_is_exact_and_rm_gives_it_back(store, mount):
    results = [outcome((mount / f"e{number}").write_text, "") for number in range(102)]
    assert results == ["ok"] * 100 + ["EDQUOT"] * 2
    assert outcome(os.mkdir, mount / "d") == "EDQUOT"
    assert ("mkdir", "/d", "EDQUOT", "quota-inodes") in store.refusals()
    sh("ln e1 no-new-inode; mv e2 moved; rm e0; mkdir d", mount)


def test_df_shows_the_quota_and_its_use(mount):
    (mount / "f").write_bytes(bytes(MIB - len("f")))
    figures = sh("df -B1 --output=size,used,avail,itotal,iused,iavail . | tail -1", mount)
    assert [int(figure) for figure in figures.split()] == [LIMIT, MIB, LIMIT - MIB, 100, 1, 99]


def test_a_deleted_file_is_charged_until_it_is_closed(store, mount):
    with opened(mount / "f", os.O_RDWR | os.O_CREAT) as fd:
        os.ftruncate(fd, 8 * MIB)
        os.unlink(mount / "f")
        store.kill_server()
        assert store.use() == {"bytes": 8 * MIB, "inodes": 1}
    wait_until(lambda: store.use() == {"bytes": 0, "inodes": 0}, "the file is released")


def test_a_session_over_a_lowered_quota_can_shrink_but_not_grow(store, mount):
    sh("head -c 4M /dev/zero | tee f > g", mount)
    store.set_policy({"quota": {"bytes": "1MiB"}})
    assert os.statvfs(mount).f_bavail == 0
    assert outcome(append, mount / "f", b"x") == "EDQUOT"
    sh("truncate -s 3M f; rm g; : > f; echo fits > f", mount)


def test_file_bytes_bounds_one_file(store):
    mount = store.mount(policy={"quota": {"file_bytes": "1MiB"}})
    sh("head -c 1M /dev/zero | tee f > g", mount)
    assert outcome(append, mount / "f", b"x") == "EFBIG"
    assert outcome(os.truncate, mount / "f", MIB + 1) == "EFBIG"
    assert store.refusals() == {(op, "/f", "EFBIG", "quota-file-bytes") for op in ("write", "setattr")}


def test_a_size_past_16_tib_is_too_big_before_any_quota(mount):
    (mount / "f").touch()
    assert outcome(os.truncate, mount / "f", (16 << 40) + 1) == "EFBIG"


def test_a_full_log_refuses_changes_instead_of_leaving_them_unlogged(store):
    mount = store.mount(policy={"quota": {"audit_bytes": "1MiB"}})
    rng = random.Random(1)
    made = []
    while (result := outcome(os.mkdir, mount / (name := rng.randbytes(120).hex()))) == "ok":
        made.append(name)
        assert len(made) < 100_000, "the log's quota never refused"
    assert result == "EDQUOT"
    assert [r["path"] for r in store.log("--op", "mkdir") if r["result"] == "ok"] == [
        f"/{name}" for name in made
    ]
    assert {refusal[3] for refusal in store.refusals()} == {"quota-audit-bytes"}
    os.rmdir(mount / made[0])
