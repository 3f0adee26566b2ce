#include "load/metrics.h"

#include <math.h>
#include <string.h>

/* "reads @ parallelism=16", spelt the same however the plan wrote the value. New. */
static char *job_at_step(const struct lp_load *load, const struct lp_step *step, const char *job)
{
    char *text = NULL;
    size_t size = 0;
    FILE *out = lp_memory_stream(&text, &size);
    fputs(job, out);
    for (size_t i = 0; i < load->varied_count; i++) {
        const struct lp_varied *varied = &load->varied[i];
        size_t own = strlen(job);
        bool is_own = strncmp(varied->key, job, own) == 0 && varied->key[own] == '.';
        fprintf(out, "%s%s=%s", i ? ", " : LP_METRIC_STEP_MARK,
                varied->key + (is_own ? own + 1 : 0),
                varied->numeric ? lp_units_exact(step->values[i].number, varied->unit).text
                                : step->values[i].text);
    }
    fclose(out);
    return text;
}

/* A row whose requests all hang from the warm-up has none due either, but measures a rate of 0. */
static bool is_idle(const struct lp_row *row)
{
    return row->due == 0 && row->ok == 0 && row->warmup_sent == 0 && !(row->per_second > 0);
}

static struct lp_metric_run percentile_of(const struct lp_histogram *latency, double percent,
                                          uint32_t marks)
{
    if (latency->count == 0)
        return (struct lp_metric_run){NAN, marks};
    if (lp_histogram_is_at_least(latency, percent))
        marks |= LP_MARK_AT_LEAST;
    if (lp_histogram_beyond(latency, percent) < LP_HISTOGRAM_ENOUGH_BEYOND)
        marks |= LP_MARK_SCARCE;
    return (struct lp_metric_run){(double)lp_histogram_percentile(latency, percent), marks};
}

static void add_row(struct lp_metric_job *job, const struct lp_row *row, uint32_t marks)
{
    lp_metric_add_rate(job, row->op, (struct lp_metric_run){row->per_second, marks});
    for (size_t i = 0; i < LP_PERCENTILE_COUNT; i++)
        lp_metric_add_percentile(job, row->op, &lp_percentiles[i],
                                 percentile_of(&row->latency, lp_percentiles[i].percent, marks));
    LP_AUTO(lp_freep) char *name = lp_format("%s_errors", row->op);
    lp_metric_add_run(job, name, (struct lp_metric_run){lp_row_errors(row), marks});
}

static void add_step(const struct lp_load *load, const struct lp_step *step, uint32_t marks,
                     struct lp_metrics *metrics)
{
    for (size_t i = 0; i < step->row_count; i++) {
        LP_AUTO(lp_freep) char *name = job_at_step(load, step, step->rows[i].name);
        struct lp_metric_job *job = lp_metrics_job(metrics, name);
        if (!is_idle(&step->rows[i]))
            add_row(job, &step->rows[i], marks);
    }
}

/* Whether a later step asks for more of one number, so that steps can be told by how far they
 * got. */
static bool is_rising(const struct lp_load *load)
{
    if (load->varied_count != 1 || !load->varied[0].numeric)
        return false;
    for (size_t i = 1; i < load->step_count; i++)
        if (load->steps[i].values[0].number < load->steps[i - 1].values[0].number)
            return false;
    return true;
}

/* If the last step held too, the limit lies somewhere beyond it. */
static void add_progression(const struct lp_load *load, struct lp_metrics *metrics)
{
    struct lp_metric_run last = {0};
    struct lp_metric_run count = {.marks = LP_MARK_AT_LEAST};
    for (size_t i = 0; i < load->step_count; i += lp_load_repeats(load, i)) {
        bool held = lp_steps_verdict(&load->steps[i], lp_load_repeats(load, i)) == LP_VERDICT_HELD;
        last.value = held ? load->steps[i].values[0].number : last.value;
        last.marks = held ? LP_MARK_AT_LEAST : 0;
        count.value += held;
        count.marks &= last.marks;
    }
    if (load->varied[0].unit == LP_UNIT_DURATION)
        last.value /= 1e9;
    struct lp_metric_job *job = lp_metrics_job(metrics, LP_METRIC_STEPS_JOB);
    if (is_rising(load))
        lp_metric_add_run(job, "last_held_step", last);
    else
        lp_metric_add_run(job, "steps_held", count);
}

