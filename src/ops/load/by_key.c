/* by_key.c: see by_key.h. */
#include "ops/load/by_key.h"

#include <stdio.h>
#include <xxhash.h>

/* Stored in tables, so their names and spelling are fixed: the XXH64 of branch, a newline and id, as 16 hex
 * digits each, oldest first. They live in a property, which outlasts the expiry of snapshots. */
static const char COMMIT_IDS[] = "calve.commit-ids", COMMIT_IDS_RETAINED[] = "calve.commit-ids.retain";
enum { DIGITS = 16, USUALLY_RETAINED = 1000 };

static calve_status note_commit_id(calve_keyed_edit *keyed, const char *id, calve_error *err) {
    calve_change *change = keyed->edit.change;
    const calve_props *properties = &change->view.metadata->properties;
    const char *name = calve_arena_printf(&change->arena, "%s\n%s", change->branch, id),
               *seen = calve_props_get(properties, COMMIT_IDS, "");
    CALVE_TRY(calve_allocated(name, err));
    char digest[DIGITS + 1];
    snprintf(digest, sizeof digest, "%016" PRIx64, (uint64_t)XXH64(name, strlen(name), 0));
    size_t count = strlen(seen) / DIGITS;
    for (size_t i = 0; i < count; i++)
        keyed->already_applied |= memcmp(seen + i * DIGITS, digest, DIGITS) == 0;
    if (keyed->already_applied) {
        calve_env_warn(change->view.env, "the batch %s was applied before, so it is skipped", id);
        return CALVE_OK;
    }
    int64_t retained;
    CALVE_TRY(calve_props_int(&retained, properties, COMMIT_IDS_RETAINED, USUALLY_RETAINED, err));
    size_t kept = (size_t)CALVE_MIN((int64_t)count, CALVE_MAX(retained, 1) - 1);
    const char *list = calve_arena_printf(&change->arena, "%.*s%s", (int)(kept * DIGITS),
                                          seen + (count - kept) * DIGITS, digest);
    CALVE_TRY(calve_allocated(list, err));
    CALVE_TRY(calve_props_set(&change->summary, &change->arena, "calve.commit-id", id, err));
    return calve_props_set(&change->properties, &change->arena, COMMIT_IDS, list, err);
}

static calve_status add_key(calve_ids *ids, calve_arena *arena, const calve_type *schema, calve_bytes text,
                            calve_error *err) {
    while (text.size && text.data[0] == ' ') text = (calve_bytes){text.data + 1, text.size - 1};
    const char *name = calve_arena_text(arena, text);
    const calve_field *field;
    calve_field_path path;
    CALVE_TRY(calve_allocated(name, err));
    if (!*name) return calve_error_set(err, CALVE_USAGE, "--key has an empty name");
    CALVE_TRY(calve_schema_lookup(&field, schema, name, err));
    calve_schema_find(schema, field->id, &path);
    if (path.repeated || calve_type_is_nested(field->type) || calve_type_is_floating(field->type) ||
        field->type->kind == CALVE_UNKNOWN)
        return calve_error_set(err, CALVE_INVALID,
                               "%s (%s) cannot be a key: Iceberg allows no float, double or nested value, "
                               "and nothing inside a list or map",
                               name, CALVE_TYPE_NAME(field->type));
    return calve_ids_add(ids, field->id, err);
}

static calve_status choose_keys(calve_keyed_edit *keyed, const char *names, calve_error *err) {
    calve_change *change = keyed->edit.change;
    const calve_schema_version *schema = change->view.metadata->schema;
    if (!names && !schema->identifier_count)
        return calve_error_set(err, CALVE_USAGE, "--key is needed, as the table has no identifier fields");
    if (!names)
        return calve_keys_init(&keyed->keys, &change->arena, &change->view, schema->identifier_ids,
                               schema->identifier_count, err);
    calve_ids ids = {0};
    calve_status st;
    do {
        size_t length = strcspn(names, ",");
        CALVE_CHECK(
            add_key(&ids, &change->arena, schema->type, (calve_bytes){(const uint8_t *)names, length}, err));
        names += length;
    } while (*names++);
    st = calve_keys_init(&keyed->keys, &change->arena, &change->view, ids.items, ids.count, err);
done:
    CALVE_VEC_FREE(&ids);
    return st;
}

/* A delete within a partition reaches every row of its key only if the key decides the partition, and no data
 * lies under another spec. */
static calve_status key_decides_partition(bool *out, const calve_keyed_edit *keyed, calve_error *err) {
    const calve_change *change = keyed->edit.change;
    const calve_spec *spec = change->view.metadata->spec;
    calve_manifest_list manifests;
    CALVE_TRY(calve_view_manifests(&manifests, &change->view, change->read, err));
    *out = true;
    for (size_t i = 0; i < spec->field_count; i++)
        *out &= spec->fields[i].transform.kind == CALVE_VOID ||
                calve_schema_find(keyed->keys.schema, spec->fields[i].source_id, NULL);
    for (size_t i = 0; i < manifests.count; i++)
        *out &= manifests.items[i].holds_deletes || manifests.items[i].spec_id == spec->id;
    return CALVE_OK;
}

static const calve_spec *unpartitioned_spec(const calve_metadata *metadata) {
    if (!metadata->spec->field_count) return metadata->spec;
    for (size_t i = 0; i < metadata->spec_count; i++)
        if (!metadata->specs[i].field_count) return &metadata->specs[i];
    return metadata->spec->unpartitioned ? metadata->spec : NULL;
}

