/* sqlite.c: the SQL catalog's driver for SQLite.
 *
 * Other engines share the file, so its journal mode is left as it is found. */
#include <errno.h>
#include <poll.h>
#include <sqlite3.h>
#include <stdio.h>
#include <unistd.h>

#include "catalog/database.h"
#include "storage/path.h"

enum { BUSY_TIMEOUT_MS = 60000, BUSY_PAUSE_MS = 5 };

typedef struct sqlite_database {
    calve_database base;
    const calve_env *env;
    const char *path;
    sqlite3 *handle; /* NULL until the file is there */
    calve_arena arena;
} sqlite_database;

static calve_status failure(const sqlite_database *db, int code, bool writing, calve_error *err) {
    calve_status status;
    switch (code & 0xFF) {
    case SQLITE_NOMEM: return calve_error_nomem(err);
    case SQLITE_BUSY:
        CALVE_TRY(calve_env_check(db->env, err));
        status = CALVE_IO;
        break;
    case SQLITE_CONSTRAINT:
        status = code == SQLITE_CONSTRAINT_PRIMARYKEY || code == SQLITE_CONSTRAINT_UNIQUE ? CALVE_EXISTS
                                                                                          : CALVE_INVALID;
        break;
    case SQLITE_READONLY:
    case SQLITE_PERM: status = CALVE_DENIED; break;
    case SQLITE_CORRUPT:
    case SQLITE_NOTADB: status = CALVE_CORRUPT; break;
    /* A sync can fail after the journal is gone, and the change then stands. */
    case SQLITE_IOERR: status = writing ? CALVE_COMMIT_UNKNOWN : CALVE_IO; break;
    default: status = CALVE_IO; break;
    }
    return calve_error_set(err, status, "catalog file %s: %s", db->path,
                           db->handle ? sqlite3_errmsg(db->handle) : sqlite3_errstr(code));
}

/* An empty file is a database, and storage knows how to make its folders durable. */
static calve_status create_file(const sqlite_database *db, calve_error *err) {
    calve_io *io;
    CALVE_TRY(calve_io_new(&io, db->env, NULL, err));
    calve_status st = calve_io_publish(io, db->path, calve_bytes_of(""), false, err);
    calve_io_free(io);
    return st == CALVE_EXISTS ? CALVE_OK : st == CALVE_COMMIT_UNKNOWN ? CALVE_IO : st;
}

/* sqlite3_busy_timeout() would wait out a cancellation, and some builds round sqlite3_sleep() up to a second.
 */
static int wait_for_lock(void *self, int attempts) {
    const sqlite_database *db = self;
    if (db->env->cancelled || attempts >= BUSY_TIMEOUT_MS / BUSY_PAUSE_MS) return 0;
    poll(NULL, 0, BUSY_PAUSE_MS);
    return 1;
}

/* Without `create`, an absent file leaves the handle NULL. */
static calve_status open_file(sqlite_database *db, bool create, calve_error *err) {
    if (db->handle) return CALVE_OK;
    if (access(db->path, F_OK) != 0) {
        if (errno != ENOENT) return calve_error_errno(err, errno, "catalog file %s", db->path);
        if (!create) return CALVE_OK;
        CALVE_TRY(create_file(db, err));
    }
    int code = sqlite3_open_v2(db->path, &db->handle, SQLITE_OPEN_READWRITE, NULL);
    if (code == SQLITE_OK) code = sqlite3_extended_result_codes(db->handle, 1);
    if (code == SQLITE_OK) code = sqlite3_busy_handler(db->handle, wait_for_lock, db);
    /* FULL would not sync the removal of the journal, and a power cut could then undo a commit. */
    if (code == SQLITE_OK) code = sqlite3_exec(db->handle, "PRAGMA synchronous = EXTRA", NULL, NULL, NULL);
    if (code == SQLITE_OK) return CALVE_OK;
    calve_status st = failure(db, code, false, err);
    sqlite3_close(db->handle);
    db->handle = NULL;
    return st;
}

