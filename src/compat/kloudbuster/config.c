#include "compat/kloudbuster/config.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "compat/fio/number.h"
#include "compat/kloudbuster/multicast.h"
#include "text/yaml.h"

#define FIELD(member) LP_FIELD(struct lp_kb_config, member)
#define CASE(member) LP_FIELD(struct lp_kb_case, member)
#define DEFAULTS "KloudBuster's defaults"

const double lp_kb_percentiles[LP_KB_PERCENTILE_COUNT] = {50, 75, 90, 99, 99.9, 99.99, 99.999};
const char *const lp_kb_mode_names[] = {"randread", "randwrite", "randrw", "read",
                                        "write",    "rw",        NULL};
static const char *const connection_types[] = {"Keep-alive", "New", NULL};
static const char *const targets[] = {"volume", "ephemeral", NULL};

/* clang-format off */
static const struct lp_key scale_keys[] = {
    {"openrc_file", FIELD(openrc_file)},
    {"image_name", FIELD(image_name)},
    {"vm_image_file", FIELD(image_file)},
    {"keystone_admin_role", FIELD(role), .default_value = "admin"},
    {"cleanup_resources", FIELD(clean_up), .default_value = "true"},
    {"vm_creation_concurrency", FIELD(concurrency), .default_value = "5", .min = "1"},
    {"public_key_file", FIELD(public_key_file)},
    {"proxy_timeout_sec", FIELD(proxy_timeout_s), .default_value = "120"},
    {"multicast_provider_network_name", FIELD(multicast.network), .absent = ""},
    {"tsdb", FIELD(unused)},

    {"server.flavor.vcpus", FIELD(server.flavor.vcpus), .default_value = "1", .min = "1"},
    {"server.flavor.ram", FIELD(server.flavor.ram_mib), .default_value = "2048", .min = "1"},
    {"server.flavor.disk", FIELD(server.flavor.disk_gib), .default_value = "0"},
    {"server.flavor.extra_specs", FIELD(server.flavor.extra_specs)},
    {"server.use_floatingip", FIELD(server.floating_ips), .default_value = "false"},
    {"server.availability_zone", FIELD(server.zone)},
    {"server.number_tenants", FIELD(projects), .default_value = "1", .min = "1", .max = "10000"},
    {"server.routers_per_tenant", FIELD(routers), .default_value = "1", .min = "1", .max = "10000"},
    {"server.networks_per_router", FIELD(networks), .default_value = "1", .min = "1", .max = "10000"},
    {"server.vms_per_network", FIELD(vms_per_network), .default_value = "1", .min = "1", .max = "100000"},
    {"server.secgroups_per_network", FIELD(security_groups), .default_value = "1"},
    {"server.http_server_configs.html_size", FIELD(http.html_bytes), .default_value = "32768"},

    {"client.flavor.vcpus", FIELD(client.flavor.vcpus), .default_value = "1", .min = "1"},
    {"client.flavor.ram", FIELD(client.flavor.ram_mib), .default_value = "2048", .min = "1"},
    {"client.flavor.disk", FIELD(client.flavor.disk_gib), .default_value = "0"},
    {"client.flavor.extra_specs", FIELD(client.flavor.extra_specs)},
    {"client.proxy_flavor.vcpus", FIELD(proxy_flavor.vcpus), .default_value = "1", .min = "1"},
    {"client.proxy_flavor.ram", FIELD(proxy_flavor.ram_mib), .default_value = "2048", .min = "1"},
    {"client.proxy_flavor.disk", FIELD(proxy_flavor.disk_gib), .default_value = "0"},
    {"client.proxy_flavor.extra_specs", FIELD(proxy_flavor.extra_specs)},
    {"client.proxy_flavor.ephemeral", FIELD(proxy_flavor.ephemeral_gib), .default_value = "0"},
    {"client.use_floatingip", FIELD(client.floating_ips), .default_value = "false"},
    {"client.availability_zone", FIELD(client.zone)},
    {"client.polling_interval", FIELD(unused)},
    {"client.prompt_before_run", FIELD(prompt), .default_value = "false"},

    {LP_KB_MULTICAST "multicast_address_start", FIELD(multicast.first_group), .default_value = "231.0.0.1"},
    {LP_KB_MULTICAST "external_sender_test_mode", FIELD(multicast.external_sender), .default_value = "false"},
    {LP_KB_MULTICAST "external_sender", FIELD(unused)},
    {LP_KB_MULTICAST "external_sender_port", FIELD(unused)},
    {LP_KB_MULTICAST "receivers", FIELD(multicast.receivers), .absent = "[1]"},
    {LP_KB_MULTICAST "addresses", FIELD(unused)},
    {LP_KB_MULTICAST "ports", FIELD(unused)},
    {LP_KB_MULTICAST "pktsizes", FIELD(multicast.sizes), .absent = "[64, 1316, 4096, 9000]"},
    {LP_KB_MULTICAST "bitrates", FIELD(multicast.bitrates),
     .absent = "[0.1, 1, 10, 100, 270, 500, 1000, 1500, 3000, 10000]"},
    {LP_KB_MULTICAST "address_test_pattern", FIELD(multicast.groups), .absent = "[1, 1, 2, 2]"},
    {LP_KB_MULTICAST "port_test_pattern", FIELD(multicast.ports), .absent = "[1, 5, 1, 5]"},
    {LP_KB_MULTICAST "ntp_clocks", FIELD(unused)},
    {LP_KB_MULTICAST "duration", FIELD(multicast.duration_s), .default_value = "4", .min = "0.001", .max = "86400"},

    {LP_KB_PROGRESSION "enabled", FIELD(progression.enabled), .default_value = "false"},
    {LP_KB_PROGRESSION "vm_start", FIELD(progression.start), .default_value = "1"},
    {LP_KB_PROGRESSION "vm_multiple", FIELD(progression.multiple), .default_value = "2", .min = "1"},
    {LP_KB_PROGRESSION "http_stop_limit", FIELD(progression.http_limit), .absent = "[50, 0]"},
    {LP_KB_PROGRESSION "storage_stop_limit", FIELD(progression.storage_percent), .default_value = "20", .max = "100"},

    {LP_KB_HTTP "threads", FIELD(http.threads), .default_value = "1", .min = "1", .max = "1024"},
    {LP_KB_HTTP "connections", FIELD(http.connections), .default_value = "1000", .min = "1", .max = "1M"},
    {LP_KB_HTTP "rate_limit", FIELD(http.rate_limit), .default_value = "1000", .max = "100M"},
    {LP_KB_HTTP "timeout", FIELD(http.timeout_s), .default_value = "5", .min = "0.001", .max = "86400"},
    {LP_KB_HTTP "connection_type", FIELD(http.new_connections), .choices = connection_types,
     .default_value = "Keep-alive"},
    {LP_KB_HTTP "report_interval", FIELD(http.interval_s), .default_value = "0", .max = "3600"},
    {LP_KB_HTTP "duration", FIELD(http.duration_s), .default_value = "30", .min = "0.001", .max = "31536000"},

    {LP_KB_STORAGE "vm_count", FIELD(storage.vm_count), .default_value = "1", .min = "1", .max = "100000"},
    {LP_KB_STORAGE "target", FIELD(storage.ephemeral), .choices = targets, .default_value = "volume"},
    {LP_KB_STORAGE "disk_size", FIELD(storage.disk_gib), .default_value = "10"},
    {LP_KB_STORAGE "io_file_size", FIELD(storage.file_gib), .default_value = "1", .min = "0.001", .max = "65536"},
    {LP_KB_STORAGE "volume_type", FIELD(storage.volume_type)},
    {"client.storage_tool_configs", FIELD(storage.case_list)},
    {0},
};

