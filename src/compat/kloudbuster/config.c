#include "compat/kloudbuster/config.h"

#include <stdlib.h>
#include <string.h>

#include "compat/fio/number.h"
#include "compat/kloudbuster/keys.h"
#include "text/yaml.h"

#define FILE_BYTES_MAX ((size_t)1 << 20)
#define STOP_LIMIT "http_stop_limit"

struct reading {
    struct lp_kb_config *config;
    struct lp_warnings *warnings;
    struct lp_error *err;
};

void lp_kb_config_done(struct lp_kb_config *config)
{
    lp_node_free(config->scale);
    lp_node_free(config->topology);
    lp_node_free(config->tenants);
    free(config->storage.cases);
    *config = (struct lp_kb_config){0};
}

const struct lp_node *lp_kb_place(const struct lp_kb_config *config, const char *path)
{
    const struct lp_node *node = lp_node_get_path(config->scale, path);
    return node ? node : config->scale;
}

uint64_t lp_kb_vm_count(const struct lp_kb_config *config)
{
    if (config->is_storage)
        return config->storage.vm_count;
    return (uint64_t)config->projects * config->routers * config->networks *
           config->vms_per_network;
}

/* What follows `path` in the first key that it begins: "" or ".more"; NULL if it begins none. */
static const char *rest_of_key(const struct lp_key *keys, const char *path)
{
    size_t size = strlen(path);
    for (const struct lp_key *key = keys; key->name; key++)
        if (strncmp(key->name, path, size) == 0 && strchr(".", key->name[size]))
            return key->name + size;
    return NULL;
}

static void warn_of_unknown(const struct lp_key *keys, const char *path,
                            const struct lp_node *entry, struct lp_warnings *warnings)
{
    /* A slip in a tenants file can make a password part of a key. */
    struct lp_error why = {"an unknown key"};
    if (keys != lp_kb_tenants_keys)
        lp_keys_unknown(keys, LP_SCOPE_ALL, path, &why);
    lp_warnings_add(warnings, "ignored", "%s: ignored: %s", entry->key_location, why.text);
}

/* KloudBuster checks no key's name, and takes an empty value for none. */
static void prune(const struct lp_key *keys, const char *group, struct lp_node *map,
                  struct lp_warnings *warnings)
{
    for (size_t i = 0; map->kind == LP_NODE_MAP && i < map->count;) {
        struct lp_node *entry = map->items[i];
        LP_AUTO(lp_freep) char *name = lp_strdup(entry->key);
        LP_AUTO(lp_freep) char *path = lp_format("%s%s%s", group, *group ? "." : "", name);
        const char *rest = rest_of_key(keys, path);
        if (!rest)
            warn_of_unknown(keys, path, entry, warnings);
        else if (*rest)
            prune(keys, path, entry, warnings);
        if (!rest || entry->kind == LP_NODE_NULL || (entry->text && !entry->text[0]))
            lp_node_remove(map, name);
        else
            i++;
    }
}

static int read_file(const struct reading *reading, const char *path, const struct lp_key *keys,
                     const char *what, struct lp_node **document)
{
    LP_AUTO(lp_input_done) struct lp_input input = {0};
    int rc = path ? lp_input_read(path, FILE_BYTES_MAX, &input, reading->err) : 0;
    if (rc == 0 && path)
        rc = lp_yaml_parse(&input, document, reading->err);
    if (rc < 0)
        return rc;
    if (!path)
        *document = lp_node_new(LP_NODE_MAP, "KloudBuster's defaults");
    if ((*document)->kind == LP_NODE_NULL)
        return lp_error_invalid(reading->err, "%s: the file is empty", input.name);
    size_t given = (*document)->count;
    size_t warned = reading->warnings->count;
    prune(keys, "", *document, reading->warnings);
    /* Going on would stage the defaults on a cloud because the wrong file was named. */
    if (given > 0 && (*document)->count == 0 && reading->warnings->count - warned == given)
        return lp_node_invalid(*document, reading->err, "this has no key of %s", what);
    return lp_keys_read(keys, LP_SCOPE_ALL, what, *document, reading->config, reading->err);
}

static int check_rack(const struct lp_node *rack, struct lp_error *err)
{
    bool fits = rack->kind == LP_NODE_LIST && rack->count > 0;
    for (size_t i = 0; i < rack->count; i++)
        fits &= rack->items[i]->text && rack->items[i]->text[0];
    return fits ? 0 : lp_node_invalid(rack, err, "%s: expected a list of host names", rack->key);
}

static int read_topology(const struct reading *reading, const char *path)
{
    struct lp_kb_config *config = reading->config;
    int rc = read_file(reading, path, lp_kb_topology_keys, "a topology file", &config->topology);
    if (rc == 0)
        rc = check_rack(config->server.rack, reading->err);
    return rc < 0 ? rc : check_rack(config->client.rack, reading->err);
}

