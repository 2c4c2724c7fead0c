/* workload.h: the order in which threads take up columns. The largest goes first, so that no thread is left
 * with it when the others have finished. */
#ifndef CALVE_FORMAT_PARQUET_WORKLOAD_H
#define CALVE_FORMAT_PARQUET_WORKLOAD_H

#include <stdint.h>
#include <stdlib.h>

typedef struct calve_pq_task {
    size_t column;
    int64_t size;
} calve_pq_task;

static inline int calve_pq_task_order(const void *a, const void *b) {
    const calve_pq_task *x = a, *y = b;
    if (x->size != y->size) return x->size > y->size ? -1 : 1;
    return (x->column > y->column) - (x->column < y->column);
}

static inline void calve_pq_largest_first(calve_pq_task *tasks, size_t count) {
    qsort(tasks, count, sizeof *tasks, calve_pq_task_order);
}

#endif
