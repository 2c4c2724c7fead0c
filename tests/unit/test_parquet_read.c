/* Masked, filtered and pruned reads against plain ones, and how a projection finds its columns.
 * tests/formats checks the plain reads against pyarrow. */
#include "support/check.h"

#include "column/compare.h"
#include "column/text.h"
#include "format/parquet/pages.h"
#include "format/parquet/provenance.h"
#include "support/faults.h"
#include "support/random_rows.h"
#include "support/writing.h"

#define E (&test_error)

static calve_arena arena;
static calve_buf stored;
static calve_column rows;

static int clean_up(void **state) {
    (void)state;
    calve_column_free(&rows);
    calve_buf_free(&stored);
    calve_arena_free(&arena);
    return 0;
}

/* Writes `rows` to `stored` in pages of 100 rows and small row groups. */
static void store(const calve_props *properties, int64_t dictionary_bytes) {
    static const calve_props none;
    calve_write_options options;
    CHECK_OK(calve_write_options_init(&options, properties ? properties : &none, rows.type, false, E));
    options.page_rows = 100;
    options.row_group_bytes = 20000;
    options.dictionary_bytes = dictionary_bytes;
    calve_sink *sink;
    calve_writer *writer;
    calve_column slice = {0};
    calve_buf_clear(&stored);
    CHECK_OK(calve_sink_of_buf(&sink, "f.parquet", &stored, E));
    CHECK_OK(calve_writer_open(&writer, sink, rows.type, &options, NULL, E));
    for (size_t first = 0; first < rows.length; first += 700) {
        CHECK_OK(calve_column_init(&slice, rows.type, E));
        CHECK_OK(calve_column_append_range(&slice, &rows, first, CALVE_MIN(rows.length - first, 700), E));
        CHECK_OK(calve_writer_write(writer, &slice, E));
    }
    CHECK_OK(calve_writer_finish(&(calve_written){0}, &arena, writer, E));
    calve_writer_free(writer);
    calve_sink_free(sink);
    calve_column_free(&slice);
}

static void close_datafile(void *datafile) {
    calve_datafile_close(datafile);
}

static calve_datafile *open_file(calve_file *file, const calve_datafile_options *options) {
    calve_datafile *datafile;
    CHECK_OK(calve_datafile_open(&datafile, file, CALVE_PARQUET, options, E));
    CHECK_OK(calve_arena_own(&arena, datafile, close_datafile, E));
    return datafile;
}

static calve_datafile *open_stored(const calve_datafile_options *options) {
    calve_file *file;
    CHECK_OK(calve_file_of_bytes(&file, "f.parquet", calve_buf_view(&stored), E));
    return open_file(file, options);
}

static calve_datafile *open_shared(const char *name, const calve_datafile_options *options) {
    static const calve_env env;
    const char *path = test_data(name);
    calve_io *io;
    CHECK_OK(calve_io_new(&io, &env, NULL, E));
    CHECK_OK(calve_io_read_all(&stored, io, path, E));
    calve_io_free(io);
    return open_stored(options);
}

/* Reads all the file's rows in calls of `step`. */
static calve_status read_rows(calve_column *out, calve_datafile *file, const calve_type *projection,
                              const uint8_t *mask, size_t step, calve_pool *pool) {
    calve_reader *reader;
    CALVE_TRY(calve_column_init(out, projection, E));
    CALVE_TRY(calve_reader_open(&reader, file, projection, NULL, pool, E));
    calve_status st = CALVE_OK;
    for (uint64_t first = 0; st == CALVE_OK && first < file->row_count; first += step)
        st = calve_reader_read(out, reader, first, CALVE_MIN(file->row_count - first, step),
                               mask ? mask + first : NULL, E);
    calve_reader_free(reader);
    return st;
}

/* Runs of kept and dropped rows, of up to these lengths. */
static uint8_t *random_mask(size_t count, uint64_t *seed, size_t kept, size_t dropped) {
    uint8_t *mask = CALVE_ARENA_NEW(&arena, uint8_t, count);
    assert_non_null(mask);
    for (size_t i = test_random(seed) % dropped; i < count; i += 1 + test_random(seed) % dropped)
        for (size_t run = 1 + test_random(seed) % kept; run && i < count; run--) mask[i++] = 1;
    return mask;
}

