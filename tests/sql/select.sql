-- Queries and expressions, as Spark evaluates them in ANSI mode.

CREATE TABLE db.t (id INT, g STRING, price DECIMAL(9, 2), `unit name` STRING);
INSERT INTO db.t VALUES (1, 'a', 0.10, '50%'), (2, 'a', 0.20, '50 g'), (3, 'b', NULL, 'Box'), (4, NULL, 7.00, NULL);

-- case: NULL sorts first when ascending and last when descending
SELECT id FROM db.t ORDER BY g, id DESC LIMIT 3;
= 4
= 2
= 1
SELECT id FROM db.t ORDER BY price DESC;
= 4
= 2
= 1
= 3

-- case: aggregates skip NULL, and NULL is a group
SELECT g, count(*), count(price), sum(price), min(id), max(price) FROM db.t GROUP BY g;
= "a", 2, 2, "0.30", 1, "0.20"
= "b", 1, 0, null, 3, null
= null, 1, 1, "7.00", 4, "7.00"

-- case: aggregates of no rows
SELECT count(*), sum(id), max(g) FROM db.t WHERE id > 9;
= 0, null, null
SELECT g, count(*) FROM db.t WHERE id > 9 GROUP BY g;
= (none)

-- case: decimal arithmetic is exact
SELECT price + 0.2, price * price, price - 1, price + 0.2 = 0.3 FROM db.t WHERE id = 1;
= "0.30", "0.0100", "-0.90", true

-- case: integer arithmetic
SELECT id / 2, -id % 2, 1 + id * 2 FROM db.t WHERE id = 3;
= 1.5, -1, 7

-- case: three-valued logic
SELECT price > 0 AND false, price > 0 AND true, price > 0 OR true, NOT (price > 0), price <=> NULL FROM db.t WHERE id = 3;
= false, null, true, null, true
SELECT id IN (1, NULL), id IN (3, NULL), id NOT IN (1, NULL), id BETWEEN 4 AND NULL FROM db.t WHERE id = 3;
= null, true, null, false

-- case: LIKE is case-sensitive and has an escape
SELECT id FROM db.t WHERE `unit name` LIKE '50\\%' OR `unit name` LIKE 'b%';
= 1
SELECT id FROM db.t WHERE `unit name` NOT LIKE '50_';
= 2
= 3

-- case: CASE evaluates only the branch that it takes
SELECT CASE WHEN id = 1 THEN 0 WHEN id = 2 THEN 10 % (id - 1) END FROM db.t WHERE id <= 3 ORDER BY id;
= 0
= 0
= null

-- case: casts
SELECT CAST('12' AS INT), CAST(price AS STRING), CAST(2.5 AS DECIMAL(2, 0)), CAST(-1.9 AS INT), CAST('2024-02-29' AS DATE)
  FROM db.t WHERE id = 4;
= 12, "7.00", "3", -1, "2024-02-29"

-- case: string functions count characters
SELECT length('żółw'), substring('żółw', 2, 2), upper(g), lower(`unit name`), trim(' x '), concat(g, '-', g), g || NULL
  FROM db.t WHERE id = 3;
= 4, "ół", "B", "box", "x", "b-b", null

-- case: date and null functions
SELECT year(DATE '2024-02-29'), month(DATE '2024-02-29'), date_add(DATE '2024-02-28', 2), coalesce(g, 'none'), nullif(id, 4)
  FROM db.t WHERE id = 4;
= 2024, 2, "2024-03-01", "none", null

-- case: names ignore case, and aliases name the output
select ID as Total, t.G as grp from db.t where Id = 1;
~ {"Total": 1, "grp": "a"}
