/* sink.c: writing an object. A small one is a single PUT. A larger one goes in parts, which upload while the
 * next is being filled, and an upload that does not finish is aborted, since its parts would be billed for
 * ever. */
#include <stdio.h>

#include "base/vec.h"
#include "storage/http/url.h"
#include "storage/s3/tail.h"
#include "storage/spill.h"

enum { MAX_IN_FLIGHT = 8, PARTS_PER_SIZE = 1000 };
static const size_t MAX_PART_BYTES = (size_t)5 << 30;

typedef struct part {
    calve_job job;
    struct s3_sink *sink;
    size_t number;
    calve_buf bytes;
    char *etag;
    calve_status status;
    calve_error err;
} part;

typedef struct s3_sink {
    calve_sink base;
    calve_s3 *s3;
    calve_spill *parked; /* the start of the next part, if memory is short, or NULL */
    calve_buf filling;   /* the rest of it */
    size_t counted;      /* this sink's share of `s3->filling` */
    char *upload_id;
    CALVE_VEC(part *) parts; /* those before `settled` are gone, and listed in `manifest` */
    size_t settled;
    calve_buf manifest;
    bool may_exist, is_finished;
    char path[];
} s3_sink;

static void recount(s3_sink *sink) {
    sink->s3->filling += sink->filling.capacity - sink->counted;
    sink->counted = sink->filling.capacity;
}

static void drop_filling(s3_sink *sink) {
    calve_buf_free(&sink->filling);
    recount(sink);
}

/* A partitioned write has hundreds of files open, and no part may be sent before it is full. */
static calve_status park_if_crowded(s3_sink *sink, calve_error *err) {
    recount(sink);
    if (sink->s3->filling <= calve_s3_budget()) return CALVE_OK;
    if (!sink->parked) CALVE_TRY(calve_spill_open(&sink->parked, sink->s3->env, err));
    CALVE_TRY(calve_spill_append(sink->parked, calve_buf_view(&sink->filling), err));
    drop_filling(sink);
    return CALVE_OK;
}

static calve_status unpark(s3_sink *sink, calve_error *err) {
    if (!sink->parked) return CALVE_OK;
    CALVE_TRY(calve_spill_append(sink->parked, calve_buf_view(&sink->filling), err));
    drop_filling(sink);
    CALVE_TRY(calve_spill_read_bytes(&sink->filling, sink->parked, err));
    calve_spill_close(sink->parked);
    sink->parked = NULL;
    return CALVE_OK;
}

static calve_status send_part(part *p, calve_error *err) {
    const s3_sink *sink = p->sink;
    calve_s3_call call = {sink->path, {"PUT", .body = calve_buf_view(&p->bytes)}};
    char number[24];
    snprintf(number, sizeof number, "%zu", p->number);
    calve_status st;
    if (p->job.unwanted) return calve_error_set(err, CALVE_CANCELLED, "cancelled");
    CALVE_CHECK(calve_url_parameter(&call.query, "partNumber", number, err));
    CALVE_CHECK(calve_url_parameter(&call.query, "uploadId", sink->upload_id, err));
    CALVE_CHECK(calve_s3_add_headers(&call, &sink->s3->options.key_headers, err));
    CALVE_CHECK(calve_s3_send(&call, sink->s3, err));
    const char *etag = calve_http_header(&call.response, "etag");
    st = etag ? calve_allocated(p->etag = calve_strdup(etag), err)
              : calve_error_set(err, CALVE_IO, "the store gave part %zu no ETag", p->number);
done:
    calve_s3_call_free(&call);
    return st;
}

static void run_part(calve_job *job) {
    part *p = (part *)job;
    p->status = send_part(p, &p->err);
    p->sink->s3->uploading -= p->bytes.size;
    calve_buf_free(&p->bytes);
}

static void free_oldest(s3_sink *sink) {
    part *p = sink->parts.items[sink->settled++];
    calve_job_stop(sink->s3->crew, &p->job);
    calve_free(p->etag);
    calve_free(p);
}

