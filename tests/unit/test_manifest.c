/* Manifests, manifest lists and the view over them. tests/formats/test_avro.py has other readers check ours.
 */
#include <math.h>
#include <unistd.h>

#include "support/check.h"
#include "support/faults.h"
#include "support/writing.h"
#include "table/view.h"

static calve_arena arena;
static calve_io *io;
static unsigned warnings;

static void count_warning(void *self, const char *message) {
    (void)self, (void)message;
    warnings++;
}
static calve_env env = {.warn = count_warning};

static void free_metadata(void *metadata) {
    calve_metadata_free(metadata);
}
static void free_cache(void *cache) {
    calve_cache_free(cache);
}

static calve_view view_of(calve_metadata *metadata) {
    calve_view view = {&env, io, .metadata = metadata};
    CHECK_OK(calve_arena_own(&arena, metadata, free_metadata, &test_error));
    CHECK_OK(calve_cache_new(&view.cache, &test_error));
    CHECK_OK(calve_arena_own(&arena, view.cache, free_cache, &test_error));
    return view;
}

static calve_view load(const char *folder, const char *path) {
    calve_metadata *metadata;
    assert_int_equal(chdir(test_data(folder)), 0);
    CHECK_OK(calve_metadata_load(&metadata, io, path, &test_error));
    return view_of(metadata);
}

/* Partitioned by its column 2, of this type. An older schema had a column 3. */
static calve_view table(int version, const char *type) {
    const char *text = calve_arena_printf(
        &arena,
        "{\"format-version\":%d,\"table-uuid\":\"9c12d441-03fe-4693-9a96-a0705ddf69c1\",\"location\":\"/t\","
        "\"last-sequence-number\":0,\"last-updated-ms\":1,\"last-column-id\":3,\"next-row-id\":0,\"current-"
        "schema-id\":1,"
        "\"schemas\":[{\"type\":\"struct\",\"schema-id\":0,\"fields\":[{\"id\":3,\"name\":\"gone\",\"type\":"
        "\"int\",\"required\":true}]},"
        "{\"type\":\"struct\",\"schema-id\":1,\"fields\":[{\"id\":1,\"name\":\"id\",\"type\":\"int\","
        "\"required\":true},"
        "{\"id\":2,\"name\":\"p\",\"type\":\"%s\",\"required\":false}]}],\"default-spec-id\":0,\"last-"
        "partition-id\":1000,"
        "\"partition-specs\":[{\"spec-id\":0,\"fields\":[{\"source-id\":2,\"field-id\":1000,\"name\":\"p\","
        "\"transform\":\"identity\"}]}],"
        "\"default-sort-order-id\":0,\"sort-orders\":[{\"order-id\":0,\"fields\":[]}],"
        "\"properties\":{\"write.manifest.compression-codec\":\"uncompressed\"}}",
        version, type);
    json_t *json = json_loads(text, 0, NULL);
    calve_metadata *metadata;
    CHECK_OK(calve_metadata_parse(&metadata, json, NULL, &test_error));
    json_decref(json);
    return view_of(metadata);
}

static const char *fresh_path(void) {
    static unsigned count;
    return calve_arena_printf(&arena, "%s-%u.avro", test_scratch("m"), count++);
}

static calve_entry *file_in(const calve_view *view, calve_value partition, calve_entry_status status,
                            int64_t sequence) {
    static const calve_metrics metrics[] = {
        {1, 40, 10, 0, -1, {(const uint8_t *)"\5\0\0\0", 4}, {(const uint8_t *)"\7\0\0\0", 4}}};
    calve_entry *entry = CALVE_ARENA_NEW(&arena, calve_entry, 1);
    *entry = (calve_entry){.status = status,
                           .path = "/t/f",
                           .sort_order_id = -1,
                           .snapshot_id = CALVE_UNASSIGNED,
                           .sequence = sequence,
                           .file_sequence = sequence,
                           .first_row_id = CALVE_UNASSIGNED,
                           .record_count = 10,
                           .metrics = metrics,
                           .metrics_count = 1};
    CHECK_OK(calve_entry_set_partition(entry, &arena, view->metadata->spec, &partition, &test_error));
    return entry;
}

static calve_manifest manifest_of(const calve_view *view, const calve_entry *const *entries, size_t count) {
    calve_manifest manifest;
    CHECK_OK(calve_manifest_write(&manifest, &arena, io, fresh_path(), view->metadata, 77, entries, count,
                                  &test_error));
    return manifest;
}