static calve_status prepare(sqlite3_stmt **out, const sqlite_database *db, calve_statement statement,
                            calve_error *err) {
    int code = sqlite3_prepare_v2(db->handle, statement.text, -1, out, NULL);
    for (size_t i = 0; code == SQLITE_OK && i < statement.value_count; i++) {
        char name[24]; /* to SQLite "$2" is a name, not a place */
        snprintf(name, sizeof name, "$%zu", i + 1);
        code = sqlite3_bind_text(*out, sqlite3_bind_parameter_index(*out, name), statement.values[i], -1,
                                 SQLITE_STATIC);
    }
    return code == SQLITE_OK ? CALVE_OK : failure(db, code, false, err);
}

static calve_status append_row(calve_names *cells, calve_arena *arena, sqlite3_stmt *row, calve_error *err) {
    for (int i = 0; i < sqlite3_column_count(row); i++) {
        const char *text = NULL;
        if (sqlite3_column_type(row, i) != SQLITE_NULL) {
            CALVE_TRY(calve_allocated(text = (const char *)sqlite3_column_text(row, i), err));
            CALVE_TRY(calve_allocated(text = calve_arena_strdup(arena, text), err));
        }
        CALVE_TRY(CALVE_VEC_PUSH(cells, text, err));
    }
    return CALVE_OK;
}

static calve_status query(calve_names *cells, calve_arena *arena, calve_database *self,
                          calve_statement statement, calve_error *err) {
    sqlite_database *db = (sqlite_database *)self;
    CALVE_TRY(open_file(db, false, err));
    if (!db->handle) return CALVE_OK;
    sqlite3_stmt *prepared = NULL;
    calve_status st;
    int code;
    CALVE_CHECK(prepare(&prepared, db, statement, err));
    while ((code = sqlite3_step(prepared)) == SQLITE_ROW)
        CALVE_CHECK(append_row(cells, arena, prepared, err));
    if (code != SQLITE_DONE) st = failure(db, code, false, err);
done:
    sqlite3_finalize(prepared);
    return st;
}

static calve_status execute(int64_t *changed, calve_database *self, calve_statement statement,
                            calve_error *err) {
    sqlite_database *db = (sqlite_database *)self;
    CALVE_TRY(open_file(db, true, err));
    sqlite3_stmt *prepared = NULL;
    calve_status st = prepare(&prepared, db, statement, err);
    if (st == CALVE_OK) {
        int code = sqlite3_step(prepared);
        if (code == SQLITE_DONE)
            *changed = sqlite3_changes(db->handle);
        else
            st = failure(db, code, true, err);
    }
    sqlite3_finalize(prepared);
    return st;
}

static calve_status has_column(bool *out, calve_database *self, const char *table, const char *column,
                               calve_error *err) {
    calve_arena arena = {0};
    calve_names cells = {0};
    const char *values[] = {table, column};
    calve_statement statement = {"SELECT name FROM pragma_table_info($1) WHERE lower(name) = $2", values, 2};
    calve_status st = query(&cells, &arena, self, statement, err);
    *out = cells.count > 0;
    CALVE_VEC_FREE(&cells);
    calve_arena_free(&arena);
    return st;
}

static void free_database(calve_database *self) {
    sqlite_database *db = (sqlite_database *)self;
    sqlite3_close(db->handle);
    calve_arena_free(&db->arena);
    calve_free(db);
}

calve_status calve_sqlite_new(calve_database **out, const calve_env *env, const char *path,
                              calve_error *err) {
    static const calve_database_ops ops = {has_column, query, execute, free_database};
    *out = NULL;
    if (!calve_path_local(path))
        return calve_error_set(err, CALVE_USAGE, "catalog file %s is not a local file", path);
    sqlite_database *db = CALVE_NEW(sqlite_database, 1);
    CALVE_TRY(calve_allocated(db, err));
    *db = (sqlite_database){.base = {&ops}, .env = env};
    calve_status st = calve_path_absolute(&db->path, &db->arena, calve_path_local(path), err);
    if (st == CALVE_OK)
        *out = &db->base;
    else
        free_database(&db->base);
    return st;
}
