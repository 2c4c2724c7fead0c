/* equality.c: see equality.h. A table too large for memory becomes a partitioned join on disk. */
#include "scan/equality.h"

#include <pthread.h>

#include "column/keyset.h"
#include "storage/buckets.h"

enum { BYTES_PER_KEY = 24, GUESSED_KEY_WIDTH = 40 };

struct calve_key_table {
    calve_plan *plan;
    const calve_keys *keys;
    calve_entries deletes;
    CALVE_VEC(calve_planned_file *) files;
    uint64_t key_count; /* at most */
    int64_t lowest_sequence;

    pthread_mutex_t lock;
    calve_keyset *set; /* NULL unless it is in memory */
    CALVE_VEC(int64_t) highest;
    calve_buckets *spilled_keys, *spilled_rows;
    size_t bucket;
};

static calve_key_table *table_at(const calve_plan *plan, size_t i) {
    return plan->key_tables.entries.items[i].value;
}

static calve_status find_table(calve_key_table **out, calve_plan *plan, const calve_entry *delete,
                               calve_error *err) {
    const calve_keys *keys = calve_delete_keys(&plan->index, delete);
    calve_buf name = {0};
    calve_map_entry *slot;
    calve_status st;
    CALVE_CHECK(calve_buf_append(&name, &keys->count, sizeof keys->count, err));
    CALVE_CHECK(calve_buf_append(&name, keys->ids, keys->count * sizeof *keys->ids, err));
    if (!calve_delete_is_global(plan->view.metadata, delete))
        CALVE_CHECK(calve_buf_append(&name, delete->partition_key.data, delete->partition_key.size, err));
    CALVE_CHECK(calve_map_add(&slot, &plan->key_tables, calve_buf_view(&name), err));
    if (!(*out = slot->value)) {
        CALVE_CHECK(calve_allocated(slot->value = *out = CALVE_NEW(calve_key_table, 1), err));
        **out = (calve_key_table){.plan = plan, .keys = keys, .lowest_sequence = INT64_MAX};
        pthread_mutex_init(&(*out)->lock, NULL);
    }
done:
    calve_buf_free(&name);
    return st;
}

calve_status calve_key_tables_add(calve_plan *plan, calve_planned_file *file, const calve_entry *delete,
                                  bool is_new, calve_error *err) {
    /* Neighbouring delete files nearly always share a table. */
    calve_key_table *table =
        file->key_tables.count ? file->key_tables.items[file->key_tables.count - 1] : NULL;
    if (!table || table->keys != calve_delete_keys(&plan->index, delete) ||
        !calve_bytes_equal(table->deletes.items[0]->partition_key, delete->partition_key))
        CALVE_TRY(find_table(&table, plan, delete, err));
    if (is_new) {
        CALVE_TRY(CALVE_VEC_PUSH(&table->deletes, delete, err));
        table->key_count += (uint64_t)CALVE_MIN(CALVE_MAX(delete->record_count, 0), INT64_C(1) << 40);
        table->lowest_sequence = CALVE_MIN(table->lowest_sequence, delete->sequence);
    }
    if (table->files.count && table->files.items[table->files.count - 1] == file) return CALVE_OK;
    CALVE_TRY(CALVE_VEC_PUSH(&table->files, file, err));
    return CALVE_VEC_PUSH(&file->key_tables, table, err);
}

static void unload(calve_key_table *table) {
    calve_keyset_free(table->set);
    table->set = NULL;
    CALVE_VEC_FREE(&table->highest);
}

void calve_key_tables_free(calve_plan *plan) {
    for (size_t i = 0; i < plan->key_tables.entries.count; i++) {
        calve_key_table *table = table_at(plan, i);
        if (!table) continue;
        unload(table);
        CALVE_VEC_FREE(&table->deletes);
        CALVE_VEC_FREE(&table->files);
        pthread_mutex_destroy(&table->lock);
        calve_free(table);
    }
    calve_map_free(&plan->key_tables);
}

static calve_status start_set(calve_key_table *table, uint64_t key_count, calve_error *err) {
    CALVE_TRY(calve_keyset_new(&table->set, table->keys->types, table->keys->count, err));
    return calve_keyset_reserve(table->set, (size_t)key_count, err);
}

static calve_status insert_locked(calve_key_table *table, uint32_t *ids, const calve_column *batch,
                                  int64_t sequence, calve_error *err) {
    const calve_column *columns[CALVE_MAX_KEYS];
    calve_keys_columns(columns, table->keys, batch);
    CALVE_TRY(CALVE_VEC_RESERVE(&table->highest, batch->length, err));
    CALVE_TRY(calve_keyset_add(ids, table->set, columns, err));
    int64_t *highest = table->highest.items;
    for (size_t count = calve_keyset_count(table->set); table->highest.count < count;)
        highest[table->highest.count++] = sequence;
    for (size_t i = 0; i < batch->length; i++) highest[ids[i]] = CALVE_MAX(highest[ids[i]], sequence);
    return CALVE_OK;
}