static calve_status settle_oldest(s3_sink *sink, calve_error *err) {
    part *p = sink->parts.items[sink->settled];
    calve_job_wait(sink->s3->crew, &p->job);
    if (p->status != CALVE_OK) return calve_error_set(err, p->status, "%s", p->err.message);
    CALVE_TRY(calve_buf_printf(&sink->manifest, err, "<Part><PartNumber>%zu</PartNumber>", p->number));
    CALVE_TRY(calve_xml_write(&sink->manifest, "ETag", p->etag, err));
    CALVE_TRY(calve_buf_append_text(&sink->manifest, "</Part>", err));
    free_oldest(sink);
    return CALVE_OK;
}

static calve_status begin_upload(s3_sink *sink, calve_error *err) {
    calve_s3_call call;
    calve_status st;
    CALVE_CHECK(calve_s3_prepare_put(&call, sink->s3, sink->path, (calve_bytes){0}, err));
    call.request.method = "POST";
    call.request.outlives_cancel = true; /* without its id, the upload could not be aborted */
    call.reads_xml = true;
    CALVE_CHECK(calve_url_parameter(&call.query, "uploads", "", err));
    CALVE_CHECK(calve_buf_append_text(
        &sink->manifest, "<CompleteMultipartUpload xmlns=\"http://s3.amazonaws.com/doc/2006-03-01/\">", err));
    CALVE_CHECK(calve_s3_send(&call, sink->s3, err));
    const char *id = calve_xml_text(call.xml, "UploadId", NULL);
    st = id ? calve_allocated(sink->upload_id = calve_strdup(id), err)
            : calve_error_set(err, CALVE_IO, "the store gave the upload no id");
done:
    calve_s3_call_free(&call);
    return st;
}

static calve_status start_part(s3_sink *sink, calve_error *err) {
    calve_s3 *s3 = sink->s3;
    if (!sink->upload_id) CALVE_TRY(begin_upload(sink, err));
    CALVE_TRY(unpark(sink, err));
    CALVE_TRY(CALVE_VEC_RESERVE(&sink->parts, 1, err));
    part *p = CALVE_NEW(part, 1);
    CALVE_TRY(calve_allocated(p, err));
    *p = (part){{run_part}, sink, sink->parts.count + 1, sink->filling};
    sink->parts.items[sink->parts.count++] = p;
    sink->filling = (calve_buf){0};
    recount(sink);
    s3->uploading += p->bytes.size;
    calve_job_start(s3->crew, &p->job);
    while (sink->settled < sink->parts.count &&
           (sink->parts.count - sink->settled > MAX_IN_FLIGHT || s3->uploading > calve_s3_budget()))
        CALVE_TRY(settle_oldest(sink, err));
    return CALVE_OK;
}

static calve_status add_bytes(s3_sink *sink, calve_bytes bytes, calve_error *err) {
    while (bytes.size) {
        /* Parts grow, so that the 10,000 which S3 allows hold any file. */
        size_t part_bytes =
            CALVE_MIN(sink->s3->options.part_bytes << sink->parts.count / PARTS_PER_SIZE, MAX_PART_BYTES);
        size_t room = part_bytes - sink->filling.size - (sink->parked ? calve_spill_size(sink->parked) : 0);
        if (!room) {
            CALVE_TRY(start_part(sink, err));
            continue;
        }
        size_t size = CALVE_MIN(bytes.size, room);
        /* Growing by doubling could overshoot the part, and a small file should not pay for a whole one. */
        bool is_large = sink->upload_id || sink->filling.size + size > part_bytes / 4;
        if (is_large && !sink->parked && sink->s3->filling + room <= calve_s3_budget())
            CALVE_TRY(calve_buf_reserve(&sink->filling, room, err));
        CALVE_TRY(calve_buf_append(&sink->filling, bytes.data, size, err));
        bytes = (calve_bytes){bytes.data + size, bytes.size - size};
    }
    return park_if_crowded(sink, err);
}

static calve_status s3_write(calve_sink *sink, calve_bytes bytes, calve_error *err) {
    return calve_error_wrap(err, add_bytes((s3_sink *)sink, bytes, err), "cannot write %s", sink->path);
}

