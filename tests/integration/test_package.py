"""What `cmake --install` puts in a prefix. The .deb is installed and run in test_systemd.py."""

import re
import tempfile
from pathlib import Path

import pytest

from harness.calls import mounts_under
from harness.package import BUILD
from harness.processes import run


@pytest.fixture(scope="module")
def prefix():
    with tempfile.TemporaryDirectory(prefix="wardfs-test-") as folder:
        run("cmake", "--install", BUILD, "--prefix", folder)
        yield Path(folder)


def complete(prefix, store, *words):
    script = 'source "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _wardfs "$1"; echo "${COMPREPLY[@]}"'
    completion = prefix / "share/bash-completion/completions/wardfs"
    return run("bash", "-c", script, completion, store.binary, *words, env=store.env).stdout.split()


def test_the_service_runs_the_installed_program(prefix):
    assert f"ExecStart={prefix}/bin/wardfs serve" in (prefix / "lib/systemd/system/wardfs.service").read_text()


def test_the_manual_page_is_sound_and_has_every_command(prefix, store):
    page = run("man", "--warnings", "-l", prefix / "share/man/man1/wardfs.1")
    commands = re.findall(r"^  (\S+)", store.run("--help").stdout.partition("Subcommands:")[2], re.MULTILINE)
    assert page.stderr == "" and "mount" in commands
    assert [name for name in commands if not re.search(rf"^   {name}\b", page.stdout, re.MULTILINE)] == []


def test_completion_offers_commands_options_and_sessions(prefix, store):
    assert complete(prefix, store, "unm") == ["unmount"]
    assert complete(prefix, store, "policy", "ex") == ["explain"]
    assert complete(prefix, store, "mount", "s", "--dr") == ["--dry-run"]
    assert complete(prefix, store, "log", "") == [] and not store.path.exists()
    store.run("create", "agent")
    assert complete(prefix, store, "mount", "--owner", "1", "a") == ["agent"]
    assert complete(prefix, store, "mount", "agent", "a") == []


def test_the_mount_helper_takes_standard_options_and_refuses_a_misspelt_one(prefix, store):
    helper = [prefix / "sbin/mount.wardfs", "s", store.mount_point()]
    assert "no option 'polcy'" in run(*helper, "-s", "-o", "rw,polcy=/p", env=store.env, status=1).stderr
    run(*helper, "-f", env=store.env)
    assert mounts_under(store.folder) == []
    for _ in range(2):
        run(*helper, "-n", "-o", "ro,noexec,noatime,_netdev,nofail,owner=12:34", "-t", "wardfs", env=store.env)
    assert len(mounts_under(store.folder)) == 1 and store.mount_point().stat().st_gid == 34
    assert "noexec" in run("findmnt", store.mount_point()).stdout
    assert "Read-only" in run("touch", store.mount_point() / "f", status=1).stderr
