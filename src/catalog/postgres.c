/* postgres.c: the SQL catalog's database, on PostgreSQL through libpq.
 *
 * Only an ERROR from the server proves that a statement had no effect. A connection that ends or falls silent
 * after a change was sent leaves its outcome unknown, and the change is never sent again. So a cancellation
 * drops the connection of a query, but asks the server to stop a change, and waits for its verdict. */
#include <libpq-fe.h>
#include <poll.h>
#include <stdlib.h>

#include "base/blocking.h"
#include "base/dynlib.h"
#include "catalog/database.h"
#include "storage/http/client.h"
#include "storage/http/url.h"

/* clang-format off */
#define FUNCTIONS(X)                                                                                         \
    X(PQconninfoParse) X(PQconninfoFree) X(PQconnectdbParams) X(PQstatus) X(PQerrorMessage) X(PQfinish)      \
    X(PQsetNoticeProcessor) X(PQsendQueryParams) X(PQsocket) X(PQconsumeInput) X(PQisBusy) X(PQgetResult)    \
    X(PQresultStatus) X(PQresultErrorField) X(PQntuples) X(PQnfields) X(PQgetisnull) X(PQgetvalue)           \
    X(PQcmdTuples) X(PQclear) X(PQpass) X(PQgetCancel) X(PQcancel) X(PQfreeCancel) X(PQfreemem)
/* clang-format on */

static struct { FUNCTIONS(CALVE_DYNLIB_POINTER) } lib;

static calve_dynlib library = {"a catalog in PostgreSQL",
                               "libpq5",
                               {"libpq.so.5", "libpq.5.dylib"},
                               (const char *const[]){FUNCTIONS(CALVE_DYNLIB_NAME) NULL},
                               &lib};

enum { ANSWER_TIMEOUT_MS = 60000 };

typedef struct postgres {
    calve_database base;
    const calve_env *env;
    calve_arena arena;
    const char *uri, *user, *password;
    PGconn *connection;
    bool was_asked_to_stop; /* the request may arrive late, so the connection takes no further statement */
} postgres;

/* libpq knows no "+driver". SQLAlchemy lets a password hold a bare slash or @, where libpq would take the
 * rest for a host or a port, and quote it. */
static calve_status respell_uri(postgres *db, const char *uri, calve_error *err) {
    const char *rest = strstr(uri, "://");
    if (!rest)
        return calve_error_set(err, CALVE_USAGE, "the uri must be like postgresql://user@host/database");
    rest += strlen("://");
    size_t size = strcspn(rest, "?");
    while (size && rest[size - 1] != '@') size--;
    calve_buf text = {0};
    calve_status st;
    CALVE_CHECK(calve_buf_append_text(&text, "postgresql://", err));
    if (size) CALVE_CHECK(calve_url_escape(&text, (calve_bytes){(const uint8_t *)rest, size - 1}, ":%", err));
    CALVE_CHECK(calve_buf_append_text(&text, rest + size - (size > 0), err));
    st = calve_allocated(db->uri = calve_arena_text(&db->arena, calve_buf_view(&text)), err);
done:
    calve_buf_free(&text);
    return st;
}

/* libpq's own complaints quote the uri. */
static calve_status check_uri(const char *uri, calve_error *err) {
    char *complaint = NULL;
    PQconninfoOption *options = lib.PQconninfoParse(uri, &complaint);
    if (!options && !complaint) return calve_error_nomem(err);
    if (complaint) lib.PQfreemem(complaint);
    bool is_valid = options != NULL;
    for (const PQconninfoOption *option = options; option && option->keyword; option++)
        if (option->val && strcmp(option->keyword, "port") == 0)
            is_valid &= !option->val[strspn(option->val, "0123456789,")];
    if (options) lib.PQconninfoFree(options);
    return is_valid
               ? CALVE_OK
               : calve_error_set(
                     err, CALVE_USAGE,
                     "the uri of the PostgreSQL catalog is malformed, or has an option that libpq lacks");
}

static void ignore_notice(void *context, const char *message) {
    (void)context, (void)message;
}

static void disconnect(postgres *db) {
    if (db->connection) lib.PQfinish(db->connection);
    db->connection = NULL;
    db->was_asked_to_stop = false;
}

static calve_status lose_connection(postgres *db, calve_status st, const char *problem, calve_error *err) {
    size_t size = strlen(problem);
    calve_error_set(err, st, "%.*s", (int)(size - (size && problem[size - 1] == '\n')), problem);
    calve_http_redact(err, lib.PQpass(db->connection));
    disconnect(db);
    return calve_error_wrap(err, st, "PostgreSQL");
}

static bool has_input(const postgres *db, int wait_ms) {
    return poll(&(struct pollfd){lib.PQsocket(db->connection), POLLIN}, 1, wait_ms) > 0;
}

/* A call that may wait on the network. libpq's way to connect without blocking would still block to look up a
 * name, and cannot give up on one host of several. */
