/* parse_ddl.c: CREATE, DROP and ALTER, with the extensions that Iceberg adds to Spark. */
#include "sql/parser.h"

static const char *property_text(calve_parser *p, const char *what) {
    if (calve_parser_is(p, CALVE_TOKEN_STRING)) return calve_parse_string(p, what);
    size_t start = calve_parser_at(p);
    calve_parser_accept(p, "-");
    if (calve_parser_is(p, CALVE_TOKEN_NUMBER))
        p->next++;
    else
        calve_parse_name(p, what);
    return calve_parser_text_since(p, start);
}

static void add_property(calve_parser *p, calve_ast_statement *s, const char *key, const char *value) {
    calve_prop property = {key, value};
    CALVE_PARSER_PUSH(p, &s->properties, property);
}

/* A clause such as COMMENT 'text', after its keyword. */
static void property_clause(calve_parser *p, calve_ast_statement *s, const char *key, const char *what) {
    calve_parser_once(p, &p->property_keys, "the property", key, calve_parser_at(p));
    add_property(p, s, key, calve_parse_string(p, what));
}

static void properties(calve_parser *p, calve_ast_statement *s, bool with_values) {
    calve_parser_expect(p, "(");
    do {
        size_t at = calve_parser_at(p);
        const char *key = property_text(p, "a property's name");
        calve_parser_once(p, &p->property_keys, "the property", key, at);
        if (with_values) calve_parser_accept(p, "=");
        add_property(p, s, key, with_values ? property_text(p, "a property's value") : NULL);
    } while (calve_parser_accept(p, ","));
    calve_parser_expect(p, ")");
}

static bool column_position(calve_parser *p, calve_ast_column *column) {
    if (column->after || column->first) return false;
    if (calve_parser_accept(p, "AFTER"))
        column->after = calve_parse_word(p, "a column name");
    else if (calve_parser_accept(p, "FIRST"))
        column->first = true;
    else
        return false;
    return true;
}

/* What follows a column's name. */
static void column_definition(calve_parser *p, calve_ast_statement *s, calve_ast_name name) {
    static const char *const constraints[] = {"PRIMARY KEY", "UNIQUE", "REFERENCES", "CHECK", "GENERATED"};
    calve_ast_column column = {.name = name, .type = calve_parse_type(p)};
    for (;;) {
        if (calve_parser_accept(p, "NOT NULL"))
            column.required = true;
        else if (!column.default_value && calve_parser_accept(p, "DEFAULT"))
            column.default_value = calve_parse_operand(p);
        else if (!column.comment && calve_parser_accept(p, "COMMENT"))
            column.comment = calve_parse_string(p, "a comment");
        else if (s->kind != CALVE_SQL_ALTER_TABLE || !column_position(p, &column))
            break;
    }
    calve_parser_refuse(p, constraints, CALVE_COUNT(constraints), NULL);
    CALVE_PARSER_PUSH(p, &s->columns, column);
}

