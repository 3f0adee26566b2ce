/* The settings of a resolved plan that shape the load. Where it goes and how long it lasts are
 * left out: they change from one CI run to the next, and leave the figures comparable. */
#include <string.h>

#include "load/metrics.h"

struct listing {
    const struct lp_load *load;
    struct lp_metrics *metrics;
    const char *job;
};

static bool is_incidental(const char *key)
{
    static const char *const keys[] = {
        "name", "storage",   "file",    "duration",         "limit",    "limit_bytes", "headers",
        "body", "body_file", "ca_file", "source_addresses", "insecure",
    };
    for (size_t i = 0; i < LP_COUNT(keys); i++)
        if (strcmp(keys[i], key) == 0)
            return true;
    return false;
}

static const char *leaf_of(const char *path)
{
    const char *dot = strrchr(path, '.');
    return dot ? dot + 1 : path;
}

/* Steps are matched by their values, so a varied key is no part of the workload. */
static bool is_varied(const struct listing *listing, const char *path)
{
    size_t size = strlen(listing->job);
    for (size_t i = 0; i < listing->load->varied_count; i++) {
        const char *key = listing->load->varied[i].key;
        bool in_reach = !strchr(key, '.') || strncmp(key, "fleet.", strlen("fleet.")) == 0 ||
                        (strncmp(key, listing->job, size) == 0 && key[size] == '.');
        if (in_reach && strcmp(leaf_of(key), leaf_of(path)) == 0)
            return true;
    }
    return false;
}

/* Of a URL, the path. */
static char *without_address(const char *text)
{
    const char *scheme = strstr(text, "://");
    if (!scheme)
        return lp_strdup(text);
    const char *path = scheme + 3 + strcspn(scheme + 3, "/?#");
    return *path == '/' ? lp_strndup(path, strcspn(path, "?#")) : lp_strdup("/");
}

static void add_setting(const struct listing *listing, const char *path, const struct lp_node *node)
{
    if (!node || is_incidental(leaf_of(path)) || is_varied(listing, path))
        return;
    if (node->kind == LP_NODE_SCALAR) {
        LP_AUTO(lp_freep) char *text = without_address(node->text);
        lp_metrics_set_workload(listing->metrics, listing->job, path, text);
    }
    for (size_t i = 0; i < node->count; i++) {
        const struct lp_node *item = node->items[i];
        LP_AUTO(lp_freep)
        char *inner = node->kind == LP_NODE_MAP
                          ? lp_format("%s%s%s", path, *path ? "." : "", item->key)
                          : lp_format("%s[%zu]", path, i);
        add_setting(listing, inner, item);
    }
}

static void add_job(const struct listing *listing, const struct lp_node *job)
{
    const struct lp_node *plan = listing->load->plan;
    lp_metrics_set_workload(listing->metrics, listing->job, "tool", "longpole");
    add_setting(listing, "", job);
    add_setting(listing, "fleet.agents", lp_node_get_path(plan, "fleet.agents"));
    /* The shards follow the machine's CPUs, and change the load only where a count is per shard. */
    if (lp_node_get(job, "shard_info"))
        add_setting(listing, "plan.shards", lp_node_get(plan, "shards"));
}

void lp_extract_workload(const struct lp_load *load, struct lp_metrics *metrics)
{
    const struct lp_node *jobs = lp_node_get(load->plan, "jobs");
    for (size_t i = 0; jobs && i < jobs->count; i++) {
        const struct listing listing = {load, metrics, lp_node_text(jobs->items[i], "name")};
        if (listing.job)
            add_job(&listing, jobs->items[i]);
    }
    for (size_t i = 0; i < load->varied_count; i++) {
        LP_AUTO(lp_freep) char *key = lp_format("vary[%zu]", i);
        lp_metrics_set_workload(metrics, LP_METRIC_STEPS_JOB, key, load->varied[i].key);
    }
}
