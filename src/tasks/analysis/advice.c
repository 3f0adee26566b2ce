#include "tasks/analysis/advice.h"

#include <math.h>
#include <stdlib.h>

#include "report/words.h"
#include "tasks/analysis/replay.h"
#include "tasks/view/labels.h"

/* Beyond this many tasks, versions are sampled to about as many. */
#define MOST_TASKS 30000
/* Where even the sample is this large, fewer things are tried. */
#define HUGE_TASKS 200000
#define MOST_LISTED 10
/* Of the mean turnaround. */
#define LEAST_SAVING 0.01
#define LEAST_OF_BEST 0.05
/* A part stands for its whole (a leg for its matrix, a step for its job) if it saves this much of
 * what the whole does. */
#define MAIN_PART 0.5
#define ANY LP_NO_NAME

#define TIME(seconds) lp_task_duration_label(seconds).text

/* Something to try. A `job` is a name, or else the stem that a matrix's or shards' names share. */
struct candidate {
    enum lp_advice_kind kind;
    uint32_t job, step;
    uint32_t other; /* The pool; the limit's name; the stem that `job` waits for. */
    bool is_stem;
    bool halved; /* `saves_s` is of making it twice as fast. */
    double saves_s;
};

struct adviser {
    struct lp_replay replay;
    const struct lp_task_set *set;
    const uint8_t *marks;
    struct lp_interner names, stems;
    uint32_t *name_of; /* For each item; ANY for a junction. */
    uint32_t *stem_of; /* For each name. */
    double *before_s; /* For each version: its unchanged turnaround, or NAN if it does not count. */
    double mean_s, counted;
    size_t tries; /* Of each kind. */
    struct candidate *kept;
    size_t kept_count;
};

static void adviser_done(struct adviser *adviser)
{
    lp_replay_done(&adviser->replay);
    lp_interner_done(&adviser->names);
    lp_interner_done(&adviser->stems);
    free(adviser->name_of);
    free(adviser->stem_of);
    free(adviser->before_s);
    free(adviser->kept);
}

/* Versions evenly spread over the input, in a new array; NULL for all. */
static bool *sample_versions(const struct lp_task_waits *waits, uint64_t used)
{
    if (waits->set->count <= MOST_TASKS || waits->set->versions.count == 1)
        return NULL;
    const uint64_t stride = (used + MOST_TASKS - 1) / MOST_TASKS;
    bool *chosen = lp_alloc_array(waits->set->versions.count, sizeof *chosen);
    for (uint32_t i = 0, seen = 0; i < waits->set->versions.count; i++)
        chosen[i] = waits->selected_versions[i] && seen++ % stride == 0;
    return chosen;
}

static void name_items(struct adviser *adviser)
{
    const struct lp_replay *replay = &adviser->replay;
    LP_AUTO(lp_buffer_done) struct lp_buffer text = {0};
    LP_AUTO(lp_buffer_done) struct lp_buffer stem = {0};
    adviser->name_of = lp_alloc_array(replay->count, sizeof *adviser->name_of);
    adviser->stem_of = lp_alloc_array(replay->count, sizeof *adviser->stem_of);
    for (uint32_t i = 0; i < replay->count; i++) {
        adviser->name_of[i] = ANY;
        if (replay->items[i].junction)
            continue;
        const struct lp_slice name =
            lp_task_set_name(adviser->set, lp_replay_task(replay, i), &text);
        const uint32_t known = adviser->names.count;
        adviser->name_of[i] = lp_interner_add(&adviser->names, name);
        if (adviser->name_of[i] == known)
            adviser->stem_of[known] = lp_interner_add(&adviser->stems, lp_task_stem(name, &stem));
    }
}

