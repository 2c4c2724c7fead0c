/* run_show.c: SHOW, DESCRIBE and the EXPLAIN of a query. Columns have Spark's names. */
#include <strings.h>

#include "sql/run.h"

typedef calve_status fill_fn(calve_column *batch, calve_binder *b, const calve_ast_statement *s);

static calve_status report_rows(calve_report *out, calve_binder *b, const calve_ast_statement *s,
                                const char *columns, fill_fn *fill) {
    calve_column batch = {0};
    calve_status st = calve_report_columns(&batch, b->arena, columns, b->err);
    if (st == CALVE_OK) st = fill(&batch, b, s);
    if (st == CALVE_OK) st = calve_rows_of_batch(&out->rows, &batch, b->err);
    calve_column_free(&batch);
    return st;
}

/* Spark's patterns for names: * is any text, | separates choices, and case does not count. */
static bool matches(const char *name, const char *pattern) {
    const char *text = name, *after_star = NULL, *starred = NULL;
    for (const char *p = pattern;;) {
        bool at_end = !*p || *p == '|';
        if (*p == '*') {
            after_star = ++p;
            starred = text;
        } else if (at_end && !*text) {
            return true;
        } else if (!at_end && *text && strncasecmp(p, text, 1) == 0) {
            p++;
            text++;
        } else if (after_star && *starred) {
            p = after_star;
            text = ++starred;
        } else {
            if (!(p = strchr(p, '|'))) return false;
            p++;
            text = name;
            after_star = NULL;
        }
    }
}

static bool is_within(const char *name, const char *space) {
    size_t size = strlen(space);
    return strncmp(name, space, size) == 0 && name[size] == '.';
}

calve_status calve_bind_namespace(const char **out, calve_binder *b, const calve_ast_name *name) {
    calve_names spaces = {0};
    CALVE_TRY(calve_bind_joined(out, b, name, name->parts.count));
    calve_status st = calve_catalog_list_namespaces(&spaces, b->arena, b->session->catalog, b->err);
    bool exists = false;
    for (size_t i = 0; i < spaces.count; i++)
        exists |= strcmp(spaces.items[i], *out) == 0 || is_within(spaces.items[i], *out);
    CALVE_VEC_FREE(&spaces);
    if (st != CALVE_OK || exists) return st;
    return calve_bind_fail(b, CALVE_NOT_FOUND, name->at, "there is no namespace %s", *out);
}

static calve_status fill_tables(calve_column *batch, calve_binder *b, const calve_ast_statement *s) {
    calve_names tables = {0};
    const char *only = b->session->space;
    calve_status st;
    if (s->target.name.parts.count) CALVE_CHECK(calve_bind_namespace(&only, b, &s->target.name));
    CALVE_CHECK(calve_catalog_list_tables(&tables, b->arena, b->session->catalog, only, b->err));
    for (size_t i = 0; i < tables.count; i++) {
        const char *whole = tables.items[i], *dot = strrchr(whole, '.'), *name = dot ? dot + 1 : whole;
        calve_bytes space = {(const uint8_t *)whole, dot ? (size_t)(dot - whole) : 0};
        calve_value row[] = {calve_value_bytes(space), calve_value_text(name)};
        if (!s->text || matches(name, s->text)) CALVE_CHECK(calve_column_append_row(batch, row, b->err));
    }
done:
    CALVE_VEC_FREE(&tables);
    return st;
}

static calve_status fill_namespaces(calve_column *batch, calve_binder *b, const calve_ast_statement *s) {
    calve_names spaces = {0};
    const char *parent = NULL;
    if (s->target.name.parts.count) CALVE_TRY(calve_bind_namespace(&parent, b, &s->target.name));
    calve_status st = calve_catalog_list_namespaces(&spaces, b->arena, b->session->catalog, b->err);
    for (size_t i = 0; st == CALVE_OK && i < spaces.count; i++) {
        calve_value name = calve_value_text(spaces.items[i]);
        if ((!parent || is_within(spaces.items[i], parent)) &&
            (!s->text || matches(spaces.items[i], s->text)))
            st = calve_column_append_row(batch, &name, b->err);
    }
    CALVE_VEC_FREE(&spaces);
    return st;
}