static calve_status insert(calve_key_table *table, const calve_column *batch, int64_t sequence,
                           calve_error *err) {
    uint32_t *ids = calve_malloc(batch->length * sizeof *ids);
    CALVE_TRY(calve_allocated(ids, err));
    pthread_mutex_lock(&table->lock);
    calve_status st = insert_locked(table, ids, batch, sequence, err);
    pthread_mutex_unlock(&table->lock);
    calve_free(ids);
    return st;
}

/* Sets in `dead` the positions of the batch's rows that a later commit deleted. */
static calve_status probe(calve_bitset *dead, bool shared, const calve_key_table *table,
                          const calve_column *batch, const uint64_t *positions, int64_t sequence,
                          calve_error *err) {
    const calve_column *columns[CALVE_MAX_KEYS];
    calve_keys_columns(columns, table->keys, batch);
    uint32_t *ids = calve_malloc(batch->length * sizeof *ids);
    CALVE_TRY(calve_allocated(ids, err));
    calve_status st = calve_keyset_find(ids, table->set, columns, err);
    if (st == CALVE_OK && !shared && sequence < table->lowest_sequence) {
        for (size_t i = 0; i < batch->length; i++)
            dead->words[positions[i] / 64] |= (uint64_t)(ids[i] != CALVE_NO_ROW) << (positions[i] % 64);
    } else if (st == CALVE_OK) {
        for (size_t i = 0; i < batch->length; i++)
            if (ids[i] != CALVE_NO_ROW && sequence < table->highest.items[ids[i]])
                calve_bitset_set_shared(dead, positions[i]);
    }
    calve_free(ids);
    return st;
}

static calve_status spill(calve_buckets *buckets, const calve_key_table *table, const calve_column *batch,
                          uint64_t tag, calve_error *err) {
    const calve_column *columns[CALVE_MAX_KEYS];
    calve_keys_columns(columns, table->keys, batch);
    return calve_buckets_add(buckets, batch, columns, table->keys->count, tag, err);
}

static calve_status take_keys(void *context, calve_entry_reader *reader, calve_error *err) {
    calve_key_table *table = context;
    if (table->spilled_keys)
        return spill(table->spilled_keys, table, &reader->batch, (uint64_t)reader->entry->sequence, err);
    return insert(table, &reader->batch, reader->entry->sequence, err);
}

static calve_status read_delete_file(void *context, size_t index, unsigned slot, calve_error *err) {
    (void)slot;
    calve_key_table *table = context;
    calve_view_expect(&table->plan->view, &table->deletes, index);
    return calve_read_deletes(&table->plan->view, table->deletes.items[index], table->keys->schema, take_keys,
                              table, err);
}

static calve_status read_keys(calve_key_table *table, calve_error *err) {
    if (!table->spilled_keys) CALVE_TRY(start_set(table, table->key_count, err));
    return calve_env_run(table->plan->view.env, NULL, table->deletes.count, read_delete_file, table, err);
}

typedef struct {
    const calve_key_table *table;
    const calve_open_file *file;
    const calve_bitset *rows;
    calve_bitset *dead;
    const calve_type *projection;
} probing;

static calve_status probe_batch(void *context, calve_entry_reader *reader, calve_error *err) {
    const probing *p = context;
    const calve_key_table *table = p->table;
    if (table->spilled_rows)
        return spill(table->spilled_rows, table, &reader->batch,
                     (uint64_t)(p->file->planned - table->plan->files), err);
    return probe(p->dead, false, table, &reader->batch, reader->positions.items, reader->entry->sequence,
                 err);
}

static calve_status probe_piece(void *context, uint64_t first, uint64_t end, calve_error *err) {
    const probing *p = context;
    calve_read_request request = {p->file->entry,   p->file->datafile, p->projection, p->rows, first, end,
                                  .positions = true};
    return calve_read_each(p->file->plan->view.env, &request, probe_batch, context, err);
}

calve_status calve_key_tables_probe(calve_bitset *dead, const calve_open_file *file, const calve_bitset *rows,
                                    calve_error *err) {
    for (size_t i = 0; i < file->planned->key_tables.count; i++) {
        const calve_key_table *table = file->planned->key_tables.items[i];
        if (table->set)
            CALVE_TRY(calve_each_piece(file, probe_piece,
                                       &(probing){table, file, rows, dead, table->keys->schema}, err));
    }
    return CALVE_OK;
}

typedef struct {
    calve_key_table *table;
    const calve_type *projection; /* the keys, then the position */
} settling;

static calve_status settle_file(void *context, size_t index, unsigned slot, calve_error *err) {
    (void)slot;
    const settling *s = context;
    calve_plan *plan = s->table->plan;
    calve_planned_file *planned = s->table->files.items[index];
    calve_open_file file;
    calve_status st;
    CALVE_CHECK(calve_plan_open(&file, plan, (size_t)(planned - plan->files), err));
    if (!planned->keyed_dead.size)
        CALVE_CHECK(calve_bitset_init(&planned->keyed_dead, file.datafile->row_count, false, err));
    st = calve_each_piece(&file, probe_piece,
                          &(probing){s->table, &file, NULL, &planned->keyed_dead, s->projection}, err);
done:
    calve_plan_close(&file);
    return st;
}

