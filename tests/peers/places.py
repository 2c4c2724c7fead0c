"""Where the builds, the peers and other projects' data are. Environment variables move each."""

import os
import shutil
import stat
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BINARY = Path(os.environ.get("CALVE_BIN") or ROOT / "build" / "calve").absolute()
PEERS = Path(os.environ.get("CALVE_PEERS") or Path.home() / ".cache" / "calve" / "peers").absolute()
DATA = Path(os.environ.get("CALVE_TEST_DATA") or ROOT.parent / "shared" / "data").absolute()


class MissingPeer(Exception):
    """A peer is not installed. The message says how to install it."""


def tool_path(name: str) -> Path:
    """A program of tests/tools, or calve-faulty, from the same build as the command."""
    return BINARY.parent / "tests" / name


def jar(name: str) -> Path:
    path = PEERS / "jars" / f"{name}.jar"
    if not path.is_file():
        raise MissingPeer(f"{path} is missing: scripts/peers.sh installs it")
    return path


def writable_copy(source: Path, target: Path) -> Path:
    shutil.copytree(source, target, copy_function=shutil.copyfile, dirs_exist_ok=True)
    for folder, _, _ in os.walk(target):
        os.chmod(folder, os.stat(folder).st_mode | stat.S_IWUSR)
    return target