/* A column, or a transform of one. The number may come before the column or after it. */
static calve_ast_term term(calve_parser *p) {
    static const struct {
        const char *phrase;
        calve_transform_kind kind;
    } transforms[] = {
        {"IDENTITY (", CALVE_IDENTITY}, {"BUCKET (", CALVE_BUCKET}, {"TRUNCATE (", CALVE_TRUNCATE},
        {"YEAR (", CALVE_YEAR},         {"YEARS (", CALVE_YEAR},    {"MONTH (", CALVE_MONTH},
        {"MONTHS (", CALVE_MONTH},      {"DAY (", CALVE_DAY},       {"DAYS (", CALVE_DAY},
        {"DATE (", CALVE_DAY},          {"HOUR (", CALVE_HOUR},     {"HOURS (", CALVE_HOUR},
        {"DATE_HOUR (", CALVE_HOUR},    {"VOID (", CALVE_VOID}};
    if (!calve_parser_sees_at(p, 1, "("))
        return (calve_ast_term){.source = calve_parse_name(p, "a column name"), .is_bare = true};
    calve_ast_term result = {0};
    size_t i = 0;
    while (i < CALVE_COUNT(transforms) && !calve_parser_accept(p, transforms[i].phrase)) i++;
    if (i == CALVE_COUNT(transforms)) {
        calve_parser_expected(p, "a transform: bucket, truncate, year, month, day or hour");
        return result;
    }
    result.transform.kind = transforms[i].kind;
    bool has_number = transforms[i].kind == CALVE_BUCKET || transforms[i].kind == CALVE_TRUNCATE;
    const char *what = transforms[i].kind == CALVE_BUCKET ? "the number of buckets" : "the width";
    if (has_number && !calve_parser_sees_word(p, 0)) {
        result.transform.parameter = (int32_t)calve_parse_count(p, what, 1, INT32_MAX);
        calve_parser_expect(p, ",");
    }
    result.source = calve_parse_name(p, "a column name");
    if (has_number && !result.transform.parameter) {
        calve_parser_expect(p, ",");
        result.transform.parameter = (int32_t)calve_parse_count(p, what, 1, INT32_MAX);
    }
    calve_parser_expect(p, ")");
    return result;
}

static calve_ast_term aliased_term(calve_parser *p) {
    calve_ast_term result = term(p);
    if (calve_parser_accept(p, "AS")) result.alias = calve_parse_word(p, "a name for the partition field");
    return result;
}

static void partitioning(calve_parser *p, calve_ast_statement *s) {
    calve_parser_expect(p, "BY (");
    do {
        calve_ast_term field = aliased_term(p);
        /* In Hive's form, a partition column is declared here with its type. */
        if (field.is_bare && calve_parser_is(p, CALVE_TOKEN_WORD)) column_definition(p, s, field.source);
        CALVE_PARSER_PUSH(p, &s->terms, field);
    } while (calve_parser_accept(p, ","));
    calve_parser_expect(p, ")");
}

static void create_table(calve_parser *p, calve_ast_statement *s) {
    static const char *const others[] = {"LIKE", "CLUSTERED BY", "CLUSTER BY", "STORED AS", "ROW FORMAT"};
    s->kind = CALVE_SQL_CREATE_TABLE;
    s->if_exists = calve_parser_accept(p, "IF NOT EXISTS");
    s->target.name = calve_parse_table_name(p);
    if (calve_parser_accept(p, "(")) {
        do {
            calve_ast_name name = {.at = calve_parser_at(p)};
            CALVE_PARSER_PUSH(p, &name.parts, calve_parse_word(p, "a column name"));
            column_definition(p, s, name);
        } while (calve_parser_accept(p, ","));
        if (!calve_parser_accept(p, ")")) calve_parser_expected(p, "',' or ')'");
    }
    for (;;) {
        if (calve_parser_accept(p, "USING")) {
            if (!calve_parser_accept(p, "ICEBERG"))
                calve_parser_fail(p, CALVE_UNSUPPORTED, calve_parser_at(p),
                                  "only USING iceberg is supported");
        } else if (!s->terms.count && calve_parser_accept(p, "PARTITIONED")) {
            partitioning(p, s);
        } else if (!s->text && calve_parser_accept(p, "LOCATION")) {
            s->text = calve_parse_string(p, "a location");
        } else if (calve_parser_accept(p, "COMMENT")) {
            property_clause(p, s, "comment", "a comment");
        } else if (calve_parser_accept(p, "TBLPROPERTIES") || calve_parser_accept(p, "OPTIONS")) {
            properties(p, s, true);
        } else {
            break;
        }
    }
    calve_parser_refuse(p, others, CALVE_COUNT(others), NULL);
    size_t at = calve_parser_at(p);
    if (calve_parser_accept(p, "AS") || calve_parser_sees_query(p, 0)) s->query = calve_parse_query(p);
    if (s->query && s->columns.count)
        calve_parser_fail(p, CALVE_INVALID, at, "a table takes its columns from a list or a query, not both");
    if (!s->query && !s->columns.count) calve_parser_expected(p, "a list of columns or AS SELECT");
}