/* A version counts if it is whole and the unchanged replay reproduces it. */
static void replay_unchanged(struct adviser *adviser)
{
    struct lp_replay *replay = &adviser->replay;
    lp_replay_run(replay, &(struct lp_replay_change){0});
    adviser->before_s = lp_alloc_array(replay->version_count, sizeof *adviser->before_s);
    for (uint32_t i = 0; i < replay->version_count; i++) {
        const struct lp_replay_version *version = &replay->versions[i];
        const double replayed_s = replay->turnarounds_s[i];
        adviser->before_s[i] = NAN;
        if (!replay->waits->selected_versions[version->number] ||
            replay->waits->graph.cycles[version->number].nodes ||
            lp_task_set_is_partial(adviser->set, version->number) ||
            fabs(replayed_s - version->recorded_s) > LP_REPLAY_TOLERANCE * version->recorded_s)
            continue;
        adviser->before_s[i] = replayed_s;
        adviser->mean_s += (replayed_s - adviser->mean_s) / ++adviser->counted;
    }
}

static bool is_of(const struct adviser *adviser, uint32_t number, uint32_t job, bool is_stem)
{
    const uint32_t name = adviser->name_of[number];
    return name != ANY && (job == ANY || job == (is_stem ? adviser->stem_of[name] : name));
}

/* The part of the item's run that the step or the job is. */
static int64_t part_ns(const struct adviser *adviser, uint32_t number, const struct candidate *of)
{
    const struct lp_replay_item *item = &adviser->replay.items[number];
    if (!is_of(adviser, number, of->job, of->is_stem))
        return 0;
    if (of->kind != LP_ADVICE_STEP)
        return lp_replay_run_ns(item);
    return lp_task_set_step_ns(adviser->set, item->node, of->step);
}

/* The mean turnaround that is saved without it; or, if not `wholly`, with a step or a job twice as
 * fast or a pool twice as large. */
static double saving_of(struct adviser *adviser, const struct candidate *candidate, bool wholly)
{
    struct lp_replay *replay = &adviser->replay;
    const struct lp_task_set *set = adviser->set;
    LP_AUTO(lp_freep) int64_t *runs_ns = NULL;
    LP_AUTO(lp_freep) uint32_t *hosts = lp_alloc_array(set->pools.count, sizeof *hosts);
    LP_AUTO(lp_freep) bool *no_waits = lp_alloc_array(set->pools.count, sizeof *no_waits);
    LP_AUTO(lp_freep) bool *lifted = lp_alloc_array(set->limit_keys.count, sizeof *lifted);
    LP_AUTO(lp_freep) bool *early = NULL;
    LP_AUTO(lp_freep) bool *passed = NULL;
    switch (candidate->kind) {
    case LP_ADVICE_STEP:
    case LP_ADVICE_JOB:
        runs_ns = lp_replay_runs(replay);
        for (uint32_t i = 0; i < replay->count; i++)
            runs_ns[i] -= part_ns(adviser, i, candidate) / (wholly ? 1 : 2);
        break;
    case LP_ADVICE_POOL:
        hosts[candidate->other] =
            wholly ? LP_REPLAY_ANY_HOSTS : 2 * replay->pools[candidate->other].hosts;
        no_waits[candidate->other] = !replay->pools[candidate->other].full;
        break;
    case LP_ADVICE_LIMIT:
        for (uint32_t i = 0; i < set->limit_keys.count; i++)
            lifted[i] = set->limits[i].name == candidate->other;
        break;
    case LP_ADVICE_EDGE:
        early = lp_alloc(replay->count);
        passed = lp_alloc(replay->count);
        for (uint32_t i = 0; i < replay->count; i++) {
            early[i] = is_of(adviser, i, candidate->job, true);
            passed[i] = is_of(adviser, i, candidate->other, true);
        }
        break;
    }
    lp_replay_run(replay,
                  &(struct lp_replay_change){runs_ns, hosts, no_waits, lifted, early, passed});
    double sum_s = 0;
    for (uint32_t i = 0; i < replay->version_count; i++)
        if (!isnan(adviser->before_s[i]))
            sum_s += adviser->before_s[i] - replay->turnarounds_s[i];
    return round(sum_s / adviser->counted * 1e6) / 1e6;
}

/* Whether all the runs of a step or a job come to a tenth of the least saving that is listed. They
 * could save that only by changing the order of a queue by chance, which is no advice. */
static bool is_negligible(const struct adviser *adviser, const struct candidate *candidate)
{
    if (candidate->kind != LP_ADVICE_STEP && candidate->kind != LP_ADVICE_JOB)
        return false;
    double sum_s = 0;
    for (uint32_t i = 0; i < adviser->replay.count; i++)
        sum_s += lp_task_seconds(part_ns(adviser, i, candidate));
    return sum_s < LEAST_SAVING / 10 * adviser->mean_s;
}

