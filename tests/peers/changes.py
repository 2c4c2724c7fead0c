"""A table with every kind of delete, and the changes that are run on it both locally and as tasks."""

import decimal
from typing import Any

import pyarrow as pa

MERGE = (
    "MERGE INTO {t} t USING s ON t.id = s.id WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *"
)
STATEMENTS = [
    "DELETE FROM {t} WHERE id % 11 = 2 OR id BETWEEN 100 AND 199",
    "UPDATE {t} SET price = price + 1, part = 2 WHERE id % 7 = 0",
    MERGE,
    "MERGE INTO {t} t USING (SELECT note, max(id) AS id FROM s GROUP BY note) g "
    "ON t.note <=> g.note AND t.id < g.id WHEN MATCHED AND t.id > 400 THEN DELETE "
    "WHEN NOT MATCHED BY SOURCE AND t.id % 13 = 0 THEN UPDATE SET note = 'alone'",
    "DELETE FROM {t} WHERE id IN (SELECT id + 1 FROM s)",
]
COMMANDS: list[tuple[str, dict[str, Any]]] = [
    ("compact", {"target_size": "4KB"}),
    ("compact", {"where": "id < 200", "sort": "price DESC"}),
    ("convert-deletes", {}),
    ("convert-deletes", {"where": "id < 200"}),
]


def fill(db: Any, table: str, version: int = 2, mode: str = "copy-on-write", partition: str = "") -> None:
    """Six appends of 100 ids each, and from version 2 on position and equality deletes."""
    modes = "".join(f", 'write.{kind}.mode' = '{mode}'" for kind in ("delete", "update", "merge"))
    columns = "id BIGINT, part INT, price DECIMAL(9, 2), note STRING"
    db.sql(
        f"CREATE TABLE {table} ({columns}) {partition} TBLPROPERTIES ('format-version' = '{version}'{modes})"
    )
    values = "id, id % 2, id % 20, concat('n', id)"
    for first in range(0, 600, 100):
        db.sql(f"INSERT INTO {table} SELECT {values} FROM range({first}, {first + 100})")
    if version > 1:
        db.sql(f"DELETE FROM {table} WHERE id % 50 = 3 AND id < 400", mode="merge-on-read")
        for keys in ([4, 104], [156, 444]):
            db.table(table).delete_keys(pa.table({"id": keys}), key="id")


def source_rows() -> Any:
    """Ids that are live, deleted and absent in fill()'s table, and a NULL."""
    ids = [*range(10, 700, 30), 3, 4, 444, None]
    price = pa.array([decimal.Decimal("9.50")] * len(ids), pa.decimal128(9, 2))
    part = pa.array([(n or 0) % 3 for n in ids], pa.int32())
    return pa.table({"id": ids, "part": part, "price": price, "note": [f"s{(n or 0) % 4}" for n in ids]})


def rows_of(db: Any, table: str) -> list[str]:
    return sorted(map(str, db.sql(f"SELECT * FROM {table}").records()))
