/* tasks.c: the functions of calve/tasks.h. */
#include "calve/tasks.h"

#include "api/request.h"
#include "ops/tasks/driver.h"
#include "ops/tasks/worker.h"

enum { MOST_PIECES = 1 << 20 };
#define USUAL_TASK_BYTES (UINT64_C(1) << 30)

struct calve_tasks {
    calve_connection *db;
    calve_statements *statements; /* or NULL, for a command */
    calve_driver driver;
    calve_packer task;
    bool has_ended;
};

static void end(calve_tasks *tasks) {
    tasks->db->env.cancelled = false; /* an interrupted job must still remove its files */
    calve_driver_end(&tasks->driver);
    tasks->has_ended = true;
}

void calve_tasks_free(calve_tasks *tasks) {
    if (!tasks) return;
    if (!tasks->has_ended) end(tasks);
    calve_buf_free(&tasks->task.buf);
    calve_connection_release(tasks->db);
    calve_free(tasks);
}

/* Runs the statement on the driver. `*out` stays NULL if it stops to wait for tasks. */
static calve_status proceed(calve_result **out, calve_tasks *tasks, calve_error *err) {
    calve_terms *terms = &tasks->driver.roster.terms;
    calve_result *result;
    if (tasks->db->closed) return calve_error_set(err, CALVE_USAGE, "the connection is closed");
    CALVE_TRY(calve_result_new(&result, tasks->db, err));
    calve_driver_rewind(&tasks->driver);
    calve_status st = calve_request_run(&result->report, tasks->db, &terms->session, terms->request,
                                        tasks->statements, NULL, err);
    if (st == CALVE_OK) {
        calve_result_seal(*out = result);
        return CALVE_OK;
    }
    calve_result_free(result);
    return tasks->driver.is_waiting ? CALVE_OK : st;
}

static calve_status plan(calve_tasks **out, calve_connection *db, calve_statements *statements,
                         calve_packer *request, const calve_task_options *options, calve_error *err) {
    calve_share_limits limits = {options->task_bytes ? options->task_bytes : USUAL_TASK_BYTES,
                                 options->slots};
    calve_tasks *tasks = NULL;
    calve_result *result = NULL;
    calve_status st;
    CALVE_CHECK(calve_packed(request, err));
    CALVE_CHECK(calve_allocated(tasks = CALVE_NEW(calve_tasks, 1), err));
    *tasks = (calve_tasks){calve_connection_retain(db), statements};
    db->env.cancelled = false;
    CALVE_CHECK(calve_driver_init(&tasks->driver, &db->session, calve_buf_view(&request->buf), limits,
                                  options->divided_source ? options->piece_count : 1, err));
    st = proceed(&result, tasks, err);
    calve_result_free(result);
done:
    calve_buf_free(&request->buf);
    if (st != CALVE_OK) calve_tasks_free(tasks);
    *out = st == CALVE_OK ? tasks : NULL;
    return st;
}

calve_status calve_tasks_plan(calve_tasks **out, calve_statements *s, const calve_task_options *options,
                              calve_error *err) {
    CALVE_DEFAULT_ERROR(err);
    *out = NULL;
    calve_task_options known;
    CALVE_TRY(calve_sized_copy(&known, sizeof known, options, "calve_task_options", err));
    if (!s) return calve_error_set(err, CALVE_USAGE, "the statements are NULL");
    if (s->next == calve_statements_count(s)) return CALVE_OK;
    calve_statement_outline outline = calve_script_outline(s->script, s->next, known.divided_source);
    if (known.divided_source && !outline.merges_source)
        return calve_error_set(err, CALVE_UNSUPPORTED,
                               "%s is divided among tasks, so it can be read only by MERGE ... USING %s",
                               known.divided_source, known.divided_source);
    if (known.divided_source && known.piece_count - 1 >= MOST_PIECES)
        return calve_error_set(err, CALVE_USAGE, "a divided source has from 1 to %d pieces, not %zu",
                               MOST_PIECES, known.piece_count);
    if (!outline.is_divisible) return CALVE_OK;
    calve_packer request = {0};
    calve_request_of_statement(&request, s, known.divided_source);
    calve_status st = plan(out, s->db, s, &request, &known, err);
    if (st != CALVE_OK) {
        calve_session_abort(&s->db->session);
        s->next = calve_statements_count(s);
    }
    return st;
}

calve_status calve_tasks_plan_command(calve_tasks **out, calve_connection *db, const char *command,
                                      const char *const *operands, const char *const *command_options,
                                      const calve_task_options *options, calve_error *err) {
    CALVE_DEFAULT_ERROR(err);
    *out = NULL;
    calve_task_options known;
    CALVE_TRY(calve_sized_copy(&known, sizeof known, options, "calve_task_options", err));
    if (!db || !command) return calve_error_set(err, CALVE_USAGE, "the connection or the command is NULL");
    if (known.divided_source) return calve_error_set(err, CALVE_USAGE, "a command has no source to divide");
    if (strcmp(command, "compact") != 0 && strcmp(command, "convert-deletes") != 0 &&
        strcmp(command, "audit") != 0)
        return CALVE_OK;
    calve_packer request = {0};
    calve_request_of_command(&request, command, operands, command_options);
    return plan(out, db, NULL, &request, &known, err);
}

