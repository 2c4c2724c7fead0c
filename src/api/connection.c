/* connection.c: a connection's life and settings. */
#include "api/handles.h"
#include "ops/command.h"
#include "sql/sql.h"

enum { MIN_MEMORY_LIMIT = 1 << 20, MAX_THREADS = 256 };

const char *calve_version(void) {
    return CALVE_VERSION;
}

calve_status calve_sized_copy(void *out, size_t size, const void *given, const char *what, calve_error *err) {
    memset(out, 0, size);
    if (!given) return CALVE_OK;
    size_t given_size = *(const size_t *)given;
    if (given_size < sizeof given_size)
        return calve_error_set(err, CALVE_USAGE, "%s has no struct_size", what);
    memcpy(out, given, CALVE_MIN(size, given_size));
    for (size_t i = size; i < given_size; i++)
        if (((const uint8_t *)given)[i])
            return calve_error_set(err, CALVE_USAGE, "%s sets a member that Calve %s does not have", what,
                                   CALVE_VERSION);
    return CALVE_OK;
}

/* The engine calls its hooks from many threads at once, and the caller's see one at a time. */
static void warn(void *self, const char *message) {
    calve_connection *db = self;
    pthread_mutex_lock(&db->callback_lock);
    if (db->callbacks.warn) db->callbacks.warn(db->callbacks.context, message);
    pthread_mutex_unlock(&db->callback_lock);
}

static void progress(void *self, const char *step, uint64_t done, uint64_t total) {
    calve_connection *db = self;
    pthread_mutex_lock(&db->callback_lock);
    if (db->callbacks.progress) db->callbacks.progress(db->callbacks.context, step, done, total);
    pthread_mutex_unlock(&db->callback_lock);
}

static bool confirm(void *self, const char *plan) {
    calve_connection *db = self;
    pthread_mutex_lock(&db->callback_lock);
    bool agreed = db->callbacks.confirm && db->callbacks.confirm(db->callbacks.context, plan);
    pthread_mutex_unlock(&db->callback_lock);
    return agreed;
}

static calve_status choose(int *out, const char *name, const char *value, const char *const *choices,
                           int count, calve_error *err) {
    for (*out = 0; *out < count; ++*out)
        if (strcmp(choices[*out], value) == 0) return CALVE_OK;
    calve_error_set(err, CALVE_USAGE, "%s is", name);
    for (int i = 0; i < count; i++)
        calve_error_append(err, "%s %s", !i ? "" : i + 1 < count ? "," : " or", choices[i]);
    calve_error_append(err, ", not '%s'", value);
    return CALVE_USAGE;
}

static calve_status set_switch(bool *setting, const char *name, const char *value, calve_error *err) {
    int choice;
    CALVE_TRY(choose(&choice, name, value, (const char *const[]){"false", "true"}, 2, err));
    *setting = choice;
    return CALVE_OK;
}

static calve_status set_memory_limit(uint64_t bytes, calve_error *err) {
    if (bytes < MIN_MEMORY_LIMIT)
        return calve_error_set(err, CALVE_USAGE,
                               "a memory-limit of %" PRIu64 " bytes is under the least, 1MB", bytes);
    calve_mem_set_limit((size_t)CALVE_MIN(bytes, SIZE_MAX - 1));
    return CALVE_OK;
}

static calve_status set_threads(calve_connection *db, int64_t count, calve_error *err) {
    if (count < 0 || count > MAX_THREADS)
        return calve_error_set(err, CALVE_USAGE, "threads is from 1 to %d, or 0 for every core", MAX_THREADS);
    calve_pool *pool;
    CALVE_TRY(calve_pool_new(&pool, (unsigned)count, err));
    calve_pool_free(db->env.pool);
    db->env.pool = pool;
    return CALVE_OK;
}

/* The settings that running work holds on to. */
static calve_status set_resource(calve_connection *db, const char *name, const char *value,
                                 calve_error *err) {
    if (db->references > 1 || db->session.in_transaction)
        return calve_error_set(err, CALVE_USAGE, "%s cannot change while a result or a transaction is open",
                               name);
    int64_t count;
    if (strcmp(name, "threads") == 0)
        return set_threads(db, calve_parse_int(&count, value) ? count : -1, err);
    const char *copy = calve_arena_strdup(&db->arena, value);
    CALVE_TRY(calve_allocated(copy, err));
    db->env.temp_dir = copy;
    return CALVE_OK;
}

