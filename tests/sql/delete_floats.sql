-- NaN equals NaN and ranks highest, and the two zeros are equal. Bounds in metadata say neither.
-- matrix: type=FLOAT|DOUBLE mode=copy-on-write|merge-on-read

CREATE TABLE db.t (id INT, x ${type}) TBLPROPERTIES (${properties});
INSERT INTO db.t VALUES (1, 1.0), (2, CAST('NaN' AS ${type}));
INSERT INTO db.t VALUES (3, CAST('-0.0' AS ${type}));
INSERT INTO db.t VALUES (4, CAST('Infinity' AS ${type})), (5, NULL);

-- case: NaN is above every number
DELETE FROM db.t WHERE x > 80;
SELECT id FROM db.t;
= 1
= 3
= 5

-- case: a file whose bounds all match keeps its NaN
DELETE FROM db.t WHERE x < 80;
SELECT * FROM db.t;
= 2, "NaN"
= 4, "Infinity"
= 5, null

-- case: NaN equals NaN
DELETE FROM db.t WHERE x = CAST('NaN' AS ${type});
SELECT id FROM db.t WHERE id <= 2;
= 1

-- case: zero matches negative zero
DELETE FROM db.t WHERE x = 0;
SELECT id FROM db.t WHERE id >= 3;
= 4
= 5

-- case: negative zero is not below zero
DELETE FROM db.t WHERE x < 0;
SELECT count(*) FROM db.t;
= 5
