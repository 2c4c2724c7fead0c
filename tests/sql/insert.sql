-- How INSERT matches values to columns, and what OVERWRITE replaces.

CREATE TABLE db.t (id INT NOT NULL, note STRING DEFAULT 'none', part INT) PARTITIONED BY (part) TBLPROPERTIES ('format-version'='3');
INSERT INTO db.t VALUES (1, 'a', 1), (2, DEFAULT, 2);

-- case: a column that is left out gets its default or NULL
INSERT INTO db.t (id) VALUES (3);
INSERT INTO db.t BY NAME SELECT 7 AS PART, 4 AS id;
INSERT INTO db.t PARTITION (part = '9') VALUES (5, NULL);
SELECT * FROM db.t WHERE id > 1;
= 2, "none", 2
= 3, "none", null
= 4, "none", 7
= 5, null, 9

-- case: values that match no column are refused
INSERT INTO db.t (note) VALUES ('x');
! 1 id | NOT NULL
INSERT INTO db.t (id, id) VALUES (1, 2);
! 1 more than once
INSERT INTO db.t (id, nite) VALUES (1, 'x');
! 1 nite | note
INSERT INTO db.t BY NAME SELECT 1 AS id, 2 AS extra;
! 1 extra
INSERT INTO db.t SELECT 1, 'a';
! 1 2 values for 3 columns
INSERT INTO db.t PARTITION (id = 1) VALUES ('a', 1);
! 1 PARTITION | id
INSERT INTO db.t SELECT 1, DEFAULT, 1;
! 1 DEFAULT
CREATE TABLE db.u (at BIGINT DEFAULT unix_timestamp()) TBLPROPERTIES ('format-version'='3');
! 1 constant
CREATE TABLE db.u (at TIMESTAMP DEFAULT (SELECT now())) TBLPROPERTIES ('format-version'='3');
! 1 constant
CREATE TABLE db.u (at TIMESTAMP DEFAULT current_timestamp()) TBLPROPERTIES ('format-version'='3');
! 1 constant

-- case: a static overwrite replaces the named partition, or else everything
INSERT OVERWRITE db.t PARTITION (part = 1) VALUES (3, 'c');
SELECT id FROM db.t;
= 2
= 3
INSERT OVERWRITE TABLE db.t VALUES (4, 'd', 1);
SELECT id FROM db.t;
= 4

-- case: a dynamic overwrite replaces the partitions that it writes
SET spark.sql.sources.partitionOverwriteMode = dynamic; INSERT OVERWRITE db.t VALUES (3, 'c', 1);
SELECT id FROM db.t;
= 2
= 3
SET spark.sql.sources.partitionOverwriteMode = sometimes;
! 1 sometimes

-- case: TRUNCATE empties a table, and a misspelt WHERE does not
DELETE FROM db.t WHRE;
! 1 WHERE
TRUNCATE TABLE db.t;
~ {"rows_deleted": 2}

-- case: metadata columns are read by name only, and never set
SELECT *, _pos, _file LIKE '%part=1%' FROM db.t WHERE id = 1;
= 1, "a", 1, 0, true
UPDATE db.t SET _pos = 1;
! 1 _pos
