/* sorter.h: a stable sort of any number of rows, within the memory limit. */
#ifndef CALVE_STORAGE_SORTER_H
#define CALVE_STORAGE_SORTER_H

#include "base/env.h"
#include "column/rows.h"

typedef struct calve_sorter calve_sorter;

typedef struct calve_sorter_key {
    size_t column; /* among the schema's direct fields */
    bool descending, nulls_last;
} calve_sorter_key;

typedef struct calve_sorter_options {
    const calve_sorter_key *keys; /* copied */
    size_t key_count;
    uint64_t limit; /* keep only this many of the first rows; 0 keeps all */
    size_t budget;  /* bytes to hold before sorted runs go to a temporary file; 0 means calve_mem_share() */
} calve_sorter_options;

/* `env` and `schema` are borrowed, by the rows that come out too. One thread uses a sorter at a time. */
CALVE_MUST_USE calve_status calve_sorter_new(calve_sorter **out, const calve_env *env,
                                             const calve_type *schema, const calve_sorter_options *options,
                                             calve_error *err);
void calve_sorter_free(calve_sorter *sorter);

/* Copies the rows whose mask byte is 1, or all for a NULL mask. */
CALVE_MUST_USE calve_status calve_sorter_add(calve_sorter *sorter, const calve_column *batch,
                                             const uint8_t *mask, calve_error *err);
/* The rows in order. It takes `sorter`, even on failure. */
CALVE_MUST_USE calve_status calve_sorter_finish(calve_rows **out, calve_sorter *sorter, calve_error *err);

#endif
