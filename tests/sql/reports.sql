-- What a change says of itself, and what it names when it is refused.

CREATE TABLE db.t (id INT, s STRUCT<a: INT>) TBLPROPERTIES ('format-version' = '2');
INSERT INTO db.t VALUES (1, struct(1)), (2, struct(2));
> log.jsonl
| {"id": 1, "op": "D"}

-- case: a change that finds nothing to do has not committed
DELETE FROM db.t WHERE id = 9;
~ {"snapshot_id": null, "committed": false}
$ calve upsert db.t log.jsonl --key id --op-column op --commit-id batch
~ {"committed": true}
$ calve upsert db.t log.jsonl --key id --op-column op --commit-id batch
~ {"committed": false}
CREATE TABLE db.empty AS SELECT * FROM db.t WHERE false;
~ {"snapshot_id": null, "committed": true}

-- case: an empty commit id or key is wrong usage
$ calve upsert db.t log.jsonl --key id --op-column op --commit-id ''
! 2 --commit-id is empty
$ calve delete-keys db.t log.jsonl --key id,
! 2 --key

-- case: a bad operation names its file
> bad.jsonl
| {"id": 1, "op": "X"}
$ calve upsert db.t bad.jsonl --key id --op-column op
! 1 bad.jsonl | 'X'

-- case: an overflow names the nested column in full
UPDATE db.t SET s.a = 99999999999;
! 1 column s.a | 99999999999

-- case: a plain file is not taken for a table
DELETE FROM 'log.jsonl';
! 1 log.jsonl is a plain file

-- case: a dry run refuses what the change would
CREATE TABLE db.old TBLPROPERTIES ('format-version' = '1', 'write.delete.mode' = 'merge-on-read') AS SELECT * FROM db.t;
EXPLAIN DELETE FROM db.old WHERE id = 1;
! 1 version 1
DELETE FROM db.old WHERE id = 1;
! 1 version 1
