"""The volume plugin, under a real Docker engine."""

import contextlib
import json
import os
import tempfile
from pathlib import Path

import pytest

from harness.calls import mounts_under
from harness.docker import Docker
from harness.processes import wait_until

DRIVER = f"wardfs-test-{os.getpid()}"
VOLUME = "agent"  # Docker would take a single letter for a drive.


class Engine(Docker):
    """An engine that can be restarted, and has the driver."""

    def __init__(self, folder):
        super().__init__(folder)
        self._life = contextlib.ExitStack()

    def restart(self):
        self._life.close()
        self._life.enter_context(self.serving())

    def close(self):
        self._life.close()

    def _import_image(self):
        if not (self._folder / "image").exists():
            super()._import_image()

    def create(self, *options, name=VOLUME, **keywords):
        flags = [f"--opt={option}" for option in options]
        return self.command("volume", "create", "--driver", DRIVER, *flags, name, **keywords)

    def holders(self):
        return json.loads(self.command("volume", "inspect", VOLUME).stdout)[0]["Status"]["holders"]


@pytest.fixture(scope="module")
def _engine():
    with tempfile.TemporaryDirectory(prefix="wardfs-test-") as folder:
        with contextlib.closing(Engine(Path(folder))) as engine:
            engine.restart()
            yield engine


@pytest.fixture
def engine(_engine, store):
    socket = store.folder / "plugin.sock"
    store.env["WARDFS_CONFIG"].write_text(f"docker: {{socket: {socket}}}")
    store.mount(name="keeps-the-server")
    # Docker looks for plugins nowhere else. The link leads to the plugin of the test that is running.
    link = Path(f"/run/docker/plugins/{DRIVER}.sock")
    link.parent.mkdir(parents=True, exist_ok=True)
    link.symlink_to(socket)
    try:
        yield _engine
        _engine.remove_containers()
        if volumes := _engine.command("volume", "ls", "--quiet").stdout.split():
            _engine.command("volume", "rm", *volumes)
    finally:
        link.unlink()


def volume_mounts(store):
    return mounts_under(store.folder / "plugin.volumes")


def test_a_volume_keeps_its_data_enforces_its_policy_and_logs_the_container(store, engine):
    engine.create(f"policy={store.policy_file({'quota': {'bytes': '1MiB'}})}", "owner=1234:1234")
    engine.run(VOLUME, "echo kept > f", "--user=1234:1234")
    assert volume_mounts(store) == []
    script = "cat f; dd if=/dev/zero of=big bs=64k count=100"
    result = engine.run(VOLUME, script, f"--cidfile={store.folder}/container", status=1)
    assert result.stdout == "kept\n" and "quota exceeded" in result.stderr
    container = (store.folder / "container").read_text()[:12]
    assert {(r["rule"], r["container"]) for r in store.log("--denied", name=VOLUME)} == {("quota-bytes", container)}


def test_mount_counts_survive_docker_cp_and_restarts_of_the_server(store, engine, scratch):
    engine.create()
    first, second = (engine.start(VOLUME, "sleep 600") for _ in range(2))
    (scratch / "copied").write_text("copied\n")
    engine.command("cp", scratch / "copied", f"{first}:/workspace/")
    store.kill_server()
    store.run("reload")
    assert engine.holders() == 2
    engine.command("rm", "--force", second)
    assert engine.command("exec", first, "cat", "copied").stdout == "copied\n"
    engine.command("rm", "--force", first)
    assert volume_mounts(store) == []


def test_a_volume_survives_a_restart_of_the_engine(store, engine):
    engine.create()
    script = "echo started >> starts; sleep 600"
    container = engine.run(VOLUME, script, "--detach", "--restart=always", "--stop-timeout=0").stdout.strip()
    wait_until(lambda: store.run("cat", VOLUME, "/starts", status=None).stdout, "the container has started")
    engine.restart()
    starts = lambda: engine.command("exec", container, "cat", "starts", status=None).stdout
    wait_until(lambda: starts() == "started\n" * 2, "the container has started again")
    assert engine.holders() == 1


def test_removing_a_volume_keeps_its_session_for_the_next(store, engine):
    engine.create()
    engine.run(VOLUME, "echo kept > f")
    engine.remove_containers()
    engine.command("volume", "rm", VOLUME)
    assert engine.command("volume", "ls", "--quiet").stdout == ""
    engine.create()
    assert engine.run(VOLUME, "cat f").stdout == "kept\n"


def test_a_volume_starts_from_a_directory_or_a_fork(engine, scratch):
    (scratch / "f").write_text("seed\n")
    engine.create(f"from={scratch}")
    engine.create(f"fork={VOLUME}", name="twin")
    assert engine.run("twin", "echo more >> f; cat f").stdout == "seed\nmore\n"
    assert engine.run(VOLUME, "cat f").stdout == "seed\n"


def test_a_dry_run_lasts_as_long_as_its_volume(store, engine):
    engine.create("Dry_Run=yes")
    engine.run(VOLUME, "echo passing > f")
    assert engine.run(VOLUME, "cat f").stdout == "passing\n"
    engine.remove_containers()
    engine.command("volume", "rm", VOLUME)
    assert os.listdir(store.mount(name=VOLUME)) == []


def test_the_last_container_leaves_the_hosts_own_mount_in_place(store, engine):
    mount = store.mount(name=VOLUME)
    engine.create()
    engine.run(VOLUME, "echo shared > f")
    assert volume_mounts(store) == [] and (mount / "f").read_text() == "shared\n"


def test_a_container_does_not_start_once_the_session_is_gone(store, engine):
    engine.create()
    store.run("rm", VOLUME)
    assert "has been removed" in engine.run(VOLUME, "touch f", status=125).stderr
    assert not (store.folder / "plugin.volumes" / VOLUME).exists()


def test_a_bad_option_is_named_and_makes_nothing(store, engine):
    for option, message in {
        "polcy=/p": "there is no option 'polcy'",
        "policy=policy.yaml": "needs an absolute path",
        f"policy={store.folder}/missing": "No such file",
        f"from={store.folder}/missing": "No such file",
        "fork=missing": "missing",
        "owner=nobody-at-all": "is not an owner",
        "dry-run=perhaps": "true or false",
    }.items():
        assert message in engine.create(option, status=1).stderr
    assert [session["name"] for session in store.json("ls")] == ["keeps-the-server"]


def test_a_second_server_does_not_take_the_plugins_socket(store, engine, make_store):
    other = make_store()
    assert "in use" in other.run("serve", "--config", store.env["WARDFS_CONFIG"], status=1).stderr
    engine.create()
    assert store.json("status", VOLUME)["name"] == VOLUME
