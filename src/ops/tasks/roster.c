/* roster.c: see roster.h. */
#include "ops/tasks/roster.h"

#include "commit/validate.h"

enum { NO_ADDRESS = 0 }; /* that of every task which receives nothing */

static calve_status add_task(calve_planned_task **out, calve_roster *r, calve_task_kind kind, uint64_t piece,
                             calve_error *err) {
    calve_planned_task *task = *out = CALVE_ARENA_NEW(&r->arena, calve_planned_task, 1);
    CALVE_TRY(calve_allocated(task, err));
    *task = (calve_planned_task){(int64_t)r->tasks.count, kind, r->metadata, r->read, .piece = piece};
    return CALVE_VEC_PUSH(&r->tasks, task, err);
}

void calve_roster_drop_all(calve_roster *r) {
    for (size_t i = 0; i < r->tasks.count; i++) r->tasks.items[i]->is_dropped = true;
    r->pieces = NULL;
    r->is_planned = false;
}

/* Holds one task's change to the commits since its snapshot. All its files count as touched, since it also
 * decided to leave the others alone. New files are no conflict: they get tasks of their own. */
static calve_status revalidate(calve_map *covered, calve_planned_task *task, const calve_change *now,
                               const calve_diff *since, calve_error *err) {
    calve_view then = now->view;
    then.metadata = task->metadata;
    calve_change *change;
    calve_entry_list files;
    calve_map touched = {0};
    CALVE_TRY(calve_change_new(&change, &then, now->branch, now->command, err));
    change->keeps_rows = now->keeps_rows;
    change->isolation.against_deletes = now->isolation.against_deletes;
    calve_status st;
    CALVE_CHECK(calve_receipt_apply(change, NULL, task->receipt, err));
    CALVE_CHECK(calve_share_files(&files, &change->arena, &task->share, task->metadata, err));
    for (size_t i = 0; i < change->touches.count; i++)
        CALVE_CHECK(calve_entry_map_put(&touched, change->touches.items[i]->file, task, err));
    calve_touch *touch;
    for (size_t i = 0; i < files.count; i++)
        if (!calve_entry_map_get(&touched, &files.items[i]))
            CALVE_CHECK(calve_change_touch(&touch, change, &files.items[i], NULL, false, err));
    CALVE_CHECK(calve_validate_with(change, &now->view, since, err));
    for (size_t i = 0; i < files.count; i++)
        CALVE_CHECK(calve_map_put(covered, calve_bytes_of(files.items[i].path), task, err));
done:
    calve_map_free(&touched);
    calve_change_free(change);
    task->is_dropped = st != CALVE_OK;
    return st == CALVE_CONFLICT ? CALVE_OK : st;
}

static calve_status keep_valid(calve_map *covered, calve_roster *r, const calve_change *now,
                               calve_error *err) {
    calve_diff since = {0};
    const calve_metadata *compared = NULL;
    bool is_expired = false;
    calve_status st = CALVE_OK;
    for (size_t i = 0; i < r->tasks.count; i++) {
        calve_planned_task *task = r->tasks.items[i];
        if (calve_task_is_errand(task)) continue;
        task->is_dropped |= !task->receipt || calve_task_sends(task);
        if (task->is_dropped) continue;
        if (task->metadata != compared) {
            compared = task->metadata;
            calve_diff_free(&since);
            st = calve_diff_snapshots(&since, &now->view, task->read, now->read, err);
            if ((is_expired = st == CALVE_NOT_FOUND)) st = CALVE_OK;
            CALVE_CHECK(st);
        }
        if (is_expired)
            task->is_dropped = true;
        else
            CALVE_CHECK(revalidate(covered, task, now, &since, err));
    }
done:
    calve_diff_free(&since);
    return st;
}