static bool accept_namespace(calve_parser *p) {
    return calve_parser_accept(p, "NAMESPACE") || calve_parser_accept(p, "DATABASE") ||
           calve_parser_accept(p, "SCHEMA");
}

void calve_parse_create(calve_parser *p, calve_ast_statement *s) {
    static const char *const others[] = {"OR REPLACE", "VIEW", "TEMPORARY", "TEMP", "FUNCTION", "INDEX"};
    calve_parser_refuse(p, others, CALVE_COUNT(others), NULL);
    if (!accept_namespace(p)) {
        if (!calve_parser_accept(p, "TABLE")) calve_parser_expected(p, "TABLE or NAMESPACE");
        create_table(p, s);
        return;
    }
    s->kind = CALVE_SQL_CREATE_NAMESPACE;
    s->if_exists = calve_parser_accept(p, "IF NOT EXISTS");
    s->target.name = calve_parse_name(p, "a namespace");
    for (;;) {
        if (calve_parser_accept(p, "COMMENT"))
            property_clause(p, s, "comment", "a comment");
        else if (calve_parser_accept(p, "LOCATION"))
            property_clause(p, s, "location", "a location");
        else if (calve_parser_accept(p, "WITH PROPERTIES") || calve_parser_accept(p, "WITH DBPROPERTIES"))
            properties(p, s, true);
        else
            return;
    }
}

void calve_parse_drop(calve_parser *p, calve_ast_statement *s) {
    static const char *const cascade[] = {"CASCADE"};
    s->kind = accept_namespace(p) ? CALVE_SQL_DROP_NAMESPACE : CALVE_SQL_DROP_TABLE;
    if (s->kind == CALVE_SQL_DROP_TABLE && !calve_parser_accept(p, "TABLE"))
        calve_parser_expected(p, "TABLE or NAMESPACE");
    s->if_exists = calve_parser_accept(p, "IF EXISTS");
    if (s->kind == CALVE_SQL_DROP_TABLE) {
        s->target.name = calve_parse_table_name(p);
        s->purge = calve_parser_accept(p, "PURGE");
    } else {
        s->target.name = calve_parse_name(p, "a namespace");
        calve_parser_accept(p, "RESTRICT");
        calve_parser_refuse(p, cascade, 1, "drop the tables first");
    }
}

static bool accept_columns(calve_parser *p) {
    return calve_parser_accept(p, "COLUMN") || calve_parser_accept(p, "COLUMNS");
}

static void column_names(calve_parser *p, calve_ast_statement *s) {
    bool enclosed = calve_parser_accept(p, "(");
    do CALVE_PARSER_PUSH(p, &s->names, calve_parse_name(p, "a column name"));
    while (calve_parser_accept(p, ","));
    if (enclosed) calve_parser_expect(p, ")");
}

static void add_columns(calve_parser *p, calve_ast_statement *s) {
    s->alter = CALVE_AST_ALTER_ADD_COLUMNS;
    if (!accept_columns(p)) calve_parser_expected(p, "COLUMN or PARTITION FIELD");
    bool enclosed = calve_parser_accept(p, "(");
    do column_definition(p, s, calve_parse_name(p, "a column name"));
    while (calve_parser_accept(p, ","));
    if (enclosed) calve_parser_expect(p, ")");
}

static void alter_column(calve_parser *p, calve_ast_statement *s) {
    calve_parser_accept(p, "COLUMN");
    calve_ast_column column = {.name = calve_parse_name(p, "a column name")};
    size_t start = p->next;
    s->alter = CALVE_AST_ALTER_COLUMN;
    if (calve_parser_accept(p, "SET DEFAULT")) {
        s->alter = CALVE_AST_ALTER_COLUMN_DEFAULT;
        column.default_value = calve_parse_operand(p);
    } else if (calve_parser_accept(p, "DROP DEFAULT")) {
        s->alter = CALVE_AST_ALTER_COLUMN_DEFAULT;
    } else {
        if (calve_parser_accept(p, "TYPE")) column.type = calve_parse_type(p);
        column.required = calve_parser_accept(p, "SET NOT NULL");
        s->sets_nullability = column.required || calve_parser_accept(p, "DROP NOT NULL");
        if (calve_parser_accept(p, "COMMENT")) column.comment = calve_parse_string(p, "a comment");
        column_position(p, &column);
    }
    if (p->next == start) calve_parser_expected(p, "TYPE, COMMENT, FIRST, AFTER, SET or DROP");
    CALVE_PARSER_PUSH(p, &s->columns, column);
}