static void check_masked_reads(calve_datafile *file, uint64_t *seed, calve_pool *pool) {
    static const size_t shapes[][3] = {{2, 2, 333}, {1, 900, 4000}, {400, 400, 61}, {50, 1, 2500}};
    calve_column got = {0}, expected = {0};
    for (size_t i = 0; i < CALVE_COUNT(shapes); i++) {
        const uint8_t *mask = random_mask(rows.length, seed, shapes[i][0], shapes[i][1]);
        CHECK_OK(read_rows(&got, file, rows.type, mask, shapes[i][2], pool));
        CHECK_OK(calve_column_init(&expected, rows.type, E));
        CHECK_OK(calve_column_append_masked(&expected, &rows, mask, E));
        assert_true(calve_column_is_sound(&got));
        assert_int_equal(got.length, expected.length);
        assert_int_equal(calve_column_first_difference(&got, &expected), got.length);
    }
    calve_column_free(&got);
    calve_column_free(&expected);
}

TEST(a_masked_read_gives_the_rows_of_the_mask) {
    calve_pool *pool;
    CHECK_OK(calve_pool_new(&pool, 2, E));
    for (uint64_t round = 1; round <= 12; round++) {
        uint64_t seed = round;
        random_rows(&rows, random_schema(&arena, &seed, 4, 3, 0), &seed, 2600, round % 3 ? 30 : 0);
        store(NULL, round % 2 ? 1 << 20 : 200);
        check_masked_reads(open_stored(NULL), &seed, round % 4 ? NULL : pool);
    }
    calve_pool_free(pool);
}

TEST(a_masked_read_of_others_files_agrees_with_a_plain_one) {
    static const char *const names[] = {"parquet/alltypes_tiny_pages.parquet",
                                        "parquet/int32_with_null_pages.parquet",
                                        "parquet/delta_byte_array.parquet"};
    for (uint64_t i = 0, seed = 1; i < CALVE_COUNT(names); i++) {
        calve_datafile *file = open_shared(names[i], &(calve_datafile_options){.standalone = true});
        CHECK_OK(read_rows(&rows, file, file->schema, NULL, CALVE_BATCH_ROWS, NULL));
        check_masked_reads(file, &seed, NULL);
    }
}

/* A struct from the JSON of its fields, written with single quotes. */
static const calve_type *schema_of(const char *fields) {
    char *text = calve_arena_printf(&arena, "{'type':'struct','fields':[%s]}", fields);
    for (char *quote = text; (quote = strchr(quote, '\''));) *quote = '"';
    json_t *json = json_loads(text, 0, NULL);
    assert_non_null(json);
    const calve_type *type;
    CHECK_OK(calve_type_from_json(&type, &arena, json, E));
    json_decref(json);
    return type;
}

#define FIELD(id, name, type) "{'id':" #id ",'name':'" name "','required':false,'type':" type "}"
#define DEFAULTED(id, name, type, value) FIELD(id, name, type ",'initial-default':" value)
#define STRUCT(fields) "{'type':'struct','fields':[" fields "]}"
#define LIST(id, type) "{'type':'list','element-id':" #id ",'element-required':false,'element':" type "}"

static void assert_reads(calve_datafile *file, const char *fields, const char *expected) {
    calve_column got = {0};
    calve_buf text = {0};
    CHECK_OK(read_rows(&got, file, schema_of(fields), NULL, 2, NULL));
    assert_true(calve_column_is_sound(&got));
    for (size_t row = 0; row < got.length; row++) CHECK_OK(calve_column_format_json(&text, &got, row, E));
    for (size_t i = 0; i < text.size; i++) text.data[i] = text.data[i] == '"' ? '\'' : text.data[i];
    assert_string_equal(calve_buf_text(&text), expected);
    calve_buf_free(&text);
    calve_column_free(&got);
}

static void assert_refuses(calve_datafile *file, const char *fields, calve_status status, const char *cause) {
    calve_column got = {0};
    CHECK_FAILS(read_rows(&got, file, schema_of(fields), NULL, 100, NULL), status, cause);
    assert_non_null(strstr(test_error.message, "f.parquet: "));
    calve_column_free(&got);
}

#define NESTED(...)                                                                                          \
    ((calve_value){.valid = true,                                                                            \
                   .nested = {(calve_value[]){__VA_ARGS__}, CALVE_COUNT(((calve_value[]){__VA_ARGS__}))}})

