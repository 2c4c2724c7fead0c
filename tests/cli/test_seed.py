"""The table of apache/iceberg#12467 ends empty, however its three deletes are ordered and written."""

import itertools

import pytest

DELETED = {"positions": {1, 6}, "keys": {3, 4, 5, 7, 8, 9, 10}, "last": {2}}


def ids(calve, table, *options):
    return calve.column(f"SELECT id FROM {table} ORDER BY id", *options)


def delete(calve, mode, where):
    calve.sql(f"ALTER TABLE db.seed SET TBLPROPERTIES ('write.delete.mode'='{mode}')")
    (report,) = calve.sql(f"DELETE FROM db.seed WHERE {where}")
    assert report["verified"] is True
    return report["rows_deleted"]


@pytest.mark.parametrize("order", list(itertools.permutations(DELETED)), ids="-".join)
@pytest.mark.parametrize("mode", ["copy-on-write", "merge-on-read"])
@pytest.mark.parametrize("file_format", ["parquet", "avro"])
@pytest.mark.parametrize("version", [2, 3])
def test_the_three_deletes_empty_the_table_in_any_order(calve, order, mode, file_format, version):
    properties = f"'format-version'='{version}', 'write.format.default'='{file_format}'"
    calve.sql(f"CREATE TABLE db.seed (id INT, data STRING) TBLPROPERTIES ({properties})")
    for first in (1, 6):
        calve.sql(
            "INSERT INTO db.seed VALUES " + ", ".join(f"({i}, 'row {i}')" for i in range(first, first + 5))
        )
    live = set(range(1, 11))
    for step in order:
        if step == "positions":
            assert delete(calve, "merge-on-read", "id IN (1, 6)") == 2
        elif step == "last":
            assert delete(calve, mode, "id = 2") == 1
        else:
            for keys in ([3, 4, 5], [7, 8, 9, 10]):
                path = calve.write_jsonl("keys.jsonl", [{"id": key} for key in keys])
                calve.run("delete-keys", "db.seed", path, "--key", "id")
        live -= DELETED[step]
        assert ids(calve, "db.seed") == sorted(live)
    assert calve.sql("SELECT count(*) AS n FROM db.seed") == [{"n": 0}]


@pytest.mark.parametrize("table", ["'t/seed_before'", "'t/seed_before_avro'"])
@pytest.mark.parametrize("verify", ["off", "standard", "full"])
def test_deleting_the_last_row_of_sparks_table_empties_it(histories, table, verify):
    assert ids(histories, table) == [2]
    (report,) = histories.sql(f"DELETE FROM {table} WHERE id = 2", "--verify", verify)
    assert (report["rows_deleted"], report["rows_updated"], report["rows_inserted"]) == (1, 0, 0)
    assert report["verified"] is (verify != "off")
    assert isinstance(report["snapshot_id"], str)
    assert ids(histories, table) == []
    assert ids(histories, f"{table} VERSION AS OF {report['snapshot_id']}") == []