/* The manifest as a snapshot with sequence number 9 and first row id 100 lists it. */
static calve_manifest listed(int64_t *added_rows, const calve_view *view, calve_manifest manifest) {
    calve_snapshot snapshot = {.id = 77, .sequence = 9, .first_row_id = 100, .manifest_list = fresh_path()};
    calve_manifest_list list;
    CHECK_OK(calve_manifest_list_write(added_rows, io, view->metadata, &snapshot, &manifest, 1, &test_error));
    CHECK_OK(calve_view_manifests(&list, view, &snapshot, &test_error));
    assert_int_equal(list.count, 1);
    return list.items[0];
}

static const calve_entry *entries_of(const calve_view *view, const calve_manifest *manifest, size_t count) {
    calve_entry_list entries;
    CHECK_OK(calve_view_entries(&entries, view, manifest, &test_error));
    assert_int_equal(entries.count, count);
    return entries.items;
}

TEST(the_files_of_a_spark_table_open_with_their_sequence_numbers) {
    calve_view view = load("histories", "t/seed_before_avro/metadata/v6.metadata.json");
    calve_entries data = {0}, deletes = {0};
    CHECK_OK(calve_view_files(&data, &deletes, &view, view.metadata->current, &test_error));
    assert_int_equal(data.count, 2);
    assert_int_equal(deletes.count, 3);
    int64_t deleted[3] = {0};
    for (size_t i = 0; i < deletes.count; i++) {
        calve_datafile *datafile;
        assert_in_range(deletes.items[i]->sequence, 3, 5);
        CHECK_OK(calve_view_open(&datafile, &arena, &view, deletes.items[i], NULL, &test_error));
        deleted[deletes.items[i]->content] += (int64_t)datafile->row_count;
        calve_datafile_close(datafile);
    }
    assert_int_equal(deleted[CALVE_POSITION_DELETES], 2);
    assert_int_equal(deleted[CALVE_EQUALITY_DELETES], 7);

    calve_entry entry = *data.items[0];
    calve_datafile *datafile;
    entry.file_size++;
    for (int i = 0; i < 2; i++) {
        CHECK_OK(calve_view_open(&datafile, &arena, &view, &entry, view.metadata->schema->type, &test_error));
        calve_datafile_close(datafile);
    }
    assert_int_equal(warnings, 1);
    entry.record_count++;
    CHECK_FAILS(calve_view_open(&datafile, &arena, &view, &entry, NULL, &test_error), CALVE_CORRUPT,
                "5 rows, but its manifest says 6");
    entry.format = CALVE_ORC;
    CHECK_FAILS(calve_view_open(&datafile, &arena, &view, &entry, NULL, &test_error), CALVE_UNSUPPORTED,
                "ORC");
    CALVE_VEC_FREE(&data), CALVE_VEC_FREE(&deletes);
}

TEST(a_vector_is_found_by_its_entry_even_in_a_file_with_no_footer) {
    calve_view view =
        load("tables", "data/persistent/legacy_bare_deletion_vector/warehouse/default/"
                       "legacy_bare_deletion_vector/metadata/00002-legacy-bare-dv.metadata.json");
    calve_entries data = {0}, deletes = {0};
    calve_bitset rows = {0};
    CHECK_OK(calve_view_files(&data, &deletes, &view, view.metadata->current, &test_error));
    assert_true(calve_bytes_equal(calve_entry_target(deletes.items[0]), calve_bytes_of(data.items[0]->path)));
    CHECK_OK(calve_bitset_init(&rows, (uint64_t)data.items[0]->record_count, false, &test_error));
    CHECK_OK(calve_view_read_vector(&rows, &view, deletes.items[0], &test_error));
    assert_int_equal(rows.words[0], 2);
    calve_bitset_free(&rows);
    CALVE_VEC_FREE(&data), CALVE_VEC_FREE(&deletes);
}

TEST(an_identity_partition_is_a_constant_of_its_files) {
    calve_view view = load("tables", "data/persistent/partition_integer/metadata/v2.metadata.json");
    calve_entries data = {0};
    CHECK_OK(calve_view_files(&data, NULL, &view, view.metadata->current, &test_error));
    assert_int_equal(data.count, 2);
    for (size_t i = 0; i < data.count; i++) {
        calve_datafile *datafile;
        CHECK_OK(calve_view_open(&datafile, &arena, &view, data.items[i], view.metadata->schema->type,
                                 &test_error));
        assert_int_equal(datafile->options.constant_count, 1);
        assert_int_equal(datafile->options.constants->value.integer,
                         strstr(data.items[i]->path, "=42/") ? 42 : 1337);
        calve_datafile_close(datafile);
    }
    CALVE_VEC_FREE(&data);
}