calve_status calve_set(calve_connection *db, const char *name, const char *value, calve_error *err) {
    static const char *const levels[] = {
        [CALVE_VERIFY_STANDARD] = "standard", [CALVE_VERIFY_FULL] = "full", [CALVE_VERIFY_OFF] = "off"};
    static const char *const modes[] = {[CALVE_MODE_OF_TABLE] = "table",
                                        [CALVE_COPY_ON_WRITE] = "copy-on-write",
                                        [CALVE_MERGE_ON_READ] = "merge-on-read",
                                        [CALVE_MODE_AUTO] = "auto"};
    CALVE_DEFAULT_ERROR(err);
    if (!db || !name || !value) return calve_error_set(err, CALVE_USAGE, "calve_set was given NULL");
    calve_session *session = &db->session;
    int choice;
    if (session->in_transaction && (strcmp(name, "dry-run") == 0 || strcmp(name, "verify") == 0))
        return calve_error_set(err, CALVE_USAGE, "%s cannot change inside a transaction", name);
    if (strcmp(name, "dry-run") == 0) return set_switch(&session->dry_run, name, value, err);
    if (strcmp(name, "relocate") == 0) return set_switch(&session->relocate, name, value, err);
    if (strcmp(name, "record-condition") == 0)
        return set_switch(&session->record_condition, name, value, err);
    if (strcmp(name, "threads") == 0 || strcmp(name, "temp-dir") == 0)
        return set_resource(db, name, value, err);
    if (strcmp(name, "verify") == 0) {
        CALVE_TRY(choose(&choice, name, value, levels, CALVE_COUNT(levels), err));
        session->verify = (calve_verify_level)choice;
        return CALVE_OK;
    }
    if (strcmp(name, "mode") == 0) {
        CALVE_TRY(choose(&choice, name, value, modes, CALVE_COUNT(modes), err));
        session->mode = (calve_mode)choice;
        return CALVE_OK;
    }
    if (strcmp(name, "memory-limit") != 0)
        return calve_error_set(err, CALVE_USAGE, "unknown setting '%s'", name);
    int64_t bytes;
    if (calve_parse_size(&bytes, value)) return set_memory_limit((uint64_t)bytes, err);
    return calve_error_set(err, CALVE_USAGE, "memory-limit is a size such as 512MB, not '%s'", value);
}

static calve_status open_catalog(calve_connection *db, const calve_options *o, calve_error *err) {
    calve_catalog **out = &db->session.catalog;
    if (!o->catalog_settings) return calve_catalog_open(out, &db->env, o->warehouse, o->catalog, err);
    calve_props settings = {0};
    for (const char *const *pair = o->catalog_settings; *pair; pair += 2) {
        if (!pair[1])
            return calve_error_set(err, CALVE_USAGE, "the catalog setting %s has no value", pair[0]);
        CALVE_TRY(calve_props_set(&settings, &db->arena, pair[0], pair[1], err));
    }
    if (o->warehouse) CALVE_TRY(calve_props_set(&settings, &db->arena, "warehouse", o->warehouse, err));
    return calve_catalog_connect(out, &db->env, o->catalog ? o->catalog : "default", &settings, err);
}

static calve_status start(calve_connection *db, const calve_options *o, calve_error *err) {
    db->callbacks = *o;
    db->env.self = db;
    db->env.warn = o->warn ? warn : NULL;
    db->env.progress = o->progress ? progress : NULL;
    db->session = (calve_session){.env = &db->env,
                                  .dry_run = o->dry_run,
                                  .relocate = o->relocate,
                                  .record_condition = o->record_condition,
                                  .confirm = o->confirm ? confirm : NULL,
                                  .self = db,
                                  .bind_condition = calve_sql_condition};
    CALVE_TRY(set_threads(db, o->threads, err));
    if (o->verify) CALVE_TRY(calve_set(db, "verify", o->verify, err));
    if (o->mode) CALVE_TRY(calve_set(db, "mode", o->mode, err));
    if (o->temp_dir) CALVE_TRY(calve_set(db, "temp-dir", o->temp_dir, err));
    CALVE_TRY(open_catalog(db, o, err));
    if (o->memory_limit) return set_memory_limit(o->memory_limit, err);
    (void)calve_memory_limit();
    return CALVE_OK;
}

calve_status calve_connect(calve_connection **out, const calve_options *options, calve_error *err) {
    CALVE_DEFAULT_ERROR(err);
    *out = NULL;
    calve_options known;
    CALVE_TRY(calve_sized_copy(&known, sizeof known, options, "calve_options", err));
    calve_connection *db = CALVE_NEW(calve_connection, 1);
    CALVE_TRY(calve_allocated(db, err));
    db->references = 1;
    pthread_mutex_init(&db->callback_lock, NULL);
    calve_status st = start(db, &known, err);
    if (st == CALVE_OK)
        *out = db;
    else
        calve_connection_release(db);
    return st;
}

calve_connection *calve_connection_retain(calve_connection *db) {
    db->references++;
    return db;
}

void calve_connection_release(calve_connection *db) {
    if (--db->references) return;
    calve_session_end(&db->session);
    calve_catalog_free(db->session.catalog);
    calve_pool_free(db->env.pool);
    calve_arena_free(&db->arena);
    pthread_mutex_destroy(&db->callback_lock);
    calve_free(db);
}

void calve_close(calve_connection *db) {
    if (!db) return;
    if (db->session.in_transaction) calve_session_rollback(&db->session);
    db->closed = true;
    pthread_mutex_lock(&db->callback_lock);
    db->callbacks = (calve_options){0};
    pthread_mutex_unlock(&db->callback_lock);
    calve_connection_release(db);
}

bool calve_in_transaction(const calve_connection *db) {
    return db->session.in_transaction;
}

_Static_assert(ATOMIC_BOOL_LOCK_FREE == 2, "an interrupt must be safe in a signal handler");

void calve_interrupt(calve_connection *db) {
    if (db) db->env.cancelled = true;
}
