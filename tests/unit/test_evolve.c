/* test_evolve.c: what each action of ALTER TABLE does to the metadata, and what it refuses. */
#include "support/check.h"
#include "support/versions.h"
#include "table/evolve.h"

#define NAME(...)                                                                                            \
    ((calve_column_name){(const char *[]){__VA_ARGS__}, CALVE_COUNT(((const char *[]){__VA_ARGS__}))})
#define ALTER(what, ...) alter(&(calve_alter){.kind = CALVE_ALTER_##what, __VA_ARGS__})

static calve_metadata *table;

static void apply(json_t *updates) {
    calve_metadata *next;
    CHECK_OK(calve_metadata_apply(&next, table, updates, 0, &test_error));
    json_decref(updates);
    calve_metadata_free(table);
    table = next;
}

static void start(const char *format_version) {
    calve_arena arena = {0};
    calve_table_definition definition = versions_definition(&arena, format_version);
    calve_metadata_free(table);
    CHECK_OK(calve_metadata_create(&table, &(calve_env){0}, &definition, "/t", &test_error));
    calve_arena_free(&arena);
}

static void append(const char *branch, int64_t id) {
    json_t *updates = json_array();
    versions_add_snapshot(updates, table, branch, id);
    apply(updates);
}

static calve_status alter(const calve_alter *action) {
    json_t *updates = json_array();
    calve_status st = calve_alter_plan(updates, table, action, &test_error);
    assert_true(st == CALVE_OK || json_array_size(updates) == 0);
    apply(updates);
    return st;
}

static calve_status set(const char *key, const char *value) {
    return ALTER(SET_PROPERTIES, .properties = {&(calve_prop){key, value}, 1});
}

static const char *property(const char *key) {
    return calve_props_get(&table->properties, key, "absent");
}

static const calve_field *field(int32_t id) {
    return calve_schema_find(table->schema->type, id, NULL);
}

TEST(columns_are_added_moved_renamed_and_dropped_at_any_depth_and_ids_never_return) {
    start("2");
    const calve_type *text = calve_type_of(CALVE_STRING);
    CHECK_OK(ALTER(ADD_COLUMN, .column = NAME("tags", "colour"), .type = text, .place = CALVE_PLACE_FIRST,
                   .doc = "hue"));
    assert_int_equal(field(9)->type->fields[0].id, 14);
    assert_string_equal(field(14)->doc, "hue");
    CHECK_OK(ALTER(DROP_COLUMN, .column = NAME("TAGS", "element", "colour")));
    assert_int_equal(table->schema->id, 0);
    CHECK_OK(ALTER(ADD_COLUMN, .column = NAME("copy"), .type = field(4)->type, .place = CALVE_PLACE_AFTER,
                   .after = "id"));
    assert_int_equal(table->schema->type->fields[1].id, 15);
    assert_string_equal(field(17)->name, "y");
    assert_int_equal(table->schema->id, 2);
    CHECK_OK(ALTER(MOVE_COLUMN, .column = NAME("at", "x"), .place = CALVE_PLACE_AFTER, .after = "y"));
    CHECK_OK(ALTER(RENAME_COLUMN, .column = NAME("at", "x"), .name = "X"));
    assert_string_equal(field(4)->type->fields[1].name, "X");

    CHECK_OK(ALTER(ADD_COLUMN, .column = NAME("name"), .type = text, .if_absent = true));
    CHECK_OK(ALTER(DROP_COLUMN, .column = NAME("nothing"), .if_exists = true));
    assert_int_equal(table->schema_count, 5);
    CHECK_FAILS(ALTER(ADD_COLUMN, .column = NAME("NAME"), .type = text), CALVE_EXISTS, "name already");
    CHECK_FAILS(ALTER(RENAME_COLUMN, .column = NAME("ts"), .name = "id"), CALVE_EXISTS, "id already");
    CHECK_FAILS(ALTER(DROP_COLUMN, .column = NAME("nane")), CALVE_NOT_FOUND, "did you mean name");
    CHECK_FAILS(ALTER(ADD_COLUMN, .column = NAME("id", "a"), .type = text), CALVE_INVALID, "not a struct");
    CHECK_FAILS(ALTER(ADD_COLUMN, .column = NAME("scores", "key", "a"), .type = text), CALVE_INVALID,
                "keys of a map");
    CHECK_FAILS(ALTER(DROP_COLUMN, .column = NAME("scores", "value")), CALVE_INVALID,
                "not a field of a struct");
    CHECK_FAILS(ALTER(DROP_COLUMN, .column = NAME("tags", "label")), CALVE_INVALID, "the only field");
    CHECK_FAILS(ALTER(MOVE_COLUMN, .column = NAME("id"), .place = CALVE_PLACE_AFTER, .after = "id"),
                CALVE_NOT_FOUND, "not another field");
}

