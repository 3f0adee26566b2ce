#include "plan/job.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "workloads/disk/keys.h"
#include "workloads/http/keys.h"

/* With a rate and no parallelism: how many slots a job starts with, and may grow to. */
enum {
    AUTO_FIRST_SLOTS = 64,
    AUTO_SLOTS_MAX = 4096,
    AUTO_BUFFER_BYTES = 256 << 20
};
enum {
    SLOTS_MAX = 1000000,
    RATE_MAX = 100000000
};

void lp_job_done(struct lp_job *job)
{
    free(job->shard_ids);
    job->shard_ids = NULL;
}

const struct lp_node *lp_job_given(const struct lp_job *job, const char *key)
{
    const struct lp_node *node = lp_node_get_path(job->node, key);
    return node ? node : lp_node_get(job->shard_info, key);
}

const struct lp_node *lp_job_location(const struct lp_job *job, const char *key)
{
    const struct lp_node *node = lp_job_given(job, key);
    return node ? node : job->node;
}

uint64_t lp_job_shard_part(const struct lp_job *job, uint64_t count, uint32_t index)
{
    return count / job->shard_count + (index < count % job->shard_count);
}

static int read_shard_info(struct lp_job *job, const char *scope_name, struct lp_error *err)
{
    const struct lp_node *map = job->shard_info;
    if (map->kind != LP_NODE_MAP)
        return lp_node_invalid(map, err, "shard_info: expected a map of keys, not %s",
                               lp_node_describe(map));
    for (size_t i = 0; i < map->count; i++) {
        const struct lp_node *entry = map->items[i];
        const struct lp_key *key = lp_keys_find(lp_job_keys, entry->key);
        int rc = 0;
        if (!key)
            rc = lp_keys_unknown(lp_job_keys, 1U << job->type, entry->key, err);
        else if (!lp_key_in_scope(key, 1U << job->type))
            rc = lp_error_invalid(err, "%s does not apply to %s", key->name, scope_name);
        else if (!(key->traits & LP_KEY_SHARD_INFO))
            rc = lp_error_invalid(err, "%s belongs on the job, not in shard_info", key->name);
        else if (lp_node_get(job->node, key->name))
            rc = lp_error_invalid(err, "%s is given in shard_info and on the job, at %s", key->name,
                                  lp_node_get(job->node, key->name)->key_location);
        if (rc < 0 || !key)
            return lp_error_wrap(err, -EINVAL, "%s", entry->key_location);
        rc = lp_key_read(key, entry, job, err);
        if (rc < 0)
            return rc;
    }
    return 0;
}

static int add_shard(struct lp_job *job, const struct lp_node *node, uint32_t plan_shards,
                     struct lp_error *err)
{
    uint64_t id = 0;
    if (!node->text || lp_units_parse_integer(node->text, LP_UNIT_COUNT, &id, err) < 0)
        return lp_node_invalid(node, err, "shards: expected a shard's number");
    if (id >= plan_shards)
        return lp_node_invalid(node, err, "shards: there is no shard %s; the plan has 0 to %u",
                               node->text, plan_shards - 1);
    for (uint32_t i = 0; i < job->shard_count; i++)
        if (job->shard_ids[i] == id)
            return lp_node_invalid(node, err, "shards: %s is listed twice", node->text);
    *LP_APPEND(job->shard_ids, job->shard_count) = (uint32_t)id;
    return 0;
}

static int read_shards(struct lp_job *job, uint32_t plan_shards, struct lp_error *err)
{
    const struct lp_node *list = job->shards;
    if (!list || (list->text && strcmp(list->text, "all") == 0)) {
        for (uint32_t id = 0; id < plan_shards; id++)
            *LP_APPEND(job->shard_ids, job->shard_count) = id;
        return 0;
    }
    if (list->kind != LP_NODE_LIST || list->count == 0)
        return lp_node_invalid(list, err,
                               "shards: on a job this is \"all\" or a list such as [0, 1]; "
                               "the number of shards is a key of the plan");
    int rc = 0;
    for (size_t i = 0; rc == 0 && i < list->count; i++)
        rc = add_shard(job, list->items[i], plan_shards, err);
    return rc;
}

uint64_t lp_job_total(const struct lp_job *job, const char *key, uint64_t count)
{
    return lp_node_get(job->shard_info, key) ? count * job->listed_shards : count;
}

