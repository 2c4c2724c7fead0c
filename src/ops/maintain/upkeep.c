/* upkeep.c: runs one maintenance commit, and measures the table before and after it. */
#include "ops/maintain/upkeep.h"

#include "scan/plan.h"
#include "verify/parts.h"

calve_target calve_target_of(calve_session *session, const calve_arguments *arguments) {
    return (calve_target){session, arguments->operands[0],
                          calve_props_get(&arguments->options, "branch", "main")};
}

calve_status calve_refuse_in_transaction(const calve_session *session, const char *command,
                                         calve_error *err) {
    if (!session->in_transaction) return CALVE_OK;
    return calve_error_set(err, CALVE_UNSUPPORTED, "%s cannot run inside a transaction", command);
}

static void count_file(calve_census *census, const calve_entry *entry) {
    calve_heap *heap = entry->content == CALVE_DATA ? &census->data : &census->deletes;
    heap->files++;
    /* Sizes are only claims, so the sum may wrap. */
    (void)__builtin_add_overflow(
        heap->bytes, calve_entry_is_vector(entry) ? entry->content_size : entry->file_size, &heap->bytes);
}

static calve_status take_census(calve_census *out, const calve_view *view, const calve_snapshot *snapshot,
                                calve_error *err) {
    calve_manifest_list list;
    CALVE_TRY(calve_view_manifests(&list, view, snapshot, err));
    *out = (calve_census){.manifests.files = (int64_t)list.count};
    for (size_t i = 0; i < list.count; i++) out->manifests.bytes += list.items[i].length;
    calve_entries files = {0};
    calve_status st = calve_view_files(&files, &files, view, snapshot, err);
    for (size_t i = 0; i < files.count; i++) count_file(out, files.items[i]);
    CALVE_VEC_FREE(&files);
    return st;
}

static calve_heap moved(calve_heap heap, calve_heap less, calve_heap more) {
    return (calve_heap){heap.files - less.files + more.files, heap.bytes - less.bytes + more.bytes};
}

static calve_census adjusted(calve_census census, calve_census less, calve_census more) {
    return (calve_census){moved(census.data, less.data, more.data),
                          moved(census.deletes, less.deletes, more.deletes),
                          moved(census.manifests, less.manifests, more.manifests)};
}

typedef struct {
    const char *branch, *command;
    calve_chore_fn fill;
    void *context;
    calve_upkeep result;
} attempt;

static calve_status conclude(calve_upkeep *result, calve_chore *chore, calve_error *err) {
    calve_change *change = chore->change;
    calve_census removed = {0};
    for (size_t i = 0; i < change->touches.count; i++)
        if (change->touches.items[i]->removed) count_file(&removed, change->touches.items[i]->file);
    for (size_t i = 0; i < change->removed_deletes.count; i++)
        count_file(&removed, change->removed_deletes.items[i]);
    result->commits = 1;
    result->data_files_removed = removed.data.files;
    result->delete_files_removed = removed.deletes.files;
    result->files_spliced = chore->files_spliced;
    if (chore->dry_run && calve_job_is_task(chore->job)) {
        chore->job->outcome->delete_files_added = chore->foreseen.deletes.files;
        chore->job->outcome->merge_on_read_bytes = chore->foreseen.deletes.bytes;
    } else if (chore->dry_run) {
        if (change->rewrites_manifests) removed.manifests = result->before.manifests;
        result->after = adjusted(result->before, removed, chore->foreseen);
        return CALVE_OK;
    }
    const calve_snapshot *staged;
    chore->change = NULL;
    CALVE_TRY(calve_job_stage(&staged, chore->job, change, err));
    result->snapshot_id = staged->id;
    return take_census(&result->after, &chore->job->txn->view, staged, err);
}

static calve_status work(calve_job *job, void *context, calve_error *err) {
    attempt *a = context;
    calve_chore chore = {job, .dry_run = job->session->dry_run};
    calve_status st;
    a->result = (calve_upkeep){0};
    job->txn->is_patient = true;
    CALVE_CHECK(calve_change_new(&chore.change, &job->txn->view, a->branch, a->command, err));
    if (!chore.change->read) goto done;
    chore.change->keeps_rows = true;
    CALVE_CHECK(take_census(&a->result.before, &job->txn->view, chore.change->read, err));
    a->result.after = a->result.before;
    CALVE_CHECK(a->fill(&chore, a->context, err));
    if (!calve_change_is_empty(chore.change)) st = conclude(&a->result, &chore, err);
done:
    calve_change_free(chore.change);
    return st;
}

