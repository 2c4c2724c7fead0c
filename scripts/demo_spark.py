"""Has the real Spark with Iceberg 1.8.1 bring deleted rows back, and Calve find and remove them."""

import shlex
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from peers import bridge, places
from peers.command import Calve
from peers.java import Spark

TABLE = "hadoop.demo.events"


def run(spark: Spark, statement: str) -> None:
    print(f"spark> {statement}", flush=True)
    spark.sql(statement)


def expect_ids(spark: Spark, expected: list[int]) -> None:
    ids = sorted(row["id"] for row in spark.rows(TABLE))
    print(f"Spark reads the ids {ids}.\n")
    if ids != expected:
        sys.exit(f"The demo failed: they should be {expected}.")


def show(calve: Calve, *arguments: str, code: int = 0) -> None:
    result = calve.run(*arguments, code=code)
    print(f"$ calve {shlex.join(arguments)}\n{result.stderr}{result.stdout}")


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch, closing(bridge.Bridge(bridge.SPARK35_WITH_BUG)) as jvm:
        calve = Calve.in_scratch(places.BINARY, Path(scratch))
        spark = Spark(jvm, calve.warehouse)
        folder = str(spark.folder(TABLE).relative_to(scratch))

        print("1. Spark 3.5 with Iceberg 1.8.1 writes five rows, and an equality delete hides 3 to 5.")
        run(spark, f"CREATE TABLE {TABLE} (id INT, data STRING) USING iceberg")
        run(spark, f"INSERT INTO {TABLE} SELECT id, concat('row-', id) FROM range(1, 6, 1, 1)")
        spark.delete_keys(TABLE, [{"id": key} for key in (3, 4, 5)])
        expect_ids(spark, [1, 2])

        print("2. It deletes row 2, and the three come back.")
        run(spark, f"DELETE FROM {TABLE} WHERE id = 2")
        expect_ids(spark, [1, 3, 4, 5])

        print("3. Calve finds them and removes them.")
        show(calve, "audit", folder, code=3)
        show(calve, "repair", folder, "--suspect", "--yes")
        show(calve, "audit", folder)
        expect_ids(spark, [1])


if __name__ == "__main__":
    main()
