"""A real container with the mount as /workspace."""

import os

from harness.processes import wait_until


def test_a_container_works_in_the_mount_meets_the_policy_and_is_logged(store, docker):
    mount = store.mount(policy={"quota": {"bytes": "4MiB"}})
    script = """
        mkdir src; echo hello > src/f; ln -s "$PWD/src/f" absolute; cat absolute
        ln -s /etc e || true
        dd if=/dev/zero of=big bs=64k count=100 || true
    """
    result = docker.run(mount, script, f"--cidfile={store.folder}/container")
    assert result.stdout == (mount / "absolute").read_text() == "hello\n"
    assert "Operation not permitted" in result.stderr and "quota exceeded" in result.stderr

    assert store.refusals() == {
        ("symlink", "/e", "EPERM", "symlink-escape"),
        ("write", "/big", "EDQUOT", "quota-bytes"),
    }
    container = (store.folder / "container").read_text()[:12]
    records = store.log("--op", "mkdir") + store.log("--denied")
    assert {(r["process"], r["container"]) for r in records} == {
        (name, container) for name in ("mkdir", "ln", "dd")
    }


def test_files_belong_to_the_containers_user_and_keep_others_out(store, docker):
    mount = store.mount("--owner", "1234:1234", "--root-mode", "755")
    docker.run(mount, "umask 077; echo s > private", "--user=1234:1234")
    assert ((mount / "private").stat().st_uid, (mount / "private").stat().st_gid) == (1234, 1234)
    assert "Permission denied" in docker.run(mount, "cat private", "--user=999", status=1).stderr


def test_a_container_with_open_files_carries_on_when_the_server_is_killed(store, mount, docker):
    (mount / "count").touch()
    script = (
        "exec 3>> count; n=0; until test -e stop; do n=$((n + 1)); echo $n >&3; usleep 1000; done; echo $n"
    )
    container = docker.start(mount, script)
    for _ in range(3):
        size = (mount / "count").stat().st_size
        wait_until(lambda: (mount / "count").stat().st_size > size, "the container writes")
        store.kill_server()
    (mount / "stop").touch()
    assert docker.command("wait", container).stdout == "0\n"
    last = int(docker.command("logs", container).stdout)
    assert (store.remount() / "count").read_text().split() == [str(n) for n in range(1, last + 1)]


def test_unmounting_ends_a_running_containers_access(store, mount, docker):
    (mount / "f").write_text("private\n")
    container = docker.start(mount, "cat f; sleep 600")
    wait_until(lambda: docker.command("logs", container).stdout == "private\n", "the container has read")
    store.unmount()
    result = docker.command("exec", "--workdir=/", container, "cat", "/workspace/f", status=1)
    assert result.stdout == "" and "not connected" in result.stderr
    assert os.listdir(store.mount()) == ["f"]
