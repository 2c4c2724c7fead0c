-- Tables and namespaces.

CREATE TABLE db.t (id INT NOT NULL, s STRING) USING iceberg;
INSERT INTO db.t VALUES (1, 'a'), (2, 'b');

-- case: creating a table twice fails unless IF NOT EXISTS is given, and keeps its rows
CREATE TABLE db.t (other INT);
! 1 exists
CREATE TABLE IF NOT EXISTS db.t (other INT);
SELECT count(id) FROM db.t;
= 2

-- case: a table made from a query is independent of its source
CREATE TABLE db.copy PARTITIONED BY (s) TBLPROPERTIES ('format-version'='3') AS SELECT id * 10 AS n, s FROM db.t;
DELETE FROM db.t;
SELECT n, s FROM db.copy;
= 10, "a"
= 20, "b"

-- case: INSERT takes a column list, and a query of its own table
INSERT INTO db.t (s, id) VALUES ('c', 3);
INSERT INTO db.t (id) SELECT id + 10 FROM db.t WHERE id > 1;
~ {"rows_inserted": 2, "rows_deleted": 0, "verified": true}
SELECT * FROM db.t WHERE id > 2;
= 3, "c"
= 12, null
= 13, null

-- case: a dropped table is gone, and a new one of its name is empty
DROP TABLE db.t;
SELECT * FROM db.t;
! 1 db.t
DROP TABLE db.t;
! 1 db.t
DROP TABLE IF EXISTS db.t;
CREATE TABLE db.t (id INT);
SELECT * FROM db.t;
= (none)

-- case: only an empty namespace can be dropped
DROP NAMESPACE db;
! 1 db | empty
DROP TABLE db.t PURGE;
SHOW TABLES IN db;
= (none)

-- case: namespaces keep tables apart
CREATE NAMESPACE other;
CREATE NAMESPACE other;
! 1 exists
CREATE TABLE other.t (id INT);
SELECT count(*) FROM other.t;
= 0

-- case: the delete mode can change between statements
ALTER TABLE db.t SET TBLPROPERTIES ('write.delete.mode'='merge-on-read');
INSERT INTO db.t VALUES (3, 'c'), (4, 'd'), (5, 'e');
DELETE FROM db.t WHERE id = 3;
ALTER TABLE db.t UNSET TBLPROPERTIES ('write.delete.mode');
DELETE FROM db.t WHERE id = 4;
SELECT id FROM db.t WHERE id > 2;
= 5

-- case: a LOCATION may be that of a dropped table, but not the folder of a Hadoop table
CREATE TABLE './by_path' AS SELECT 1 AS id;
CREATE TABLE db.second (id INT) LOCATION './by_path';
! 1 another table | register
SELECT * FROM './by_path';
= 1
CREATE TABLE db.first (id INT) LOCATION './in_catalog';
DROP TABLE db.first;
CREATE TABLE db.first (id INT) LOCATION './in_catalog';
ALTER TABLE db.first SET LOCATION './by_path';
! 1 SET LOCATION is not supported