TEST(only_added_entries_inherit_and_deleted_ones_take_no_row_ids) {
    calve_view view = table(3, "int");
    calve_value p = calve_value_integer(1);
    calve_entry *numbered = file_in(&view, p, CALVE_EXISTING, 4);
    numbered->first_row_id = 20;
    const calve_entry *entries[] = {file_in(&view, p, CALVE_DELETED, 1), numbered,
                                    file_in(&view, p, CALVE_ADDED, CALVE_UNASSIGNED),
                                    file_in(&view, p, CALVE_ADDED, 3)};
    int64_t added_rows;
    calve_manifest manifest = listed(&added_rows, &view, manifest_of(&view, entries, 4));
    assert_int_equal(added_rows, 30);
    assert_int_equal(manifest.sequence, 9);
    assert_int_equal(manifest.min_sequence, 3);
    const calve_entry *found = entries_of(&view, &manifest, 4);
    const int64_t sequences[] = {1, 4, 9, 3}, row_ids[] = {CALVE_UNASSIGNED, 20, 100, 110};
    for (size_t i = 0; i < 4; i++) {
        assert_int_equal(found[i].snapshot_id, 77);
        assert_int_equal(found[i].sequence, sequences[i]);
        assert_int_equal(found[i].first_row_id, row_ids[i]);
    }
    assert_ptr_equal(entries_of(&view, &manifest, 4), found);
    manifest.sequence = 10;
    assert_int_equal(entries_of(&view, &manifest, 4)[2].sequence, 10);

    numbered->sequence = CALVE_UNASSIGNED;
    const char *path = fresh_path();
    CHECK_FAILS(calve_manifest_write(&manifest, &arena, io, path, view.metadata, 77, entries, 4, &test_error),
                CALVE_INVALID, "must keep its sequence");
    assert_int_not_equal(access(path, F_OK), 0);
}

TEST(an_upgraded_table_counts_its_old_manifests) {
    calve_view old = table(1, "int"), upgraded = table(3, "int");
    const calve_entry *entry = file_in(&old, calve_value_integer(1), CALVE_EXISTING, 0);
    const char *path = manifest_of(&old, (const calve_entry *[]){entry, entry}, 2).path;
    calve_manifest_list list;
    CHECK_OK(calve_view_manifests(
        &list, &old, &(calve_snapshot){.id = 77, .manifests = &path, .manifest_count = 1}, &test_error));
    assert_int_equal(list.items[0].files[CALVE_EXISTING], -1);
    int64_t added_rows;
    calve_manifest manifest = listed(&added_rows, &upgraded, list.items[0]);
    assert_int_equal(added_rows, 20);
    assert_int_equal(manifest.files[CALVE_EXISTING], 2);
    assert_int_equal(entries_of(&upgraded, &manifest, 2)[1].sequence, 0);
    assert_int_equal(entries_of(&upgraded, &manifest, 2)[1].first_row_id, 110);
    manifest.sequence = 5;
    calve_entry_list entries;
    CHECK_FAILS(calve_view_entries(&entries, &upgraded, &manifest, &test_error), CALVE_CORRUPT,
                "no sequence number");
}

TEST(a_partition_is_the_same_after_its_source_is_promoted) {
    calve_view old = table(3, "date"), promoted = table(3, "timestamp");
    promoted.cache = old.cache;
    const calve_entry *entry = file_in(&old, calve_value_integer(2), CALVE_ADDED, 1);
    const calve_entry *wanted =
        file_in(&promoted, calve_value_integer(INT64_C(172800000000)), CALVE_ADDED, 1);
    calve_manifest written[] = {manifest_of(&old, &entry, 1), manifest_of(&promoted, &entry, 1)};
    assert_int_equal(entries_of(&old, &written[0], 1)->partition[0].integer, 2);
    for (size_t i = 0; i < 2; i++)
        assert_true(
            calve_bytes_equal(entries_of(&promoted, &written[i], 1)->partition_key, wanted->partition_key));
}

