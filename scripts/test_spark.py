"""Runs tests/spark on each PySpark that Calve supports, and ends with the tally.

Arguments go to pytest. `--quick` alone runs every operation on both releases. On the newest it
kills an executor during each, and on the other during a shuffled MERGE.
"""

import os
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

ROOT = Path(__file__).resolve().parents[1]
PEERS = Path(os.environ.get("CALVE_PEERS") or Path.home() / ".cache" / "calve" / "peers").absolute()
RELEASES = {"4.1": "python", "3.5": "spark35"}
QUICK = {
    "4.1": "local_run_gives[v2] or killed_executor or no_secret",
    "3.5": "local_run_gives[v2] or unclustered",
}


def run(environment: str, scratch: Path, options: list[str]) -> Counter[str]:
    """Only PySpark comes from `environment`, so that both releases meet the same test packages."""
    for package in ("pyspark", "py4j"):
        (scratch / package).symlink_to(next((PEERS / environment).glob(f"lib/*/site-packages/{package}")))
    path = os.pathsep.join(map(str, [scratch, PEERS / "pandas", ROOT / "tests"]))
    report = scratch / "report.xml"
    command = [sys.executable, "-m", "pytest", "tests/spark", f"--junitxml={report}", *options]
    status = subprocess.run(command, cwd=ROOT, env=os.environ | {"PYTHONPATH": path}).returncode
    tally: Counter[str] = Counter()
    for case in ElementTree.parse(report).iter("testcase") if report.exists() else []:
        marks = {child.tag for child in case}
        tally[
            "failed" if marks & {"failure", "error"} else "skipped" if "skipped" in marks else "passed"
        ] += 1
    if status and not tally["failed"]:
        tally["failed"] += 1
    return tally


def main() -> int:
    total: Counter[str] = Counter()
    quick = sys.argv[1:] == ["--quick"]
    for release, environment in RELEASES.items():
        print(f"PySpark {release}", flush=True)
        with tempfile.TemporaryDirectory(prefix="calve-pyspark-") as scratch:
            total += run(environment, Path(scratch), ["-k", QUICK[release]] if quick else sys.argv[1:])
    print(f"{total['passed']} passed, {total['failed']} failed, {total['skipped']} skipped")
    return int(total["failed"] > 0)


if __name__ == "__main__":
    sys.exit(main())