/* (1, 0.5, {a: 7}, [{b: 1}, NULL]) and (2, NULL, NULL, NULL). */
static void store_two_rows(void) {
    const calve_value null = {0}, one = calve_value_integer(1);
    const calve_value first[] = {one, calve_value_real(0.5), NESTED(calve_value_integer(7)),
                                 NESTED(NESTED(one), null)};
    const calve_value second[] = {calve_value_integer(2), null, null, null};
    const char *fields = FIELD(1, "i", "'int'") "," FIELD(2, "f", "'float'") "," FIELD(
        3, "s", STRUCT(FIELD(5, "a", "'int'"))) "," FIELD(4, "l", LIST(6, STRUCT(FIELD(7, "b", "'int'"))));
    CHECK_OK(calve_column_init(&rows, schema_of(fields), E));
    CHECK_OK(calve_column_append_row(&rows, first, E));
    CHECK_OK(calve_column_append_row(&rows, second, E));
    store(NULL, 1 << 20);
}

TEST(columns_are_found_by_id_and_promoted) {
    store_two_rows();
    calve_datafile *file = open_stored(NULL);
    assert_reads(file, FIELD(2, "x", "'double'") "," FIELD(1, "y", "'long'"),
                 "{'x':0.5,'y':1}{'x':null,'y':2}");
    assert_reads(file, FIELD(9, "i", "'int'"), "{'i':null}{'i':null}");
    assert_reads(file, "", "{}{}");
    assert_refuses(file, FIELD(1, "i", "'string'"), CALVE_CORRUPT,
                   "stored as int, which cannot be read as string");
    assert_refuses(file, FIELD(3, "s", "'int'"), CALVE_CORRUPT, "cannot be read as int");
    assert_refuses(file, "{'id':9,'name':'n','required':true,'type':'int'}", CALVE_CORRUPT,
                   "required column n");
}

TEST(a_default_fills_absent_fields_but_no_null) {
    store_two_rows();
    calve_datafile *file = open_stored(NULL);
    assert_reads(file, DEFAULTED(2, "f", "'float'", "9.5") "," DEFAULTED(9, "n", "'int'", "4"),
                 "{'f':0.5,'n':4}{'f':null,'n':4}");
    assert_reads(file, FIELD(3, "s", STRUCT(DEFAULTED(9, "n", "'int'", "4"))), "{'s':{'n':4}}{'s':null}");
    assert_reads(file, FIELD(4, "l", LIST(6, STRUCT(FIELD(9, "n", "'int'")))),
                 "{'l':[{'n':null},null]}{'l':null}");
}

TEST(a_partition_value_wins_over_the_file_and_the_default) {
    store_two_rows();
    const calve_constant constants[] = {{1, calve_value_integer(8)}, {9, {0}}};
    calve_datafile *file =
        open_stored(&(calve_datafile_options){.constants = constants, .constant_count = 2});
    assert_reads(file, FIELD(1, "i", "'int'") "," DEFAULTED(9, "n", "'int'", "4"),
                 "{'i':8,'n':null}{'i':8,'n':null}");
}

TEST(a_file_without_ids_goes_by_the_mapping_or_else_by_position) {
    const char *name = "parquet/list_columns.parquet";
    const char *expected = "{'l':[1,2,3]}{'l':[null,1]}{'l':[4]}";
    assert_reads(open_shared(name, NULL), FIELD(1, "l", LIST(9, "'long'")), expected);

    const calve_mapping *mapping;
    CHECK_OK(
        calve_mapping_parse(&mapping, &arena, "[{\"field-id\":5,\"names\":[\"old\",\"int64_list\"]}]", E));
    calve_datafile *mapped = open_shared(name, &(calve_datafile_options){.mapping = mapping});
    assert_reads(mapped, FIELD(5, "l", LIST(9, "'long'")), expected);
    assert_reads(mapped, FIELD(1, "l", "'long'"), "{'l':null}{'l':null}{'l':null}");

    calve_datafile *nested = open_shared("parquet/nulls.snappy.parquet", NULL);
    assert_refuses(nested, FIELD(1, "s", STRUCT(FIELD(2, "a", "'int'"))), CALVE_UNSUPPORTED,
                   "no name mapping");
}

TEST(a_shredded_variant_is_refused_by_name) {
    const char *fields = FIELD(1, "v",
                               STRUCT(FIELD(2, "metadata", "'binary'") "," FIELD(
                                   3, "value", "'binary'") "," FIELD(4, "typed_value", "'int'")));
    random_rows(&rows, schema_of(fields), &(uint64_t){1}, 3, 0);
    store(NULL, 1 << 20);
    assert_refuses(open_stored(NULL), FIELD(1, "v", "'variant'"), CALVE_UNSUPPORTED, "shredded variant");
}

