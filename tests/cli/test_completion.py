"""The completion scripts, with Tab pressed in real shells."""

import os
import pty
import select
import shutil
import subprocess

import pytest

from peers import places

SCRIPTS = places.ROOT / "cli/completion"
SHELLS = {
    "bash": ("--norc", "source calve.bash"),
    "zsh": ("-f", "bindkey -e; fpath=(~ $fpath); autoload compinit; compinit -u -D"),
}
COMPLETIONS = {
    "calve --warehouse list rollb": "rollback",
    "calve --format=csv rollb": "rollback",
    "~/bin/calve rollb": "rollback",
    "calve rollback db.t --to-t": "--to-time",
    "calve list --format cs": "csv",
    "calve list --format=cs": "--format=csv",
    "calve list --format js": "json",
    "calve import db.t ro": "rows.csv",
    "calve --warehouse=ro": "--warehouse=rows.csv",
}


def read_until(terminal, mark):
    seen = b""
    while mark not in seen:
        assert select.select([terminal], [], [], 60)[0], seen
        seen += os.read(terminal, 4096)
    return seen.partition(mark)[0].decode()


@pytest.mark.parametrize("shell", SHELLS)
def test_tab_completes_commands_options_choices_and_files(calve, tmp_path, shell):
    if not shutil.which(shell) and os.environ.get("CI") != "true":
        pytest.skip(f"{shell} is not installed")
    home = tmp_path / "home"
    (home / "bin").mkdir(parents=True)
    (home / "bin/calve").symlink_to(calve.binary)
    (home / "rows.csv").touch()
    shutil.copy(SCRIPTS / "calve.bash", home)
    shutil.copy(SCRIPTS / "calve.zsh", home / "_calve")
    flag, setup = SHELLS[shell]
    environment = {"HOME": str(home), "PATH": f"{home}/bin:{os.environ['PATH']}", "TERM": "dumb"}
    terminal, theirs = pty.openpty()
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    process = subprocess.Popen(["setsid", "--ctty", shell, flag], cwd=home, env=environment, **streams)
    completed = {}
    try:
        os.write(terminal, f"{setup}; echo RE''ADY\n".encode())
        read_until(terminal, b"READY")
        for line in COMPLETIONS:
            # Ctrl-A and Ctrl-E, to have the completed line printed and not run.
            os.write(terminal, f"{line}\t\x01echo \x05 EN''D\n".encode())
            completed[line] = read_until(terminal, b" END").split()[-1]
    finally:
        process.kill()
        process.wait()
        os.close(terminal)
        os.close(theirs)
    assert completed == COMPLETIONS
