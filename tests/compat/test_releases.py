"""Today's build, against what each release wrote and what was written for it."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from compat import transcript
from peers import places

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/commands.txt"))
BUILD = places.BINARY.parent
each_release = pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)


def run(calve, *words, **variables):
    environment = calve.with_env(**variables).environment()
    done = subprocess.run(words, cwd=calve.cwd, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize(
    ("release", "exchanges"),
    [
        pytest.param(release, exchanges, id=f"{release.name}/{title}")
        for release in RELEASES
        for title, exchanges in transcript.read(release).items()
    ],
)
def test_commands_print_what_they_did(release, exchanges, tmp_path):
    calve = transcript.thaw(release, places.BINARY, tmp_path)
    for exchange in exchanges:
        promised = [transcript.value_of(line) for line in exchange.output]
        found = [transcript.value_of(line) for line in transcript.play(calve, exchange.command)]
        # As text, since to Python 1, 1.0 and True are equal.
        assert json.dumps(transcript.as_promised(found, promised)) == json.dumps(promised), exchange.command


@each_release
def test_every_symbol_is_still_exported(release, tmp_path):
    calve = transcript.thaw(release, places.BINARY, tmp_path)
    exported = run(calve, "nm", "-D", "--defined-only", "--format=just-symbols", BUILD / "libcalve.so")
    assert set((tmp_path / "exports.txt").read_text().split()) <= set(exported.split())


@each_release
@pytest.mark.parametrize("headers", ["its own", "today's"])
def test_the_c_program_builds_and_runs(release, headers, tmp_path):
    calve = transcript.thaw(release, places.BINARY, tmp_path)
    include = (tmp_path if headers == "its own" else places.ROOT) / "include"
    strict = ["-std=c11", "-Wall", "-Werror"]
    run(calve, "cc", *strict, "-I", include, release / "program.c", "-L", BUILD, "-lcalve")
    assert run(calve, "./a.out", LD_LIBRARY_PATH=str(BUILD)) == "done\n"


@each_release
def test_the_python_script_runs(release, tmp_path):
    calve = transcript.thaw(release, places.BINARY, tmp_path)
    package = str(places.ROOT / "python")
    assert run(calve, sys.executable, release / "script.py", PYTHONPATH=package) == "done\n"
