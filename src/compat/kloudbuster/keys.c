#include "compat/kloudbuster/keys.h"

#include <assert.h>
#include <string.h>

#include "text/yaml.h"

#define FIELD(member) LP_FIELD(struct lp_kb_config, member)
#define CASE(member) LP_FIELD(struct lp_kb_case, member)
#define DEFAULTS "KloudBuster's defaults"

const char *const lp_kb_mode_names[] = {"randread", "randwrite", "randrw", "read",
                                        "write",    "rw",        NULL};
static const char *const connection_types[] = {"Keep-alive", "New", NULL};
static const char *const targets[] = {"volume", "ephemeral", NULL};

/* clang-format off */
const struct lp_key lp_kb_scale_keys[] = {
    {"openrc_file", FIELD(openrc_file)},
    {"image_name", FIELD(image_name)},
    {"vm_image_file", FIELD(image_file)},
    {"keystone_admin_role", FIELD(role), .default_value = "admin"},
    {"cleanup_resources", FIELD(clean_up), .default_value = "true"},
    {"vm_creation_concurrency", FIELD(concurrency), .default_value = "5", .min = "1"},
    {"public_key_file", FIELD(public_key_file)},
    {"proxy_timeout_sec", FIELD(proxy_timeout_s), .default_value = "120"},
    {"multicast_provider_network_name", FIELD(unused)},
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
    {"client.multicast_tool_configs", FIELD(unused)},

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

const struct lp_key lp_kb_case_keys[] = {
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

const struct lp_key lp_kb_topology_keys[] = {
    {"servers_rack", FIELD(server.rack), .required = true},
    {"clients_rack", FIELD(client.rack), .required = true},
    {0},
};

const struct lp_key lp_kb_tenants_keys[] = {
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

struct lp_node *lp_kb_default_cases(void)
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
    for (const struct lp_key *key = lp_kb_scale_keys; key->name; key++) {
        const char *text = key->default_value ? key->default_value : key->absent;
        if (text)
            lp_node_put_path(map, key->name, parse_default(text));
        else if (key->field == LP_FIELD_TEXT)
            lp_node_put_path(map, key->name, lp_node_new(LP_NODE_NULL, DEFAULTS));
    }
    lp_node_put_path(map, "client.storage_tool_configs", lp_kb_default_cases());
    lp_yaml_write(out, map);
}
