"""The log is complete, and can be queried."""

import datetime
import json
import os
import re
import threading

from harness.calls import append, outcome, write_mapped
from harness.processes import NOBODY, run, sh, wait_until
from harness.store import rule
from harness.trees import plant


def only(records):
    assert len(records) == 1
    return records[0]


def test_a_record_says_who_did_what_to_which_path_and_when(store):
    mount = store.mount("--owner", f"{NOBODY}:{NOBODY}")
    start = datetime.datetime.now(datetime.timezone.utc)
    pid = int(sh("echo $$; echo x > a; exec mv a b", mount, user=NOBODY))
    record = only(store.log("--op", "rename"))
    expected = {"session": "s", "path": "/a", "target": "/b", "uid": NOBODY, "gid": NOBODY, "pid": pid}
    expected |= {"process": "mv", "result": "ok", "dry_run": False}
    assert {field: record[field] for field in expected} == expected
    assert (
        start
        <= datetime.datetime.fromisoformat(record["time"])
        <= datetime.datetime.now(datetime.timezone.utc)
    )
    write = only(store.log("--op", "write"))
    assert (write["offset"], write["bytes"], write["inode"]) == (0, 2, (mount / "b").stat().st_ino)


def test_every_kind_of_request_is_logged_without_gaps(store, mount):
    sh("mkdir d; echo x > d/f; ln d/f h; ln -s h s; mkfifo p; setfattr -n user.a -v 1 h", mount)
    script = """
        ls d; readlink s; cat h; cp h copy; getfattr -d h; setfattr -x user.a h; chmod 600 h; fallocate -l 9 h
        sync h d; df .; mv h g; rm d/f; rmdir d; rmdir missing || true
    """
    sh(script, store.remount())
    store.unmount()
    records = store.log()
    assert [record["seq"] for record in records] == list(range(1, len(records) + 1))
    assert {record["op"] for record in records} >= set(
        """mount lookup getattr setattr readlink mknod mkdir unlink rmdir symlink rename link open read write
        release fsync opendir readdir fsyncdir statfs setxattr getxattr listxattr removexattr create fallocate
        copy_file_range unmount""".split()
    )
    assert ("lookup", "/missing", "ENOENT") in {(r["op"], r.get("path"), r["result"]) for r in records}


def test_each_open_is_logged_even_when_the_page_cache_serves_the_reads(store, mount):
    sh("echo x > f; cat f; cat f; echo y >> f; : <> f", mount)
    assert [record["access"] for record in store.log("--op", "open")] == ["r", "r", "w", "rw"]


def test_threads_and_mapped_writes_are_logged_under_their_process(store, mount):
    thread = threading.Thread(target=append, args=[mount / "f", b"old"])
    thread.start()
    thread.join()
    write_mapped(mount / "f", b"new")
    with open("/proc/self/comm") as name:
        caller = os.getpid(), name.read().strip()
    assert [(record["pid"], record["process"]) for record in store.log("--op", "write")] == [caller] * 2


def test_no_record_is_lost_or_torn_under_load(store, mount):
    sh("for writer in 1 2 3 4; do touch $writer-{1..500} & done; wait", mount)
    created = [record["path"] for record in store.log("--op", "create")]
    assert sorted(created) == sorted(f"/{writer}-{n}" for writer in range(1, 5) for n in range(1, 501))


def test_hostile_names_are_recoverable_and_cannot_forge_a_line_or_drive_a_terminal(store, mount):
    names = [
        "a\nb",
        "a\rb",
        os.fsdecode(b"\xff"),
        'q"',
        "back\\n",
        "\x1b[2J",
        "\x9b2J",
        "\u202egnp",
        "a\u2028b",
    ]
    plant(mount, dict.fromkeys(names, ""))
    sh("cp /bin/mkdir $'evil\\n\\e[0m'; ./evil* by-evil", mount)
    assert [record["path"] for record in store.log("--op", "create")][:-1] == [f"/{name}" for name in names]
    assert only(store.log("--op", "mkdir"))["process"] == "evil\n\x1b[0m"
    store.unmount()
    assert len(store.run("log", "s").stdout.splitlines()) == len(store.log())
    for form in ([], ["--json"], ["--summary"]):
        assert store.run("log", "s", *form).stdout.replace("\n", "").isprintable()


