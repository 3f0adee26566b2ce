#include "compat/kloudbuster/plan.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "compat/kloudbuster/multicast.h"
#include "compat/put.h"
#include "providers/openstack/keys.h"

#define MIB (UINT64_C(1) << 20)
#define GIB (UINT64_C(1) << 30)
/* What KloudBuster allows a case with no runtime. */
#define LONGEST_CASE_S (24.0 * 60 * 60)

static void put_seconds(struct lp_node *map, const char *path, double seconds,
                        const struct lp_node *from)
{
    lp_put_integer(map, path, (uint64_t)(seconds * 1e9 + 0.5), LP_UNIT_DURATION, from);
}

static void put_count(struct lp_node *map, const char *path, uint64_t count,
                      const struct lp_node *from)
{
    lp_put_integer(map, path, count, LP_UNIT_COUNT, from);
}

/* Where the VMs go, and what they are. */

enum {
    DEFAULT_PROXY_TIMEOUT_S = 120,
    CONCURRENCY_MAX = 256,
};

static void put_if_given(struct lp_node *map, const char *path, const char *text,
                         const struct lp_node *from)
{
    if (text)
        lp_put_text(map, path, text, from);
}

static struct lp_node *flavor_node(const struct lp_kb_flavor *flavor, const struct lp_node *specs,
                                   const struct lp_node *from)
{
    struct lp_node *map = lp_node_new(LP_NODE_MAP, from->location);
    put_count(map, "vcpus", flavor->vcpus, from);
    lp_put_integer(map, "ram", flavor->ram_mib * MIB, LP_UNIT_BYTES, from);
    lp_put_integer(map, "disk", flavor->disk_gib * GIB, LP_UNIT_BYTES, from);
    if (specs)
        lp_node_put(map, "extra_specs", lp_node_copy(specs));
    return map;
}

static void put_zones(const struct lp_kb_side *side, const struct lp_node *from,
                      struct lp_node *map)
{
    if (!side->rack && !side->zone)
        return;
    struct lp_node *zones = lp_node_put(map, "zones", lp_node_new(LP_NODE_LIST, from->location));
    if (!side->rack) {
        lp_node_append(zones, lp_node_string(side->zone, from->location));
        return;
    }
    const char *zone = side->zone ? side->zone : "nova";
    for (size_t i = 0; i < side->rack->count; i++) {
        const struct lp_node *host = side->rack->items[i];
        LP_AUTO(lp_freep)
        char *text = lp_format("%.*s:%s", (int)strcspn(zone, ":"), zone, host->text);
        lp_node_append(zones, lp_node_string(text, host->location));
    }
}

static struct lp_node *add_side(const struct lp_kb_config *config, bool is_server,
                                struct lp_node *fleet)
{
    const struct lp_kb_side *side = is_server ? &config->server : &config->client;
    const struct lp_node *from = lp_kb_location(config, is_server ? "server" : "client");
    struct lp_node *map = lp_node_put(fleet, is_server ? "servers" : "clients",
                                      lp_node_new(LP_NODE_MAP, from->location));
    if (config->tenants) {
        lp_put_text(map, "project", config->tenant_name, config->tenants);
        lp_put_text(map, "username", side->username, config->tenants);
        lp_put_text(map, "password_variable",
                    is_server ? LP_KB_SERVER_PASSWORD_VARIABLE : LP_KB_CLIENT_PASSWORD_VARIABLE,
                    config->tenants);
    } else {
        lp_node_put(map, "flavor", flavor_node(&side->flavor, side->flavor.extra_specs, from));
    }
    put_zones(side, from, map);
    if (side->floating_ips)
        lp_put_flag(map, "floating_ips", true, from);
    return map;
}

