/* model.h: the work that simulated users ask for, and what it does to a plain array of rows. */
#ifndef CALVE_TEST_MODEL_H
#define CALVE_TEST_MODEL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { MODEL_MAX_ROWS = 1024, JOB_MAX_KEYS = 6, JOB_TEXT = 768 };

typedef struct model_row {
    int id, value; /* an id of 0 is NULL */
} model_row;

typedef struct model {
    model_row rows[MODEL_MAX_ROWS];
    size_t count;
} model;

typedef enum job_kind {
    JOB_INSERT,
    JOB_DELETE,
    JOB_DELETE_OTHERS,
    JOB_UPDATE,
    JOB_MERGE,
    JOB_REPLACE, /* a transaction of a DELETE and an INSERT */
    JOB_UPSERT,
    JOB_DELETE_KEYS,
    JOB_READ,
    JOB_UPKEEP,
    JOB_EXPIRE,
    JOB_KINDS
} job_kind;

typedef struct job {
    job_kind kind;
    int low, high, key_count;
    model_row keys[JOB_MAX_KEYS]; /* with distinct ids */
    char line[JOB_TEXT];          /* for client_run() */
    char input[JOB_TEXT];         /* what the file that `line` names must hold */
} job;

extern const char MODEL_QUERY[];

/* A CREATE TABLE with random properties. */
void model_draw_table(char out[JOB_TEXT], uint64_t *seed);
void job_draw(job *out, job_kind kind, const char *input_path, uint64_t *seed);
void job_apply(model *table, const job *work);
/* What MODEL_QUERY gives. The caller frees it with free(). */
char *model_csv(model *table);

#endif
