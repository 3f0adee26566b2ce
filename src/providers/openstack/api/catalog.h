/* Where a cloud's services are, by the catalogue in a token. */
#pragma once

#include "providers/openstack/credentials.h"
#include "text/json/json.h"

enum lp_os_service {
    LP_OS_IDENTITY,
    LP_OS_COMPUTE,
    LP_OS_NETWORKING,
    LP_OS_BLOCK_STORAGE,
    LP_OS_IMAGES,
    LP_OS_SERVICE_COUNT,
};

/* "Nova" */
const char *lp_os_service_name(enum lp_os_service service);

/* The service's URL for the credentials' region and interface, with its version and no last slash;
 * a new string. -ENODEV if the catalogue has none. `catalog` may be NULL for Keystone. */
int lp_os_catalog_find(const json_t *catalog, const struct lp_os_credentials *credentials,
                       enum lp_os_service service, char **out, struct lp_error *err);
