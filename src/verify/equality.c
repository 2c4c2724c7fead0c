/* equality.c: gathers keys in a table, and then looks up every row.
 *
 * When the table is full and the rows are few, they are looked up at once and the table starts afresh, which
 * costs no more than filling it did. When they are many, keys and rows are shuffled, and meet part by part.
 */
#include "verify/equality.h"

#include "column/keyset.h"
#include "storage/shuffle.h"

enum { FEW_ROWS_PER_KEY = 4, AMPLE_BYTES_PER_KEY = 128 };

/* For each key, the sequence number of the newest delete file that has it. */
typedef struct {
    calve_keyset *set;
    CALVE_VEC(int64_t) newest;
    CALVE_VEC(uint32_t) ids;
    size_t expected; /* keys, which the set is sized for */
} key_table;

static void table_free(key_table *table) {
    calve_keyset_free(table->set);
    table->set = NULL;
    CALVE_VEC_FREE(&table->newest);
    CALVE_VEC_FREE(&table->ids);
}

static calve_status table_add(key_table *table, const calve_keys *keys, const calve_column *const *columns,
                              const int64_t *sequences, calve_error *err) {
    size_t length = columns[0]->length;
    if (!table->set) {
        CALVE_TRY(calve_keyset_new(&table->set, keys->types, keys->count, err));
        CALVE_TRY(calve_keyset_reserve(table->set, table->expected, err));
    }
    CALVE_TRY(CALVE_VEC_RESERVE(&table->ids, length, err));
    CALVE_TRY(CALVE_VEC_RESERVE(&table->newest, length, err));
    CALVE_TRY(calve_keyset_add(table->ids.items, table->set, columns, err));
    for (size_t row = 0; row < length; row++) {
        uint32_t id = table->ids.items[row];
        if (id == table->newest.count) table->newest.items[table->newest.count++] = sequences[row];
        table->newest.items[id] = CALVE_MAX(table->newest.items[id], sequences[row]);
    }
    return CALVE_OK;
}

typedef struct {
    const calve_subjects *files;
    const calve_view *view;
    const calve_keys *keys;
    int64_t sequence; /* of the last delete file read */
    key_table table;
    /* Or NULL. It holds keys with their sequence numbers, and passes keys with their files and positions. */
    calve_shuffle *shuffle;
    calve_column repeated;
} striking;

/* Rows of data files. Each is in the file that `indexes` gives, or else in the one at `index`. */
typedef struct {
    const calve_column *columns[CALVE_MAX_KEYS + 2];
    const uint64_t *positions;
    const uint32_t *indexes;
    size_t index;
} keyed_rows;

static calve_status strike(const striking *s, const key_table *table, const keyed_rows *rows,
                           calve_error *err) {
    size_t length = rows->columns[0]->length;
    uint32_t *ids = calve_malloc(length * sizeof *ids);
    CALVE_TRY(calve_allocated(ids, err));
    calve_status st = calve_keyset_find(ids, table->set, rows->columns, err);
    for (size_t row = 0; st == CALVE_OK && row < length; row++) {
        if (ids[row] == CALVE_NO_ROW) continue;
        calve_subject *file = s->files->items[rows->indexes ? rows->indexes[row] : rows->index];
        if (table->newest.items[ids[row]] <= file->entry->sequence) continue;
        if (rows->indexes)
            calve_bitset_set_shared(&file->dead, rows->positions[row]);
        else
            calve_bitset_set(&file->dead, rows->positions[row]);
    }
    calve_free(ids);
    return st;
}

/* `column` holds the number `length` times afterwards. */
static calve_status repeat(calve_column *column, calve_kind kind, int64_t number, size_t length,
                           calve_error *err) {
    calve_value value = calve_value_integer(number);
    if (!column->type) CALVE_TRY(calve_column_init(column, calve_type_of(kind), err));
    calve_column_clear(column);
    return calve_column_append_value(column, &value, length, err);
}

typedef struct {
    const striking *striking;
    size_t index;
    calve_column indexes;
} file_test;

static calve_status test_batch(void *context, calve_entry_reader *reader, calve_error *err) {
    file_test *test = context;
    const striking *s = test->striking;
    keyed_rows rows = {.positions = reader->positions.items, .index = test->index};
    calve_keys_columns(rows.columns, s->keys, &reader->batch);
    if (!s->shuffle) return strike(s, &s->table, &rows, err);
    calve_column positions = calve_shuffle_numbers(CALVE_LONG, rows.positions, reader->batch.length);
    CALVE_TRY(repeat(&test->indexes, CALVE_INT, (int64_t)test->index, positions.length, err));
    rows.columns[s->keys->count] = &test->indexes;
    rows.columns[s->keys->count + 1] = &positions;
    return calve_shuffle_add(s->shuffle, CALVE_PASSING, rows.columns, s->keys->count + 2, err);
}

