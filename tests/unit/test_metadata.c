/* test_metadata.c: reading metadata files that others wrote, and applying updates. */
#include "support/check.h"
#include "support/faults.h"
#include "support/versions.h"
#include "table/json.h"
#include "table/view.h"

static int64_t epoch(void *self) {
    (void)self;
    return 0;
}
static const calve_env env = {.now_ms = epoch};

static calve_metadata *new_table(const char *format_version) {
    calve_arena arena = {0};
    calve_table_definition definition = versions_definition(&arena, format_version);
    calve_metadata *m;
    CHECK_OK(calve_metadata_create(&m, &env, &definition, "/w/t/", &test_error));
    calve_arena_free(&arena);
    return m;
}

/* Takes `updates`, and replaces `*m` if they apply. */
static calve_status apply(calve_metadata **m, json_t *updates, int64_t now_ms) {
    calve_metadata *next;
    json_t *before = json_deep_copy((*m)->json);
    calve_status st = calve_metadata_apply(&next, *m, updates, now_ms, &test_error);
    assert_true(json_equal(before, (*m)->json));
    json_decref(before);
    json_decref(updates);
    if (st != CALVE_OK) return st;
    calve_metadata_free(*m);
    *m = next;
    return st;
}

static void append(calve_metadata **m, const char *branch, int64_t id) {
    json_t *updates = json_array();
    versions_add_snapshot(updates, *m, branch, id);
    CHECK_OK(apply(m, updates, id * 1000));
}

static void assert_member(const json_t *object, const char *key, const char *listed) {
    json_t *wanted = versions_json(listed);
    assert_true(json_equal(json_object_get(object, key), json_array_get(wanted, 0)));
    json_decref(wanted);
}

typedef struct tally {
    calve_io *io;
    size_t by_version[4], gzipped, refused;
} tally;

static calve_status read_foreign_file(void *context, const calve_listed *entry, calve_error *err) {
    (void)err;
    tally *t = context;
    const char *end = strstr(entry->path, ".metadata.json");
    if (!end || strcmp(end, ".metadata.json") != 0) return CALVE_OK;
    calve_metadata *m;
    calve_status st = calve_metadata_load(&m, t->io, entry->path, &test_error);
    bool huge_id = strstr(entry->path, "equality_delete_extra_column") && strstr(entry->path, "/vfinal.");
    if (huge_id || strstr(entry->path, "timestamptz_ns")) {
        CHECK_FAILS(st, CALVE_CORRUPT,
                    huge_id ? "does not fit in 64 signed bits" : "\"next-row-id\" is missing");
        assert_non_null(strstr(test_error.message, entry->path));
        t->refused++;
        return CALVE_OK;
    }
    CHECK_OK(st);
    t->by_version[m->format_version]++;
    t->gzipped += strstr(entry->path, ".gz.") != NULL;
    assert_int_equal(m->snapshot_count, json_array_size(json_object_get(m->json, "snapshots")));
    bool odd_mapping =
        strstr(entry->path, "/mydb/t1/metadata/v1.") || strstr(entry->path, "/mydb/t1/metadata/v2.");
    assert_int_equal(m->mapping_problem != NULL, odd_mapping);
    assert_ptr_equal(m->current, calve_metadata_head(m, "main"));

    json_t *snapshots = json_incref(json_object_get(m->json, "snapshots"));
    CHECK_OK(apply(&m, versions_json("[{'action':'upgrade-format-version','format-version':3}]"), 0));
    assert_ptr_equal(json_object_get(m->json, "snapshots"), snapshots);
    append(&m, "main", 42);
    assert_int_equal(m->current->id, 42);
    json_decref(snapshots);
    calve_metadata_free(m);
    return CALVE_OK;
}

TEST(every_foreign_file_loads_and_takes_a_commit_or_is_refused_for_its_known_fault) {
    const char *data = test_data("");
    tally t = {0};
    calve_error err;
    CHECK_OK(calve_io_new(&t.io, &env, NULL, &test_error));
    assert_int_equal(calve_io_list(t.io, data, true, read_foreign_file, &t, &err), CALVE_OK);
    assert_true(t.by_version[1] && t.by_version[2] && t.by_version[3] && t.gzipped);
    assert_int_equal(t.refused, 2);
    calve_io_free(t.io);
}

