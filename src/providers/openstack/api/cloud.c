#include "providers/openstack/api/cloud.h"

#include <string.h>
#include <strings.h>

#include "base/clock.h"

#define REQUEST_TIMEOUT_NS (120 * LP_S)
/* The newest that the calls here were written for; they also work with none. */
#define COMPUTE_VERSION 60

static unsigned minor_of(const char *version)
{
    return version && strncmp(version, "2.", 2) == 0 ? (unsigned)strtoul(version + 2, NULL, 10) : 0;
}

static bool has_admin_role(const json_t *roles)
{
    for (size_t i = 0; i < json_array_size(roles); i++) {
        const char *name = lp_os_text(json_array_get(roles, i), "name");
        if (name && strcasecmp(name, "admin") == 0)
            return true;
    }
    return false;
}

static int greet(struct lp_os_cloud *cloud, struct lp_error *err)
{
    struct lp_os_call call = {.login = cloud->login,
                              .service = LP_OS_COMPUTE,
                              .method = "GET",
                              .path = "/",
                              .unversioned = true};
    LP_AUTO(lp_os_json_freep) json_t *document = NULL;
    int rc = lp_os_call(&call, &document, err);
    const json_t *details = cloud->login->details;
    if (rc == -ENODEV || (rc == -EACCES && !details))
        return -EINVAL;
    /* Some clouds hide the version document. */
    if (rc < 0 && !(details && (rc == -ENOENT || rc == -EACCES || rc == -EBADMSG)))
        return rc;
    unsigned newest = minor_of(lp_os_text(document, "version.version"));
    unsigned oldest = minor_of(lp_os_text(document, "version.min_version"));
    cloud->compute_version = LP_MAX(LP_MIN(newest, COMPUTE_VERSION), oldest);
    cloud->project_id = lp_os_text(details, "project.id");
    cloud->project_name = lp_os_text(details, "project.name") ?: cloud->project_id;
    cloud->domain_id = lp_os_text(details, "project.domain.id") ?: "default";
    cloud->is_admin = has_admin_role(lp_os_get(details, "roles"));
    return 0;
}

static int connect_to(struct lp_os_cloud *cloud, struct lp_error *err)
{
    const struct lp_os_credentials *credentials = &cloud->credentials;
    struct lp_rest_settings settings = {
        .ca_file = lp_os_credentials_get(credentials, "cacert"),
        .cert_file = lp_os_credentials_get(credentials, "cert"),
        .key_file = lp_os_credentials_get(credentials, "key"),
        .insecure = lp_os_credentials_insecure(credentials),
        .timeout_ns = REQUEST_TIMEOUT_NS,
    };
    int rc = lp_rest_open(&settings, &cloud->rest, err);
    if (rc < 0)
        return rc;
    cloud->login = lp_os_login_own(cloud);
    rc = greet(cloud, err);
    return rc < 0 ? lp_error_wrap(err, rc, "cloud \"%s\"", lp_os_cloud_name(cloud)) : 0;
}

int lp_os_cloud_open(const struct lp_os_source *source, const struct lp_retry *patience,
                     struct lp_os_cloud **out, struct lp_error *err)
{
    struct lp_os_cloud *cloud = lp_alloc(sizeof(*cloud));
    cloud->patience = patience;
    int rc = lp_os_credentials_load(source, &cloud->credentials, err);
    if (rc == 0)
        rc = connect_to(cloud, err);
    if (rc == 0 && source->project && strcasecmp(source->project, cloud->project_name) != 0)
        rc = lp_error_invalid(err, "the application credential is for project \"%s\", not \"%s\"",
                              cloud->project_name, source->project);
    if (rc < 0) {
        lp_os_cloud_close(cloud);
        return rc;
    }
    *out = cloud;
    return 0;
}

void lp_os_cloud_close(struct lp_os_cloud *cloud)
{
    if (!cloud)
        return;
    lp_os_login_free(cloud->login);
    lp_rest_close(cloud->rest);
    lp_os_credentials_done(&cloud->credentials);
    free(cloud);
}

const char *lp_os_cloud_name(const struct lp_os_cloud *cloud)
{
    return cloud->credentials.source ?: lp_os_credentials_get(&cloud->credentials, "auth_url");
}

char *lp_os_cloud_address(const struct lp_os_cloud *cloud)
{
    LP_AUTO(lp_freep) char *url = NULL;
    struct lp_error ignored; /* Without a catalogue it is the auth_url, which was checked. */
    lp_os_catalog_find(NULL, &cloud->credentials, LP_OS_IDENTITY, &url, &ignored);
    const char *region = lp_os_credentials_get(&cloud->credentials, "region_name");
    return lp_format("%s%s%s", url, region ? " " : "", region ? region : "");
}

bool lp_os_cloud_same(const struct lp_os_cloud *a, const struct lp_os_cloud *b)
{
    LP_AUTO(lp_freep) char *one = lp_os_cloud_address(a);
    LP_AUTO(lp_freep) char *other = lp_os_cloud_address(b);
    return strcmp(one, other) == 0;
}
