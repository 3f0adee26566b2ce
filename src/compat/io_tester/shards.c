#include "compat/io_tester/shards.h"

#include <string.h>

#include "base/cpus.h"
#include "plan/plan.h"

int lp_io_tester_count_shards(const struct lp_node *document, uint32_t usable_cpus, uint32_t *out,
                              struct lp_error *err)
{
    LP_AUTO(lp_plan_done) struct lp_plan plan = {.shards = LP_MIN(usable_cpus, LP_SHARDS_MAX)};
    const struct lp_node *count = lp_node_get(document, "shards");
    const struct lp_node *cpuset = lp_node_get(document, "cpuset");
    int rc = 0;
    if (count)
        rc = lp_key_read(lp_keys_find(lp_plan_keys, "shards"), count, &plan, err);
    else if (cpuset && cpuset->text &&
             (rc = lp_cpus_parse(cpuset->text, &plan.cpus, &plan.shards, err)) < 0)
        lp_error_prefix(err, "%s: cpuset", cpuset->location);
    if (rc == 0)
        *out = plan.shards;
    return rc;
}

static void remove_item(struct lp_node *list, size_t index)
{
    lp_node_free(list->items[index]);
    list->count--;
    for (size_t i = index; i < list->count; i++)
        list->items[i] = list->items[i + 1];
}

static void drop_missing_shards(struct lp_node *list, uint32_t shards, struct lp_warnings *warnings)
{
    bool seen[LP_SHARDS_MAX] = {0};
    for (size_t i = 0; i < list->count;) {
        struct lp_error unused;
        uint64_t id = 0;
        const char *text = list->items[i]->text;
        if (!text || lp_units_parse_integer(text, LP_UNIT_COUNT, &id, &unused) < 0)
            return;
        if (id >= shards)
            lp_warnings_add(warnings, "ignored",
                            "%s: ignored the shards from %u up, which this run does not have",
                            list->location, shards);
        if (id >= shards || seen[id]) {
            remove_item(list, i);
        } else {
            seen[id] = true;
            i++;
        }
    }
}

static bool holds(const struct lp_node *node, const char *name)
{
    for (size_t i = 0; node && i < node->count; i++)
        if (holds(node->items[i], name))
            return true;
    return node && node->text && strcmp(node->text, name) == 0;
}

static bool is_named(const struct lp_node *jobs, const char *name)
{
    static const char *const keys[] = {"class", "shard_info.class", "after"};
    for (size_t i = 0; i < jobs->count; i++)
        for (size_t k = 0; k < LP_COUNT(keys); k++)
            if (holds(lp_node_get_path(jobs->items[i], keys[k]), name))
                return true;
    return false;
}

static void make_idle(struct lp_node *job, struct lp_node *list)
{
    lp_node_append(list, lp_node_scalar("0", list->location));
    lp_node_remove(job, "parallelism");
    lp_node_put_path(job, "shard_info.parallelism", lp_node_scalar("0", list->location));
}

/* False if the job is to go. */
static bool fit_job(const struct lp_node *jobs, struct lp_node *job, uint32_t shards,
                    struct lp_warnings *warnings)
{
    const char *name = lp_node_text(job, "name");
    struct lp_node *list = lp_node_get(job, "shards");
    if (!name || !list || list->kind != LP_NODE_LIST)
        return true;
    drop_missing_shards(list, shards, warnings);
    if (list->count > 0)
        return true;
    lp_warnings_add(warnings, "idle_job", "%s: the job \"%s\" is on no shard, and does not run",
                    list->location, name);
    if (!is_named(jobs, name))
        return false;
    make_idle(job, list);
    return true;
}

int lp_io_tester_fit_shards(struct lp_node *jobs, uint32_t shards, struct lp_warnings *warnings,
                            struct lp_error *err)
{
    for (size_t i = 0; i < jobs->count;) {
        if (fit_job(jobs, jobs->items[i], shards, warnings))
            i++;
        else if (jobs->count > 1)
            remove_item(jobs, i);
        else
            return lp_node_invalid(lp_node_get(jobs->items[i], "shards"), err,
                                   "shards: no job is on a shard of this run, which has 0 to %u",
                                   shards - 1);
    }
    return 0;
}
