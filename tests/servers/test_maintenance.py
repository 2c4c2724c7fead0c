"""Maintenance and erasure in MinIO behind the REST catalog, as PyIceberg and the bucket see them."""

import pytest
from pyiceberg.catalog.rest import RestCatalog

from peers.residue import residue
from peers.rest_catalog import rest_catalog
from peers.servers import BUCKET

NOW = ["--older-than", "0s"]
SECRET = "zzsecret"


@pytest.fixture(scope="module")
def address(start, minio, tmp_path_factory):
    """A catalog of their own: a table that another test broke would make these keep every file."""
    place = {"warehouse": f"s3://{BUCKET}/maintenance", "io-impl": "org.apache.iceberg.aws.s3.S3FileIO"}
    return start(rest_catalog(tmp_path_factory.mktemp("maintenance"), minio.settings() | place))


class Lake:
    def __init__(self, command, address, minio, space):
        self.calve, self.bucket, self.space, self.name = command, minio.client("s3"), space, f"{space}.t"
        self.pyiceberg = RestCatalog("other", uri=address, **minio.settings())

    def create(self, version=2, layout="", name="t"):
        self.calve.sql(
            f"""CREATE TABLE {self.space}.{name} (id BIGINT, s STRING) {layout}
                TBLPROPERTIES ('format-version'='{version}', 'write.delete.mode'='merge-on-read')"""
        )

    def sql(self, text):
        return self.calve.sql(text.replace("$t", self.name))

    def run(self, command, *options, code=0):
        return self.calve.run("--format", "json", command, self.name, *options, code=code).json()

    def upsert(self, *rows, key="id"):
        path = self.calve.write_jsonl("rows.jsonl", [{"id": id, "s": s} for id, s in rows])
        self.run("upsert", path, "--key", key)

    def table(self, name="t"):
        return self.pyiceberg.load_table(f"{self.space}.{name}")

    def rows(self, name="t"):
        return sorted((row["id"], row["s"]) for row in self.table(name).scan().to_arrow().to_pylist())

    def key(self, rest):
        return f"{self.table().location().removeprefix(f's3://{BUCKET}/')}/{rest}"

    def stored(self):
        listing = self.bucket.list_objects_v2(Bucket=BUCKET, Prefix=self.key(""))
        return {f"s3://{BUCKET}/{each['Key']}" for each in listing["Contents"]}

    def reached(self):
        """What PyIceberg finds from the table's current version."""
        table = self.table()
        paths = {table.metadata_location, *(old.metadata_file for old in table.metadata.metadata_log)}
        for snapshot in table.snapshots():
            paths.add(snapshot.manifest_list)
            for manifest in snapshot.manifests(table.io):
                paths.add(manifest.manifest_path)
                paths.update(entry.data_file.file_path for entry in manifest.fetch_manifest_entry(table.io))
        return paths

    def put(self, rest, body=b"stray"):
        self.bucket.put_object(Bucket=BUCKET, Key=self.key(rest), Body=body)
        return f"s3://{BUCKET}/{self.key(rest)}"

    def holding(self, value, folder):
        for path in self.stored():
            key = path.removeprefix(f"s3://{BUCKET}/")
            (folder / key).parent.mkdir(parents=True, exist_ok=True)
            (folder / key).write_bytes(self.bucket.get_object(Bucket=BUCKET, Key=key)["Body"].read())
        return residue(folder, [value.encode()])


@pytest.fixture
def lake(configured, address, minio, space):
    return Lake(configured({"uri": address} | minio.settings()), address, minio, space)


def wear(lake, version):
    lake.create(version)
    lake.sql(";".join(f"INSERT INTO $t VALUES ({n}, 'a'), ({n + 10}, 'b')" for n in range(5)))
    lake.sql("DELETE FROM $t WHERE id = 0")
    lake.upsert((1, "new"))
    return sorted([(1, "new"), *((n, "a") for n in range(2, 5)), *((n, "b") for n in range(10, 15))])


@pytest.mark.parametrize("version", [2, 3])
def test_each_command_keeps_the_rows_and_in_the_end_the_bucket_holds_only_the_table(lake, version):
    rows = wear(lake, version)
    assert lake.run("convert-deletes")["commits"] == 1
    assert lake.rows() == rows
    assert lake.run("compact")["data_files_after"] == 1
    before = lake.stored()
    assert lake.run("expire", *NOW, "--dry-run")["files_deleted"] and lake.stored() == before
    assert lake.run("expire", *NOW)["files_deleted"] == len(before - lake.stored())
    assert (len(lake.table().snapshots()), lake.stored()) == (1, lake.reached())

    orphan, beside = lake.put("data/orphan.parquet"), lake.key("")[:-1] + "2/data/beside.parquet"
    lake.bucket.put_object(Bucket=BUCKET, Key=beside, Body=b"stray")
    assert lake.run("remove-orphans")["files_too_young"] == 1
    assert lake.run("remove-orphans", "--before", "2999-01-01", "--force")["orphans"] == [orphan]
    assert (lake.rows(), lake.stored()) == (rows, lake.reached())
    assert lake.bucket.head_object(Bucket=BUCKET, Key=beside)["ContentLength"] == 5


def test_maintain_tends_a_namespace_and_spares_what_another_table_uses(lake):
    rows = wear(lake, 2)
    lake.create(name="b")
    lent = lake.sql("SELECT _file AS path FROM $t WHERE id = 4")[0]["path"]
    lake.calve.run("add-files", f"{lake.space}.b", lent)
    steps = lake.calve.rows("maintain", lake.space, *NOW)
    done = [step["step"] for step in steps if (step["table"], step["result"]) == (lake.name, "done")]
    assert done == ["examine", "convert-deletes", "compact", "expire"]
    (kept,) = lake.run("remove-orphans", "--before", "2999-01-01", "--force")["kept"]
    assert kept == {"path": lent, "reason": f"table {lake.space}.b uses it"}
    assert (lake.rows(), lake.stored()) == (rows, lake.reached() | {lent})
    lake.sql("DROP TABLE $t PURGE")
    assert lake.rows("b") == [(4, "a"), (14, "b")]


@pytest.mark.parametrize(("version", "layout"), [(2, ""), (3, "PARTITIONED BY (s)")])
def test_no_object_holds_an_erased_value(lake, tmp_path, version, layout):
    lake.create(version, layout)
    lake.sql(f"INSERT INTO $t VALUES (1, 'a'), (2, '{SECRET}'); ALTER TABLE $t CREATE TAG old")
    lake.sql("ALTER TABLE $t CREATE BRANCH b")
    lake.upsert((2, SECRET), (3, "c"), key="id,s")
    assert lake.holding(SECRET, tmp_path / "before")
    erase = ["erase", "--where", f"s = '{SECRET}'", "--yes"]
    if layout:
        left = [lake.put(f"data/s={SECRET}/", b"")[:-1]]
        assert [file["path"] for file in lake.run(*erase, code=3)["remaining"]] == left
        lake.bucket.delete_object(Bucket=BUCKET, Key=lake.key(f"data/s={SECRET}/"))
    assert lake.run(*erase)["complete"]
    assert lake.holding(SECRET, tmp_path / "after") == []
    lake.run("convert-deletes")
    assert (lake.rows(), set(lake.table().refs())) == ([(1, "a"), (3, "c")], {"main", "b"})