/* A delete is global when it is written under a spec with no fields. The table's default stays as it is. */
static calve_status add_unpartitioned_spec(json_t *updates, const calve_metadata *base, void *context,
                                           calve_error *err) {
    (void)context;
    if (unpartitioned_spec(base)) return CALVE_OK;
    int32_t id = 0;
    for (size_t i = 0; i < base->spec_count; i++) id = CALVE_MAX(id, base->specs[i].id + 1);
    json_t *update = json_pack("{s:s, s:{s:i, s:[]}}", "action", "add-spec", "spec", "spec-id", id, "fields");
    return update && json_array_append_new(updates, update) == 0 ? CALVE_OK : calve_error_nomem(err);
}

static calve_status start_edit(calve_keyed_edit *keyed, calve_job *job, const char *command,
                               const calve_arguments *arguments, calve_error *err) {
    CALVE_TRY(calve_edit_begin(&keyed->edit, job, command, NULL, err));
    keyed->edit.change->stored = keyed->edit.schema; /* an upserted row is a new row, with a new id */
    const char *id = calve_props_get(&arguments->options, "commit-id", NULL);
    CALVE_TRY(choose_keys(keyed, calve_props_get(&arguments->options, "key", NULL), err));
    return id ? note_commit_id(keyed, id, err) : CALVE_OK;
}

calve_status calve_keyed_edit_begin(calve_keyed_edit *keyed, calve_job *job, const char *command,
                                    const calve_arguments *arguments, calve_error *err) {
    *keyed = (calve_keyed_edit){0};
    calve_txn *txn = job->txn;
    if (txn->view.metadata->format_version < 2)
        return calve_error_set(err, CALVE_UNSUPPORTED,
                               "format version 1 has no equality deletes: upgrade the table first");
    /* An unset shell variable would make every batch after the first look like a replay. */
    if (!*calve_props_get(&arguments->options, "commit-id", "none"))
        return calve_error_set(err, CALVE_USAGE, "--commit-id is empty");
    if (job->session->mode == CALVE_COPY_ON_WRITE)
        calve_env_warn(txn->view.env,
                       "%s writes equality deletes in every mode; for copy-on-write, use MERGE or DELETE",
                       command);
    job->branch = calve_props_get(&arguments->options, "branch", job->branch);
    CALVE_TRY(start_edit(keyed, job, command, arguments, err));
    if (keyed->already_applied) return CALVE_OK;
    bool scoped;
    CALVE_TRY(key_decides_partition(&scoped, keyed, err));
    if (!scoped && !unpartitioned_spec(txn->view.metadata)) {
        calve_edit_free(&keyed->edit);
        CALVE_TRY(calve_txn_alter(txn, add_unpartitioned_spec, NULL, err));
        CALVE_TRY(start_edit(keyed, job, command, arguments, err));
    }
    const calve_metadata *metadata = txn->view.metadata;
    calve_table_writer_options options = {&keyed->keys, scoped ? NULL : unpartitioned_spec(metadata)};
    CALVE_TRY(calve_column_init(&keyed->projected, keyed->keys.schema, err));
    return calve_table_writer_open(&keyed->deletes, txn, keyed->edit.change, &options, err);
}

static bool is_padded(calve_bytes text) {
    static const uint8_t no_break[] = {0xC2, 0xA0};
    if (!text.size) return false;
    const uint8_t *end = text.data + text.size;
    return text.data[0] <= ' ' || end[-1] <= ' ' ||
           (text.size > 1 && (memcmp(text.data, no_break, 2) == 0 || memcmp(end - 2, no_break, 2) == 0));
}

/* No row is read, so nothing else would show that a key with a stray space matches none. */
static void warn_of_padding(calve_keyed_edit *keyed, const calve_column *keys) {
    for (size_t k = 0; k < keys->child_count; k++) {
        const calve_column *column = &keys->children[k];
        for (size_t i = 0;
             column->type->kind == CALVE_STRING && !keyed->warned_of_padding && i < keys->length; i++)
            if ((keyed->warned_of_padding = is_padded(calve_column_bytes(column, i))))
                calve_env_warn(keyed->edit.change->view.env,
                               "a key in column %s starts or ends with a space, and matches only rows that "
                               "do too; for a CSV file, --trim drops spaces",
                               keys->type->fields[k].name);
    }
}

calve_status calve_keyed_edit_delete(calve_keyed_edit *keyed, const calve_column *batch, const uint8_t *mask,
                                     calve_error *err) {
    calve_column *keys = &keyed->projected;
    calve_column_clear(keys);
    CALVE_TRY(calve_column_append_fields(keys, batch, mask, err));
    CALVE_TRY(calve_column_check_required(keys, keys->type, err));
    warn_of_padding(keyed, keys);
    CALVE_TRY(calve_tally_add(&keyed->edit.change->new_keys, keys, err));
    return keyed->edit.job->session->dry_run ? CALVE_OK : calve_table_writer_write(keyed->deletes, keys, err);
}

calve_status calve_keyed_edit_finish(calve_keyed_edit *keyed, calve_error *err) {
    if (keyed->already_applied) return CALVE_OK;
    calve_outcome *outcome = keyed->edit.job->outcome;
    outcome->keys_deleted = (int64_t)keyed->edit.change->new_keys.count;
    CALVE_TRY(calve_table_writer_finish(keyed->deletes, err));
    CALVE_TRY(calve_edit_finish(&keyed->edit, err));
    if (outcome->keys_deleted) outcome->rows_deleted = -1;
    return CALVE_OK;
}

void calve_keyed_edit_free(calve_keyed_edit *keyed) {
    calve_table_writer_free(keyed->deletes);
    calve_column_free(&keyed->projected);
    calve_edit_free(&keyed->edit);
}
