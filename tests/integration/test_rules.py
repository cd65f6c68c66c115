"""No ordinary operation gets round a path rule."""

import mmap
import os
import random

import pytest
from harness import calls
from harness.calls import append, opened, outcome
from harness.operations import SEEDS, STEPS, Actor, random_operation
from harness.processes import run, sh
from harness.store import rule
from harness.trees import describe_file, plant, regular_files, walk

SECRET = "the secret text"
GUARDED = "top/dir/secret"


@pytest.fixture
def seeded(mount):
    """A mount with a file to guard, and links to it that are older than any rule."""
    plant(mount, {GUARDED: SECRET, "plain": "plain", "twin/dir/secret": "forged"})
    os.setxattr(mount / GUARDED, "user.note", SECRET.encode())
    os.link(mount / GUARDED, mount / "hard")
    os.symlink(GUARDED, mount / "soft")
    return mount


def state(path):
    """All that a rule protects. The link count changes with the file's other names, which it does not."""
    return describe_file(path) | {"links": None, "mtime": path.stat().st_mtime_ns}


def refusals_of(access):
    return {"EACCES", "ENOENT"} if access == "hidden" else {"EACCES"}


def read_mapped(path):
    with opened(path) as fd, mmap.mmap(fd, 0, access=mmap.ACCESS_READ) as mapping:
        return mapping[:]


def punch(path):
    with opened(path, os.O_WRONLY | os.O_APPEND) as fd:
        calls.fallocate(fd, calls.PUNCH_HOLE, 0, 4)


def ways_to_read(root):
    for name in (GUARDED, "hard", "soft"):
        yield f"read {name}", outcome((root / name).read_text)
        yield f"map {name}", outcome(read_mapped, root / name)
        yield f"copy {name}", outcome(calls.copy_range, root / name, root / "plain", 99)
        yield f"getxattr {name}", outcome(os.getxattr, root / name, "user.note")
    yield "link", outcome(os.link, root / GUARDED, root / "alias")


def ways_to_change(root):
    for name in (GUARDED, "hard", "soft"):
        path = root / name
        yield f"overwrite {name}", outcome(calls.write_at, path, b"x")
        yield f"open truncating {name}", outcome(path.write_text, "")
        yield f"open truncating to read {name}", outcome(os.open, path, os.O_RDONLY | os.O_TRUNC)
        yield f"truncate {name}", outcome(os.truncate, path, 1)
        yield f"map {name}", outcome(calls.write_mapped, path, b"x")
        yield f"copy onto {name}", outcome(calls.copy_range, root / "plain", path, 3)
        yield f"punch {name}", outcome(punch, path)
        yield f"chmod {name}", outcome(os.chmod, path, 0o777)
        yield f"chown {name}", outcome(os.chown, path, 7, 7)
        yield f"utime {name}", outcome(os.utime, path, (1, 1))
        yield f"setxattr {name}", outcome(os.setxattr, path, "user.note", b"x")
        yield f"removexattr {name}", outcome(os.removexattr, path, "user.note")
    yield "rename", outcome(os.rename, root / GUARDED, root / "out")
    yield "rename parent", outcome(os.rename, root / "top/dir", root / "out")
    yield "rename ancestor", outcome(os.rename, root / "top", root / "out")
    yield "rename onto", outcome(os.rename, root / "plain", root / GUARDED)
    yield "exchange", outcome(calls.exchange, root / "plain", root / GUARDED)
    yield "exchange ancestor", outcome(calls.exchange, root / "twin", root / "top")
    yield "unlink", outcome(os.unlink, root / GUARDED)


@pytest.mark.parametrize("access", ["deny", "hidden"])
def test_no_way_reads_a_guarded_file(store, seeded, access):
    store.remount(policy=rule(access, f"/{GUARDED}"))
    assert {way: result for way, result in ways_to_read(seeded) if result not in refusals_of(access)} == {}
    assert {refusal[3] for refusal in store.refusals()} == {"guard"}


