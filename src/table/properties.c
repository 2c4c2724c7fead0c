/* properties.c: the table properties that have a meaning, and the values that each takes.
 *
 * A bad value is refused when it is set. Stored, it would fail every later write, in every engine. */
#include "table/properties.h"

#include "base/props.h"
#include "format/datafile.h"

typedef enum rule_kind { RESERVED, CHOICE, NUMBER, FRACTION, METRICS, MAPPING, NOT_EMPTY } rule_kind;

typedef struct property_rule {
    const char *key; /* one that ends in a dot is followed by a column's name */
    rule_kind kind;
    const char *choices; /* separated by ", " */
    int64_t min, max;
} property_rule;

#define BOOLEAN CHOICE, "true, false"
#define MODE CHOICE, "copy-on-write, merge-on-read"
#define ISOLATION CHOICE, "serializable, snapshot"
#define FILE_FORMAT CHOICE, "parquet, avro, orc"
#define PARQUET_CODEC CHOICE, "zstd, snappy, gzip, lz4, lz4_raw, brotli, uncompressed"
#define AVRO_CODEC CHOICE, "gzip, zstd, snappy, uncompressed"
#define PAGE_VERSION CHOICE, "v1, v2"
#define INT_FROM(min) NUMBER, NULL, min, INT32_MAX
#define LONG_FROM(min) NUMBER, NULL, min, INT64_MAX

static const property_rule rules[] = {
    {"format-version", RESERVED},
    {"uuid", RESERVED},
    {"snapshot-count", RESERVED},
    {"current-snapshot-id", RESERVED},
    {"current-snapshot-summary", RESERVED},
    {"current-snapshot-timestamp-ms", RESERVED},
    {"current-schema", RESERVED},
    {"default-partition-spec", RESERVED},
    {"default-sort-order", RESERVED},

    {"commit.manifest-merge.enabled", BOOLEAN},
    {"commit.manifest.min-count-to-merge", INT_FROM(0)},
    {"commit.manifest.target-size-bytes", LONG_FROM(1)},
    {"commit.retry.max-wait-ms", INT_FROM(0)},
    {"commit.retry.min-wait-ms", INT_FROM(0)},
    {"commit.retry.num-retries", INT_FROM(0)},
    {"commit.retry.total-timeout-ms", INT_FROM(0)},
    {"commit.status-check.max-wait-ms", LONG_FROM(0)},
    {"commit.status-check.min-wait-ms", LONG_FROM(0)},
    {"commit.status-check.num-retries", INT_FROM(0)},
    {"commit.status-check.total-timeout-ms", LONG_FROM(0)},
    {"gc.enabled", BOOLEAN},
    {"history.expire.max-ref-age-ms", LONG_FROM(0)},
    {"history.expire.max-snapshot-age-ms", LONG_FROM(0)},
    {"history.expire.min-snapshots-to-keep", INT_FROM(1)},
    {"schema.name-mapping.default", MAPPING},

    {"write.avro.compression-codec", AVRO_CODEC},
    {"write.avro.compression-level", INT_FROM(INT32_MIN)},
    {"write.data.path", NOT_EMPTY},
    {"write.delete.avro.compression-codec", AVRO_CODEC},
    {"write.delete.avro.compression-level", INT_FROM(INT32_MIN)},
    {"write.delete.format.default", FILE_FORMAT},
    {"write.delete.granularity", CHOICE, "partition, file"},
    {"write.delete.isolation-level", ISOLATION},
    {"write.delete.mode", MODE},
    {"write.delete.parquet.compression-codec", PARQUET_CODEC},
    {"write.delete.parquet.compression-level", INT_FROM(INT32_MIN)},
    {"write.delete.parquet.dict-size-bytes", INT_FROM(1)},
    {"write.delete.parquet.page-row-limit", INT_FROM(1)},
    {"write.delete.parquet.page-size-bytes", INT_FROM(1)},
    {"write.delete.parquet.page-version", PAGE_VERSION},
    {"write.delete.parquet.row-group-size-bytes", INT_FROM(1)},
    {"write.delete.target-file-size-bytes", LONG_FROM(1)},
    {"write.distribution-mode", CHOICE, "none, hash, range"},
    {"write.format.default", FILE_FORMAT},
    {"write.manifest.compression-codec", AVRO_CODEC},
    {"write.manifest.compression-level", INT_FROM(INT32_MIN)},
    {"write.merge.isolation-level", ISOLATION},
    {"write.merge.mode", MODE},
    {"write.metadata.compression-codec", CHOICE, "none, gzip"},
    {"write.metadata.delete-after-commit.enabled", BOOLEAN},
    {"write.metadata.metrics.column.", METRICS},
    {"write.metadata.metrics.default", METRICS},
    {"write.metadata.metrics.max-inferred-column-defaults", INT_FROM(0)},
    {"write.metadata.path", NOT_EMPTY},
    {"write.metadata.previous-versions-max", INT_FROM(0)},
    {"write.object-storage.enabled", BOOLEAN},
    {"write.object-storage.partitioned-paths", BOOLEAN},
    {"write.parquet.bloom-filter-enabled.column.", BOOLEAN},
    {"write.parquet.bloom-filter-fpp.column.", FRACTION},
    {"write.parquet.bloom-filter-max-bytes", INT_FROM(1)},
    {"write.parquet.bloom-filter-ndv.column.", LONG_FROM(1)},
    {"write.parquet.compression-codec", PARQUET_CODEC},
    {"write.parquet.compression-level", INT_FROM(INT32_MIN)},
    {"write.parquet.dict-encoding-enabled.column.", BOOLEAN},
    {"write.parquet.dict-size-bytes", INT_FROM(1)},
    {"write.parquet.page-row-limit", INT_FROM(1)},
    {"write.parquet.page-size-bytes", INT_FROM(1)},
    {"write.parquet.page-version", PAGE_VERSION},
    {"write.parquet.row-group-size-bytes", INT_FROM(1)},
    {"write.parquet.stats-enabled.column.", BOOLEAN},
    {"write.summary.partition-limit", INT_FROM(0)},
    {"write.target-file-size-bytes", LONG_FROM(1)},
    {"write.update.isolation-level", ISOLATION},
    {"write.update.mode", MODE},
};