/* The shares' tasks are the last so many. Their addresses come first, then the pieces' and the buckets'. */
static calve_status plan_routes(calve_roster *r, const calve_divided_merge *merge, size_t share_count,
                                calve_error *err) {
    calve_routes *routes = &r->routes;
    calve_buf_free(&routes->shares.buf);
    *routes = (calve_routes){CALVE_MAX(r->sums.count, NO_ADDRESS + 1), .piece_count = r->piece_count,
                             .free_bytes = r->limits.bytes / 32};
    for (size_t i = 0; i < share_count; i++) {
        calve_planned_task *task = r->tasks.items[r->tasks.count - share_count + i];
        task->address = routes->first_share + i;
        CALVE_TRY(calve_routes_add_share(routes, merge, r->metadata, &task->share, err));
    }
    routes->first_piece = routes->first_share + share_count;
    uint64_t wanted = CALVE_MAX(routes->target_rows * sizeof(uint64_t) / r->limits.bytes, r->limits.slots);
    routes->buckets = (calve_bucket_range){routes->first_piece + r->piece_count,
                                           CALVE_MAX(CALVE_MIN(wanted, share_count), r->piece_count)};
    while (r->sums.count < routes->buckets.first + routes->buckets.count)
        CALVE_TRY(CALVE_VEC_PUSH(&r->sums, 0, err));
    calve_planned_task *task;
    for (size_t i = 0; i < r->piece_count; i++) CALVE_TRY(add_task(&task, r, CALVE_ROUTE_TASK, i, err));
    return CALVE_OK;
}

calve_status calve_roster_plan(calve_roster *r, const calve_change *change, const calve_workload *work,
                               calve_error *err) {
    const calve_divided_merge *merge = work->merge;
    calve_map covered = {0};
    calve_shares shares = {0};
    calve_planned_task *task;
    calve_status st;
    r->metadata = change->view.metadata;
    r->read = change->read;
    r->round = merge ? CALVE_ROUTE_TASK : CALVE_INSERT_TASK;
    r->source_shape = merge ? calve_shape_of(merge->source->schema) : 0;
    r->inserts = merge && merge->inserts;
    r->has_by_source = merge && merge->has_by_source;
    CALVE_CHECK(keep_valid(&covered, r, change, err));
    CALVE_CHECK(calve_shares_plan(&shares, &r->arena, change, work, &covered, r->limits, err));
    for (size_t i = 0; i < shares.count; i++) {
        CALVE_CHECK(add_task(&task, r, CALVE_WORK_TASK, 0, err));
        task->share = shares.items[i];
    }
    if (merge) CALVE_CHECK(plan_routes(r, merge, shares.count, err));
    r->is_planned = true;
done:
    calve_map_free(&covered);
    CALVE_VEC_FREE(&shares);
    return st;
}

calve_status calve_roster_errand(calve_planned_task **out, calve_roster *r, calve_task_kind kind,
                                 const calve_table *table, uint64_t key, calve_error *err) {
    const calve_metadata *metadata = table ? table->view.metadata : NULL;
    calve_buf name = {0};
    calve_map_entry *slot;
    calve_status st;
    CALVE_CHECK(
        calve_buf_printf(&name, err, "%d %" PRIu64 " %s", (int)kind, key, table ? metadata->path : ""));
    CALVE_CHECK(calve_map_add(&slot, &r->errands, calve_buf_view(&name), err));
    *out = slot->value;
    if (*out && !(*out)->is_dropped) goto done;
    CALVE_CHECK(add_task(out, r, kind, 0, err));
    (*out)->table = table ? table->name : NULL;
    (*out)->metadata = metadata;
    (*out)->read = NULL;
    slot->value = *out;
done:
    calve_buf_free(&name);
    return st;
}

calve_status calve_roster_brief(calve_roster *r, calve_planned_task *task, const calve_packer *brief,
                                calve_error *err) {
    CALVE_TRY(calve_packed(brief, err));
    if (task->receipt) return CALVE_OK;
    task->brief =
        (calve_bytes){calve_arena_copy(&r->arena, brief->buf.data, brief->buf.size), brief->buf.size};
    return calve_allocated(task->brief.data, err);
}

static calve_status read_receipt(calve_receipt *receipt, calve_roster *r, calve_bytes result,
                                 calve_error *err) {
    calve_unpacker rest;
    CALVE_TRY(calve_receipt_open(receipt, &rest, result, err));
    if (strcmp(receipt->job, r->terms.job) != 0 || (uint64_t)receipt->task >= r->tasks.count)
        return calve_error_set(err, CALVE_USAGE, "a result is of the job %s, and this is %s", receipt->job,
                               r->terms.job);
    calve_planned_task *task = r->tasks.items[receipt->task];
    CALVE_TRY(calve_receipt_read(receipt, &rest, task->metadata, err));
    receipt->part.read = task->read;
    CALVE_TRY(CALVE_VEC_PUSH(&r->receipts, receipt, err));
    if (!task->receipt) task->receipt = receipt;
    return CALVE_OK;
}

