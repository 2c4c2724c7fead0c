"""Stages other writers' mistakes in db.t: Calve writes the files, and the metadata is then edited."""

import json
from contextlib import contextmanager

import fastavro

SPARK_1_8 = {"engine-name": "spark", "iceberg-version": "Apache Iceberg 1.8.1 (commit 9ce0fcf)"}
SPARK_1_12 = {"engine-name": "spark", "iceberg-version": "Apache Iceberg 1.12.0 (commit 212aa89)"}


def read_avro(location):
    with open(location.removeprefix("file:"), "rb") as file:
        reader = fastavro.reader(file)
        return json.loads(reader.metadata["avro.schema"]), list(reader)


class Stage:
    def __init__(self, calve, version=2, mode="copy-on-write", table="db.t", ids=range(1, 7)):
        self.calve, self.table = calve, table
        modes = "".join(f", 'write.{verb}.mode'='{mode}'" for verb in ("delete", "update", "merge"))
        self.sql(f"CREATE TABLE $t (id INT, v STRING) TBLPROPERTIES ('format-version'='{version}'{modes})")
        self.first = self.insert(*ids)

    @staticmethod
    def values(rows):
        return ", ".join(str(row if isinstance(row, tuple) else (row, f"v{row}")) for row in rows)

    def sql(self, text, *options):
        """Gives the snapshot that it made, if any."""
        printed = self.calve.sql(text.replace("$t", self.table), *options)
        return printed[-1].get("snapshot_id") if printed else None

    def run(self, command, *arguments):
        return self.calve.rows(command, self.table, *arguments)[0]

    def insert(self, *rows):
        return self.sql(f"INSERT INTO $t VALUES {self.values(rows)}")

    def delete_keys(self, *ids):
        path = self.calve.write_jsonl("keys.jsonl", [{"id": key} for key in ids])
        return self.run("delete-keys", path, "--key", "id")["snapshot_id"]

    def rows(self, suffix=""):
        found = self.calve.sql(f"SELECT id, v FROM {self.table}{suffix} ORDER BY id, v")
        return [row["id"] if row["v"] == f"v{row['id']}" else (row["id"], row["v"]) for row in found]

    def folder(self):
        (found,) = self.calve.warehouse.glob(f"*/{self.table.split('.')[1]}")
        return found

    @contextmanager
    def metadata(self):
        path = max((self.folder() / "metadata").glob("*.metadata.json"))
        document = json.loads(path.read_text())
        yield document
        path.write_text(json.dumps(document))

    def disguise(self, operation, summary=SPARK_1_8):
        """Makes the last commit another writer's."""
        with self.metadata() as document:
            snapshot = document["snapshots"][-1]
            snapshot["summary"] = {"operation": operation, **summary}
            return str(snapshot["snapshot-id"])

    def rewrite(self, rows, operation="overwrite", summary=SPARK_1_8):
        """Another writer replaces every data file by one with these rows."""
        self.sql(f"INSERT OVERWRITE $t VALUES {self.values(rows)}")
        return self.disguise(operation, summary)

    def restate(self, snapshot_id, operation):
        """Another writer commits the files that an earlier snapshot had."""
        self.insert(999)
        with self.metadata() as document:
            (earlier,) = (each for each in document["snapshots"] if str(each["snapshot-id"]) == snapshot_id)
            document["snapshots"][-1]["manifest-list"] = earlier["manifest-list"]
        return self.disguise(operation)

    def forget(self):
        """Sets the last commit aside, as if it had only been planned."""
        self.run("rollback", "--to", self.first)
        with self.metadata() as document:
            del document["snapshot-log"][-2:]

    def graft(self, snapshot_id, operation, with_deletes=True):
        """Another writer commits the new files of a commit that was set aside, and validates nothing."""
        self.insert(999)
        with self.metadata() as document:
            *_, parent, last = document["snapshots"]
            (planned,) = (each for each in document["snapshots"] if str(each["snapshot-id"]) == snapshot_id)
        schema, new = read_avro(planned["manifest-list"])
        numbers = {"sequence_number": last["sequence-number"], "min_sequence_number": last["sequence-number"]}
        new = [each | numbers for each in new if each["added_snapshot_id"] == planned["snapshot-id"]]
        new = [each for each in new if with_deletes or not each["content"]]
        with open(last["manifest-list"].removeprefix("file:"), "wb") as file:
            fastavro.writer(file, schema, read_avro(parent["manifest-list"])[1] + new)
        return self.disguise(operation)

    def damage(self):
        """Deletes 3 and 4 by key, then 2 as Iceberg 1.8.1 would."""
        self.delete_keys(3, 4)
        return self.rewrite([1, 3, 4, 5, 6])

    def audit(self, *options):
        return audit(self.calve, self.table, *options)

    def repair(self, *options):
        return self.run("repair", "--yes", *options)


def audit(calve, table, *options):
    result = calve.attempt("audit", table, "--format", "json", *options)
    assert result.returncode in (0, 3), result
    report = result.json()
    assert result.returncode == (3 if report["findings"] else 0)
    return report


def gist(report):
    """Each open finding as its kind, grade, confidence and ids."""
    return [
        (each["kind"], each["grade"], each["confidence"], sorted(row["id"] for row in each["rows"]))
        for each in report["findings"]
    ]