static void add_servers(const struct lp_kb_config *config, struct lp_node *fleet,
                        struct lp_warnings *warnings)
{
    struct lp_node *map = add_side(config, true, fleet);
    const struct lp_node *tenants = lp_kb_location(config, "server.number_tenants");
    /* One project then has all the routers, so that the test keeps its size. */
    uint32_t folded = config->tenants ? config->projects : 1;
    if (folded > 1)
        lp_warnings_add(
            warnings, "approximated",
            "%s: number_tenants: the tenants file's one project gets the routers of all",
            tenants->location);
    put_count(map, "projects", config->projects / folded, tenants);
    put_count(map, "routers", (uint64_t)config->routers * folded,
              lp_kb_location(config, "server.routers_per_tenant"));
    put_count(map, "networks", config->networks,
              lp_kb_location(config, "server.networks_per_router"));
}

static void put_disks(const struct lp_kb_config *config, struct lp_node *clients)
{
    const struct lp_kb_storage *storage = &config->storage;
    lp_put_integer(clients, storage->ephemeral ? "ephemeral" : "volume", storage->disk_gib * GIB,
                   LP_UNIT_BYTES, lp_kb_location(config, LP_KB_STORAGE "disk_size"));
    if (!storage->ephemeral)
        put_if_given(clients, "volume_type", storage->volume_type,
                     lp_kb_location(config, LP_KB_STORAGE "volume_type"));
}

static void put_settings(const struct lp_kb_config *config, struct lp_node *fleet)
{
    put_if_given(fleet, "image", config->image_name, lp_kb_location(config, "image_name"));
    put_if_given(fleet, "public_key", config->public_key_file,
                 lp_kb_location(config, "public_key_file"));
    put_count(fleet, "concurrency", LP_MIN(config->concurrency, CONCURRENCY_MAX),
              lp_kb_location(config, "vm_creation_concurrency"));
    if (!config->clean_up)
        lp_put_flag(fleet, "keep", true, lp_kb_location(config, "cleanup_resources"));
    /* The default suited an image that had Redis already; a stock one must install it. */
    if (config->proxy_timeout_s > DEFAULT_PROXY_TIMEOUT_S)
        put_seconds(fleet, "join_timeout", config->proxy_timeout_s,
                    lp_kb_location(config, "proxy_timeout_sec"));
    const struct lp_kb_flavor *proxy = &config->proxy_flavor;
    if (!config->tenants)
        lp_node_put(
            fleet, "redis_flavor",
            flavor_node(proxy,
                        proxy->extra_specs ? proxy->extra_specs : config->client.flavor.extra_specs,
                        lp_kb_location(config, "client.proxy_flavor")));
}

/* Adds the keys that only OpenStack has to the `fleet` map. */
static void put_cloud(const struct lp_kb_config *config, const struct lp_kb_options *options,
                      struct lp_node *fleet, struct lp_warnings *warnings)
{
    put_settings(config, fleet);
    struct lp_node *clients = add_side(config, false, fleet);
    if (config->is_storage)
        put_disks(config, clients);
    if (config->is_multicast)
        put_if_given(clients, "network", config->multicast.network,
                     lp_kb_location(config, "multicast_provider_network_name"));
    if (config->is_storage || config->is_multicast) {
        put_if_given(fleet, "cloud",
                     options->testing_cloud ? options->testing_cloud : options->tested_cloud,
                     fleet);
        return;
    }
    put_if_given(fleet, "cloud", options->tested_cloud, fleet);
    put_if_given(clients, "cloud", options->testing_cloud, fleet);
    add_servers(config, fleet, warnings);
    enum lp_os_topology topology = options->testing_cloud ? LP_OS_TOPOLOGY_NORTH_SOUTH
                                   : config->topology     ? LP_OS_TOPOLOGY_RACK_TO_RACK
                                                          : LP_OS_TOPOLOGY_EAST_WEST;
    lp_put_text(fleet, "topology", lp_os_topology_names[topology], fleet);
}

/* The jobs, steps and limits. */

enum {
    SLUG_MAX = 28
};

