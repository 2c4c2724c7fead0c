/* folder.c: finds and publishes versions in a table's folder, as in the spec's "File System Tables".
 *
 * The current version is the highest that exists. version-hint.text is kept for other readers, and is
 * consulted only where the folder cannot be listed. A commit is the creation of a name that only one writer
 * can win. */
#include "catalog/folder.h"

#include <stdio.h>
#include <sys/stat.h>

#include "base/fault.h"
#include "catalog/backoff.h"
#include "catalog/version.h"
#include "storage/path.h"

enum { MAX_LOAD_ATTEMPTS = 20, MAX_HINT_ATTEMPTS = 8 };

/* The highest version in one style of naming. */
typedef struct newest {
    int64_t number;
    const char *path, *rival; /* the latter is another file of that number */
} newest;

typedef struct survey {
    calve_arena *arena;
    newest hadoop, managed;
    size_t beginnings; /* files that a catalog numbered 0 */
} survey;

static calve_status note_version(void *context, const calve_listed *entry, calve_error *err) {
    survey *s = context;
    int64_t number;
    calve_version_style style = calve_version_of(&number, entry->path);
    if (entry->is_folder || style == CALVE_NOT_A_VERSION) return CALVE_OK;
    s->beginnings += style == CALVE_CATALOG_VERSION && number == 0;
    newest *best = style == CALVE_HADOOP_VERSION ? &s->hadoop : &s->managed;
    if (best->path && number < best->number) return CALVE_OK;
    *best = (newest){number, calve_arena_strdup(s->arena, entry->path),
                     number == best->number ? best->path : NULL};
    return calve_allocated(best->path, err);
}

static calve_status list_versions(survey *s, calve_io *io, const char *folder, calve_error *err) {
    const char *metadata = calve_arena_printf(s->arena, "%s/metadata", folder);
    CALVE_TRY(calve_allocated(metadata, err));
    return calve_io_list(io, metadata, false, note_version, s, err);
}

calve_status calve_folder_has_table(bool *out, calve_io *io, const char *folder, calve_error *err) {
    calve_arena arena = {0};
    survey s = {.arena = &arena};
    calve_status st = list_versions(&s, io, folder, err);
    *out = s.hadoop.path || s.managed.path;
    calve_arena_free(&arena);
    return st;
}

calve_status calve_folder_is_table(bool *out, calve_io *io, const char *folder, calve_error *err) {
    calve_arena arena = {0};
    survey s = {.arena = &arena};
    calve_status st = list_versions(&s, io, folder, err);
    *out = s.hadoop.path && !s.managed.path;
    calve_arena_free(&arena);
    return st;
}

static calve_status exists(bool *out, calve_io *io, const char *path, calve_error *err) {
    calve_file *file = NULL;
    calve_status st = calve_io_open(&file, io, path, err);
    *out = st == CALVE_OK;
    if (*out) calve_file_close(file);
    return st == CALVE_NOT_FOUND ? CALVE_OK : st;
}

/* NULL if no file has that number. */
static calve_status find_version(const char **out, calve_arena *arena, calve_io *io, const char *folder,
                                 int64_t number, calve_error *err) {
    static const char *const suffixes[] = {".metadata.json", ".gz.metadata.json", ".metadata.json.gz"};
    for (size_t i = 0; i < CALVE_COUNT(suffixes); i++) {
        bool found;
        CALVE_TRY(calve_allocated(*out = calve_arena_printf(arena, "%s/metadata/v%" PRId64 "%s", folder,
                                                            number, suffixes[i]),
                                  err));
        CALVE_TRY(exists(&found, io, *out, err));
        if (found) return CALVE_OK;
    }
    *out = NULL;
    return CALVE_OK;
}

/* Moves `best` up through the versions that follow it. */
static calve_status climb(newest *best, calve_arena *arena, calve_io *io, const char *folder,
                          calve_error *err) {
    for (;;) {
        const char *path;
        CALVE_TRY(find_version(&path, arena, io, folder, best->number + 1, err));
        if (!path) return CALVE_OK;
        *best = (newest){best->number + 1, path};
    }
}

static calve_status follow_hint(survey *s, calve_io *io, const char *folder, calve_error *err) {
    calve_buf hint = {0};
    const char *path = calve_arena_printf(s->arena, "%s/metadata/version-hint.text", folder);
    int64_t number = 0;
    calve_status st;
    CALVE_CHECK(calve_allocated(path, err));
    CALVE_CHECK(calve_io_read_all(&hint, io, path, err));
    while (hint.size && hint.data[hint.size - 1] <= ' ') hint.size--;
    if (!calve_parse_int(&number, calve_buf_text(&hint)) || number < 0 || number > INT32_MAX)
        CALVE_CHECK(calve_error_set(err, CALVE_CORRUPT, "%s does not hold a version's number", path));
    s->hadoop = (newest){.number = number - 1};
    st = climb(&s->hadoop, s->arena, io, folder, err);
done:
    calve_buf_free(&hint);
    return st;
}

