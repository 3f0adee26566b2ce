/* A cloud's credentials, from wherever OpenStack's own client would find them. */
#pragma once

#include "base/node.h"

/* Where credentials are to be found. It holds no secret, so a journal may keep it. */
struct lp_os_source {
    /* A name in clouds.yaml, which secure.yaml and a profile complete; with a "/" in it, the path
     * of an openrc file; NULL for OS_CLOUD, and failing that the OS_* variables, which "envvars"
     * also names. */
    const char *cloud;
    const char *file;               /* The clouds.yaml to read if it exists, or NULL. */
    const char *project, *username; /* In place of the cloud's own, or NULL. */
    const char *password_variable;  /* Likewise. */
    /* NULL leaves it to OS_REGION_NAME and then to the cloud's settings; "" to the settings. */
    const char *region;
};

struct lp_os_credentials {
    /* What finds them again from any folder: the source's `cloud` and `file`, with full paths. */
    char *source, *file;
    /* One flat map, with the names of clouds.yaml: auth_url, username, region_name, cacert, ...
     * A list is one text, with commas. */
    struct lp_node *settings;
};

/* A password that is missing comes from OS_PASSWORD or else the terminal. Every failure is -EINVAL,
 * and quotes no secret. */
int lp_os_credentials_load(const struct lp_os_source *source, struct lp_os_credentials *out,
                           struct lp_error *err);
void lp_os_credentials_done(struct lp_os_credentials *credentials);
/* NULL for a setting that is absent or empty. */
const char *lp_os_credentials_get(const struct lp_os_credentials *credentials, const char *key);
/* Whether certificates are to go unchecked. */
bool lp_os_credentials_insecure(const struct lp_os_credentials *credentials);

/* Gives a password from the command line to `cloud`, which may be NULL. It is used if the cloud's
 * own settings have none. Call it before lp_os_credentials_load(). */
void lp_os_credentials_offer_password(const char *cloud, const char *password);
/* From here on, no OS_* variable is read. */
void lp_os_credentials_ignore_environment(void);

/* clouds.yaml, with secure.yaml and clouds-public.yaml, in the places that openstacksdk searches.
 */

/* Puts the cloud's settings in a region, those under `auth` too, into one flat map. A NULL `region`
 * is the cloud's first. `hint`, if it exists, is the clouds.yaml to read. *out_file is the one that
 * was read, as a new absolute path. */
int lp_clouds_yaml_read(const char *cloud, const char *region, const char *hint,
                        struct lp_node *settings, char **out_file, struct lp_error *err);