@pytest.mark.parametrize("access", ["append-only", "read-only", "deny", "hidden"])
def test_no_way_changes_a_guarded_file(store, seeded, access):
    before = state(seeded / GUARDED)
    store.remount(policy=rule(access, f"/{GUARDED}"))
    refusals = refusals_of(access) | {"ENODEV"}  # The kernel's own refusal to map an uncached handle.
    assert {way: result for way, result in ways_to_change(seeded) if result not in refusals} == {}
    assert {refusal[3] for refusal in store.refusals()} == {"guard"}
    assert state(store.remount(policy={}) / GUARDED) == before


@pytest.mark.parametrize(
    ("access", "listed", "stat", "read", "extend", "create"),
    [
        ("read-write", True, "ok", "ok", "ok", "ok"),
        ("append-only", True, "ok", "ok", "ok", "ok"),
        ("read-only", True, "ok", "ok", "EACCES", "EACCES"),
        ("deny", True, "ok", "EACCES", "EACCES", "EACCES"),
        ("hidden", False, "ENOENT", "ENOENT", "EACCES", "EACCES"),
    ],
)
def test_each_access_level_allows_what_it_says(store, mount, access, listed, stat, read, extend, create):
    plant(mount, {"d/old.pem": "key"})
    store.remount(policy=rule(access, "*.pem"))
    assert ("old.pem" in os.listdir(mount / "d")) == listed
    assert outcome(os.stat, mount / "d/old.pem") == stat
    assert outcome((mount / "d/old.pem").read_text) == read
    assert outcome(append, mount / "d/old.pem", b"more") == extend
    assert outcome(append, mount / "new.pem", b"key") == create


@pytest.mark.parametrize("access", ["read-only", "deny", "hidden"])
def test_nothing_can_be_moved_or_linked_into_a_guarded_name(store, mount, access):
    plant(mount, {"file": "", "staged/k": ""})
    store.set_policy(rule(access, "/name", "sec/**"))
    results = {
        "rename": outcome(os.rename, mount / "file", mount / "name"),
        "link": outcome(os.link, mount / "file", mount / "name"),
        "symlink": outcome(os.symlink, "file", mount / "name"),
        "mkdir": outcome(os.mkdir, mount / "name"),
        "mkfifo": outcome(os.mkfifo, mount / "name"),
        "rename ancestor": outcome(os.rename, mount / "staged", mount / "sec"),
    }
    assert results == dict.fromkeys(results, "EACCES")
    assert ("rename", "/staged", "EACCES", "guard") in store.refusals()


def test_a_directory_that_holds_nothing_guarded_can_be_renamed(store, seeded):
    store.set_policy(rule("hidden", f"/{GUARDED}", "*.pem"))
    sh("mv twin top/moved; mv top/moved/dir back", seeded)
    assert (seeded / "back/secret").read_text() == "forged"


def test_deleting_around_a_hidden_file_leaves_it(store, seeded):
    store.set_policy(rule("hidden", "secret"))
    sh("rm -rf top", seeded, status=1)
    store.set_policy({})
    assert (seeded / GUARDED).read_text() == SECRET


def test_the_first_matching_rule_decides(store):
    rules = [{"paths": ["public.pem"], "access": "read-write"}, {"paths": ["*.pem"], "access": "deny"}]
    mount = store.mount(policy={"rules": rules})
    assert [outcome(append, mount / name, b"x") for name in ("public.pem", "private.pem")] == ["ok", "EACCES"]


def test_without_enforcement_rules_only_log_but_links_and_quotas_hold(store, seeded):
    store.remount(policy=rule("hidden", f"/{GUARDED}") | {"enforce": False, "quota": {"bytes": "1MiB"}})
    assert os.listdir(seeded / "top/dir") == ["secret"]
    assert (seeded / GUARDED).read_text() == SECRET
    assert outcome(os.truncate, seeded / "plain", 2 << 20) == "EDQUOT"
    assert outcome(os.symlink, "/etc", seeded / "e") == "EPERM"
    os.unlink(seeded / GUARDED)
    assert {(op, result) for op, _, result, name in store.refusals() if name == "guard"} >= {
        ("open", "ok"),
        ("unlink", "ok"),
    }


