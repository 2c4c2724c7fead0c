"""Tables unlike `lineitem`, and loading, so that the tuning stays general. Every result is checked."""

import sys
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import duckdb
import polars
import pyarrow.parquet as pq
from polars import col

from bench import cases, loading, tables
from bench.check import WrongResult, expect_rows
from bench.engines import calve_package, calve_rows, duckdb_create, duckdb_on
from bench.manifests import local_path
from bench.process import calve
from bench.race import HEADING, Cost, Works, race, row
from peers import native
from peers.native import quoted


@dataclass(frozen=True)
class Shape:
    """Beside `columns` it has `id`, and `k`, which runs from 0 to 99 in every page."""

    columns: str
    rows: int
    where: str
    in_polars: polars.Expr  # the same condition
    writer: str = "calve"
    clause: str = ""


WIDE = ", ".join(f"(hash(i + {n}) % 1000)::INT AS c{n}" for n in range(198))
PLAIN = "(hash(i) % 1000000)::BIGINT AS a, (hash(i + 1) % 10000) / 100 AS b, 'name ' || hash(i) % 50000 AS c"
HALF = ("a < 500000", col("a") < 500_000)
ONE_KEY = uuid.UUID("827ccb0eea8a706c4c34a16891f84e7b")  # of row 12345
SHAPES = {
    "200-columns": Shape(WIDE, 200_000, "c150 < 500", col("c150") < 500),
    "string-keys": Shape(
        "md5(i::VARCHAR) AS key, 'user ' || i % 9973 AS name",
        2_000_000,
        f"key = '{ONE_KEY.hex}'",
        col("key") == ONE_KEY.hex,
    ),
    "uuid-keys": Shape(
        "md5(i::VARCHAR)::UUID AS key, i % 9973 AS amount",
        2_000_000,
        f"key = '{ONE_KEY}'",
        col("key") == ONE_KEY.bytes,
    ),
    "nested": Shape(
        "{'x': i % 1000, 'y': 'y' || i % 77} AS s, range(i % 5) AS l",
        2_000_000,
        "s.x < 500",
        col("s").struct.field("x") < 500,
    ),
    "2000-partitions": Shape(
        "i // 500 AS p, 'name ' || i % 9973 AS c",
        1_000_000,
        "k < 50",
        col("k") < 50,
        clause="PARTITIONED BY (p)",
    ),
    "snappy": Shape(
        PLAIN, 3_000_000, *HALF, clause="TBLPROPERTIES ('write.parquet.compression-codec'='snappy')"
    ),
    "by-pyarrow": Shape(PLAIN, 3_000_000, *HALF, writer="pyiceberg"),
    "by-duckdb": Shape(PLAIN, 3_000_000, *HALF, writer="duckdb"),
}


def build(shape: Shape, folder: Path) -> None:
    source, warehouse = folder / "source.parquet", folder / "warehouse"
    duckdb.execute(
        f"COPY (SELECT i AS id, i % 100 AS k, {shape.columns} FROM range({shape.rows}) t(i)) "
        f"TO {quoted(source)}"
    )
    calve(warehouse, "sql", "CREATE NAMESPACE db")
    if shape.writer == "calve":
        calve(warehouse, "sql", f"CREATE TABLE db.t {shape.clause} AS SELECT * FROM {quoted(source)}")
    elif shape.writer == "pyiceberg":
        rows = pq.read_table(source)
        native.PyIceberg(warehouse).create("db.t", rows.schema).append(rows)
    else:
        with ExitStack() as stack:
            duckdb_create(duckdb_on(warehouse, stack), warehouse, "db.t", quoted(source))
    (folder / "catalog.db").write_bytes((warehouse / "catalog.db").read_bytes())
    (folder / "files").write_text("\n".join(str(path) for path in warehouse.rglob("*")))


def restore(folder: Path) -> None:
    originals, warehouse = set((folder / "files").read_text().split("\n")), folder / "warehouse"
    for path in warehouse.rglob("*"):
        if str(path) not in originals and path.is_file():
            path.unlink()
    (warehouse / "catalog.db").write_bytes((folder / "catalog.db").read_bytes())


def shape_costs(name: str) -> Iterator[tuple[str, dict[str, Cost]]]:
    shape = SHAPES[name]
    folder = tables.kept(f"shapes-1/{name}", partial(build, shape))
    source, warehouse = quoted(folder / "source.parquet"), folder / "warehouse"
    restore(folder)
    table = partial(native.PyIceberg(warehouse).catalog.load_table, "db.t")
    duck, scanned = native.connect_duckdb(), f"iceberg_scan({quoted(table().metadata_location)})"

    total = f"SELECT sum(id) AS total FROM {{}} WHERE {shape.where}"
    ((wanted,),) = duckdb.execute(total.format(source)).fetchall()

    def check_sum(engine: str, found: Any) -> None:
        if not wanted or found != wanted:
            raise WrongResult(f"{engine}'s sum is {found}, and should be {wanted}")

    works: Works = {
        "calve": lambda: calve(warehouse, "sql", total.format("db.t")).record["total"],
        "duckdb": lambda: duck.execute(total.format(scanned)).fetchall()[0][0],
        "polars": lambda: (
            polars.scan_iceberg(table()).filter(shape.in_polars).select(col("id").sum()).collect().item()
        ),
    }
    yield f"`{name}`: sum", race(works, check_sum)

    works = {
        "calve": lambda: calve_rows(warehouse, "SELECT * FROM db.t"),
        "pyiceberg": lambda: table().scan().to_arrow(),
        "duckdb": lambda: duck.execute(f"FROM {scanned}").to_arrow_table(),
        "polars": lambda: (
            polars.scan_iceberg(table()).collect().to_arrow(compat_level=polars.CompatLevel.newest())
        ),
    }
    yield f"`{name}`: scan", race(works, lambda _, rows: expect_rows(rows, f"FROM {source}"))

    def check_delete(engine: str, _: object) -> None:
        expect_rows(local_path(table().metadata_location), f"FROM {source} WHERE k <> 7")

    works = {
        "calve": lambda: calve(warehouse, "sql", "DELETE FROM db.t WHERE k = 7"),
        "pyiceberg": lambda: table().delete("k = 7"),
        "polars": lambda: polars.delete_iceberg(table(), col("k") == 7),
    }
    yield f"`{name}`: delete", race(works, check_delete, partial(restore, folder))


def main() -> int:
    names = cases.chosen("shapes", __doc__, [*SHAPES, *loading.CASES])
    tables.ensure_built()
    calve_package()
    print(HEADING)
    for name in names:
        with tempfile.TemporaryDirectory(prefix="run-", dir=tables.CACHE) as folder:
            for case, costs in shape_costs(name) if name in SHAPES else loading.costs(Path(folder), name):
                print(row(case, costs), flush=True)
    return 0


if __name__ == "__main__":
    sys.exit(main())
