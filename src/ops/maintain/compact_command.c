/* compact_command.c: the options of `compact`. */
#include <strings.h>

#include "column/text.h"
#include "ops/commands.h"
#include "ops/maintain/compact.h"

enum { DEFAULT_MAX_COMMITS = 10 };

static const char *given(const calve_arguments *arguments, const char *name) {
    return calve_props_get(&arguments->options, name, NULL);
}

/* Leaves `*value` alone if the option is absent. */
static calve_status read_positive(int64_t *value, const calve_arguments *arguments, const char *name,
                                  calve_error *err) {
    if (!given(arguments, name)) return CALVE_OK;
    CALVE_TRY((strstr(name, "size") ? calve_option_size : calve_option_int)(value, arguments, name, 0, err));
    return *value > 0 ? CALVE_OK : calve_error_set(err, CALVE_USAGE, "--%s must be above 0", name);
}

static calve_status read_ratio(calve_compaction *options, calve_arena *arena, const char *text,
                               calve_error *err) {
    calve_value ratio;
    if (calve_value_parse(&ratio, arena, calve_type_of(CALVE_DOUBLE), calve_bytes_of(text), err) !=
            CALVE_OK ||
        !(ratio.real > 0 && ratio.real <= 1))
        return calve_error_set(err, CALVE_USAGE,
                               "--delete-ratio-threshold takes a number above 0 and up to 1, not '%s'", text);
    options->dead_permille = (int64_t)(ratio.real * 1000 + 1e-6);
    options->delete_file_threshold = INT64_MAX; /* or the ratio would never be the one to decide */
    return CALVE_OK;
}

static calve_status read_order(calve_compaction *options, calve_arena *arena,
                               const calve_arguments *arguments, calve_error *err) {
    const char *strategy = given(arguments, "strategy"), *curve = given(arguments, "zorder");
    options->order = given(arguments, "sort");
    if (options->order && curve)
        return calve_error_set(err, CALVE_USAGE, "give --sort or --zorder, not both");
    if (curve)
        CALVE_TRY(calve_allocated(options->order = calve_arena_printf(arena, "zorder(%s)", curve), err));
    if (!strategy) return CALVE_OK;
    if (strcasecmp(strategy, "sort") == 0) {
        if (!options->order) options->order = "";
        return CALVE_OK;
    }
    if (strcasecmp(strategy, "binpack") != 0)
        return calve_error_set(err, CALVE_USAGE, "--strategy is binpack or sort, not '%s'", strategy);
    return options->order ? calve_error_set(err, CALVE_USAGE, "the strategy binpack takes no sort order")
                          : CALVE_OK;
}

static calve_status read_options(calve_compaction *o, calve_arena *arena, const calve_arguments *arguments,
                                 calve_error *err) {
    o->where = given(arguments, "where");
    o->rewrite_all = calve_option_is_on(arguments, "rewrite-all");
    const char *ratio = given(arguments, "delete-ratio-threshold");
    if (ratio) CALVE_TRY(read_ratio(o, arena, ratio, err));
    if (calve_option_is_on(arguments, "partial-progress"))
        o->max_commits = DEFAULT_MAX_COMMITS;
    else if (given(arguments, "max-commits"))
        return calve_error_set(err, CALVE_USAGE, "--max-commits needs --partial-progress");
    CALVE_TRY(read_positive(&o->target_bytes, arguments, "target-size", err));
    CALVE_TRY(read_positive(&o->max_bytes, arguments, "max-file-size", err));
    CALVE_TRY(read_positive(&o->max_group_bytes, arguments, "max-group-size", err));
    CALVE_TRY(read_positive(&o->min_input_files, arguments, "min-input-files", err));
    CALVE_TRY(read_positive(&o->delete_file_threshold, arguments, "delete-file-threshold", err));
    CALVE_TRY(read_positive(&o->max_commits, arguments, "max-commits", err));
    CALVE_TRY(calve_option_size(&o->min_bytes, arguments, "min-file-size", 0, err));
    if (given(arguments, "min-file-size")) o->min_bytes = CALVE_MAX(o->min_bytes, 1);
    return read_order(o, arena, arguments, err);
}

static calve_status run(calve_report *out, calve_session *session, const calve_arguments *arguments,
                        calve_error *err) {
    calve_compaction options = calve_thorough_compaction;
    calve_target target = calve_target_of(session, arguments);
    calve_upkeep upkeep = {0};
    CALVE_TRY(read_options(&options, &out->arena, arguments, err));
    CALVE_TRY(calve_compact(&upkeep, &target, &options, err));
    return calve_upkeep_report(out, session, &upkeep, err);
}

const calve_command calve_compact_command = {
    .name = "compact",
    .operands = "TABLE",
    .summary = "Merge small data files, and rewrite those that have deleted rows",
    .examples = "calve compact db.events\n"
                "calve compact db.events --where \"day = '2025-03-01'\" --target-size 256MB\n"
                "calve compact db.events --zorder user_id,ts --partial-progress",
    .min_operands = 1,
    .max_operands = 1,
    .options =
        (const calve_option[]){
            {"where", "EXPR", "only files that may hold such rows"},
            {"target-size", "SIZE", "the size of new files; default write.target-file-size-bytes, 512MB"},
            {"rewrite-all", NULL, "rewrite every file, whatever its size and deletes"},
            {"sort", "ORDER", "sort the rows, as in 'a DESC NULLS LAST, b'"},
            {"zorder", "COL,COL", "cluster the rows by several columns at once"},
            {"strategy", "NAME", "binpack (default), or sort, which alone means the table's order"},
            {"min-file-size", "SIZE", "smaller files are merged; default 75% of the target"},
            {"max-file-size", "SIZE", "larger files are split; default 180% of the target"},
            {"min-input-files", "N", "how many small files are worth merging; default 2"},
            {"delete-file-threshold", "N", "rewrite a file that this many delete files apply to; default 1"},
            {"delete-ratio-threshold", "SHARE",
             "rewrite a file only once this share of its rows is dead, as 0.3"},
            {"max-group-size", "SIZE", "the most data to sort as one; default 100GB"},
            {"partial-progress", NULL, "commit in rounds, so that an interrupted run keeps its work"},
            {"max-commits", "N", "the number of rounds; default 10"},
            {"branch", "NAME", "the branch to compact; default main"},
            {0},
        },
    .run = run,
};
