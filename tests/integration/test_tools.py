"""Real tools on the mount, as root and as another user."""

import os

import pytest
from harness.processes import NOBODY, ROOT, sh
from harness.trees import plant

SCRIPTS = {
    "git": """
        git init -q -b main origin
        (cd origin; cp -r /usr/include/linux/netfilter .; git add -A; git commit -qm one)
        git clone -q origin clone
        cd clone
        git switch -qc topic
        mkdir .idea .vscode; touch .idea/x .vscode/x .env.example
        git mv netfilter moved; git add -Af; git commit -qm two
        git switch -q main
        test ! -e moved; diff -r netfilter /usr/include/linux/netfilter
        git worktree add -q ../worktree topic
        diff -r ../worktree/moved netfilter
        git gc -q --prune=now; git fsck --strict
        test -z "$(git status --porcelain)"
    """,
    "npm": """
        mkdir packed linked app
        for name in packed linked; do
          printf '{"name": "%s", "version": "1.0.0", "bin": "cli.js"}' $name > $name/package.json
          printf '#!/usr/bin/env node\\nconsole.log("%s")' $name > $name/cli.js
        done
        export npm_config_offline=true npm_config_audit=false npm_config_update_notifier=false
        cd app; echo '{}' > package.json
        npm pack ../packed
        npm install ./packed-1.0.0.tgz ../linked
        test -L node_modules/.bin/packed; test -L node_modules/linked
        test "$(node_modules/.bin/packed) $(node_modules/.bin/linked)" = "packed linked"
    """,
    "venv": """
        python3 -m venv v
        v/bin/pip --version | grep -F "$PWD/v/"
        test "$(v/bin/python -c 'import sys; print(sys.prefix)')" = "$PWD/v"
    """,
    "cmake": """
        echo 'cmake_minimum_required(VERSION 3.25)
              project(hello C)
              add_executable(hello hello.c)' > CMakeLists.txt
        for word in first second; do
          printf '#include <stdio.h>\\nint main(void) { puts("%s"); }' $word > hello.c
          cmake -S . -B build; cmake --build build
          test "$(build/hello)" = $word
          built=$(stat -c %y build/hello); cmake --build build
          test "$(stat -c %y build/hello)" = "$built"
        done
    """,
    "sqlite": """
        test "$(sqlite3 db 'pragma journal_mode = wal')" = wal
        sqlite3 db 'create table t(writer, n)'
        insert() { seq -f "insert into t values($1, %g);" 200 | sqlite3 -bail -cmd '.timeout 60000' db; }
        insert 1 & other=$!
        insert 2; wait $other
        test "$(sqlite3 db 'select count(*), sum(n) from t')" = '400|40200'
        test "$(sqlite3 db 'pragma integrity_check')" = ok
    """,
    "rsync": """
        cp -r /usr/include/linux/netfilter source
        (cd source; echo x > a; ln a hard; ln -s a soft; setfattr -n user.k -v v a; truncate -s 3M sparse)
        rsync -aHXS source/ copy
        echo y >> source/a; rm source/soft
        rsync -aHX --delete --inplace source/ copy
        test -z "$(rsync -aHX --delete --checksum --dry-run --itemize-changes source/ copy)"
        test copy/a -ef copy/hard
    """,
    "tar": """
        cp -r /usr/include/linux/netfilter source
        (cd source; mkdir d; echo x > a; ln a hard; ln -s ../a d/soft; mkfifo pipe; setfattr -n user.k -v v a)
        tar --format=posix --xattrs -czf source.tgz source
        mkdir out; cd out
        tar --xattrs -xpf ../source.tgz; tar -df ../source.tgz
        test "$(cat source/d/soft) $(getfattr --only-values -n user.k source/hard)" = "x v"
    """,
}


@pytest.mark.parametrize("user", [ROOT, NOBODY], ids=["root", "nobody"])
@pytest.mark.parametrize("tool", SCRIPTS)
def test_a_real_tool_works_with_no_policy(store, tool, user):
    mount = store.mount("--owner", f"{user}:{user}")
    sh(SCRIPTS[tool], mount, user=user, env={"HOME": mount})
    assert {(path.lstat().st_uid, path.lstat().st_gid) for path in mount.iterdir()} == {(user, user)}


def test_sqlite_works_in_wal_mode_under_strict_audit(store):
    sh(SCRIPTS["sqlite"], store.mount(policy={"audit": "strict"}))


def test_a_user_without_privileges_mounts_a_store_of_their_own(unprivileged_store):
    store = unprivileged_store
    # Without allow_other not even root may enter, so the shell changes directory itself.
    sh(f"cd {store.mount()}\n{SCRIPTS['git']}", "/", user=NOBODY)
    store.kill_server()
    sh(f"git -C {store.mount_point()}/clone fsck", "/", user=NOBODY)
    sh(f"git -C {store.remount()}/clone fsck", "/", user=NOBODY)
    assert {record["uid"] for record in store.log("--op", "create")} == {NOBODY}


def test_a_binary_runs_from_the_mount_after_a_restart(store, mount):
    sh("cp /bin/busybox .", mount)
    assert sh("./busybox echo ran", store.remount()) == "ran\n"


def test_archiving_a_tree_moves_none_of_its_times(store, mount, scratch):
    plant(mount, {"d/f": "x"})
    times = "stat -c '%y %z' . d d/f"
    before = sh(times, mount)
    sh(f"tar cf {scratch}/t.tar .", mount)
    assert sh(times, mount) == before
    assert sh(times, store.remount()) == before


def test_inotify_reports_a_new_file(mount):
    script = """
        exec 3< <(inotifywait --timeout 30 --event create --format %f . 2>&1)
        while read -r line <&3 && [[ $line != 'Watches established.' ]]; do :; done
        touch new; cat <&3
    """
    assert sh(script, mount) == "new\n"
    assert os.listdir(mount) == ["new"]
