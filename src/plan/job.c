#include "plan/job.h"

#include <assert.h>
#include <math.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"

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

enum {
    KEYS_MAX = 256
};

#define FIELD(member) LP_FIELD(struct lp_job, member)
#define SHARD LP_KEY_SHARD_INFO
#define QUIET LP_KEY_QUIET

/* The scopes of the common keys, which join_kinds() turns into sets of types. */
enum {
    USES_STORAGE = 1 << 0,
    MOVES_DATA = 1 << 1,
    HOLDS_CPU = 1 << 2,
    SCHEDULED = USES_STORAGE | HOLDS_CPU,
};

static const char *const arrivals[] = {"even", "poisson", NULL};
static const char *const pauses[] = {"uniform", "poisson", NULL};
static const char *const sleep_types[] = {"steady", "lowres", "busyloop", NULL};

/* clang-format off */
static const struct lp_key common_keys[] = {
    {"name", FIELD(name), .required = true, .traits = LP_KEY_FIXED | LP_KEY_NO_FLAG,
     .help = "What results, steps and limits call the job."},
    {"type", FIELD(type), .choices = lp_job_type_names, .required = true,
     .help = "What each request does."},
    {"shards", FIELD(shards), .absent = "all", .traits = LP_KEY_NO_FLAG,
     .help = "The shards that run the job: all, or a list of numbers from 0."},
    {"shard_info", FIELD(shard_info), .traits = LP_KEY_FIXED | LP_KEY_NO_FLAG,
     .help = "A map of the job's keys in which a count is per shard, not the job's total."},
    {"parallelism", FIELD(parallelism), .max = "1M", .traits = SHARD,
     .absent = "1; with a rate, enough to keep it",
     .help = "Requests out at once: the queue depth, or the connections. 0 leaves the job idle."},
    {"rate", FIELD(rate), .unit = LP_UNIT_RATE, .max = "100M",
     .traits = SHARD, .absent = "closed loop",
     .help = "Requests a second, due on a schedule however slow the answers are. 0 leaves a disk job idle."},
    {"rps", FIELD(rps), .unit = LP_UNIT_RATE, .min = "0.001", .max = "100M", .traits = SHARD,
     .help = "In place of rate: batches a second for each of the parallelism loops."},
    {"phases", FIELD(phase_list), .traits = LP_KEY_FIXED | LP_KEY_NO_FLAG,
     .help = "In place of rate and duration: a list of ramps and plateaus, run with no pause."},
    {"batch", FIELD(batch), .default_value = "1", .min = "1", .max = "4096", .traits = SHARD | QUIET,
     .help = "Requests that fall due together, at a rate or with rps."},
    {"arrivals", FIELD(arrivals), .choices = arrivals, .default_value = "even",
     .help = "The gaps between requests at a rate: equal, or exponential."},
    {"tick", FIELD(tick_ns), .unit = LP_UNIT_DURATION, .min = "10us", .max = "100ms",
     .absent = "none", .traits = QUIET,
     .help = "Wakes only this often to send what is due: less CPU, but the wait is in the latency."},
    {"timeout", FIELD(timeout_ns), .unit = LP_UNIT_DURATION, .min = "1ms", .max = "24h",
     .absent = "5s; 30s for a disk",
     .help = "How long a request waits for its turn, and then for its answer."},
    {"limit", FIELD(limit), .min = "1", .max = "1000000G", .traits = SHARD,
     .help = "The job ends after exactly this many measured requests."},
    {"limit_bytes", FIELD(limit_bytes), .unit = LP_UNIT_BYTES, .scope = MOVES_DATA, .min = "512",
     .max = "8PiB", .traits = SHARD, .help = "The job ends once it has asked for this much."},
    {"duration", FIELD(duration_ns), .unit = LP_UNIT_DURATION, .min = "1ms", .max = "8760h",
     .absent = "the plan's", .traits = LP_KEY_NO_FLAG | QUIET, .help = "The job's own window."},
    {"after", FIELD(after), .holds_text = true, .traits = LP_KEY_FIXED | LP_KEY_NO_FLAG,
     .help = "A job, or a list of jobs, that must end before this one starts."},
    {"start_after", FIELD(start_after_ns), .unit = LP_UNIT_DURATION, .max = "8760h",
     .absent = "0s", .traits = LP_KEY_NO_FLAG | QUIET,
     .help = "A delay before the job, from the start of the window or the end of those in after."},
    {"think_time", FIELD(think_ns), .unit = LP_UNIT_DURATION, .max = "1h", .traits = SHARD,
     .help = "In a closed loop, the pause between an answer and the slot's next request."},
    {"think_after", FIELD(think_after_ns), .unit = LP_UNIT_DURATION, .max = "24h", .traits = SHARD,
     .help = "Makes bursts: this long with no pause, then one think_time of pausing."},
    {"options.pause_distribution", FIELD(pause_distribution), .choices = pauses,
     .default_value = "uniform", .traits = QUIET | LP_KEY_NO_FLAG,
     .help = "io_tester's name for arrivals."},
    {"options.sleep_type", FIELD(sleep_type), .choices = sleep_types, .default_value = "steady",
     .traits = QUIET,
     .help = "The wait for a due time: a precise timer, one that ticks each task quota, or a spin."},
    {"shares", FIELD(shares), .scope = SCHEDULED, .min = "1", .max = "1M",
     .traits = SHARD | LP_KEY_NO_FLAG, .absent = "10, and no scheduling unless some job has shares",
     .help = "The job's weight in dividing the disk, or the CPU."},
    {"class", FIELD(class_name), .scope = SCHEDULED, .traits = SHARD | LP_KEY_NO_FLAG,
     .help = "In place of shares: a job, or one of sched_groups, whose part it joins."},
    {"bandwidth", FIELD(bandwidth), .unit = LP_UNIT_BYTES, .scope = MOVES_DATA, .min = "512",
     .traits = SHARD, .help = "A cap in bytes a second on the job's class, over all shards."},
    {"storage", FIELD(storage), .scope = USES_STORAGE, .absent = "the plan's",
     .traits = LP_KEY_NO_FLAG, .help = "The job's own storage."},
    {0},
};
/* clang-format on */

