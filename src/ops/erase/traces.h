/* traces.h: which of a table's files and snapshots hold anything of the rows that meet a condition.
 *
 * A row counts whether it is live or only masked. Where the evidence is gone, a file that may have held such
 * a row is taken to have held one. */
#ifndef CALVE_OPS_ERASE_TRACES_H
#define CALVE_OPS_ERASE_TRACES_H

#include "table/keys.h"

/* What is known of one content file. All the vectors of a Puffin file share one. */
typedef struct calve_trace {
    const calve_entry *entry;
    bool is_live; /* in some snapshot, and not only in DELETED entries */
    bool is_judged, is_tainted;
    bool is_weighed;       /* by the search of dictionaries */
    bool has_unused_entry; /* and is tainted for that alone */
    calve_bitset matches;  /* of a live data file that has any */
    int64_t vector_bytes;  /* of the vectors that manifests name */
} calve_trace;

enum {
    CALVE_TRACE_DATA = 1,    /* a live data file */
    CALVE_TRACE_DELETES = 2, /* a live delete file */
    CALVE_TRACE_METADATA = 4 /* a DELETED entry, with its bounds and partition, or a recorded condition */
};

/* Set the first three, and zero the rest. */
typedef struct calve_traces {
    const calve_expr *condition;
    bool reads_everything;              /* and trusts no statistics */
    const struct calve_traces *earlier; /* its verdicts stand for files that have gone since; may be NULL */

    const calve_metadata *metadata;         /* the version last surveyed */
    unsigned *snapshots;                    /* beside its snapshots: the kinds of trace in each */
    int64_t rows, data_files, delete_files; /* the tainted ones that some snapshot has live */

    calve_arena arena;
    calve_ids columns;
    const calve_type *projection;
    uint64_t *values; /* a Bloom filter of the matching rows' values, or NULL if there are none */
    calve_map files, entries, partitions;
} calve_traces;

/* Judges every snapshot, reading only the files that an earlier survey of the same open table has not. */
CALVE_MUST_USE calve_status calve_traces_survey(calve_traces *traces, const calve_view *view,
                                                calve_error *err);
void calve_traces_free(calve_traces *traces);

const calve_trace *calve_traces_find(const calve_traces *traces, const char *path); /* or NULL */
/* How many rows of a Parquet file that no snapshot lists meet the condition. It is -1 if that cannot be told,
 * or if only a dictionary may hold the values. */
CALVE_MUST_USE calve_status calve_traces_search(int64_t *rows, const calve_traces *traces,
                                                const calve_view *view, const char *path, int64_t size,
                                                bool is_suspect, calve_error *err);

/* From keys.c: judges the live equality delete files that are still unjudged, once the data files are. */
CALVE_MUST_USE calve_status calve_traces_judge_keys(calve_traces *traces, const calve_view *view,
                                                    calve_error *err);

/* From dictionaries.c: judges the live files that their rows have left clean. */
CALVE_MUST_USE calve_status calve_traces_judge_dictionaries(calve_traces *traces, const calve_view *view,
                                                            calve_error *err);
/* Whether a Parquet file may have one of the values as a dictionary entry that no row uses. The rows that an
 * earlier run erased are unknown, so in a suspect any such entry counts that the condition says nothing of.
 */
CALVE_MUST_USE calve_status calve_traces_in_dictionaries(bool *out, const calve_traces *traces,
                                                         const calve_datafile *datafile, bool is_suspect,
                                                         calve_error *err);

/* From words.c: what the condition comes to for a row of which only this is known, that a column or a
 * transform of it to the same type is spelled `text`. */
typedef enum calve_guess { CALVE_NO_MATCH, CALVE_MAY_MATCH, CALVE_NOT_A_VALUE } calve_guess;
CALVE_MUST_USE calve_status calve_traces_guess(calve_guess *out, const calve_traces *traces, int32_t field_id,
                                               calve_transform transform, calve_bytes text, calve_error *err);
/* Whether a recorded condition has a literal of this one, or one that may meet it. */
CALVE_MUST_USE calve_status calve_traces_quoted(bool *out, const calve_traces *traces, const char *text,
                                                calve_error *err);

#endif
