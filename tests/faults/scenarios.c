/* scenarios.c: see scenarios.h. */
#include "scenarios.h"

#define MERGE_ON_READ                                                                                        \
    "'write.delete.mode'='merge-on-read', 'write.update.mode'='merge-on-read', "                             \
    "'write.merge.mode'='merge-on-read'"
#define NESTED "named_struct('l', array(1, 2), 'm', map('k', 1.5D))"

const variant VARIANTS[] = {
    {"v2-copy", "'write.parquet.page-row-limit'='4', 'write.parquet.bloom-filter-enabled.column.id'='true', "
                "'write.parquet.bloom-filter-max-bytes'='64'"},
    {"v3-vectors", "'format-version'='3', 'write.metadata.compression-codec'='gzip', " MERGE_ON_READ},
    {"v2-avro-hadoop",
     "'write.format.default'='avro', 'write.metadata.delete-after-commit.enabled'='true', "
     "'write.metadata.previous-versions-max'='2', 'commit.manifest.min-count-to-merge'='3', " MERGE_ON_READ,
     true},
    {0},
};

const char *const INPUT_FILES[][2] = {
    {"rows.csv", "id,p,s\n4,0,four\n100,1,\"a, b\"\n"},
    {"rows.jsonl", "{\"id\":4,\"p\":0,\"s\":\"four\",\"n\":{\"l\":[7]}}\n{\"id\":100,\"p\":1}\n"},
    {"old_keys.csv", "id\n2\n"},
    {"keys.csv", "id\n5\n6\n"},
    {0},
};

const char *const TABLE_HISTORY[] = {
    ("INSERT INTO db.t SELECT id, CAST(id % 2 AS INT), concat('row ', id), " NESTED " FROM range(20)"),
    "$delete-keys|db.t|old_keys.csv|--key|id",
    "ALTER TABLE db.t CREATE BRANCH behind",
    "DELETE FROM db.t WHERE id = 3",
    0,
};

const char *const OBSERVATIONS[] = {
    "SHOW NAMESPACES LIKE 'other'",
    "SHOW TABLES IN db",
    "SHOW TBLPROPERTIES db.t",
    ROWS_QUERY,
    "SELECT operation FROM db.t.snapshots ORDER BY committed_at",
    "SELECT name, type FROM db.t.refs ORDER BY name",
    "SELECT * FROM db.t.branch_behind ORDER BY id",
    "SELECT * FROM db.u ORDER BY id",
    0,
};

