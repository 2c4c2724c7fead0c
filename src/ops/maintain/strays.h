/* strays.h: the files in a table's folders that it does not reach. */
#ifndef CALVE_OPS_MAINTAIN_STRAYS_H
#define CALVE_OPS_MAINTAIN_STRAYS_H

#include "ops/maintain/custody.h"

typedef struct calve_stray {
    calve_reached file;
    int64_t modified_ms;
    bool is_hidden; /* a name on the way to it starts with a dot or an underscore */
    bool is_link;
    bool is_anothers;  /* a metadata file with another table's UUID */
    const char *doubt; /* why it may not be the table's to delete, or NULL */
} calve_stray;

/* Start from zero. */
typedef struct calve_strays {
    calve_arena arena;
    CALVE_VEC(calve_stray) files;
    CALVE_VEC(const char *) folders; /* every one below the root, each before its own folders */
    calve_heap listed;               /* all files, reached or not */
    const char *rival; /* a metadata file of another table that had this very location, or NULL */
    const char *fork;  /* one of this table that was committed, but not through this catalog, or NULL */
} calve_strays;

/* Lists `root`, and only then refreshes the custody, so that whatever was committed meanwhile is reached. */
CALVE_MUST_USE calve_status calve_strays_find(calve_strays *strays, calve_custody *custody, const char *root,
                                              bool logged, calve_error *err);
/* CALVE_DENIED if there is a fork, whose snapshots need files that this catalog takes for dead. */
CALVE_MUST_USE calve_status calve_strays_refuse_fork(const calve_strays *strays, const calve_table *table,
                                                     calve_error *err);
void calve_strays_free(calve_strays *strays);

#endif