TEST(types_only_widen_and_not_null_needs_proof) {
    start("2");
    append("main", 1);
    calve_type wider = {CALVE_DECIMAL, 20, 2}, rescaled = {CALVE_DECIMAL, 30, 3};
    CHECK_OK(ALTER(COLUMN_TYPE, .column = NAME("id"), .type = calve_type_of(CALVE_LONG)));
    CHECK_OK(ALTER(COLUMN_TYPE, .column = NAME("scores", "value"), .type = &wider));
    assert_int_equal(field(1)->type->kind, CALVE_LONG);
    assert_int_equal(field(12)->type->precision, 20);
    CHECK_FAILS(ALTER(COLUMN_TYPE, .column = NAME("id"), .type = calve_type_of(CALVE_INT)), CALVE_INVALID,
                "long to int");
    CHECK_FAILS(ALTER(COLUMN_TYPE, .column = NAME("scores", "value"), .type = &rescaled), CALVE_INVALID,
                "cannot change");
    CHECK_FAILS(ALTER(COLUMN_TYPE, .column = NAME("scores", "key", "k"), .type = calve_type_of(CALVE_LONG)),
                CALVE_INVALID, "keys of a map");
    CHECK_FAILS(ALTER(COLUMN_REQUIRED, .column = NAME("name"), .required = true), CALVE_INVALID,
                "may hold NULL");
    CHECK_OK(ALTER(COLUMN_REQUIRED, .column = NAME("name"), .required = true, .no_nulls = true));
    CHECK_OK(ALTER(COLUMN_REQUIRED, .column = NAME("id")));
    assert_true(field(2)->required && !field(1)->required);
}

TEST(defaults_and_new_types_wait_for_v3_and_the_initial_default_never_changes) {
    start("2");
    const calve_type *number = calve_type_of(CALVE_INT);
    calve_value seven = calve_value_integer(7), eight = calve_value_integer(8);
    CHECK_FAILS(ALTER(ADD_COLUMN, .column = NAME("n"), .type = number, .required = true), CALVE_INVALID,
                "without a default");
    CHECK_FAILS(ALTER(ADD_COLUMN, .column = NAME("n"), .type = number, .value = &seven), CALVE_INVALID,
                "'format-version'='3'");
    CHECK_FAILS(ALTER(ADD_COLUMN, .column = NAME("at", "v"), .type = calve_type_of(CALVE_VARIANT)),
                CALVE_INVALID, "'format-version'='3'");
    CHECK_OK(set("format-version", "3"));
    assert_string_equal(property("format-version"), "absent");
    CHECK_OK(ALTER(ADD_COLUMN, .column = NAME("n"), .type = number, .required = true, .value = &seven));
    CHECK_OK(ALTER(ADD_COLUMN, .column = NAME("v"), .type = calve_type_of(CALVE_VARIANT)));
    CHECK_OK(ALTER(COLUMN_DEFAULT, .column = NAME("n"), .type = number, .value = &eight));
    assert_int_equal(field(14)->initial_default->integer, 7);
    assert_int_equal(field(14)->write_default->integer, 8);
    CHECK_FAILS(ALTER(COLUMN_DEFAULT, .column = NAME("name"), .type = number, .value = &eight), CALVE_INVALID,
                "its default is int");
}

TEST(a_column_in_use_cannot_be_dropped) {
    start("2");
    CHECK_FAILS(ALTER(SET_IDENTIFIER_FIELDS, .columns = &NAME("name"), .count = 1), CALVE_INVALID,
                "NOT NULL");
    CHECK_OK(ALTER(SET_IDENTIFIER_FIELDS, .columns = &NAME("id"), .count = 1));
    CHECK_OK(ALTER(ADD_PARTITION_FIELD, .term = {NAME("at", "x")}));
    CHECK_OK(ALTER(SORT_ORDER, .terms = &(calve_term){NAME("ts"), .descending = true}, .count = 1));
    assert_true(table->sort_order->id == 1 && table->sort_order->fields[0].descending);
    CHECK_FAILS(ALTER(DROP_COLUMN, .column = NAME("id")), CALVE_INVALID, "identifier");
    CHECK_FAILS(ALTER(COLUMN_REQUIRED, .column = NAME("id")), CALVE_INVALID, "identifier");
    CHECK_FAILS(ALTER(DROP_COLUMN, .column = NAME("at")), CALVE_INVALID, "partition field at.x");
    CHECK_FAILS(ALTER(DROP_COLUMN, .column = NAME("ts")), CALVE_INVALID, "sort order");
    CHECK_OK(ALTER(DROP_IDENTIFIER_FIELDS, .columns = &NAME("id"), .count = 1));
    CHECK_OK(ALTER(DROP_PARTITION_FIELD, .old_term = {NAME("at", "x")}));
    CHECK_OK(ALTER(SORT_ORDER, .count = 0));
    CHECK_OK(ALTER(DROP_COLUMN, .column = NAME("id")));
    CHECK_OK(ALTER(DROP_COLUMN, .column = NAME("at")));
    CHECK_OK(ALTER(DROP_COLUMN, .column = NAME("ts")));
    assert_int_equal(calve_metadata_spec(table, 1)->type->fields[0].type->kind, CALVE_FLOAT);
}

