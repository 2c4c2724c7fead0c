"""Checks results without any engine's Iceberg reader.

The right rows are worked out from the generated files. A changed table is read by joining its bare Parquet
files, which stays quick under equality deletes. The two are compared by count and by a sum of row hashes.
"""

import hashlib
import json
from dataclasses import asdict
from decimal import Decimal
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa

from bench.manifests import DATA, KEYS, POSITIONS, LiveFile, live_files
from bench.tables import BUILT, GENERATED_ROWS, MERGE_SOURCE, Fork
from bench.workloads import KEY, LIVE_ROWS, SAME_KEY, SUMS, Workload
from peers.native import quoted


class WrongResult(Exception):
    pass


def check(workload: Workload, fork: Fork, answer: Any) -> None:
    """`answer` is the Arrow table of a scan, or the count and total of a sum."""
    with duckdb.connect() as db:
        if workload.action == "sum":
            found = [str(answer[0]), f"{Decimal(answer[1]):.2f}"]
        elif workload.action == "scan":
            db.register("scanned", answer)
            found = _ask(db, _fingerprint(db, "FROM scanned"))
        else:
            _check_method(workload, fork)
            found = _ask(db, _fingerprint(db, _live_rows(db, fork.files())))
        if found != (expected := _expected(db, workload)):
            raise WrongResult(f"wrong result: the count and sum are {found}, and should be {expected}")


def expect_rows(found: Path | pa.Table, query: str) -> None:
    """`found`, an Arrow table or a table's metadata file, has the rows that `query` gives."""
    with duckdb.connect() as db:
        if isinstance(found, Path):
            rows = _live_rows(db, list(live_files(found)))
        else:
            db.register("scanned", found)
            rows = "FROM scanned"
        actual, expected = (
            _ask(db, _fingerprint(db, rows, query)),
            _recall(db, _fingerprint(db, query, query)),
        )
        if actual != expected:
            raise WrongResult(f"wrong result: the count and sum are {actual}, and should be {expected}")


def _check_method(workload: Workload, fork: Fork) -> None:
    """The right rows are not enough: masking them is no rewrite, and doing nothing is no compaction."""
    added = fork.new_files()
    masked = any(file.content != DATA for file in added)
    if masked != (workload.mode == "merge-on-read"):
        raise WrongResult(f"the change was not made by {workload.mode}")
    if workload.action == "compact" and any(f.content == DATA and f not in added for f in fork.files()):
        raise WrongResult("a data file was not rewritten")


def _ask(db: duckdb.DuckDBPyConnection, query: str) -> list[str]:
    return [str(value) for value in db.execute(query).fetchall()[0]]


def _fingerprint(db: duckdb.DuckDBPyConnection, rows: str, like: str = f"FROM {GENERATED_ROWS}") -> str:
    columns = db.execute(f"DESCRIBE {like}").fetchall()
    return f"SELECT count(*), sum(hash({', '.join(f'{c[0]}::{c[1]}' for c in columns)})) FROM ({rows})"


def _expected(db: duckdb.DuckDBPyConnection, workload: Workload) -> list[str]:
    live = f"FROM {GENERATED_ROWS} WHERE {LIVE_ROWS[workload.table]}"
    source = f"read_parquet({quoted(MERGE_SOURCE)})"
    rows = {
        "delete": f"{live} AND NOT ({workload.where})",
        "update": f"SELECT * REPLACE (if({workload.where}, 0, l_discount) AS l_discount) {live}",
        "merge": f"FROM ({live}) t ANTI JOIN {source} s ON {SAME_KEY} UNION ALL FROM {source}",
    }.get(workload.action, live)
    query = (
        f"SELECT {SUMS} {live} AND {workload.where}" if workload.action == "sum" else _fingerprint(db, rows)
    )
    return _recall(db, query)


def _recall(db: duckdb.DuckDBPyConnection, query: str) -> list[str]:
    """For queries of generated files, which never change."""
    cached = BUILT / f"expected-{hashlib.sha256((duckdb.__version__ + query).encode()).hexdigest()[:16]}.json"
    if not cached.exists():
        cached.write_text(json.dumps(_ask(db, query)))
    return list(json.loads(cached.read_text()))


def _live_rows(db: duckdb.DuckDBPyConnection, files: list[LiveFile]) -> str:
    db.register("files", pa.Table.from_pylist([asdict(file) for file in files]))

    def rows_of(content: int) -> str | None:
        paths = ", ".join(quoted(file.local) for file in files if file.content == content)
        parquet = (
            f"read_parquet([{paths}], filename = true, file_row_number = true, hive_partitioning = false)"
        )
        return f"(FROM {parquet} JOIN files ON filename = local)" if paths else None

    rows = f"FROM {rows_of(DATA)} d"
    if positions := rows_of(POSITIONS):
        rows += f" ANTI JOIN {positions} p ON p.file_path = d.recorded AND p.pos = d.file_row_number"
        rows += " AND p.seq >= d.seq"
    if keys := rows_of(KEYS):
        rows += (
            f" ANTI JOIN {keys} k ON {' AND '.join(f'k.{name} = d.{name}' for name in KEY)} AND k.seq > d.seq"
        )
    return rows