struct builder {
    const struct lp_kb_config *config;
    struct lp_warnings *warnings;
    struct lp_node *plan, *jobs;
};

static const struct lp_node *at(const struct builder *builder, const char *path)
{
    return lp_kb_location(builder->config, path);
}

static void put_http_limits(const struct builder *builder)
{
    const struct lp_kb_progression *progression = &builder->config->progression;
    const struct lp_node *from = at(builder, LP_KB_PROGRESSION "http_stop_limit");
    put_count(builder->plan, "limits.unanswered", progression->socket_errors, from);
    if (progression->percentile == 0)
        return;
    LP_AUTO(lp_freep) char *path = lp_format("limits.p%g", progression->percentile);
    char *point = strchr(path + strlen("limits."), '.');
    if (point)
        *point = '_';
    put_seconds(builder->plan, path, builder->config->http.timeout_s, from);
}

static void add_http(const struct builder *builder)
{
    const struct lp_kb_http *http = &builder->config->http;
    struct lp_node *plan = builder->plan;
    put_seconds(plan, "duration", http->duration_s, at(builder, LP_KB_HTTP "duration"));
    put_count(plan, "shards", http->threads, at(builder, LP_KB_HTTP "threads"));
    struct lp_node *job = lp_node_append(builder->jobs, lp_node_new(LP_NODE_MAP, plan->location));
    lp_put_text(job, "name", LP_KB_HTTP_JOB, plan);
    lp_put_text(job, "type", "http", plan);
    put_count(job, "parallelism", http->connections, at(builder, LP_KB_HTTP "connections"));
    if (http->rate_limit)
        put_count(job, "rate", http->rate_limit, at(builder, LP_KB_HTTP "rate_limit"));
    put_seconds(job, "timeout", http->timeout_s, at(builder, LP_KB_HTTP "timeout"));
    lp_put_flag(job, "keep_alive", !http->new_connections,
                at(builder, LP_KB_HTTP "connection_type"));
    lp_put_integer(job, "body_size", http->html_bytes, LP_UNIT_BYTES,
                   at(builder, "server.http_server_configs.html_size"));
    if (http->interval_s > 0)
        put_seconds(plan, "fleet.interval", http->interval_s,
                    at(builder, LP_KB_HTTP "report_interval"));
    if (builder->config->progression.enabled)
        put_http_limits(builder);
}

char *lp_kb_job_name(const struct lp_kb_config *config, size_t index)
{
    char slug[SLUG_MAX + 1] = "";
    size_t size = 0;
    for (const char *c = config->storage.cases[index].description; *c && size < SLUG_MAX; c++) {
        if (isalnum((uint8_t)*c))
            slug[size++] = (char)tolower((uint8_t)*c);
        else if (size > 0 && slug[size - 1] != '-')
            slug[size++] = '-';
    }
    if (size > 0 && slug[size - 1] == '-')
        size--;
    return lp_format("%zu-%.*s", index + 1, size ? (int)size : SLUG_MAX, size ? slug : "case");
}

static const struct lp_node *in_case(const struct lp_kb_case *test, const char *key)
{
    const struct lp_node *node = lp_node_get(test->node, key);
    return node ? node : test->node;
}

/* The lower of its two caps; 0 if it has neither. */
static double requests_per_second(const struct lp_kb_case *test)
{
    double by_bytes = (double)test->rate_bytes / (double)test->block_bytes;
    return by_bytes > 0 && test->rate_iops ? fmin(by_bytes, test->rate_iops)
                                           : by_bytes + test->rate_iops;
}

/* A case ends at its runtime or after one pass over the file. With a cap that is a time too: a
 * slow disk must not be given longer for the same requests, or it would show no shortfall. */
