#include "plan/plan.h"

#include <assert.h>
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/cpus.h"
#include "base/suggest.h"
#include "plan/order.h"
#include "plan/path.h"
#include "plan/secrets.h"

#define FIELD(member) LP_FIELD(struct lp_plan, member)
#define STRUCTURE (LP_KEY_FIXED | LP_KEY_NO_FLAG)

const char *const lp_backend_names[] = {"auto", "io_uring", "epoll", NULL};

/* clang-format off */
const struct lp_key lp_plan_keys[] = {
    {"name", FIELD(name), .traits = LP_KEY_FIXED, .help = "A title for the result."},
    {"duration", FIELD(duration_ns), .unit = LP_UNIT_DURATION, .default_value = "10s",
     .min = "1ms", .max = "8760h", .help = "The measured window of each step."},
    {"warmup", FIELD(warmup_ns), .unit = LP_UNIT_DURATION, .default_value = "0s", .max = "24h",
     .help = "Load before each window that is not measured."},
    {"shards", FIELD(shards), .min = "1", .max = "1024", .absent = "the usable CPUs",
     .help = "Threads that make the load."},
    {"storage", FIELD(storage), .absent = "the current directory", .traits = LP_KEY_NO_FLAG,
     .help = "A directory for the jobs' files, a block device, an existing file, or /dev/null."},
    {"keep_files", FIELD(keep_files), .default_value = "false", .traits = LP_KEY_FIXED | LP_KEY_QUIET,
     .help = "Leave the jobs' files in the storage directory, and reuse those found there."},
    {"io_properties", FIELD(io_properties), .absent = "measured when needed", .traits = STRUCTURE,
     .help = "What the device can do, as a map or as the path of a Seastar io-properties file."},
    {"sched_groups", FIELD(sched_groups), .traits = STRUCTURE,
     .help = "A list of groups for the jobs' class."},
    {"schedule_equal_shares", FIELD(schedule_equal_shares), .default_value = "true",
     .traits = STRUCTURE | LP_KEY_QUIET,
     .help = "Whether shares that are all equal start the fair queue. false in io_tester files."},
    {"task_quota", FIELD(task_quota_ns), .unit = LP_UNIT_DURATION, .default_value = "500us",
     .min = "1us", .max = "1s", .traits = LP_KEY_QUIET | LP_KEY_NO_FLAG,
     .help = "How long cpu jobs may hold a shard before it looks at its I/O."},
    {"cpuset", FIELD(cpuset), .absent = "not pinned", .traits = LP_KEY_FIXED,
     .help = "CPUs to pin the shards to, one each, such as 0-3,8. Sets the default of shards."},
    {"seed", FIELD(seed), .default_value = "1", .max = "9007199254740992",
     .help = "Start of the random sequences, which differ for each job, shard and step."},
    {"first_n", FIELD(first_n), .default_value = "1", .min = "1", .max = "9007199254740992",
     .traits = LP_KEY_FIXED | LP_KEY_QUIET,
     .help = "The first number that the templates n and session give. --resume raises it."},
    {"parts", FIELD(parts), .default_value = "1", .min = "1", .max = "20000",
     .traits = LP_KEY_FIXED | LP_KEY_QUIET,
     .help = "How many runs share the unique rows and the numbers of n. compare sets it."},
    {"part", FIELD(part), .default_value = "1", .min = "1", .max = "20000",
     .traits = LP_KEY_FIXED | LP_KEY_QUIET,
     .help = "Which of those runs this is. No two use the same row or number."},
    {"backend", FIELD(backend), .choices = lp_backend_names, .default_value = "auto",
     .help = "The I/O path. auto is io_uring, or epoll where that is forbidden."},
    {"data", FIELD(data), .traits = STRUCTURE,
     .help = "Data files by name, each a file or {file, order}."},
    {"jobs", FIELD(job_list), .required = true, .traits = STRUCTURE,
     .help = "The list of jobs, which run together."},
    {"steps", FIELD(steps), .absent = "one step", .traits = STRUCTURE,
     .help = "A key to vary and its values; a list of two makes a grid."},
    {"repeat", FIELD(repeat), .default_value = "1", .min = "1", .max = "1000", .traits = LP_KEY_FIXED,
     .help = "How many times each step is measured."},
    {"limits", FIELD(limits), .traits = STRUCTURE,
     .help = "What a step must keep to: LIMIT, JOB.LIMIT, or JOB.NAME.LIMIT for a request, phase or operation."},
    {"stop_after_broken", FIELD(stop_after_broken_ns), .unit = LP_UNIT_DURATION, .min = "1s",
     .max = "8760h", .absent = "never", .traits = LP_KEY_FIXED,
     .help = "End a step early, as broken, once a limit has been broken for this long on end."},
    {"probes", FIELD(probe_list), .traits = STRUCTURE,
     .help = "A list of liveness probes, polled during the load. One breach fails the run."},
    {"fleet", FIELD(fleet_map), .absent = "this process alone", .traits = STRUCTURE,
     .help = "The agents that run the jobs, each one all of them."},
    {0},
};
/* clang-format on */