static calve_pq_element element(const char *name, int32_t repetition, int32_t children, int32_t converted) {
    return (calve_pq_element){.name = calve_bytes_of(name),
                              .type = children ? CALVE_PQ_ABSENT : CALVE_PQ_INT32,
                              .repetition_type = repetition,
                              .num_children = children,
                              .converted_type = converted,
                              .field_id = CALVE_PQ_ABSENT};
}

/* The type of the elements of a LIST named xs, whose repeated group has this name and one int. */
static calve_kind element_kind(const char *group) {
    calve_pq_element schema[] = {element("root", CALVE_PQ_REQUIRED, 1, CALVE_PQ_ABSENT),
                                 element("xs", CALVE_PQ_OPTIONAL, 1, CALVE_PQ_CONVERTED_LIST),
                                 element(group, CALVE_PQ_REPEATED, 1, CALVE_PQ_ABSENT),
                                 element("x", CALVE_PQ_REQUIRED, 0, CALVE_PQ_ABSENT)};
    calve_pq_footer footer = {.schema = schema, .schema_count = CALVE_COUNT(schema)};
    calve_pq_tree tree;
    CHECK_OK(calve_pq_tree_build(&tree, &arena, &footer, &(calve_datafile_options){0}, E));
    return tree.root.type->fields[0].type->fields[0].type->kind;
}

TEST(the_name_of_a_legacy_lists_group_decides_its_element) {
    assert_int_equal(element_kind("list"), CALVE_INT);
    assert_int_equal(element_kind("ys_tuple"), CALVE_INT);
    assert_int_equal(element_kind("xs_tuple"), CALVE_STRUCT);
    assert_int_equal(element_kind("array"), CALVE_STRUCT);
}

/* Why a file whose one column is `column`, and the elements after it, is refused; or NULL. */
static const char *refusal_of(const calve_pq_element *column, size_t count) {
    calve_pq_element schema[4] = {element("root", CALVE_PQ_REQUIRED, 1, CALVE_PQ_ABSENT)};
    memcpy(schema + 1, column, count * sizeof *column);
    calve_pq_footer footer = {.schema = schema, .schema_count = count + 1};
    calve_pq_tree tree;
    CHECK_OK(calve_pq_tree_build(&tree, &arena, &footer, &(calve_datafile_options){0}, E));
    return tree.refusal;
}

TEST(a_later_variant_encoding_or_unit_of_time_is_refused_by_name) {
    calve_pq_element variant[] = {element("v", CALVE_PQ_OPTIONAL, 2, CALVE_PQ_ABSENT),
                                  element("metadata", CALVE_PQ_REQUIRED, 0, CALVE_PQ_ABSENT),
                                  element("value", CALVE_PQ_REQUIRED, 0, CALVE_PQ_ABSENT)};
    variant[1].type = variant[2].type = CALVE_PQ_BYTE_ARRAY;
    variant->logical = (calve_pq_logical){CALVE_PQ_LOGICAL_VARIANT, .specification_version = CALVE_PQ_ABSENT};
    assert_null(refusal_of(variant, 3));
    variant->logical.specification_version = 1;
    assert_null(refusal_of(variant, 3));
    variant->logical.specification_version = 2;
    assert_string_equal(refusal_of(variant, 3),
                        "column v is a variant in a later encoding than Calve can read");

    calve_pq_element instant = element("t", CALVE_PQ_OPTIONAL, 0, CALVE_PQ_ABSENT);
    instant.type = CALVE_PQ_INT64;
    instant.logical = (calve_pq_logical){CALVE_PQ_LOGICAL_TIMESTAMP, .unit = CALVE_PQ_NANOS};
    assert_null(refusal_of(&instant, 1));
    instant.logical.unit++;
    assert_string_equal(refusal_of(&instant, 1),
                        "column t is a time in an unknown unit, for which Iceberg has no type");
}

TEST(the_bounds_of_an_unknown_annotation_have_no_order) {
    const calve_pq_file *file = calve_pq_file_of(open_shared("parquet/unknown-logical-type.parquet", NULL));
    assert_int_equal(calve_pq_bounds_order(file, file->tree.leaves[0]), CALVE_PQ_TYPE_ORDER);
    assert_int_equal(calve_pq_bounds_order(file, file->tree.leaves[1]), CALVE_PQ_NO_ORDER);
}

enum { COUNTED_ROWS = 6000 };

