/* health.h: what makes a snapshot slower to read than it need be. */
#ifndef CALVE_OPS_HEALTH_H
#define CALVE_OPS_HEALTH_H

#include "table/view.h"

/* A deletion vector counts as a delete file. */
typedef struct calve_health {
    int64_t data_files, data_bytes, manifests;
    int64_t delete_files, equality_delete_files;
    int64_t stored_rows, dead_rows;
    int64_t most_deletes_per_file; /* the delete files that apply to one data file */
    int64_t small_files;      /* under 75% of the target size, with another in the partition to merge with */
    int64_t dangling_deletes; /* that apply to no data file */
} calve_health;

/* With `counts_dead`, it applies the deletes to count the dead rows. Otherwise it reads only manifests, and
 * takes each delete that applies to have killed one row. A NULL snapshot is the empty table. */
CALVE_MUST_USE calve_status calve_health_measure(calve_health *out, const calve_view *view,
                                                 const calve_snapshot *snapshot, bool counts_dead,
                                                 calve_error *err);

typedef enum calve_symptom {
    CALVE_DEAD_ROW_SHARE,
    CALVE_DELETES_PER_FILE,
    CALVE_SMALL_FILES,
    CALVE_DANGLING_DELETES,
    CALVE_SYMPTOMS
} calve_symptom;

typedef struct calve_symptom_facts {
    const char *name, *meaning;
    const char *remedy; /* the command that helps */
    double tolerated;   /* above this, the remedy is advised */
} calve_symptom_facts;

extern const calve_symptom_facts calve_symptoms[CALVE_SYMPTOMS];
double calve_health_level(const calve_health *health, calve_symptom symptom);
/* Appends a level: a count as it is, and a share to six places at most. */
CALVE_MUST_USE calve_status calve_health_format(calve_buf *out, double level, calve_error *err);

#endif