void lp_plan_done(struct lp_plan *plan)
{
    for (size_t i = 0; i < plan->job_count; i++)
        lp_job_done(&plan->jobs[i]);
    free(plan->jobs);
    free(plan->classes);
    free(plan->cpus);
    free(plan->probes);
    lp_node_free(plan->document);
    *plan = (struct lp_plan){0};
}

const struct lp_node *lp_plan_location(const struct lp_plan *plan, const char *key)
{
    const struct lp_node *node = lp_node_get(plan->document, key);
    return node ? node : plan->document;
}

const char *lp_plan_storage(const struct lp_plan *plan, const struct lp_job *job)
{
    return job->storage ? job->storage : plan->storage ? plan->storage : ".";
}

const struct lp_node *lp_plan_storage_location(const struct lp_plan *plan, const struct lp_job *job)
{
    return job->storage ? lp_job_location(job, "storage") : lp_plan_location(plan, "storage");
}

const struct lp_job *lp_plan_find_job(const struct lp_plan *plan, const char *name)
{
    for (size_t i = 0; i < plan->job_count; i++)
        if (strcmp(plan->jobs[i].name, name) == 0)
            return &plan->jobs[i];
    return NULL;
}

static int read_jobs(struct lp_plan *plan, struct lp_error *err)
{
    const struct lp_node *list = plan->job_list;
    if (list->kind != LP_NODE_LIST || list->count == 0)
        return lp_node_invalid(list, err, "jobs: expected a list of jobs, each after a \"-\"");
    if (list->count > LP_JOBS_MAX)
        return lp_node_invalid(list, err, "jobs: a plan has at most %d", LP_JOBS_MAX);
    for (size_t i = 0; i < list->count; i++) {
        struct lp_job *job = LP_APPEND(plan->jobs, plan->job_count);
        int rc = lp_job_read(list->items[i], plan->shards, plan->data, job, err);
        if (rc < 0)
            return rc;
        /* A recording plays to its end, unless a duration is given. */
        if (job->duration_ns == 0 && job->is_timed && !lp_node_get(plan->document, "duration"))
            job->duration_ns = LP_DURATION_MAX_NS;
        if (job->duration_ns == 0)
            job->duration_ns = plan->duration_ns;
        const struct lp_job *first = lp_plan_find_job(plan, job->name);
        if (first != job)
            return lp_node_invalid(lp_job_location(job, "name"), err,
                                   "name: the job at %s is called \"%s\" too",
                                   first->node->location, job->name);
    }
    return 0;
}

static int read_cpuset(struct lp_plan *plan, struct lp_error *err)
{
    int rc = lp_cpus_parse(plan->cpuset, &plan->cpus, &plan->cpu_count, err);
    if (rc < 0)
        return lp_error_wrap(err, rc, "%s: cpuset", lp_plan_location(plan, "cpuset")->location);
    if (!lp_node_get(plan->document, "shards"))
        plan->shards = plan->cpu_count;
    return 0;
}

/* Offers a part's name for "NAME" or "NAME.LIMIT". Names may hold dots, so the longest wins. */
static void match_part(const char *path, const char *name, size_t *longest)
{
    size_t size = strlen(name);
    if (strncmp(path, name, size) == 0 && (path[size] == '.' || path[size] == '\0'))
        *longest = LP_MAX(*longest, size);
}

