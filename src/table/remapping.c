/* remapping.c: see remapping.h. Each file is opened under both mappings, and must keep every id. */
#include "table/remapping.h"

#include "column/schema.h"

static bool moves_a_name(const calve_type *type, const calve_mapping *before, const calve_mapping *after) {
    for (size_t i = 0; i < type->field_count; i++) {
        const calve_field *field = &type->fields[i];
        const calve_mapping *was = calve_mapping_child(before, field->name),
                            *is = calve_mapping_child(after, field->name);
        if (was && is &&
            ((was->id != CALVE_NO_ID && was->id != is->id) || moves_a_name(field->type, was, is)))
            return true;
    }
    return false;
}

static const calve_field *first_lost(const calve_type *before, const calve_type *after) {
    for (size_t i = 0; before->kind != CALVE_VARIANT && i < before->field_count; i++) {
        const calve_field *field = &before->fields[i], *inner;
        if (field->id != CALVE_NO_ID && !calve_schema_find(after, field->id, NULL)) return field;
        if ((inner = first_lost(field->type, after))) return inner;
    }
    return NULL;
}

typedef struct {
    calve_view before, after;
    calve_entries files;
} survey;

static calve_status check_file(void *context, size_t index, unsigned slot, calve_error *err) {
    (void)slot;
    const survey *s = context;
    const calve_entry *entry = s->files.items[index];
    calve_arena arena = {0};
    calve_datafile *was = NULL, *is = NULL;
    calve_status st;
    CALVE_CHECK(calve_view_open(&was, &arena, &s->before, entry, NULL, err));
    CALVE_CHECK(calve_view_open(&is, &arena, &s->after, entry, NULL, err));
    const calve_field *lost = first_lost(was->schema, is->schema);
    if (lost)
        st = calve_error_set(
            err, CALVE_INVALID,
            "cannot reuse the name %s: %s has no field ids, so the values of the column that "
            "had that name would pass to this one; `calve compact --rewrite-all` gives it ids",
            lost->name, entry->path);
done:
    calve_datafile_close(was);
    calve_datafile_close(is);
    calve_arena_free(&arena);
    return st;
}

calve_status calve_check_remapping(const calve_metadata *before, const calve_view *after, calve_error *err) {
    const calve_metadata *now = after->metadata;
    if (now->schema->id == before->schema->id ||
        !moves_a_name(now->schema->type, before->mapping, now->mapping))
        return CALVE_OK;
    survey s = {*after, *after};
    s.before.metadata = before;
    calve_map seen = {0};
    calve_status st = CALVE_OK;
    for (const calve_ref *ref = now->refs; ref && ref < now->refs + now->ref_count; ref++) {
        size_t fresh = s.files.count = 0;
        CALVE_CHECK(calve_view_files(&s.files, NULL, after, calve_metadata_head(now, ref->name), err));
        for (size_t i = 0; i < s.files.count; i++) {
            calve_map_entry *slot;
            CALVE_CHECK(calve_map_add(&slot, &seen, calve_bytes_of(s.files.items[i]->path), err));
            if (!slot->value) s.files.items[fresh++] = s.files.items[i];
            slot->value = &s;
        }
        st = calve_env_run(after->env, "checking names", fresh, check_file, &s, err);
        CALVE_CHECK(calve_error_wrap(err, st, "%s %s", ref->is_tag ? "tag" : "branch", ref->name));
    }
done:
    calve_map_free(&seen);
    CALVE_VEC_FREE(&s.files);
    return st;
}
