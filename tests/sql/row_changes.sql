-- UPDATE, MERGE and upsert at their edges. sim/ covers the ordinary cases.

-- matrix: version=2|3 mode=copy-on-write|merge-on-read format=parquet

CREATE TABLE db.t (id INT NOT NULL, s STRING, d DECIMAL(4, 2)) PARTITIONED BY (truncate(10, id))
    TBLPROPERTIES (${properties});
INSERT INTO db.t VALUES (1, '7', 1.50), (2, 'b', 99.00), (2147483647, '8', NULL);

-- case: one bad value fails the whole statement, and is named with its column
UPDATE db.t SET id = id + 1;
! 1 column id | 2147483647 | overflows
UPDATE db.t SET id = CAST(s AS INT);
! 1 column id | 'b'
UPDATE db.t SET d = d * 2;
! 1 column d | 198.00
UPDATE db.t SET id = nullif(id, 2);
! 1 column id | NULL
MERGE INTO db.t t USING (VALUES (1), (9000000000)) s(id) ON t.id = s.id
WHEN MATCHED THEN DELETE WHEN NOT MATCHED THEN INSERT (id) VALUES (s.id);
! 1 column id | 9000000000
MERGE INTO db.t t USING (VALUES (1), (2)) s(id) ON t.id = s.id WHEN MATCHED THEN UPDATE SET d = CAST(t.s AS INT);
! 1 column d | 'b'

-- case: a dead row cannot fail a statement
> keys.jsonl
| {"id": 2}
$ calve delete-keys db.t keys.jsonl --key id
UPDATE db.t SET d = CAST(s AS INT) WHERE CAST(s AS INT) < 8;
SELECT id, d FROM db.t;
= 1, "7.00"
= 2147483647, null

-- case: an updated row moves to its new partition
UPDATE db.t SET id = 25 WHERE id = 2;
SELECT id FROM db.t WHERE _file LIKE '%/id_trunc=20/%';
= 25

-- case: a MERGE does not round decimal keys into a match
CREATE TABLE db.k AS SELECT CAST(1 AS DECIMAL(38, 0)) AS k;
MERGE INTO db.k t USING (SELECT CAST(v AS DECIMAL(38, 30)) AS k FROM (VALUES (1.0000000001), (1.4)) u(v)) s
ON t.k = s.k WHEN MATCHED THEN DELETE;
~ {"rows_deleted": 0}
MERGE INTO db.k t USING (SELECT CAST(1 AS DECIMAL(38, 30)) AS k) s ON t.k = s.k WHEN MATCHED THEN DELETE;
~ {"rows_deleted": 1}

-- case: two source rows may hit one row only if the one WHEN MATCHED is a plain DELETE, as in Spark
MERGE INTO db.t t USING (VALUES (1), (1)) s(id) ON t.id = s.id WHEN MATCHED AND s.id = 1 THEN DELETE;
! 1 more than one source row | id = 1
MERGE INTO db.t t USING (VALUES (1), (1)) s(id) ON t.id = s.id
WHEN MATCHED AND s.id = 0 THEN UPDATE SET s = 'x' WHEN MATCHED THEN DELETE;
! 1 more than one source row | id = 1
MERGE INTO db.t t USING (VALUES (1), (1), (8)) s(id) ON t.id = s.id
WHEN MATCHED THEN DELETE WHEN NOT MATCHED THEN INSERT (id) VALUES (s.id);
~ {"rows_deleted": 1, "rows_inserted": 1}
SELECT id FROM db.t WHERE id IN (1, 8);
= 8

-- case: two source rows may match a row, but not both change it
MERGE INTO db.t t USING (VALUES (2, 'x'), (2, 'y')) s(id, s) ON t.id = s.id WHEN MATCHED THEN UPDATE SET s = s.s;
! 1 more than one source row | id = 2
MERGE INTO db.t t USING (VALUES (2, 'x'), (2, 'y')) s(id, s) ON t.id = s.id
WHEN MATCHED AND s.s = 'y' THEN UPDATE SET s = s.s;
~ {"rows_updated": 1}
MERGE INTO db.t t USING (VALUES (1), (1)) s(id) ON t.id = s.id WHEN MATCHED THEN DELETE;
~ {"rows_deleted": 1}
SELECT id, s FROM db.t;
= 2, "y"
= 2147483647, "8"

