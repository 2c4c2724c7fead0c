-- The clauses of SELECT, on sources that need no table.

-- case: a query needs no FROM, and names its columns as they were written
SELECT 1 + 1, 'a' AS b, 2 c WHERE true;
~ {"1 + 1": 2, "b": "a", "c": 2}
SELECT 1 WHERE NULL;
= (none)
SELECT *;
! 1 FROM

-- case: VALUES widens each column to one type
SELECT * FROM VALUES (1, NULL), (2.5, 'b') AS v(n, s);
= "1.0", null
= "2.5", "b"
VALUES (2), (1) ORDER BY col1;
= 1
= 2
VALUES (1), (1, 2);
! 1 2 values
SELECT * FROM VALUES (1) v(a, b);
! 1 2 names

-- case: range counts up and down
SELECT id FROM range(10, 0, -4) ORDER BY id;
= 2
= 6
= 10
SELECT count(*) FROM range(5, 1);
= 0
SELECT * FROM range(1, 5, 0);
! 1 step

-- case: ORDER BY takes aliases, positions and columns that are not shown
SELECT -id AS id FROM range(3) ORDER BY id;
= -2
= -1
= 0
SELECT id % 2 AS odd, nullif(id, 2) FROM range(4) ORDER BY odd DESC, 2 NULLS LAST;
= 1, 1
= 1, 3
= 0, 0
= 0, null
SELECT 'n' || id FROM range(20000) ORDER BY id % 7 DESC, id DESC LIMIT 2 OFFSET 1;
= "n19991"
= "n19984"
SELECT id FROM range(3) ORDER BY 2;
! 1 position 2
SELECT id FROM range(3) ORDER BY map(1, 2);
! 1 no order

-- case: in ORDER BY an alias hides a column, except inside an aggregate
SELECT id % 3 AS k, count(*) FROM range(5) GROUP BY k ORDER BY -k;
= 2, 1
= 1, 2
= 0, 2
SELECT DISTINCT id % 2 AS k, -(id % 2) FROM range(5) ORDER BY -k;
= 1, -1
= 0, 0
SELECT -id AS id, sum(-id) FROM range(2) GROUP BY 1 ORDER BY sum(id);
= 0, 0
= -1, -1
SELECT DISTINCT sum(id) AS id FROM range(3) ORDER BY sum(id);
= 3
SELECT id AS k, -id AS k FROM range(2) ORDER BY k;
! 1 ambiguous
SELECT id AS Ab, -id AS aB FROM range(2) ORDER BY ab;
! 1 no column ab

-- case: LIMIT and OFFSET cross batches, and stop an endless source
SELECT id FROM range(9000000000000000000) LIMIT 2 OFFSET 8191;
= 8191
= 8192
SELECT id FROM range(3) ORDER BY id LIMIT 0;
= (none)
SELECT id FROM range(3) LIMIT -1;
! 1 negative
SELECT id FROM range(3) LIMIT 'a';
! 1 integer

-- case: GROUP BY takes expressions, aliases, positions and ALL
SELECT id % 3 + 1, count(*), count(DISTINCT id % 2), sum(id) FILTER (WHERE id > 3) FROM range(6) GROUP BY id % 3;
= 1, 2, 2, null
= 2, 2, 2, 4
= 3, 2, 2, 5
SELECT id % 2 AS k, max(id) AS m FROM range(6) GROUP BY k HAVING m > 4 AND min(id) = 1;
= 1, 5
SELECT id % 2, count_if(id > 0) FROM range(4) GROUP BY 1 ORDER BY sum(id) DESC;
= 1, 2
= 0, 1
SELECT s.a, bool_and(b), bool_or(b) FROM VALUES (struct(1 AS a), true), (struct(1 AS a), false) v(s, b) GROUP BY ALL;
= 1, false, true
SELECT 'all', count(*) FROM range(0) GROUP BY ALL;
= (none)
SELECT 7, NULL, count(*) FROM range(2) GROUP BY ALL;
= 7, null, 2
SELECT count(*), sum(n) FROM (SELECT id % 20000 AS k, count(*) AS n FROM range(50000) GROUP BY k);
= 20000, 50000

-- case: an aggregate in the wrong place is refused
SELECT id, count(*) FROM range(3);
! 1 id | GROUP BY
SELECT id FROM range(3) WHERE sum(id) > 1;
! 1 sum | WHERE
SELECT sum(max(id)) FROM range(3);
! 1 max | aggregate's argument
SELECT sum(true);
! 1 number
SELECT sum(id) OVER () FROM range(3);
! 1 window

-- case: sums and means have Spark's types, and overflow is an error
SELECT sum(a), avg(a), sum(d), avg(d), avg(-d) FROM VALUES (2147483647, 0.01), (2147483647, 0.01), (-2147483647, 0.00), (NULL, NULL) v(a, d)
  WHERE a IS NULL OR a > 0 OR d = 0 HAVING count(a, d) = 3 ORDER BY 1;
= 2147483647, 715827882.3333334, "0.02", "0.006667", "-0.006667"
SELECT sum(a) FROM VALUES (9223372036854775807), (1) v(a);
! 1 overflow
SELECT sum(a) FROM VALUES (9223372036854775807), (1), (-2) v(a);
= 9223372036854775806
SELECT sum(99999999999999999999999999999999999999) FROM range(4);
! 1 overflow

