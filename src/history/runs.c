#include "history/runs.h"

#include <math.h>
#include <stdlib.h>

#include "base/buffer.h"
#include "history/trend.h"
#include "result/origin.h"
#include "text/json/json.h"

/* With fewer values than this, a label may well name the parts of a matrix. */
#define SERIAL_VALUES_MIN 5

void lp_run_record_done(struct lp_run_record *record)
{
    free(record->commit);
    free(record->branch);
    free(record->machine);
    free(record->labels);
    free(record->suite);
    free(record->file);
    *record = (struct lp_run_record){0};
}

void lp_runs_done(struct lp_runs *runs)
{
    for (size_t i = 0; i < runs->run_count; i++)
        lp_run_record_done(&runs->runs[i]);
    for (size_t i = 0; i < runs->metric_count; i++) {
        struct lp_run_metric *metric = &runs->metrics[i];
        free(metric->job);
        free(metric->name);
        free(metric->variant);
        free(metric->points);
        for (size_t j = 0; j < metric->acceptance_count; j++)
            free(metric->acceptances[j].reason);
        free(metric->acceptances);
    }
    free(runs->runs);
    free(runs->metrics);
    lp_interner_done(&runs->keys);
    *runs = (struct lp_runs){0};
}

/* Three texts as one key. Any may be NULL. */
static struct lp_slice key_of(struct lp_buffer *key, const char *a, const char *b, const char *c)
{
    const char *const parts[] = {a, b, c};
    key->size = 0;
    for (size_t i = 0; i < LP_COUNT(parts); i++) {
        lp_buffer_add_text(key, parts[i] ? parts[i] : "");
        lp_buffer_add_byte(key, '\0');
    }
    return lp_buffer_slice(key);
}

uint32_t lp_runs_metric(struct lp_runs *runs, const char *job, const char *name,
                        const char *variant)
{
    LP_AUTO(lp_buffer_done) struct lp_buffer key = {0};
    const uint32_t index = lp_interner_add(&runs->keys, key_of(&key, job, name, variant));
    if (index == runs->metric_count)
        *LP_APPEND(runs->metrics, runs->metric_count) = (struct lp_run_metric){
            .job = lp_strdup(job), .name = lp_strdup(name), .variant = lp_strdup(variant)};
    return index;
}

const struct lp_run_metric *lp_runs_find(const struct lp_runs *runs, const char *job,
                                         const char *name, const char *variant)
{
    LP_AUTO(lp_buffer_done) struct lp_buffer key = {0};
    const uint32_t index = lp_interner_find(&runs->keys, key_of(&key, job, name, variant));
    return index == LP_NO_NAME ? NULL : &runs->metrics[index];
}

void lp_runs_add(struct lp_runs *runs, struct lp_run_record record,
                 const struct lp_metrics *metrics)
{
    const uint32_t run = (uint32_t)runs->run_count;
    *LP_APPEND(runs->runs, runs->run_count) = record;
    for (size_t i = 0; i < metrics->job_count; i++) {
        const struct lp_metric_job *job = &metrics->jobs[i];
        for (size_t j = 0; j < job->count; j++) {
            const struct lp_metric *own = &job->metrics[j];
            if (!(fabs(own->value) <= LP_BENCHMARK_VALUE_MAX) || own->marks & LP_MARK_OPTIONAL)
                continue;
            LP_AUTO(lp_freep) char *variant = lp_run_variant(metrics, job->name, own);
            const uint32_t index = lp_runs_metric(runs, job->name, own->name, variant);
            struct lp_run_metric *metric = &runs->metrics[index];
            lp_run_metric_add(metric, (struct lp_run_point){own->value, run});
        }
    }
}

struct order {
    const struct lp_run_record *runs;
    bool by_time, by_number, by_commit;
};

static int compare_runs(const void *left, const void *right, void *context)
{
    const struct order *order = context;
    const struct lp_run_record *a = &order->runs[*(const uint32_t *)left];
    const struct lp_run_record *b = &order->runs[*(const uint32_t *)right];
    if (order->by_commit && a->committed_ns != b->committed_ns)
        return a->committed_ns < b->committed_ns ? -1 : 1;
    if (order->by_time && a->time_ns != b->time_ns)
        return a->time_ns < b->time_ns ? -1 : 1;
    if (order->by_number && a->number != b->number)
        return a->number < b->number ? -1 : 1;
    return (a > b) - (a < b);
}

/* CI jobs finish out of order, and older commits are measured afterwards to narrow a range. */
static void order_by_commit(struct order order, uint32_t *sorted, size_t count)
{
    LP_AUTO(lp_freep) uint32_t *dated = lp_alloc_array(count, sizeof *dated);
    size_t dated_count = 0;
    for (size_t i = 0; i < count; i++)
        if (order.runs[sorted[i]].committed_ns != 0)
            dated[dated_count++] = sorted[i];
    order.by_commit = true;
    qsort_r(dated, dated_count, sizeof *dated, compare_runs, &order);
    for (size_t i = 0, next = 0; i < count; i++)
        if (order.runs[sorted[i]].committed_ns != 0)
            sorted[i] = dated[next++];
}