calve_status calve_roster_accept(calve_roster *r, calve_bytes result, calve_error *err) {
    calve_receipt *receipt = CALVE_ARENA_NEW(&r->arena, calve_receipt, 1);
    CALVE_TRY(calve_allocated(receipt, err));
    calve_status st = read_receipt(receipt, r, result, err);
    if (st != CALVE_OK) calve_receipt_free(receipt);
    return st;
}

static bool is_waiting(const calve_planned_task *task) {
    return !task->receipt && !task->is_dropped;
}

/* Adds up what the round's tasks sent. `pieces` gets the rest of the route tasks' results. */
static calve_status add_sums(calve_roster *r, calve_routed *pieces, calve_error *err) {
    for (size_t i = 0; i < r->tasks.count; i++) {
        const calve_planned_task *task = r->tasks.items[i];
        if (task->kind != r->round || task->is_dropped) continue;
        calve_unpacker u = {calve_cursor_of(task->receipt->extra)};
        calve_sums_add(&r->sums, &u);
        if (pieces) pieces[task->piece] = calve_routed_unpack(&u);
        CALVE_TRY(calve_unpacked(&u, err));
    }
    return CALVE_OK;
}

static bool is_wanted(const calve_roster *r, uint64_t share) {
    for (const calve_routed *piece = r->pieces; piece < r->pieces + r->piece_count; piece++)
        if (share / 8 < piece->wanted.size && piece->wanted.data[share / 8] >> share % 8 & 1) return true;
    return false;
}

/* Plans the buckets that were sent rows, and the shares that are to send them their keys. */
static calve_status end_routing(calve_roster *r, calve_error *err) {
    calve_routed *pieces = CALVE_ARENA_NEW(&r->arena, calve_routed, r->piece_count);
    CALVE_TRY(calve_allocated(pieces, err));
    CALVE_TRY(add_sums(r, pieces, err));
    for (size_t p = 0; r->pieces && p < r->piece_count; p++) {
        if (r->pieces[p].fingerprint == pieces[p].fingerprint) continue;
        calve_roster_drop_all(r); /* the tasks kept from before a conflict joined other rows */
        return CALVE_OK;
    }
    r->pieces = pieces;
    calve_planned_task *task;
    for (size_t i = 0, count = r->tasks.count; i < count; i++) {
        const calve_planned_task *owner = r->tasks.items[i];
        if (owner->kind != CALVE_WORK_TASK || !is_waiting(owner) ||
            !is_wanted(r, owner->address - r->routes.first_share))
            continue;
        CALVE_TRY(add_task(&task, r, CALVE_KEYS_TASK, owner->address, err));
        task->share = owner->share;
    }
    for (uint64_t address = r->routes.buckets.first; address < r->sums.count; address++) {
        if (!r->sums.items[address]) continue;
        CALVE_TRY(add_task(&task, r, CALVE_MATCH_TASK, 0, err));
        task->address = address;
    }
    return CALVE_OK;
}

/* Drops the shares that have nothing to do. */
static calve_status end_matching(calve_roster *r, calve_error *err) {
    CALVE_TRY(add_sums(r, NULL, err));
    for (size_t i = 0; !r->has_by_source && i < r->tasks.count; i++) {
        calve_planned_task *task = r->tasks.items[i];
        task->is_dropped |= is_waiting(task) && !r->sums.items[task->address];
    }
    return CALVE_OK;
}

static calve_status plan_inserts(calve_roster *r, calve_bitset *matched, calve_error *err) {
    for (size_t p = 0; p < r->piece_count; p++)
        CALVE_TRY(calve_bitset_init(&matched[p], r->pieces[p].row_count, false, err));
    for (size_t i = 0; i < r->tasks.count; i++)
        if (r->tasks.items[i]->kind == CALVE_WORK_TASK && calve_task_counts(r->tasks.items[i]))
            CALVE_TRY(calve_matches_read(matched, r->piece_count, r->tasks.items[i]->receipt->extra, err));
    /* One from before a conflict stands if the same rows are still unmatched. */
    for (size_t i = 0; i < r->tasks.count; i++) {
        calve_planned_task *task = r->tasks.items[i];
        if (task->kind != CALVE_INSERT_TASK || task->is_dropped) continue;
        task->is_dropped = !calve_bitset_equal(&task->skipped, &matched[task->piece]);
        if (!task->is_dropped) calve_bitset_fill(&matched[task->piece], 0, task->skipped.size, true);
    }
    for (size_t p = 0; p < r->piece_count; p++) {
        if (calve_bitset_count(&matched[p]) == matched[p].size) continue;
        calve_planned_task *task;
        CALVE_TRY(add_task(&task, r, CALVE_INSERT_TASK, p, err));
        task->skipped = matched[p];
        matched[p] = (calve_bitset){0};
        task->address = r->routes.first_piece + p;
    }
    return CALVE_OK;
}