static struct candidate tried(struct adviser *adviser, struct candidate candidate)
{
    candidate.saves_s =
        is_negligible(adviser, &candidate) ? 0 : saving_of(adviser, &candidate, true);
    return candidate;
}

static void keep(struct adviser *adviser, struct candidate candidate)
{
    if (candidate.saves_s > LEAST_SAVING * adviser->mean_s)
        *LP_APPEND(adviser->kept, adviser->kept_count) = candidate;
}

/* Choosing what to try: by how much of it lies on the chains that ended versions. */

/* Takes the heaviest out of the weights; ANY once none is left. */
static uint32_t take_heaviest(double *weights, uint32_t count)
{
    uint32_t best = ANY;
    for (uint32_t i = 0; i < count; i++)
        if (weights[i] > (best == ANY ? 0 : weights[best]))
            best = i;
    if (best != ANY)
        weights[best] = 0;
    return best;
}

static bool is_chained(const struct adviser *adviser, const struct lp_replay_item *item)
{
    return !item->junction && !isnan(adviser->before_s[item->version]) &&
           adviser->marks[item->node] & (item->untimed ? LP_MARK_CRITICAL : LP_MARK_CHAINED);
}

/* How much of the item's run time is likely to count. Off the chain, it still fills a queue. */
static double share_of(const struct adviser *adviser, const struct lp_replay_item *item)
{
    const struct lp_replay *replay = &adviser->replay;
    const struct lp_replay_pool *pool = &replay->pools[item->pool];
    if (is_chained(adviser, item))
        return 1;
    if (item->limit != LP_NO_NAME && replay->limit_sizes[item->limit] > 0)
        return 1.0 / replay->limit_sizes[item->limit];
    return pool->full ? (double)item->slots / pool->hosts : 0;
}

/* For each step's name, in a new array. */
static double *weigh_steps(const struct adviser *adviser, uint32_t job, bool is_stem)
{
    const struct lp_task_set *set = adviser->set;
    double *weights = lp_alloc_array(set->step_names.count, sizeof *weights);
    for (uint32_t i = 0; set->step_count > 0 && i < adviser->replay.count; i++) {
        const struct lp_replay_item *item = &adviser->replay.items[i];
        if (!is_of(adviser, i, job, is_stem))
            continue;
        const struct lp_task_detail detail = lp_task_set_detail(set, item->node);
        for (uint32_t j = detail.first_step; j < detail.first_step + detail.step_count; j++)
            weights[set->steps[j].name] += share_of(adviser, item) * (double)set->steps[j].run_ns;
    }
    return weights;
}

/* Keeps its two heaviest steps, and the job itself unless one of those stands for it. */
static void keep_job(struct adviser *adviser, struct candidate job)
{
    if (job.saves_s <= LEAST_SAVING * adviser->mean_s)
        return;
    LP_AUTO(lp_freep) double *weights = weigh_steps(adviser, job.job, job.is_stem);
    double most_s = 0;
    for (int i = 0; i < 2; i++) {
        struct candidate step = job;
        step.kind = LP_ADVICE_STEP;
        step.step = take_heaviest(weights, adviser->set->step_names.count);
        if (step.step == ANY)
            break;
        step = tried(adviser, step);
        most_s = fmax(most_s, step.saves_s);
        keep(adviser, step);
    }
    if (most_s < MAIN_PART * job.saves_s)
        keep(adviser, job);
}

/* Whether several names have the stem, and none of them waits for another: they are one job. */
static bool is_matrix(const struct adviser *adviser, uint32_t stem)
{
    uint32_t first = ANY;
    bool several = false;
    for (uint32_t i = 0; i < adviser->replay.count; i++) {
        if (!is_of(adviser, i, stem, true))
            continue;
        const uint32_t blocker = adviser->replay.items[i].blocker;
        if (blocker != LP_NO_TASK && is_of(adviser, blocker, stem, true) &&
            adviser->name_of[blocker] != adviser->name_of[i])
            return false;
        first = first == ANY ? adviser->name_of[i] : first;
        several |= adviser->name_of[i] != first;
    }
    return several;
}