calve_status calve_upkeep_run(calve_upkeep *total, const calve_target *target, const char *command,
                              calve_chore_fn fill, void *context, calve_error *err) {
    attempt a = {target->branch, command, fill, context};
    calve_outcome outcome;
    CALVE_TRY(calve_refuse_in_transaction(target->session, command, err));
    CALVE_TRY(calve_session_change(&outcome, target->session, target->table, work, &a, err));
    if (!total->is_measured) total->before = total->after = a.result.before;
    total->is_measured = true;
    total->after = adjusted(total->after, a.result.before, a.result.after);
    total->commits += a.result.commits;
    total->data_files_removed += a.result.data_files_removed;
    total->delete_files_removed += a.result.delete_files_removed;
    total->files_spliced += a.result.files_spliced;
    if (a.result.commits) total->snapshot_id = a.result.snapshot_id;
    return CALVE_OK;
}

calve_status calve_chore_choose(calve_entries *out, calve_chore *chore, const char *where, calve_error *err) {
    calve_change *change = chore->change;
    calve_session *session = chore->job->session;
    if (where)
        CALVE_TRY(session->bind_condition(&change->isolation.scope, &chore->job->txn->arena, session,
                                          change->view.metadata->schema->type, where, err));
    return calve_choose_files(out, &change->view, change->read, change->isolation.scope, err);
}

calve_status calve_chore_drop_deletes(calve_chore *chore, const calve_map *settled, calve_map *kept,
                                      calve_error *err) {
    calve_change *change = chore->change;
    calve_entries data = {0}, deletes = {0}, applicable = {0};
    calve_delete_index index = {0};
    calve_status st;
    CALVE_CHECK(calve_view_files(&data, &deletes, &change->view, change->read, err));
    CALVE_CHECK(calve_delete_index_build(&index, &change->view, &deletes, err));
    for (size_t i = 0; i < data.count && kept->entries.count < deletes.count; i++) {
        if (calve_map_get(settled, CALVE_KEY(data.items[i]))) continue;
        CALVE_CHECK(calve_deletes_for(&applicable, &index, data.items[i], err));
        for (size_t k = 0; k < applicable.count; k++)
            CALVE_CHECK(calve_map_put(kept, CALVE_KEY(applicable.items[k]), change, err));
    }
    change->removed_deletes.count = 0; /* any that a new mask took in are found again here */
    for (size_t i = 0; i < deletes.count; i++)
        if (!calve_map_get(kept, CALVE_KEY(deletes.items[i])))
            CALVE_CHECK(calve_change_remove_delete(change, deletes.items[i], err));
done:
    calve_delete_index_free(&index);
    CALVE_VEC_FREE(&data);
    CALVE_VEC_FREE(&deletes);
    CALVE_VEC_FREE(&applicable);
    return st;
}

static calve_status add_bystanders(calve_entries *files, calve_chore *chore, calve_error *err) {
    calve_change *change = chore->change;
    calve_map settled = {0}, kept = {0};
    calve_entries data = {0}, reaching = {0};
    calve_delete_scopes reach = {0};
    calve_status st;
    for (size_t i = 0; i < files->count; i++)
        CALVE_CHECK(calve_map_put(&settled, CALVE_KEY(files->items[i]), files, err));
    CALVE_CHECK(calve_chore_drop_deletes(chore, &settled, &kept, err));
    CALVE_CHECK(calve_delete_scopes_init(&reach, change->view.metadata, &change->removed_deletes, err));
    CALVE_CHECK(calve_view_files(&data, NULL, &change->view, change->read, err));
    for (size_t i = 0; i < data.count; i++) {
        if (calve_map_get(&settled, CALVE_KEY(data.items[i]))) continue;
        CALVE_CHECK(calve_deletes_reaching(&reaching, &reach, data.items[i], err));
        if (reaching.count) CALVE_CHECK(CALVE_VEC_PUSH(files, data.items[i], err));
    }
done:
    change->removed_deletes.count = 0; /* what the tasks confirm decides */
    calve_delete_scopes_free(&reach);
    calve_map_free(&settled);
    calve_map_free(&kept);
    CALVE_VEC_FREE(&data);
    CALVE_VEC_FREE(&reaching);
    return st;
}