const char *lp_job_type_names[LP_JOB_TYPES_MAX + 1];
struct lp_key lp_job_keys[KEYS_MAX + 1];
static uint32_t kind_of_type[LP_JOB_TYPES_MAX];

static uint32_t types_in(uint32_t scope)
{
    uint32_t types = 0;
    for (const struct lp_job_kind *const *kind = lp_job_kinds; *kind; kind++)
        types |= (scope & USES_STORAGE ? (*kind)->storage_types : 0) |
                 (scope & MOVES_DATA ? (*kind)->data_types : 0) |
                 (scope & HOLDS_CPU ? (*kind)->cpu_types : 0);
    return types;
}

/* A constructor, because the constant tables of commands and of help point at the result. */
__attribute__((constructor)) static void join_kinds(void)
{
    size_t key_count = 0;
    for (const struct lp_key *key = common_keys; key->name; key++) {
        uint32_t types = types_in(key->scope);
        if (key->scope != 0 && types == 0) /* A scope of 0 would mean every type. */
            continue;
        lp_job_keys[key_count] = *key;
        lp_job_keys[key_count++].scope = types;
    }
    uint32_t type = 0;
    for (uint32_t i = 0; lp_job_kinds[i]; i++) {
        const struct lp_job_kind *kind = lp_job_kinds[i];
        assert(kind->first_type == type);
        for (const char *const *name = kind->types; *name; name++) {
            assert(type < LP_JOB_TYPES_MAX);
            kind_of_type[type] = i;
            lp_job_type_names[type++] = *name;
        }
        for (const struct lp_key *key = kind->keys; key->name; key++) {
            assert(key_count < KEYS_MAX && key->scope != 0);
            lp_job_keys[key_count] = *key;
            lp_job_keys[key_count++].offset += offsetof(struct lp_job, own);
        }
    }
}

void lp_job_add_op(struct lp_job *job, const struct lp_op *op)
{
    *LP_APPEND(job->ops, job->op_count) = *op;
}

