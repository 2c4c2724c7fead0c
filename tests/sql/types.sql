-- Values come back as they went in, in the spelling of `--format jsonl`, and survive a rewrite.
-- matrix: version=2|3 format=parquet|avro

-- case: numbers
CREATE TABLE db.t (id INT, b BOOLEAN, l BIGINT, f FLOAT, d DOUBLE, m DECIMAL(9, 2), w DECIMAL(38, 10))
  TBLPROPERTIES (${properties});
INSERT INTO db.t VALUES
  (0, NULL, NULL, NULL, NULL, NULL, NULL),
  (2147483647, true, 9223372036854775807, 0.5, 0.1, 1.5, 9999999999999999999999999999.9999999999),
  (-2147483648, false, -9223372036854775808, -2.25, 1e300, -0.01, 0);
DELETE FROM db.t WHERE id = 0;
SELECT * FROM db.t;
= 2147483647, true, 9223372036854775807, 0.5, 0.1, "1.50", "9999999999999999999999999999.9999999999"
= -2147483648, false, -9223372036854775808, -2.25, 1e300, "-0.01", "0.0000000000"

-- case: text, bytes and times
CREATE TABLE db.t (id INT, s STRING, x BINARY, d DATE, ts TIMESTAMP, n TIMESTAMP_NTZ) TBLPROPERTIES (${properties});
INSERT INTO db.t VALUES
  (0, NULL, NULL, NULL, NULL, NULL),
  (1, 'say "日本"', X'00FF', DATE '2024-02-29', TIMESTAMP '2024-01-01 01:02:03.123456+02:00',
   TIMESTAMP_NTZ '1969-12-31 23:59:59.999999');
DELETE FROM db.t WHERE id = 0;
SELECT * FROM db.t;
= 1, "say \"日本\"", "00ff", "2024-02-29", "2023-12-31T23:02:03.123456+00:00", "1969-12-31T23:59:59.999999"

-- case: nested values, NULL and empty at each level
CREATE TABLE db.t (id INT, p STRUCT<x: INT, y: STRING>, a ARRAY<INT>, m MAP<STRING, INT>) TBLPROPERTIES (${properties});
INSERT INTO db.t VALUES (1, named_struct('x', 1, 'y', 'one'), array(1, NULL, 3), map('k', 1, 'n', NULL));
INSERT INTO db.t VALUES (2, named_struct('x', 2, 'y', 'two'), array(2), map('k', 2)), (3, NULL, NULL, NULL);
INSERT INTO db.t VALUES (4, named_struct('x', NULL, 'y', NULL), array(), map());
DELETE FROM db.t WHERE p.x = 2;
SELECT * FROM db.t;
= 1, {"x": 1, "y": "one"}, [1, null, 3], {"k": 1, "n": null}
= 3, null, null, null
= 4, {"x": null, "y": null}, [], {}
