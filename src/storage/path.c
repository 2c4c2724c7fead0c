/* path.c: see path.h. */
#include "storage/path.h"

#include <ctype.h>
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

static bool is_letter(uint8_t c) {
    return (c | 0x20) >= 'a' && (c | 0x20) <= 'z';
}

static bool is_letter_or_digit(uint8_t c) {
    return is_letter(c) || (c >= '0' && c <= '9');
}

calve_bytes calve_path_scheme(const char *path) {
    const uint8_t *text = (const uint8_t *)path;
    size_t size = 0;
    while (is_letter_or_digit(text[size]) || text[size] == '+' || text[size] == '-' || text[size] == '.')
        size++;
    bool found = is_letter(text[0]) && text[size] == ':' && text[size + 1] == '/';
    return (calve_bytes){text, found ? size : 0};
}

const char *calve_path_local(const char *path) {
    if (!calve_path_scheme(path).size) return path;
    if (strncasecmp(path, "file:", strlen("file:")) != 0) return NULL;
    const char *rest = path + strlen("file:");
    if (rest[1] != '/') return rest;
    rest += 2;
    if (strncasecmp(rest, "localhost/", strlen("localhost/")) == 0) rest += strlen("localhost");
    return *rest == '/' ? rest : NULL;
}

const char *calve_path_name(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

/* Drops the empty, "." and ".." segments of an absolute path, in place. */
static void tidy(char *path) {
    size_t size = 0;
    for (const char *segment = path; *(segment += strspn(segment, "/"));) {
        size_t length = strcspn(segment, "/");
        if (length == 2 && segment[0] == '.' && segment[1] == '.') {
            while (size > 0 && path[--size] != '/') continue;
        } else if (length != 1 || segment[0] != '.') {
            path[size++] = '/';
            memmove(path + size, segment, length);
            size += length;
        }
        segment += length;
    }
    path[size ? size : 1] = '\0';
}

static calve_status resolve(const char **out, calve_arena *arena, const char *local, calve_error *err) {
    char folder[PATH_MAX] = "";
    if (local[0] != '/' && !getcwd(folder, sizeof folder))
        return calve_error_errno(err, errno, "cannot find the working folder to resolve %s", local);
    char *path = calve_arena_printf(arena, "%s/%s", folder, local);
    CALVE_TRY(calve_allocated(path, err));
    tidy(path);
    *out = path;
    return CALVE_OK;
}

static char *without_trailing_slashes(calve_arena *arena, const char *url) {
    size_t size = strlen(url), root = calve_path_scheme(url).size + 1;
    root += strspn(url + root, "/");
    while (size > root && url[size - 1] == '/') size--;
    return calve_arena_text(arena, (calve_bytes){(const uint8_t *)url, size});
}

calve_status calve_path_absolute(const char **out, calve_arena *arena, const char *path, calve_error *err) {
    if (!calve_path_scheme(path).size) return resolve(out, arena, path, err);
    return calve_allocated(*out = without_trailing_slashes(arena, path), err);
}

calve_status calve_path_normal(const char **out, calve_arena *arena, const char *path, calve_error *err) {
    const char *local = calve_path_local(path);
    if (local) return resolve(out, arena, local, err);
    char *url = without_trailing_slashes(arena, path);
    CALVE_TRY(calve_allocated(url, err));
    for (char *c = url; *c != ':'; c++)
        if (is_letter((uint8_t)*c)) *c |= 0x20;
    if (strncmp(url, "s3a:", 4) == 0 || strncmp(url, "s3n:", 4) == 0) memcpy(++url, "s3", 2);
    *out = url;
    return CALVE_OK;
}

bool calve_path_is_inside(const char *path, const char *folder) {
    size_t size = strlen(folder);
    if (size && folder[size - 1] == '/') size--; /* the root */
    return strncmp(path, folder, size) == 0 && path[size] == '/' && path[size + 1] != '\0';
}

bool calve_path_is_hidden(const char *rest) {
    for (size_t size; *(rest += strspn(rest, "/")); rest += size) {
        size = strcspn(rest, "/");
        if ((*rest == '.' || *rest == '_') && !(rest[size] && memchr(rest, '=', size))) return true;
    }
    return false;
}

calve_status calve_path_escape(calve_buf *out, calve_bytes segment, calve_error *err) {
    static const uint8_t digits[] = "0123456789ABCDEF";
    CALVE_TRY(calve_buf_reserve(out, 3 * segment.size, err));
    for (size_t i = 0; i < segment.size; i++) {
        uint8_t c = segment.data[i];
        if (is_letter_or_digit(c) || c == '.' || c == '-' || c == '*' || c == '_') {
            out->data[out->size++] = c;
        } else if (c == ' ') {
            out->data[out->size++] = '+';
        } else {
            out->data[out->size++] = '%';
            out->data[out->size++] = digits[c >> 4];
            out->data[out->size++] = digits[c & 15];
        }
    }
    return CALVE_OK;
}

calve_status calve_path_unescape(calve_bytes *out, calve_arena *arena, calve_bytes segment,
                                 bool plus_is_space, calve_error *err) {
    uint8_t *text = CALVE_ARENA_NEW(arena, uint8_t, segment.size + 1);
    CALVE_TRY(calve_allocated(text, err));
    *out = (calve_bytes){text, 0};
    for (size_t i = 0; i < segment.size; i++) {
        const uint8_t *at = segment.data + i;
        if (*at == '%' && i + 2 < segment.size && isxdigit(at[1]) && isxdigit(at[2])) {
            text[out->size++] = (uint8_t)strtol((char[]){(char)at[1], (char)at[2], 0}, NULL, 16);
            i += 2;
        } else {
            text[out->size++] = *at == '+' && plus_is_space ? ' ' : *at;
        }
    }
    return CALVE_OK;
}