static void try_jobs(struct adviser *adviser)
{
    LP_AUTO(lp_freep) double *weights = lp_alloc_array(adviser->names.count, sizeof *weights);
    for (uint32_t i = 0; i < adviser->replay.count; i++) {
        const struct lp_replay_item *item = &adviser->replay.items[i];
        if (!item->junction)
            weights[adviser->name_of[i]] +=
                share_of(adviser, item) * (double)lp_replay_run_ns(item);
    }
    for (size_t i = 0; i < 2 * adviser->tries; i++) {
        const uint32_t name = take_heaviest(weights, adviser->names.count);
        if (name == ANY)
            break;
        const uint32_t stem = adviser->stem_of[name];
        struct candidate job = tried(adviser, (struct candidate){LP_ADVICE_JOB, .job = name});
        if (is_matrix(adviser, stem)) {
            const struct candidate all =
                tried(adviser, (struct candidate){LP_ADVICE_JOB, stem, .is_stem = true});
            job = job.saves_s < MAIN_PART * all.saves_s ? all : job;
            for (uint32_t j = 0; job.is_stem && j < adviser->names.count; j++)
                weights[j] = adviser->stem_of[j] == stem ? 0 : weights[j];
        }
        keep_job(adviser, job);
    }
}

/* A step that many jobs have, such as a checkout, where it saves clearly more than in any one. */
static void try_common_steps(struct adviser *adviser)
{
    LP_AUTO(lp_freep) double *weights = weigh_steps(adviser, ANY, false);
    for (size_t i = 0; i < adviser->tries; i++) {
        const uint32_t step = take_heaviest(weights, adviser->set->step_names.count);
        if (step == ANY)
            break;
        const struct candidate all =
            tried(adviser, (struct candidate){LP_ADVICE_STEP, ANY, .step = step});
        double most_s = 0;
        for (size_t j = 0; j < adviser->kept_count; j++)
            if (adviser->kept[j].kind == LP_ADVICE_STEP && adviser->kept[j].step == step)
                most_s = fmax(most_s, adviser->kept[j].saves_s);
        if (all.saves_s <= 1.25 * most_s)
            continue;
        size_t count = 0;
        for (size_t j = 0; j < adviser->kept_count; j++) {
            const struct candidate *one = &adviser->kept[j];
            if (one->kind != LP_ADVICE_STEP || one->step != step ||
                one->saves_s >= MAIN_PART * all.saves_s)
                adviser->kept[count++] = *one;
        }
        adviser->kept_count = count;
        keep(adviser, all);
    }
}

/* Taking away work that fills a queue takes the queue with it, and would always beat more hosts. So
 * what saves more than its own time on the chains is only made twice as fast. */
static void halve_queued_work(struct adviser *adviser)
{
    for (size_t i = 0; i < adviser->kept_count; i++) {
        struct candidate *work = &adviser->kept[i];
        double own_s = 0;
        for (uint32_t j = 0; j < adviser->replay.count; j++)
            if (is_chained(adviser, &adviser->replay.items[j]))
                own_s += lp_task_seconds(part_ns(adviser, j, work));
        work->halved = work->saves_s > 1.25 * own_s / adviser->counted;
        if (work->halved)
            work->saves_s = saving_of(adviser, work, false);
    }
}

static void try_heaviest(struct adviser *adviser, enum lp_advice_kind kind, double *weights,
                         uint32_t count)
{
    for (size_t i = 0; i < adviser->tries; i++) {
        const uint32_t other = take_heaviest(weights, count);
        if (other != ANY)
            keep(adviser, tried(adviser, (struct candidate){kind, ANY, .other = other}));
    }
}

