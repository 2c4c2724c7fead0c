/* bind_file.c: plain files as sources. read_file() takes the options of the import command. */
#include "column/text.h"
#include "ops/source.h"
#include "sql/binder.h"

calve_status calve_bind_file(calve_rows **out, calve_binder *b, const char *path,
                             const calve_props *options) {
    calve_source_request request = {calve_arena_strdup(b->arena, path), b->expected, .options = options,
                                    .option_hint =
                                        "in SQL, --an-option x is read_file('FILE', an_option => 'x')"};
    CALVE_TRY(calve_allocated(request.path, b->err));
    CALVE_TRY(calve_bind_note(b, "read a file", NULL, 0));
    return calve_source_open(out, b->arena, b->session, &request, b->err);
}

static calve_status bind_text(const char **out, calve_binder *b, const calve_ast_expr *tree) {
    const calve_type *type = NULL;
    calve_value value = {0};
    CALVE_TRY(calve_bind_constant(&value, &type, b, tree, "read_file()"));
    calve_buf text = {0};
    calve_status st = calve_value_format(&text, type, &value, b->err);
    if (st == CALVE_OK)
        st = calve_allocated(*out = calve_arena_text(b->arena, calve_buf_view(&text)), b->err);
    if (st == CALVE_OK && (!value.valid || calve_type_is_nested(type) || strlen(*out) != text.size))
        st = calve_bind_fail(b, CALVE_INVALID, tree->at, "read_file() takes strings, numbers and booleans");
    calve_buf_free(&text);
    return st;
}

static bool is_spelt(const char *option, const char *word) {
    while (*option && (*option == '-' ? *word == '_' : *option == (*word | 0x20))) option++, word++;
    return !*option && !*word;
}

calve_status calve_bind_read_file(calve_rows **out, calve_binder *b, const calve_ast_source *source) {
    calve_props options = {0};
    const char *text = NULL;
    for (size_t i = 0; i < source->option_names.count; i++) {
        const char *word = source->option_names.items[i];
        const calve_ast_expr *value = source->args.items[i + 1];
        const calve_option *option = calve_source_options;
        while (option->name && !is_spelt(option->name, word)) option++;
        if (!option->name)
            return calve_bind_fail(b, CALVE_USAGE, value->at, "read_file() has no option %s", word);
        if (calve_props_get(&options, option->name, NULL))
            return calve_bind_fail(b, CALVE_USAGE, value->at, "%s is given twice", word);
        CALVE_TRY(bind_text(&text, b, value));
        CALVE_TRY(calve_props_set(&options, b->arena, option->name, text, b->err));
    }
    CALVE_TRY(bind_text(&text, b, source->args.items[0]));
    return calve_bind_file(out, b, text, &options);
}