size_t calve_tasks_count(const calve_tasks *tasks) {
    return tasks->driver.roster.due.count;
}

bool calve_tasks_send_parcels(const calve_tasks *tasks) {
    return calve_tasks_count(tasks) && calve_task_sends(tasks->driver.roster.due.items[0]);
}

calve_status calve_tasks_get(calve_task *out, calve_tasks *tasks, size_t index, calve_error *err) {
    CALVE_DEFAULT_ERROR(err);
    *out = (calve_task){0};
    const calve_roster *roster = &tasks->driver.roster;
    if (index >= roster->due.count)
        return calve_error_set(err, CALVE_USAGE, "there is no task %zu among the %zu that are due", index,
                               roster->due.count);
    const calve_planned_task *task = roster->due.items[index];
    CALVE_TRY(calve_roster_pack(&tasks->task, roster, task, err));
    *out = (calve_task){{tasks->task.buf.data, tasks->task.buf.size},
                        task->address,
                        task->kind == CALVE_ROUTE_TASK ? (int64_t)task->piece : -1};
    return CALVE_OK;
}

calve_status calve_tasks_commit(calve_result **out, calve_tasks *tasks, const calve_message *results,
                                size_t result_count, calve_error *err) {
    CALVE_DEFAULT_ERROR(err);
    *out = NULL;
    if (!tasks || tasks->has_ended) return calve_error_set(err, CALVE_USAGE, "the job has ended");
    calve_roster *roster = &tasks->driver.roster;
    for (size_t i = 0; i < result_count; i++)
        CALVE_TRY(calve_error_wrap(
            err, calve_roster_accept(roster, (calve_bytes){results[i].data, results[i].size}, err),
            "result %zu", i + 1));
    tasks->driver.may_commit = true;
    calve_status st = calve_roster_advance(roster, err);
    if (st == CALVE_OK && !roster->due.count) st = proceed(out, tasks, err);
    if (st == CALVE_OK && !*out) return CALVE_OK;
    calve_statements *s = tasks->statements;
    if (s) s->next = st == CALVE_OK ? s->next + 1 : calve_statements_count(s);
    end(tasks);
    return st;
}

typedef struct {
    calve_connection *db;
    calve_task_io io;
} attempt;

static calve_status send_message(void *self, uint64_t address, calve_bytes bytes, calve_error *err) {
    const calve_task_io *io = self;
    if (io->send(io->context, address, &(calve_message){bytes.data, bytes.size})) return CALVE_OK;
    return calve_error_set(err, CALVE_CANCELLED, "the task could not send a message");
}

static calve_status receive_parcel(calve_bytes *out, void *self, calve_error *err) {
    const calve_task_io *io = self;
    calve_message parcel = {0};
    if (io->receive && !io->receive(io->context, &parcel))
        return calve_error_set(err, CALVE_CANCELLED, "the task could not receive a parcel");
    *out = (calve_bytes){parcel.data, parcel.size};
    return CALVE_OK;
}

static calve_status run_request(void *context, calve_session *session, calve_bytes request,
                                calve_error *err) {
    attempt *a = context;
    calve_inputs inputs = {sizeof inputs, .sources = a->io.sources, .source_count = a->io.source_count};
    calve_report report = {0};
    calve_status st = calve_request_run(&report, a->db, session, request, NULL, &inputs, err);
    calve_report_free(&report);
    return st;
}

calve_status calve_task_run(calve_connection *db, const calve_message *task, const calve_task_io *io,
                            calve_error *err) {
    CALVE_DEFAULT_ERROR(err);
    attempt a = {db};
    calve_packer result = {0};
    calve_post post = {receive_parcel, send_message, &a.io};
    calve_status st;
    CALVE_CHECK(calve_sized_copy(&a.io, sizeof a.io, io, "calve_task_io", err));
    if (!db || !task || !a.io.send) {
        st = calve_error_set(err, CALVE_USAGE, "the connection, the task or its way to send is NULL");
        goto done;
    }
    db->env.cancelled = false;
    CALVE_CHECK(calve_worker_run(&result, &db->session, (calve_bytes){task->data, task->size}, &post,
                                 run_request, &a, err));
    st = send_message(&a.io, CALVE_DRIVER_ADDRESS, calve_buf_view(&result.buf), err);
done:
    for (size_t i = 0; i < a.io.source_count; i++) {
        struct ArrowArrayStream *stream = a.io.sources[i].stream;
        if (stream && stream->release) stream->release(stream);
    }
    calve_buf_free(&result.buf);
    return st;
}