static void try_waits(struct adviser *adviser)
{
    const struct lp_task_set *set = adviser->set;
    LP_AUTO(lp_freep) double *pools = lp_alloc_array(set->pools.count, sizeof *pools);
    LP_AUTO(lp_freep) double *limits = lp_alloc_array(set->labels.count, sizeof *limits);
    for (uint32_t i = 0; i < adviser->replay.count; i++) {
        const struct lp_replay_item *item = &adviser->replay.items[i];
        const int64_t limited_ns = lp_replay_limited_ns(item);
        const int64_t wait_ns = item->recorded.start_ns - item->recorded.ready_ns;
        if (limited_ns > 0)
            limits[set->limits[item->limit].name] += (double)limited_ns;
        if (!item->untimed || adviser->replay.pools[item->pool].full)
            pools[item->pool] += share_of(adviser, item) * (double)(wait_ns - limited_ns);
    }
    try_heaviest(adviser, LP_ADVICE_POOL, pools, set->pools.count);
    try_heaviest(adviser, LP_ADVICE_LIMIT, limits, set->labels.count);
}

static void try_edges(struct adviser *adviser)
{
    const struct lp_replay *replay = &adviser->replay;
    LP_AUTO(lp_interner_done) struct lp_interner pairs = {0};
    LP_AUTO(lp_freep) double *weights = lp_alloc_array(replay->count, sizeof *weights);
    for (uint32_t i = 0; i < replay->count; i++) {
        const struct lp_replay_item *item = &replay->items[i];
        if (!is_chained(adviser, item) || !item->follows)
            continue;
        const uint32_t pair[] = {adviser->stem_of[adviser->name_of[i]],
                                 adviser->stem_of[adviser->name_of[item->blocker]]};
        if (pair[0] != pair[1])
            weights[lp_interner_add(&pairs, (struct lp_slice){(const char *)pair, sizeof pair})] +=
                (double)LP_MIN(lp_replay_run_ns(item),
                               lp_replay_run_ns(&replay->items[item->blocker]));
    }
    for (size_t i = 0; i < LP_MIN(adviser->tries, 2); i++) {
        const uint32_t number = take_heaviest(weights, pairs.count);
        uint32_t pair[2];
        if (number == ANY)
            break;
        memcpy(pair, lp_interner_text(&pairs, number), sizeof pair);
        keep(adviser, tried(adviser, (struct candidate){LP_ADVICE_EDGE, pair[0], .other = pair[1],
                                                        .is_stem = true}));
    }
}

/* Putting it in words. */

/* A stem that only one name has is shown as that name. */
static const char *job_name(const struct adviser *adviser, uint32_t job, bool is_stem,
                            uint32_t *out_names)
{
    uint32_t name = job;
    *out_names = !is_stem;
    for (uint32_t i = 0; is_stem && i < adviser->names.count; i++) {
        if (adviser->stem_of[i] == job) {
            name = i;
            ++*out_names;
        }
    }
    return *out_names > 1 ? lp_interner_text(&adviser->stems, job)
                          : lp_interner_text(&adviser->names, name);
}

static double mean_part_s(const struct adviser *adviser, const struct candidate *candidate)
{
    double sum_s = 0, count = 0;
    for (uint32_t i = 0; i < adviser->replay.count; i++) {
        const int64_t ns = part_ns(adviser, i, candidate);
        sum_s += lp_task_seconds(ns);
        count += ns > 0;
    }
    return sum_s / count;
}

static void describe_run(struct adviser *adviser, const struct candidate *candidate, uint32_t names,
                         struct lp_task_advice *advice, FILE *out)
{
    fputs(candidate->halved ? "Halve " : "Speed up ", out);
    if (candidate->kind == LP_ADVICE_STEP) {
        advice->step = lp_strdup(lp_interner_text(&adviser->set->step_names, candidate->step));
        fprintf(out, "the step \"%s\" of ", advice->step);
    }
    if (!advice->task)
        fputs("every job that has it", out);
    else if (names > 1)
        fprintf(out, "the %u jobs \"%s\"", names, advice->task);
    else
        fprintf(out, "\"%s\"", advice->task);
    fprintf(out, " (%s%s)", TIME(mean_part_s(adviser, candidate)), names == 1 ? "" : " each");
    advice->half_saves_s =
        candidate->halved ? candidate->saves_s : saving_of(adviser, candidate, false);
    if (candidate->halved)
        fputs(", which also shortens a queue.", out);
    else
        fprintf(out, "; halving it saves %s.", TIME(advice->half_saves_s));
}