/* n counts in twos, and tag is "a" or "b" in turn, or NULL in every tenth row. */
static void store_counted(const calve_props *properties) {
    CHECK_OK(calve_column_init(&rows, schema_of(FIELD(1, "n", "'long'") "," FIELD(2, "tag", "'string'")), E));
    for (int64_t i = 0; i < COUNTED_ROWS; i++) {
        calve_value row[] = {calve_value_integer(2 * i), calve_value_text(i % 10 == 0 ? NULL
                                                                          : i % 2     ? "b"
                                                                                      : "a")};
        CHECK_OK(calve_column_append_row(&rows, row, E));
    }
    store(properties, 100);
}

/* Damages the body of the first data page of a leaf. */
static void damage_first_page(size_t leaf) {
    const calve_pq_file *file = calve_pq_file_of(open_stored(NULL));
    calve_pq_pages pages = {0};
    calve_pq_raw_page page;
    CHECK_OK(calve_pq_pages_open(&pages, file, 0, file->tree.leaves[leaf], E));
    CHECK_OK(calve_pq_pages_next(&page, &pages, E));
    calve_pq_pages_free(&pages);
    stored.data[page.range.offset + page.range.size - 1] ^= 1;
}

TEST(a_page_without_a_wanted_row_is_never_opened) {
    store_counted(NULL);
    damage_first_page(1);
    static uint8_t mask[COUNTED_ROWS] = {[100] = 1};
    calve_column got = {0};
    CHECK_OK(read_rows(&got, open_stored(NULL), rows.type, mask, 1000, NULL));
    assert_int_equal(CALVE_VALUES(&got.children[0], int64_t)[0], 200);
    mask[99] = 1;
    CHECK_FAILS(read_rows(&got, open_stored(NULL), rows.type, mask, 1000, NULL), CALVE_CORRUPT, "column tag");
    calve_column_free(&got);
}

/* `stored` as a file that records what it is told to prefetch. */
typedef struct watched_file {
    calve_file base;
    calve_bitset announced;
} watched_file;

static calve_status watched_read(calve_file *file, void *to, uint64_t offset, size_t size, calve_error *err) {
    (void)file, (void)err;
    memcpy(to, stored.data + offset, size);
    return CALVE_OK;
}

static void watched_prefetch(calve_file *file, const calve_range *ranges, size_t count) {
    for (size_t i = 0; i < count; i++)
        calve_bitset_fill(&((watched_file *)file)->announced, ranges[i].offset, ranges[i].size, true);
}

static void watched_close(calve_file *file) {
    calve_bitset_free(&((watched_file *)file)->announced);
}

TEST(storage_hears_of_the_wanted_pages_alone) {
    static const calve_file_ops ops = {watched_read, watched_prefetch, watched_close};
    static watched_file watched;
    store_counted(NULL);
    watched.base = (calve_file){&ops, "f.parquet", stored.size};
    CHECK_OK(calve_bitset_init(&watched.announced, stored.size, false, E));
    calve_datafile *file = open_file(&watched.base, NULL);

    calve_bitset wanted = {0};
    calve_reader *reader;
    calve_column got = {0};
    const calve_type *projection = schema_of(FIELD(2, "tag", "'string'"));
    CHECK_OK(calve_bitset_init(&wanted, COUNTED_ROWS, false, E));
    calve_bitset_set(&wanted, 250);
    CHECK_OK(calve_column_init(&got, projection, E));
    CHECK_OK(calve_reader_open(&reader, file, projection, &wanted, NULL, E));
    CHECK_OK(calve_reader_read(&got, reader, 250, 1, NULL, E));

    const calve_pq_file *parquet = calve_pq_file_of(file);
    calve_pq_offset_index index;
    CHECK_OK(calve_pq_file_offset_index(&index, &arena, parquet, 0, parquet->tree.leaves[1], E));
    uint64_t size = (uint64_t)index.pages[2].compressed_page_size;
    uint64_t dictionary = (uint64_t)index.pages[0].offset -
                          calve_pq_chunk_range(&parquet->footer.row_groups[0].columns[1]).offset;
    assert_int_equal(calve_bitset_count_range(&watched.announced, (uint64_t)index.pages[2].offset, size),
                     size);
    assert_int_equal(calve_bitset_count(&watched.announced), size + dictionary);
    calve_reader_free(reader);
    calve_column_free(&got);
    calve_bitset_free(&wanted);
}

static const calve_expr_builder builder = {.arena = &arena};

