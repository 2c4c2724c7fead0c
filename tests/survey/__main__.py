"""Has Spark write random histories, and scores Calve's audit, repair and changelog on them."""

import argparse
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from peers import bridge, places
from peers.command import Calve
from peers.java import Spark
from survey.judge import Score, judge
from survey.write import Writer

RELEASES = {"1.8.1": (bridge.SPARK35_WITH_BUG, [2]), "1.12.0": (bridge.CURRENT, [2, 3])}


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m survey", description=__doc__)
    parser.add_argument("releases", nargs="+", choices=RELEASES, help="of Iceberg")
    parser.add_argument("--count", type=int, default=100, help="histories for each; default: 100")
    parser.add_argument("--first", type=int, default=0, help="the first seed; default: 0")
    options = parser.parse_args()
    failed = False
    for name in options.releases:
        release, versions = RELEASES[name]
        score = Score()
        with tempfile.TemporaryDirectory() as scratch, closing(bridge.Bridge(release)) as jvm:
            calve = Calve.in_scratch(places.BINARY, Path(scratch))
            spark = Spark(jvm, calve.warehouse)
            for seed in range(options.first, options.first + options.count):
                print(f"Iceberg {name}, seed {seed}", end="\r", file=sys.stderr)
                judge(score, Writer(spark, seed, versions).write(), calve, spark.java.rows)
        print(f"\nIceberg {name}", *(f"{n:6} {what}" for what, n in sorted(score.counts.items())), sep="\n")
        print(*score.faults, f"{len(score.faults):6} faults", sep="\n")
        failed |= bool(score.faults)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
