-- Equality deletes hide the older rows that have their keys, whatever happens to the table next.
-- matrix: version=2|3 mode=copy-on-write|merge-on-read format=parquet|avro

CREATE TABLE db.t (id INT, region STRING, n INT) TBLPROPERTIES (${properties});
INSERT INTO db.t VALUES (1, 'eu', 10), (1, 'us', 20), (2, 'eu', 30), (3, NULL, 40);

-- case: a key hides every older row that has it, and no newer one
> keys.jsonl
| {"id": 1}
$ calve delete-keys db.t keys.jsonl --key id
INSERT INTO db.t VALUES (1, 'eu', 50);
SELECT n FROM db.t;
= 30
= 40
= 50

-- case: all columns of a key must match, and NULL matches NULL
> keys.jsonl
| {"id": 1, "region": "us"}
| {"id": 2, "region": null}
| {"id": 3, "region": null}
$ calve delete-keys db.t keys.jsonl --key id,region
SELECT n FROM db.t;
= 10
= 30

-- case: hidden rows stay hidden through a DELETE on another column
> keys.jsonl
| {"region": "eu"}
$ calve delete-keys db.t keys.jsonl --key region
DELETE FROM db.t WHERE n IN (10, 20);
~ {"rows_deleted": 1}
SELECT * FROM db.t;
= 3, null, 40
