"""The fuzzers' finds stay fixed, and their seeds still get past the parsers' first checks."""

import subprocess
from pathlib import Path

import pytest

from fuzz.seeds import write_seeds

FINDS = sorted(Path(__file__).with_name("finds").glob("*/*"))
TARGETS = [
    "avro",
    "csv",
    "jsonl",
    "manifest",
    "manifest-list",
    "metadata",
    "parquet",
    "rest",
    "s3",
    "splice",
    "sql",
    "vector",
]


def replay(tool, target, files):
    """The status of each file."""
    words = [tool("fuzz_replay"), target, *files]
    done = subprocess.run(words, stdin=subprocess.DEVNULL, capture_output=True, timeout=60)
    assert done.returncode == 0, done.stderr.decode(errors="replace")
    return [int(line.split()[0]) for line in done.stdout.splitlines()]


def test_every_target_accepts_one_of_its_seeds(calve, tool, tmp_path):
    write_seeds(calve, tmp_path / "seeds")
    for target in TARGETS:
        assert 0 in replay(tool, target, sorted((tmp_path / "seeds" / target).iterdir())), target


@pytest.mark.parametrize("find", FINDS, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_a_find_ends_with_the_status_in_its_name(tool, find):
    assert replay(tool, find.parent.name, [find]) == [int(find.suffix[1:])]