calve_status calve_chore_run(calve_chore *chore, calve_workload *work, calve_error *err) {
    calve_job *job = chore->job;
    if (!calve_job_delegates(job)) return calve_job_run(job, chore->change, work, err);
    CALVE_TRY(add_bystanders(work->files, chore, err));
    CALVE_TRY(calve_job_run(job, chore->change, work, err));
    chore->files_spliced = work->files_spliced;
    chore->foreseen.deletes =
        (calve_heap){job->outcome->delete_files_added, job->outcome->merge_on_read_bytes};
    return CALVE_OK;
}

calve_status calve_upkeep_describe(calve_buf *out, const calve_upkeep *u, const char *separator,
                                   calve_error *err) {
    const struct {
        const char *noun;
        calve_heap before, after;
        bool shown;
    } kinds[] = {
        {"data file", u->before.data, u->after.data, u->data_files_removed > 0},
        {"delete file", u->before.deletes, u->after.deletes,
         u->delete_files_removed || u->before.deletes.files != u->after.deletes.files},
        {"manifest", u->before.manifests, u->after.manifests,
         !u->data_files_removed && !u->delete_files_removed},
    };
    for (size_t i = 0, start = out->size; i < CALVE_COUNT(kinds); i++) {
        if (!kinds[i].shown) continue;
        CALVE_TRY(calve_buf_printf(
            out, err, "%s%s (%s) -> %s (%s)", out->size > start ? separator : "",
            CALVE_COUNT_TEXT(kinds[i].before.files, kinds[i].noun), CALVE_SIZE_TEXT(kinds[i].before.bytes),
            CALVE_COUNT_TEXT(kinds[i].after.files, kinds[i].noun), CALVE_SIZE_TEXT(kinds[i].after.bytes)));
    }
    return CALVE_OK;
}

static calve_status fill_report(calve_report *out, const calve_session *session, const calve_upkeep *u,
                                calve_error *err) {
    static const char columns[] =
        "snapshot_id string, committed boolean, verified boolean, dry_run boolean, commits long, "
        "data_files_before long, data_files_after long, data_bytes_before long, data_bytes_after long, "
        "delete_files_before long, delete_files_after long, delete_bytes_before long, "
        "delete_bytes_after long, manifests_before long, manifests_after long, manifest_bytes_before long, "
        "manifest_bytes_after long, data_files_removed long, data_files_added long, "
        "data_files_spliced long, delete_files_removed long, delete_files_added long";
    const calve_census *a = &u->before, *b = &u->after;
    bool verified = out->committed && session->verify != CALVE_VERIFY_OFF;
    /* clang-format off */
    const int64_t numbers[] = {
        out->committed, verified, session->dry_run, u->commits,
        a->data.files, b->data.files, a->data.bytes, b->data.bytes,
        a->deletes.files, b->deletes.files, a->deletes.bytes, b->deletes.bytes,
        a->manifests.files, b->manifests.files, a->manifests.bytes, b->manifests.bytes,
        u->data_files_removed, b->data.files - a->data.files + u->data_files_removed, u->files_spliced,
        u->delete_files_removed, b->deletes.files - a->deletes.files + u->delete_files_removed};
    /* clang-format on */
    calve_value values[1 + CALVE_COUNT(numbers)];
    CALVE_TRY(calve_report_snapshot_id(&values[0], &out->arena,
                                       out->committed ? u->snapshot_id : CALVE_NO_SNAPSHOT, err));
    for (size_t i = 0; i < CALVE_COUNT(numbers); i++) values[1 + i] = calve_value_integer(numbers[i]);
    CALVE_TRY(calve_report_record(out, columns, values, err));

    if (!u->commits) return calve_buf_append_text(&out->text, "Nothing to do\n", err);
    CALVE_TRY(calve_upkeep_describe(&out->text, u, "\n", err));
    CALVE_TRY(calve_buf_append_text(&out->text, "\n", err));
    if (session->dry_run)
        return calve_buf_append_text(&out->summary,
                                     "Dry run: nothing was changed, and new sizes are estimates", err);
    if (u->commits > 1)
        CALVE_TRY(calve_buf_printf(&out->summary, err, "Made %" PRId64 " commits. ", u->commits));
    return calve_buf_printf(&out->summary, err, "Committed snapshot %" PRId64 " (%s)", u->snapshot_id,
                            verified ? "verified" : "not verified");
}

calve_status calve_upkeep_report(calve_report *out, const calve_session *session, const calve_upkeep *upkeep,
                                 calve_error *err) {
    out->committed = upkeep->commits && !session->dry_run;
    return fill_report(out, session, upkeep, err);
}
