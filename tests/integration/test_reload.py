"""Switching a running server to a new binary and configuration."""

import os
import shutil
import signal
import socket
import struct

import pytest

from harness.processes import Worker, wait_until
from harness.prometheus import enable_metrics, get


@pytest.fixture
def installed(store):
    """The path of the store's own copy of the program."""
    store.binary = shutil.copy(store.binary, store.folder / "wardfs")
    return store.binary


def install(program, path):
    os.rename(shutil.copy(program, f"{path}.new"), path)


def append_numbers(file):
    with open(file, "a", buffering=1) as numbers:
        for number in range(10**9):
            print(number, file=numbers)
            yield


def test_a_writer_runs_through_reloads_of_a_newly_installed_binary(store, installed, binary):
    file = store.mount() / "numbers"
    with Worker(append_numbers(file)) as writer:
        for _ in range(3):
            writer.advance(100)
            install(binary, installed)
            store.run("reload")
            assert os.path.samefile(f"/proc/{store.server_pid()}/exe", installed)
        writer.advance(100)
    assert (store.remount() / file.name).read_text().split() == [str(n) for n in range(writer.steps)]


def test_sighup_applies_the_configuration(store, mount):
    before = store.json("status")
    address = enable_metrics(store)
    os.kill(before["supervisor_pid"], signal.SIGHUP)
    wait_until(lambda: not os.path.exists(f"/proc/{before['server_pid']}"), "the old server has left")
    assert store.json("status")["restarts"] == 0 and get(address, "/health") == "ok\n"


def test_a_binary_that_cannot_serve_is_reported_and_the_old_one_carries_on(store, installed, binary):
    mount = store.mount()
    install("/bin/false", installed)
    store.binary = binary
    assert "carries on as it was" in store.run("reload", status=1).stderr
    (mount / "f").write_text("still here")
    store.run("stop")


def test_a_broken_configuration_does_not_keep_a_killed_server_from_coming_back(store, mount):
    store.env["WARDFS_CONFIG"].write_text("retention: [")
    assert "config.yaml" in store.run("reload", status=1).stderr
    store.kill_server()
    (mount / "f").write_text("still here")
    store.env["WARDFS_CONFIG"].write_text("")


def test_a_command_that_meets_a_server_of_another_version_says_so(store):
    store.run("init")
    hello = b"\x059.9.9\0\0\0"
    with socket.socket(socket.AF_UNIX) as server:
        server.bind(str(store.path / "control"))
        server.listen()
        with store.running("ls") as command, server.accept()[0] as client:
            client.sendall(struct.pack("II", len(hello), 0) + hello)
            message = command.communicate()[1].decode()
    assert command.returncode == 1 and "the server is wardfs 9.9.9" in message and "wardfs reload" in message


def test_under_a_watchdog_a_hung_server_is_replaced_and_its_mounts_carry_on(store):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind(str(store.folder / "notify"))
        store.env |= {"NOTIFY_SOCKET": store.folder / "notify", "WATCHDOG_USEC": 2_000_000}
        with store.running("serve") as supervisor:
            while manager.recv(100) != b"READY=1":
                pass
            assert manager.recv(100) == b"WATCHDOG=1"
            manager.close()
            mount = store.mount()
            os.kill(store.server_pid(), signal.SIGSTOP)
            (mount / "f").write_text("written")
            assert store.json("status")["restarts"] == 1
            supervisor.terminate()
            assert b"has hung" in supervisor.communicate()[1] and supervisor.returncode == 0
    assert (store.mount() / "f").read_text() == "written"