static calve_status fill_properties(calve_column *batch, calve_binder *b, const calve_ast_statement *s) {
    const char *name;
    calve_view view;
    calve_props all = {0};
    CALVE_TRY(calve_bind_table(&name, b, &s->target.name, s->target.name.parts.count));
    CALVE_TRY(calve_session_read(&view, b->arena, b->session, name, b->err));
    CALVE_TRY(calve_props_set_all(&all, b->arena, &view.metadata->properties, b->err));
    CALVE_TRY(calve_props_set_int(&all, b->arena, "format-version", view.metadata->format_version, b->err));
    calve_props_sort(&all);
    for (size_t i = 0; i < all.count; i++) {
        calve_value row[] = {calve_value_text(all.items[i].key), calve_value_text(all.items[i].value)};
        if (!s->text || strcmp(s->text, all.items[i].key) == 0)
            CALVE_TRY(calve_column_append_row(batch, row, b->err));
    }
    return CALVE_OK;
}

calve_status calve_run_show(calve_report *out, calve_binder *b, const calve_ast_statement *s) {
    if (s->kind == CALVE_SQL_SHOW_TABLES)
        return report_rows(out, b, s, "namespace string, tableName string", fill_tables);
    if (s->kind == CALVE_SQL_SHOW_NAMESPACES)
        return report_rows(out, b, s, "namespace string", fill_namespaces);
    return report_rows(out, b, s, "key string, value string", fill_properties);
}

/* As CREATE TABLE would take it back, and however long. */
static calve_status format_type(calve_buf *out, const calve_type *type, calve_error *err) {
    if (type->kind == CALVE_TIMESTAMP) return calve_buf_append_text(out, "timestamp_ntz", err);
    if (type->kind < CALVE_STRUCT) return calve_buf_append_text(out, CALVE_TYPE_NAME(type), err);
    CALVE_TRY(calve_buf_append_text(out,
                                    type->kind == CALVE_STRUCT ? "struct<"
                                    : type->kind == CALVE_MAP  ? "map<"
                                                               : "list<",
                                    err));
    for (size_t i = 0; i < type->field_count; i++) {
        if (i) CALVE_TRY(calve_buf_append_text(out, ", ", err));
        if (type->kind == CALVE_STRUCT) CALVE_TRY(calve_buf_printf(out, err, "%s: ", type->fields[i].name));
        CALVE_TRY(format_type(out, type->fields[i].type, err));
    }
    return calve_buf_append_text(out, ">", err);
}

static calve_status fill_columns(calve_column *batch, calve_binder *b, const calve_ast_statement *s) {
    calve_relation relation;
    calve_buf type = {0};
    calve_status st;
    CALVE_CHECK(calve_bind_source(&relation, b, &s->target, false));
    for (size_t i = 0; i < relation.schema->field_count; i++) {
        const calve_field *field = &relation.schema->fields[i];
        calve_buf_clear(&type);
        CALVE_CHECK(format_type(&type, field->type, b->err));
        calve_value row[] = {calve_value_text(field->name), calve_value_bytes(calve_buf_view(&type)),
                             calve_value_text(field->doc), calve_value_integer(!field->required)};
        CALVE_CHECK(calve_column_append_row(batch, row, b->err));
    }
done:
    calve_rows_free(relation.rows);
    calve_buf_free(&type);
    return st;
}

calve_status calve_run_describe(calve_report *out, calve_binder *b, const calve_ast_statement *s) {
    return report_rows(out, b, s, "col_name string, data_type string, comment string, nullable boolean",
                       fill_columns);
}

static calve_status fill_plan(calve_column *batch, calve_binder *b, const calve_ast_statement *s) {
    calve_buf plan = {0};
    calve_rows *rows = NULL;
    b->plan = &plan;
    calve_status st = calve_bind_query(&rows, b, s->query);
    b->plan = NULL;
    for (size_t at = 0; st == CALVE_OK && at < plan.size;) {
        calve_value line = calve_value_text((const char *)plan.data + at);
        at += line.bytes.size + 1;
        st = calve_column_append_row(batch, &line, b->err);
    }
    calve_rows_free(rows);
    calve_buf_free(&plan);
    return st;
}

calve_status calve_run_explain(calve_report *out, calve_binder *b, const calve_ast_statement *s) {
    return report_rows(out, b, s, "plan string", fill_plan);
}