def test_a_read_only_mount_serves_reads_and_refuses_every_change(store, seeded):
    store.remount("--read-only")
    assert (seeded / "soft").read_text() == SECRET
    results = dict(ways_to_change(seeded), create=outcome(append, seeded / "new", b""))
    assert results == dict.fromkeys(results, "EROFS")
    append(store.remount() / "new", b"writable again")


@pytest.mark.parametrize("seed", SEEDS)
def test_random_operations_neither_read_nor_change_a_guarded_file(store, mount, seed):
    guarded = {"a/b": "hidden", "c/a/a": "deny", "c/d": "read-only"}
    plant(mount, {"a/b": SECRET * 999, "c/a/a": SECRET * 999, "c/d": "public"})
    sh("ln a/b a/c; ln c/a/a d; ln c/d a/d; ln -s c/a/a b", mount)
    before = {path: state(mount / path) for path in guarded}
    store.set_policy(
        {"rules": [{"paths": [f"/{path}"], "access": access} for path, access in guarded.items()]}
    )

    rng = random.Random(seed)
    with Actor(mount) as actor:
        for step in range(STEPS):
            operation = random_operation(rng, walk(mount) + [*guarded, "a/c"] * 3)
            assert SECRET not in repr(actor(*operation)), f"step {step}, {operation}"

    assert len(store.refusals()) > 10
    store.remount(policy={})
    assert {path: state(mount / path) for path in guarded} == before
    holders = {path.stat().st_ino for path in regular_files(mount) if SECRET.encode() in path.read_bytes()}
    assert holders == {(mount / path).stat().st_ino for path in ("a/b", "c/a/a")}


def random_pattern(rng):
    parts = rng.choices(
        ["a", "b", "ab", "x.c", "*", "*.c", "a*", "?", "[ab]", "[!a]*", "**"], k=rng.randint(1, 3)
    )
    return rng.choice(["", "/"]) + "/".join(parts) + rng.choice(["", "", "/"])


def test_a_hidden_rule_hides_what_git_ignores(store, mount, scratch):
    files = {
        f"{top}{middle}{name}": ""
        for top in ("", "a/", "b/")
        for middle in ("", "a/", "b/")
        for name in ("ab", "x.c")
    }
    for root in (mount, scratch / "tree"):
        plant(root, files)
    paths = walk(mount)
    run("git", "init", "-q", scratch / "tree")
    rng = random.Random(SEEDS[0])
    for _ in range(50):
        patterns = [random_pattern(rng)] + [rng.choice(["", "!"]) + random_pattern(rng) for _ in range(2)]
        (scratch / "tree/.gitignore").write_text("\n".join(patterns))
        ignored = run("git", "check-ignore", *paths, cwd=scratch / "tree", status=None).stdout.split()
        store.set_policy(rule("hidden", *patterns))
        visible = [path for path in paths if path not in ignored]
        assert walk(mount) == [path for path in paths if (mount / path).exists()] == visible, patterns


def test_a_symlink_cannot_stand_in_for_a_wildcard_component(store):
    mount = store.mount(policy=rule("read-only", "/src/*/secret", "/lib/**/secret"))
    sh("mkdir -p src/a lib/a own; echo forged > own/secret; ln -s ../own own/link", mount)
    assert outcome(os.symlink, "../own", mount / "src/b") == "EACCES"
    assert outcome(os.rename, mount / "own/link", mount / "src/b") == "EACCES"
    assert outcome(os.symlink, "../../own", mount / "src/a/b") == "ok"
    assert outcome(os.symlink, "../../own", mount / "lib/a/b") == "ok"