-- case: NaN is one group and the highest value, and the zeros are one group
SELECT count(DISTINCT x), max(x), min(x) FROM VALUES (0D), (-0.0D), ('NaN'::double), ('NaN'::double), (-1.5D) v(x);
= 3, "NaN", -1.5
SELECT count(*) FROM (SELECT DISTINCT x FROM VALUES (0D), (-0.0D), (NULL), (NULL) v(x));
= 2

-- case: DISTINCT sorts only by its results
SELECT DISTINCT id % 2 FROM range(5) ORDER BY id % 2 DESC;
= 1
= 0
SELECT DISTINCT id % 2 FROM range(5) ORDER BY id;
! 1 DISTINCT

-- case: UNION removes the duplicates of all before it, and UNION ALL none
SELECT 1 UNION ALL SELECT 1 UNION SELECT 2L UNION ALL SELECT 2 ORDER BY 1;
= 1
= 2
= 2
SELECT 1 UNION ALL SELECT 1, 2;
! 1 2 columns
SELECT 1 EXCEPT SELECT 1;
! 1 EXCEPT

-- case: a named query sees those before it, and not itself
WITH a(n) AS (SELECT id FROM range(3)), b AS (SELECT n + 1 AS n FROM a) SELECT n FROM b WHERE n NOT IN (SELECT n FROM a);
= 3
WITH a AS (SELECT 1 AS n) SELECT * FROM (WITH a AS (SELECT n + 1 AS n FROM a) SELECT * FROM a);
= 2

-- case: one WITH gives a name once
WITH a AS (SELECT 1), A AS (SELECT 2) SELECT * FROM a;
! 1 twice

-- case: stars expand tables and structs, and twin names are ambiguous
SELECT s.*, v.* FROM (SELECT struct(1 AS a, 'x' AS b) AS s) v;
= 1, "x", {"a": 1, "b": "x"}
SELECT a FROM (SELECT 1 AS a, 2 AS a);
! 1 ambiguous
SELECT named_struct('a', 1, 'a', 2).a;
! 1 ambiguous
SELECT * FROM range(1) a JOIN range(1) b ON true;
! 1 JOIN

-- case: Spark's special forms
SELECT TRY_CAST('x' AS INT), '7'::int, 'Ab' ILIKE 'a%', NULL IS NOT DISTINCT FROM NULL, NULL IS NOT TRUE, 7 DIV 2, X'0aFF', array(5, 6)[1];
= null, 7, true, true, true, 3, "0aff", 6
SELECT extract(YEAR FROM DATE '2024-02-29'), extract(SECOND FROM TIMESTAMP '1969-01-01 00:00:05.25'), position('b' IN 'abc'),
  trim(LEADING 'x' FROM 'xax'), substring('abcd' FROM 2 FOR 2);
= 2024, "5.250000", 2, "ax", "bc"
SELECT DATE '2024-01-31' + INTERVAL 1 MONTH, TIMESTAMP_NTZ '2024-01-01 00:00' - INTERVAL '1 day 1 hour', DATE '2024-01-01' + INTERVAL 24 HOURS;
= "2024-02-29", "2023-12-30T23:00:00", "2024-01-02T00:00:00+00:00"
SELECT INTERVAL 1 DAY;
! 1 interval
SELECT ?;
! 1 parameter
SELECT :missing;
! 1 :missing

-- case: the time zone decides what a timestamp's text means
SET TIME ZONE '+02:00'; SELECT TIMESTAMP '2024-01-01 02:00:00', TIMESTAMP_NTZ '2024-01-01 02:00:00';
= "2024-01-01T00:00:00+00:00", "2024-01-01T02:00:00"
SET TIME ZONE 'Nowhere/Land';
! 1 Nowhere/Land
SET spark.sql.shuffle.partitions = 4;
! 1 spark.sql.shuffle.partitions

-- case: EXPLAIN lists a query's steps
EXPLAIN SELECT count(*) FROM range(3) ORDER BY 1 LIMIT 1;
= "range"
= "aggregate"
= "sort, keeping the top rows"
= "limit"

-- case: a type's name casts its argument
SELECT double('NaN') AS a, int(1.9) AS b, string(7) AS c, timestamp('2024-01-31') AS d;
= "NaN", 1, "7", "2024-01-31T00:00:00+00:00"

-- case: a plus sign takes a number, and a function has no namespace
SELECT +'1.50', +1.50, + -id FROM range(1, 2);
= 1.5, "1.50", -1
SELECT +true;
! 1 number
SELECT system.day(DATE '2024-01-31');
! 1 namespace
SELECT current_date.x;
! 1 no column

-- case: map() takes each key once, and of keys that a cast makes equal the first counts
SELECT map(3, 'c', 1, 'a', 2, 'b')[1], CAST(map(1.1, 'a', 1.2, 'b') AS MAP<INT, STRING>)[1];
= "a", "a"
SELECT map(3, 'c', 1, 'a', 3, 'b');
! 1 twice
SELECT map(0D, 'a', 1D, 'b', -0.0D, 'c');
! 1 twice