TEST(summaries_keep_nan_null_and_the_two_zeros_apart) {
    calve_view view = table(2, "float");
    const calve_entry *entries[] = {file_in(&view, calve_value_real(0.0), CALVE_ADDED, 1),
                                    file_in(&view, calve_value_real(NAN), CALVE_ADDED, 1),
                                    file_in(&view, calve_value_real(-0.0), CALVE_ADDED, 1),
                                    file_in(&view, (calve_value){0}, CALVE_ADDED, 1)};
    const calve_partition_summary *summary =
        listed(&(int64_t){0}, &view, manifest_of(&view, entries, 4)).partitions;
    assert_true(summary->contains_null && summary->may_contain_nan);
    assert_memory_equal(summary->lower.data, "\0\0\0\x80", 4);
    assert_memory_equal(summary->upper.data, "\0\0\0\0", 4);
}

TEST(uuid_partitions_get_no_range_since_readers_order_them_differently) {
    calve_view view = table(2, "uuid");
    const calve_entry *entries[] = {file_in(&view, calve_value_text("\1aaaaaaaaaaaaaaa"), CALVE_ADDED, 1),
                                    file_in(&view, calve_value_text("\377aaaaaaaaaaaaaaa"), CALVE_ADDED, 1)};
    assert_null(listed(&(int64_t){0}, &view, manifest_of(&view, entries, 2)).partitions);
}

static const calve_expr *above(const calve_view *view, size_t field, int64_t limit) {
    calve_expr_builder b = {.arena = &arena};
    const calve_expr *args[2], *condition;
    calve_value value = calve_value_integer(limit);
    CHECK_OK(calve_expr_column(&args[0], &b, &view->metadata->schema->type->fields[field], &test_error));
    CHECK_OK(calve_expr_literal(&args[1], &b, calve_type_of(CALVE_INT), &value, &test_error));
    CHECK_OK(calve_expr_apply(&condition, &b, CALVE_OP_GT, args, 2, &test_error));
    return condition;
}

TEST(pruning_uses_what_is_recorded_and_assumes_nothing_else) {
    calve_view view = table(2, "int");
    const calve_metadata *metadata = view.metadata;
    calve_entry *entry = file_in(&view, calve_value_integer(3), CALVE_ADDED, 1);
    calve_manifest manifest = manifest_of(&view, (const calve_entry *[]){entry}, 1);
    assert_int_equal(calve_manifest_outcomes(above(&view, 1, 3), metadata, &manifest), CALVE_MAY_FALSE);
    assert_int_equal(calve_entry_outcomes(above(&view, 1, 2), metadata, entry, true), CALVE_MAY_TRUE);
    assert_int_equal(calve_entry_outcomes(above(&view, 0, 7), metadata, entry, false), CALVE_MAY_FALSE);
    assert_true(calve_entry_outcomes(above(&view, 0, 7), metadata, entry, true) & CALVE_MAY_TRUE);
    entry->metrics_count = 0;
    assert_true(calve_entry_outcomes(above(&view, 0, 7), metadata, entry, false) & CALVE_MAY_TRUE);
    manifest.partitions = &(calve_partition_summary){.contains_null = true};
    assert_int_equal(calve_manifest_outcomes(above(&view, 1, 3), metadata, &manifest), CALVE_MAY_NULL);
    manifest.partitions = &(calve_partition_summary){0};
    assert_int_equal(calve_manifest_outcomes(above(&view, 1, 3), metadata, &manifest), CALVE_MAY_ANYTHING);
    manifest.partitions = NULL;
    assert_int_equal(calve_manifest_outcomes(above(&view, 1, 3), metadata, &manifest), CALVE_MAY_ANYTHING);
}

TEST(a_dropped_key_column_is_still_there_but_optional) {
    calve_view view = table(2, "int");
    const calve_type *keys;
    CHECK_OK(calve_view_key_schema(&keys, &arena, &view, (int32_t[]){3, 1, CALVE_ID_POS}, 3, &test_error));
    assert_int_equal(keys->field_count, 3);
    assert_true(calve_schema_find(keys, 1, NULL)->required);
    assert_false(calve_schema_find(keys, 3, NULL)->required);
    CHECK_FAILS(calve_view_key_schema(&keys, &arena, &view, (int32_t[]){9}, 1, &test_error), CALVE_CORRUPT,
                "id 9");
}

static calve_status read_as(const calve_view *view, calve_manifest manifest, bool is_list,
                            calve_bytes bytes) {
    calve_arena scratch = {0};
    manifest.path = test_scratch("damaged.avro");
    unlink(manifest.path);
    CHECK_OK(calve_io_write_all(io, manifest.path, bytes, &test_error));
    calve_snapshot snapshot = {.manifest_list = manifest.path,
                               .summary = {&(calve_prop){"total-data-files", "2"}, 1}};
    calve_status st = is_list ? calve_manifest_list_read(&(calve_manifest_list){0}, &scratch, io,
                                                         view->metadata, &snapshot, &test_error)
                              : calve_manifest_read(&(calve_entry_list){0}, &scratch, io, view->metadata,
                                                    &manifest, &test_error);
    calve_arena_free(&scratch);
    return st;
}

