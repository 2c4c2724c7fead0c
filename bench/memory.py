"""Runs work far larger than `--memory-limit 512MB`, and checks the resident peak and the rows."""

import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import duckdb

from bench import cases, tables
from bench.process import Measured, calve
from bench.workloads import KEY, SAME_KEY
from peers.native import quoted

LIMIT = ("--memory-limit", "512MB")
PEAK_MB = 650
LARGE = tables.CACHE / "scale-10"
LARGE_ROWS = f"read_parquet({quoted(LARGE / 'lineitem' / '*.parquet')})"
DELETED = "l_partkey % 6 <> 0"  # 50 million rows
MERGED = "l_partkey % 4 = 1"  # 15 million rows, which take over 2 GB as Arrow
KEY_FILES = 10
TOTALS = (
    "count(*) AS n, sum(l_quantity) AS quantity, sum(l_orderkey) AS orders, sum(length(l_comment)) AS text"
)


def generate() -> None:
    if (LARGE / "complete").exists():
        return
    print(f"Generating lineitem at scale 10 in {LARGE}, once.", file=sys.stderr)
    shutil.rmtree(LARGE, ignore_errors=True)
    generator = Path(sys.executable).with_name("tpchgen-cli")
    options = ["--scale-factor=10", "--tables=lineitem", "--parts=8", "--quiet", f"--output-dir={LARGE}"]
    subprocess.run([str(generator), "parquet", *options], check=True)
    keys = f"SELECT {', '.join(KEY)}, l_partkey // 6 % {KEY_FILES} AS file FROM {LARGE_ROWS} WHERE {DELETED}"
    duckdb.execute(f"COPY ({keys}) TO {quoted(LARGE / 'keys')} (FORMAT parquet, PARTITION_BY file)")
    changed = f"SELECT * REPLACE ((l_quantity + 1)::DECIMAL(15, 2) AS l_quantity) FROM {LARGE_ROWS}"
    duckdb.execute(f"COPY ({changed} WHERE {MERGED}) TO {quoted(LARGE / 'source.parquet')}")
    calve(LARGE / "warehouse", "import", "db.t", *sorted((LARGE / "lineitem").glob("*.parquet")))
    (LARGE / "complete").touch()


def fork_large(warehouse: Path) -> None:
    """Registers the imported table, and sends its new files to the scratch folder."""
    newest = max((LARGE / "warehouse").glob("db*/t/metadata/00000-*.json"))
    calve(warehouse, "sql", "CREATE NAMESPACE db")
    calve(warehouse, "register", "db.t", newest)
    paths = (
        f"'write.data.path'={quoted(warehouse / 'data')}, 'write.metadata.path'={quoted(warehouse / 'meta')}"
    )
    calve(warehouse, "sql", f"ALTER TABLE db.t SET TBLPROPERTIES ({paths})")


def expect(warehouse: Path, rows: str) -> None:
    (wanted,) = duckdb.execute(f"SELECT {TOTALS} FROM {rows}").fetchall()
    found = calve(warehouse, "sql", f"SELECT {TOTALS} FROM db.t").record
    if [str(value) for value in found.values()] != [str(value) for value in wanted]:
        raise RuntimeError(f"the table has {found}, and should have {wanted}")


def compact_under_keys(warehouse: Path) -> Measured:
    fork_large(warehouse)
    for keys in sorted((LARGE / "keys").glob("*/*.parquet")):
        calve(warehouse, *LIMIT, "delete-keys", "db.t", keys, "--key", ",".join(KEY))
    result = calve(warehouse, *LIMIT, "compact", "db.t", "--rewrite-all")
    expect(warehouse, f"{LARGE_ROWS} WHERE NOT ({DELETED})")
    return result


def merge_large_source(warehouse: Path) -> Measured:
    fork_large(warehouse)
    merge = f"MERGE INTO db.t t USING {quoted(LARGE / 'source.parquet')} s ON {SAME_KEY}"
    result = calve(warehouse, *LIMIT, "sql", f"{merge} WHEN MATCHED THEN UPDATE SET *")
    expect(warehouse, f"(SELECT * REPLACE (l_quantity + ({MERGED})::INT AS l_quantity) FROM {LARGE_ROWS})")
    return result


def write_partitioned(warehouse: Path, term: str, at_least: int) -> Measured:
    first, *_ = files = sorted(tables.LINEITEM.glob("*.parquet"))
    calve(
        warehouse,
        "sql",
        f"CREATE TABLE db.t PARTITIONED BY ({term}) AS SELECT * FROM {quoted(first)} LIMIT 0",
    )
    result = calve(warehouse, *LIMIT, "import", "db.t", *files, open_files=1024)
    if result.record["data_files_added"] < at_least:
        raise RuntimeError(f"only {result.record['data_files_added']} files were written")
    return result


def write_many_partitions(warehouse: Path) -> Measured:
    result = write_partitioned(warehouse, "l_suppkey", 10_000)
    expect(warehouse, tables.GENERATED_ROWS)
    return result


def compact_small_files(warehouse: Path) -> Measured:
    write_partitioned(warehouse, "truncate(10, l_partkey)", 20_000)
    calve(warehouse, "sql", "ALTER TABLE db.t DROP PARTITION FIELD truncate(10, l_partkey)")
    result = calve(warehouse, *LIMIT, "compact", "db.t", open_files=1024)
    if (left := calve(warehouse, "sql", "SELECT count(*) AS n FROM db.t.files").record["n"]) > 100:
        raise RuntimeError(f"{left} files are left")
    expect(warehouse, tables.GENERATED_ROWS)
    return result


def audit_large_rewrite(warehouse: Path) -> Measured:
    fork_large(warehouse)
    calve(warehouse, "sql", "DELETE FROM db.t WHERE l_partkey % 100000 = 7")
    return calve(warehouse, *LIMIT, "audit", "db.t")  # any finding would be exit 3


CASES: dict[str, Callable[[Path], Measured]] = {
    "compact-50m-keys": compact_under_keys,
    "merge-2gb-source": merge_large_source,
    "write-10000-partitions": write_many_partitions,
    "compact-20000-files": compact_small_files,
    "audit-scale-10": audit_large_rewrite,
}


def main() -> int:
    names = cases.chosen("memory", __doc__, CASES)
    tables.ensure_built()
    generate()
    failed = False
    print(f"| case | seconds | peak (MB), at most {PEAK_MB} |\n|---|---|---|")
    for name in names:
        with tempfile.TemporaryDirectory(prefix="run-", dir=tables.CACHE) as folder:
            try:
                result = CASES[name](Path(folder))
            except RuntimeError as error:
                failed = True
                print(f"| {name} | FAILED | {error} |", flush=True)
                continue
        peak = result.peak_bytes / 2**20
        print(
            f"| {name} | {result.seconds:.1f} | {peak:.0f}: {'met' if peak < PEAK_MB else 'MISSED'} |",
            flush=True,
        )
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
