/* config.h: catalogs as PyIceberg's users have configured them. */
#ifndef CALVE_CATALOG_CONFIG_H
#define CALVE_CATALOG_CONFIG_H

#include "base/props.h"

typedef struct calve_catalog_config {
    const char *name;
    calve_props
        settings;     /* none if it is not configured. Keys are in lower case, nested ones joined with dots */
    const char *file; /* the one that was read, or NULL */
    const char *listed; /* the file's catalogs, if it has some but not this one */
} calve_catalog_config;

/* The first .pyiceberg.yaml found, under the PYICEBERG_* variables. A NULL `name` means the default catalog.
 */
CALVE_MUST_USE calve_status calve_catalog_config_read(calve_catalog_config *out, calve_arena *arena,
                                                      const char *name, calve_error *err);

#endif