-- case: a MERGE needs no equality, and its source may be empty
MERGE INTO db.t t USING (VALUES (3), (0)) s(top) ON t.id < s.top
WHEN MATCHED THEN UPDATE SET s = 'low' WHEN NOT MATCHED THEN INSERT (id) VALUES (s.top);
~ {"rows_updated": 2, "rows_inserted": 1}
MERGE INTO db.t t USING (SELECT * FROM db.t WHERE false) s ON t.id = s.id
WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED BY SOURCE AND t.id > 1 THEN DELETE;
SELECT id, s FROM db.t;
= 0, null
= 1, "low"

-- case: a MERGE opens only the files that its source's keys may be in
> keys.jsonl
| {"id": 2147483647}
$ calve delete-keys db.t keys.jsonl --key id
EXPLAIN MERGE INTO db.t t USING (VALUES (1)) s(id) ON t.id = s.id WHEN MATCHED THEN DELETE;
~ {"rows_deleted": 1, "delete_files_applied": 0}
EXPLAIN MERGE INTO db.t t USING (VALUES (1), (2147483647)) s(id) ON t.id = s.id WHEN MATCHED THEN DELETE;
~ {"rows_deleted": 1, "delete_files_applied": 1}

-- case: auto masks a file until enough of it is dead
INSERT INTO db.t (id) SELECT CAST(id AS INT) FROM range(30, 40);
$ calve sql "DELETE FROM db.t WHERE id IN (30, 31)" --mode auto
~ {"data_files_removed": 0, "delete_files_added": 1}
$ calve sql "DELETE FROM db.t WHERE id = 32" --mode auto
~ {"data_files_removed": 1, "data_files_added": 1, "delete_files_removed": 1}

-- case: a snapshot is labelled by what it does to files, and keeps the statement's counts
$ calve sql "DELETE FROM db.t WHERE id = 1" --mode merge-on-read
$ calve sql "DELETE FROM db.t WHERE id > 10"
MERGE INTO db.t t USING (VALUES (4), (5)) s(id) ON t.id = s.id WHEN NOT MATCHED THEN INSERT (id) VALUES (s.id);
$ calve sql "DELETE FROM db.t WHERE id = 4" --mode copy-on-write
$ calve sql "UPDATE db.t SET s = 'secret' WHERE id = 5" --record-condition
SELECT operation, summary['calve.rows-deleted'], summary['calve.rows-updated'], summary['calve.rows-inserted'],
    summary['calve.condition'] FROM db.t.snapshots ORDER BY committed_at;
= "append", "0", "0", "3", null
= "delete", "1", "0", "0", null
= "delete", "1", "0", "0", null
= "append", "0", "0", "2", null
= "overwrite", "1", "0", "0", null
= "overwrite", "0", "1", "0", "id = 5"

-- case: an upsert by a key that does not decide the partition leaves no old version behind
> log.jsonl
| {"id": 30, "s": "b", "op": "I"}
| {"s": "7", "op": "D"}
| {"id": 40, "s": "b", "op": "U"}
$ calve upsert db.t log.jsonl --key s --op-column op
SELECT id, s FROM db.t;
= 40, "b"
= 2147483647, "8"

-- case: a batch is applied once, even after its snapshot has expired
> batch.jsonl
| {"id": 2, "s": "again"}
$ calve upsert db.t batch.jsonl --key id --commit-id batch-1
DELETE FROM db.t WHERE id = 2;
$ calve expire db.t --older-than 0s --yes
SELECT count(*) FROM db.t.snapshots;
= 1
$ calve upsert db.t batch.jsonl --key id --commit-id batch-1
~ {"snapshot_id": null, "rows_inserted": 0}
SELECT count(*) FROM db.t WHERE id = 2;
= 0