static void add_figures(const struct lp_load *load, struct lp_metrics *metrics)
{
    bool any_held = lp_load_any_held(load);
    bool any_broken = false;
    if (load->varied_count > 0)
        add_progression(load, metrics);
    for (size_t first = 0, count = 0; first < load->step_count; first += count) {
        count = lp_load_repeats(load, first);
        bool broken = lp_steps_verdict(&load->steps[first], count) == LP_VERDICT_BROKEN;
        any_broken |= broken;
        /* The figures of an overloaded step do not repeat, so no baseline should keep them. */
        for (size_t i = first; i < first + count; i++)
            add_step(load, &load->steps[i], broken && any_held ? LP_MARK_OPTIONAL : 0, metrics);
    }
    metrics->unheld_count = any_broken && !any_held;
}

/* The settings of a resolved plan that shape the load. Where it goes and how long it lasts are
 * left out: they change from one CI run to the next, and leave the figures comparable. */
struct listing {
    const struct lp_load *load;
    struct lp_metrics *metrics;
    const char *job;
};

static bool is_incidental(const char *key)
{
    static const char *const keys[] = {
        "name", "storage",   "file",    "duration",         "limit",    "limit_bytes", "headers",
        "body", "body_file", "ca_file", "source_addresses", "insecure",
    };
    for (size_t i = 0; i < LP_COUNT(keys); i++)
        if (strcmp(keys[i], key) == 0)
            return true;
    return false;
}

static const char *leaf_of(const char *path)
{
    const char *dot = strrchr(path, '.');
    return dot ? dot + 1 : path;
}

/* Steps are matched by their values, so a varied key is no part of the workload. */
static bool is_varied(const struct listing *listing, const char *path)
{
    size_t size = strlen(listing->job);
    for (size_t i = 0; i < listing->load->varied_count; i++) {
        const char *key = listing->load->varied[i].key;
        bool in_reach = !strchr(key, '.') || strncmp(key, "fleet.", strlen("fleet.")) == 0 ||
                        (strncmp(key, listing->job, size) == 0 && key[size] == '.');
        if (in_reach && strcmp(leaf_of(key), leaf_of(path)) == 0)
            return true;
    }
    return false;
}

/* Of a URL, the path. */
static char *without_address(const char *text)
{
    const char *scheme = strstr(text, "://");
    if (!scheme)
        return lp_strdup(text);
    const char *path = scheme + 3 + strcspn(scheme + 3, "/?#");
    return *path == '/' ? lp_strndup(path, strcspn(path, "?#")) : lp_strdup("/");
}

static void add_setting(const struct listing *listing, const char *path, const struct lp_node *node)
{
    if (!node || is_incidental(leaf_of(path)) || is_varied(listing, path))
        return;
    if (node->kind == LP_NODE_SCALAR) {
        LP_AUTO(lp_freep) char *text = without_address(node->text);
        lp_metrics_set_workload(listing->metrics, listing->job, path, text);
    }
    for (size_t i = 0; i < node->count; i++) {
        const struct lp_node *item = node->items[i];
        LP_AUTO(lp_freep)
        char *inner = node->kind == LP_NODE_MAP
                          ? lp_format("%s%s%s", path, *path ? "." : "", item->key)
                          : lp_format("%s[%zu]", path, i);
        add_setting(listing, inner, item);
    }
}

static void add_job(const struct listing *listing, const struct lp_node *job)
{
    const struct lp_node *plan = listing->load->plan;
    lp_metrics_set_workload(listing->metrics, listing->job, "tool", "longpole");
    add_setting(listing, "", job);
    add_setting(listing, "fleet.agents", lp_node_get_path(plan, "fleet.agents"));
    /* The shards follow the machine's CPUs, and change the load only where a count is per shard. */
    if (lp_node_get(job, "shard_info"))
        add_setting(listing, "plan.shards", lp_node_get(plan, "shards"));
}

static void add_workload(const struct lp_load *load, struct lp_metrics *metrics)
{
    const struct lp_node *jobs = lp_node_get(load->plan, "jobs");
    for (size_t i = 0; jobs && i < jobs->count; i++) {
        const struct listing listing = {load, metrics, lp_node_text(jobs->items[i], "name")};
        if (listing.job)
            add_job(&listing, jobs->items[i]);
    }
    for (size_t i = 0; i < load->varied_count; i++) {
        LP_AUTO(lp_freep) char *key = lp_format("vary[%zu]", i);
        lp_metrics_set_workload(metrics, LP_METRIC_STEPS_JOB, key, load->varied[i].key);
    }
}

void lp_load_metrics(const struct lp_result *result, const char *name, struct lp_metrics *metrics)
{
    const struct lp_load *load = lp_load_of(result);
    add_figures(load, metrics);
    add_workload(load, metrics);
    for (size_t i = 0; i < load->step_count && !metrics->fault; i++) {
        const struct lp_step *step = &load->steps[i];
        if (step->partial || step->agents_reported < step->agents_expected)
            metrics->fault =
                lp_format("%s has a step that %s", name,
                          step->partial ? "was cut short" : "some agents did not report");
    }
}
