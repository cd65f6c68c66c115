"""A host directory to import, and a session to edit."""

import contextlib
import os

from harness.processes import run, sh
from harness.store import SESSION
from harness.trees import describe, plant


def contents(root):
    """What `apply` and `export` carry: everything but owners, link counts and `.git`."""
    return {
        name: {fact: value for fact, value in facts.items() if fact not in ("owner", "links", "xattrs")}
        for name, facts in describe(root).items()
        if ".git" not in name.split("/")
    }


def left_out(result):
    return {item["path"]: item["reason"] for item in result["left_out"]}


class Project:
    """A directory that belongs to the store's user."""

    def __init__(self, store, name="project"):
        self.store = store
        self.path = store.folder / name
        self.path.mkdir()
        os.chown(self.path, store.user, store.user)

    def plant(self, files):
        plant(self.path, files)
        run("chown", "-R", f"{self.store.user}:{self.store.user}", self.path)
        return self

    def sh(self, script):
        return sh(script, self.path, user=self.store.user, env={"HOME": self.store.folder})

    def create(self, policy=None, **options):
        flags = ("--policy", self.store.policy_file(policy)) if policy else ()
        return self.store.json("create", SESSION, "--from", self.path, *flags, **options)

    @contextlib.contextmanager
    def mounted(self):
        yield self.store.mount()
        self.store.unmount()

    def edit(self, script):
        """Runs a script in the session, unconfined."""
        with self.mounted() as root:
            return sh(f"cd {root}\n{script}", "/", user=self.store.user, env={"HOME": self.store.folder})

    def refresh(self):
        """Imports again, and returns what was said."""
        return self.store.run("run", "--session", SESSION, "--from", self.path, "--", "true").stderr

    def changes(self, *versions):
        listed = self.store.json("diff", *(versions or [SESSION]))["changes"]
        return {change["path"]: change["change"] for change in listed}
