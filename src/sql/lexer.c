/* lexer.c: splits SQL into tokens. Bytes above ASCII count as letters, and the locale never matters. */
#include "sql/lexer.h"

#include <strings.h>

#include "column/scalar.h"

static bool is_digit(char c) {
    return c >= '0' && c <= '9';
}

static bool is_word_byte(char c) {
    return is_digit(c) || ((c | 0x20) >= 'a' && (c | 0x20) <= 'z') || c == '_' || (c & 0x80);
}

static bool is_continuation(char c) {
    return (c & 0xC0) == 0x80;
}

calve_status calve_sql_point(calve_error *err, calve_status status, const char *text, size_t at) {
    enum { CONTEXT = 60 };
    if (status == CALVE_OK) return status;
    size_t line = 1, column = 1, start = 0;
    for (size_t i = 0; i < at; i++) {
        if (text[i] == '\n') {
            line++;
            column = 1;
            start = i + 1;
        } else if (!is_continuation(text[i])) {
            column++;
        }
    }
    size_t first = at - start > CONTEXT ? at - CONTEXT : start, end = at;
    while (first < at && is_continuation(text[first])) first++;
    while (end < at + CONTEXT && text[end] && text[end] != '\n') end++;
    while (end > at && is_continuation(text[end])) end--;

    char shown[2 * CONTEXT + 1];
    int indent = first > start ? 3 : 0;
    for (size_t i = first; i < end; i++) {
        shown[i - first] = (unsigned char)text[i] < ' ' ? ' ' : text[i];
        indent += i < at && !is_continuation(text[i]);
    }
    calve_error_append(err, " (line %zu, column %zu)\n  %s%.*s%s\n  %*s^", line, column,
                       first > start ? "..." : "", (int)(end - first), shown,
                       text[end] && text[end] != '\n' ? "..." : "", indent, "");
    return status;
}

static calve_status unterminated(const char *what, const char *text, size_t at, calve_error *err) {
    calve_error_set(err, CALVE_INVALID, "syntax error: this %s never ends", what);
    return calve_sql_point(err, CALVE_INVALID, text, at);
}

static calve_status skip_blanks(size_t *at, const char *text, calve_error *err) {
    for (size_t i = *at;; *at = i) {
        if (text[i] == ' ' || (text[i] >= '\t' && text[i] <= '\r')) {
            i++;
        } else if (i == 0 && strncmp(text, "\xEF\xBB\xBF", 3) == 0) {
            i = 3;
        } else if (text[i] == '-' && text[i + 1] == '-') {
            i += strcspn(text + i, "\r\n");
        } else if (text[i] == '/' && text[i + 1] == '*') {
            size_t depth = 0; /* comments nest, as in Spark */
            do {
                if (!text[i]) return unterminated("comment", text, *at, err);
                bool opens = text[i] == '/' && text[i + 1] == '*';
                bool closes = text[i] == '*' && text[i + 1] == '/';
                depth = depth + opens - closes;
                i += opens || closes ? 2 : 1;
            } while (depth);
        } else {
            return CALVE_OK;
        }
    }
}

/* The size with both quotes, or 0 if the second is missing. A doubled quote stands for itself. */
static size_t quoted_size(const char *s, bool escapes) {
    for (size_t i = 1; s[i]; i++) {
        if (s[i] == s[0] && s[i + 1] != s[0]) return i + 1;
        if (s[i] == s[0] || (escapes && s[i] == '\\' && s[i + 1])) i++;
    }
    return 0;
}

/* A name may start with digits, as 2024_sales does, so what follows them decides. */
static size_t number_size(calve_token_kind *kind, const char *s) {
    size_t i = strspn(s, "0123456789");
    bool has_point = s[i] == '.';
    if (has_point) i += 1 + strspn(s + i + 1, "0123456789");
    if ((s[i] | 0x20) == 'e') {
        size_t digits = i + 1 + (s[i + 1] == '+' || s[i + 1] == '-');
        if (is_digit(s[digits])) i = digits + strspn(s + digits, "0123456789");
    }
    size_t end = i;
    while (is_word_byte(s[end])) end++;
    bool is_suffix = end == i || (end == i + 1 && strchr("lsydf", s[i] | 0x20)) ||
                     (end == i + 2 && strncasecmp(s + i, "bd", 2) == 0);
    *kind = is_suffix || has_point ? CALVE_TOKEN_NUMBER : CALVE_TOKEN_WORD;
    return end;
}

static size_t symbol_size(const char *s) {
    static const char *const long_symbols[] = {"<=>", "<=", ">=", "<>", "!=", "==", "=>", "||", "::"};
    for (size_t i = 0; i < CALVE_COUNT(long_symbols); i++)
        if (s[0] == long_symbols[i][0] && strncmp(s, long_symbols[i], strlen(long_symbols[i])) == 0)
            return strlen(long_symbols[i]);
    return 1;
}

