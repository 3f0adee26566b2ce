#include "tasks/analysis/comparison.h"

#include <math.h>
#include <stdlib.h>

#include "stats/student.h"
#include "tasks/analysis/clusters.h"
#include "tasks/query.h"

#define PERIODS 10
#define LEAST_PERIODS 5
#define LEAST_FOR_PERIODS 30
#define MOST_JOBS 20
/* Where single runs give no interval, a job has changed if by this part of its time. */
#define LEAST_CHANGE 0.1

struct observation {
    int64_t at_ns;
    double value;
    uint32_t version;
};

struct sample {
    struct observation *items;
    size_t count;
};

struct side {
    struct sample slowdowns, turnarounds_s, waits_ns, runs_ns;
    uint32_t *tasks; /* One for each run. */
};

static void side_done(struct side *side)
{
    free(side->slowdowns.items);
    free(side->turnarounds_s.items);
    free(side->waits_ns.items);
    free(side->runs_ns.items);
    free(side->tasks);
}

static int gather(const struct lp_task_waits *waits, const struct lp_task_chains *chains,
                  const struct lp_task_filter *filter, struct side *side, struct lp_error *err)
{
    const struct lp_task_set *set = waits->set;
    LP_AUTO(lp_task_selection_done) struct lp_task_selection selection = {0};
    int rc = lp_task_selection_init(&selection, set, filter, err);
    if (rc < 0)
        return rc;
    for (uint32_t i = 0; i < set->count; i++) {
        const struct lp_task *task = &set->tasks[i];
        if (!waits->selected[i] || lp_task_selection_refusal(&selection, task))
            continue;
        if (lp_task_has_wait(waits, i))
            *LP_APPEND(side->waits_ns.items, side->waits_ns.count) = (struct observation){
                task->scheduled_ns, (double)lp_task_wait_ns(waits, i), task->version};
        if (task->flags & LP_TASK_REPLACED)
            continue;
        size_t count = side->runs_ns.count;
        *LP_APPEND(side->tasks, count) = i;
        *LP_APPEND(side->runs_ns.items, side->runs_ns.count) = (struct observation){
            task->scheduled_ns, (double)(task->finish_ns - task->start_ns), task->version};
    }
    for (uint32_t i = 0; i < set->versions.count; i++) {
        const struct lp_version_summary *version = &chains->versions[i];
        /* A version belongs to the pool that did most of its work, and to the time at which it
         * began. */
        const struct lp_task as_task = {.scheduled_ns = version->first_ns,
                                        .pool = version->main_pool,
                                        .version = i,
                                        .group = LP_NO_NAME};
        if (!waits->selected_versions[i] || lp_task_selection_refusal(&selection, &as_task))
            continue;
        if (!isnan(version->slowdown))
            *LP_APPEND(side->slowdowns.items, side->slowdowns.count) =
                (struct observation){version->first_ns, version->slowdown, i};
        if (!isnan(version->turnaround_s))
            *LP_APPEND(side->turnarounds_s.items, side->turnarounds_s.count) =
                (struct observation){version->first_ns, version->turnaround_s, i};
    }
    if (side->waits_ns.count + side->runs_ns.count + side->slowdowns.count == 0)
        return lp_error_invalid(err, "\"%s\" holds no task to compare", filter->text);
    return 0;
}

/* What is averaged: the value times `scale`, or whether it is over the threshold if that is set. */
struct measure {
    const char *name;
    double scale, threshold;
};

struct means {
    struct lp_cluster_mean by_version, by_period;
};

static struct means means_of(const struct sample *sample, struct measure measure,
                             uint32_t version_count)
{
    int64_t first_ns = INT64_MAX;
    int64_t last_ns = INT64_MIN;
    for (size_t i = 0; i < sample->count; i++) {
        first_ns = LP_MIN(first_ns, sample->items[i].at_ns);
        last_ns = LP_MAX(last_ns, sample->items[i].at_ns);
    }
    LP_AUTO(lp_freep) struct lp_cluster *versions = lp_alloc_array(version_count, sizeof *versions);
    struct lp_cluster periods[PERIODS] = {0};
    for (size_t i = 0; i < sample->count; i++) {
        const struct observation *item = &sample->items[i];
        double value = isnan(measure.threshold) ? item->value * measure.scale
                                                : item->value > measure.threshold;
        int64_t period = (item->at_ns - first_ns) / ((last_ns - first_ns) / PERIODS + 1);
        versions[item->version].sum += value;
        versions[item->version].count++;
        periods[period].sum += value;
        periods[period].count++;
    }
    struct means means = {lp_cluster_mean_of(versions, version_count),
                          lp_cluster_mean_of(periods, PERIODS)};
    if (sample->count < LEAST_FOR_PERIODS || means.by_period.clusters < LEAST_PERIODS)
        means.by_period = means.by_version;
    return means;
}

