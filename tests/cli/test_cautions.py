"""What a user could take for more than it is gets a warning or a refusal."""

import base64

import pyarrow as pa
import pyarrow.parquet as pq
import pyarrow.parquet.encryption as encryption
import pytest


@pytest.fixture
def table(calve):
    calve.sql("CREATE TABLE db.t (id INT, k STRING, n INT); INSERT INTO db.t VALUES (1, 'a', 1), (2, 'b', 2)")
    calve.write_jsonl("keys.jsonl", [{"k": "a"}])


def test_dropping_a_live_key_warns_and_its_deletes_still_apply(calve, table):
    calve.run("delete-keys", "db.t", "keys.jsonl", "--key", "k")
    assert "warning" not in calve.run("sql", "ALTER TABLE db.t DROP COLUMN n").stderr
    assert "Spark fails" in calve.run("sql", "ALTER TABLE db.t DROP COLUMN k").stderr
    calve.sql("ALTER TABLE db.t ADD COLUMN k STRING; UPDATE db.t SET k = 'a'")
    assert calve.sql("SELECT * FROM db.t") == [{"id": 2, "k": "a"}]


def test_dropping_a_former_partition_column_warns_and_its_advice_works(calve, duckdb):
    calve.sql(
        "CREATE TABLE db.t (id INT, p STRING) PARTITIONED BY (p); INSERT INTO db.t VALUES (1, 'a');"
        "ALTER TABLE db.t DROP PARTITION FIELD p"
    )
    assert "compact --rewrite-all" in calve.run("sql", "ALTER TABLE db.t DROP COLUMN p").stderr
    calve.run("compact", "db.t", "--rewrite-all")
    calve.run("rewrite-manifests", "db.t")
    assert duckdb.rows("db.t") == [{"id": 1}]


def test_a_change_by_key_says_that_it_is_not_copy_on_write(calve, table):
    result = calve.run("delete-keys", "db.t", "keys.jsonl", "--key", "k", "--mode", "copy-on-write")
    assert "equality deletes in every mode" in result.stderr


@pytest.mark.parametrize("rows", [1, 2])
def test_a_dry_run_does_not_judge_an_assertion_by_the_old_rows(calve, table, rows):
    script = f"BEGIN; DELETE FROM db.t WHERE id = 1; ASSERT (SELECT count(*) FROM db.t) = {rows}; COMMIT"
    assert "a dry run cannot check this" in calve.run("--dry-run", "sql", script).stderr


def test_the_version_is_json_when_json_is_asked_for(calve):
    assert calve.run("--version").stdout == f"calve {calve.rows('--version')[0]['version']}\n"


class Keys(encryption.KmsClient):
    def wrap_key(self, key, master):
        return base64.b64encode(key)

    def unwrap_key(self, key, master):
        return base64.b64decode(key)


@pytest.mark.parametrize("plain_footer", [True, False])
def test_an_encrypted_file_is_refused_by_name(calve, plain_footer):
    settings = encryption.EncryptionConfiguration(
        "footer", column_keys={"key": ["s"]}, plaintext_footer=plain_footer
    )
    factory = encryption.CryptoFactory(lambda _: Keys())
    properties = factory.file_encryption_properties(encryption.KmsConnectionConfig(), settings)
    pq.write_table(
        pa.table({"id": [1], "s": ["a"]}), calve.cwd / "x.parquet", encryption_properties=properties
    )
    assert "x.parquet: encrypted" in calve.fails("import", "db.t", "x.parquet")
    assert calve.rows("list") == []
