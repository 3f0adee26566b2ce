/* KloudBuster's scale, topology and tenants files, as they say it; plan.h translates them.
 * Text and nodes are borrowed from the documents, which the config owns. */
#pragma once

#include "base/keys.h"
#include "result/result.h"

/* How the paths of the scale file's deepest keys begin. */
#define LP_KB_HTTP "client.http_tool_configs."
#define LP_KB_STORAGE "client.storage_stage_configs."
#define LP_KB_MULTICAST "client.multicast_tool_configs."
#define LP_KB_PROGRESSION "client.progression."

#define LP_KB_PERCENTILE_COUNT 7
extern const double lp_kb_percentiles[LP_KB_PERCENTILE_COUNT];

struct lp_kb_flavor {
    uint32_t vcpus, ram_mib, disk_gib, ephemeral_gib;
    const struct lp_node *extra_specs;
};

struct lp_kb_side {
    struct lp_kb_flavor flavor;
    bool floating_ips;
    const char *zone;
    const struct lp_node *rack;      /* Of the topology file: a list of hosts, or NULL. */
    const char *username, *password; /* Of the tenants file. */
};

enum lp_kb_mode {
    LP_KB_RANDREAD,
    LP_KB_RANDWRITE,
    LP_KB_RANDRW,
    LP_KB_READ,
    LP_KB_WRITE,
    LP_KB_RW,
};
extern const char *const lp_kb_mode_names[]; /* Ends with NULL. */

/* One of storage_tool_configs. */
struct lp_kb_case {
    const struct lp_node *node;
    const char *description;
    enum lp_kb_mode mode;
    double runtime_s; /* 0 is one pass over the file. */
    const char *block_size, *rate;
    uint64_t block_bytes, rate_bytes; /* Those two, parsed. */
    uint32_t iodepth, rate_iops, read_percent;
    const char *extra_opts;
    const struct lp_node *unused;
};

struct lp_kb_http {
    uint32_t threads, connections, rate_limit;
    double timeout_s, interval_s, duration_s;
    uint32_t new_connections; /* 0 for Keep-alive. */
    uint64_t html_bytes;
};

struct lp_kb_progression {
    bool enabled;
    uint32_t start, multiple;
    const struct lp_node *http_limit;
    uint64_t socket_errors; /* These two are that list's. */
    double percentile;      /* 0 is unchecked. */
    double storage_percent;
};

struct lp_kb_storage {
    uint32_t vm_count;
    uint32_t ephemeral; /* 0 for a volume. */
    uint32_t disk_gib;
    double file_gib;
    const char *volume_type;
    const struct lp_node *case_list;
    struct lp_kb_case *cases;
    size_t case_count;
};

struct lp_kb_multicast_case {
    uint32_t groups, ports, packet_bytes;
    double mbps; /* Of each port of each group. */
};

struct lp_kb_multicast {
    const char *first_group, *network;
    bool external_sender;
    double duration_s;
    const struct lp_node *receivers, *sizes, *bitrates, *groups, *ports; /* Lists. */
    uint32_t *steps; /* The receivers of each. */
    size_t step_count;
    struct lp_kb_multicast_case *cases;
    size_t case_count;
};

struct lp_kb_config {
    struct lp_node *scale, *topology, *tenants; /* Only the first is always there. */
    bool is_storage, is_multicast;              /* With neither, the test is of HTTP. */

    const char *openrc_file, *image_name, *image_file, *role, *public_key_file, *tenant_name;
    bool clean_up, prompt;
    uint32_t concurrency, proxy_timeout_s;
    uint32_t projects, routers, networks, vms_per_network, security_groups;
    struct lp_kb_side server, client;
    struct lp_kb_flavor proxy_flavor;
    struct lp_kb_http http;
    struct lp_kb_storage storage;
    struct lp_kb_multicast multicast;
    struct lp_kb_progression progression;
    const struct lp_node *unused;
};

/* Any path may be NULL. */
struct lp_kb_files {
    const char *scale, *topology, *tenants;
    bool is_storage, is_multicast;
};

/* `config` starts zeroed, and is the caller's to release even after an error. What the files have
 * that means nothing here becomes a warning. */
int lp_kb_config_read(const struct lp_kb_files *files, struct lp_kb_config *config,
                      struct lp_warnings *warnings, struct lp_error *err);
void lp_kb_config_done(struct lp_kb_config *config);

/* The place for a message about a key of the scale file, given or not. */
const struct lp_node *lp_kb_location(const struct lp_kb_config *config, const char *path);
/* Clients, each of which has a server if the test is of HTTP. */
uint64_t lp_kb_vm_count(const struct lp_kb_config *config);

static inline bool lp_kb_is_mixed(const struct lp_kb_case *test)
{
    return test->mode == LP_KB_RANDRW || test->mode == LP_KB_RW;
}

/* A scale file of the defaults. */
void lp_kb_defaults_write(FILE *out);