static void add_difference(const struct lp_task_waits *waits, const struct sample *first,
                           const struct sample *second, struct measure measure,
                           struct lp_task_comparison *out)
{
    const struct means a = means_of(first, measure, waits->set->versions.count);
    const struct means b = means_of(second, measure, waits->set->versions.count);
    const double difference = b.by_version.mean - a.by_version.mean;
    const double margin = fmax(lp_cluster_margin(a.by_version, b.by_version),
                               lp_cluster_margin(a.by_period, b.by_period));
    const double most = isnan(measure.threshold) ? INFINITY : 1; /* Shares differ by 1 at most. */
    *LP_APPEND(out->differences, out->difference_count) = (struct lp_task_difference){
        .measure = lp_strdup(measure.name),
        .threshold_s = measure.threshold / 1e9,
        .first_versions = a.by_version.clusters,
        .second_versions = b.by_version.clusters,
        .first = a.by_version.mean,
        .second = b.by_version.mean,
        .difference = difference,
        .low = difference - margin < -most ? -most : difference - margin,
        .high = difference + margin > most ? most : difference + margin,
    };
}

/* Which jobs changed. */

struct job {
    struct lp_task_job sides[2];
};

struct jobs {
    struct lp_interner names;
    struct job *items;
    uint32_t *of_task[2]; /* For each of a side's tasks. */
};

static void jobs_done(struct jobs *jobs)
{
    lp_interner_done(&jobs->names);
    free(jobs->items);
    free(jobs->of_task[0]);
    free(jobs->of_task[1]);
}

static void add_runs(const struct lp_task_set *set, const struct side *side, int which,
                     struct jobs *jobs)
{
    LP_AUTO(lp_buffer_done) struct lp_buffer text = {0};
    jobs->of_task[which] = lp_alloc_array(side->runs_ns.count, sizeof(uint32_t));
    for (size_t i = 0; i < side->runs_ns.count; i++) {
        uint32_t count = jobs->names.count;
        const uint32_t job = lp_interner_add(
            &jobs->names, lp_task_set_name(set, &set->tasks[side->tasks[i]], &text));
        if (job == count)
            *LP_APPEND(jobs->items, count) = (struct job){0};
        jobs->of_task[which][i] = job;
        lp_task_job_add_run(&jobs->items[job].sides[which], side->runs_ns.items[i].value / 1e9);
    }
}

/* Half the width of an interval that holds for all `tested` jobs together, or NAN. */
static double margin_of(const struct job *job, size_t tested)
{
    struct lp_cluster_mean means[2];
    for (int i = 0; i < 2; i++) {
        const struct lp_task_job *runs = &job->sides[i];
        if (runs->runs < 2)
            return NAN;
        means[i] = (struct lp_cluster_mean){
            .variance = runs->variance_s2 / (double)(runs->runs - 1), .clusters = runs->runs};
    }
    const double variance = means[0].variance + means[1].variance;
    if (!(variance > 0))
        return 0;
    return lp_student_quantile(1 - 0.025 / (double)tested, lp_cluster_freedom(means[0], means[1])) *
           sqrt(variance);
}

/* False if it has not changed. A job that one side lacks has, if most versions of the other have
 * it; `versions` is how many each side has. */
static bool judge_job(const struct job *job, const size_t versions[2], size_t tested,
                      struct lp_job_change *out)
{
    const struct lp_task_job *a = &job->sides[0], *b = &job->sides[1];
    const double difference_s = b->mean_run_s - a->mean_run_s;
    const double margin_s = margin_of(job, tested);
    *out = (struct lp_job_change){
        .first_runs = a->runs,
        .second_runs = b->runs,
        .first_s = a->runs > 0 ? a->mean_run_s : NAN,
        .second_s = b->runs > 0 ? b->mean_run_s : NAN,
        .difference_s = difference_s,
        .low_s = difference_s - margin_s,
        .high_s = difference_s + margin_s,
        .step_difference_s = NAN,
    };
    if (a->runs == 0 || b->runs == 0)
        return versions[0] > 0 && versions[1] > 0 && difference_s != 0 &&
               2 * (a->runs + b->runs) > versions[a->runs == 0];
    if (!isnan(margin_s))
        return fabs(difference_s) > margin_s + 1e-6;
    return 2 * a->runs > versions[0] && 2 * b->runs > versions[1] &&
           fabs(difference_s) > LEAST_CHANGE * a->mean_run_s;
}

