-- case: a recorded condition is SQL with the statement's meaning
CREATE TABLE db.t AS SELECT id, nullif(string(id), '2') AS s FROM range(6);
$ calve sql --record-condition "DELETE FROM db.t WHERE s IS NULL"
$ calve sql --record-condition "DELETE FROM db.t WHERE CASE WHEN id > 4 THEN true ELSE false END"
$ calve sql --record-condition "DELETE FROM db.t WHERE TRY_CAST(s AS INT) = 1"
SELECT summary['calve.condition'] FROM db.t.snapshots WHERE summary['calve.command'] = 'delete';
= "s IS NULL"
= "CASE WHEN id > 4 THEN true ELSE false END"
= "TRY_CAST(s AS int) = 1"

-- case: a layout that the specification forbids is refused
CREATE TABLE db.u (id INT, u UNKNOWN NOT NULL) TBLPROPERTIES ('format-version' = '3');
! 1 column u | NOT NULL
CREATE TABLE db.u (id INT) PARTITIONED BY (bucket(4, id), bucket(4, id));
! 1 partition
CREATE TABLE db.u (id INT) PARTITIONED BY (bucket(0, id));
! 1 the number of buckets

-- case: the history and the manifests can be queried
CREATE TABLE db.t (id INT, p STRING) PARTITIONED BY (p);
INSERT INTO db.t VALUES (1, 'a'), (2, 'c'), (3, NULL);
INSERT INTO db.t VALUES (4, 'z');
$ calve rollback db.t --to ${snapshot_1}
SELECT snapshot_id = ${snapshot_1}, is_current_ancestor FROM db.t.history;
= true, true
= false, false
= true, true
SELECT added_data_files_count, partition_summaries FROM db.t.manifests;
= 3, [{"contains_null": true, "contains_nan": false, "lower_bound": "a", "upper_bound": "c"}]
