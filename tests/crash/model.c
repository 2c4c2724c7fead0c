/* model.c: see model.h. It shares no code with the engine. */
#include "model.h"

#include <stdlib.h>

#include "support/check.h"
#include "support/client.h"

enum { IDS = 16 };

const char MODEL_QUERY[] = "SELECT id, v FROM db.t ORDER BY id, v";

static int draw(uint64_t *seed, int count) {
    return (int)(test_random(seed) % (unsigned)count);
}

void model_draw_table(char out[JOB_TEXT], uint64_t *seed) {
    static const char *const modes[] = {"copy-on-write", "merge-on-read"};
    static const char *const layouts[] = {"", "", "PARTITIONED BY (bucket(2, id))"};
    int choice[8];
    for (size_t i = 0; i < CALVE_COUNT(choice); i++) choice[i] = draw(seed, 12);
    snprintf(out, JOB_TEXT,
             "CREATE TABLE db.t (id INT, v INT) %s TBLPROPERTIES ('format-version'='%d', "
             "'write.delete.mode'='%s', 'write.update.mode'='%s', 'write.merge.mode'='%s', "
             "'write.format.default'='%s', 'commit.manifest.min-count-to-merge'='%d', "
             "'write.metadata.delete-after-commit.enabled'='%s', 'write.metadata.previous-versions-max'='8')",
             layouts[choice[0] % 3], 2 + choice[1] % 2, modes[choice[2] % 2], modes[choice[3] % 2],
             modes[choice[4] % 2], choice[5] % 4 ? "parquet" : "avro", choice[6] % 2 ? 3 : 100,
             choice[7] % 4 ? "false" : "true");
}

static void draw_keys(job *out, char values[JOB_TEXT], uint64_t *seed) {
    int id = draw(seed, IDS), in_sql = 0, in_file = 0;
    out->key_count = 1 + draw(seed, JOB_MAX_KEYS);
    for (int i = 0; i < out->key_count; i++, id = (id + 1 + draw(seed, 2)) % IDS) {
        out->keys[i] = (model_row){id, draw(seed, 1000)};
        char name[16] = "null", value[16] = "";
        if (id) snprintf(name, sizeof name, "%d", id);
        if (out->kind == JOB_UPSERT) snprintf(value, sizeof value, ",\"v\":%d", out->keys[i].value);
        in_sql += snprintf(values + in_sql, JOB_TEXT - in_sql, "%s(CAST(%s AS INT), %d)", i ? ", " : "", name,
                           out->keys[i].value);
        in_file += snprintf(out->input + in_file, JOB_TEXT - in_file, "{\"id\":%s%s}\n", name, value);
    }
}

static void spell_upkeep(FILE *line, uint64_t *seed) {
    static const char *const chores[] = {
        "$compact|db.t",
        "$compact|db.t|--rewrite-all|true|--sort|v",
        "$compact|db.t|--rewrite-all|true|--where|id < 6",
        "$convert-deletes|db.t",
        "$rewrite-manifests|db.t|--rewrite-all|true",
        "ALTER TABLE db.t SET TBLPROPERTIES ('format-version'='3')",
    };
    fputs(chores[draw(seed, CALVE_COUNT(chores))], line);
}

void job_draw(job *out, job_kind kind, const char *input_path, uint64_t *seed) {
    char values[JOB_TEXT];
    *out = (job){kind, .low = 1 + draw(seed, IDS - 1)};
    out->high = out->low + draw(seed, 3);
    draw_keys(out, values, seed);
    FILE *line = fmemopen(out->line, sizeof out->line, "w");
    switch (kind) {
    case JOB_INSERT: fprintf(line, "INSERT INTO db.t VALUES %s", values); break;
    case JOB_DELETE: fprintf(line, "DELETE FROM db.t WHERE id BETWEEN %d AND %d", out->low, out->high); break;
    case JOB_DELETE_OTHERS: fprintf(line, "DELETE FROM db.t WHERE id <> %d AND v < 300", out->low); break;
    case JOB_UPDATE:
        fprintf(line, "UPDATE db.t SET v = v + 1 WHERE id BETWEEN %d AND %d", out->low, out->high);
        break;
    case JOB_MERGE:
        fprintf(line,
                "MERGE INTO db.t t USING (VALUES %s) AS s (id, v) ON t.id = s.id "
                "WHEN MATCHED THEN UPDATE SET v = t.v + s.v WHEN NOT MATCHED THEN INSERT *",
                values);
        break;
    case JOB_REPLACE:
        fprintf(line,
                "BEGIN; DELETE FROM db.t WHERE id BETWEEN %d AND %d; INSERT INTO db.t VALUES %s; COMMIT",
                out->low, out->high, values);
        break;
    case JOB_UPSERT: fprintf(line, "$upsert|db.t|%s|--key|id", input_path); break;
    case JOB_DELETE_KEYS: fprintf(line, "$delete-keys|db.t|%s|--key|id", input_path); break;
    case JOB_UPKEEP: spell_upkeep(line, seed); break;
    case JOB_EXPIRE:
        fprintf(line, "$expire|db.t|--older-than|0s|--force|true|--retain-last|%d", 1 + draw(seed, 3));
        break;
    default: fputs(MODEL_QUERY, line);
    }
    fclose(line);
}

static void insert(model *table, model_row row) {
    if (table->count == MODEL_MAX_ROWS) client_fail("the model is full");
    table->rows[table->count++] = row;
}

static bool is_in_range(const job *work, model_row row) {
    return row.id >= work->low && row.id <= work->high;
}

static bool is_deleted(const job *work, model_row row) {
    if (work->kind == JOB_DELETE || work->kind == JOB_REPLACE) return is_in_range(work, row);
    if (work->kind == JOB_DELETE_OTHERS) return row.id && row.id != work->low && row.value < 300;
    /* As a key NULL matches NULL, which in SQL it does not. */
    for (int i = 0; (work->kind == JOB_UPSERT || work->kind == JOB_DELETE_KEYS) && i < work->key_count; i++)
        if (work->keys[i].id == row.id) return true;
    return false;
}

static void merge(model *table, model_row source) {
    bool matched = false;
    for (size_t i = 0; source.id && i < table->count; i++) {
        if (table->rows[i].id != source.id) continue;
        table->rows[i].value += source.value;
        matched = true;
    }
    if (!matched) insert(table, source);
}

void job_apply(model *table, const job *work) {
    size_t kept = 0;
    for (size_t i = 0; i < table->count; i++) {
        model_row row = table->rows[i];
        row.value += work->kind == JOB_UPDATE && is_in_range(work, row);
        if (!is_deleted(work, row)) table->rows[kept++] = row;
    }
    table->count = kept;
    for (int i = 0; i < work->key_count; i++) {
        if (work->kind == JOB_MERGE) merge(table, work->keys[i]);
        if (work->kind == JOB_INSERT || work->kind == JOB_REPLACE || work->kind == JOB_UPSERT)
            insert(table, work->keys[i]);
    }
}

static int compare_rows(const void *left, const void *right) {
    const model_row *a = left, *b = right;
    return a->id != b->id ? a->id - b->id : a->value - b->value;
}

char *model_csv(model *table) {
    char *text;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    qsort(table->rows, table->count, sizeof *table->rows, compare_rows);
    fputs("id,v\n", out);
    for (size_t i = 0; i < table->count; i++) {
        if (table->rows[i].id) fprintf(out, "%d", table->rows[i].id);
        fprintf(out, ",%d\n", table->rows[i].value);
    }
    fclose(out);
    return text;
}
