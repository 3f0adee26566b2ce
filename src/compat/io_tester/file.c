#include "compat/io_tester/file.h"

#include <string.h>

#include "compat/io_tester/translate.h"
#include "plan/io_properties.h"
#include "plan/plan.h"
#include "text/format.h"
#include "text/yaml.h"
#include "workloads/cpu.h"
#include "workloads/disk/keys.h"

bool lp_io_tester_sniff(const struct lp_input *input)
{
    struct lp_error unused;
    LP_AUTO(lp_node_freep) struct lp_node *root = NULL;
    return lp_yaml_parse(input, &root, &unused) == 0 && root->kind == LP_NODE_LIST &&
           root->count > 0 && root->items[0]->kind == LP_NODE_MAP;
}

enum home {
    ON_THE_JOB,
    IN_SHARD_INFO,
    IN_OPTIONS,
};

static bool is_at_home(const struct lp_node *entry, enum home home)
{
    const struct lp_key *key = lp_keys_find(lp_job_keys, entry->key);
    if (strchr(entry->key, '.'))
        return false;
    if (home == IN_SHARD_INFO)
        return key && key->traits & LP_KEY_SHARD_INFO;
    if (home == ON_THE_JOB)
        return strcmp(entry->key, "options") == 0 || (key && !strchr(key->name, '.'));
    LP_AUTO(lp_freep) char *name = lp_format("options.%s", entry->key);
    return lp_keys_find(lp_job_keys, name) != NULL;
}

static void warn_stray(const struct lp_node *entry, struct lp_warnings *warnings)
{
    const struct lp_key *key = lp_keys_find(lp_job_keys, entry->key);
    if (!key) {
        lp_seastar_warn_unknown(entry, lp_job_keys, LP_TYPES_DISK | LP_TYPE(CPU), warnings);
        return;
    }
    const char *home = strchr(key->name, '.')            ? "in the map options"
                       : key->traits & LP_KEY_SHARD_INFO ? "in the map shard_info"
                                                         : "beside the job's name";
    lp_warnings_add(warnings, "ignored", "%s: ignored %s, which belongs %s", entry->key_location,
                    lp_key_leaf(key), home);
}

static void drop_strays(struct lp_node *map, enum home home, struct lp_warnings *warnings)
{
    for (size_t i = 0; i < map->count;) {
        const struct lp_node *entry = map->items[i];
        if (is_at_home(entry, home)) {
            i++;
        } else {
            warn_stray(entry, warnings);
            lp_node_remove(map, entry->key);
        }
    }
}

static int read_inner_map(struct lp_node *job, const char *name, enum home home,
                          struct lp_warnings *warnings, struct lp_error *err)
{
    struct lp_node *map = lp_node_get(job, name);
    if (!map || map->kind == LP_NODE_NULL)
        lp_node_remove(job, name);
    else if (map->kind == LP_NODE_MAP)
        drop_strays(map, home, warnings);
    else
        return lp_node_invalid(map, err, "%s: expected a map of keys, not %s", name,
                               lp_node_describe(map));
    return 0;
}

static bool has_key(const struct lp_node *job, const char *key)
{
    return lp_node_get(job, key) || lp_node_get(lp_node_get(job, "shard_info"), key);
}

static int read_job(struct lp_node *job, struct lp_warnings *warnings, struct lp_error *err)
{
    if (job->kind != LP_NODE_MAP)
        return lp_node_invalid(job, err, "a job is a map of keys, not %s", lp_node_describe(job));
    drop_strays(job, ON_THE_JOB, warnings);
    int rc = read_inner_map(job, "shard_info", IN_SHARD_INFO, warnings, err);
    if (rc == 0)
        rc = read_inner_map(job, "options", IN_OPTIONS, warnings, err);
    /* Put in now, so that --set JOB.parallelism finds it there and counts per shard. */
    if (rc == 0 && !has_key(job, "parallelism") && !has_key(job, "rate"))
        lp_node_put_path(job, "shard_info.parallelism", lp_node_scalar("0", job->location));
    return rc;
}

int lp_io_tester_read(const struct lp_input *input, struct lp_node **out,
                      struct lp_warnings *warnings, struct lp_error *err)
{
    LP_AUTO(lp_node_freep) struct lp_node *jobs = NULL;
    int rc = lp_yaml_parse(input, &jobs, err);
    for (size_t i = 0; rc == 0 && i < jobs->count; i++)
        rc = read_job(jobs->items[i], warnings, err);
    if (rc < 0)
        return rc;

    struct lp_node *document = lp_node_new(LP_NODE_MAP, jobs->location);
    lp_node_put(document, "schedule_equal_shares", lp_node_scalar("false", jobs->location));
    lp_node_put_path(document, "limits.errors", lp_node_scalar("none", jobs->location));
    lp_node_put_path(document, "limits.shortfall", lp_node_scalar("none", jobs->location));
    lp_node_put_path(document, "limits.backlog", lp_node_scalar("none", jobs->location));
    lp_node_put(document, "jobs", LP_TAKE(jobs));
    *out = document;
    return 0;
}

int lp_io_tester_read_groups(const char *path, struct lp_node **out, struct lp_warnings *warnings,
                             struct lp_error *err)
{
    int rc = lp_seastar_load(path, out, err);
    for (size_t i = 0; rc == 0 && i < (*out)->count; i++)
        lp_seastar_drop_unknown((*out)->items[i], lp_class_keys, warnings);
    return rc;
}

static bool sniff(const struct lp_file_format_sample *sample)
{
    const struct lp_input input = {sample->name, (char *)sample->text.data, sample->text.size};
    return lp_io_tester_sniff(&input);
}

static int read_plan(const struct lp_input *input, struct lp_plan_file *file, struct lp_error *err)
{
    file->resolve = lp_io_tester_resolve;
    return lp_io_tester_read(input, &file->document, &file->warnings, err);
}

const struct lp_file_format lp_io_tester_format = {
    .name = "io_tester",
    .sniff = sniff,
    .read_plan = read_plan,
};
