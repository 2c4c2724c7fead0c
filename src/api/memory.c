/* memory.c: the default memory limit, from what the machine and the process's control groups allow. */
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/mem.h"
#include "base/props.h"
#include "calve/calve.h"

enum { DEFAULT_PERCENT = 60, MAX_PATH = 4096 };

static void lower_to_file(uint64_t *limit, const char *root, const char *group, const char *name) {
    char path[2 * MAX_PATH], text[32];
    snprintf(path, sizeof path, "%s%s/%s", root, group, name);
    FILE *file = fopen(path, "re");
    if (!file) return;
    int64_t bytes;
    if (fscanf(file, "%31s", text) == 1 && calve_parse_int(&bytes, text) && bytes > 0)
        *limit = CALVE_MIN(*limit, (uint64_t)bytes);
    fclose(file);
}

/* Every ancestor's limit binds too, and in a container the group that /proc names is often the root. */
static void lower_to_group(uint64_t *limit, const char *root, char *group, const char *name) {
    for (char *end = group + strlen(group); end; end = strrchr(group, '/')) {
        *end = '\0';
        lower_to_file(limit, root, group, name);
    }
}

static uint64_t available_memory(void) {
    long pages = sysconf(_SC_PHYS_PAGES), page_size = sysconf(_SC_PAGESIZE);
    uint64_t limit = pages > 0 && page_size > 0 ? (uint64_t)pages * (uint64_t)page_size : UINT64_C(4) << 30;
    FILE *groups = fopen("/proc/self/cgroup", "re");
    if (!groups) return limit;
    for (char line[MAX_PATH]; fgets(line, sizeof line, groups);) {
        line[strcspn(line, "\n")] = '\0';
        char *v1 = strstr(line, ":memory:");
        if (strncmp(line, "0::", 3) == 0) lower_to_group(&limit, "/sys/fs/cgroup", line + 3, "memory.max");
        if (v1)
            lower_to_group(&limit, "/sys/fs/cgroup/memory", v1 + strlen(":memory:"), "memory.limit_in_bytes");
    }
    fclose(groups);
    return limit;
}

uint64_t calve_memory_limit(void) {
    if (calve_mem_limit() == SIZE_MAX)
        calve_mem_set_limit((size_t)CALVE_MIN(available_memory() / 100 * DEFAULT_PERCENT, SIZE_MAX - 1));
    return calve_mem_limit();
}