calve_status calve_token_read(calve_token *out, const char *text, size_t from, calve_error *err) {
    size_t at = from;
    CALVE_TRY(skip_blanks(&at, text, err));
    const char *s = text + at;
    *out = (calve_token){.at = at};
    bool after_name = at > 0 && at == from && (is_word_byte(s[-1]) || s[-1] == '`');
    bool raw = (s[0] | 0x20) == 'r' && (s[1] == '\'' || s[1] == '"');

    if (s[0] == '\0' || s[0] == ';') {
        out->size = s[0] == ';';
    } else if (raw || s[0] == '\'' || s[0] == '"' || s[0] == '`') {
        size_t size = quoted_size(s + raw, !raw && s[0] != '`');
        if (!size) return unterminated(s[0] == '`' ? "name" : "string", text, at, err);
        out->kind = s[0] == '`' ? CALVE_TOKEN_QUOTED : CALVE_TOKEN_STRING;
        out->size = size + raw;
    } else if (is_digit(s[0]) || (s[0] == '.' && is_digit(s[1]) && !after_name)) {
        out->size = number_size(&out->kind, s);
    } else if (is_word_byte(s[0])) {
        out->kind = CALVE_TOKEN_WORD;
        while (is_word_byte(s[out->size])) out->size++;
    } else {
        out->kind = CALVE_TOKEN_SYMBOL;
        out->size = symbol_size(s);
    }
    return CALVE_OK;
}

/* Exactly `count` digits of the base, or -1. The closing quote is no digit, so it never reads past that. */
static int64_t digits_value(const char *s, size_t count, int base) {
    int64_t value = 0;
    for (size_t i = 0; i < count; i++) {
        int letter = s[i] | 0x20;
        int digit = is_digit(s[i]) ? s[i] - '0' : letter >= 'a' && letter <= 'f' ? letter - 'a' + 10 : base;
        if (digit >= base) return -1;
        value = value * base + digit;
    }
    return value;
}

/* The code point of a numeric escape, or -1. `s` follows the backslash. */
static int64_t numeric_escape(size_t *size, const char *s) {
    if (s[0] == '0' || s[0] == '1') return digits_value(s, *size = 3, 8);
    if (s[0] != 'u' && s[0] != 'U') return -1;
    *size = s[0] == 'u' ? 5 : 9;
    int64_t point = digits_value(s + 1, *size - 1, 16);
    if (point >= 0xD800 && point < 0xDC00 && s[*size] == '\\' && s[*size + 1] == 'u') {
        int64_t low = digits_value(s + *size + 2, 4, 16);
        if (low < 0xDC00 || low > 0xDFFF) return point;
        *size += 6;
        return 0x10000 + ((point - 0xD800) << 10) + (low - 0xDC00);
    }
    return point;
}

static uint8_t letter_escape(char letter) {
    switch (letter) {
    case '0': return '\0';
    case 'b': return '\b';
    case 'n': return '\n';
    case 'r': return '\r';
    case 't': return '\t';
    case 'Z': return 0x1A;
    default: return (uint8_t)letter;
    }
}

calve_status calve_token_decode(calve_bytes *out, calve_arena *arena, const char *text, calve_token token,
                                calve_error *err) {
    const char *s = text + token.at, *end = s + token.size;
    uint8_t *decoded = (uint8_t *)calve_arena_text(arena, (calve_bytes){(const uint8_t *)s, token.size});
    CALVE_TRY(calve_allocated(decoded, err));
    size_t size = token.size;
    if (token.kind == CALVE_TOKEN_STRING || token.kind == CALVE_TOKEN_QUOTED) {
        bool escapes = *s == '\'' || *s == '"';
        char quote = *--end;
        s += *s == quote ? 1 : 2;
        for (size = 0; s < end;) {
            if (*s != '\\' || !escapes) {
                decoded[size++] = (uint8_t)*s;
                s += *s == quote ? 2 : 1;
                continue;
            }
            size_t used = 0;
            int64_t point = numeric_escape(&used, s + 1);
            if (point > 0x10FFFF || (point >= 0xD800 && point <= 0xDFFF)) {
                calve_error_set(err, CALVE_INVALID, "syntax error: this escape is not a Unicode character");
                return calve_sql_point(err, CALVE_INVALID, text, (size_t)(s - text));
            }
            if (point >= 0) {
                size += calve_utf8_store(decoded + size, (uint32_t)point);
                s += 1 + used;
                continue;
            }
            if (s[1] == '%' || s[1] == '_') decoded[size++] = '\\'; /* kept for LIKE */
            decoded[size++] = letter_escape(s[1]);
            s += 2;
        }
        decoded[size] = '\0';
    }
    *out = (calve_bytes){decoded, size};
    if (calve_utf8_valid(*out)) return CALVE_OK;
    return calve_error_set(err, CALVE_INVALID, "syntax error: the text at byte %zu is not UTF-8", token.at);
}
