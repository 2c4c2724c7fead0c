-- Old snapshots keep their rows.
-- matrix: version=2|3 mode=copy-on-write|merge-on-read

CREATE TABLE db.t (id INT) TBLPROPERTIES (${properties});
INSERT INTO db.t VALUES (1), (2), (3);
DELETE FROM db.t WHERE id = 2;
INSERT INTO db.t VALUES (4);

-- case: each snapshot keeps its rows
SELECT id FROM db.t VERSION AS OF ${snapshot_1};
= 1
= 2
= 3
SELECT id FROM db.t VERSION AS OF ${snapshot_2} WHERE id > 1;
= 3

-- case: a time after the last commit gives the current rows
SELECT id FROM db.t TIMESTAMP AS OF '2200-01-01 00:00:00';
= 1
= 3
= 4

-- case: deleted rows can be copied back from an old snapshot
INSERT INTO db.t SELECT id FROM db.t VERSION AS OF ${snapshot_1} WHERE id = 2;
SELECT count(*), sum(id) FROM db.t;
= 4, 10

-- case: no time shows half of a transaction
BEGIN; DELETE FROM db.t; INSERT INTO db.t VALUES (5); COMMIT;
SELECT count(*) FROM db.t.snapshots;
= 5
SELECT count(*) FROM db.t.history;
= 4
SELECT count(*) FROM db.t.history
WHERE snapshot_id IN (SELECT snapshot_id FROM db.t.snapshots WHERE summary['total-records'] = '0');
= 0