static void put_extent(const struct builder *builder, const struct lp_kb_case *test,
                       struct lp_node *job)
{
    const struct lp_node *from = at(builder, LP_KB_STORAGE "io_file_size");
    uint64_t file_bytes = (uint64_t)round(builder->config->storage.file_gib * 1024) * MIB;
    lp_put_integer(job, "data_size", file_bytes, LP_UNIT_BYTES, from);
    double seconds = test->runtime_s > 0 ? test->runtime_s : LONGEST_CASE_S;
    double rate = requests_per_second(test);
    if (rate > 0) {
        lp_put_double(job, "rate", rate, LP_UNIT_RATE,
                      in_case(test, test->rate_iops ? "rate_iops" : "rate"));
        double pass_s = (double)file_bytes / (double)test->block_bytes / rate;
        seconds = fmin(seconds, ceil(pass_s * 1000) / 1000);
    } else {
        lp_put_integer(job, "limit_bytes", file_bytes, LP_UNIT_BYTES, from);
    }
    put_seconds(job, "duration", seconds, in_case(test, "runtime"));
}

static void put_mix(const struct builder *builder, const struct lp_kb_case *test,
                    struct lp_node *job)
{
    const struct lp_node *from = in_case(test, "rwmixread");
    lp_put_double(job, "read_share", test->read_percent / 100.0, LP_UNIT_FRACTION, from);
    if (requests_per_second(test) > 0)
        lp_warnings_add(builder->warnings, "approximated",
                        "a mixed case's cap is for reads and writes together, so rwmixread holds; "
                        "KloudBuster capped each apart, which made twice the load and half of it "
                        "reads");
}

/* Random cases are judged by their IOPS and sequential ones by their bandwidth. */
static bool must_keep_up(const struct lp_kb_case *test)
{
    if (lp_kb_is_mixed(test))
        return false;
    return test->mode <= LP_KB_RANDRW ? test->rate_iops > 0 : test->rate_bytes > 0;
}

static void put_stop_limit(const struct builder *builder, const char *job, const char *key)
{
    LP_AUTO(lp_freep) char *path = lp_format("limits.%s.%s", job, key);
    lp_put_double(builder->plan, path, builder->config->progression.storage_percent / 100,
                  LP_UNIT_FRACTION, at(builder, LP_KB_PROGRESSION "storage_stop_limit"));
}

/* KloudBuster lets some cases fall behind freely. None may leave its requests unanswered. */
static void put_storage_limits(const struct builder *builder, const struct lp_kb_case *test,
                               const char *job)
{
    if (must_keep_up(test)) {
        put_stop_limit(builder, job, "shortfall");
        put_stop_limit(builder, job, "backlog");
    }
    put_stop_limit(builder, job, "errors");
}

static void add_case(const struct builder *builder, size_t index)
{
    static const char *const types[] = {
        [LP_KB_RANDREAD] = "randread", [LP_KB_RANDWRITE] = "randwrite", [LP_KB_RANDRW] = "randrw",
        [LP_KB_READ] = "seqread",      [LP_KB_WRITE] = "seqwrite",      [LP_KB_RW] = "rw",
    };
    const struct lp_kb_config *config = builder->config;
    const struct lp_kb_case *test = &config->storage.cases[index];
    struct lp_node *job =
        lp_node_append(builder->jobs, lp_node_new(LP_NODE_MAP, test->node->location));
    LP_AUTO(lp_freep) char *name = lp_kb_job_name(config, index);
    lp_put_text(job, "name", name, in_case(test, "description"));
    lp_put_text(job, "type", types[test->mode], in_case(test, "mode"));
    lp_put_text(job, "file", "kloudbuster-data", job);
    lp_put_integer(job, "reqsize", test->block_bytes, LP_UNIT_BYTES, in_case(test, "block_size"));
    put_count(job, "parallelism", test->iodepth, in_case(test, "iodepth"));
    put_extent(builder, test, job);
    if (test->mode <= LP_KB_RANDRW)
        lp_put_text(job, "offsets", "shuffled", job);
    if (lp_kb_is_mixed(test))
        put_mix(builder, test, job);
    if (index > 0)
        lp_put_text(job, "after", lp_node_text(builder->jobs->items[index - 1], "name"), job);
    if (config->progression.enabled)
        put_storage_limits(builder, test, name);
}