static calve_status test_file(void *context, size_t index, unsigned slot, calve_error *err) {
    (void)slot;
    const striking *s = context;
    const calve_view *view = s->view;
    calve_read_request request = {s->files->items[index]->entry, .projection = s->keys->schema,
                                  .positions = true};
    if (request.entry->sequence >= s->sequence) return CALVE_OK;
    file_test test = {s, index};
    calve_arena arena = {0};
    calve_status st =
        calve_view_open(&request.datafile, &arena, view, request.entry, view->metadata->schema->type, err);
    if (st == CALVE_OK) st = calve_read_each(view->env, &request, test_batch, &test, err);
    calve_column_free(&test.indexes);
    calve_datafile_close(request.datafile);
    calve_arena_free(&arena);
    return st;
}

/* Spends the table, or sends the rows after the keys into the shuffle. */
static calve_status test_files(striking *s, calve_error *err) {
    calve_status st = calve_env_run(s->view->env, NULL, s->files->count, test_file, s, err);
    table_free(&s->table);
    return st;
}

/* The table at hand is spent either way: one more reading of the rows is simpler than moving it to disk. */
static calve_status make_room(striking *s, calve_error *err) {
    uint64_t rows = 0, key_count = calve_keyset_count(s->table.set);
    for (size_t i = 0; i < s->files->count; i++) rows += s->files->items[i]->dead.size;
    CALVE_TRY(test_files(s, err));
    if (rows / FEW_ROWS_PER_KEY <= key_count) return CALVE_OK;
    return calve_shuffle_new(&s->shuffle, s->view->env, s->keys->count, err);
}

static calve_status gather_keys(void *context, calve_entry_reader *reader, calve_error *err) {
    striking *s = context;
    const calve_column *columns[CALVE_MAX_KEYS + 1];
    calve_keys_columns(columns, s->keys, &reader->batch);
    s->sequence = reader->entry->sequence;
    CALVE_TRY(repeat(&s->repeated, CALVE_LONG, s->sequence, reader->batch.length, err));
    columns[s->keys->count] = &s->repeated;
    if (s->shuffle) return calve_shuffle_add(s->shuffle, CALVE_HELD, columns, s->keys->count + 1, err);
    CALVE_TRY(table_add(&s->table, s->keys, columns, CALVE_VALUES(&s->repeated, int64_t), err));
    size_t held = calve_keyset_size(s->table.set) + s->table.newest.capacity * sizeof(int64_t);
    return held > calve_mem_share() ? make_room(s, err) : CALVE_OK;
}

static calve_status test_part(void *context, calve_part *part, unsigned slot, calve_error *err) {
    (void)slot;
    const striking *s = context;
    size_t key_count = s->keys->count;
    key_table table = {0};
    keyed_rows rows = {0};
    const calve_column *batch;
    calve_status st;
    while ((st = calve_part_next(&batch, part, CALVE_HELD, err)) == CALVE_OK && batch) {
        for (size_t i = 0; i < key_count; i++) rows.columns[i] = &batch->children[i];
        const int64_t *sequences = CALVE_VALUES(&batch->children[key_count], int64_t);
        CALVE_CHECK(table_add(&table, s->keys, rows.columns, sequences, err));
    }
    while (st == CALVE_OK && (st = calve_part_next(&batch, part, CALVE_PASSING, err)) == CALVE_OK && batch) {
        for (size_t i = 0; i < key_count; i++) rows.columns[i] = &batch->children[i];
        rows.indexes = CALVE_VALUES(&batch->children[key_count], uint32_t);
        rows.positions = CALVE_VALUES(&batch->children[key_count + 1], uint64_t);
        st = strike(s, &table, &rows, err);
    }
done:
    table_free(&table);
    return st;
}

/* What the manifests claim, as far as that fits well within memory. */
static size_t expected_keys(const calve_entry *const *deletes, size_t count) {
    uint64_t total = 0, most = CALVE_MIN(calve_mem_share() / AMPLE_BYTES_PER_KEY, (size_t)1 << 24);
    for (size_t i = 0; i < count && total < most; i++)
        total += (uint64_t)CALVE_MAX(deletes[i]->record_count, 0);
    return (size_t)CALVE_MIN(total, most);
}

calve_status calve_strike_keys(const calve_subjects *files, const calve_view *view, const calve_keys *keys,
                               const calve_entry *const *deletes, size_t count, calve_error *err) {
    striking s = {files, view, keys, .table.expected = expected_keys(deletes, count)};
    calve_status st = CALVE_OK;
    for (size_t i = 0; i < count; i++)
        CALVE_CHECK(calve_read_deletes(view, deletes[i], keys->schema, gather_keys, &s, err));
    if (s.table.set || s.shuffle) CALVE_CHECK(test_files(&s, err));
    if (s.shuffle) st = calve_shuffle_run(s.shuffle, NULL, test_part, &s, err);
done:
    table_free(&s.table);
    calve_shuffle_free(s.shuffle);
    calve_column_free(&s.repeated);
    return st;
}
