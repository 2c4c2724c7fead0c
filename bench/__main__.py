"""Times Calve beside its peers, checking every result. Exits 1 if an engine fails or answers wrongly."""

import argparse
import json
import os
import shlex
import sys
import tempfile
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path

from bench import chart, tables
from bench.check import check
from bench.engines import ENGINES, UNSEEN, Engine, calve_command
from bench.floors import Floors
from bench.report import Measurement, markdown
from bench.tables import Fork
from bench.workloads import WORKLOADS, Workload

# Sizes do not depend on the machine's load, so Spark's are kept for the runs that leave it out.
SPARK_BYTES = tables.BUILT / "spark-bytes.json"


def parse_arguments() -> tuple[argparse.Namespace, list[Workload]]:
    known = {workload.name: workload for workload in WORKLOADS}
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    parser.add_argument("workloads", nargs="*", metavar="WORKLOAD", help=f"default: {' '.join(known)}")
    parser.add_argument("--engines", default=",".join(ENGINES), help="default: %(default)s")
    parser.add_argument("--runs", type=int, default=3, help="the best of this many counts; default: 3")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write every measurement here")
    parser.add_argument("--chart", type=Path, metavar="FILE", help="also draw the speed-ups here, as SVG")
    parser.add_argument(
        "--restore",
        type=Path,
        metavar="DIR",
        help="time nothing: restore one workload's table in DIR/bench-fork, and print Calve's command",
    )
    options = parser.parse_args()
    options.engines = options.engines.split(",")
    if unknown := [w for w in options.workloads if w not in known] + [
        e for e in options.engines if e not in ENGINES
    ]:
        parser.error(f"unknown workload or engine: {', '.join(unknown)}")
    if options.runs < 1:
        parser.error("--runs must be at least 1")
    if options.restore and len(options.workloads) != 1:
        parser.error("--restore needs exactly one workload")
    return options, [known[name] for name in options.workloads or known]


def measure_once(result: Measurement, engine: Engine, workload: Workload, fork: Fork) -> None:
    fork.restore(workload)
    # Peers do not sync their files, and the next run should not pay for that.
    os.sync()
    run = engine.run(workload)
    if run.answer is not UNSEEN:
        check(workload, fork, run.answer)
    result.seconds.append(run.seconds)
    if run.peak_bytes:
        result.peak_bytes = max(run.peak_bytes, result.peak_bytes or 0)
    if workload.writes:
        result.new_bytes = sum(Path(file.local).stat().st_size for file in fork.new_files())
        fork.remove_new_files()


def measure(workload: Workload, engines: dict[str, tuple[Engine, Fork]], runs: int) -> dict[str, Measurement]:
    """The engines take turns, so that a machine whose speed drifts treats each alike."""
    results = {name: Measurement() for name in engines if name in ("calve", *workload.peers)}
    for _ in range(runs):
        for name, result in results.items():
            engine, fork = engines[name]
            try:
                if not result.failure:
                    measure_once(result, engine, workload, fork)
            except Exception as error:
                result.failure = f"{type(error).__name__}: {error}"
    for name, result in results.items():
        outcome = result.failure or " ".join(f"{seconds:.3f}" for seconds in result.seconds)
        print(f"{name} {workload.name}: {outcome}", file=sys.stderr)
    return results


def measure_all(
    workloads: list[Workload], names: list[str], runs: int
) -> dict[Workload, dict[str, Measurement]]:
    wanted = {"calve", *(peer for workload in workloads for peer in workload.peers)}
    with ExitStack() as stack:
        engines = {}
        for name in filter(wanted.__contains__, names):
            folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="run-", dir=tables.CACHE))
            fork = Fork(Path(folder))
            engines[name] = ENGINES[name](fork, stack), fork
        return {workload: measure(workload, engines, runs) for workload in workloads}


def main() -> int:
    options, workloads = parse_arguments()
    tables.ensure_built()
    if options.restore:
        fork = Fork(options.restore.absolute() / "bench-fork")
        fork.restore(workloads[0])
        print(shlex.join(calve_command(workloads[0], fork)))
        return 0

    results = measure_all(workloads, options.engines, options.runs)
    if "calve" in options.engines:
        floors = Floors(options.runs)
        for workload, found in results.items():
            found["calve"].floor = floors.seconds(workload, found["calve"].new_bytes)
    spark_bytes = json.loads(SPARK_BYTES.read_text()) if SPARK_BYTES.exists() else {}
    for workload, found in results.items():
        if "spark" in found and found["spark"].new_bytes:
            spark_bytes[workload.name] = found["spark"].new_bytes
            SPARK_BYTES.write_text(json.dumps(spark_bytes))
    print(markdown(results, options.engines, spark_bytes))
    if options.chart:
        options.chart.write_text(chart.svg(results))
    if options.json:
        plain = {w.name: {name: asdict(m) for name, m in found.items()} for w, found in results.items()}
        options.json.write_text(json.dumps(plain, indent=2) + "\n")
    return int(any(result.failure for found in results.values() for result in found.values()))


if __name__ == "__main__":
    sys.exit(main())