void lp_job_add_request(struct lp_job *job, const struct lp_named_request *request)
{
    *LP_APPEND(job->requests, job->request_count) = *request;
}

const char *lp_job_keep(struct lp_job *job, char *text)
{
    return *LP_APPEND(job->kept, job->kept_count) = text;
}

double lp_job_op_rate(const struct lp_job *job, uint32_t op)
{
    if (job->total_rate == 0 || job->ops[op].is_follow_up)
        return NAN;
    double rate = job->phases
                      ? job->phases[job->phase_count - 1].due_by_end / lp_seconds(job->duration_ns)
                      : job->total_rate;
    return rate * job->ops[op].share * (job->is_session ? job->request_count : 1);
}

uint64_t lp_job_session_pause_ns(const struct lp_job *job)
{
    double sum_ns = 0;
    for (uint32_t i = 0; job->is_session && i < job->request_count; i++)
        sum_ns += lp_distribution_mean(&job->requests[i].think_ns);
    return (uint64_t)sum_ns;
}

uint64_t lp_job_largest_request(const struct lp_job *job)
{
    uint64_t largest = 0;
    for (uint32_t op = 0; job->resource == LP_RESOURCE_DISK && op < job->op_count; op++)
        largest = LP_MAX(largest, job->ops[op].amounts.highest);
    return largest;
}