const scenario SCENARIOS[] = {
    {"insert", "INSERT INTO db.t VALUES (50, 2, 'new', " NESTED ")"},
    {"insert-select", "INSERT INTO db.t (id, p, s) SELECT count(DISTINCT s), p, max(s) FROM db.t GROUP BY p"},
    {"insert-branch", "INSERT INTO db.t.branch_behind (id, p) VALUES (50, 1)"},
    {"overwrite", "INSERT OVERWRITE db.t PARTITION (p = 1) (id) VALUES (50)"},
    {"overwrite-dynamic", "SET spark.sql.sources.partitionOverwriteMode = dynamic; "
                          "INSERT OVERWRITE db.t (id, p) VALUES (50, 1)"},
    {"delete", "DELETE FROM db.t WHERE id IN (4, 5) OR s LIKE '%w 17'"},
    {"delete-subquery", "DELETE FROM db.t WHERE id IN (SELECT id FROM 'keys.csv')"},
    {"truncate", "TRUNCATE TABLE db.t"},
    {"update", "UPDATE db.t SET s = upper(s) WHERE id BETWEEN 4 AND 5"},
    {"update-moves", "UPDATE db.t SET p = 7 WHERE id = 5"},
    {"merge", "MERGE INTO db.t t USING (VALUES (4, 'x'), (5, NULL), (60, 'y')) AS v (id, s) ON t.id = v.id "
              "WHEN MATCHED AND v.s IS NULL THEN DELETE WHEN MATCHED THEN UPDATE SET s = v.s "
              "WHEN NOT MATCHED THEN INSERT (id, p, s) VALUES (v.id, 0, v.s) "
              "WHEN NOT MATCHED BY SOURCE AND t.id = 9 THEN DELETE"},
    {"transaction",
     "BEGIN; INSERT INTO db.t (id, p) VALUES (50, 1), (51, 1); DELETE FROM db.t WHERE id = 50; "
     "ASSERT (SELECT count(*) FROM db.t) = 19; COMMIT"},
    {"create", "CREATE TABLE db.u (id INT, at TIMESTAMP) PARTITIONED BY (day(at))"},
    {"create-as", "CREATE TABLE db.u AS SELECT * FROM db.t ORDER BY s LIMIT 5"},
    {"create-namespace", "CREATE NAMESPACE other", .needs_database = true},
    {"drop-namespace", "DROP NAMESPACE other", "CREATE NAMESPACE other", .needs_database = true},
    {"drop", "DROP TABLE db.t", .needs_database = true},
    {"purge", "DROP TABLE db.t PURGE"},
    {"rename", "ALTER TABLE db.t RENAME TO db.u", .needs_database = true},
    {"register", "$register|db.u|registered.metadata.json", .needs_database = true},
    {"add-column", "ALTER TABLE db.t ADD COLUMNS (extra DECIMAL(9, 2) AFTER id)"},
    {"alter-columns", "BEGIN; ALTER TABLE db.t RENAME COLUMN s TO text; ALTER TABLE db.t DROP COLUMN n; "
                      "ALTER TABLE db.t ALTER COLUMN id SET NOT NULL; "
                      "ALTER TABLE db.t SET IDENTIFIER FIELDS id; COMMIT"},
    {"alter-layout", "BEGIN; ALTER TABLE db.t ADD PARTITION FIELD bucket(2, id); "
                     "ALTER TABLE db.t WRITE ORDERED BY s DESC; COMMIT"},
    {"set-properties", "ALTER TABLE db.t SET TBLPROPERTIES ('a' = 'b', 'format-version' = '3')"},
    {"create-tag", "ALTER TABLE db.t CREATE TAG today"},
    {"drop-branch", "ALTER TABLE db.t DROP BRANCH behind"},
    {"rollback", "$rollback|db.t|--to-ref|behind|--any-snapshot|true"},
    {"fast-forward", "CALL system.fast_forward('db.t', 'behind', 'main')"},
    {"import-csv", "$import|db.t|rows.csv"},
    {"import-new", "$import|db.u|rows.jsonl"},
    {"upsert", "$upsert|db.t|rows.jsonl|--key|id|--commit-id|batch-1"},
    {"delete-keys", "$delete-keys|db.t|keys.csv|--key|id"},
    {"compact", "$compact|db.t|--rewrite-all|true"},
    {"compact-zorder", "$compact|db.t|--rewrite-all|true|--zorder|id,s"},
    {"compact-rounds", "$compact|db.t|--rewrite-all|true|--partial-progress|true", .has_steps = true,
     .keeps_what_is_observed = true},
    {"convert-deletes", "$convert-deletes|db.t"},
    {"rewrite-manifests", "$rewrite-manifests|db.t|--rewrite-all|true"},
    {"expire", "$expire|db.t|--older-than|0s", "ALTER TABLE db.t DROP BRANCH behind"},
    {"remove-orphans", "$remove-orphans|db.t|--older-than|0s|--force|true", .keeps_what_is_observed = true},
    {"repair", "$repair|db.t|--suspect|true", "DELETE FROM db.t WHERE id = 4",
     .sabotage = "plan-drop-equality-delete"},
    {"maintain", "$maintain|db.t|--older-than|0s", .has_steps = true, .keeps_what_is_observed = true},
    {"erase", "$erase|db.t|--where|id = 4", .has_steps = true},
    {"add-files", "$add-files|db.u|plain.parquet", "CREATE TABLE db.u (id BIGINT)"},
    {"spill",
     "INSERT INTO db.t (id, p, s) SELECT id + 100, 0, repeat('x', 200) FROM range(12000) "
     "ORDER BY repeat(CAST(id AS STRING), 40) DESC LIMIT 3 OFFSET 11000",
     .spills = true},
    {0},
};

const char *const READING_COMMANDS[] = {"list", "describe", "history", "changes", "audit", "check", 0};
