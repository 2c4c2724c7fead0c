-- What other engines got wrong, reduced from their reports. interop/test_known_bugs.py has the cases that
-- need another writer's files, and cli/test_races.py those that need a rival.

-- matrix: version=2|3 mode=copy-on-write|merge-on-read format=parquet

-- case: iceberg 12467, a rewrite applies deletes whose bounds exclude its condition
CREATE TABLE db.t (id INT) TBLPROPERTIES (${properties});
INSERT INTO db.t VALUES (10), (20), (30), (40);
$ calve sql "DELETE FROM db.t WHERE id = 10" --mode merge-on-read
> keys.jsonl
| {"id": 30}
| {"id": 40}
$ calve delete-keys db.t keys.jsonl --key id
UPDATE db.t SET id = 21 WHERE id = 20;
SELECT * FROM db.t;
= 21
$ calve rollback db.t --to ${snapshot_1}
$ calve sql "DELETE FROM db.t WHERE id = 10" --mode merge-on-read
$ calve delete-keys db.t keys.jsonl --key id
MERGE INTO db.t t USING (SELECT 20 AS id) s ON t.id = s.id WHEN MATCHED THEN DELETE;
SELECT * FROM db.t;
= (none)

-- case: iceberg-go 2042, a rewrite applies earlier masks and keys
CREATE TABLE db.t (id INT) TBLPROPERTIES (${properties});
INSERT INTO db.t VALUES (6), (7), (8), (9);
$ calve sql "DELETE FROM db.t WHERE id = 7" --mode merge-on-read
> keys.jsonl
| {"id": 6}
$ calve delete-keys db.t keys.jsonl --key id
DELETE FROM db.t WHERE id = 8;
SELECT * FROM db.t;
= 9

-- case: sail 2311, a rewrite keeps an unknown row and drops a dead one
CREATE TABLE db.t (id INT, v INT) TBLPROPERTIES (${properties});
INSERT INTO db.t VALUES (1, 5), (2, NULL), (3, 6), (4, 7);
$ calve sql "DELETE FROM db.t WHERE id = 4" --mode merge-on-read
DELETE FROM db.t WHERE v = 5;
SELECT id FROM db.t;
= 2
= 3

-- case: iceberg-rust 1759, an equality delete spares the rows of its own commit
CREATE TABLE db.t (id INT, s STRING) TBLPROPERTIES (${properties});
INSERT INTO db.t VALUES (4, 'old');
> new.jsonl
| {"id": 4, "s": "new"}
$ calve upsert db.t new.jsonl --key id
SELECT * FROM db.t;
= 4, "new"

-- case: duckdb-iceberg ad4887fbc, an equality delete stays in its partition
CREATE TABLE db.t (region STRING, id INT) PARTITIONED BY (region) TBLPROPERTIES (${properties});
INSERT INTO db.t VALUES ('east', 42), ('west', 42);
> keys.jsonl
| {"region": "east", "id": 42}
$ calve delete-keys db.t keys.jsonl --key region,id
SELECT * FROM db.t;
= "west", 42

-- case: iceberg-go 1246, positions count the rows that were skipped
CREATE TABLE db.t (id BIGINT) TBLPROPERTIES (${properties}, 'write.parquet.row-group-size-bytes'='1');
INSERT INTO db.t SELECT id FROM range(30000);
SELECT size(split_offsets) > 1 FROM db.t.data_files;
= true
DELETE FROM db.t WHERE id = 29998;
SELECT count(*), count_if(id = 29998) FROM db.t;
= 29999, 0

-- case: iceberg 6517, a NaN does not hide its neighbours
CREATE TABLE db.t (d DOUBLE) TBLPROPERTIES (${properties});
INSERT INTO db.t VALUES (CAST('NaN' AS DOUBLE)), (2.5), (7.0);
SELECT * FROM db.t WHERE d = 2.5;
= 2.5
SELECT * FROM db.t WHERE d < 3.0;
= 2.5
DELETE FROM db.t WHERE d = 2.5;
SELECT * FROM db.t;
= "NaN"
= 7.0