static const struct lp_key case_keys[] = {
    {"description", CASE(description)},
    {"mode", CASE(mode), .choices = lp_kb_mode_names, .required = true},
    {"runtime", CASE(runtime_s), .required = true, .max = "31536000"},
    {"block_size", CASE(block_size), .required = true},
    {"iodepth", CASE(iodepth), .required = true, .min = "1", .max = "1M"},
    {"rate_iops", CASE(rate_iops), .max = "100M"},
    {"rate", CASE(rate)},
    {"rwmixread", CASE(read_percent), .default_value = "50", .max = "100"},
    {"extra_opts", CASE(extra_opts)},
    {"status_interval", CASE(unused)},
    {0},
};

static const struct lp_key topology_keys[] = {
    {"servers_rack", FIELD(server.rack), .required = true},
    {"clients_rack", FIELD(client.rack), .required = true},
    {0},
};

static const struct lp_key tenants_keys[] = {
    {"tenant_name", FIELD(tenant_name), .required = true},
    {"server_user.username", FIELD(server.username), .required = true},
    {"server_user.password", FIELD(server.password), .required = true},
    {"client_user.username", FIELD(client.username), .required = true},
    {"client_user.password", FIELD(client.password), .required = true},
    {0},
};
/* clang-format on */

static struct lp_node *parse_default(const char *text)
{
    struct lp_node *node = NULL;
    struct lp_error err;
    int rc = lp_yaml_parse_value(text, DEFAULTS, &node, &err);
    assert(rc == 0);
    return node;
}

/* The default of client.storage_tool_configs, as a new list. */
static struct lp_node *default_cases(void)
{
#define RANDOM "runtime: 30, block_size: 4k, iodepth: 4, rate_iops: 100"
#define SEQUENTIAL "runtime: 30, block_size: 64k, iodepth: 64, rate: 60M"
    return parse_default(
        "[{description: Random Read, mode: randread, " RANDOM "},"
        " {description: Random Write, mode: randwrite, " RANDOM "},"
        " {description: Random Read/Write, mode: randrw, " RANDOM ", rwmixread: 70},"
        " {description: Sequential Read, mode: read, " SEQUENTIAL "},"
        " {description: Sequential Write, mode: write, " SEQUENTIAL "},"
        " {description: Sequential Read/Write, mode: rw, " SEQUENTIAL ", rwmixread: 70}]");
}

