"""Runs libFuzzer on each target in turn, keeping the corpus and finds beside it. Exits 1 on a find."""

import argparse
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from fuzz.seeds import write_seeds
from peers import places
from peers.command import Calve


def fuzz(fuzzer: Path, corpus: Path, seconds: int) -> bool:
    finds = fuzzer.parent / "finds" / corpus.name
    finds.mkdir(parents=True, exist_ok=True)
    limits = [f"-max_total_time={seconds}", "-timeout=20", "-max_len=16384", "-print_final_stats=1"]
    done = subprocess.run(
        [fuzzer, *limits, f"-artifact_prefix={finds}/", corpus],
        env={"CALVE_FUZZ_TARGET": corpus.name, "UBSAN_OPTIONS": "print_stacktrace=1", "PATH": "/usr/bin"},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
    )
    runs = re.findall(r"number_of_executed_units: (\d+)", done.stderr) or ["?"]
    edges = re.findall(r"cov: (\d+)", done.stderr) or ["?"]
    print(f"{corpus.name}: {runs[-1]} inputs, {edges[-1]} edges", flush=True)
    if done.returncode:
        print(done.stderr[done.stderr.rfind("\n#") :][:3000], f"\nThe input is in {finds}", flush=True)
    return done.returncode == 0


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m fuzz", description=__doc__)
    parser.add_argument("fuzzer", type=Path)
    parser.add_argument("targets", nargs="*", help="all by default")
    parser.add_argument("--seconds", type=int, default=120, help="for each target")
    options = parser.parse_args()
    corpora = options.fuzzer.parent / "corpus"
    with tempfile.TemporaryDirectory() as scratch:
        write_seeds(Calve.in_scratch(places.BINARY, Path(scratch)), corpora)
    chosen = [corpora / name for name in options.targets] or sorted(corpora.iterdir())
    failures = sum(not fuzz(options.fuzzer, corpus, options.seconds) for corpus in chosen)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