static int compare_points(const void *left, const void *right)
{
    const uint32_t a = ((const struct lp_run_point *)left)->run;
    const uint32_t b = ((const struct lp_run_point *)right)->run;
    return (a > b) - (a < b);
}

void lp_runs_sort(struct lp_runs *runs)
{
    const size_t count = runs->run_count;
    struct order order = {runs->runs, true, true, false};
    LP_AUTO(lp_freep) uint32_t *from = lp_alloc_array(count, sizeof *from);
    LP_AUTO(lp_freep) uint32_t *to = lp_alloc_array(count, sizeof *to);
    for (uint32_t i = 0; i < count; i++) {
        from[i] = i;
        order.by_time &= runs->runs[i].time_ns != LP_NO_TIME;
        order.by_number &= !isnan(runs->runs[i].number);
    }
    qsort_r(from, count, sizeof *from, compare_runs, &order);
    order_by_commit(order, from, count);
    LP_AUTO(lp_freep) struct lp_run_record *unsorted = runs->runs;
    runs->runs = NULL;
    runs->run_count = 0;
    for (uint32_t i = 0; i < count; i++) {
        *LP_APPEND(runs->runs, runs->run_count) = unsorted[from[i]];
        to[from[i]] = i;
    }
    for (size_t i = 0; i < runs->metric_count; i++) {
        struct lp_run_metric *metric = &runs->metrics[i];
        bool rises = true;
        for (size_t j = 0; j < metric->count; j++) {
            metric->points[j].run = to[metric->points[j].run];
            rises &= j == 0 || metric->points[j - 1].run <= metric->points[j].run;
        }
        if (!rises)
            qsort(metric->points, metric->count, sizeof *metric->points, compare_points);
        for (size_t j = 0; j < metric->acceptance_count; j++)
            metric->acceptances[j].run = to[metric->acceptances[j].run];
    }
}

static int compare_entries(const void *a, const void *b)
{
    return strcmp((*(struct lp_node *const *)a)->key, (*(struct lp_node *const *)b)->key);
}

static void add_part(struct lp_buffer *text, const char *key, const char *value)
{
    if (!value || !*value)
        return;
    lp_buffer_add_text(text, text->size > 0 ? ", " : "");
    lp_buffer_add_text(text, key ? key : "");
    lp_buffer_add_text(text, key ? "=" : "");
    lp_buffer_add_text(text, value);
}

char *lp_run_variant(const struct lp_metrics *metrics, const char *job,
                     const struct lp_metric *metric)
{
    struct lp_buffer text = {0};
    const struct lp_node *settings = lp_metrics_workload_of(metrics, job);
    if (settings && settings->count > 0) {
        LP_AUTO(lp_node_freep) struct lp_node *sorted = lp_node_copy(settings);
        qsort(sorted->items, sorted->count, sizeof(struct lp_node *), compare_entries);
        for (size_t i = 0; i < sorted->count; i++)
            add_part(&text, sorted->items[i]->key, sorted->items[i]->text);
    }
    if (metric->time_count > 0) {
        LP_AUTO(lp_freep)
        char *scale = lp_format("%.15g", metric->times[metric->time_count - 1].scale);
        add_part(&text, "scale", scale);
    }
    lp_buffer_terminate(&text);
    return text.data;
}

char *lp_run_machine(const struct lp_metrics *metrics)
{
    const struct lp_origin *origin = &metrics->origin;
    struct lp_buffer text = {0};
    add_part(&text, NULL, origin->runner ? origin->runner : origin->host);
    add_part(&text, NULL, origin->cpu);
    LP_AUTO(lp_freep) char *cpus = origin->cpus ? lp_format("%u CPUs", origin->cpus) : NULL;
    add_part(&text, NULL, cpus);
    add_part(&text, NULL, metrics->storage);
    /* A runner's disks are as new as its host name. */
    if (!origin->runner && metrics->device &&
        !(metrics->storage && strstr(metrics->storage, metrics->device)))
        add_part(&text, NULL, metrics->device);
    if (text.data)
        lp_buffer_terminate(&text);
    return text.data;
}

char *lp_run_labels(const struct lp_node *map)
{
    if (!map || map->count == 0)
        return NULL;
    json_auto_t *object = lp_json_from_node(map);
    return json_dumps(object, JSON_COMPACT | JSON_SORT_KEYS);
}

char *lp_run_time_text(int64_t time_ns)
{
    return time_ns == LP_NO_TIME ? NULL : lp_origin_time_text(time_ns / 1000000000);
}

/* Setups. */

