"""The workloads: what each does, which peers offer it, and Calve's target."""

from dataclasses import dataclass
from typing import Literal

KEY = ("l_orderkey", "l_linenumber")
SAME_KEY = " AND ".join(f"t.{name} = s.{name}" for name in KEY)

POSITION_DELETES = "l_partkey % 100 = 7"
MIXED_KEYS = "l_partkey % 100 = 9"
CDC_KEYS = "l_partkey % 6 = 0"
LIVE_ROWS = {
    "clean": "true",
    "mixed": f"NOT ({POSITION_DELETES} OR {MIXED_KEYS})",
    "cdc": f"NOT ({CDC_KEYS})",
}

SUMS = "count(*) AS n, sum(l_extendedprice) AS total"
SIZE_LIMIT = 1.1  # Calve's new files against Spark's
FASTEST = "fastest"


@dataclass(frozen=True)
class Workload:
    name: str
    table: str
    action: Literal["delete", "update", "merge", "compact", "scan", "sum"]
    where: str
    peers: tuple[str, ...]
    speedup: float
    rival: str
    mode: str = "copy-on-write"

    @property
    def writes(self) -> bool:
        return self.action not in ("scan", "sum")

    def sql(self, table: str, source: str) -> str:
        """The statement in Spark's dialect. Compaction has none that the engines share."""
        return {
            "delete": f"DELETE FROM {table} WHERE {self.where}",
            "update": f"UPDATE {table} SET l_discount = 0 WHERE {self.where}",
            "merge": f"MERGE INTO {table} t USING {source} s ON {SAME_KEY} "
            "WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *",
            "scan": f"SELECT * FROM {table}",
            "sum": f"SELECT {SUMS} FROM {table} WHERE {self.where}",
        }[self.action]


POINT, SPARSE, SCATTER, SMALL = (
    "l_orderkey = 3000001",
    "l_partkey = 4242",
    "l_suppkey <= 100",
    "l_quantity < 24",
)
SPARK = ("spark",)
REWRITERS = ("spark", "pyiceberg", "polars")
UPDATERS = ("spark", "polars")
MASKERS = ("spark", "duckdb")
KEY_READERS = ("spark", "iceberg-go")
READERS = ("spark", "pyiceberg", "duckdb", "polars")

# DuckDB offers sum-mixed and sum-cdc too, but takes minutes. iceberg-go is slower than another peer on the
# rest, and its copy-on-write DELETE brings back rows that were deleted before.
WORKLOADS = [
    Workload("point-clean", "clean", "delete", POINT, REWRITERS, 10, "pyiceberg"),
    Workload("sparse-clean", "clean", "delete", SPARSE, REWRITERS, 10, "pyiceberg"),
    Workload("scatter-clean", "clean", "delete", SCATTER, REWRITERS, 2.5, "pyiceberg"),
    Workload("point", "mixed", "delete", POINT, SPARK, 18, "spark"),
    Workload("scatter", "mixed", "delete", SCATTER, SPARK, 7, "spark"),
    Workload("update", "clean", "update", SCATTER, UPDATERS, 40, "spark"),
    Workload("mor-delete", "clean", "delete", SCATTER, MASKERS, 1.5, "duckdb", "merge-on-read"),
    Workload("merge-cow", "clean", "merge", "", UPDATERS, 8, "spark"),
    Workload("merge-mor", "clean", "merge", "", MASKERS, 2, "duckdb", "merge-on-read"),
    Workload("scan", "clean", "scan", "", READERS, 1.1, "polars"),
    Workload("sum", "clean", "sum", SMALL, READERS, 1.5, FASTEST),
    Workload("sum-mixed", "mixed", "sum", SMALL, KEY_READERS, 10, "spark"),
    Workload("sum-cdc", "cdc", "sum", SMALL, KEY_READERS, 25, "spark"),
    Workload("compact", "cdc", "compact", "", KEY_READERS, 12, "spark"),
]
