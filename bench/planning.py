"""Plans a DELETE of a table of a million files, beside Java Iceberg. Only the manifests exist."""

import argparse
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path
from typing import Any, cast

import fastavro

from peers import places
from peers.bridge import CURRENT, compiled

MEMORY_TARGET = 2e9
FILES_A_MANIFEST, MANIFESTS = 25_000, 40  # each near Iceberg's target of 8 MB
FILES = FILES_A_MANIFEST * MANIFESTS


def java(*arguments: object) -> list[str]:
    classes = compiled(Path(__file__).parent / "jvm", CURRENT.class_path())
    command = ["java", "-Xmx4g", "-cp", f"{classes}{os.pathsep}{CURRENT.class_path()}", "Planning"]
    return subprocess.run(
        [*command, *map(str, arguments)], stdout=subprocess.PIPE, text=True, check=True
    ).stdout.splitlines()


def build(folder: Path) -> None:
    """Java takes minutes to write them all, so its one manifest is copied. Neither planner compares paths."""
    shutil.rmtree(folder, ignore_errors=True)
    java("write", folder, FILES_A_MANIFEST)
    (listing,) = (folder / "metadata").glob("snap-*.avro")
    with listing.open("rb") as file:
        reader = fastavro.reader(file)
        schema, records = reader.writer_schema, list(reader)
    (original,) = cast(list[dict[str, Any]], records)
    copies = [original | {"manifest_path": str(folder / "metadata" / f"m{n}.avro")} for n in range(MANIFESTS)]
    for copy in copies:
        os.link(original["manifest_path"].removeprefix("file:"), copy["manifest_path"])
    with listing.open("wb") as file:
        fastavro.writer(file, schema, copies)
    (folder / "complete").touch()


def plan_once(folder: str) -> None:
    """Up to each task's bytes in Python, taken in turn as Spark takes them.

    No file can be ruled out, so planning holds the most.
    """
    sys.path.insert(0, str(places.ROOT / "python"))
    import calve

    wall, cpu = time.perf_counter(), time.process_time()
    with calve.connect() as db, db.plan(f"DELETE FROM '{folder}' WHERE c2 = 1500") as job:
        sizes = [len(task.data) for task in job.tasks()]
        wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
        files = sum(task.data.count(b".parquet\0") for task in job.tasks())
    status = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    print(wall, cpu, files, int(status["VmHWM"].split()[0]) * 1024, len(sizes), sum(sizes))


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m bench.planning", description=__doc__)
    parser.add_argument("--runs", type=int, default=3, help="the best of this many counts; default: 3")
    parser.add_argument("--once", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.once:
        plan_once(options.once)
        return 0
    from bench.tables import CACHE  # late, since what it imports would count in the peak of --once

    folder = CACHE / "planning-1"
    if not (folder / "complete").exists():
        build(folder)
    command = [sys.executable, "-m", "bench.planning", "--once", str(folder)]
    ours = [list(map(float, subprocess.check_output(command).split())) for _ in range(options.runs)]
    theirs = [list(map(float, line.split())) for line in java("plan", folder, options.runs)]
    if any(run[2] != FILES for run in ours + theirs):
        print(f"an engine did not plan {FILES} files: {ours} {theirs}", file=sys.stderr)
        return 1
    (wall, cpu, _, _, tasks, size), (java_wall, java_cpu, _) = min(ours), min(theirs)
    peak = max(run[3] for run in ours)
    print(f"Planning {FILES:,} files into {tasks:,.0f} tasks of {size / 1e6:,.0f} MB in all")
    print(f"calve {wall:.2f} s ({cpu:.2f} s of CPU), java {java_wall:.2f} s ({java_cpu:.2f} s of CPU)")
    print(f"{java_wall / wall:.2f}x java, target 1x: {'met' if wall < java_wall else 'MISSED'}")
    print(f"peak {peak / 1e6:,.0f} MB, target 2,000 MB: {'met' if peak < MEMORY_TARGET else 'MISSED'}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
