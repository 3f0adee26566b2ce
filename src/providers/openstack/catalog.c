#include "providers/openstack/catalog.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

#include "base/memory.h"

static const struct service {
    const char *name;
    const char *types[6]; /* The best first. Each also begins the names of settings. */
    const char *version;
} services[] = {
    [LP_OS_IDENTITY] = {"Keystone", {"identity"}, "/v3"},
    [LP_OS_COMPUTE] = {"Nova", {"compute"}, "/v2.1"},
    [LP_OS_NETWORKING] = {"Neutron", {"network"}, "/v2.0"},
    [LP_OS_BLOCK_STORAGE] = {"Cinder",
                             {"volumev3", "block-storage", "block-store", "volumev2", "volume"},
                             "/v3"},
    [LP_OS_IMAGES] = {"Glance", {"image"}, "/v2"},
};

const char *lp_os_service_name(enum lp_os_service service)
{
    return services[service].name;
}

/* Settings. */

/* The service's own, such as compute_interface; or NULL. */
static const char *own_setting(const struct lp_os_credentials *credentials,
                               const struct service *service, const char *name)
{
    const char *value = NULL;
    for (const char *const *type = service->types; !value && *type; type++) {
        LP_AUTO(lp_freep) char *key = lp_format("%s_%s", *type, name);
        for (char *dash = key; (dash = strchr(dash, '-'));)
            *dash = '_';
        value = lp_os_credentials_get(credentials, key);
    }
    return value;
}

/* What to look for in the catalogue. */
struct query {
    const struct service *service;
    const char *type, *name; /* From the settings, or NULL. */
    const char *interfaces;  /* With commas between, the best first. */
    const char *region;      /* NULL for any. */
};

static struct query query_for(const struct lp_os_credentials *credentials,
                              enum lp_os_service service)
{
    const struct service *row = &services[service];
    const char *interfaces = own_setting(credentials, row, "endpoint_type");
    interfaces = interfaces ?: own_setting(credentials, row, "interface");
    interfaces = interfaces ?: lp_os_credentials_get(credentials, "endpoint_type");
    interfaces = interfaces ?: lp_os_credentials_get(credentials, "interface");
    return (struct query){
        .service = row,
        .type = own_setting(credentials, row, "service_type"),
        .name = own_setting(credentials, row, "service_name"),
        .interfaces = interfaces ?: "public",
        .region = own_setting(credentials, row, "region_name")
                      ?: lp_os_credentials_get(credentials, "region_name"),
    };
}

/* The catalogue. */

static const char *region_of(const json_t *endpoint)
{
    return lp_json_text_at(endpoint, "region_id") ?: lp_json_text_at(endpoint, "region");
}

static const json_t *find_in_entry(const json_t *entry, const char *interface, const char *region)
{
    const json_t *endpoints = lp_json_at(entry, "endpoints");
    for (size_t i = 0; i < json_array_size(endpoints); i++) {
        const json_t *endpoint = json_array_get(endpoints, i);
        if (lp_json_has_text(endpoint, "interface", interface) &&
            lp_json_text_at(endpoint, "url") &&
            (!region || lp_json_has_text(endpoint, "region_id", region) ||
             lp_json_has_text(endpoint, "region", region)))
            return endpoint;
    }
    return NULL;
}

static const json_t *find_of_type(const json_t *catalog, const struct query *query,
                                  const char *type)
{
    LP_AUTO(lp_freep) char *interfaces = lp_strdup(query->interfaces);
    const json_t *found = NULL;
    char *rest = NULL;
    for (char *interface = strtok_r(interfaces, ", ", &rest); interface && !found;
         interface = strtok_r(NULL, ", ", &rest)) {
        char *older_ending = strstr(interface, "URL");
        if (older_ending)
            *older_ending = '\0';
        for (size_t i = 0; !found && i < json_array_size(catalog); i++) {
            const json_t *entry = json_array_get(catalog, i);
            if (lp_json_has_text(entry, "type", type) &&
                (!query->name || lp_json_has_text(entry, "name", query->name)))
                found = find_in_entry(entry, interface, query->region);
        }
    }
    return found;
}

static const json_t *find_endpoint(const json_t *catalog, const struct query *query)
{
    if (query->type)
        return find_of_type(catalog, query, query->type);
    const json_t *found = NULL;
    for (const char *const *type = query->service->types; !found && *type; type++)
        found = find_of_type(catalog, query, *type);
    return found;
}

/* Where no region is named, the services are taken from that of the first Nova, since a server
 * cannot use another region's networks. */
static const json_t *find_beside_nova(const json_t *catalog,
                                      const struct lp_os_credentials *credentials,
                                      struct query query)
{
    struct query nova = query_for(credentials, LP_OS_COMPUTE);
    query.region = region_of(find_endpoint(catalog, &nova));
    return find_endpoint(catalog, &query);
}

/* URLs and versions. */