/* 1, m, 2m, ... or m, 2m, ..., as far as the total allows. */
static int put_steps(const struct builder *builder, uint64_t total, struct lp_error *err)
{
    const struct lp_kb_progression *progression = &builder->config->progression;
    const struct lp_node *from = at(builder, LP_KB_PROGRESSION "vm_multiple");
    lp_put_text(builder->plan, "steps.vary", "agents", from);
    struct lp_node *values =
        lp_node_put_path(builder->plan, "steps.values", lp_node_new(LP_NODE_LIST, from->location));
    uint64_t largest = 0;
    for (uint64_t count = progression->start == 1 ? 1 : progression->multiple; count <= total;
         count += progression->multiple - count % progression->multiple) {
        LP_AUTO(lp_freep) char *text = lp_format("%" PRIu64, count);
        lp_node_append(values, lp_node_scalar(text, from->location));
        largest = count;
    }
    if (largest == 0)
        return lp_node_invalid(from, err,
                               "vm_multiple: the first stage needs %u VMs, and there are %" PRIu64,
                               progression->multiple, total);
    if (largest < total)
        lp_warnings_add(builder->warnings, "ignored",
                        "%s: vm_multiple: the last stage has %" PRIu64 " of the %" PRIu64
                        " VMs, as in KloudBuster; the rest are not made",
                        from->location, largest, total);
    put_count(builder->plan, "fleet.agents", largest, from);
    lp_put_text(builder->plan, "limits.errors", "none",
                from); /* KloudBuster's stop limits end it. */
    return 0;
}

int lp_kb_plan(const struct lp_kb_config *config, const struct lp_kb_options *options,
               struct lp_node **out, struct lp_warnings *warnings, struct lp_error *err)
{
    LP_AUTO(lp_node_freep) struct lp_node *plan = lp_node_new(LP_NODE_MAP, config->scale->location);
    struct builder builder = {config, warnings, .plan = plan};
    uint64_t total = lp_kb_vm_count(config);
    const struct lp_node *counted =
        at(&builder, config->is_storage ? LP_KB_STORAGE "vm_count" : "server");
    if (total > LP_AGENTS_MAX)
        return lp_node_invalid(counted, err, "that makes %" PRIu64 " VMs; the most is %d", total,
                               LP_AGENTS_MAX);
    const char *title = config->is_storage     ? "KloudBuster storage test"
                        : config->is_multicast ? "KloudBuster multicast test"
                                               : "KloudBuster HTTP test";
    lp_put_text(plan, "name", options->label && *options->label ? options->label : title, plan);
    lp_put_text(plan, "fleet.provider", options->provider, plan);
    put_count(plan, "fleet.agents", total, counted);
    lp_put_text(plan, "limits.shortfall", "none", plan);
    lp_put_text(plan, "limits.backlog", "none", plan);
    put_count(plan, "shards", 1, plan);
    builder.jobs = lp_node_put(plan, "jobs", lp_node_new(LP_NODE_LIST, plan->location));
    if (config->is_multicast)
        lp_kb_multicast_plan(config, plan, warnings);
    else if (!config->is_storage)
        add_http(&builder);
    for (size_t i = 0; i < config->storage.case_count; i++)
        add_case(&builder, i);
    int rc =
        config->progression.enabled && !config->is_multicast ? put_steps(&builder, total, err) : 0;
    if (rc < 0)
        return rc;
    if (strcmp(options->provider, "openstack") == 0)
        put_cloud(config, options, lp_node_get(plan, "fleet"), warnings);
    *out = LP_TAKE(plan);
    return 0;
}
