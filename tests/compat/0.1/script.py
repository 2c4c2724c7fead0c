"""A user of release 0.1's Python package, on its frozen warehouse."""

import datetime
import decimal
import pickle

import pyarrow as pa
import pytest

import calve

db = calve.connect(warehouse="warehouse", verify="full", threads=2, memory_limit="1GB")


def ids(table):
    return sorted(pa.table(db.table(table))["id"].to_pylist())


assert sorted(db.tables("db")) == ["db.avro", "db.damaged", "db.types", "db.v1", "db.v2", "db.v3"]
assert ids("db.v2") == ids("db.v3") == ids("db.avro") == [1, 3, 4, 6, 7]
assert db.table("db.v2").scan("id > ?", [5], columns=["s"], snapshot="loaded").records() == [{"s": "row 6"}]
typed = db.sql(
    "SELECT n, day, m FROM db.types WHERE n = :n AND day = :day",
    {"n": decimal.Decimal("12.30"), "day": datetime.date(2024, 1, 31)},
)
assert typed.columns == ["n", "day", "m"]
assert typed.record() == {"n": "12.30", "day": "2024-01-31", "m": {"k": 2}}
assert typed.to_arrow().schema.types[:2] == [pa.decimal128(9, 2), pa.date32()]

v3 = db.table("db.v3")
assert not v3.upsert("changed.csv", "id", commit_id="batch-1").committed
assert v3.upsert(pa.table({"id": [8], "s": ["eight"]}), key=["id"]).record()["rows_inserted"] == 1
assert v3.delete_keys(pa.table({"id": [1]}), key="id").record()["keys_deleted"] == 1
assert v3.update({"id": "id + 10"}, "id = ?", [3]).record()["rows_updated"] == 1
assert not v3.delete("id = 4", dry_run=True).committed
with db.transaction():
    db.sql("DELETE FROM db.v3 WHERE id IN (SELECT id FROM gone)", sources={"gone": pa.table({"id": [4]})})
    v3.import_(pa.table({"id": [9]}))
assert ids("db.v3") == [6, 7, 8, 9, 13]
assert {row["_change_type"] for row in v3.changes(from_="loaded", to="main").records()} >= {
    "INSERT",
    "DELETE",
}

assert v3.convert_deletes().committed and v3.compact().committed
assert v3.expire(older_than=datetime.timedelta(0), retain_last=1).committed
assert v3.erase("id = 6", yes=True).record()["complete"]
assert not v3.check(rules="rules.yaml", deep=True).has_findings
v3.scan(columns=["id"]).save("ids.csv")
assert db.run("import", "db.copy", "ids.csv").committed
assert ids("db.copy") == [7, 8, 9, 13]

damaged = db.table("db.damaged")
assert damaged.audit().has_findings
assert damaged.repair(yes=True).record()["rows_deleted"] == 1
assert not damaged.audit().has_findings

with db.plan("DELETE FROM db.v1 WHERE id % 2 = ?", [1], slots=2) as job:
    result = None
    while not result:
        result = job.commit([db.run_task(pickle.loads(pickle.dumps(task))) for task in job.tasks()])
assert ids("db.v1") == [4, 6]
db.table("db.v1").rollback(db.table("db.v1").history().records()[0]["snapshot_id"])
assert ids("db.v1") == [1, 2, 3, 4, 5, 6]

for statement, error in [
    ("SELEC 1", calve.InvalidError),
    ("SELECT * FROM db.absent", calve.NotFoundError),
    ("CREATE TABLE db.v1 (id INT)", calve.ExistsError),
    ("INSERT INTO db.v2 VALUES (1, 'a second')", calve.VerifyFailedError),
]:
    assert issubclass(error, calve.Error)
    with pytest.raises(error):
        db.sql(statement)
db.close()
print("done")