typedef struct postgres_call {
    calve_blocking base;
    calve_arena arena;
    const char *uri, *user, *password;
    const char *seconds; /* to connect, or NULL for libpq to find */
    PGconn *connection;
    PGcancel *stopper;
} postgres_call;

static void free_call(calve_blocking *base) {
    postgres_call *call = (postgres_call *)base;
    if (call->connection) lib.PQfinish(call->connection);
    if (call->stopper) lib.PQfreeCancel(call->stopper);
    calve_arena_free(&call->arena);
    calve_free(call);
}

static void run_connect(calve_blocking *base) {
    postgres_call *call = (postgres_call *)base;
    /* The uri, as "dbname", overrides what comes before it. */
    const char *const keys[] = {"connect_timeout", "fallback_application_name", "dbname", "user",
                                "password",        "client_encoding",           NULL};
    const char *const values[] = {call->seconds,  "calve", call->uri, call->user,
                                  call->password, "UTF8",  NULL};
    call->connection = lib.PQconnectdbParams(keys, values, 1);
}

static calve_status open_connection(postgres *db, calve_error *err) {
    postgres_call *call = CALVE_NEW(postgres_call, 1);
    CALVE_TRY(calve_allocated(call, err));
    call->base = (calve_blocking){run_connect, free_call};
    /* libpq reads a variable only for what it was not given. */
    const char *seconds = getenv("PGCONNECT_TIMEOUT");
    call->seconds = seconds && seconds[0] ? NULL : "10";
    call->uri = calve_arena_strdup(&call->arena, db->uri);
    call->user = calve_arena_strdup(&call->arena, db->user);
    call->password = calve_arena_strdup(&call->arena, db->password);
    if (!call->uri || !call->user || !call->password) {
        free_call(&call->base);
        return calve_error_nomem(err);
    }
    calve_status st = calve_blocking_run(&call->base, db->env, err);
    if (st == CALVE_OK) {
        st = calve_allocated(db->connection = call->connection, err);
        call->connection = NULL;
    }
    calve_blocking_release(&call->base);
    return st;
}

static void run_stop(calve_blocking *base) {
    char problem[256];
    lib.PQcancel(((postgres_call *)base)->stopper, problem, sizeof problem);
}

/* Only the statement's own answer tells whether this had any effect. */
static void ask_to_stop(postgres *db) {
    postgres_call *call = CALVE_NEW(postgres_call, 1);
    if (!call) return;
    *call = (postgres_call){{run_stop, free_call}, .stopper = lib.PQgetCancel(db->connection)};
    db->was_asked_to_stop = true;
    calve_error ignored;
    (void)!calve_blocking_run(&call->base, db->env, &ignored);
    calve_blocking_release(&call->base);
}

static calve_status connect_once(postgres *db, calve_error *err) {
    /* An idle connection has something to read only when the server has ended it. */
    if (db->connection && (db->was_asked_to_stop || has_input(db, 0))) disconnect(db);
    if (db->connection) return CALVE_OK;
    CALVE_TRY(calve_dynlib_load(&library, err));
    CALVE_TRY(check_uri(db->uri, err));
    CALVE_TRY(open_connection(db, err));
    if (lib.PQstatus(db->connection) != CONNECTION_OK) {
        const char *problem = lib.PQerrorMessage(db->connection);
        bool is_denied = strstr(problem, "password") || strstr(problem, "authentication");
        return lose_connection(db, is_denied ? CALVE_DENIED : CALVE_IO, problem, err);
    }
    lib.PQsetNoticeProcessor(db->connection, ignore_notice, NULL);
    return CALVE_OK;
}

/* `lost` is the status for an answer that does not come. */
static calve_status await_input(postgres *db, calve_status lost, calve_error *err) {
    for (int waited_ms = 0; lib.PQisBusy(db->connection); waited_ms += CALVE_NAP_MS) {
        if (has_input(db, CALVE_NAP_MS)) waited_ms = 0;
        if (!lib.PQconsumeInput(db->connection))
            return lose_connection(db, lost, lib.PQerrorMessage(db->connection), err);
        if (waited_ms >= ANSWER_TIMEOUT_MS) return lose_connection(db, lost, "timed out", err);
        if (!waited_ms || !db->env->cancelled) continue;
        if (lost == CALVE_IO) return lose_connection(db, CALVE_CANCELLED, "cancelled", err);
        if (!db->was_asked_to_stop) ask_to_stop(db);
    }
    return CALVE_OK;
}