def test_filters_pick_the_same_records_live_and_stored(store):
    mount = store.mount(policy=rule("deny", "*.pem"))
    sh("mkdir src docs; touch src/a.c docs/b.md", mount)
    assert outcome(append, mount / "src/k.pem", b"") == "EACCES"
    middle = only(store.log("--op", "create", "--path", "b.md"))

    def created(*filters):
        return [record["path"] for record in store.log("--op", "create", *filters)]

    for _ in ("live", "stored"):
        assert created() == ["/src/a.c", "/docs/b.md", "/src/k.pem"]
        assert created("--denied") == created("--after", middle["seq"]) == ["/src/k.pem"]
        assert created("--path", "src/") == ["/src/a.c", "/src/k.pem"]
        assert created("--since", middle["time"]) == ["/docs/b.md", "/src/k.pem"]
        assert created("--until", only(store.log("--op", "mkdir", "--path", "docs"))["time"]) == []
        assert created("--since", "1h", "--path", "*.c") == ["/src/a.c"]
        store.stop()


def test_the_summary_tells_what_was_read_changed_and_refused(store, mount):
    plant(mount, {"was-read": "x"})
    store.set_policy(rule("deny", "*.pem"))
    sh("cat was-read; touch was-made; touch refused.pem || true", mount)
    summary = store.run("log", "s", "--summary").stdout
    assert [
        word for word in ("was-read", "was-made", "refused.pem", "guard", "touch") if word not in summary
    ] == []


def test_follow_prints_old_records_and_then_each_new_one(store, mount):
    (mount / "0").mkdir()
    with store.running("log", "s", "--follow", "--json", "--op", "mkdir") as follower:
        for number in range(3):
            assert json.loads(follower.stdout.readline())["path"] == f"/{number}"
            (mount / str(number + 1)).mkdir()


def test_the_log_outlives_its_session(store, mount):
    (mount / "evidence").mkdir()
    store.unmount()
    store.run("rm", "s")
    store.run("gc")
    store.stop()
    assert only(store.log("--op", "mkdir"))["path"] == "/evidence"


def test_strict_audit_logs_every_read_and_stat_that_strace_counts(store, scratch):
    mount = store.mount(policy={"audit": "strict"})
    plant(mount, {"probe": "x" * 100})
    program = f"""
import os
fd = os.open("{mount}/probe", os.O_RDONLY)
for _ in range(25):
    os.pread(fd, 10, 0), os.read(fd, 2), os.fstat(fd), os.stat("{mount}/probe")
"""
    trace = scratch / "trace"
    run("strace", "-y", "-o", trace, "-e", "trace=read,pread64,%%stat", "python3", "-c", program)
    calls = re.findall(rf"^(\w+)\(.*{mount}/probe", trace.read_text(), re.MULTILINE)
    logged = [record["op"] for record in store.log("--path", "probe") if record["process"] == "python3"]
    assert logged.count("read") == sum("read" in call for call in calls) == 50
    assert logged.count("getattr") >= sum("stat" in call for call in calls) == 50


def test_appending_to_a_file_resumes_with_no_gap_and_no_repeat(store, mount, scratch):
    file = scratch / "log.json"
    store.run("log", "s", "--append-to", file)
    (mount / "d").mkdir()
    store.unmount()
    append(file, b'{"seq":9')
    store.run("log", "s", "--append-to", file)
    assert [json.loads(line) for line in file.read_text().splitlines()] == store.log()


def test_a_file_of_records_gets_nothing_else_and_one_writer(store, mount, scratch):
    file = scratch / "log.json"
    store.run("log", "s", "--append-to", file, "--summary", status=2)
    assert "regular" in store.run("log", "s", "--append-to", "/dev/stdout", status=1).stderr
    with store.running("log", "s", "--follow", "--append-to", file):
        wait_until(lambda: file.exists() and file.stat().st_size, "the first writer has begun")
        assert "another" in store.run("log", "s", "--append-to", file, status=1).stderr
