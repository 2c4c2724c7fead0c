-- Partitioning changes where rows are kept, and never which rows a statement sees.
-- matrix: by=s|bucket(4,id)|truncate(2,s)|truncate(10,id)|years(ts)|months(d)|days(ts)|hours(ts)
-- matrix: mode=copy-on-write|merge-on-read

CREATE TABLE db.t (id INT, s STRING, d DATE, ts TIMESTAMP) PARTITIONED BY (${by}) TBLPROPERTIES (${properties});
INSERT INTO db.t VALUES
  (-1, 'a/b=c', DATE '1969-12-31', TIMESTAMP '1969-12-31 23:59:59.999999'),
  (0, 'a/z', DATE '1970-01-01', TIMESTAMP '1970-01-01 00:00:00'),
  (9, 'null', DATE '2024-02-01', TIMESTAMP '2024-02-29 10:00:00'),
  (10, 'żółw', DATE '2024-02-29', TIMESTAMP '2024-02-29 10:30:00'),
  (NULL, NULL, NULL, NULL);

-- case: filters at the edges of partitions find their rows
SELECT id FROM db.t WHERE id < 0 AND d < DATE '1970-01-01' AND ts < TIMESTAMP '1970-01-01 00:00:00';
= -1
SELECT id FROM db.t WHERE id >= 10 AND s LIKE 'żół%' AND d > DATE '2024-02-28' AND ts > TIMESTAMP '2024-02-29 10:00:00';
= 10
SELECT count(*) FROM db.t WHERE id IS NULL AND s IS NULL AND d IS NULL AND ts IS NULL;
= 1
SELECT s FROM db.t WHERE id <> 0 AND s <> 'a/z' AND d <> DATE '1970-01-01' AND ts <> TIMESTAMP '1970-01-01 00:00:00';
= "a/b=c"
= "null"
= "żółw"

-- case: deleting part of a partition leaves the rest
DELETE FROM db.t WHERE s = 'a/z' OR id = 0;
DELETE FROM db.t WHERE ts = TIMESTAMP '2024-02-29 10:00:00' OR d = DATE '2024-02-01';
SELECT id FROM db.t;
= -1
= 10
= null
DELETE FROM db.t WHERE s IS NULL;
SELECT id FROM db.t;
= -1
= 10

-- case: a key is deleted in whichever partition it is
> keys.jsonl
| {"id": -1}
| {"id": 10}
$ calve delete-keys db.t keys.jsonl --key id
DELETE FROM db.t WHERE id = 9;
SELECT id FROM db.t;
= 0
= null