static calve_status put_whole(s3_sink *sink, calve_error *err) {
    CALVE_TRY(unpark(sink, err));
    if (sink->base.may_lag && calve_s3_write_behind(sink->s3, sink->path, &sink->filling)) return CALVE_OK;
    return calve_s3_put(&sink->may_exist, sink->s3, sink->path, calve_buf_view(&sink->filling), err);
}

static bool has_arrived(s3_sink *sink) {
    calve_file *file = NULL;
    calve_error ignored;
    bool found = calve_s3_open(&file, &sink->s3->base, sink->path, &ignored) == CALVE_OK &&
                 file->size == sink->base.size;
    calve_file_close(file);
    return found;
}

static calve_status complete_upload(s3_sink *sink, calve_error *err) {
    CALVE_TRY(start_part(sink, err));
    while (sink->settled < sink->parts.count) CALVE_TRY(settle_oldest(sink, err));
    CALVE_TRY(calve_buf_append_text(&sink->manifest, "</CompleteMultipartUpload>", err));
    calve_s3_call call = {sink->path,
                          {"POST", .body = calve_buf_view(&sink->manifest), .outlives_cancel = true},
                          .reads_xml = true};
    calve_status st;
    CALVE_CHECK(calve_url_parameter(&call.query, "uploadId", sink->upload_id, err));
    CALVE_CHECK(calve_s3_add_headers(&call, &sink->s3->options.key_headers, err));
    sink->may_exist = true;
    st = calve_s3_send(&call, sink->s3, err);
    /* An attempt whose answer was lost may have used the upload up. */
    if (strcmp(call.code, "NoSuchUpload") == 0 && has_arrived(sink)) st = CALVE_OK;
done:
    calve_s3_call_free(&call);
    return st;
}

static calve_status s3_finish(calve_sink *base, calve_error *err) {
    s3_sink *sink = (s3_sink *)base;
    calve_status st = sink->upload_id ? complete_upload(sink, err) : put_whole(sink, err);
    sink->is_finished = st == CALVE_OK;
    drop_filling(sink);
    return calve_error_wrap(err, st, "cannot write %s", sink->path);
}

static void clean_up(s3_sink *sink, const char *upload_id) {
    calve_s3_call call = {sink->path, {"DELETE", .outlives_cancel = true}};
    calve_error err;
    calve_status st = calve_url_parameter(&call.query, "uploadId", upload_id, &err);
    if (st == CALVE_OK) st = calve_s3_send(&call, sink->s3, &err);
    if (st != CALVE_OK && call.response.status != 404)
        calve_env_warn(sink->s3->env, "%s of %s may remain: %s",
                       upload_id ? "an unfinished upload" : "an unused copy", sink->path, err.message);
    calve_s3_call_free(&call);
}

static void s3_sink_free(calve_sink *base) {
    s3_sink *sink = (s3_sink *)base;
    /* A part that is on its way is waited for, since one that lands after the abort would stay. */
    for (size_t i = sink->settled; i < sink->parts.count; i++) sink->parts.items[i]->job.unwanted = true;
    while (sink->settled < sink->parts.count) free_oldest(sink);
    drop_filling(sink);
    calve_spill_close(sink->parked);
    if (!sink->is_finished && sink->upload_id) clean_up(sink, sink->upload_id);
    if (!sink->is_finished && sink->may_exist && sink->s3->options.may_delete) clean_up(sink, NULL);
    CALVE_VEC_FREE(&sink->parts);
    calve_buf_free(&sink->manifest);
    calve_free(sink->upload_id);
    calve_free(sink);
}

calve_status calve_s3_create(calve_sink **out, calve_io *io, const char *path, calve_error *err) {
    static const calve_sink_ops ops = {s3_write, NULL, s3_finish, s3_sink_free};
    size_t size = strlen(path) + 1;
    s3_sink *sink = calve_calloc(1, sizeof *sink + size);
    CALVE_TRY(calve_allocated(sink, err));
    sink->base = (calve_sink){&ops, memcpy(sink->path, path, size)};
    sink->s3 = (calve_s3 *)io;
    *out = &sink->base;
    return CALVE_OK;
}