/* Of "/v2.1", 2; 0 for text that is not a version. */
static unsigned long major_of(const char *text)
{
    if (strncmp(text, "/v", 2) != 0 || !isdigit((unsigned char)text[2]) ||
        text[2 + strspn(text + 2, "0123456789.")])
        return 0;
    return strtoul(text + 2, NULL, 10);
}

/* Drops the last slashes, and gives the path's last part with its slash: "" if there is no path. */
static char *last_part(char *url)
{
    size_t size = strlen(url);
    while (size > 0 && url[size - 1] == '/')
        url[--size] = '\0';
    char *slash = strrchr(url, '/');
    return slash && slash > url && slash[-1] != '/' ? slash : url + size;
}

static struct lp_os_endpoint split(const char *url, const struct service *service,
                                   const char *project_id)
{
    struct lp_os_endpoint endpoint = {.root = lp_strdup(url)};
    char *part = last_part(endpoint.root);
    endpoint.has_project = project_id && *part && strcmp(part + 1, project_id) == 0;
    if (endpoint.has_project) {
        *part = '\0';
        part = last_part(endpoint.root);
    }
    if (major_of(part) == major_of(service->version))
        endpoint.version = lp_strdup(part);
    if (major_of(part) > 0)
        *part = '\0';
    return endpoint;
}

int lp_os_catalog_find(const json_t *token, const struct lp_os_credentials *credentials,
                       enum lp_os_service service, struct lp_os_endpoint *out, struct lp_error *err)
{
    const json_t *catalog = lp_json_at(token, "catalog");
    struct query query = query_for(credentials, service);
    const char *url = own_setting(credentials, query.service, "endpoint_override")
                          ?: own_setting(credentials, query.service, "endpoint");
    const json_t *found = NULL;
    if (!url && !query.region)
        found = find_beside_nova(catalog, credentials, query);
    if (!url && !found)
        found = find_endpoint(catalog, &query);
    url = url ?: lp_json_text_at(found, "url");
    if (!url && service == LP_OS_IDENTITY)
        url = lp_os_credentials_get(credentials, "auth_url");
    if (!url)
        return lp_error_set(err, -ENODEV, "the catalogue has no %s endpoint of %s (%s)%s%s",
                            query.interfaces, query.name ?: query.service->name,
                            query.type ?: query.service->types[0],
                            query.region ? " in region " : "", query.region ?: "");
    *out = split(url, query.service, lp_json_text_at(token, "project.id"));
    /* Before Yoga, Cinder answers only under a project. */
    out->has_project |= service == LP_OS_BLOCK_STORAGE && !out->version;
    out->region = query.region ?: region_of(found);
    return 0;
}

void lp_os_endpoint_done(struct lp_os_endpoint *endpoint)
{
    free(endpoint->root);
    free(endpoint->version);
    *endpoint = (struct lp_os_endpoint){0};
}

/* The newest of the right major version. Keystone has its list one level further down. */
static const json_t *find_version(const json_t *document, const struct service *service)
{
    const json_t *versions =
        lp_json_at(document, "versions.values") ?: lp_json_at(document, "versions");
    const json_t *best = NULL;
    for (size_t i = 0; i < json_array_size(versions); i++) {
        const json_t *version = json_array_get(versions, i);
        LP_AUTO(lp_freep) char *id = lp_format("/%s", lp_json_text_at(version, "id") ?: "");
        if (major_of(id) == major_of(service->version) &&
            strcasecmp(lp_json_text_at(version, "status") ?: "", "experimental") != 0 &&
            (!best || strverscmp(id + 1, lp_json_text_at(best, "id")) > 0))
            best = version;
    }
    return best;
}

char *lp_os_catalog_version(enum lp_os_service service, const json_t *document)
{
    if (lp_json_text_at(document, "version.id")) /* A proxy has put one version at the root. */
        return lp_strdup("");
    const json_t *links = lp_json_at(find_version(document, &services[service]), "links");
    for (size_t i = 0; i < json_array_size(links); i++) {
        const json_t *link = json_array_get(links, i);
        /* Only the end is used. Behind a proxy the rest is often wrong, and a token must go
         * nowhere but to the catalogue's hosts. */
        LP_AUTO(lp_freep) char *href = lp_strdup(lp_json_text_at(link, "href") ?: "");
        if (lp_json_has_text(link, "rel", "self") && major_of(last_part(href)) > 0)
            return lp_strdup(last_part(href));
    }
    return lp_strdup(services[service].version);
}

char *lp_os_catalog_auth_url(const struct lp_os_credentials *credentials)
{
    const struct service *keystone = &services[LP_OS_IDENTITY];
    LP_AUTO(lp_os_endpoint_done)
    struct lp_os_endpoint endpoint =
        split(lp_os_credentials_get(credentials, "auth_url"), keystone, NULL);
    return lp_format("%s%s", endpoint.root, keystone->version);
}
