-- Statements that last beyond themselves: USE, transactions and CALL.

CREATE TABLE db.t (id INT);
INSERT INTO db.t VALUES (1), (2), (3);

-- case: USE gives bare names a namespace
USE db; SELECT count(*), (SELECT count(*) FROM t.snapshots) AS snapshots FROM t;
= 3, 1
USE absent;
! 1 absent

-- case: SHOW lists by namespace and pattern
CREATE NAMESPACE IF NOT EXISTS other.inner;
CREATE TABLE db.events (id INT) TBLPROPERTIES ('owner.team' = 'x');
SHOW TABLES IN db LIKE 'nothing|E*s';
= "db", "events"
SHOW NAMESPACES IN other;
= "other.inner"
SHOW TBLPROPERTIES db.events ('owner.team');
= "owner.team", "x"
SHOW TABLES IN absent;
! 1 absent

-- case: a syntax error anywhere runs no statement
DELETE FROM db.t; SELEC 1;
! 1 SELEC
SELECT count(*) FROM db.t;
= 3

-- case: a transaction sees its own changes and publishes them together
BEGIN; DELETE FROM db.t WHERE id = 1; ALTER TABLE db.t ADD COLUMN n INT; UPDATE db.t
  SET n = id; EXPLAIN DELETE FROM db.t; ASSERT (SELECT sum(n) FROM db.t) = 5; COMMIT;
SELECT * FROM db.t;
= 2, 2
= 3, 3

-- case: a false or NULL assertion, or a ROLLBACK, publishes nothing
BEGIN; DELETE FROM db.t WHERE id < 3; ASSERT (SELECT count(*) FROM db.t) = 2 AS 'too many went'; COMMIT;
! 1 too many went | rolled back
BEGIN; DELETE FROM db.t; ASSERT (SELECT max(id) FROM db.t) > 0; COMMIT;
! 1 NULL | max(id)
BEGIN; DELETE FROM db.t; ROLLBACK;
BEGIN; DROP TABLE db.t; COMMIT;
! 1 transaction
SELECT count(*) FROM db.t;
= 3

-- case: EXPLAIN and a dry run change nothing
EXPLAIN DELETE FROM db.t WHERE id > 1;
~ {"rows_deleted": 2}
$ calve --dry-run sql "ALTER TABLE db.t RENAME TO u; ALTER TABLE db.t ADD COLUMN n INT; DROP TABLE db.t PURGE"
SELECT * FROM db.t WHERE id = 3;
= 3

-- case: CALL takes arguments by position and by name
DELETE FROM db.t;
CALL system.rollback_to_snapshot('db.t', snapshot_id => ${snapshot_1});
SELECT count(*) FROM db.t;
= 3
CALL system.frobnicate();
! 1 frobnicate
CALL system.rollback_to_snapshot(table => 'db.t', 1);
! 1 named