TEST(snapshot_ids_keep_all_64_bits) {
    const char *path = test_data("histories/t/seed_before/metadata/v6.metadata.json");
    calve_io *io;
    calve_metadata *m;
    CHECK_OK(calve_io_new(&io, &env, NULL, &test_error));
    CHECK_OK(calve_metadata_load(&m, io, path, &test_error));
    assert_non_null(calve_metadata_snapshot(m, INT64_C(1422868203894446293)));
    assert_null(calve_metadata_snapshot(m, INT64_C(1422868203894446292)));
    assert_string_equal(m->location, "t/seed_before");
    assert_int_equal(m->metadata_log_count, 5);
    assert_true(calve_metadata_is_ancestor(m, m->snapshots[0].id, m->current));
    assert_false(calve_metadata_is_ancestor(m, m->current->id, &m->snapshots[0]));
    calve_metadata_free(m);
    calve_io_free(io);
}

TEST(a_broken_or_unsupported_file_is_refused_with_its_cause) {
    static const struct {
        const char *change;
        calve_status status;
        const char *message;
    } cases[] = {
        {"{'format-version':4}", CALVE_UNSUPPORTED, "format v4"},
        {"{'encryption-keys':[{'key-id':'k'}]}", CALVE_UNSUPPORTED, "encrypted"},
        {"{'current-snapshot-id':1.0}", CALVE_CORRUPT, "not a whole number"},
        {"{'current-snapshot-id':9}", CALVE_CORRUPT, "current snapshot, 9"},
        {"{'current-snapshot-id':-1}", CALVE_CORRUPT, "main is at 1"},
        {"{'current-schema-id':3}", CALVE_CORRUPT, "current schema, 3"},
        {"{'default-spec-id':3}", CALVE_CORRUPT, "default spec, 3"},
        {"{'last-sequence-number':0}", CALVE_CORRUPT, "sequence number, 1"},
        {"{'location':null}", CALVE_CORRUPT, "\"location\" is missing"},
        {"{'location':'/a\\u0000b'}", CALVE_CORRUPT, "NUL"},
        {"{'properties':{'a':1}}", CALVE_CORRUPT, "\"a\" is not a string"},
        {"{'refs':{'b':{'snapshot-id':5,'type':'tag'}}}", CALVE_CORRUPT, "ref b"},
        {"{'snapshots':[{'snapshot-id':1,'parent-snapshot-id':2,'timestamp-ms':1,'manifest-list':'a'},"
         "{'snapshot-id':2,'parent-snapshot-id':1,'timestamp-ms':1,'manifest-list':'a'}]}",
         CALVE_CORRUPT, "its own ancestor"},
    };
    calve_metadata *m = new_table("2"), *broken;
    append(&m, "main", 1);
    for (size_t i = 0; i < CALVE_COUNT(cases); i++) {
        json_t *json = calve_json_copy(m->json);
        assert_int_equal(json_object_update_new(json, versions_json(cases[i].change)), 0);
        CHECK_FAILS(calve_metadata_parse(&broken, json, "v9.json", &test_error), cases[i].status,
                    cases[i].message);
        assert_non_null(strstr(test_error.message, "v9.json"));
        json_decref(json);
    }
    calve_metadata_free(m);
}

TEST(the_barest_v1_file_keeps_its_twins_and_unknown_fields_until_an_upgrade_drops_the_twins) {
    json_t *json = versions_json(
        "{'format-version':1,'location':'/t','last-updated-ms':1,'last-column-id':1,'x-vendor':{'a':[1]},"
        "'schema':{'type':'struct','fields':[{'id':1,'name':'a','required':true,'type':'long'}]},"
        "'partition-spec':[{'name':'a','transform':'identity','source-id':1}],'current-snapshot-id':5,"
        "'snapshots':[{'snapshot-id':5,'timestamp-ms':1,'manifests':['m.avro'],'x-note':'kept'}]}");
    calve_metadata *m;
    CHECK_OK(calve_metadata_parse(&m, json, NULL, &test_error));
    json_decref(json);
    assert_int_equal(m->spec->fields[0].id, 1000);
    assert_int_equal(m->spec->type->fields[0].type->kind, CALVE_LONG);
    assert_string_equal(m->current->manifests[0], "m.avro");

    json_t *updates = json_array();
    calve_partition_field fields[] = {m->spec->fields[0], {.source_id = 1, .transform = {CALVE_BUCKET, 4}}};
    CHECK_OK(calve_update_spec(updates, m, fields, 2, &test_error));
    CHECK_OK(apply(&m, updates, 2));
    assert_member(m->json, "partition-spec",
                  "[[{'name':'a','transform':'identity','source-id':1,'field-id':1000},"
                  "{'name':'a_bucket_4','transform':'bucket[4]','source-id':1,'field-id':1001}]]");
    assert_null(json_object_get(m->json, "last-sequence-number"));

    CHECK_OK(apply(&m, versions_json("[{'action':'upgrade-format-version','format-version':2}]"), 3));
    append(&m, "main", 6);
    assert_null(json_object_get(m->json, "schema"));
    assert_null(json_object_get(m->json, "partition-spec"));
    assert_member(m->json, "last-partition-id", "[1001]");
    assert_member(m->json, "x-vendor", "[{'a':[1]}]");
    assert_member(json_array_get(json_object_get(m->json, "snapshots"), 0), "x-note", "['kept']");
    CHECK_FAILS(apply(&m, versions_json("[{'action':'upgrade-format-version','format-version':1}]"), 4),
                CALVE_INVALID, "cannot go back");
    calve_metadata_free(m);
}

