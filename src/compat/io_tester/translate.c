#include "compat/io_tester/translate.h"

#include <assert.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/vfs.h>

#include "base/cpus.h"
#include "plan/plan.h"
#include "workloads/disk/keys.h"

#define MIB (UINT64_C(1) << 20)
#define DEFAULT_SHARD_BYTES (1024 * MIB)
#define HINT_GRAIN_BYTES (MIB / 8)

/* How many shards the plan will have. */
static int count_shards(const struct lp_node *document, uint32_t usable_cpus, uint32_t *out,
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

/* An io_tester file is written for one machine and run on another, so it may name shards that a run
 * does not have. Drops, with a warning, the shard numbers from `shards` up, and the jobs that this
 * leaves with none. Such a job stays, idle, if another names it. */
static int fit_shards(struct lp_node *jobs, uint32_t shards, struct lp_warnings *warnings,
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

/* The map that holds a key of the job or of its shard_info, if any does. */
static struct lp_node *holder_of(struct lp_node *job, const char *key)
{
    return lp_node_get_path(job, key) ? job : lp_node_get(job, "shard_info");
}

static struct lp_node *given(struct lp_node *job, const char *key)
{
    return lp_node_get_path(holder_of(job, key), key);
}

/* Reads a key into `values` as the plan will; false if it is absent or wrong. */
static bool peek(struct lp_node *job, const char *key, struct lp_job *values)
{
    struct lp_error unused;
    const struct lp_node *node = given(job, key);
    return node && lp_key_read(lp_keys_find(lp_job_keys, key), node, values, &unused) == 0;
}

/* What peek() has read of a disk's keys, whatever the type in `values`. */
static const struct lp_disk_keys *disk_keys(const struct lp_job *values)
{
    return (const void *)values->own;
}

static bool is_zero(const struct lp_node *node, enum lp_unit unit)
{
    struct lp_error unused;
    double value = 0;
    return node && node->text && lp_units_parse(node->text, unit, &value, &unused) == 0 &&
           value == 0;
}

/* A key that only restates its default loses nothing, and goes without a word. */
static void ignore(struct lp_node *job, const struct lp_key *key, const char *reason,
                   struct lp_warnings *warnings)
{
    const struct lp_node *node = given(job, key->name);
    if (!node)
        return;
    bool restates = key->default_value ? node->text && strcmp(node->text, key->default_value) == 0
                                       : is_zero(node, key->unit);
    if (!restates)
        lp_warnings_add(warnings, "ignored", "%s: ignored %s, %s", node->key_location,
                        lp_key_leaf(key), reason);
    lp_node_remove_path(holder_of(job, key->name), key->name);
}

static void drop_keys_of_other_types(struct lp_node *job, uint32_t type,
                                     struct lp_warnings *warnings)
{
    LP_AUTO(lp_freep)
    char *reason = lp_format("which means nothing for the type %s", lp_job_type_names[type]);
    for (const struct lp_key *key = lp_job_keys; key->name; key++)
        if (!lp_key_in_scope(key, 1U << type))
            ignore(job, key, reason, warnings);
}

static void drop_unused_keys(struct lp_node *job, struct lp_warnings *warnings)
{
    if (is_zero(given(job, "rps"), LP_UNIT_RATE))
        lp_node_remove(holder_of(job, "rps"), "rps");
    struct lp_job values = {0};
    bool paced = given(job, "rps") || given(job, "rate");
    bool thinks = given(job, "think_time") && !is_zero(given(job, "think_time"), LP_UNIT_DURATION);
    bool flat = !given(job, "vectorized") ||
                (peek(job, "vectorized", &values) && !disk_keys(&values)->vectorized);
    const struct {
        const char *key;
        bool unused;
        const char *reason;
    } rules[] = {
        {"class", given(job, "shares") != NULL, "since the job has shares of its own"},
        {"think_time", paced, "since a job with rps does not pause"},
        {"think_after", paced, "since a job with rps does not pause"},
        {"think_after", !thinks, "since the job has no think_time"},
        {"batch", !paced, "since the job has no rps"},
        {"options.pause_distribution", !paced, "since the job has no rps"},
        {"options.sleep_type", !paced, "since the job has no rps"},
        {"iov_count", flat, "since the job is not vectorized"},
    };
    for (size_t i = 0; i < LP_COUNT(rules); i++)
        if (rules[i].unused)
            ignore(job, lp_keys_find(lp_job_keys, rules[i].key), rules[i].reason, warnings);
}

static uint64_t round_up(uint64_t bytes, uint64_t grain)
{
    return LP_MAX((bytes + grain - 1) / grain, 1) * grain;
}

static struct lp_node *size_node(uint64_t bytes, const char *location)
{
    return lp_node_scalar(lp_units_exact_integer(bytes, LP_UNIT_BYTES).text, location);
}

static void count_files_per_shard(struct lp_node *job)
{
    const struct lp_node *count = lp_node_get(job, "files_count");
    if (!count || lp_node_get_path(job, "shard_info.files_count"))
        return;
    lp_node_put_path(job, "shard_info.files_count", lp_node_copy(count));
    lp_node_remove(job, "files_count");
}

/* The size is divided among all the plan's shards, even if the job runs on few of them. */
static void size_per_shard(struct lp_node *job, uint32_t type, uint32_t shards)
{
    assert(shards > 0);
    struct lp_job values = {0};
    const struct lp_node *total = lp_node_get(job, "data_size");
    if (lp_node_get_path(job, "shard_info.data_size") ||
        (total && !peek(job, "data_size", &values)))
        return;
    uint64_t bytes =
        total ? round_up(disk_keys(&values)->data_bytes / shards, MIB) : DEFAULT_SHARD_BYTES;
    if (type == LP_JOB_UNLINK && peek(job, "files_count", &values))
        bytes = round_up(bytes / disk_keys(&values)->files_count, MIB) *
                disk_keys(&values)->files_count;
    lp_node_put_path(job, "shard_info.data_size",
                     size_node(bytes, (total ? total : job)->location));
    lp_node_remove(job, "data_size");
}

/* Seastar takes a hint of any size, and rounds it up. */
static void round_hint(struct lp_node *job, const char *key)
{
    struct lp_error unused;
    uint64_t bytes = 0;
    const struct lp_node *hint = lp_node_get_path(job, key);
    if (hint && hint->text &&
        lp_units_parse_integer(hint->text, LP_UNIT_BYTES, &bytes, &unused) == 0 && bytes > 0 &&
        bytes <= UINT64_MAX - HINT_GRAIN_BYTES)
        lp_node_put_path(job, key, size_node(round_up(bytes, HINT_GRAIN_BYTES), hint->location));
}

static bool is_on_xfs(const struct lp_node *document, const struct lp_node *job)
{
    const char *path = lp_node_text(lp_node_get(job, "storage") ? job : document, "storage");
    struct statfs status;
    return statfs(path ? path : ".", &status) == 0 && status.f_type == XFS_SUPER_MAGIC;
}

/* With no hint, a file that is filled has its size as one; but only where a hint can act, since
 * elsewhere it would draw a warning about a key that the user never wrote. */
static void resolve_hint(const struct lp_node *document, struct lp_node *job, uint32_t type)
{
    static const char key[] = "options.extent_allocation_size_hint";
    static const char old_key[] = "extent_allocation_size_hint";
    struct lp_job values = {0};
    if (!given(job, key) && !given(job, old_key) && type != LP_JOB_APPEND &&
        peek(job, "data_size", &values) && is_on_xfs(document, job))
        lp_node_put_path(job, key, size_node(disk_keys(&values)->data_bytes, job->location));
    round_hint(job, key);
    round_hint(job, old_key);
}

static void resolve_job(const struct lp_node *document, struct lp_node *job, uint32_t shards,
                        struct lp_warnings *warnings)
{
    struct lp_job values = {0};
    if (!peek(job, "type", &values))
        return;
    drop_keys_of_other_types(job, values.type, warnings);
    drop_unused_keys(job, warnings);
    count_files_per_shard(job);
    if (lp_job_is(&values, LP_TYPES_DATA | LP_TYPE(UNLINK)))
        size_per_shard(job, values.type, shards);
    if (lp_job_is(&values, LP_TYPES_DATA))
        resolve_hint(document, job, values.type);

    if (peek(job, "name", &values) && is_zero(given(job, "parallelism"), LP_UNIT_COUNT))
        lp_warnings_add(warnings, "idle_job",
                        "%s: the job \"%s\" is idle: its parallelism is 0, as it is when left out",
                        given(job, "parallelism")->location, values.name);
}

void lp_io_tester_default(struct lp_node *document, const char *key, const char *text,
                          const char *location)
{
    const struct lp_node *jobs = lp_node_get(document, "jobs");
    for (size_t i = 0; jobs && i < jobs->count; i++) {
        struct lp_job values = {0};
        struct lp_node *job = jobs->items[i];
        if (peek(job, "type", &values) && !given(job, key) &&
            lp_key_in_scope(lp_keys_find(lp_job_keys, key), 1U << values.type))
            lp_node_put_path(job, key, lp_node_scalar(text, location));
    }
}

int lp_io_tester_resolve(struct lp_node *document, uint32_t usable_cpus,
                         struct lp_warnings *warnings, struct lp_error *err)
{
    uint32_t shards = 0;
    struct lp_node *jobs = lp_node_get(document, "jobs");
    if (!jobs || jobs->kind != LP_NODE_LIST)
        return 0;
    int rc = count_shards(document, usable_cpus, &shards, err);
    if (rc < 0)
        return rc;
    for (size_t i = 0; i < jobs->count; i++)
        resolve_job(document, jobs->items[i], shards, warnings);
    lp_io_tester_default(document, "options.fallocate", "false", jobs->location);
    return fit_shards(jobs, shards, warnings, err);
}