static calve_status load_spilled_piece(void *context, size_t index, unsigned slot, calve_error *err) {
    (void)slot;
    calve_key_table *table = ((settling *)context)->table;
    calve_column batch = {0};
    uint64_t sequence;
    calve_status st;
    CALVE_CHECK(calve_column_init(&batch, table->keys->schema, err));
    CALVE_CHECK(calve_buckets_read(&batch, &sequence, table->spilled_keys, table->bucket, index, err));
    st = insert(table, &batch, (int64_t)sequence, err);
done:
    calve_column_free(&batch);
    return st;
}

static calve_status probe_spilled_piece(void *context, size_t index, unsigned slot, calve_error *err) {
    (void)slot;
    const settling *s = context;
    calve_column batch = {0};
    uint64_t tag;
    calve_status st;
    CALVE_CHECK(calve_column_init(&batch, s->projection, err));
    CALVE_CHECK(calve_buckets_read(&batch, &tag, s->table->spilled_rows, s->table->bucket, index, err));
    calve_planned_file *file = &s->table->plan->files[tag];
    const uint64_t *positions = CALVE_VALUES(calve_column_find(&batch, CALVE_ID_POS), uint64_t);
    st = probe(&file->keyed_dead, true, s->table, &batch, positions, file->entry->sequence, err);
done:
    calve_column_free(&batch);
    return st;
}

/* Applies the table to all its files at once, and keeps only the outcome: a bit for each row. */
static calve_status settle(calve_key_table *table, size_t bucket_count, calve_error *err) {
    const calve_env *env = table->plan->view.env;
    calve_arena arena = {0};
    settling s = {table};
    const calve_type *position;
    calve_status st;
    CALVE_CHECK(
        calve_schema_select(&position, &arena, &calve_metadata_columns, &(int32_t){CALVE_ID_POS}, 1, err));
    CALVE_CHECK(calve_schema_union(&s.projection, &arena, table->keys->schema, position, err));
    if (bucket_count > 1) {
        CALVE_CHECK(calve_buckets_new(&table->spilled_keys, env, bucket_count, err));
        CALVE_CHECK(calve_buckets_new(&table->spilled_rows, env, bucket_count, err));
    }
    CALVE_CHECK(read_keys(table, err));
    CALVE_CHECK(calve_env_run(env, "applying equality deletes", table->files.count, settle_file, &s, err));
    for (table->bucket = 0; bucket_count > 1 && table->bucket < bucket_count; table->bucket++) {
        unload(table);
        CALVE_CHECK(start_set(table, table->key_count / bucket_count, err));
        CALVE_CHECK(calve_env_run(env, NULL, calve_buckets_pieces(table->spilled_keys, table->bucket),
                                  load_spilled_piece, &s, err));
        CALVE_CHECK(calve_env_run(env, NULL, calve_buckets_pieces(table->spilled_rows, table->bucket),
                                  probe_spilled_piece, &s, err));
    }
done:
    unload(table);
    calve_buckets_free(table->spilled_keys);
    calve_buckets_free(table->spilled_rows);
    table->spilled_keys = table->spilled_rows = NULL;
    calve_arena_free(&arena);
    return st;
}

static uint64_t estimated_bytes(const calve_key_table *table) {
    uint64_t per_key = BYTES_PER_KEY, stored = 0;
    for (size_t i = 0; i < table->keys->count; i++) {
        size_t width = calve_type_width(table->keys->types[i]);
        per_key += width ? width : GUESSED_KEY_WIDTH;
    }
    for (size_t i = 0; i < table->deletes.count; i++) stored += (uint64_t)table->deletes.items[i]->file_size;
    return CALVE_MAX(table->key_count * per_key, stored * 2);
}

static calve_status load_resident(void *context, size_t index, unsigned slot, calve_error *err) {
    (void)slot;
    return read_keys(((calve_key_table **)context)[index], err);
}

calve_status calve_key_tables_load(calve_plan *plan, calve_error *err) {
    CALVE_VEC(calve_key_table *) resident = {0};
    uint64_t room = calve_mem_share();
    calve_status st;
    for (size_t i = 0; i < plan->key_tables.entries.count; i++) {
        calve_key_table *table = table_at(plan, i);
        uint64_t bytes = estimated_bytes(table);
        if (bytes > room) {
            CALVE_CHECK(settle(table, calve_bucket_count(bytes), err));
        } else {
            room -= bytes;
            CALVE_CHECK(CALVE_VEC_PUSH(&resident, table, err));
        }
    }
    st = calve_env_run(plan->view.env, "reading equality deletes", resident.count, load_resident,
                       (void *)resident.items, err);
done:
    CALVE_VEC_FREE(&resident);
    return st;
}
