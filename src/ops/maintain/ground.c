/* ground.c: see ground.h. */
#include "ops/maintain/ground.h"

#include <stdlib.h>
#include <unistd.h>

#include "catalog/folder.h"
#include "ops/maintain/reach.h"
#include "ops/purge.h"
#include "storage/path.h"

#define ALLOWED_SETTING "gc.allowed-locations"
#define ALLOWED_VARIABLE "CALVE_ALLOWED_LOCATIONS"

typedef struct {
    calve_arena arena;
    const char *warehouse; /* or NULL. It holds the catalog too, so only what lies below it counts */
    CALVE_VEC(const char *) folders; /* each counts with all that it holds */
} vouchers;

/* A folder that does not exist yet is resolved as far as it does. */
static calve_status resolve(const char **out, calve_arena *arena, const char *folder, calve_error *err) {
    const char *normal, *real;
    CALVE_TRY(calve_path_normal(&normal, arena, folder, err));
    *out = normal;
    if (!calve_path_local(normal)) return CALVE_OK;
    char *present = calve_arena_strdup(arena, normal);
    CALVE_TRY(calve_allocated(present, err));
    while (*present && access(present, F_OK) != 0) *strrchr(present, '/') = '\0';
    if (!*present) return CALVE_OK;
    CALVE_TRY(calve_real_path(&real, arena, present, err));
    return calve_allocated(*out = calve_arena_printf(arena, "%s%s", real, normal + strlen(present)), err);
}

static calve_status add_folder(vouchers *v, const char *folder, calve_error *err) {
    CALVE_TRY(resolve(&folder, &v->arena, folder, err));
    return CALVE_VEC_PUSH(&v->folders, folder, err);
}

/* It is the catalog that says where the current version is, and not the metadata. */
static calve_status add_home(vouchers *v, const calve_metadata *metadata, calve_error *err) {
    if (!metadata->path) return CALVE_OK;
    const char *usual = calve_arena_printf(&v->arena, "%s/metadata", metadata->location);
    bool is_home;
    CALVE_TRY(calve_allocated(usual, err));
    CALVE_TRY(calve_folder_holds(&is_home, &v->arena, usual, metadata->path, err));
    return is_home ? add_folder(v, metadata->location, err) : CALVE_OK;
}

static calve_status add_settings(vouchers *v, const calve_props *settings, calve_error *err) {
    const char *warehouse = calve_props_get(settings, "warehouse", "");
    /* A REST catalog's warehouse may be a mere name, which says nothing of the working folder. */
    if (*warehouse == '/' || calve_path_scheme(warehouse).size)
        CALVE_TRY(resolve(&v->warehouse, &v->arena, warehouse, err));
    const char *variable = getenv(ALLOWED_VARIABLE);
    char *rest = calve_arena_printf(&v->arena, "%s,%s", calve_props_get(settings, ALLOWED_SETTING, ""),
                                    variable ? variable : "");
    CALVE_TRY(calve_allocated(rest, err));
    for (const char *folder; (folder = strsep(&rest, ","));) {
        folder += strspn(folder, " ");
        if (*folder) CALVE_TRY(add_folder(v, folder, err));
    }
    return CALVE_OK;
}

static bool vouch_for(const vouchers *v, const char *real) {
    for (size_t i = 0; i < v->folders.count; i++)
        if (strcmp(real, v->folders.items[i]) == 0 || calve_path_is_inside(real, v->folders.items[i]))
            return true;
    return v->warehouse && calve_path_is_inside(real, v->warehouse);
}

calve_status calve_ground_check(const calve_catalog *catalog, const char *table,
                                const calve_metadata *metadata, calve_error *err) {
    vouchers v = {0};
    calve_locations locations;
    calve_status st;
    CALVE_CHECK(add_home(&v, metadata, err));
    CALVE_CHECK(add_settings(&v, catalog ? &catalog->settings : &(calve_props){0}, err));
    CALVE_CHECK(calve_locations_of(&locations, &v.arena, metadata, err));
    for (size_t i = 0; i < locations.count; i++) {
        const char *real;
        CALVE_CHECK(resolve(&real, &v.arena, locations.items[i], err));
        if (vouch_for(&v, real)) continue;
        CALVE_CHECK(calve_error_set(
            err, CALVE_DENIED,
            "%s claims the folder %s, which may not be the table's own, so no file is deleted. If it is, "
            "name it in the catalog setting " ALLOWED_SETTING " or in " ALLOWED_VARIABLE,
            table, real));
    }
done:
    CALVE_VEC_FREE(&v.folders);
    calve_arena_free(&v.arena);
    return st;
}