struct label_use {
    size_t runs, new_values;
    const char *commit; /* Of the first run. */
    bool spans_commits;
};

struct labels {
    json_t **of_run;
    size_t run_count;
    struct lp_interner keys;
    struct label_use *uses;
    size_t use_count;
};

static void labels_done(struct labels *labels)
{
    for (size_t i = 0; i < labels->run_count; i++)
        json_decref(labels->of_run[i]);
    free(labels->of_run);
    lp_interner_done(&labels->keys);
    free(labels->uses);
}

static struct labels count_labels(const struct lp_runs *runs)
{
    struct labels labels = {lp_alloc_array(runs->run_count, sizeof(json_t *)),
                            .run_count = runs->run_count};
    LP_AUTO(lp_interner_done) struct lp_interner seen = {0};
    LP_AUTO(lp_buffer_done) struct lp_buffer buffer = {0};
    for (size_t i = 0; i < runs->run_count; i++) {
        const struct lp_run_record *run = &runs->runs[i];
        labels.of_run[i] = run->labels ? json_loads(run->labels, 0, NULL) : NULL;
        const char *key = NULL;
        const json_t *value = NULL;
        json_object_foreach (labels.of_run[i], key, value) {
            const uint32_t index = lp_interner_add(&labels.keys, lp_slice_of(key));
            if (index == labels.use_count)
                LP_APPEND(labels.uses, labels.use_count)->commit = run->commit;
            struct label_use *use = &labels.uses[index];
            const uint32_t known = seen.count;
            use->runs++;
            use->new_values += lp_interner_add(&seen, key_of(&buffer, key, json_string_value(value),
                                                             run->suite)) == known;
            use->spans_commits |=
                !run->commit || !use->commit || strcmp(run->commit, use->commit) != 0;
        }
    }
    return labels;
}

static bool is_serial(const struct labels *labels, const char *key)
{
    assert(labels->uses);
    const struct label_use *use = &labels->uses[lp_interner_find(&labels->keys, lp_slice_of(key))];
    return use->new_values >= SERIAL_VALUES_MIN && 5 * use->new_values >= 4 * use->runs &&
           use->spans_commits;
}

/* One with a default branch's usual name and runs enough to judge by, or else the commonest. */
static const char *default_branch(const struct lp_runs *runs)
{
    LP_AUTO(lp_interner_done) struct lp_interner branches = {0};
    LP_AUTO(lp_freep) size_t *counts = lp_alloc_array(runs->run_count, sizeof *counts);
    const char *commonest = NULL;
    size_t most = 0;
    for (size_t i = 0; i < runs->run_count; i++) {
        const char *branch = runs->runs[i].branch;
        if (branch && ++counts[lp_interner_add(&branches, lp_slice_of(branch))] > most) {
            most++;
            commonest = branch;
        }
    }
    const char *const names[] = {getenv("CI_DEFAULT_BRANCH"), "main", "master", "trunk"};
    for (size_t i = 0; i < LP_COUNT(names); i++) {
        const uint32_t index =
            names[i] ? lp_interner_find(&branches, lp_slice_of(names[i])) : LP_NO_NAME;
        if (index != LP_NO_NAME && counts[index] >= LP_TREND_RUNS_MIN)
            return names[i];
    }
    return commonest;
}

struct lp_setups lp_setups_find(const struct lp_runs *runs)
{
    struct lp_setups setups = {.of_run = lp_alloc_array(runs->run_count, sizeof(uint32_t))};
    LP_AUTO(labels_done) struct labels labels = count_labels(runs);
    LP_AUTO(lp_interner_done) struct lp_interner known = {0};
    LP_AUTO(lp_buffer_done) struct lp_buffer place = {0};
    LP_AUTO(lp_buffer_done) struct lp_buffer buffer = {0};
    setups.default_branch = default_branch(runs);
    for (size_t i = 0; i < runs->run_count; i++) {
        const struct lp_run_record *run = &runs->runs[i];
        place.size = 0;
        add_part(&place, NULL, run->machine);
        const char *key = NULL;
        const json_t *value = NULL;
        json_object_foreach (labels.of_run[i], key, value)
            if (!is_serial(&labels, key))
                add_part(&place, key, json_string_value(value));
        const char *words = lp_buffer_terminate(&place).data;
        const char *branch = run->branch ? run->branch : setups.default_branch;
        setups.of_run[i] = lp_interner_add(&known, key_of(&buffer, words, branch, NULL));
        if (setups.of_run[i] == setups.count)
            *LP_APPEND(setups.items, setups.count) = (struct lp_setup){lp_strdup(words), branch};
    }
    return setups;
}

void lp_setups_done(struct lp_setups *setups)
{
    for (size_t i = 0; i < setups->count; i++)
        free(setups->items[i].place);
    free(setups->items);
    free(setups->of_run);
    *setups = (struct lp_setups){0};
}