void lp_job_done(struct lp_job *job)
{
    free(job->ops);
    free(job->shard_ids);
    free(job->requests);
    free(job->phases);
    free(job->predecessors);
    free(job->limits.parts);
    lp_free_texts(job->kept, job->kept_count);
    *job = (struct lp_job){0};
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
            rc = lp_keys_unknown_entry(lp_job_keys, 1U << job->type, entry->key, entry, err);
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

/* The most slots that a job in an open loop gets, if it names no parallelism. */
static uint64_t automatic_slots(const struct lp_job *job)
{
    double allowed =
        (double)LP_MIN(AUTO_BUFFER_BYTES / LP_MAX(lp_job_largest_request(job), 1), AUTO_SLOTS_MAX);
    if (job->is_timed)
        return (uint64_t)allowed;
    double busy_s = lp_seconds(job->timeout_ns) * (job->is_session ? job->request_count : 1);
    /* More than rate x timeout can never be out at once, bursts apart. */
    double most = LP_MAX(ceil(job->total_rate * busy_s) + 1, 8);
    /* A user who pauses holds a slot too. Random pauses and arrivals need room above the mean. */
    double pausing = job->total_rate * lp_seconds(lp_job_session_pause_ns(job));
    return (uint64_t)fmin(fmin(most, allowed) + ceil(pausing + 6 * sqrt(pausing)), SLOTS_MAX);
}

static int count_slots(struct lp_job *job, struct lp_error *err)
{
    job->listed_shards = job->shard_count;
    bool given = lp_job_given(job, "parallelism");
    uint64_t loops = given ? lp_job_total(job, "parallelism", job->parallelism) : 1;
    uint64_t first_loops = loops;
    job->total_rate = job->rps > 0 ? job->rps * (double)loops * job->batch
                                   : job->rate * (double)lp_job_total(job, "rate", 1);
    for (uint32_t i = 0; i < job->phase_count; i++)
        job->total_rate = fmax(job->total_rate, fmax(job->phases[i].from, job->phases[i].to));
    if ((job->rate > 0 || job->phases || job->is_timed) && !given) {
        loops = LP_MAX(automatic_slots(job) / job->batch, 1);
        first_loops = LP_MIN(loops, LP_MAX(AUTO_FIRST_SLOTS, job->shard_count));
    }
    if (job->rate == 0 && lp_job_given(job, "rate"))
        loops = first_loops = 0;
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
    bool paced = lp_job_given(job, "rate") || job->rps > 0 || job->phases;
    const struct {
        const char *key;
        bool wrong;
        const char *why;
    } rules[] = {
        {"rate",
         lp_job_given(job, "rate") && job->rate < 0.001 && (job->rate > 0 || !job->uses_storage),
         "it is below the minimum, 0.001/s"},
        {"rps", lp_job_given(job, "rate") && job->rps > 0,
         "the job has a rate too; give one or the other"},
        {"rate", job->phases && lp_job_given(job, "rate"), "the job's phases give its rate"},
        {"rps", job->phases && job->rps > 0, "the job's phases give its rate"},
        {"duration", job->phases && job->duration_ns > 0, "the job's phases give its duration"},
        {"arrivals", !paced && job->arrivals != LP_ARRIVALS_EVEN,
         "a closed loop has no schedule; give the job a rate"},
        {"batch", !paced && job->batch > 1, "a closed loop has no batches; give the job a rate"},
        {"tick", job->tick_ns > 0 && job->sleep_type != LP_SLEEP_STEADY,
         "the job has a sleep_type too; give one or the other"},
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
    job->kind_index = kind_of_type[job->type];
    const struct lp_job_kind *kind = lp_job_kinds[job->kind_index];
    job->uses_storage = lp_job_is(job, kind->storage_types);
    job->resource = lp_job_is(job, kind->data_types)  ? LP_RESOURCE_DISK
                    : lp_job_is(job, kind->cpu_types) ? LP_RESOURCE_CPU
                                                      : LP_RESOURCE_NONE;
    if (job->timeout_ns == 0)
        job->timeout_ns = kind->default_timeout_ns;
    if (job->pause_distribution == LP_ARRIVALS_POISSON)
        job->arrivals = LP_ARRIVALS_POISSON;
    int rc = 0;
    if (job->phase_list)
        rc = lp_phases_read(job->phase_list, &job->phases, &job->phase_count, err);
    if (rc == 0)
        rc = check_pacing(job, err);
    for (uint32_t i = 0; i < job->phase_count; i++)
        job->duration_ns = job->phases[i].start_ns + job->phases[i].duration_ns;
    if (rc == 0)
        rc = kind->finish(job, err);
    return rc < 0 ? rc : count_slots(job, err);
}

/* Checking a plan reads every job at every step, and most of a job is its type's defaults. */
static struct type_defaults {
    struct lp_job job;
    char scope_name[64];
} type_defaults[LP_JOB_TYPES_MAX];

static void find_type_defaults(void)
{
    for (uint32_t type = 0; lp_job_type_names[type]; type++) {
        struct type_defaults *defaults = &type_defaults[type];
        lp_keys_set_defaults(lp_job_keys, 1U << type, &defaults->job);
        defaults->job.type = type;
        snprintf(defaults->scope_name, sizeof defaults->scope_name, "a job of type %s",
                 lp_job_type_names[type]);
    }
}

int lp_job_read(const struct lp_node *node, uint32_t plan_shards, const struct lp_node *data,
                struct lp_job *job, struct lp_error *err)
{
    *job = (struct lp_job){.node = node, .data = data};
    /* The type says which other keys apply, so it is read first. */
    const struct lp_node *type = lp_node_get(node, "type");
    int rc = type ? lp_key_read(lp_keys_find(lp_job_keys, "type"), type, job, err)
                  : lp_keys_read(lp_job_keys, LP_SCOPE_ALL, "a job", node, job, err);
    if (rc < 0)
        return rc;

    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, find_type_defaults);
    const char *scope_name = type_defaults[job->type].scope_name;
    *job = type_defaults[job->type].job;
    job->node = node;
    job->data = data;
    rc = lp_keys_read_given(lp_job_keys, 1U << job->type, scope_name, node, job, err);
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
    if (job->rate == 0 && !job->phases && !job->is_timed && !lp_job_given(job, "parallelism"))
        shown.parallelism = 1;
    struct lp_node *map = lp_keys_write(lp_job_keys, 1U << job->type, &shown);
    if (job->slots == 0)
        lp_node_put(map, "parallelism", lp_node_scalar("0", map->location));
    for (const struct lp_key *key = lp_job_keys; key->name; key++)
        if (key->traits & LP_KEY_QUIET && !lp_job_given(job, key->name))
            lp_node_remove_path(map, key->name);
    if (lp_job_kinds[job->kind_index]->trim)
        lp_job_kinds[job->kind_index]->trim(job, map);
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
