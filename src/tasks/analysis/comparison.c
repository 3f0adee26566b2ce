#include "tasks/analysis/comparison.h"

#include <math.h>
#include <stdlib.h>

#include "tasks/analysis/clusters.h"
#include "tasks/query.h"

#define PERIODS 10
#define LEAST_PERIODS 5
#define LEAST_FOR_PERIODS 30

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
    struct sample slowdowns, waits_ns;
};

static void side_done(struct side *side)
{
    free(side->slowdowns.items);
    free(side->waits_ns.items);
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
        if (lp_task_has_wait(waits, i) && !lp_task_selection_refusal(&selection, task))
            *LP_APPEND(side->waits_ns.items, side->waits_ns.count) = (struct observation){
                task->scheduled_ns, (double)lp_task_wait_ns(waits, i), task->version};
    }
    for (uint32_t i = 0; i < set->versions.count; i++) {
        const struct lp_version_summary *version = &chains->versions[i];
        /* A version belongs to the pool that did most of its work, and to the time at which it
         * began. */
        const struct lp_task as_task = {.scheduled_ns = version->first_ns,
                                        .pool = version->main_pool,
                                        .version = i,
                                        .group = LP_NO_NAME};
        if (waits->selected_versions[i] && !isnan(version->slowdown) &&
            !lp_task_selection_refusal(&selection, &as_task))
            *LP_APPEND(side->slowdowns.items, side->slowdowns.count) =
                (struct observation){version->first_ns, version->slowdown, i};
    }
    if (side->waits_ns.count + side->slowdowns.count == 0)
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
    return 0;
}