void lp_kb_defaults_write(FILE *out)
{
    LP_AUTO(lp_node_freep) struct lp_node *map = lp_node_new(LP_NODE_MAP, DEFAULTS);
    for (const struct lp_key *key = scale_keys; key->name; key++) {
        const char *text = key->default_value ? key->default_value : key->absent;
        if (text)
            lp_node_put_path(map, key->name, parse_default(text));
        else if (key->field == LP_FIELD_TEXT)
            lp_node_put_path(map, key->name, lp_node_new(LP_NODE_NULL, DEFAULTS));
    }
    lp_node_put_path(map, "client.storage_tool_configs", default_cases());
    lp_yaml_write(out, map);
}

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
    free(config->multicast.steps);
    free(config->multicast.cases);
    *config = (struct lp_kb_config){0};
}

const struct lp_node *lp_kb_location(const struct lp_kb_config *config, const char *path)
{
    const struct lp_node *node = lp_node_get_path(config->scale, path);
    return node ? node : config->scale;
}

uint64_t lp_kb_vm_count(const struct lp_kb_config *config)
{
    if (config->is_storage)
        return config->storage.vm_count;
    uint64_t receivers = 0;
    for (size_t i = 0; i < config->multicast.step_count; i++)
        receivers = LP_MAX(receivers, config->multicast.steps[i]);
    if (config->is_multicast)
        return receivers + 1;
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
    /* A typing error in a tenants file can make a password part of a key. */
    struct lp_error why = {"an unknown key"};
    if (keys != tenants_keys)
        lp_keys_unknown_entry(keys, LP_SCOPE_ALL, path, entry, &why);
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
    int rc = read_file(reading, path, topology_keys, "a topology file", &config->topology);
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
    prune(case_keys, "", map, reading->warnings);
    int rc = lp_keys_read(case_keys, LP_SCOPE_ALL, "a storage case", map, test, err);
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
        return lp_node_invalid(lp_kb_location(config, "client.storage_stage_configs"), reading->err,
                               "io_file_size, %g, is more than disk_size, %u", storage->file_gib,
                               storage->disk_gib);
    struct lp_node *list = lp_node_get_path(config->scale, "client.storage_tool_configs");
    if (!list)
        list = lp_node_put_path(config->scale, "client.storage_tool_configs", default_cases());
    if (list->kind != LP_NODE_LIST || list->count == 0)
        return lp_node_invalid(
            list, reading->err,
            "storage_tool_configs: expected a list of cases, each after a \"-\"");
    int rc = 0;
    for (size_t i = 0; rc == 0 && i < list->count; i++)
        rc = read_case(reading, list->items[i], LP_APPEND(storage->cases, storage->case_count));
    return rc;
}

static int read_multicast(const struct reading *reading)
{
    struct lp_kb_config *config = reading->config;
    for (const struct lp_key *key = scale_keys; key->name; key++) {
        if (!key->absent || strncmp(key->name, LP_KB_MULTICAST, strlen(LP_KB_MULTICAST)) != 0 ||
            lp_node_get_path(config->scale, key->name))
            continue;
        const struct lp_node *list =
            lp_node_put_path(config->scale, key->name, parse_default(key->absent));
        lp_key_read(key, list, config, reading->err);
    }
    return lp_kb_multicast_read(config, reading->err);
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
    warn_if(reading, true, "tsdb", "longpole has no time-series plug-in");
    warn_if(reading, config->is_multicast && config->progression.enabled,
            LP_KB_PROGRESSION "enabled", "the multicast test's steps are those of receivers");
    warn_if(reading, true, "vm_image_file", "no image is uploaded, as a stock cloud image will do");
    warn_if(reading, strcmp(config->role, "admin") != 0, "keystone_admin_role",
            "users are made with the role member, or that of --set fleet.role=ROLE");
    warn_if(reading, config->security_groups != 1 && !config->is_storage && !config->is_multicast,
            "server.secgroups_per_network", "only the groups that are used are made");
    warn_if(reading, config->proxy_flavor.ephemeral_gib > 0, "client.proxy_flavor.ephemeral",
            "Redis keeps nothing on disk");
}

int lp_kb_config_read(const struct lp_kb_files *files, struct lp_kb_config *config,
                      struct lp_warnings *warnings, struct lp_error *err)
{
    const struct reading reading = {config, warnings, err};
    config->is_storage = files->is_storage;
    config->is_multicast = files->is_multicast;
    int rc = read_file(&reading, files->scale, scale_keys, "a scale file", &config->scale);
    if (rc == 0 && files->tenants)
        rc = read_file(&reading, files->tenants, tenants_keys, "a tenants file", &config->tenants);
    if (rc == 0 && files->topology && files->tenants)
        lp_warnings_add(warnings, "ignored",
                        "%s is ignored, as in KloudBuster: a tenants file's users cannot choose "
                        "hosts",
                        files->topology);
    else if (rc == 0 && files->topology)
        rc = read_topology(&reading, files->topology);
    if (rc == 0)
        rc = config->is_storage     ? read_storage(&reading)
             : config->is_multicast ? read_multicast(&reading)
                                    : read_stop_limit(&config->progression, err);
    if (rc == 0)
        warn_of_the_unsupported(&reading);
    return rc;
}
