-- How UPDATE and MERGE bind their names and values.

CREATE TABLE db.t (id INT, n INT, s STRUCT<a: INT, b: STRUCT<c: STRING, d: INT>>);
INSERT INTO db.t VALUES (1, 10, struct(1, struct('x', 1))), (2, 20, NULL);

-- case: every SET reads the row as it was
UPDATE db.t AS x SET x.id = n, n = id, s.a = s.b.d + 1, s.b.d = s.a + 5;
SELECT * FROM db.t;
= 10, 1, {"a": 2, "b": {"c": "x", "d": 6}}
= 20, 2, {"a": null, "b": {"c": null, "d": null}}

-- case: a field is set at most once, and must exist
UPDATE db.t SET n = 1, N = 2;
! 1 more than once
UPDATE db.t SET s.b.c = 'y', s.b = NULL;
! 1 more than once
UPDATE db.t SET s.b = NULL, s.b.c = 'y';
! 1 more than once
UPDATE db.t SET s.z = 1;
! 1 z
UPDATE db.t SET n.a = 1;
! 1 struct
UPDATE db.t SET n = 3000000000;
! 1 3000000000

-- case: a dot inside backticks is part of a field's name
CREATE TABLE db.u (s STRUCT<a: STRUCT<b: INT>, b: INT, `c.d`: INT>);
INSERT INTO db.u VALUES (struct(struct(1), 2, 3));
UPDATE db.u SET s.`a.b` = 9;
! 1 no field a.b
UPDATE db.u SET s.`c.d` = 9;
SELECT s.a.b AS deep, s.b, s.`c.d` FROM db.u;
= 1, 2, 9

-- case: a table merges with itself without confusing the two sides
MERGE INTO db.t t USING db.t o ON t.id = o.id + 1
  WHEN MATCHED THEN UPDATE SET n = t.n + o.n, s = o.s
  WHEN NOT MATCHED THEN INSERT (id, n) VALUES (id + 1, n)
  WHEN NOT MATCHED BY SOURCE AND n = 10 THEN DELETE;
~ {"rows_updated": 1, "rows_inserted": 1, "rows_deleted": 1}
SELECT id, n, s.b.c FROM db.t;
= 2, 30, "x"
= 3, 20, null

-- case: stars match columns by name
WITH changes AS (SELECT NULL AS s, id * 100 AS N, id, 'ignored' AS extra FROM range(2, 4))
MERGE INTO db.t USING changes ON t.id = changes.id WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *;
SELECT id, n FROM db.t;
= 1, 10
= 2, 200
= 3, 300
MERGE INTO db.t USING (SELECT 1 AS id) u ON t.id = u.id WHEN MATCHED THEN UPDATE SET *;
! 1 no column n

-- case: each clause sees only the rows that it has
MERGE INTO db.t USING VALUES (1) u(id) ON id = 1 WHEN MATCHED THEN DELETE;
! 1 ambiguous
MERGE INTO db.t USING VALUES (1) u(k) ON id = k WHEN NOT MATCHED THEN INSERT (id) VALUES (t.id);
! 1 t.id | NOT MATCHED
MERGE INTO db.t USING VALUES (1) u(k) ON id = k WHEN NOT MATCHED BY SOURCE THEN UPDATE SET n = u.k;
! 1 u.k | BY SOURCE
MERGE INTO db.t USING VALUES (1) u(k) ON id = k WHEN MATCHED THEN DELETE WHEN MATCHED AND k = 1 THEN DELETE;
! 1 never apply
MERGE INTO db.t USING VALUES (1) u(k) ON id = k WHEN NOT MATCHED THEN INSERT VALUES (k);
! 1 1 value for 3 columns
