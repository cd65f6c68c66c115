"""`doctor` on hosts that lack something. Each lack is made in a mount namespace of the test's own."""

import json

from harness.processes import run


def findings(output):
    return {check["name"]: check for check in json.loads(output)["checks"] if check["status"] != "ok"}


def doctor_after(store, script, status):
    """Runs `script` as root, and then the doctor as the store's user."""
    doctor = f"setpriv --reuid={store.user} --regid={store.user} --clear-groups {store.binary} doctor --json"
    command = ["unshare", "--mount", "sh", "-ec", f"{script}; exec {doctor}"]
    return findings(run(*command, env=store.env, cwd=store.folder, status=status).stdout)


def test_a_sound_host_passes_and_no_store_is_made(store):
    assert findings(store.run("doctor", "--json").stdout) == {}
    assert not store.path.exists() and not store.key_file.exists()
    store.mount()
    assert {line.split()[0] for line in store.run("doctor").stdout.splitlines()} == {"ok"}


def test_a_missing_device_is_named_with_its_fix(store):
    found = doctor_after(store, "mount -t tmpfs none /dev", status=1)
    assert "modprobe fuse" in found["/dev/fuse"]["fix"]


def test_a_user_is_warned_that_docker_needs_user_allow_other(unprivileged_store):
    found = doctor_after(unprivileged_store, "mount --bind /dev/null /etc/fuse.conf", status=0)
    assert list(found) == ["user_allow_other"] and "/etc/fuse.conf" in found["user_allow_other"]["fix"]


def test_a_sandbox_that_cannot_be_made_is_named_with_its_reason(store):
    bwrap = store.folder / "bwrap"
    bwrap.write_text("#!/bin/sh\necho 'bwrap: No permissions to create new namespace' >&2; exit 1\n")
    bwrap.chmod(0o755)
    found = doctor_after(store, "mount --bind bwrap /usr/bin/bwrap", status=1)["user namespaces"]
    assert "No permissions" in found["problem"] and "max_user_namespaces" in found["fix"]


def test_a_key_that_is_exposed_or_wrong_is_named(store):
    store.run("init")
    store.key_file.chmod(0o644)
    assert f"chmod 600 {store.key_file}" in store.run("doctor", status=1).stdout
    store.key_file.chmod(0o600)
    key = store.key_file.read_text()
    store.key_file.write_text("0" * 64)
    assert "wrong key file" in store.run("doctor", status=1).stdout
    store.key_file.write_text(key)


def test_a_server_whose_mounts_are_hidden_is_named(store):
    mount = store.mount()
    assert "PrivateTmp" in doctor_after(store, f"umount -i {mount}", status=1)["server"]["problem"]
