"""The soak: plays histories until it has done enough or the time is up. Exits 1 if any failed."""

import argparse
import itertools
import sys
import time

from peers import places
from peers.bridge import Bridge
from sim.history import Simulator


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m sim", description=__doc__)
    parser.add_argument("--seed", type=int, default=int(time.time()) * 1000, help="of the first history")
    parser.add_argument("--histories", type=int, help="how many to play; no limit by default")
    parser.add_argument("--seconds", type=float, default=600, help="start none after this long")
    parser.add_argument("--steps", type=int, default=25, help="in each history")
    parser.add_argument("--spark", action="store_true", help="take turns with Spark")
    parser.add_argument("--no-shrink", action="store_true", help="print a failure as it was found")
    options = parser.parse_args()

    jvm = Bridge() if options.spark else None
    simulator, deadline = Simulator(places.BINARY, jvm), time.monotonic() + options.seconds
    played = failed = 0
    try:
        for seed in itertools.islice(itertools.count(options.seed), options.histories):
            if time.monotonic() > deadline:
                break
            try:
                simulator.check(seed, options.steps, shrinks=not options.no_shrink)
            except AssertionError as failure:
                failed += 1
                print(failure, end="\n\n", flush=True)
            played += 1
            if played % 10 == 0:
                print(f"{played} played, {failed} failed", file=sys.stderr)
    finally:
        if jvm:
            jvm.close()
    print(f"{played} histories of {options.steps} steps from seed {options.seed}: {failed} failed")
    return 1 if failed else 0


sys.exit(main())