/* A catalog's files win over Hadoop's, since a table moves into a catalog and not out of one. */
static calve_status find_newest(const char **out, calve_arena *arena, calve_io *io, const char *folder,
                                calve_error *err) {
    survey s = {.arena = arena};
    calve_error ignored;
    calve_status st = list_versions(&s, io, folder, err);
    if (st == CALVE_DENIED || st == CALVE_UNSUPPORTED)
        if (follow_hint(&s, io, folder, &ignored) == CALVE_OK && s.hadoop.path) st = CALVE_OK;
    CALVE_TRY(st);
    const newest *best = s.managed.path ? &s.managed : &s.hadoop;
    if (!best->path)
        return calve_error_set(err, CALVE_NOT_FOUND,
                               "there is no table at %s: %s/metadata holds no metadata file", folder, folder);
    if (s.beginnings > 1)
        return calve_error_set(
            err, CALVE_INVALID,
            "%s has held more than one table: name the table in its catalog, or its metadata file", folder);
    if (best->rival)
        return calve_error_set(err, CALVE_INVALID,
                               "%s and %s both claim to be the newest version: name the table in its "
                               "catalog, or one of these files",
                               best->rival, best->path);
    *out = best->path;
    return CALVE_OK;
}

calve_status calve_folder_load(calve_metadata **out, const calve_env *env, calve_io *io, const char *folder,
                               calve_error *err) {
    calve_arena arena = {0};
    calve_status st = CALVE_NOT_FOUND;
    *out = NULL;
    /* A writer may retire the file between the listing and the reading. */
    for (int attempt = 0; st == CALVE_NOT_FOUND && attempt < MAX_LOAD_ATTEMPTS; attempt++) {
        const char *path = NULL;
        CALVE_CHECK(calve_env_check(env, err));
        CALVE_CHECK(find_newest(&path, &arena, io, folder, err));
        st = calve_metadata_load(out, io, path, err);
    }
    if (st == CALVE_NOT_FOUND) st = CALVE_IO;
done:
    calve_arena_free(&arena);
    return st;
}

typedef struct folder_commit {
    const calve_env *env;
    calve_io *io;
    const char *folder, *path, *base_path; /* the last is NULL for a new table */
    int64_t number;
    const calve_props *properties;
    calve_buf bytes, found; /* what is published, and what is there after a lost answer */
    calve_arena arena;
} folder_commit;

static calve_status lost(const folder_commit *c, calve_error *err) {
    if (!c->base_path) return calve_error_set(err, CALVE_EXISTS, "a table already exists at %s", c->folder);
    return calve_error_set(err, CALVE_CONFLICT, "table %s was changed by another writer", c->folder);
}

/* The base chooses the codec, not the new version, so that rivals always compete for the same name. */
static calve_status name_files(folder_commit *c, const calve_metadata *base, const calve_metadata *next,
                               calve_error *err) {
    if (calve_props_get(&next->properties, "write.metadata.path", NULL))
        return calve_error_set(
            err, CALVE_INVALID,
            "table %s is found by its folder, so write.metadata.path cannot move its metadata", c->folder);
    const char *suffix = ".metadata.json";
    if (base) {
        if (strcmp(base->location, next->location) != 0)
            return calve_error_set(err, CALVE_INVALID,
                                   "table %s is found by its folder, so its location cannot change",
                                   base->location);
        if (calve_version_of(&c->number, base->path) != CALVE_HADOOP_VERSION)
            return calve_error_set(err, CALVE_DENIED, "table %s is managed by a catalog", c->folder);
        calve_error ignored; /* a bad codec must not block the change that mends it */
        if (calve_version_suffix(&suffix, base, &ignored) != CALVE_OK)
            CALVE_TRY(calve_version_suffix(&(const char *){0}, next, err));
        c->base_path =
            calve_arena_printf(&c->arena, "%s/metadata/%s", c->folder, calve_path_name(base->path));
        CALVE_TRY(calve_allocated(c->base_path, err));
    }
    c->number++;
    return calve_allocated(
        c->path = calve_arena_printf(&c->arena, "%s/metadata/v%" PRId64 "%s", c->folder, c->number, suffix),
        err);
}

/* A name is free again once its version is retired. Versions go oldest first, so while the base is there, a
 * free name after it has never been used. */
static calve_status check_base_is_head(folder_commit *c, calve_error *err) {
    bool found;
    if (!c->base_path) {
        CALVE_TRY(calve_folder_has_table(&found, c->io, c->folder, err));
        return found ? lost(c, err) : CALVE_OK;
    }
    const char *successor;
    CALVE_TRY(find_version(&successor, &c->arena, c->io, c->folder, c->number, err));
    CALVE_TRY(exists(&found, c->io, c->base_path, err));
    return successor || !found ? lost(c, err) : CALVE_OK;
}

static calve_status read_published(void *context, calve_error *err) {
    folder_commit *c = context;
    return calve_io_read_all(&c->found, c->io, c->path, err);
}