static int refuse_part(const struct lp_job *job, const char *path, const struct lp_node *value,
                       struct lp_error *err)
{
    LP_AUTO(lp_freep) char *head = lp_strndup(path, strcspn(path, "."));
    struct lp_suggestion suggestion = {.typed = head};
    for (uint32_t i = 0; i < job->limits.part_count; i++)
        lp_suggest_offer(&suggestion, job->limits.parts[i].name);
    LP_AUTO(lp_freep)
    char *hint = lp_suggest_is_near(&suggestion)
                     ? lp_format("; did you mean \"%s\"?", suggestion.nearest)
                     : NULL;
    return lp_error_invalid(err,
                            "%s: limits: job \"%s\" has no request, phase or operation \"%s\"%s",
                            value->key_location, job->name, head, hint ? hint : "");
}

/* Why nothing could ever break this limit of the job, or of its `part`; NULL if something could. */
static const char *why_unchecked(const struct lp_job *job, const char *part, const char *name,
                                 const struct lp_node *value)
{
    if (!job->node || (value->text && strcmp(value->text, "none") == 0))
        return NULL;
    bool receives = false;
    for (uint32_t i = 0; i < job->op_count; i++)
        receives |=
            strcmp(job->ops[i].name, "receive") == 0 && (!part || strcmp(part, "receive") == 0);
    if (!receives && (strcmp(name, "reordered") == 0 || strcmp(name, "duplicates") == 0))
        return "only a multicast job's receive row counts those";
    if (receives && part && (strcmp(name, "shortfall") == 0 || strcmp(name, "backlog") == 0))
        return "receivers have no schedule to fall behind";
    return NULL;
}

static int refuse_unchecked(const char *name, const struct lp_node *value, const char *why,
                            struct lp_error *err)
{
    return lp_error_invalid(err, "%s: limits: %s would check nothing here, as %s",
                            value->key_location, name, why);
}

/* `part` is NULL for the job's own limits. */
static int set_limit(struct lp_job *job, struct lp_part_limits *part, const char *name,
                     const struct lp_node *value, struct lp_error *err)
{
    const char *why = why_unchecked(job, part ? part->name : NULL, name, value);
    return why ? refuse_unchecked(name, value, why, err)
               : lp_limits_set(part ? &part->limits : &job->limits, name, value, err);
}

/* `name` is a limit's, or NULL if the value is a map of limits. */
static int set_limits(struct lp_job *job, struct lp_part_limits *part, const char *name,
                      const struct lp_node *value, struct lp_error *err)
{
    if (name)
        return set_limit(job, part, name, value, err);
    if (value->kind != LP_NODE_MAP)
        return lp_node_invalid(value, err, "limits: expected a map such as {p99: 20ms}, not %s",
                               lp_node_describe(value));
    int rc = 0;
    for (size_t i = 0; rc == 0 && i < value->count; i++)
        rc = set_limit(job, part, value->items[i]->key, value->items[i], err);
    return rc;
}

static int set_part_limits(struct lp_job *job, const char *path, const struct lp_node *value,
                           struct lp_error *err)
{
    struct lp_part_limits *parts = job->limits.parts;
    size_t size = 0;
    for (uint32_t i = 0; i < job->limits.part_count; i++)
        match_part(path, parts[i].name, &size);
    if (size == 0 && path[0] == 'p' && isdigit((unsigned char)path[1])) /* Such as p99.5. */
        return lp_limits_set(&job->limits, path, value, err);
    if (size == 0) /* A job of lp_plan_saved_limits() has no node, and only some of its parts. */
        return !job->node ? 0 : refuse_part(job, path, value, err);
    int rc = 0;
    for (uint32_t i = 0; rc == 0 && i < job->limits.part_count; i++)
        if (strlen(parts[i].name) == size && strncmp(parts[i].name, path, size) == 0)
            rc = set_limits(job, &parts[i], path[size] ? path + size + 1 : NULL, value, err);
    return rc;
}

/* The entries of `limits` are read in this order, so that the narrower wins wherever it stands. */
enum reach {
    EVERY_JOB,
    ONE_JOB,
    ONE_PART
};

static bool names_a_limit(const char *path, const struct lp_node *value)
{
    return value->kind != LP_NODE_MAP && (!strchr(path, '.') || strncmp(path, "p99.9", 5) == 0);
}

/* `path` is what follows "JOB.", or NULL for "JOB: {...}". */
static int read_job_limit(struct lp_job *job, const char *path, const struct lp_node *value,
                          enum reach reach, struct lp_error *err)
{
    if (path && names_a_limit(path, value))
        return reach == ONE_JOB ? set_limit(job, NULL, path, value, err) : 0;
    if (path)
        return reach == ONE_PART ? set_part_limits(job, path, value, err) : 0;
    int rc = 0;
    for (size_t i = 0; rc == 0 && i < value->count; i++)
        rc = read_job_limit(job, value->items[i]->key, value->items[i], reach, err);
    return rc;
}