static const calve_expr *column(const calve_type *schema, int32_t id) {
    const calve_expr *out;
    CHECK_OK(calve_expr_column(&out, &builder, calve_schema_find(schema, id, NULL), E));
    return out;
}

static const calve_expr *literal(const calve_type *type, calve_value value) {
    const calve_expr *out;
    CHECK_OK(calve_expr_literal(&out, &builder, type, &value, E));
    return out;
}

static const calve_expr *number(int64_t value) {
    return literal(calve_type_of(CALVE_LONG), calve_value_integer(value));
}

/* `right` is NULL for an operator of one argument. */
static const calve_expr *apply(calve_op op, const calve_expr *left, const calve_expr *right) {
    const calve_expr *out;
    CHECK_OK(calve_expr_apply(&out, &builder, op, (const calve_expr *[]){left, right}, right ? 2 : 1, E));
    return out;
}

static calve_status filter(uint8_t *mask, calve_datafile *file, const calve_type *schema,
                           const calve_expr *condition) {
    calve_row_filter *f;
    CALVE_TRY(calve_row_filter_open(&f, file, schema, condition, NULL, E));
    calve_status st = CALVE_OK;
    for (uint64_t first = 0; st == CALVE_OK && first < file->row_count; first += 777)
        st = calve_row_filter_apply(mask + first, f, first, CALVE_MIN(file->row_count - first, 777), E);
    calve_row_filter_free(f);
    return st;
}

static uint8_t *unpruned(calve_datafile *file, const calve_type *schema, const calve_expr *condition) {
    calve_bitset left = {0};
    uint8_t *mask = CALVE_ARENA_NEW(&arena, uint8_t, file->row_count);
    CHECK_OK(calve_bitset_init(&left, file->row_count, true, E));
    CHECK_OK(calve_datafile_prune(&left, file, schema, condition, E));
    calve_bitset_to_mask(mask, &left, 0, file->row_count);
    calve_bitset_free(&left);
    return mask;
}

static size_t unpruned_count(calve_datafile *file, const calve_type *schema, const calve_expr *condition) {
    return calve_mask_count(unpruned(file, schema, condition), file->row_count);
}

/* Tests a primitive column against one of its own values. */
static const calve_expr *random_test(uint64_t *seed) {
    const calve_column *values;
    size_t i;
    do values = &rows.children[i = test_random(seed) % rows.child_count];
    while (calve_type_is_nested(values->type));
    const calve_expr *name = column(rows.type, rows.type->fields[i].id);
    calve_op op = (calve_op)(CALVE_OP_EQ + test_random(seed) % (CALVE_OP_IS_NULL - CALVE_OP_EQ + 1));
    calve_value value = calve_column_get(values, test_random(seed) % rows.length);
    const calve_expr *test = apply(op, name, op == CALVE_OP_IS_NULL ? NULL : literal(values->type, value));
    return test_random(seed) % 4 ? test : apply(CALVE_OP_NOT, test, NULL);
}

static void check_conditions(calve_datafile *file, uint64_t *seed, size_t count) {
    for (size_t round = 0; round < count; round++) {
        const calve_expr *condition = random_test(seed);
        for (size_t more = round % 3; more; more--)
            condition =
                apply(test_random(seed) % 3 ? CALVE_OP_AND : CALVE_OP_OR, condition, random_test(seed));
        uint8_t *got = random_mask(rows.length, seed, round % 2 ? 300 : 3, round % 5 ? 2 : 300);
        uint8_t *expected = calve_arena_copy(&arena, got, rows.length);
        calve_evaluator *evaluator;
        CHECK_OK(calve_evaluator_new(&evaluator, condition, E));
        CHECK_OK(calve_evaluate_filter(expected, evaluator, &rows, E));
        calve_evaluator_free(evaluator);

        const uint8_t *left = unpruned(file, rows.type, condition);
        for (size_t row = 0; row < rows.length; row++) got[row] &= left[row];
        CHECK_OK(filter(got, file, rows.type, condition));
        assert_memory_equal(got, expected, rows.length);
    }
}

