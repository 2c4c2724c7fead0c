-- ALTER TABLE, branches and tags.

CREATE TABLE db.t (id INT NOT NULL, s STRING, p STRUCT<x: INT>) TBLPROPERTIES ('format-version'='3');
INSERT INTO db.t VALUES (1, 'a', struct(1)), (2, NULL, NULL);

-- case: old rows follow added, renamed, moved, promoted and dropped columns
ALTER TABLE db.t ADD COLUMNS (n INT DEFAULT 7 COMMENT 'new' FIRST, p.y TIMESTAMP_NTZ);
ALTER TABLE db.t RENAME COLUMN p.x TO z;
ALTER TABLE db.t ALTER COLUMN id TYPE BIGINT;
ALTER TABLE db.t ALTER COLUMN id AFTER p;
ALTER TABLE db.t DROP COLUMNS IF EXISTS s, absent;
SELECT * FROM db.t WHERE id = 1;
= 7, {"z": 1, "y": null}, 1
DESCRIBE db.t;
= "n", "int", "new", true
= "p", "struct<z: int, y: timestamp_ntz>", null, true
= "id", "long", null, false
SELECT s FROM db.t VERSION AS OF ${snapshot_1} WHERE id = 1;
= "a"

-- case: one bad action stops the whole statement
ALTER TABLE db.t ADD COLUMNS (fresh INT, s INT);
! 1 s
SELECT fresh FROM db.t;
! 1 fresh
ALTER TABLE db.t ALTER COLUMN s TYPE INT;
! 1 string

-- case: a default changes for later rows only
ALTER TABLE db.t ALTER COLUMN s SET DEFAULT 'd';
INSERT INTO db.t (id) VALUES (3);
ALTER TABLE db.t ALTER COLUMN s DROP DEFAULT;
INSERT INTO db.t (id) VALUES (4);
SELECT id, s FROM db.t WHERE id > 1;
= 2, null
= 3, "d"
= 4, null

-- case: SET NOT NULL looks at the rows
ALTER TABLE db.t ALTER COLUMN s SET NOT NULL;
! 1 holds NULL
DELETE FROM db.t WHERE s IS NULL;
ALTER TABLE db.t ALTER COLUMN s SET NOT NULL;
INSERT INTO db.t VALUES (3, NULL, NULL);
! 1 null
ALTER TABLE db.t ALTER COLUMN s DROP NOT NULL;
INSERT INTO db.t VALUES (3, NULL, NULL);

-- case: new rows follow the partition fields of their time
ALTER TABLE db.t ADD PARTITION FIELD truncate(10, id) AS tens;
INSERT INTO db.t (id) VALUES (25);
ALTER TABLE db.t REPLACE PARTITION FIELD tens WITH s;
INSERT INTO db.t (id, s) VALUES (26, 'k');
ALTER TABLE db.t DROP PARTITION FIELD s;
INSERT INTO db.t (id, s) VALUES (27, 'k');
SELECT id, _file LIKE '%/tens=20/%', _file LIKE '%/s=k/%' FROM db.t WHERE id > 2;
= 25, true, false
= 26, false, true
= 27, false, false

-- case: writes honour the sort order
ALTER TABLE db.t WRITE ORDERED BY id DESC;
INSERT INTO db.t (id) VALUES (11), (13), (12);
SELECT id FROM db.t WHERE id > 2 ORDER BY _pos;
= 13
= 12
= 11
ALTER TABLE db.t WRITE UNORDERED;
SHOW TBLPROPERTIES db.t ('write.distribution-mode');
= "write.distribution-mode", "none"

-- case: an identifier field is required and cannot be dropped
ALTER TABLE db.t SET IDENTIFIER FIELDS s;
! 1 s
ALTER TABLE db.t SET IDENTIFIER FIELDS id;
ALTER TABLE db.t DROP COLUMN id;
! 1 identifier
ALTER TABLE db.t DROP IDENTIFIER FIELDS id;
ALTER TABLE db.t DROP COLUMN id;

-- case: a renamed table keeps its rows and its namespace
ALTER TABLE db.t RENAME TO u;
SELECT count(*) FROM db.u;
= 2
SHOW TABLES;
= "db", "u"

-- case: a branch changes apart from main, and a tag never does
ALTER TABLE db.t CREATE BRANCH dev RETAIN 7 DAYS WITH SNAPSHOT RETENTION 2 SNAPSHOTS;
ALTER TABLE db.t CREATE TAG v1 AS OF VERSION ${snapshot_1};
DELETE FROM db.t.branch_dev WHERE t.id = 1;
INSERT INTO db.t (id) VALUES (3);
SELECT (SELECT sum(id) FROM db.t), (SELECT sum(id) FROM db.t.branch_dev) AS dev, (SELECT sum(id) FROM db.t VERSION AS OF 'v1') AS v1;
= 6, 2, 3
DELETE FROM db.t.tag_v1;
! 1 read-only
DELETE FROM db.t.branch_absent;
! 1 absent
ALTER TABLE db.t CREATE TAG v1;
! 1 v1
ALTER TABLE db.t CREATE OR REPLACE TAG v1;
SELECT sum(id) FROM db.t.tag_v1;
= 6
ALTER TABLE db.t DROP BRANCH dev;
SELECT name FROM db.t.refs;
= "main"
= "v1"

-- case: a real table wins over a metadata table of the same name
SELECT operation FROM db.t.snapshots;
= "append"
CREATE TABLE db.t.snapshots AS SELECT 'mine' AS operation;
SELECT operation FROM db.t.snapshots;
= "mine"

-- case: SET NOT NULL looks at the deleted rows that other engines still read
CREATE TABLE db.filled AS SELECT 1 AS id;
ALTER TABLE db.filled ADD COLUMN c INT;
ALTER TABLE db.filled ALTER COLUMN c SET NOT NULL;
! 1 holds NULL on the branch main
> new.jsonl
| {"id": 1, "c": 5}
$ calve upsert db.filled new.jsonl --key id
ALTER TABLE db.filled ALTER COLUMN c SET NOT NULL;
! 1 deleted rows | compact
$ calve compact db.filled
ALTER TABLE db.filled ALTER COLUMN c SET NOT NULL;
INSERT INTO db.filled VALUES (2, NULL);
! 1 column c is required
SELECT * FROM db.filled;
= 1, 5

-- case: an empty table takes a branch, and main can catch up with it
CREATE TABLE db.fresh (id INT);
ALTER TABLE db.fresh CREATE BRANCH dev RETAIN 1 DAYS;
INSERT INTO db.fresh.branch_dev VALUES (1);
SELECT name, max_reference_age_in_ms FROM db.fresh.refs;
= "dev", 86400000
SELECT * FROM db.fresh;
= (none)
CALL system.fast_forward('db.fresh', 'main', 'dev');
SELECT * FROM db.fresh;
= 1