/* It is enough that one job can break it. */
static int set_limit_of_all(struct lp_plan *plan, const struct lp_node *entry, struct lp_error *err)
{
    const char *why = NULL;
    for (size_t i = 0; i < plan->job_count; i++) {
        int rc = lp_limits_set(&plan->jobs[i].limits, entry->key, entry, err);
        if (rc < 0)
            return rc;
        if (i == 0 || why)
            why = why_unchecked(&plan->jobs[i], NULL, entry->key, entry);
    }
    return why ? refuse_unchecked(entry->key, entry, why, err) : 0;
}

static int read_limit(struct lp_plan *plan, const struct lp_node *entry, enum reach reach,
                      struct lp_error *err)
{
    if (names_a_limit(entry->key, entry))
        return reach == EVERY_JOB ? set_limit_of_all(plan, entry, err) : 0;
    size_t index = 0;
    const char *rest = NULL;
    int rc = lp_plan_path_job(plan->document, entry->key, &index, &rest, err);
    if (rc < 0)
        return lp_error_wrap(err, rc, "%s: limits", entry->key_location);
    return read_job_limit(&plan->jobs[index], rest, entry, reach, err);
}

static void add_parts(struct lp_job *job)
{
    for (uint32_t i = 0; i < job->op_count; i++)
        lp_limits_add_part(&job->limits, LP_LIMIT_OP, job->ops[i].name);
    for (uint32_t i = 0; i < job->request_count; i++)
        lp_limits_add_part(&job->limits, LP_LIMIT_REQUEST, job->requests[i].name);
    for (uint32_t i = 0; i < job->phase_count; i++)
        lp_limits_add_part(&job->limits, LP_LIMIT_PHASE, job->phases[i].name);
    if (job->is_session)
        lp_limits_add_part(&job->limits, LP_LIMIT_SESSION, "session");
}

static int read_limits(struct lp_plan *plan, struct lp_error *err)
{
    LP_AUTO(lp_node_freep) struct lp_node *none = lp_node_new(LP_NODE_MAP, "limits");
    struct lp_limits defaults = {0};
    lp_keys_set_defaults(lp_limit_keys, LP_SCOPE_ALL, &defaults);
    for (size_t i = 0; i < plan->job_count; i++) {
        plan->jobs[i].limits = defaults;
        plan->jobs[i].limits.ops = plan->jobs[i].ops;
        plan->jobs[i].limits.op_count = plan->jobs[i].op_count;
    }
    const struct lp_node *map = plan->limits ? plan->limits : none;
    if (map->kind != LP_NODE_MAP)
        return lp_node_invalid(map, err, "limits: expected a map such as {p99: 20ms}, not %s",
                               lp_node_describe(map));
    int rc = 0;
    for (enum reach reach = EVERY_JOB; reach <= ONE_PART; reach++) {
        for (size_t i = 0; reach == ONE_PART && i < plan->job_count; i++)
            add_parts(&plan->jobs[i]);
        for (size_t i = 0; rc == 0 && i < map->count; i++)
            rc = read_limit(plan, map->items[i], reach, err);
    }
    return rc;
}

bool lp_plan_saved_limits(const struct lp_node *document, const char *job,
                          enum lp_limit_scope scope, const char *part, struct lp_limits *out_job,
                          struct lp_limits *out_part)
{
    const struct lp_node *list = lp_node_get(document, "jobs");
    if (!list || list->count > LP_JOBS_MAX)
        return false;
    LP_AUTO(lp_freep) struct lp_job *jobs = lp_alloc_array(list->count, sizeof *jobs);
    struct lp_op op = {.name = part};
    struct lp_named_request request = {.name = part};
    for (size_t i = 0; i < list->count; i++)
        jobs[i] = (struct lp_job){.ops = &op,
                                  .op_count = scope == LP_LIMIT_OP,
                                  .requests = &request,
                                  .request_count = scope != LP_LIMIT_OP};
    struct lp_plan plan = {.document = (struct lp_node *)document,
                           .limits = lp_node_get(document, "limits"),
                           .jobs = jobs,
                           .job_count = list->count};
    struct lp_error ignored;
    const bool is_valid = read_limits(&plan, &ignored) == 0;
    bool found = false;
    for (size_t i = 0; i < list->count; i++) {
        const char *name = lp_node_text(list->items[i], "name");
        if (is_valid && name && strcmp(name, job) == 0) {
            *out_job = jobs[i].limits;
            *out_part = jobs[i].limits.parts->limits;
            out_job->parts = NULL;
            out_job->ops = out_part->ops = NULL;
            out_job->part_count = out_job->op_count = out_part->op_count = 0;
            found = true;
        }
        free(jobs[i].limits.parts);
    }
    return found;
}