/* As in Iceberg's Spark extension, the words also choose how Spark distributes its writes. */
static void write_order(calve_parser *p, calve_ast_statement *s) {
    s->alter = CALVE_AST_ALTER_WRITE;
    bool by_partition = calve_parser_accept(p, "DISTRIBUTED BY PARTITION");
    bool locally = calve_parser_accept(p, "LOCALLY");
    bool unordered = !locally && calve_parser_accept(p, "UNORDERED");
    if (locally || (!unordered && (!by_partition || calve_parser_sees(p, "ORDERED")))) {
        calve_parser_expect(p, "ORDERED BY");
        bool enclosed = calve_parser_accept(p, "(");
        do {
            calve_ast_term field = term(p);
            calve_parse_direction(p, &field.descending, &field.nulls_last);
            CALVE_PARSER_PUSH(p, &s->terms, field);
        } while (calve_parser_accept(p, ","));
        if (enclosed) calve_parser_expect(p, ")");
    }
    by_partition = by_partition || calve_parser_accept(p, "DISTRIBUTED BY PARTITION");
    if (by_partition || !locally)
        add_property(p, s, "write.distribution-mode", by_partition ? "hash" : unordered ? "none" : "range");
}

static int64_t duration_ms(calve_parser *p) {
    int64_t amount = calve_parse_count(p, "a duration", 1, INT32_MAX);
    if (calve_parser_accept(p, "DAYS")) return amount * 86400000;
    if (calve_parser_accept(p, "HOURS")) return amount * 3600000;
    if (!calve_parser_accept(p, "MINUTES")) calve_parser_expected(p, "DAYS, HOURS or MINUTES");
    return amount * 60000;
}

static void ref_kind(calve_parser *p, calve_ast_ref *ref) {
    ref->is_tag = calve_parser_accept(p, "TAG");
    if (!ref->is_tag && !calve_parser_accept(p, "BRANCH")) calve_parser_expected(p, "BRANCH or TAG");
}

static void set_ref(calve_parser *p, calve_ast_statement *s) {
    calve_ast_ref *ref = &s->ref;
    s->alter = CALVE_AST_ALTER_SET_REF;
    ref->may_create = calve_parser_accept(p, "CREATE");
    ref->may_replace = calve_parser_accept(p, ref->may_create ? "OR REPLACE" : "REPLACE");
    ref_kind(p, ref);
    s->if_exists = !ref->may_replace && calve_parser_accept(p, "IF NOT EXISTS");
    ref->name = calve_parse_word(p, "a name");
    if (calve_parser_accept(p, "AS OF VERSION")) ref->version = calve_parse_operand(p);
    if (calve_parser_accept(p, "RETAIN")) ref->max_ref_age_ms = duration_ms(p);
    if (ref->is_tag || !calve_parser_accept(p, "WITH SNAPSHOT RETENTION")) return;
    if (calve_parser_sees_at(p, 1, "SNAPSHOTS")) {
        ref->min_snapshots_to_keep = calve_parse_count(p, "the number of snapshots", 1, INT32_MAX);
        p->next++;
    }
    if (!ref->min_snapshots_to_keep || calve_parser_is(p, CALVE_TOKEN_NUMBER))
        ref->max_snapshot_age_ms = duration_ms(p);
}

