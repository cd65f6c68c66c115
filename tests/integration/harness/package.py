"""The .deb of the program under test."""

import os
from pathlib import Path

from harness.processes import run

TOP = Path(__file__).parents[3]
BUILD = Path(os.environ.get("WARDFS_BINARY", TOP / "build" / "wardfs")).parent


def pack(folder):
    """Packs what is built already."""
    run("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", folder, cwd=BUILD)
    (package,) = folder.glob("*.deb")
    return package
