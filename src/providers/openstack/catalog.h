/* Where a cloud's services are: by the catalogue in a token, the user's settings and the services'
 * version documents, under openstacksdk's rules. It sends nothing itself.
 *
 * If a service's URL has no version, or one that longpole does not speak, longpole reads the
 * version document at its root. */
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

/* A service's URL is its root, its version and perhaps the project. */
struct lp_os_endpoint {
    char *root;         /* With no last slash. */
    char *version;      /* "/v2.1"; NULL if the URL has none, or one that longpole cannot speak. */
    bool has_project;   /* The project's id follows the version. */
    const char *region; /* Borrowed from the token or the credentials; NULL if neither has one. */
};

/* `token` is what Keystone says of one. -ENODEV if the cloud lacks the service there. */
int lp_os_catalog_find(const json_t *token, const struct lp_os_credentials *credentials,
                       enum lp_os_service service, struct lp_os_endpoint *out,
                       struct lp_error *err);
void lp_os_endpoint_done(struct lp_os_endpoint *endpoint);

/* The version for an endpoint that has none, by the document at its root; a new string, which may
 * be empty. With a NULL document, or one that does not say, it is the service's usual version. */
char *lp_os_catalog_version(enum lp_os_service service, const json_t *document);
/* Where to log in: the auth_url, with Keystone's version. A new string. */
char *lp_os_catalog_auth_url(const struct lp_os_credentials *credentials);
