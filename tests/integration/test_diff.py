"""`diff` lists what changed, and its patch is one that git takes."""

from harness.processes import sh
from harness.projects import contents
from harness.store import SESSION

FILES = {"edited": "a\nb\n", "moved": "m\n" * 9, "copied": "c", "deleted": "d", "script": "s", "turned": "t"}
EDITS = "echo c >> edited; mv moved there; cp copied copy; rm copied deleted; chmod +x script; mkdir void"


def test_each_kind_of_change_is_named_and_git_is_not(project):
    project.plant(FILES).sh("git init -q")
    project.create()
    project.edit(f"{EDITS}; touch turned; mkdir new; echo x > new/f; git add -A")
    assert project.changes() == {
        "/copy": "renamed",
        "/deleted": "deleted",
        "/edited": "changed",
        "/new/f": "added",
        "/script": "mode",
        "/there": "renamed",
        "/void": "added",
    }
    text = project.store.run("diff", SESSION).stdout
    assert "renamed  moved -> there\n" in text and "mode     script (0644 -> 0755)\n" in text


def test_git_apply_takes_the_patch(project):
    project.plant(FILES | {"sp ace": "no newline", "dir/f": "x", "blank": "", "emptied": "e", "crlf": "a\r\n"})
    project.sh("head -c 5000 /dev/urandom | tee binary > dropped; ln -s edited link")
    project.create()
    project.edit(
        rf"""{EDITS}; rmdir void; echo more >> there; printf ' still' >> 'sp ace'; printf 'b\r\n' >> crlf
        rm turned link blank dropped; ln -s script turned; ln -s there link; rm -r dir; echo file > dir; : > emptied
        head -c 100 /dev/zero | tee fresh >> binary; touch nothing; echo odd > $'q"\n\xff\\'"""
    )
    with open(project.store.folder / "patch", "w") as patch:
        with project.store.running("diff", SESSION, "--patch", stdout=patch) as diff:
            assert diff.wait() == 0
    sh("git apply ../patch", project.path)
    assert contents(project.path) == contents(project.store.mount())


def test_snapshots_and_sessions_can_be_compared(project):
    store = project.store
    project.plant({"a": "1"}).create()
    project.edit("echo 2 > b")
    store.run("snapshot", SESSION, "one")
    store.run("fork", SESSION, "fork")
    project.edit("rm a")
    assert project.changes(f"{SESSION}@one") == project.changes("fork", SESSION) == {"/a": "deleted"}
    assert project.changes("fork") == {}
    assert project.changes(SESSION, "--path", "b") == {"/b": "added"}


def test_a_name_cannot_drive_the_terminal(project):
    project.create()
    project.edit(r"echo x > $'\e[2J\nadded    forged'")
    assert project.store.run("diff", SESSION).stdout == "added    \\x1b[2J\\nadded    forged\n"