TEST(partition_fields_get_their_old_ids_back) {
    start("2");
    calve_term day = {NAME("ts"), {CALVE_DAY}}, hour = {NAME("ts"), {CALVE_HOUR}};
    CHECK_OK(ALTER(ADD_PARTITION_FIELD, .term = day));
    CHECK_FAILS(ALTER(ADD_PARTITION_FIELD, .term = day, .name = "again"), CALVE_EXISTS, "by ts_day");
    CHECK_FAILS(ALTER(ADD_PARTITION_FIELD, .term = hour, .name = "id"), CALVE_INVALID, "both a column");
    CHECK_FAILS(ALTER(ADD_PARTITION_FIELD, .term = {NAME("tags", "label")}), CALVE_INVALID, "inside a list");
    CHECK_FAILS(ALTER(ADD_PARTITION_FIELD, .term = {NAME("id"), {CALVE_BUCKET, 0}}), CALVE_INVALID,
                "positive");
    CHECK_FAILS(ALTER(DROP_PARTITION_FIELD, .old_term = hour), CALVE_NOT_FOUND, "it has ts_day");
    CHECK_OK(ALTER(REPLACE_PARTITION_FIELD, .old_term = {NAME("ts_day")}, .term = hour));
    assert_true(table->spec->id == 2 && table->spec->field_count == 1 && table->spec->fields[0].id == 1001);
    CHECK_OK(ALTER(REPLACE_PARTITION_FIELD, .old_term = hour, .term = day));
    assert_true(table->spec->id == 1 && table->spec->fields[0].id == 1000);
    CHECK_OK(ALTER(REPLACE_PARTITION_FIELD, .old_term = day, .term = day, .name = "daily"));
    assert_true(table->spec->id == 3 && table->spec->fields[0].id == 1000);
    assert_string_equal(table->spec->fields[0].name, "daily");
}

TEST(v1_keeps_a_dropped_partition_field_as_void) {
    start("1");
    CHECK_OK(ALTER(ADD_PARTITION_FIELD, .term = {NAME("name")}));
    CHECK_OK(ALTER(DROP_PARTITION_FIELD, .old_term = {NAME("name")}));
    assert_true(table->spec->unpartitioned && table->spec->field_count == 1);
    CHECK_OK(ALTER(ADD_PARTITION_FIELD, .term = {NAME("name")}));
    assert_string_equal(table->spec->fields[0].name, "name_1000");
    assert_string_equal(table->spec->fields[0].transform_text, "void");
    assert_int_equal(table->spec->fields[1].id, 1001);
}

TEST(the_name_mapping_and_column_properties_follow_their_columns) {
    start("2");
    CHECK_OK(set("schema.name-mapping.default",
                 "[{\"field-id\":2,\"names\":[\"name\"]},{\"field-id\":4,\"names\":[\"at\"]}]"));
    CHECK_OK(set("write.metadata.metrics.column.at.x", "none"));
    CHECK_OK(set("write.parquet.bloom-filter-enabled.column.ts", "true"));
    CHECK_OK(ALTER(RENAME_COLUMN, .column = NAME("at"), .name = "place"));
    CHECK_OK(ALTER(RENAME_COLUMN, .column = NAME("name"), .name = "title"));
    CHECK_OK(ALTER(ADD_COLUMN, .column = NAME("name"), .type = calve_type_of(CALVE_INT)));
    CHECK_OK(ALTER(ADD_COLUMN, .column = NAME("place", "z"), .type = calve_type_of(CALVE_INT)));
    CHECK_OK(ALTER(DROP_COLUMN, .column = NAME("ts")));
    assert_int_equal(calve_mapping_child(table->mapping, "at")->id, 4);
    assert_int_equal(calve_mapping_child(table->mapping, "title")->id, 2);
    assert_int_equal(calve_mapping_child(table->mapping, "name")->id, 14);
    assert_int_equal(calve_mapping_child(calve_mapping_child(table->mapping, "place"), "z")->id, 15);
    assert_string_equal(property("write.metadata.metrics.column.place.x"), "none");
    assert_string_equal(property("write.metadata.metrics.column.at.x"), "absent");
    assert_string_equal(property("write.parquet.bloom-filter-enabled.column.ts"), "absent");
}