static calve_status end_working(calve_roster *r, calve_error *err) {
    if (!r->inserts) return CALVE_OK;
    calve_bitset *matched = CALVE_NEW(calve_bitset, r->piece_count);
    CALVE_TRY(calve_allocated(matched, err));
    calve_status st = plan_inserts(r, matched, err);
    for (size_t p = 0; p < r->piece_count; p++) calve_bitset_free(&matched[p]);
    calve_free(matched);
    return st;
}

calve_status calve_roster_advance(calve_roster *r, calve_error *err) {
    r->due.count = 0;
    for (size_t i = 0; i < r->tasks.count; i++)
        if (is_waiting(r->tasks.items[i]) && calve_task_is_errand(r->tasks.items[i]))
            CALVE_TRY(CALVE_VEC_PUSH(&r->due, r->tasks.items[i], err));
    while (r->is_planned && !r->due.count) {
        for (size_t i = 0; i < r->tasks.count; i++) {
            calve_planned_task *task = r->tasks.items[i];
            if (is_waiting(task) && task->kind <= r->round) CALVE_TRY(CALVE_VEC_PUSH(&r->due, task, err));
        }
        if (r->due.count || r->round == CALVE_INSERT_TASK) break;
        CALVE_TRY(r->round == CALVE_ROUTE_TASK   ? end_routing(r, err)
                  : r->round == CALVE_KEYS_TASK  ? add_sums(r, NULL, err)
                  : r->round == CALVE_MATCH_TASK ? end_matching(r, err)
                                                 : end_working(r, err));
        r->round++;
    }
    return CALVE_OK;
}

calve_status calve_roster_pack(calve_packer *p, const calve_roster *r, const calve_planned_task *task,
                               calve_error *err) {
    const int64_t numbers[] = {task->number, task->kind, task->read ? task->read->id : CALVE_NO_SNAPSHOT,
                               (int64_t)task->piece,
                               task->address == NO_ADDRESS ? 0 : (int64_t)r->sums.items[task->address]};
    calve_message_begin(p, "task");
    calve_terms_pack(p, &r->terms);
    for (size_t i = 0; i < CALVE_COUNT(numbers); i++) calve_pack_int(p, numbers[i]);
    calve_pack_int(p, (int64_t)r->source_shape);
    calve_pack_text(p, task->metadata ? task->metadata->path : NULL);
    calve_pack_text(p, task->table);
    calve_packer routes = {0};
    if (calve_task_sends(task))
        calve_routes_pack(&routes, &r->routes, task->kind == CALVE_ROUTE_TASK, task->piece);
    calve_pack_bytes(p, calve_task_sends(task) ? calve_buf_view(&routes.buf) : task->brief);
    p->failed |= routes.failed;
    calve_buf_free(&routes.buf);
    calve_pack_bytes(
        p, (calve_bytes){(const uint8_t *)task->skipped.words, (size_t)(task->skipped.size + 7) / 8});
    calve_share_pack(p, &task->share);
    calve_message_end(p);
    return calve_packed(p, err);
}

void calve_roster_free(calve_roster *r) {
    for (size_t i = 0; i < r->tasks.count; i++) calve_bitset_free(&r->tasks.items[i]->skipped);
    for (size_t i = 0; i < r->receipts.count; i++) calve_receipt_free(r->receipts.items[i]);
    CALVE_VEC_FREE(&r->tasks);
    CALVE_VEC_FREE(&r->due);
    CALVE_VEC_FREE(&r->receipts);
    calve_map_free(&r->errands);
    calve_buf_free(&r->routes.shares.buf);
    CALVE_VEC_FREE(&r->sums);
    calve_terms_free(&r->terms);
    calve_arena_free(&r->arena);
}
