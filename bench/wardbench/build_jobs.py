"""Jobs that run a developer's tools."""

import json
import os
import shutil
from pathlib import Path

from . import machine, trees
from .shell import expect, run
from .trial import Trial

NPM_PACKAGES = {"express": "4.18.2", "eslint": "8.57.0"}
UNITS = 40

_MAKEFILE = """\
OBJECTS := $(patsubst %.c,%.o,$(wildcard unit*.c))
CFLAGS := -O1 -g -MMD -Iinclude
program: main.o units.a
\t$(CC) -o $@ $^
units.a: $(OBJECTS)
\t$(AR) rcs $@ $^
"""


def _npm_install(project: Path, cache: Path, *options: str) -> None:
    quiet = ["--no-audit", "--no-fund", "--no-update-notifier", "--logs-max=0", "--ignore-scripts"]
    run("npm", "install", "--cache", cache, *quiet, *options, cwd=project)


def _fill_npm_cache(home: Path) -> None:
    (home / "project").mkdir()
    (home / "project/package.json").write_text(json.dumps({"name": "bench", "dependencies": NPM_PACKAGES}))
    _npm_install(home / "project", home / "cache")
    # Again, since an install from the lock file may ask for other things than the one that wrote it.
    shutil.rmtree(home / "project/node_modules")
    _npm_install(home / "project", home / "cache")


def npm(trial: Trial) -> None:
    npm_itself = machine.installed("npm").resolve().parent.parent
    home = machine.cached("npm", _fill_npm_cache)
    machine.preload(npm_itself, machine.installed("node", "nodejs"), home / "cache")
    project = trial.root / "npm-project"
    project.mkdir()
    for name in ("package.json", "package-lock.json"):
        shutil.copyfile(home / "project" / name, project / name)
    with trial.timed():
        _npm_install(project, home / "cache", "--offline")
    for hidden_lock in (home / "project", project):  # It depends on where the packages came from.
        (hidden_lock / "node_modules/.package-lock.json").unlink(missing_ok=True)
    trees.expect_copy(home / "project/node_modules", project / "node_modules")


def _write_c_project(folder: Path) -> None:
    """Every unit includes every header, as in projects with one umbrella header."""
    (folder / "include").mkdir(parents=True)
    (folder / "Makefile").write_text(_MAKEFILE)
    includes = "#include <stdio.h>\n#include <stdlib.h>\n"
    includes += "".join(f'#include "unit{number}.h"\n' for number in range(UNITS))
    for number in range(UNITS):
        (folder / f"include/unit{number}.h").write_text(f"int unit{number}(void);\n")
        (folder / f"unit{number}.c").write_text(
            f'{includes}int unit{number}(void) {{ return atoi("{number}"); }}\n'
        )
    total = " + ".join(f"unit{number}()" for number in range(UNITS))
    (folder / "main.c").write_text(f'{includes}int main(void) {{ printf("%d", {total}); }}\n')


def make(trial: Trial) -> None:
    machine.preload(machine.installed("make"), machine.installed("cc", "build-essential"))
    warm_up = "#include <stdio.h>\n#include <stdlib.h>\nint main(void) {}\n"
    run("cc", "-O1", "-g", "-x", "c", "-", "-o", os.devnull, stdin=warm_up)
    project = trial.root / "c-project"
    _write_c_project(project)
    with trial.timed():
        run("make", "-j2", "CC=cc", cwd=project, env={"CCACHE_DISABLE": "1"})
    expect(run(project / "program") == str(sum(range(UNITS))), "the built program prints the wrong sum")