static int count_slots(struct lp_job *job, struct lp_error *err)
{
    job->listed_shards = job->shard_count;
    bool given = lp_job_given(job, "parallelism");
    uint64_t loops = given ? lp_job_total(job, "parallelism", job->parallelism) : 1;
    uint64_t first_loops = loops;
    job->total_rate = job->rps > 0 ? job->rps * (double)loops * job->batch
                                   : job->rate * (double)lp_job_total(job, "rate", 1);
    if (job->rate > 0 && !given) {
        /* More than rate x timeout can never be out at once, bursts apart. */
        double most = LP_MAX(ceil(job->total_rate * lp_seconds(job->timeout_ns)) + 1, 8);
        uint64_t affordable = AUTO_BUFFER_BYTES / LP_MAX(lp_job_largest_request(job), 1);
        loops = (uint64_t)LP_MIN(most, (double)LP_MIN(affordable, AUTO_SLOTS_MAX));
        loops = LP_MAX(loops / job->batch, 1);
        first_loops = LP_MIN(loops, LP_MAX(AUTO_FIRST_SLOTS, job->shard_count));
    }
    if (loops * job->batch > SLOTS_MAX || job->total_rate > RATE_MAX)
        return lp_node_invalid(job->node, err,
                               "over all its shards a job has at most 1M requests out, and 100M a "
                               "second");
    job->slots = (uint32_t)(loops * job->batch);
    job->first_slots = (uint32_t)(first_loops * job->batch);
    job->shard_count = (uint32_t)LP_MIN(job->shard_count, loops);
    return 0;
}

static int check_pacing(const struct lp_job *job, struct lp_error *err)
{
    bool paced = job->rate > 0 || job->rps > 0;
    const struct {
        const char *key;
        bool wrong;
        const char *why;
    } rules[] = {
        {"rps", job->rate > 0 && job->rps > 0, "the job has a rate too; give one or the other"},
        {"arrivals", !paced && job->arrivals != LP_ARRIVALS_EVEN,
         "a closed loop has no schedule; give the job a rate"},
        {"batch", !paced && job->batch > 1, "a closed loop has no batches; give the job a rate"},
        {"think_time", paced && job->think_ns.highest > 0,
         "a job with a rate keeps to its schedule, and does not pause"},
        {"think_after", job->think_after_ns > 0 && job->think_ns.highest == 0,
         "it takes a think_time"},
    };
    for (size_t i = 0; i < LP_COUNT(rules); i++)
        if (rules[i].wrong)
            return lp_node_invalid(lp_job_location(job, rules[i].key), err, "%s: %s", rules[i].key,
                                   rules[i].why);
    return 0;
}

static int finish(struct lp_job *job, struct lp_error *err)
{
    if (job->timeout_ns == 0)
        job->timeout_ns = (job->type == LP_JOB_HTTP ? 5 : 30) * LP_S;
    if (job->pause_distribution == LP_ARRIVALS_POISSON)
        job->arrivals = LP_ARRIVALS_POISSON;
    int rc = check_pacing(job, err);
    if (rc == 0)
        rc = count_slots(job, err);
    if (rc == 0 && lp_job_is(job, LP_TYPES_DISK))
        rc = lp_job_disk_finish(job, err);
    return rc == 0 && job->type == LP_JOB_HTTP ? lp_job_http_check(job, err) : rc;
}

int lp_job_read(const struct lp_node *node, uint32_t plan_shards, struct lp_job *job,
                struct lp_error *err)
{
    *job = (struct lp_job){.node = node};
    /* The type says which other keys apply, so it is read first. */
    const struct lp_node *type = lp_node_get(node, "type");
    int rc = type ? lp_key_read(lp_keys_find(lp_job_keys, "type"), type, job, err)
                  : lp_keys_read(lp_job_keys, LP_SCOPE_ALL, "a job", node, job, err);
    if (rc < 0)
        return rc;

    LP_AUTO(lp_freep)
    char *scope_name = lp_format("a job of type %s", lp_job_type_names[job->type]);
    rc = lp_keys_read(lp_job_keys, 1U << job->type, scope_name, node, job, err);
    if (rc == 0 && job->shard_info)
        rc = read_shard_info(job, scope_name, err);
    if (rc == 0)
        rc = read_shards(job, plan_shards, err);
    return rc < 0 ? rc : finish(job, err);
}

struct lp_node *lp_job_write(const struct lp_job *job)
{
    struct lp_job shown = *job;
    shown.shard_info = NULL;
    if (job->rate == 0 && !lp_job_given(job, "parallelism"))
        shown.parallelism = 1;
    struct lp_node *map = lp_keys_write(lp_job_keys, 1U << job->type, &shown);
    if (job->slots == 0)
        lp_node_put(map, "parallelism", lp_node_scalar("0", map->location));
    for (const struct lp_key *key = lp_job_keys; key->name; key++)
        if (key->traits & LP_KEY_QUIET && !lp_job_given(job, key->name))
            lp_node_remove_path(map, key->name);
    lp_job_disk_trim(job, map);
    if (job->url || job->urls)
        lp_node_remove(map, "body_size");
    if (job->total_rate == 0)
        lp_node_remove(map, "arrivals");

    for (size_t i = 0; job->shard_info && i < job->shard_info->count; i++) {
        const char *key = job->shard_info->items[i]->key;
        const struct lp_node *value = lp_node_get(map, key);
        LP_AUTO(lp_freep) char *path = lp_format("shard_info.%s", key);
        if (value)
            lp_node_put_path(map, path, lp_node_copy(value));
        lp_node_remove(map, key);
    }
    return map;
}