TEST(pruning_and_filtering_keep_the_rows_that_evaluation_keeps) {
    uint32_t excluded = RANDOM_KIND(CALVE_GEOMETRY) | RANDOM_KIND(CALVE_GEOGRAPHY);
    for (uint64_t round = 0; round < 4; round++) {
        uint64_t seed = round + 1;
        const calve_type *schema = random_schema_of_every_kind(&arena, &seed, excluded);
        calve_props blooms = {0};
        for (size_t i = 0; i < schema->field_count; i++) {
            const char *key = calve_arena_printf(&arena, "write.parquet.bloom-filter-enabled.column.%s",
                                                 schema->fields[i].name);
            CHECK_OK(calve_props_set(&blooms, &arena, key, "true", E));
        }
        CHECK_OK(calve_props_set(&blooms, &arena, "write.parquet.bloom-filter-max-bytes", "4096", E));
        random_rows(&rows, schema, &seed, 1500, round % 2 ? 0 : 12);
        store(&blooms, round < 2 ? 1 << 20 : 1000);
        check_conditions(open_stored(NULL), &seed, 80);
    }
}

TEST(others_statistics_never_lose_a_row) {
    static const char *const names[] = {"alltypes_tiny_pages",
                                        "int32_with_null_pages",
                                        "nan_in_stats",
                                        "binary_truncated_min_max",
                                        "fixed_length_decimal",
                                        "fixed_length_decimal_legacy",
                                        "data_index_bloom_encoding_stats",
                                        "datapage_v1-uncompressed-checksum",
                                        "floating_orders_nan_count",
                                        "int96_from_spark"};
    for (uint64_t i = 0, seed = 1; i < CALVE_COUNT(names); i++) {
        calve_datafile *file = open_shared(calve_arena_printf(&arena, "parquet/%s.parquet", names[i]), NULL);
        CHECK_OK(read_rows(&rows, file, file->schema, NULL, CALVE_BATCH_ROWS, NULL));
        check_conditions(file, &seed, 45);
    }
}

TEST(pruning_narrows_to_a_page_and_a_bloom_filter_to_nothing) {
    store_counted(NULL);
    const calve_expr *n = column(rows.type, 1);
    calve_datafile *file = open_stored(NULL);
    assert_int_equal(unpruned_count(file, rows.type, apply(CALVE_OP_EQ, n, number(501))), 100);
    assert_int_equal(unpruned_count(file, rows.type, apply(CALVE_OP_LT, n, number(0))), 0);
    assert_int_equal(unpruned_count(file, rows.type, apply(CALVE_OP_IS_NULL, n, NULL)), 0);

    calve_props bloom = {0};
    CHECK_OK(calve_props_set(&bloom, &arena, "write.parquet.bloom-filter-enabled.column.n", "true", E));
    store_counted(&bloom);
    file = open_stored(NULL);
    assert_int_equal(unpruned_count(file, rows.type, apply(CALVE_OP_EQ, n, number(501))), 0);
    assert_int_equal(unpruned_count(file, rows.type, apply(CALVE_OP_EQ, n, number(500))), 100);
}

TEST(javas_bloom_filter_rules_out_an_absent_string) {
    calve_datafile *file = open_shared("parquet/data_index_bloom_encoding_stats.parquet", NULL);
    const calve_expr *text = column(file->schema, 1);
    const calve_expr *absent = literal(text->type, calve_value_text("cat")),
                     *present = literal(text->type, calve_value_text("dog"));
    assert_int_equal(unpruned_count(file, file->schema, apply(CALVE_OP_EQ, text, absent)), 0);
    assert_int_equal(unpruned_count(file, file->schema, apply(CALVE_OP_EQ, text, present)), file->row_count);
}

TEST(an_absent_column_is_pruned_by_the_value_that_a_reader_gives_it) {
    store_two_rows();
    calve_datafile *file = open_stored(NULL);
    const calve_type *schema = schema_of(
        DEFAULTED(8, "n", "'long'", "4") "," FIELD(3, "s", STRUCT(DEFAULTED(9, "m", "'long'", "4"))));
    assert_int_equal(unpruned_count(file, schema, apply(CALVE_OP_EQ, column(schema, 8), number(4))), 2);
    assert_int_equal(unpruned_count(file, schema, apply(CALVE_OP_EQ, column(schema, 8), number(5))), 0);
    assert_int_equal(unpruned_count(file, schema, apply(CALVE_OP_IS_NULL, column(schema, 8), NULL)), 0);
    assert_int_equal(unpruned_count(file, schema, apply(CALVE_OP_IS_NULL, column(schema, 9), NULL)), 2);
}

