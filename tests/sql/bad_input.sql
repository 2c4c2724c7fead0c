-- Bad input is refused with its cause. The runner also checks that each failure leaves no file behind.

CREATE TABLE db.t (id INT NOT NULL, price DECIMAL(4, 2), name STRING);
INSERT INTO db.t VALUES (1, 1.00, '7'), (2, 2.00, 'seven');

-- case: a syntax error shows its place
DELETE FROM db.t WHERE id = = 1;
! 1 id = = 1
DELETE FROM db.t WHERE;
! 1
DELETE FROM db.t WHERE name = 'unfinished;
! 1

-- case: an unknown column suggests the nearest
DELETE FROM db.t WHERE pirce > 1;
! 1 pirce | price

-- case: unknown tables, functions and types are named
DELETE FROM db.absent;
! 1 absent
SELECT frobnicate(id) FROM db.t;
! 1 frobnicate
CREATE TABLE db.u (id WIDGET);
! 1 widget

-- case: a table needs distinct columns and a partition field that exists
CREATE TABLE db.u (twin INT, twin STRING);
! 1 twin
CREATE TABLE db.u (id INT) PARTITIONED BY (nowhere);
! 1 nowhere

-- case: a clause that is given twice is not guessed at
CREATE TABLE db.u (id INT) LOCATION 'a' LOCATION 'b';
! 1 syntax error
CREATE TABLE db.u (a INT, b INT) PARTITIONED BY (a) PARTITIONED BY (b);
! 1 syntax error
CREATE TABLE db.u (id INT DEFAULT 1 DEFAULT 2) TBLPROPERTIES ('format-version'='3');
! 1 syntax error
ALTER TABLE db.t ADD COLUMN n INT FIRST AFTER id;
! 1 syntax error
CREATE TABLE db.u (id INT) TBLPROPERTIES ('comment'='a') COMMENT 'b';
! 1 comment is given twice

-- case: format v4 is refused
CREATE TABLE db.u (id INT) TBLPROPERTIES ('format-version'='4');
! 1 4 | format

-- case: one bad row stops a whole INSERT
INSERT INTO db.t VALUES (3, 3.00, 'c'), (NULL, 4.00, 'd');
! 1 id | null
INSERT INTO db.t VALUES (3, 3.00, 'c'), (4, 100.00, 'd');
! 1 100
INSERT INTO db.t VALUES (3000000000, 3.00, 'c');
! 1
INSERT INTO db.t VALUES (3, 3.00, 'c', 'extra');
! 1 column
SELECT count(*) FROM db.t;
= 2

-- case: an error in one row's condition stops a whole DELETE
DELETE FROM db.t WHERE CAST(name AS INT) = 7;
! 1 seven
DELETE FROM db.t WHERE id * 2147483647 > 0;
! 1 overflow
DELETE FROM db.t WHERE 1 / (id - 2) < 0;
! 1 zero
SELECT count(*) FROM db.t;
= 2

-- case: a condition must be boolean, and a date must exist
DELETE FROM db.t WHERE price;
! 1 boolean
SELECT DATE '2023-02-29' FROM db.t;
! 1 2023-02-29

-- case: bad files are named
$ calve import db.t absent.parquet
! 1 absent.parquet
> text.parquet
| This is not a Parquet file.
$ calve import db.fresh text.parquet
! 1 text.parquet
> keys.jsonl
| {"id": 1}
| {"id": "two"}
$ calve delete-keys db.t keys.jsonl --key id
! 1 keys.jsonl
SELECT count(*) FROM db.t;
= 2

-- case: a key file must hold its key
> keys.jsonl
| {"id": 1}
$ calve delete-keys db.t keys.jsonl --key name
! 1 name
$ calve delete-keys db.t keys.jsonl --key nowhere
! 1 nowhere

-- case: wrong usage is exit 2
$ calve frobnicate
! 2 frobnicate
$ calve sql "DELETE FROM db.t" --no-such-option
! 2 --no-such-option
$ calve --verify sometimes sql "DELETE FROM db.t"
! 2 sometimes
$ calve delete-keys db.t keys.jsonl
! 2 --key

-- case: there is no travel to a snapshot or a time that the table never had
SELECT * FROM db.t VERSION AS OF 12345;
! 1 12345
SELECT * FROM db.t TIMESTAMP AS OF '2001-01-01 00:00:00';
! 1 2001