TEST(a_cut_manifest_or_list_is_never_taken_as_shorter_and_damage_names_the_file) {
    calve_view view = table(3, "string");
    const calve_entry *entry = file_in(&view, calve_value_text("abc"), CALVE_ADDED, 1);
    calve_manifest manifest = manifest_of(&view, (const calve_entry *[]){entry, entry}, 2);
    calve_snapshot snapshot = {.id = 77, .sequence = 9, .manifest_list = fresh_path()};
    CHECK_OK(
        calve_manifest_list_write(&(int64_t){0}, io, view.metadata, &snapshot, &manifest, 1, &test_error));
    calve_buf file = {0};
    uint64_t seed = 1;
    for (int is_list = 0; is_list < 2; is_list++) {
        CHECK_OK(calve_io_read_all(&file, io, is_list ? snapshot.manifest_list : manifest.path, &test_error));
        CHECK_OK(read_as(&view, manifest, is_list, calve_buf_view(&file)));
        for (size_t cut = 1; cut < 200; cut++)
            CHECK_FAILS(read_as(&view, manifest, is_list, (calve_bytes){file.data, file.size - cut}),
                        CALVE_CORRUPT, "damaged.avro");
        for (int i = 0; i < 400; i++) {
            uint8_t *byte = &file.data[file.size - 1 - test_random(&seed) % (i % 2 ? 150 : file.size)],
                    before = *byte;
            *byte = (uint8_t)test_random(&seed);
            if (read_as(&view, manifest, is_list, calve_buf_view(&file)) != CALVE_OK)
                assert_non_null(strstr(test_error.message, "damaged.avro"));
            *byte = before;
        }
    }
    calve_buf_free(&file);
}

TEST(running_out_of_memory_anywhere_is_reported_and_leaks_nothing) {
    calve_view view = table(3, "string");
    const calve_entry *entry = file_in(&view, calve_value_text("abc"), CALVE_ADDED, 1);
    for (unsigned nth = 1;; nth++) {
        const char *path = fresh_path();
        calve_arena scratch = {0};
        calve_manifest manifest;
        size_t used = calve_mem_used();
        calve_metadata *fresh; /* since it keeps the schemas of the manifests that are read */
        CHECK_OK(calve_metadata_parse(&fresh, view.metadata->json, NULL, &test_error));
        fault_arm("alloc", nth);
        calve_status st =
            calve_manifest_write(&manifest, &scratch, io, path, fresh, 77, &entry, 1, &test_error);
        if (st == CALVE_OK)
            st = calve_manifest_read(&(calve_entry_list){0}, &scratch, io, fresh, &manifest, &test_error);
        bool fired = fault_disarm();
        calve_metadata_free(fresh);
        calve_arena_free(&scratch);
        CHECK_FAILS(st, fired ? CALVE_NO_MEMORY : CALVE_OK, "memory");
        assert_int_equal(calve_mem_used(), used);
        assert_true(fired || nth > 1);
        if (!fired) break;
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_files_of_a_spark_table_open_with_their_sequence_numbers),
        cmocka_unit_test(a_vector_is_found_by_its_entry_even_in_a_file_with_no_footer),
        cmocka_unit_test(an_identity_partition_is_a_constant_of_its_files),
        cmocka_unit_test(only_added_entries_inherit_and_deleted_ones_take_no_row_ids),
        cmocka_unit_test(an_upgraded_table_counts_its_old_manifests),
        cmocka_unit_test(a_partition_is_the_same_after_its_source_is_promoted),
        cmocka_unit_test(summaries_keep_nan_null_and_the_two_zeros_apart),
        cmocka_unit_test(uuid_partitions_get_no_range_since_readers_order_them_differently),
        cmocka_unit_test(pruning_uses_what_is_recorded_and_assumes_nothing_else),
        cmocka_unit_test(a_dropped_key_column_is_still_there_but_optional),
        cmocka_unit_test(a_cut_manifest_or_list_is_never_taken_as_shorter_and_damage_names_the_file),
        cmocka_unit_test(running_out_of_memory_anywhere_is_reported_and_leaks_nothing),
    };
    if (calve_io_new(&io, &env, NULL, &test_error) != CALVE_OK) return 1;
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    calve_arena_free(&arena);
    calve_io_free(io);
    return failed;
}