TEST(a_commit_on_another_branch_makes_sequence_numbers_and_row_ids_stale) {
    calve_metadata *m = new_table("3");
    json_t *late = json_array();
    versions_add_snapshot(late, m, "main", 2);
    append(&m, "side", 1);
    assert_null(m->current);
    assert_int_equal(m->next_row_id, 10);
    CHECK_FAILS(apply(&m, json_incref(late), 0), CALVE_CONFLICT, "sequence number 1");
    CHECK_OK(calve_json_put(json_object_get(json_array_get(late, 0), "snapshot"), "sequence-number",
                            &test_error, "i", 2));
    CHECK_FAILS(apply(&m, late, 0), CALVE_CONFLICT, "row ids from 0");
    calve_metadata_free(m);
}

TEST(time_travel_follows_the_log_through_a_rollback_and_never_crosses_an_expired_gap) {
    calve_metadata *m = new_table("2");
    for (int id = 1; id <= 3; id++) append(&m, "main", id);
    CHECK_OK(calve_json_put(m->json, "statistics", &test_error, "[{s:i,s:s}]", "snapshot-id", 2,
                            "statistics-path", "two"));
    CHECK_OK(calve_json_put(m->json, "partition-statistics", &test_error, "[{s:i,s:s}]", "snapshot-id", 3,
                            "statistics-path", "three"));
    CHECK_OK(apply(
        &m,
        versions_json("[{'action':'set-snapshot-ref','ref-name':'main','type':'branch','snapshot-id':1}]"),
        5000));
    assert_int_equal(m->statistics_count, 2);
    assert_null(calve_metadata_snapshot_at(m, 999));
    assert_int_equal(calve_metadata_snapshot_at(m, 2000)->id, 2);
    assert_int_equal(calve_metadata_snapshot_at(m, 4999)->id, 3);
    assert_int_equal(calve_metadata_snapshot_at(m, 5000)->id, 1);

    CHECK_FAILS(apply(&m, versions_json("[{'action':'remove-snapshots','snapshot-ids':[1]}]"), 0),
                CALVE_INVALID, "ref main");
    CHECK_OK(apply(&m, versions_json("[{'action':'remove-snapshots','snapshot-ids':[2]}]"), 0));
    assert_null(calve_metadata_snapshot_at(m, 2500));
    assert_int_equal(m->statistics_count, 1);
    assert_string_equal(m->statistics[0].path, "three");

    append(&m, "main", 4); /* by a writer whose clock is behind */
    assert_member(m->json, "snapshot-log",
                  "[[{'timestamp-ms':3000,'snapshot-id':3},{'timestamp-ms':5000,'snapshot-id':1},"
                  "{'timestamp-ms':5000,'snapshot-id':4}]]");
    calve_metadata_free(m);
}

TEST(one_list_adds_many_snapshots_and_logs_only_the_last_and_another_expires_them) {
    enum { COUNT = 5000 };
    calve_metadata *m = new_table("1");
    json_t *updates = json_array();
    int64_t ids[COUNT];
    for (int i = 0; i < COUNT; i++) versions_add_snapshot(updates, m, "main", ids[i] = i + 1);
    CHECK_OK(apply(&m, updates, 0));
    assert_int_equal(m->snapshot_count, COUNT);
    assert_int_equal(m->snapshot_log_count, 1);
    CHECK_OK(calve_update_remove_snapshots(updates = json_array(), ids, COUNT - 1, &test_error));
    CHECK_OK(apply(&m, updates, 0));
    assert_int_equal(m->snapshot_count, 1);
    assert_int_equal(m->current->id, COUNT);
    calve_metadata_free(m);
}

