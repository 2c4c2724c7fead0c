"""Old releases of Java imported Avro files with a record count of -1, from which no row ids follow."""

import json

import fastavro
from staging import Stage


def forget_counts(manifest):
    with open(manifest, "rb") as file:
        reader = fastavro.reader(file)
        header, entries = dict(reader.metadata), list(reader)
    for entry in entries:
        entry["data_file"]["record_count"] = -1
    schema = json.loads(header.pop("avro.schema"))
    del header["avro.codec"]
    with open(manifest, "wb") as file:
        fastavro.writer(file, schema, entries, metadata=header)


def test_an_upgraded_table_stays_readable_until_its_uncounted_files_are_rewritten(calve):
    stage = Stage(calve)
    forget_counts(*calve.column("SELECT path FROM db.t.manifests"))
    stage.sql("ALTER TABLE $t SET TBLPROPERTIES ('format-version'='3')")
    assert "no record count" in calve.fails("sql", "INSERT INTO db.t VALUES (7, 'v7')")
    assert stage.rows() == [1, 2, 3, 4, 5, 6]
    stage.run("compact", "--rewrite-all")
    stage.insert(7)
    assert calve.column("SELECT _row_id FROM db.t ORDER BY id") == list(range(7))
