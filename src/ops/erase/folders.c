/* folders.c: only identity and truncate spell a value. A bucket or a month does not. */
#include "ops/erase/folders.h"

#include "storage/path.h"

enum { MAY_BE_CUT = 200 }; /* a writer shortens a folder's name to fit the file system */

void calve_folders_free(calve_folders *folders) {
    calve_map_free(&folders->in_use);
    calve_map_free(&folders->suspects);
}

/* Moves `*prefix` on to the end of the next name of the form FIELD=VALUE, and gives that name. */
static bool next_partition(calve_bytes *name, calve_bytes *prefix) {
    for (const char *at = (const char *)prefix->data + prefix->size; *at;) {
        at += *at == '/';
        *name = (calve_bytes){(const uint8_t *)at, strcspn(at, "/")};
        at += name->size;
        prefix->size = (size_t)((const uint8_t *)at - prefix->data);
        if (memchr(name->data, '=', name->size)) return true;
    }
    return false;
}

static calve_status note_folders(calve_map *folders, const char *path, calve_error *err) {
    calve_bytes name, prefix = {(const uint8_t *)path, 0};
    while (next_partition(&name, &prefix)) CALVE_TRY(calve_map_put(folders, prefix, NULL, err));
    return CALVE_OK;
}

calve_status calve_folders_init(calve_folders *f, const calve_reach *needed, calve_error *err) {
    for (size_t i = 0; i < needed->files.entries.count; i++)
        CALVE_TRY(note_folders(&f->in_use, (const char *)needed->files.entries.items[i].key.data, err));
    for (size_t i = 0; i < f->traces->files.entries.count; i++) {
        const calve_trace *trace = f->traces->files.entries.items[i].value;
        const char *normal;
        if (!trace->is_tainted) continue;
        CALVE_TRY(calve_path_normal(&normal, &f->suspects.keys, trace->entry->path, err));
        CALVE_TRY(note_folders(&f->suspects, normal, err));
    }
    return CALVE_OK;
}

/* `*spells` if the name has a column's value in it, and `*matches` if that value may meet the condition. */
static calve_status read_name(bool *spells, bool *matches, const calve_traces *t, calve_bytes name,
                              calve_error *err) {
    size_t size = (size_t)((const uint8_t *)memchr(name.data, '=', name.size) - name.data);
    calve_bytes field, value;
    calve_arena arena = {0};
    calve_status st;
    *spells = *matches = false;
    CALVE_CHECK(calve_path_unescape(&field, &arena, (calve_bytes){name.data, size}, true, err));
    CALVE_CHECK(calve_path_unescape(&value, &arena, (calve_bytes){name.data + size + 1, name.size - size - 1},
                                    true, err));
    for (const calve_spec *spec = t->metadata->specs; spec < t->metadata->specs + t->metadata->spec_count;
         spec++)
        for (size_t i = 0; i < spec->field_count; i++) {
            const calve_partition_field *p = &spec->fields[i];
            if ((p->transform.kind != CALVE_IDENTITY && p->transform.kind != CALVE_TRUNCATE) ||
                !calve_bytes_equal(field, calve_bytes_of(p->name)))
                continue;
            *spells = true;
            if (!calve_ids_contain(&t->columns, p->source_id)) continue;
            calve_guess guess;
            CALVE_CHECK(calve_traces_guess(&guess, t, p->source_id, p->transform, value, err));
            *matches |= guess == CALVE_MAY_MATCH || name.size >= MAY_BE_CUT ||
                        (guess == CALVE_NOT_A_VALUE && !calve_bytes_equal(value, calve_bytes_of("null")));
        }
done:
    calve_arena_free(&arena);
    return st;
}

calve_status calve_folders_find(calve_bytes *out, bool *by_name, const calve_folders *f, const char *path,
                                calve_error *err) {
    calve_bytes name;
    for (*out = (calve_bytes){(const uint8_t *)path, 0}; next_partition(&name, out);) {
        bool spells;
        if (calve_map_find(&f->in_use, *out)) continue;
        CALVE_TRY(read_name(&spells, by_name, f->traces, name, err));
        if (*by_name || (spells && calve_map_find(&f->suspects, *out))) return CALVE_OK;
    }
    out->size = 0;
    return CALVE_OK;
}
