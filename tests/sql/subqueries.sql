-- Subqueries in SELECT, DELETE and UPDATE, where NULL keys are what goes wrong.

CREATE TABLE db.t (id INT, g STRING);
INSERT INTO db.t VALUES (1, 'a'), (2, 'b'), (3, NULL), (NULL, 'a');
CREATE TABLE db.k (id BIGINT, g STRING);
INSERT INTO db.k VALUES (1, 'a'), (2, 'x'), (NULL, 'a');

-- case: NOT IN with a NULL key takes no row, and NOT EXISTS takes the unmatched
DELETE FROM db.t WHERE id NOT IN (SELECT id FROM db.k);
~ {"rows_deleted": 0}
DELETE FROM db.t WHERE NOT EXISTS (SELECT 1 FROM db.k WHERE k.id = t.id);
~ {"rows_deleted": 2}
SELECT id FROM db.t;
= 1
= 2

-- case: IN is NULL where it might have matched, and false for an empty subquery
SELECT id, id IN (SELECT id FROM db.k), id IN (SELECT id FROM db.k WHERE false) FROM db.t;
= 1, true, false
= 2, true, false
= 3, null, false
= null, null, false

-- case: several keys, and conditions on either side
SELECT id FROM db.t WHERE (id, g) IN (SELECT id, g FROM db.k);
= 1
SELECT id FROM db.t o WHERE EXISTS (SELECT * FROM db.k WHERE o.g = g AND id = o.id);
= 1
SELECT id, EXISTS (SELECT 1 FROM db.k WHERE k.g = t.g AND k.id IS NULL AND t.id > 0) FROM db.t;
= 1, true
= 2, false
= 3, false
= null, false

-- case: a subquery of the changing table sees it as it was
UPDATE db.t SET id = (SELECT max(id) FROM db.t) + id WHERE EXISTS (SELECT 1 FROM db.t i WHERE i.id = t.id + 1);
~ {"rows_updated": 2}
SELECT id FROM db.t WHERE id > 0;
= 3
= 4
= 5

-- case: a scalar subquery has one column and at most one row
SELECT (SELECT id FROM db.k WHERE id > 9), EXISTS (SELECT count(*) FROM db.k WHERE false);
= null, true
SELECT (SELECT id FROM db.k);
! 1 more than one row
SELECT (SELECT 1, 2);
! 1 more than one column
SELECT 1 IN (SELECT 1, 2);
! 1 subquery gives 2

-- case: any other correlation is refused
DELETE FROM db.t WHERE EXISTS (SELECT 1 FROM db.k WHERE k.id > t.id);
! 1 equalities
DELETE FROM db.t WHERE id IN (SELECT id FROM db.k WHERE k.g = t.g);
! 1 EXISTS
DELETE FROM db.t WHERE EXISTS (SELECT count(*) FROM db.k WHERE k.id = t.id);
! 1 EXISTS

-- case: the keys may be in a file
> keys.jsonl
| {"id": 1}
| {"id": 3}
DELETE FROM db.t WHERE id IN (SELECT id FROM 'keys.jsonl');
~ {"rows_deleted": 2}

-- case: a struct is one key, in which NULL equals NULL as it does for =
CREATE TABLE db.s (id INT, s STRUCT<a: INT, b: INT>);
INSERT INTO db.s VALUES (1, struct(1, NULL)), (2, struct(1, 2)), (3, NULL), (4, struct(NULL, NULL));
CREATE TABLE db.gone AS SELECT * FROM db.s WHERE id = 1;
SELECT id, s IN (SELECT s FROM db.gone), EXISTS (SELECT 1 FROM db.gone g WHERE g.s = o.s) FROM db.s o;
= 1, true, true
= 2, false, false
= 3, null, false
= 4, false, false
DELETE FROM db.s o WHERE NOT EXISTS (SELECT 1 FROM db.gone g WHERE g.s = o.s);
~ {"rows_deleted": 3}
DELETE FROM db.s WHERE s IN (SELECT s FROM db.gone);
~ {"rows_deleted": 1}