int lp_plan_read(const struct lp_node *document, uint32_t usable_cpus, struct lp_plan *out,
                 struct lp_error *err)
{
    return lp_plan_take(lp_node_copy(document), usable_cpus, out, err);
}

int lp_plan_take(struct lp_node *document, uint32_t usable_cpus, struct lp_plan *out,
                 struct lp_error *err)
{
    LP_AUTO(lp_plan_done)
    struct lp_plan plan = {
        .document = document,
        .shards = LP_MIN(usable_cpus, LP_SHARDS_MAX),
    };
    int rc = lp_keys_read(lp_plan_keys, LP_SCOPE_ALL, "a plan", plan.document, &plan, err);
    if (rc == 0 && plan.part > plan.parts)
        return lp_node_invalid(lp_plan_location(&plan, "part"), err,
                               "part: expected at most parts, which is %u", plan.parts);
    if (rc == 0 && plan.cpuset)
        rc = read_cpuset(&plan, err);
    if (rc == 0)
        rc = read_jobs(&plan, err);
    if (rc == 0)
        rc = lp_plan_order_jobs(&plan, err);
    if (rc == 0)
        rc = lp_classes_read(&plan, err);
    if (rc == 0)
        rc = read_limits(&plan, err);
    if (rc == 0 && plan.probe_list)
        rc = lp_probes_read(plan.probe_list, &plan.probes, &plan.probe_count, err);
    if (rc == 0 && plan.fleet_map)
        rc = lp_fleet_read(plan.fleet_map, &plan.fleet, err);
    if (rc < 0)
        return rc;
    *out = LP_MOVE(plan);
    return 0;
}

static void mark_text_of_each(const struct lp_key *keys, const struct lp_node *list)
{
    for (size_t i = 0; list && i < list->count; i++)
        lp_keys_mark_text(keys, list->items[i]);
}

struct lp_node *lp_plan_write(const struct lp_plan *plan)
{
    struct lp_node *map = lp_keys_write(lp_plan_keys, LP_SCOPE_ALL, plan);
    for (const struct lp_key *key = lp_plan_keys; key->name; key++)
        if (key->traits & LP_KEY_QUIET && !lp_node_get(plan->document, key->name))
            lp_node_remove(map, key->name);
    struct lp_node *jobs = lp_node_put(map, "jobs", lp_node_new(LP_NODE_LIST, map->location));
    for (size_t i = 0; i < plan->job_count; i++) {
        lp_node_append(jobs, lp_job_write(&plan->jobs[i]));
        mark_text_of_each(lp_phase_keys, lp_node_get(jobs->items[i], "phases"));
        /* Written out, the default would cut the recording short. */
        if (plan->jobs[i].is_timed && !lp_node_get(plan->document, "duration"))
            lp_node_remove(map, "duration");
    }
    mark_text_of_each(lp_probe_keys, lp_node_get(map, "probes"));
    mark_text_of_each(lp_class_keys, lp_node_get(map, "sched_groups"));

    if (plan->fleet_map)
        lp_node_put(map, "fleet", lp_fleet_write(&plan->fleet));
    if (plan->fleet_map && !lp_node_get(plan->document, "shards")) /* Each agent counts its own. */
        lp_node_remove(map, "shards");

    struct lp_node *limits = lp_node_get(map, "limits");
    if (!limits)
        limits = lp_node_put(map, "limits", lp_node_new(LP_NODE_MAP, map->location));
    for (const struct lp_key *key = lp_limit_keys; key->name; key++)
        if (key->default_value && strcmp(key->default_value, "100%") != 0 && /* That is no limit. */
            !lp_node_get(limits, key->name))
            lp_node_put(limits, key->name, lp_node_scalar(key->default_value, map->location));
    lp_secrets_hide_all(map);
    return map;
}
