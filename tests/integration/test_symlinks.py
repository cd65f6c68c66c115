"""No symlink leads out of the root."""

import os
import random

import pytest
from harness.calls import RENAME_EXCHANGE, exchange, outcome
from harness.operations import NAMES, SEEDS, STEPS, Actor
from harness.processes import sh
from harness.trees import plant, walk


def escapes(link, root):
    """Asks the kernel. A dangling link is judged by where it would lead once the missing names are made."""
    try:
        fd = os.open(link, os.O_PATH)
    except FileNotFoundError:
        destination = os.path.realpath(link)
    except OSError:  # A loop, or a file in the way: it leads nowhere.
        return False
    else:
        destination = os.readlink(f"/proc/self/fd/{fd}")
        os.close(fd)
    return os.path.commonpath([destination, root]) != str(root)


def test_a_link_that_leads_out_is_refused_and_logged(store, mount):
    (mount / "d").mkdir()
    targets = ["/etc", "/", "../..", "../../x", "x/../../..", "./.././../x", "/workspace/..", "/workspace2/x"]
    targets += [f"{mount}/../x", f"{mount}-twin/x"]
    results = {target: outcome(os.symlink, target, mount / "d/link") for target in targets}
    assert results == dict.fromkeys(targets, "EPERM")
    assert store.refusals() == {("symlink", "/d/link", "EPERM", "symlink-escape")}
    assert [record["target"] for record in store.log("--denied")] == targets


def test_moving_a_directory_up_is_refused_when_a_link_in_it_would_lead_out(store, mount):
    sh("mkdir -p a/b; ln -s ../.. a/b/up", mount)
    store.remount()
    sh("mv a/b b", mount, status=1)
    assert walk(mount) == ["a", "a/b", "a/b/up"]
    assert store.refusals() == {("rename", "/a/b", "EPERM", "symlink-escape")}
    sh("mv a/b a/c; rm a/c/up; mv a/c c", mount)


def test_a_link_cannot_reach_a_shallower_place_by_rename_exchange_or_hard_link(mount):
    sh("mkdir -p a/b empty; ln -s ../.. a/b/up; touch file", mount)
    assert outcome(os.rename, mount / "a/b/up", mount / "up") == "EPERM"
    assert outcome(os.link, mount / "a/b/up", mount / "up", follow_symlinks=False) == "EPERM"
    assert outcome(exchange, mount / "a/b/up", mount / "file") == "EPERM"
    assert outcome(exchange, mount / "empty", mount / "a/b") == "EPERM"


def test_a_target_cannot_climb_through_another_link(mount):
    os.symlink(".", mount / "s")
    assert outcome(os.symlink, "s/..", mount / "t") == "EPERM"
    os.symlink("later/../f", mount / "u")
    os.symlink(".", mount / "later")
    assert os.readlink(mount / "u") == "f"


def test_relative_and_dangling_links_inside_the_tree_read_back_unchanged(mount):
    sh("mkdir -p nm/.bin nm/p; echo x > nm/p/c; ln -s ../p/c nm/.bin/c; ln -s me@box.1:2 '.#f'", mount)
    assert sh("cat nm/.bin/c; readlink nm/.bin/c '.#f'", mount).split() == ["x", "../p/c", "me@box.1:2"]


@pytest.mark.parametrize("anchor", ["/workspace", "mount point"])
def test_an_absolute_link_into_the_tree_finds_its_file_wherever_it_moves(mount, anchor):
    plant(mount, {"p/c": "x", "a/b/other": ""})
    os.symlink(f"{mount if anchor == 'mount point' else anchor}/p/c", mount / "a/b/link")
    assert os.readlink(mount / "a/b/link") == "../../p/c"
    os.rename(mount / "a/b", mount / "b")
    assert (os.readlink(mount / "b/link"), (mount / "b/link").read_text()) == ("../p/c", "x")
    assert outcome(os.link, mount / "b/link", mount / "again", follow_symlinks=False) == "EPERM"


def test_allow_targets_lets_through_the_listed_targets_only(store):
    mount = store.mount(policy={"symlinks": {"allow_targets": ["/usr/bin/python3*", "/usr/bin/env"]}})
    sh("python3 -m venv --without-pip v; v/bin/python -c pass; ln -s /usr/bin/env e; ./e true", mount)
    assert os.readlink(mount / "e") == "/usr/bin/env"
    assert os.path.realpath(mount / "v/bin/python") == os.path.realpath("/usr/bin/python3")
    for target in ("/usr/bin", "/usr/bin/envy", "/usr/bin/env/../sh", "/usr/bin/python3/../../../etc"):
        assert outcome(os.symlink, target, mount / "other") == "EPERM", target


def random_link_operation(rng, mount):
    """Its paths pass through real directories only, so even a faulty filesystem cannot send it outside."""
    paths = walk(mount) or ["missing"]
    folders = [""] + [path for path in paths if not (mount / path).is_symlink()]
    old, other = rng.choices(paths, k=2)
    new = os.path.join(rng.choice(folders), rng.choice(NAMES))
    steps = [".."] * rng.randrange(4) + rng.choices([*NAMES, "..", "."], k=rng.randint(1, 3))
    target = rng.choice(["", "", "", "", "/workspace/", f"{mount}/"]) + "/".join(steps)
    operations = [
        ("mkdir", new),
        ("symlink", target, new),
        ("link", old, new),
        ("unlink", old),
        ("rmdir", old),
    ]
    operations += [
        ("rename", old, new, 0),
        ("rename", old, other, 0),
        ("rename", old, other, RENAME_EXCHANGE),
    ]
    growth = 4 if len(paths) < 30 else 0
    return rng.choices(operations, [growth, growth, 1, 1, 1, 4, 1, 3])[0]


@pytest.mark.parametrize("seed", SEEDS)
def test_no_link_leads_out_after_random_operations(store, mount, seed):
    rng = random.Random(seed)
    actor = Actor(mount)
    outcomes = set()
    for step in range(STEPS):
        if step % 500 == 499:
            store.remount()
        operation = random_link_operation(rng, mount)
        result = actor(*operation)
        outcomes.add((operation[0], result))
        if result is None:
            links = [mount / path for path in walk(mount) if (mount / path).is_symlink()]
            assert [link for link in links if escapes(link, mount)] == [], f"step {step}, {operation}"
    assert outcomes >= {(name, result) for name in ("symlink", "rename") for result in (None, "EPERM")}
