#include "model/job.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "model/job_http.h"

/* With a rate and no parallelism: how many slots a job starts with, and may grow to. */
enum {
    AUTO_FIRST_SLOTS = 64,
    AUTO_SLOTS_MAX = 4096,
    AUTO_BUFFER_BYTES = 256 << 20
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

const struct lp_node *lp_job_place(const struct lp_job *job, const char *key)
{
    const struct lp_node *node = lp_job_given(job, key);
    return node ? node : job->node;
}

uint64_t lp_job_deal(const struct lp_job *job, uint64_t count, uint32_t index)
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
                                  lp_node_get(job->node, key->name)->key_place);
        if (rc < 0 || !key)
            return lp_error_wrap(err, -EINVAL, "%s", entry->key_place);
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
    if (!node->text || lp_units_parse_whole(node->text, LP_UNIT_COUNT, &id, err) < 0)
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

/* The factor that turns a key's value into the job's total. */
static uint32_t copies(const struct lp_job *job, const char *key)
{
    return lp_node_get(job->shard_info, key) ? job->shard_count : 1;
}

static void count_slots(struct lp_job *job)
{
    job->total_rate = job->rate * copies(job, "rate");
    job->slots = job->first_slots = LP_MAX(job->parallelism, 1) * copies(job, "parallelism");
    if (job->total_rate > 0 && job->parallelism == 0) {
        /* More than rate x timeout can never be out at once, bursts apart. */
        double most = LP_MAX(ceil(job->total_rate * lp_seconds(job->timeout_ns)) + 1, 8);
        uint64_t affordable = AUTO_BUFFER_BYTES / LP_MAX(job->request_bytes, 1);
        job->slots = (uint32_t)LP_MIN(most, (double)LP_MIN(affordable, AUTO_SLOTS_MAX));
        job->first_slots = LP_MIN(job->slots, LP_MAX(AUTO_FIRST_SLOTS, job->shard_count));
    }
    job->shard_count = LP_MIN(job->shard_count, job->slots);
}

static int check_disk(const struct lp_job *job, struct lp_error *err)
{
    if (job->data_bytes && job->data_bytes < job->request_bytes)
        return lp_node_invalid(lp_job_place(job, "data_size"), err,
                               "data_size: %s is smaller than one request, %s",
                               lp_units_exact_whole(job->data_bytes, LP_UNIT_BYTES).text,
                               lp_units_exact_whole(job->request_bytes, LP_UNIT_BYTES).text);
    if (job->direct && job->request_bytes % 512 != 0)
        return lp_node_invalid(lp_job_place(job, "reqsize"), err,
                               "reqsize: O_DIRECT needs a multiple of 512 bytes, which %s is not",
                               lp_units_exact_whole(job->request_bytes, LP_UNIT_BYTES).text);
    return 0;
}

static int check(const struct lp_job *job, struct lp_error *err)
{
    if (job->arrivals != LP_ARRIVALS_EVEN && job->total_rate == 0)
        return lp_node_invalid(lp_job_place(job, "arrivals"), err,
                               "arrivals: a closed loop has no schedule; give the job a rate");
    return lp_job_is(job, LP_TYPES_DISK) ? check_disk(job, err) : lp_job_http_check(job, err);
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
    if (rc < 0)
        return rc;
    if (job->timeout_ns == 0)
        job->timeout_ns = (lp_job_is(job, LP_TYPES_DISK) ? 30 : 5) * LP_S;
    count_slots(job);
    return check(job, err);
}

struct lp_node *lp_job_write(const struct lp_job *job)
{
    struct lp_job shown = *job;
    shown.shard_info = NULL;
    if (job->parallelism == 0 && job->total_rate == 0)
        shown.parallelism = 1;
    struct lp_node *map = lp_keys_write(lp_job_keys, 1U << job->type, &shown);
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
