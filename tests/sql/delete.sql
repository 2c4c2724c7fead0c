-- DELETE removes the rows for which its condition is true, and keeps those for which it is false or NULL.
-- matrix: version=2|3 mode=copy-on-write|merge-on-read format=parquet|avro

CREATE TABLE db.t (id INT, v INT, s STRING) TBLPROPERTIES (${properties});
INSERT INTO db.t VALUES (1, 9, 'apple'), (2, 5, 'banana'), (3, NULL, 'a_c'), (4, 7, NULL);
INSERT INTO db.t VALUES (5, NULL, ''), (6, NULL, 'cherry');

-- case: reports its count and keeps the other rows whole
DELETE FROM db.t WHERE id IN (2, 6);
~ {"rows_deleted": 2, "rows_updated": 0, "rows_inserted": 0, "verified": true}
SELECT * FROM db.t;
= 1, 9, "apple"
= 3, null, "a_c"
= 4, 7, null
= 5, null, ""

-- case: inequality keeps a file that is all NULL
DELETE FROM db.t WHERE v <> 9;
SELECT id FROM db.t;
= 1
= 3
= 5
= 6

-- case: a condition that is never true deletes nothing
DELETE FROM db.t WHERE v NOT IN (9, NULL) OR v = NULL OR id > 100;
~ {"rows_deleted": 0}
SELECT count(*) FROM db.t;
= 6

-- case: NOT of NULL is NULL, and NULL OR true is true
DELETE FROM db.t WHERE NOT (v < 8) OR s LIKE 'ch%';
SELECT id FROM db.t;
= 2
= 3
= 4
= 5

-- case: null-safe equality is never NULL
DELETE FROM db.t WHERE NOT (v <=> 5);
SELECT id FROM db.t;
= 2

-- case: a row that is already gone is not counted again
DELETE FROM db.t WHERE id = 1;
DELETE FROM db.t WHERE id <= 2;
~ {"rows_deleted": 1}
DELETE FROM db.t WHERE v IS NULL;
~ {"rows_deleted": 3}
SELECT id FROM db.t;
= 4

-- case: no condition empties the table, which stays usable
DELETE FROM db.t WHERE id = 3;
DELETE FROM db.t;
~ {"rows_deleted": 5}
INSERT INTO db.t VALUES (3, 1, 'again');
SELECT * FROM db.t;
= 3, 1, "again"