static calve_status check_result(postgres *db, const PGresult *result, calve_status lost, calve_error *err) {
    ExecStatusType kind = lib.PQresultStatus(result);
    if (kind == PGRES_COMMAND_OK || kind == PGRES_TUPLES_OK) return CALVE_OK;
    const char *state = lib.PQresultErrorField(result, PG_DIAG_SQLSTATE);
    const char *severity = lib.PQresultErrorField(result, PG_DIAG_SEVERITY_NONLOCALIZED);
    /* A pooler reports the loss of its own connection in class 08. */
    if (!state || !severity || strcmp(severity, "ERROR") != 0 || strncmp(state, "08", 2) == 0 ||
        strcmp(state, "40003") == 0)
        return lose_connection(db, lost, lib.PQerrorMessage(db->connection), err);
    if (db->was_asked_to_stop && strcmp(state, "57014") == 0) /* query_canceled */
        return calve_error_set(err, CALVE_CANCELLED, "cancelled");
    /* By SQLSTATE: a taken key, table or type; a lost race or deadlock; no privilege or a read-only server.
     */
    calve_status st = strstr("23505 42P07 42710", state) ? CALVE_EXISTS
                      : strstr("40001 40P01", state)     ? CALVE_CONFLICT
                      : strstr("42501 25006", state)     ? CALVE_DENIED
                                                         : CALVE_IO;
    const char *message = lib.PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY);
    return calve_error_set(err, st, "PostgreSQL: %s", message ? message : state);
}

/* The caller clears `*out`, even on failure. */
static calve_status run(PGresult **out, postgres *db, calve_statement statement, calve_status lost,
                        calve_error *err) {
    *out = NULL;
    CALVE_TRY(connect_once(db, err));
    if (!lib.PQsendQueryParams(db->connection, statement.text, (int)statement.value_count, NULL,
                               statement.values, NULL, NULL, 0))
        return lose_connection(db, lost, lib.PQerrorMessage(db->connection), err);
    /* The commit follows the statement's own result, and may yet fail, so the last result counts. */
    for (;;) {
        CALVE_TRY(await_input(db, lost, err));
        PGresult *next = lib.PQgetResult(db->connection);
        if (!next) return check_result(db, *out, lost, err);
        lib.PQclear(*out);
        *out = next;
    }
}

static calve_status copy_cells(calve_names *cells, calve_arena *arena, const PGresult *result,
                               calve_error *err) {
    for (int row = 0; row < lib.PQntuples(result); row++)
        for (int column = 0; column < lib.PQnfields(result); column++) {
            const char *text = NULL;
            if (!lib.PQgetisnull(result, row, column))
                CALVE_TRY(calve_allocated(
                    text = calve_arena_strdup(arena, lib.PQgetvalue(result, row, column)), err));
            CALVE_TRY(CALVE_VEC_PUSH(cells, text, err));
        }
    return CALVE_OK;
}

static calve_status query(calve_names *cells, calve_arena *arena, calve_database *self,
                          calve_statement statement, calve_error *err) {
    PGresult *result;
    calve_status st = run(&result, (postgres *)self, statement, CALVE_IO, err);
    if (st == CALVE_OK) st = copy_cells(cells, arena, result, err);
    if (result) lib.PQclear(result);
    return st;
}

static calve_status has_column(bool *out, calve_database *self, const char *table, const char *column,
                               calve_error *err) {
    const char *text =
        "SELECT 1 FROM pg_attribute WHERE attrelid = to_regclass($1) AND attname = $2 AND NOT attisdropped";
    PGresult *result;
    calve_status st = run(&result, (postgres *)self,
                          (calve_statement){text, (const char *[]){table, column}, 2}, CALVE_IO, err);
    *out = st == CALVE_OK && lib.PQntuples(result) > 0;
    if (result) lib.PQclear(result);
    return st;
}

static calve_status execute(int64_t *changed, calve_database *self, calve_statement statement,
                            calve_error *err) {
    PGresult *result;
    calve_status st = run(&result, (postgres *)self, statement, CALVE_COMMIT_UNKNOWN, err);
    if (st != CALVE_OK || !calve_parse_int(changed, lib.PQcmdTuples(result))) *changed = 0;
    if (result) lib.PQclear(result);
    return st;
}

static void free_database(calve_database *self) {
    disconnect((postgres *)self);
    calve_arena_free(&((postgres *)self)->arena);
    calve_free(self);
}

calve_status calve_postgres_new(calve_database **out, const calve_env *env, const char *uri,
                                const calve_props *settings, calve_error *err) {
    static const calve_database_ops ops = {has_column, query, execute, free_database};
    *out = NULL;
    postgres *db = CALVE_NEW(postgres, 1);
    CALVE_TRY(calve_allocated(db, err));
    *db = (postgres){{&ops}, env};
    /* libpq takes an empty value as none. */
    db->user = calve_arena_strdup(&db->arena, calve_props_get(settings, "jdbc.user", ""));
    db->password = calve_arena_strdup(&db->arena, calve_props_get(settings, "jdbc.password", ""));
    calve_status st = db->user && db->password ? respell_uri(db, uri, err) : calve_error_nomem(err);
    if (st == CALVE_OK)
        *out = &db->base;
    else
        free_database(&db->base);
    return st;
}