/* What the file holds tells whose it is. Without an answer, `st` stands. */
static calve_status look_at_file(folder_commit *c, calve_status st, calve_error *err) {
    if (calve_check_status(c->env, c->properties, read_published, c))
        st =
            calve_bytes_equal(calve_buf_view(&c->found), calve_buf_view(&c->bytes)) ? CALVE_OK : CALVE_EXISTS;
    return st == CALVE_EXISTS ? lost(c, err)
                              : calve_error_wrap(err, st, "cannot tell whether %s was published", c->path);
}

/* The base may have been retired since it was checked. Then the file counts only if the head descends from
 * it. */
static calve_status confirm(folder_commit *c, calve_error *err) {
    bool found = true;
    calve_error ignored;
    if (!c->base_path || (exists(&found, c->io, c->base_path, &ignored) == CALVE_OK && found))
        return CALVE_OK;
    calve_metadata *head;
    calve_status st = calve_folder_load(&head, c->env, c->io, c->folder, err);
    if (st == CALVE_OK && calve_version_place(head, c->path) < 0)
        st = calve_error_set(err, CALVE_COMMIT_UNKNOWN, "the newest version does not list it");
    calve_metadata_free(head);
    return calve_error_wrap(err, st == CALVE_OK ? st : CALVE_COMMIT_UNKNOWN,
                            "%s was written, but cannot be confirmed as part of the table's history",
                            c->path);
}

static calve_status publish(folder_commit *c, calve_error *err) {
    calve_status st = calve_io_publish(c->io, c->path, calve_buf_view(&c->bytes), false, err);
    if (st == CALVE_OK && calve_fault("catalog-lost-answer"))
        st = calve_error_set(err, CALVE_COMMIT_UNKNOWN, "injected fault");
    if (st == CALVE_EXISTS) return lost(c, err);
    if (st == CALVE_COMMIT_UNKNOWN) st = look_at_file(c, st, err);
    return st == CALVE_OK ? confirm(c, err) : st;
}

/* Some readers trust the hint, so a writer that was overtaken while writing it puts it right. */
static calve_status write_hint(folder_commit *c, calve_error *err) {
    const char *hint = calve_arena_printf(&c->arena, "%s/metadata/version-hint.text", c->folder);
    const char *checksum = calve_arena_printf(&c->arena, "%s/metadata/.version-hint.text.crc", c->folder);
    if (!hint || !checksum) return calve_error_nomem(err);
    CALVE_TRY(calve_io_remove(c->io, &checksum, 1, err)); /* Hadoop's, which would no longer match */
    newest head = {.number = c->number};
    int64_t written = -1;
    for (int attempt = 0; written != head.number && attempt < MAX_HINT_ATTEMPTS; attempt++) {
        char text[24];
        snprintf(text, sizeof text, "%" PRId64, written = head.number);
        CALVE_TRY(calve_io_publish(c->io, hint, calve_bytes_of(text), true, err));
        CALVE_TRY(climb(&head, &c->arena, c->io, c->folder, err));
    }
    return CALVE_OK;
}

calve_status calve_folder_commit(calve_metadata **out, const calve_env *env, calve_io *io,
                                 const calve_metadata *base, const calve_metadata *next, calve_error *err) {
    *out = NULL;
    folder_commit c = {.env = env, .io = io, .folder = next->location, .properties = &next->properties};
    calve_error late;
    calve_status st;
    CALVE_CHECK(name_files(&c, base, next, err));
    CALVE_CHECK(calve_version_prepare(out, &c.bytes, env, next, c.path, base, c.base_path, err));
    CALVE_CHECK(check_base_is_head(&c, err));
    CALVE_CHECK(publish(&c, err));
    if (write_hint(&c, &late) != CALVE_OK)
        calve_env_warn(env, "the change is committed, but the version hint is stale: %s", late.message);
    calve_version_retire(env, io, base, *out);
done:
    calve_buf_free(&c.bytes);
    calve_buf_free(&c.found);
    calve_arena_free(&c.arena);
    return st;
}

calve_status calve_same_folder(bool *out, calve_arena *arena, const char *a, const char *b,
                               calve_error *err) {
    struct stat first, second;
    if (calve_path_local(a) && calve_path_local(b) && stat(calve_path_local(a), &first) == 0) {
        *out = stat(calve_path_local(b), &second) == 0 && first.st_dev == second.st_dev &&
               first.st_ino == second.st_ino;
        return CALVE_OK;
    }
    CALVE_TRY(calve_path_normal(&a, arena, a, err));
    CALVE_TRY(calve_path_normal(&b, arena, b, err));
    *out = strcmp(a, b) == 0;
    return CALVE_OK;
}

calve_status calve_folder_holds(bool *out, calve_arena *arena, const char *folder, const char *file,
                                calve_error *err) {
    CALVE_TRY(calve_path_normal(&folder, arena, folder, err));
    CALVE_TRY(calve_path_normal(&file, arena, file, err));
    const char *parent = calve_arena_printf(arena, "%.*s", (int)(calve_path_name(file) - file), file);
    CALVE_TRY(calve_allocated(parent, err));
    return calve_same_folder(out, arena, folder, parent, err);
}