TEST(a_property_that_would_break_later_writes_is_refused) {
    start("2");
    CHECK_FAILS(set("write.delete.mode", "merge"), CALVE_INVALID, "copy-on-write, merge-on-read");
    CHECK_FAILS(set("commit.retry.num-retries", "-1"), CALVE_INVALID, "commit.retry.num-retries");
    CHECK_FAILS(set("write.metadata.metrics.default", "truncate(0)"), CALVE_INVALID, "truncate(N)");
    CHECK_FAILS(set("write.metadata.metrics.column.nane", "full"), CALVE_NOT_FOUND, "nane");
    CHECK_FAILS(set("schema.name-mapping.default", "{"), CALVE_INVALID, "name-mapping");
    CHECK_FAILS(set("uuid", "x"), CALVE_INVALID, "reserved");
    CHECK_FAILS(set("format-version", "4"), CALVE_UNSUPPORTED, "v4");
    CHECK_OK(set("write.delete.mode", "MERGE-ON-READ"));
    CHECK_OK(set("owner", "\"quoted\"\n"));
    assert_string_equal(property("owner"), "\"quoted\"\n");
    CHECK_OK(ALTER(UNSET_PROPERTIES, .properties = {(calve_prop[]){{"owner"}, {"never set"}}, 2}));
    assert_string_equal(property("owner"), "absent");
}

TEST(refs_move_only_where_no_change_is_lost_unless_told_to) {
    start("2");
    CHECK_FAILS(ALTER(CREATE_REF, .ref = {"b", CALVE_NO_SNAPSHOT}), CALVE_INVALID, "needs a snapshot");
    append("main", 1);
    CHECK_OK(ALTER(CREATE_REF, .ref = {"b", CALVE_NO_SNAPSHOT}));
    CHECK_OK(ALTER(CREATE_REF, .ref = {"t", 1, true, .max_ref_age_ms = 5}));
    CHECK_FAILS(ALTER(CREATE_REF, .ref = {"b", 1}), CALVE_EXISTS, "branch b");
    CHECK_FAILS(ALTER(CREATE_REF, .ref = {"u", 1, true, .min_snapshots_to_keep = 2}), CALVE_INVALID,
                "only a branch");
    CHECK_FAILS(ALTER(CREATE_REF, .ref = {"u", 9}), CALVE_NOT_FOUND, "no snapshot 9");
    append("b", 2);
    CHECK_OK(ALTER(REPLACE_REF, .ref = {"t", 2, true}));
    assert_true(calve_metadata_ref(table, "t")->max_ref_age_ms == 5 &&
                calve_metadata_head(table, "t")->id == 2);
    CHECK_FAILS(ALTER(ROLLBACK, .ref.snapshot_id = 2), CALVE_INVALID, "not an ancestor");
    CHECK_OK(ALTER(FAST_FORWARD, .ref.name = "main", .name = "b"));
    assert_int_equal(table->current->id, 2);
    append("main", 3);
    CHECK_FAILS(ALTER(FAST_FORWARD, .ref.name = "main", .name = "b"), CALVE_INVALID, "would be lost");
    CHECK_OK(ALTER(ROLLBACK_TO_TIME, .timestamp_ms = 3000));
    assert_int_equal(table->current->id, 2);
    CHECK_OK(ALTER(ROLLBACK, .ref.snapshot_id = 1));
    assert_int_equal(table->current->id, 1);
    CHECK_OK(ALTER(SET_CURRENT_SNAPSHOT, .ref.snapshot_id = 3));
    assert_int_equal(table->current->id, 3);
    CHECK_FAILS(ALTER(DROP_REF, .ref.name = "main"), CALVE_INVALID, "cannot be dropped");
    CHECK_FAILS(ALTER(DROP_REF, .ref.name = "t"), CALVE_INVALID, "is a tag");
    CHECK_OK(ALTER(DROP_REF, .ref.name = "b"));
    assert_null(calve_metadata_ref(table, "b"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(columns_are_added_moved_renamed_and_dropped_at_any_depth_and_ids_never_return),
        cmocka_unit_test(types_only_widen_and_not_null_needs_proof),
        cmocka_unit_test(defaults_and_new_types_wait_for_v3_and_the_initial_default_never_changes),
        cmocka_unit_test(a_column_in_use_cannot_be_dropped),
        cmocka_unit_test(partition_fields_get_their_old_ids_back),
        cmocka_unit_test(v1_keeps_a_dropped_partition_field_as_void),
        cmocka_unit_test(the_name_mapping_and_column_properties_follow_their_columns),
        cmocka_unit_test(a_property_that_would_break_later_writes_is_refused),
        cmocka_unit_test(refs_move_only_where_no_change_is_lost_unless_told_to),
    };
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    calve_metadata_free(table);
    return failed;
}
