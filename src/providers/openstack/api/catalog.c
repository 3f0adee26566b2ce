#include "providers/openstack/api/catalog.h"

#include <string.h>

#include "providers/openstack/api/reply.h"

static const struct service {
    const char *name;
    const char *types[4]; /* The best first. */
    const char *override; /* The setting that replaces the catalogue. */
    const char *version;  /* What the URL must end in, where catalogues may leave it out. */
} services[] = {
    [LP_OS_IDENTITY] = {"Keystone", {"identity"}, "identity_endpoint_override", "/v3"},
    [LP_OS_COMPUTE] = {"Nova", {"compute"}, "compute_endpoint_override", ""},
    [LP_OS_NETWORKING] = {"Neutron", {"network"}, "network_endpoint_override", "/v2.0"},
    [LP_OS_BLOCK_STORAGE] = {"Cinder",
                             {"volumev3", "block-storage", "block-store", "volume"},
                             "block_storage_endpoint_override",
                             ""},
    [LP_OS_IMAGES] = {"Glance", {"image"}, "image_endpoint_override", "/v2"},
};

const char *lp_os_service_name(enum lp_os_service service)
{
    return services[service].name;
}

static size_t without_ending(const char *text, size_t length, const char *ending)
{
    size_t size = strlen(ending);
    return length >= size && memcmp(text + length - size, ending, size) == 0 ? length - size
                                                                             : length;
}

static char *with_version(const char *url, const char *version)
{
    size_t length = without_ending(url, strlen(url), "/");
    if (*version)
        length = without_ending(url, without_ending(url, length, "/v2.0"), version);
    return lp_format("%.*s%s", (int)length, url, version);
}

static const char *find_endpoint(const json_t *catalog, const char *type, const char *interface,
                                 const char *region)
{
    for (size_t i = 0; i < json_array_size(catalog); i++) {
        const json_t *entry = json_array_get(catalog, i);
        const json_t *endpoints = lp_os_is(entry, "type", type) ? lp_os_get(entry, "endpoints") : 0;
        for (size_t k = 0; k < json_array_size(endpoints); k++) {
            const json_t *endpoint = json_array_get(endpoints, k);
            if (lp_os_is(endpoint, "interface", interface) &&
                (!region || lp_os_is(endpoint, "region_id", region) ||
                 lp_os_is(endpoint, "region", region)))
                return lp_os_text(endpoint, "url");
        }
    }
    return NULL;
}

int lp_os_catalog_find(const json_t *catalog, const struct lp_os_credentials *credentials,
                       enum lp_os_service service, char **out, struct lp_error *err)
{
    const struct service *row = &services[service];
    const char *region = lp_os_credentials_get(credentials, "region_name");
    const char *given = lp_os_credentials_get(credentials, "interface");
    given = given ? given : "public";
    LP_AUTO(lp_freep)
    char *interface = lp_strndup(given, without_ending(given, strlen(given), "URL"));

    const char *url = catalog ? lp_os_credentials_get(credentials, row->override) : NULL;
    for (size_t i = 0; !url && i < LP_COUNT(row->types) && row->types[i]; i++)
        url = find_endpoint(catalog, row->types[i], interface, region);
    if (!url && service == LP_OS_IDENTITY)
        url = lp_os_credentials_get(credentials, "auth_url");
    if (!url)
        return lp_error_set(err, -ENODEV, "the catalogue has no %s endpoint of %s (%s)%s%s",
                            interface, row->name, row->types[0], region ? " in region " : "",
                            region ? region : "");
    *out = with_version(url, row->version);
    return 0;
}