TEST(a_dictionary_without_a_match_spares_its_pages) {
    store_counted(NULL);
    damage_first_page(1);
    const calve_expr *tag = column(rows.type, 2);
    uint8_t mask[COUNTED_ROWS];
    memset(mask, 1, sizeof mask);
    CHECK_OK(filter(mask, open_stored(NULL), rows.type,
                    apply(CALVE_OP_EQ, tag, literal(tag->type, calve_value_text("aa")))));
    assert_int_equal(calve_mask_count(mask, sizeof mask), 0);
    memset(mask, 1, sizeof mask);
    CHECK_FAILS(filter(mask, open_stored(NULL), rows.type, apply(CALVE_OP_IS_NULL, tag, NULL)), CALVE_CORRUPT,
                "f.parquet");
}

TEST(a_row_that_is_already_out_raises_no_error) {
    store_counted(NULL);
    calve_datafile *file = open_stored(NULL);
    const calve_expr *n = column(rows.type, 1);
    const calve_expr *divides = apply(CALVE_OP_EQ, apply(CALVE_OP_MODULO, number(8), n), number(0));
    uint8_t mask[COUNTED_ROWS];
    memset(mask, 1, sizeof mask);
    CHECK_FAILS(filter(mask, file, rows.type, divides), CALVE_INVALID, "zero");
    memset(mask, 1, sizeof mask);
    CHECK_OK(filter(mask, file, rows.type, apply(CALVE_OP_AND, apply(CALVE_OP_NE, n, number(0)), divides)));
    assert_int_equal(calve_mask_count(mask, sizeof mask), 3);
    memset(mask + 1, 1, sizeof mask - 1);
    CHECK_OK(filter(mask, file, rows.type, divides));
    assert_int_equal(calve_mask_count(mask, sizeof mask), 3);
}

TEST(a_read_fails_cleanly_whichever_allocation_fails) {
    store_two_rows();
    bool fired = true;
    for (unsigned long nth = 1; fired; nth++) {
        calve_file *file;
        calve_datafile *datafile;
        calve_column got = {0};
        CHECK_OK(calve_file_of_bytes(&file, "f.parquet", calve_buf_view(&stored), E));
        fault_arm("alloc", nth);
        calve_status st = calve_datafile_open(&datafile, file, CALVE_PARQUET, NULL, E);
        if (st == CALVE_OK) st = read_rows(&got, datafile, rows.type, NULL, 1, NULL);
        fired = fault_disarm();
        assert_int_equal(st, fired ? CALVE_NO_MEMORY : CALVE_OK);
        assert_true(fired || nth > 10);
        calve_datafile_close(datafile);
        calve_column_free(&got);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(a_masked_read_gives_the_rows_of_the_mask, clean_up),
        cmocka_unit_test_teardown(a_masked_read_of_others_files_agrees_with_a_plain_one, clean_up),
        cmocka_unit_test_teardown(columns_are_found_by_id_and_promoted, clean_up),
        cmocka_unit_test_teardown(a_default_fills_absent_fields_but_no_null, clean_up),
        cmocka_unit_test_teardown(a_partition_value_wins_over_the_file_and_the_default, clean_up),
        cmocka_unit_test_teardown(a_file_without_ids_goes_by_the_mapping_or_else_by_position, clean_up),
        cmocka_unit_test_teardown(a_shredded_variant_is_refused_by_name, clean_up),
        cmocka_unit_test_teardown(the_name_of_a_legacy_lists_group_decides_its_element, clean_up),
        cmocka_unit_test_teardown(a_later_variant_encoding_or_unit_of_time_is_refused_by_name, clean_up),
        cmocka_unit_test_teardown(the_bounds_of_an_unknown_annotation_have_no_order, clean_up),
        cmocka_unit_test_teardown(a_page_without_a_wanted_row_is_never_opened, clean_up),
        cmocka_unit_test_teardown(storage_hears_of_the_wanted_pages_alone, clean_up),
        cmocka_unit_test_teardown(pruning_and_filtering_keep_the_rows_that_evaluation_keeps, clean_up),
        cmocka_unit_test_teardown(others_statistics_never_lose_a_row, clean_up),
        cmocka_unit_test_teardown(pruning_narrows_to_a_page_and_a_bloom_filter_to_nothing, clean_up),
        cmocka_unit_test_teardown(javas_bloom_filter_rules_out_an_absent_string, clean_up),
        cmocka_unit_test_teardown(an_absent_column_is_pruned_by_the_value_that_a_reader_gives_it, clean_up),
        cmocka_unit_test_teardown(a_dictionary_without_a_match_spares_its_pages, clean_up),
        cmocka_unit_test_teardown(a_row_that_is_already_out_raises_no_error, clean_up),
        cmocka_unit_test_teardown(a_read_fails_cleanly_whichever_allocation_fails, clean_up),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