static void alter_drop(calve_parser *p, calve_ast_statement *s) {
    if (calve_parser_accept(p, "PARTITION FIELD")) {
        s->alter = CALVE_AST_ALTER_DROP_PARTITION;
        CALVE_PARSER_PUSH(p, &s->terms, term(p));
    } else if (calve_parser_accept(p, "IDENTIFIER FIELDS")) {
        s->alter = CALVE_AST_ALTER_DROP_IDENTIFIERS;
        column_names(p, s);
    } else if (accept_columns(p)) {
        s->alter = CALVE_AST_ALTER_DROP_COLUMNS;
        s->if_exists = calve_parser_accept(p, "IF EXISTS");
        column_names(p, s);
    } else if (calve_parser_sees(p, "BRANCH") || calve_parser_sees(p, "TAG")) {
        s->alter = CALVE_AST_ALTER_DROP_REF;
        ref_kind(p, &s->ref);
        s->if_exists = calve_parser_accept(p, "IF EXISTS");
        s->ref.name = calve_parse_word(p, "a name");
    } else {
        calve_parser_expected(p, "COLUMN, PARTITION FIELD, IDENTIFIER FIELDS, BRANCH or TAG");
    }
}

void calve_parse_alter(calve_parser *p, calve_ast_statement *s) {
    s->kind = CALVE_SQL_ALTER_TABLE;
    calve_parser_expect(p, "TABLE");
    s->target.name = calve_parse_table_name(p);
    if (calve_parser_accept(p, "RENAME TO")) {
        s->alter = CALVE_AST_ALTER_RENAME;
        s->other = calve_parse_name(p, "a table name");
    } else if (calve_parser_accept(p, "RENAME")) {
        s->alter = CALVE_AST_ALTER_RENAME_COLUMN;
        calve_parser_expect(p, "COLUMN");
        CALVE_PARSER_PUSH(p, &s->names, calve_parse_name(p, "a column name"));
        calve_parser_expect(p, "TO");
        s->text = calve_parse_word(p, "a new name");
    } else if (calve_parser_accept(p, "SET TBLPROPERTIES")) {
        s->alter = CALVE_AST_ALTER_PROPERTIES;
        properties(p, s, true);
    } else if (calve_parser_accept(p, "UNSET TBLPROPERTIES")) {
        s->alter = CALVE_AST_ALTER_PROPERTIES;
        s->if_exists = calve_parser_accept(p, "IF EXISTS");
        properties(p, s, false);
    } else if (calve_parser_accept(p, "SET IDENTIFIER FIELDS")) {
        s->alter = CALVE_AST_ALTER_SET_IDENTIFIERS;
        column_names(p, s);
    } else if (calve_parser_accept(p, "ADD PARTITION FIELD")) {
        s->alter = CALVE_AST_ALTER_ADD_PARTITION;
        CALVE_PARSER_PUSH(p, &s->terms, aliased_term(p));
    } else if (calve_parser_accept(p, "REPLACE PARTITION FIELD")) {
        s->alter = CALVE_AST_ALTER_REPLACE_PARTITION;
        CALVE_PARSER_PUSH(p, &s->terms, term(p));
        calve_parser_expect(p, "WITH");
        CALVE_PARSER_PUSH(p, &s->terms, aliased_term(p));
    } else if (calve_parser_accept(p, "ADD")) {
        add_columns(p, s);
    } else if (calve_parser_accept(p, "DROP")) {
        alter_drop(p, s);
    } else if (calve_parser_accept(p, "ALTER") || calve_parser_accept(p, "CHANGE")) {
        alter_column(p, s);
    } else if (calve_parser_accept(p, "WRITE")) {
        write_order(p, s);
    } else if (calve_parser_sees(p, "CREATE") || calve_parser_sees(p, "REPLACE")) {
        set_ref(p, s);
    } else {
        calve_parser_refuse(p, (const char *const[]){"SET LOCATION"}, 1, "write.data.path moves new files");
        calve_parser_expected(p,
                              "ADD, ALTER, CREATE, DROP, RENAME, REPLACE, WRITE, SET IDENTIFIER FIELDS, or "
                              "SET or UNSET TBLPROPERTIES");
    }
}