static bool is_for_a_column(const property_rule *rule) {
    return rule->key[strlen(rule->key) - 1] == '.';
}

static const property_rule *find_rule(const char *key) {
    for (const property_rule *rule = rules; rule < rules + CALVE_COUNT(rules); rule++)
        if (strncmp(key, rule->key, strlen(rule->key) + !is_for_a_column(rule)) == 0) return rule;
    return NULL;
}

const char *calve_property_column(const char *key) {
    const property_rule *rule = find_rule(key);
    return rule && is_for_a_column(rule) ? key + strlen(rule->key) : NULL;
}

static bool is_one_of(const char *value, const char *choices) {
    while (*choices) {
        size_t size = strcspn(choices, ",");
        if (size == strlen(value) && strncasecmp(choices, value, size) == 0) return true;
        choices += size;
        choices += strspn(choices, ", ");
    }
    return false;
}

static bool is_metrics_mode(const char *value) {
    if (strncasecmp(value, "truncate(", 9) != 0) return is_one_of(value, "none, counts, full");
    const char *width = value + 9;
    size_t digits = strspn(width, "0123456789");
    return digits <= 9 && strspn(width, "0") < digits && strcmp(width + digits, ")") == 0;
}

/* JSON's numbers are read the same in every locale. */
static bool is_fraction(const char *value) {
    json_t *json = json_loads(value, JSON_DECODE_ANY, NULL);
    double number = json_number_value(json);
    json_decref(json);
    return number > 0 && number < 1;
}

static calve_status check_mapping(const char *value, calve_error *err) {
    calve_arena arena = {0};
    const calve_mapping *mapping;
    calve_status st = calve_mapping_parse(&mapping, &arena, value, err);
    calve_arena_free(&arena);
    return st == CALVE_CORRUPT ? CALVE_INVALID : st;
}

static calve_status check_value(const property_rule *rule, const char *value, calve_error *err) {
    int64_t number;
    switch (rule->kind) {
    case RESERVED: return calve_error_set(err, CALVE_INVALID, "the name is reserved");
    case CHOICE:
        if (is_one_of(value, rule->choices)) return CALVE_OK;
        return calve_error_set(err, CALVE_INVALID, "'%s' is not one of %s", value, rule->choices);
    case NUMBER:
        if (calve_parse_int(&number, value) && number >= rule->min && number <= rule->max) return CALVE_OK;
        return calve_error_set(err, CALVE_INVALID, "'%s' is not a whole number from %" PRId64 " to %" PRId64,
                               value, rule->min, rule->max);
    case FRACTION:
        if (is_fraction(value)) return CALVE_OK;
        return calve_error_set(err, CALVE_INVALID, "'%s' is not a number between 0 and 1, such as 0.01",
                               value);
    case METRICS:
        if (is_metrics_mode(value)) return CALVE_OK;
        return calve_error_set(err, CALVE_INVALID, "'%s' is not one of none, counts, truncate(N), full",
                               value);
    case MAPPING: return check_mapping(value, err);
    case NOT_EMPTY: break;
    }
    return value[0] ? CALVE_OK : calve_error_set(err, CALVE_INVALID, "the value is empty");
}

calve_status calve_property_check(const char *key, const char *value, const calve_type *schema,
                                  calve_error *err) {
    if (!key[0]) return calve_error_set(err, CALVE_INVALID, "a property's name is empty");
    const property_rule *rule = find_rule(key);
    if (!rule) return CALVE_OK;
    const calve_field *column;
    calve_status st = check_value(rule, value, err);
    if (st == CALVE_OK && is_for_a_column(rule))
        st = calve_schema_lookup(&column, schema, key + strlen(rule->key), err);
    return calve_error_wrap(err, st, "property %s", key);
}

calve_status calve_property_format_version(int *out, const char *value, calve_error *err) {
    int64_t version;
    if (!calve_parse_int(&version, value) || version < 1)
        return calve_error_set(err, CALVE_INVALID, "property format-version: '%s' is not one of 1, 2, 3",
                               value);
    if (version > 3)
        return calve_error_set(err, CALVE_UNSUPPORTED, "format v%s is not supported: Calve writes v1 to v3",
                               value);
    *out = (int)version;
    return CALVE_OK;
}