static void describe_pool(struct adviser *adviser, const struct candidate *candidate,
                          struct lp_task_advice *advice, FILE *out)
{
    const struct lp_replay_pool *pool = &adviser->replay.pools[candidate->other];
    const char *name = lp_interner_text(&adviser->set->pools, candidate->other);
    advice->pool = lp_strdup(lp_task_name_in(&adviser->set->pools, candidate->other));
    if (!pool->full) {
        fprintf(out, "Shorten the wait for a host%s%s.", *name ? " in " : "", name);
        return;
    }
    advice->half_saves_s = saving_of(adviser, candidate, false);
    fprintf(out, "Add %s%s%s, where tasks queued; %u instead of %u save %s.",
            pool->counts_cores ? "cores" : "hosts", *name ? " to " : " to the pool", name,
            2 * pool->hosts, pool->hosts, TIME(advice->half_saves_s));
}

static struct lp_task_advice advice_of(struct adviser *adviser, const struct candidate *candidate)
{
    struct lp_task_advice advice = {
        .kind = candidate->kind, .saves_s = candidate->saves_s, .half_saves_s = NAN};
    uint32_t names = 0;
    if (candidate->job != ANY)
        advice.task = lp_strdup(job_name(adviser, candidate->job, candidate->is_stem, &names));
    size_t size = 0;
    FILE *out = lp_memory_stream(&advice.text, &size);
    if (candidate->kind == LP_ADVICE_POOL) {
        describe_pool(adviser, candidate, &advice, out);
    } else if (candidate->kind == LP_ADVICE_LIMIT) {
        fprintf(out, "Lift %s, which holds jobs back whatever hosts are free.",
                lp_task_set_label(adviser->set, candidate->other));
    } else if (candidate->kind == LP_ADVICE_EDGE) {
        advice.needs = lp_strdup(job_name(adviser, candidate->other, true, &names));
        fprintf(out, "Start \"%s\" beside \"%s\" instead of after it, if it can do without it.",
                advice.task, advice.needs);
    } else {
        describe_run(adviser, candidate, names, &advice, out);
    }
    fclose(out);
    return advice;
}

static int largest_saving_first(const void *left, const void *right)
{
    const struct candidate *a = left, *b = right;
    if (a->saves_s != b->saves_s)
        return a->saves_s > b->saves_s ? -1 : 1;
    const uint32_t keys[][2] = {
        {a->kind, b->kind}, {a->job, b->job}, {a->step, b->step}, {a->other, b->other}};
    for (size_t i = 0; i < LP_COUNT(keys); i++)
        if (keys[i][0] != keys[i][1])
            return keys[i][0] < keys[i][1] ? -1 : 1;
    return 0;
}

void lp_tasks_add_advice(const struct lp_task_waits *waits, const struct lp_task_chains *chains,
                         struct lp_tasks *out)
{
    LP_AUTO(adviser_done) struct adviser adviser = {.set = waits->set, .marks = chains->marks};
    LP_AUTO(lp_freep) bool *chosen = sample_versions(waits, out->used);
    lp_replay_init(&adviser.replay, waits, chosen);
    replay_unchanged(&adviser);
    out->advice_versions = (uint64_t)adviser.counted;
    if (adviser.counted == 0)
        return;
    adviser.tries = adviser.replay.count > HUGE_TASKS ? 1 : chosen ? 3 : 5;
    name_items(&adviser);
    try_jobs(&adviser);
    try_common_steps(&adviser);
    halve_queued_work(&adviser);
    try_waits(&adviser);
    if (!waits->set->fixed_edges)
        try_edges(&adviser);
    if (!adviser.kept)
        return;
    qsort(adviser.kept, adviser.kept_count, sizeof *adviser.kept, largest_saving_first);
    const double least_s = fmax(LEAST_OF_BEST * adviser.kept->saves_s, 0);
    for (size_t i = 0; i < LP_MIN(adviser.kept_count, MOST_LISTED); i++) {
        if (adviser.kept[i].saves_s <= least_s)
            break;
        const struct lp_task_advice advice = advice_of(&adviser, &adviser.kept[i]);
        *LP_APPEND(out->advice, out->advice_count) = advice;
    }
}