TEST(a_new_table_has_javas_defaults_and_refuses_what_java_would) {
    calve_arena arena = {0};
    calve_table_definition definition = versions_definition(&arena, "2");
    calve_partition_field fields[] = {{.source_id = 1, .transform = {CALVE_BUCKET, 8}},
                                      {.source_id = 3, .transform = {CALVE_DAY}},
                                      {.source_id = 3, .transform = {CALVE_HOUR}}};
    definition.spec = (calve_spec){.fields = fields, .field_count = 2};
    calve_metadata *m;
    CHECK_OK(calve_metadata_create(&m, &env, &definition, "/w/t/", &test_error));
    assert_member(m->json, "location", "['/w/t']");
    assert_member(m->json, "properties", "[{'write.parquet.compression-codec':'zstd'}]");
    assert_member(m->json, "last-column-id", "[13]");
    assert_member(m->json, "last-partition-id", "[1001]");
    assert_string_equal(m->spec->fields[0].name, "id_bucket");
    calve_metadata_free(m);

    definition.spec.field_count = 3;
    CHECK_FAILS(calve_metadata_create(&m, &env, &definition, "/t", &test_error), CALVE_INVALID,
                "same time twice");
    definition.spec.field_count = 1;
    fields[0].transform = (calve_transform){CALVE_DAY};
    CHECK_FAILS(calve_metadata_create(&m, &env, &definition, "/t", &test_error), CALVE_INVALID,
                "by day of id");
    definition.spec.field_count = 0;
    CHECK_OK(calve_props_set(&definition.properties, &arena, "note", "\xFF", &test_error));
    CHECK_FAILS(calve_metadata_create(&m, &env, &definition, "/t", &test_error), CALVE_INVALID, "UTF-8");
    calve_arena_free(&arena);
}

TEST(a_malformed_name_mapping_stops_reads_until_it_is_mended) {
    calve_metadata *m = new_table("2");
    CHECK_OK(apply(
        &m, versions_json("[{'action':'set-properties','updates':{'schema.name-mapping.default':'{}'}}]"),
        0));
    calve_datafile *file;
    calve_view view = {.env = &env, .metadata = m};
    CHECK_FAILS(calve_view_open(&file, &m->arena, &view, &(calve_entry){.path = "a.parquet"}, m->schema->type,
                                &test_error),
                CALVE_CORRUPT, "schema.name-mapping.default");
    CHECK_OK(apply(
        &m, versions_json("[{'action':'set-properties','updates':{'schema.name-mapping.default':'[]'}}]"),
        0));
    assert_true(m->mapping && !m->mapping_problem);
    calve_metadata_free(m);
}

TEST(applying_fails_cleanly_whichever_allocation_fails) {
    calve_metadata *m = new_table("3"), *next;
    json_t *updates = json_array();
    versions_add_snapshot(updates, m, "main", 1);
    unsigned nth = 0;
    for (bool fired = true; fired; calve_metadata_free(next)) {
        fault_arm("alloc", ++nth);
        calve_status st = calve_metadata_apply(&next, m, updates, 0, &test_error);
        fired = fault_disarm();
        assert_int_equal(st, fired ? CALVE_NO_MEMORY : CALVE_OK);
    }
    assert_true(nth > 1);
    json_decref(updates);
    calve_metadata_free(m);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_foreign_file_loads_and_takes_a_commit_or_is_refused_for_its_known_fault),
        cmocka_unit_test(snapshot_ids_keep_all_64_bits),
        cmocka_unit_test(a_broken_or_unsupported_file_is_refused_with_its_cause),
        cmocka_unit_test(
            the_barest_v1_file_keeps_its_twins_and_unknown_fields_until_an_upgrade_drops_the_twins),
        cmocka_unit_test(a_commit_on_another_branch_makes_sequence_numbers_and_row_ids_stale),
        cmocka_unit_test(time_travel_follows_the_log_through_a_rollback_and_never_crosses_an_expired_gap),
        cmocka_unit_test(one_list_adds_many_snapshots_and_logs_only_the_last_and_another_expires_them),
        cmocka_unit_test(a_new_table_has_javas_defaults_and_refuses_what_java_would),
        cmocka_unit_test(a_malformed_name_mapping_stops_reads_until_it_is_mended),
        cmocka_unit_test(applying_fails_cleanly_whichever_allocation_fails),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
