"""Runs libFuzzer on each target until it has had its CPU time, counting earlier runs. Exits 1 on a find.

The corpus, the finds and the count are kept beside the fuzzer. Targets take short turns, the one that has had
least first, so a soak may be stopped at any moment and loses at most one turn's count."""

import argparse
import json
import math
import re
import resource
import subprocess
import sys
import tempfile
from dataclasses import asdict, dataclass
from pathlib import Path

from fuzz.seeds import write_seeds
from peers import places
from peers.command import Calve

TURN_SECONDS = 120


@dataclass
class Tally:
    cpu_seconds: float = 0
    inputs: int = 0
    edges: int = 0


def tally_path(fuzzer: Path, target: str) -> Path:
    return fuzzer.parent / "tallies" / f"{target}.json"


def load_tally(fuzzer: Path, target: str) -> Tally:
    path = tally_path(fuzzer, target)
    return Tally(**json.loads(path.read_text())) if path.exists() else Tally()


def save_tally(fuzzer: Path, target: str, tally: Tally) -> None:
    path = tally_path(fuzzer, target)
    path.parent.mkdir(exist_ok=True)
    path.with_suffix(".new").write_text(json.dumps(asdict(tally)))
    path.with_suffix(".new").replace(path)


def cpu_of_children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def take_turn(fuzzer: Path, target: str, tally: Tally, seconds: int) -> bool:
    """Adds to the tally, and says whether the turn ended without a find."""
    finds = fuzzer.parent / "finds" / target
    finds.mkdir(parents=True, exist_ok=True)
    limits = [f"-max_total_time={seconds}", "-timeout=20", "-max_len=16384", "-print_final_stats=1"]
    before = cpu_of_children()
    done = subprocess.run(
        [fuzzer, *limits, f"-artifact_prefix={finds}/", fuzzer.parent / "corpus" / target],
        env={"CALVE_FUZZ_TARGET": target, "UBSAN_OPTIONS": "print_stacktrace=1", "PATH": "/usr/bin"},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
    )
    if done.returncode:
        report = done.stderr[max(done.stderr.rfind("\n#"), 0) :][:3000]
        print(f"{target}:{report}\nThe input is in {finds}", flush=True)
        return False
    tally.cpu_seconds += cpu_of_children() - before
    tally.inputs += int(re.findall(r"number_of_executed_units: (\d+)", done.stderr)[-1])
    tally.edges = int(re.findall(r"cov: (\d+)", done.stderr)[-1])
    return True


def soak(fuzzer: Path, targets: list[str], seconds: int) -> bool:
    tallies = {target: load_tally(fuzzer, target) for target in targets}
    failed: set[str] = set()
    while due := [name for name in targets if tallies[name].cpu_seconds < seconds and name not in failed]:
        target = min(due, key=lambda name: tallies[name].cpu_seconds)
        # libFuzzer counts by the wall clock, so on a busy machine a turn gives less than was asked for.
        turn = min(TURN_SECONDS, math.ceil(seconds - tallies[target].cpu_seconds) + 5)
        if take_turn(fuzzer, target, tallies[target], turn):
            save_tally(fuzzer, target, tallies[target])
        else:
            failed.add(target)
    for target, tally in tallies.items():
        verdict = "A FIND" if target in failed else "no find"
        print(f"{target}: {tally.cpu_seconds:.0f} s, {tally.inputs} inputs, {tally.edges} edges, {verdict}")
    return not failed


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m fuzz", description=__doc__)
    parser.add_argument("fuzzer", type=Path)
    parser.add_argument("targets", nargs="*", help="all by default")
    parser.add_argument("--seconds", type=int, default=120, help="of CPU for each target, over all runs")
    options = parser.parse_args()
    corpora = options.fuzzer.parent / "corpus"
    with tempfile.TemporaryDirectory() as scratch:
        write_seeds(Calve.in_scratch(places.BINARY, Path(scratch)), corpora)
    known = sorted(path.name for path in corpora.iterdir())
    if unknown := set(options.targets) - set(known):
        parser.error(f"there is no target {min(unknown)}; there are {', '.join(known)}")
    return 0 if soak(options.fuzzer, options.targets or known, options.seconds) else 1


if __name__ == "__main__":
    sys.exit(main())