-- case: iceberg-go 926, the hour before 1970 is -1
CREATE TABLE db.t (ts TIMESTAMP_NTZ) PARTITIONED BY (hour(ts)) TBLPROPERTIES (${properties});
INSERT INTO db.t VALUES (TIMESTAMP_NTZ '1969-12-31 23:40:00'), (TIMESTAMP_NTZ '1970-01-01 00:20:00');
SELECT f.partition.ts_hour FROM db.t.data_files f;
= -1
= 0
DELETE FROM db.t WHERE ts < '1970-01-01 00:00:00';
SELECT * FROM db.t;
= "1970-01-01T00:20:00"

-- case: iceberg-python 955, NULL and NaN survive a comparison that is not true of them
CREATE TABLE db.t (qty INT, d DOUBLE) TBLPROPERTIES (${properties});
INSERT INTO db.t VALUES (3, 3), (8, 3), (3, 8), (NULL, CAST('NaN' AS DOUBLE));
DELETE FROM db.t WHERE qty = 8;
DELETE FROM db.t WHERE d = 8;
SELECT * FROM db.t;
= 3, 3.0
= null, "NaN"

-- case: iceberg-go 1237, row ids count the rows that were deleted or filtered out
CREATE TABLE db.t (s STRING) TBLPROPERTIES ('format-version'='3', 'write.delete.mode'='${mode}');
INSERT INTO db.t VALUES ('a'), ('b'), ('c');
DELETE FROM db.t WHERE s = 'a';
SELECT s, _row_id FROM db.t;
= "b", 1
= "c", 2
SELECT _row_id FROM db.t WHERE s = 'c';
= 2

-- case: iceberg 16263, a file keeps its row ids when its manifest is merged
CREATE TABLE db.t (id INT, s STRING) PARTITIONED BY (truncate(10, id))
    TBLPROPERTIES ('format-version'='3', 'write.update.mode'='${mode}', 'commit.manifest.min-count-to-merge'='1');
INSERT INTO db.t VALUES (1, 'a'), (2, 'b'), (13, 'c'), (14, 'd');
UPDATE db.t SET s = 'z' WHERE id = 1;
UPDATE db.t SET s = 'y' WHERE id = 2;
SELECT id, _row_id FROM db.t;
= 1, 0
= 2, 1
= 13, 2
= 14, 3

-- case: Spark 1.12.0 loses the rows of an all-NULL file to an inequality
CREATE TABLE db.t (id INT, v INT) TBLPROPERTIES (${properties});
INSERT INTO db.t VALUES (1, NULL), (2, NULL);
INSERT INTO db.t VALUES (3, 8), (4, 9);
DELETE FROM db.t WHERE v <> 9;
DELETE FROM db.t WHERE v NOT IN (9);
SELECT id FROM db.t;
= 1
= 2
= 4

-- case: Spark 1.12.0 keeps a NaN that is above the file's upper bound
CREATE TABLE db.t (x DOUBLE) TBLPROPERTIES (${properties});
INSERT INTO db.t VALUES (1.0), (CAST('NaN' AS DOUBLE));
DELETE FROM db.t WHERE x > 80;
SELECT * FROM db.t;
= 1.0

-- case: Spark 1.12.0 cannot read a table once the name of a dropped key is used again
CREATE TABLE db.t (id INT, k STRING) TBLPROPERTIES (${properties});
INSERT INTO db.t VALUES (1, 'x'), (2, 'y'), (3, 'z');
> keys.jsonl
| {"k": "y"}
$ calve delete-keys db.t keys.jsonl --key k
ALTER TABLE db.t DROP COLUMN k;
ALTER TABLE db.t ADD COLUMN k STRING;
INSERT INTO db.t VALUES (4, 'y');
DELETE FROM db.t WHERE id = 3;
SELECT * FROM db.t;
= 1, null
= 4, "y"

-- case: Iceberg 1.8.1 drops a global equality delete that still hides partitioned rows
CREATE TABLE db.t (region STRING, id INT) PARTITIONED BY (region) TBLPROPERTIES (${properties});
INSERT INTO db.t VALUES ('east', 1), ('east', 2);
ALTER TABLE db.t DROP PARTITION FIELD region;
INSERT INTO db.t VALUES ('west', 3);
> keys.jsonl
| {"id": 1}
$ calve delete-keys db.t keys.jsonl --key id
DELETE FROM db.t WHERE id = 3;
SELECT * FROM db.t;
= "east", 2
