/* scenarios.h: every statement and command that writes, and the tables on which each is made to fail.
 * Lines are in the spelling of client_run(). */
#ifndef CALVE_TEST_SCENARIOS_H
#define CALVE_TEST_SCENARIOS_H

#include <stdbool.h>
#include <stddef.h>

typedef struct variant {
    const char *name, *properties;
    bool is_hadoop;
} variant;

typedef struct scenario {
    const char *name, *line;
    const char *before;  /* run first, without faults; may be NULL */
    bool needs_database; /* a Hadoop warehouse cannot do it */
    bool spills;         /* run under a small memory limit */
    bool keeps_what_is_observed;
    bool has_steps;       /* it commits several times, so only the rows must be wholly before or after */
    const char *sabotage; /* a fault point that fires during `before`, in unverified copy-on-write */
} scenario;

/* Each ends at a NULL name or line. */
extern const variant VARIANTS[];
extern const scenario SCENARIOS[];
extern const char *const INPUT_FILES[][2];
extern const char *const TABLE_HISTORY[]; /* after CREATE TABLE db.t TABLE_DEFINITION */
#define ROWS_QUERY "SELECT * FROM db.t ORDER BY id, s"
extern const char *const OBSERVATIONS[]; /* together they tell one state of the warehouse from another */
#define TABLE_DEFINITION                                                                                     \
    "(id BIGINT, p INT, s STRING, n STRUCT<l: ARRAY<INT>, m: MAP<STRING, DOUBLE>>) PARTITIONED BY (p)"

/* The commands that write nothing, and so need no scenario. */
extern const char *const READING_COMMANDS[];

#endif
