/* url.c: see url.h. */
#include "storage/http/url.h"

#include <ctype.h>
#include <stdlib.h>
#include <strings.h>

calve_status calve_url_parse(calve_url *out, const char *url, const char *what, calve_error *err) {
    *out = (calve_url){.is_secure = strncasecmp(url, "https://", strlen("https://")) == 0};
    if (!out->is_secure && strncasecmp(url, "http://", strlen("http://")) != 0)
        return calve_error_set(err, CALVE_USAGE, "%s must start with https:// or http://", what);
    for (const char *at = url; *at; at++)
        if ((unsigned char)*at <= ' ' || *at == 0x7F || *at == '#' || *at == '\\')
            return calve_error_set(err, CALVE_USAGE, "%s holds a character that a URL must escape", what);
    const char *host = strchr(url, ':') + strlen("://"), *path = host + strcspn(host, "/?");
    const char *query = path + strcspn(path, "?");
    if (host == path) return calve_error_set(err, CALVE_USAGE, "%s names no host", what);
    if (memchr(host, '@', (size_t)(path - host)))
        return calve_error_set(err, CALVE_USAGE, "%s may not hold a user or password", what);
    out->origin = (calve_bytes){(const uint8_t *)url, (size_t)(path - url)};
    out->host = (calve_bytes){(const uint8_t *)host, (size_t)(path - host)};
    out->path = (calve_bytes){(const uint8_t *)path, (size_t)(query - path)};
    out->query = calve_bytes_of(query + (*query == '?'));
    return CALVE_OK;
}

calve_status calve_url_base(const char **out, calve_arena *arena, const char *url, const char *what,
                            calve_error *err) {
    calve_url parts;
    CALVE_TRY(calve_url_parse(&parts, url, what, err));
    if (strchr(url, '?')) return calve_error_set(err, CALVE_USAGE, "%s may not have a query", what);
    calve_bytes text = calve_bytes_of(url);
    while (text.data[text.size - 1] == '/') text.size--;
    return calve_allocated(*out = calve_arena_text(arena, text), err);
}

calve_status calve_url_escape(calve_buf *out, calve_bytes text, const char *kept, calve_error *err) {
    CALVE_TRY(calve_buf_reserve(out, 3 * text.size, err));
    for (size_t i = 0; i < text.size; i++) {
        uint8_t c = text.data[i];
        if (((c | 0x20) >= 'a' && (c | 0x20) <= 'z') || (c >= '0' && c <= '9') ||
            (c && (strchr("-._~", c) || strchr(kept, c)))) {
            out->data[out->size++] = c;
            continue;
        }
        out->data[out->size++] = '%';
        out->data[out->size++] = (uint8_t) "0123456789ABCDEF"[c >> 4];
        out->data[out->size++] = (uint8_t) "0123456789ABCDEF"[c & 15];
    }
    return CALVE_OK;
}

calve_status calve_url_parameter(calve_buf *query, const char *name, const char *value, calve_error *err) {
    if (!value) return CALVE_OK;
    if (query->size) CALVE_TRY(calve_buf_append_text(query, "&", err));
    CALVE_TRY(calve_url_escape(query, calve_bytes_of(name), "", err));
    CALVE_TRY(calve_buf_append_text(query, "=", err));
    return calve_url_escape(query, calve_bytes_of(value), "", err);
}

calve_status calve_url_decode(const char **out, calve_arena *arena, const char *text, calve_error *err) {
    char *to = calve_arena_strdup(arena, text);
    CALVE_TRY(calve_allocated(to, err));
    for (*out = to; *text; text++) {
        *to = (char)(*text == '+' ? ' ' : *text);
        if (*text == '%') {
            bool is_pair = isxdigit((unsigned char)text[1]) && isxdigit((unsigned char)text[2]);
            if (!is_pair || !(*to = (char)strtol((char[]){text[1], text[2], '\0'}, NULL, 16)))
                return calve_error_set(err, CALVE_IO,
                                       "a name in the answer is badly escaped, or holds a NUL");
            text += 2;
        }
        to++;
    }
    *to = '\0';
    return CALVE_OK;
}