static void name_step(const struct lp_task_set *set, const struct side *const sides[2],
                      const struct jobs *jobs, struct lp_job_change *change)
{
    if (set->step_count == 0 || change->first_runs == 0 || change->second_runs == 0)
        return;
    const uint32_t job = lp_interner_find(&jobs->names, lp_slice_of(change->name));
    LP_AUTO(lp_freep) double *changes_s = lp_alloc_array(set->step_names.count, sizeof *changes_s);
    for (int which = 0; which < 2; which++) {
        const double weight =
            which ? 1 / (double)change->second_runs : -1 / (double)change->first_runs;
        for (size_t i = 0; i < sides[which]->runs_ns.count; i++) {
            if (jobs->of_task[which][i] != job)
                continue;
            const struct lp_task_detail detail = lp_task_set_detail(set, sides[which]->tasks[i]);
            for (uint32_t j = detail.first_step; j < detail.first_step + detail.step_count; j++)
                changes_s[set->steps[j].name] += weight * lp_task_seconds(set->steps[j].run_ns);
        }
    }
    uint32_t most = 0;
    for (uint32_t i = 1; i < set->step_names.count; i++)
        if (changes_s[i] / change->difference_s > changes_s[most] / change->difference_s)
            most = i;
    if (changes_s[most] / change->difference_s >= 0.5) {
        change->step = lp_strdup(lp_interner_text(&set->step_names, most));
        change->step_difference_s = changes_s[most];
    }
}

static int largest_change_first(const void *left, const void *right)
{
    const struct lp_job_change *a = left, *b = right;
    const double a_s = fabs(a->difference_s), b_s = fabs(b->difference_s);
    return a_s != b_s ? (a_s < b_s) - (a_s > b_s) : strcmp(a->name, b->name);
}

static void add_job_changes(const struct lp_task_set *set, const struct side *const sides[2],
                            struct lp_task_comparison *out)
{
    LP_AUTO(jobs_done) struct jobs jobs = {0};
    add_runs(set, sides[0], 0, &jobs);
    add_runs(set, sides[1], 1, &jobs);
    size_t tested = 0;
    for (uint32_t i = 0; i < jobs.names.count; i++)
        tested += jobs.items[i].sides[0].runs > 0 && jobs.items[i].sides[1].runs > 0;
    /* Sides that share no job are different work, not the same work changed. */
    const size_t versions[] = {sides[0]->turnarounds_s.count, sides[1]->turnarounds_s.count};
    for (uint32_t i = 0; tested > 0 && i < jobs.names.count; i++) {
        struct lp_job_change change;
        if (!judge_job(&jobs.items[i], versions, tested, &change))
            continue;
        change.name = lp_strdup(lp_interner_text(&jobs.names, i));
        *LP_APPEND(out->jobs, out->job_count) = change;
    }
    if (out->jobs)
        qsort(out->jobs, out->job_count, sizeof *out->jobs, largest_change_first);
    while (out->job_count > MOST_JOBS)
        free(out->jobs[--out->job_count].name);
    for (size_t i = 0; i < out->job_count; i++)
        name_step(set, sides, &jobs, &out->jobs[i]);
}

int lp_tasks_add_comparison(const struct lp_task_waits *waits, const struct lp_task_chains *chains,
                            const struct lp_task_sides *sides, struct lp_tasks *out,
                            struct lp_error *err)
{
    LP_AUTO(side_done) struct side first = {0};
    LP_AUTO(side_done) struct side second = {0};
    int rc = gather(waits, chains, &sides->first, &first, err);
    if (rc == 0)
        rc = gather(waits, chains, &sides->second, &second, err);
    if (rc < 0)
        return lp_error_wrap(err, rc, "--compare");

    struct lp_task_comparison *comparison = LP_APPEND(out->comparisons, out->comparison_count);
    comparison->first = lp_strdup(sides->first.text);
    comparison->second = lp_strdup(sides->second.text);
    add_difference(waits, &first.slowdowns, &second.slowdowns, (struct measure){"slowdown", 1, NAN},
                   comparison);
    add_difference(waits, &first.waits_ns, &second.waits_ns,
                   (struct measure){"mean_wait_s", 1e-9, NAN}, comparison);
    for (size_t i = 0; i < waits->query->threshold_count; i++)
        add_difference(waits, &first.waits_ns, &second.waits_ns,
                       (struct measure){"share_over", 1, (double)waits->query->thresholds_ns[i]},
                       comparison);
    add_difference(waits, &first.turnarounds_s, &second.turnarounds_s,
                   (struct measure){"turnaround_s", 1, NAN}, comparison);
    add_difference(waits, &first.runs_ns, &second.runs_ns,
                   (struct measure){"mean_run_s", 1e-9, NAN}, comparison);
    add_job_changes(waits->set, (const struct side *[]){&first, &second}, comparison);
    return 0;
}