static int read_stop_limit(struct lp_kb_progression *progression, struct lp_error *err)
{
    const struct lp_node *list = progression->http_limit;
    progression->socket_errors = 50;
    if (!list)
        return 0;
    if (list->kind != LP_NODE_LIST || list->count != 2 || !list->items[0]->text ||
        !list->items[1]->text)
        return lp_node_invalid(list, err, STOP_LIMIT ": expected [SOCKET_ERRORS, PERCENTILE]");
    int rc = lp_units_parse_integer(list->items[0]->text, LP_UNIT_COUNT,
                                    &progression->socket_errors, err);
    if (rc == 0)
        rc = lp_units_parse(list->items[1]->text, LP_UNIT_COUNT, &progression->percentile, err);
    if (rc < 0)
        return lp_error_wrap(err, rc, "%s: " STOP_LIMIT, list->location);
    for (size_t i = 0; i < LP_KB_PERCENTILE_COUNT; i++)
        if (progression->percentile == 0 || progression->percentile == lp_kb_percentiles[i])
            return 0;
    return lp_node_invalid(list->items[1], err,
                           STOP_LIMIT ": the percentile is 0, for none, or one of 50, 75, 90, 99, "
                                      "99.9, 99.99, 99.999");
}

static int read_size(const struct lp_node *map, const char *key, uint64_t *out,
                     struct lp_error *err)
{
    const struct lp_node *node = lp_node_get(map, key);
    int rc = node ? lp_fio_number_parse(node->text, 1024, out, err) : 0;
    return rc < 0 ? lp_error_wrap(err, rc, "%s: %s", node->location, key) : 0;
}

static int read_case(const struct reading *reading, struct lp_node *map, struct lp_kb_case *test)
{
    struct lp_error *err = reading->err;
    test->node = map;
    prune(lp_kb_case_keys, "", map, reading->warnings);
    int rc = lp_keys_read(lp_kb_case_keys, LP_SCOPE_ALL, "a storage case", map, test, err);
    if (rc == 0)
        rc = read_size(map, "block_size", &test->block_bytes, err);
    if (rc == 0)
        rc = read_size(map, "rate", &test->rate_bytes, err);
    if (rc < 0)
        return rc;
    if (test->block_bytes == 0)
        return lp_node_invalid(lp_node_get(map, "block_size"), err, "block_size: it cannot be 0");
    if (test->extra_opts)
        return lp_node_invalid(lp_node_get(map, "extra_opts"), err,
                               "extra_opts is not supported, since fio is not run; without it, "
                               "--dry-run prints a plan that can be edited for longpole run");
    if (!test->description)
        test->description = lp_kb_mode_names[test->mode];
    return 0;
}

static int read_storage(const struct reading *reading)
{
    struct lp_kb_config *config = reading->config;
    struct lp_kb_storage *storage = &config->storage;
    if (storage->file_gib > storage->disk_gib)
        return lp_node_invalid(lp_kb_place(config, "client.storage_stage_configs"), reading->err,
                               "io_file_size, %g, is more than disk_size, %u", storage->file_gib,
                               storage->disk_gib);
    struct lp_node *list = lp_node_get_path(config->scale, "client.storage_tool_configs");
    if (!list)
        list =
            lp_node_put_path(config->scale, "client.storage_tool_configs", lp_kb_default_cases());
    if (list->kind != LP_NODE_LIST || list->count == 0)
        return lp_node_invalid(
            list, reading->err,
            "storage_tool_configs: expected a list of cases, each after a \"-\"");
    int rc = 0;
    for (size_t i = 0; rc == 0 && i < list->count; i++)
        rc = read_case(reading, list->items[i], LP_APPEND(storage->cases, storage->case_count));
    return rc;
}

static void warn_if(const struct reading *reading, bool applies, const char *path, const char *why)
{
    const struct lp_node *node = lp_node_get_path(reading->config->scale, path);
    if (node && applies)
        lp_warnings_add(reading->warnings, "ignored", "%s: %s is ignored: %s", node->key_location,
                        node->key, why);
}

static void warn_of_the_unsupported(const struct reading *reading)
{
    const struct lp_kb_config *config = reading->config;
    const char *no_multicast = "longpole has no multicast test";
    warn_if(reading, true, "tsdb", "longpole has no time-series plug-in");
    warn_if(reading, true, "multicast_provider_network_name", no_multicast);
    warn_if(reading, true, "client.multicast_tool_configs", no_multicast);
    warn_if(reading, true, "vm_image_file", "no image is uploaded, as a stock cloud image will do");
    warn_if(reading, strcmp(config->role, "admin") != 0, "keystone_admin_role",
            "users are made with the role member, or that of --set fleet.role=ROLE");
    warn_if(reading, config->security_groups != 1 && !config->is_storage,
            "server.secgroups_per_network", "only the groups that are used are made");
    warn_if(reading, config->proxy_flavor.ephemeral_gib > 0, "client.proxy_flavor.ephemeral",
            "Redis keeps nothing on disk");
}

int lp_kb_config_read(const struct lp_kb_files *files, struct lp_kb_config *config,
                      struct lp_warnings *warnings, struct lp_error *err)
{
    const struct reading reading = {config, warnings, err};
    config->is_storage = files->is_storage;
    int rc = read_file(&reading, files->scale, lp_kb_scale_keys, "a scale file", &config->scale);
    if (rc == 0 && files->tenants)
        rc = read_file(&reading, files->tenants, lp_kb_tenants_keys, "a tenants file",
                       &config->tenants);
    if (rc == 0 && files->topology && files->tenants)
        lp_warnings_add(warnings, "ignored",
                        "%s is ignored, as in KloudBuster: a tenants file's users cannot choose "
                        "hosts",
                        files->topology);
    else if (rc == 0 && files->topology)
        rc = read_topology(&reading, files->topology);
    if (rc == 0)
        rc = config->is_storage ? read_storage(&reading)
                                : read_stop_limit(&config->progression, err);
    if (rc == 0)
        warn_of_the_unsupported(&reading);
    return rc;
}
