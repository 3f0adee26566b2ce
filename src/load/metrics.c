#include "load/metrics.h"

#include <math.h>
#include <string.h>

#include "load/noise.h"

/* A request or a phase that came up less often than this may not come up at all in the next run. */
#define LEAST_DUE_OF_A_PART 5

/* "reads @ parallelism=16", spelt the same however the plan wrote the value. `part` is a
 * request or a phase, or NULL. New. */
static char *job_at_step(const struct lp_load *load, const struct lp_step *step, const char *job,
                         const char *part)
{
    char *text = NULL;
    size_t size = 0;
    FILE *out = lp_memory_stream(&text, &size);
    fprintf(out, "%s%s%s", job, part ? LP_METRIC_PART_MARK : "", part ? part : "");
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

static const struct lp_metric_run disturbed = {.value = NAN, .marks = LP_MARK_DISTURBED};

/* Where a row's figures go, and what is known of all of them. */
struct gathering {
    struct lp_metric_job *job;
    const char *op;
    uint32_t marks;
    struct lp_noise noise;
};

static struct lp_metric_run run_of(const struct gathering *to, double value, double noise)
{
    return (struct lp_metric_run){to->marks & LP_MARK_DISTURBED ? NAN : value, to->marks, noise};
}

static void add_percentile(const struct gathering *to, const struct lp_histogram *latency,
                           size_t index)
{
    const double percent = lp_percentiles[index].percent;
    struct lp_metric_run run = run_of(to, NAN, 0);
    if (latency->count > 0) {
        run = run_of(to, (double)lp_histogram_percentile(latency, percent),
                     to->noise.percentiles[index]);
        if (lp_histogram_is_at_least(latency, percent))
            run.marks |= LP_MARK_AT_LEAST;
        if (lp_histogram_beyond(latency, percent) < LP_HISTOGRAM_ENOUGH_BEYOND)
            run.marks |= LP_MARK_SCARCE;
    }
    lp_metric_add_percentile(to->job, to->op, &lp_percentiles[index], run, latency);
}

/* A status that is a cause of failure is gated with the errors, where fewer is better. */
static uint64_t successes_with(const struct lp_row *row, const struct lp_cause *status)
{
    for (size_t i = 0; i < row->cause_count; i++) {
        const char *code = strchr(row->causes[i].name, '_');
        if (code && strcmp(code + 1, status->name) == 0)
            return status->count - LP_MIN(status->count, row->causes[i].count);
    }
    return status->count;
}

static void add_replies(const struct gathering *to, const struct lp_row *row)
{
    double total = 0;
    for (size_t i = 0; i < row->status_count; i++)
        total += (double)successes_with(row, &row->statuses[i]);
    for (size_t i = 0; i < row->status_count; i++) {
        double count = (double)successes_with(row, &row->statuses[i]);
        if (count == 0)
            continue;
        LP_AUTO(lp_freep) char *name = lp_format("%s_status_%s", to->op, row->statuses[i].name);
        lp_metric_add_run(to->job, name, run_of(to, count / total, 0));
        lp_metric_get(to->job, name)->samples += total;
    }
    /* The mean of several kinds of reply follows their mix; each kind's own is gated instead. */
    if (row->status_count == 0 || row->ok == 0 || row->request_count > 1)
        return;
    struct lp_metric_run size = run_of(to, (double)row->reply_bytes / (double)row->ok, 0);
    size.marks |= row->reply_bytes == 0 ? LP_MARK_OPTIONAL : 0;
    LP_AUTO(lp_freep) char *name = lp_format("%s_reply_bytes", to->op);
    lp_metric_add_run(to->job, name, size);
}

static void add_outcomes(const struct gathering *to, const struct lp_row *row)
{
    lp_metric_add_rate(to->job, to->op, run_of(to, row->per_second, to->noise.rate));
    for (size_t i = 0; i < LP_PERCENTILE_COUNT; i++)
        add_percentile(to, &row->latency, i);
    LP_AUTO(lp_freep) char *name = lp_format("%s_errors", to->op);
    lp_metric_add_run(to->job, name, run_of(to, lp_row_errors(row), 0));
}

static void add_packets(const struct gathering *to, const struct lp_row *row)
{
    if (row->packets.receivers == 0)
        return;
    lp_metric_add_run(to->job, "receive_reordered",
                      run_of(to, lp_row_packet_share(row, row->packets.reordered), 0));
    lp_metric_add_run(to->job, "receive_duplicates",
                      run_of(to, lp_row_packet_share(row, row->packets.duplicates), 0));
}

/* The rows of one step. */
struct step_rows {
    const struct lp_load *load;
    const struct lp_step *step;
    uint32_t marks;
    struct lp_metrics *metrics;
};

static struct gathering gathering_for(const struct step_rows *rows, const struct lp_row *row,
                                      const char *part, struct lp_noise noise)
{
    LP_AUTO(lp_freep) char *name = job_at_step(rows->load, rows->step, row->name, part);
    return (struct gathering){lp_metrics_job(rows->metrics, name), row->op, rows->marks, noise};
}

static void add_requests(const struct step_rows *rows, const struct lp_row *row,
                         struct lp_noise noise)
{
    for (size_t i = 0; row->request_count > 1 && i < row->request_count; i++) {
        const struct lp_row *request = &row->requests[i];
        if (request->due == 0)
            continue;
        struct gathering to = gathering_for(rows, row, request->name, noise);
        to.marks |= request->due < LEAST_DUE_OF_A_PART ? LP_MARK_OPTIONAL : 0;
        /* How often a request is drawn from the mix is itself a matter of chance. */
        to.noise.rate = hypot(noise.rate, 1 / sqrt((double)request->due));
        add_outcomes(&to, request);
        add_replies(&to, request);
    }
}

static void add_phases(const struct step_rows *rows, const struct lp_row *row)
{
    double from_s = 0;
    for (size_t i = 0; row->phase_count > 1 && i < row->phase_count; i++) {
        const struct lp_row *phase = &row->phases[i];
        const double to_s = from_s + phase->active_s;
        const struct lp_noise noise = lp_noise_between(&row->timeline, from_s, to_s);
        from_s = to_s;
        if (phase->due == 0)
            continue;
        LP_AUTO(lp_freep) char *name = lp_format("phase %s", phase->name);
        struct gathering to = gathering_for(rows, row, name, noise);
        to.marks |= phase->due < LEAST_DUE_OF_A_PART ? LP_MARK_OPTIONAL : 0;
        add_outcomes(&to, phase);
        if (row->request_count <= 1)
            add_replies(&to, phase);
    }
}

/* New, or NULL. A model is the same on every runner of a kind, where a device's name need not be.
 */
static char *describe_storage(const struct lp_row_storage *storage)
{
    const char *device = storage->model ? storage->model : storage->device;
    if (!device || !storage->file_system)
        return lp_strdup(device ? device : storage->file_system);
    return lp_format("%s on %s", storage->file_system, device);
}

static void add_step(const struct lp_load *load, const struct lp_step *step, uint32_t marks,
                     struct lp_metrics *metrics)
{
    const struct step_rows rows = {load, step, marks | (step->disturbed ? LP_MARK_DISTURBED : 0),
                                   metrics};
    for (size_t i = 0; i < step->row_count; i++) {
        const struct lp_row *row = &step->rows[i];
        const struct lp_noise noise =
            lp_noise_between(&row->timeline, 0, lp_row_active_s(step, row));
        const struct gathering to = gathering_for(&rows, row, NULL, noise);
        if (!metrics->storage)
            metrics->storage = describe_storage(&row->storage);
        if (!metrics->device)
            metrics->device = lp_strdup(row->storage.device);
        if (is_idle(row))
            continue;
        add_outcomes(&to, row);
        add_replies(&to, row);
        add_packets(&to, row);
        add_requests(&rows, row, noise);
        add_phases(&rows, row);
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

static bool are_disturbed(const struct lp_step *repeats, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (!repeats[i].disturbed)
            return false;
    return true;
}

/* If the last step held too, the limit lies somewhere beyond it. */
static void add_progression(const struct lp_load *load, struct lp_metrics *metrics)
{
    bool undecided = false;
    struct lp_metric_run last = {0};
    struct lp_metric_run count = {.marks = LP_MARK_AT_LEAST};
    for (size_t i = 0; i < load->step_count; i += lp_load_repeats(load, i)) {
        bool held = lp_steps_verdict(&load->steps[i], lp_load_repeats(load, i)) == LP_VERDICT_HELD;
        undecided |= are_disturbed(&load->steps[i], lp_load_repeats(load, i));
        last.value = held ? load->steps[i].values[0].number : last.value;
        last.marks = held ? LP_MARK_AT_LEAST : 0;
        count.value += held;
        count.marks &= last.marks;
    }
    if (load->varied[0].unit == LP_UNIT_DURATION)
        last.value /= 1e9;
    struct lp_metric_job *job = lp_metrics_job(metrics, LP_METRIC_STEPS_JOB);
    if (load->search.ran) {
        const struct lp_search *search = &load->search;
        double held = search->highest_held.text ? search->highest_held.number : 0;
        last = (struct lp_metric_run){.value = load->varied[0].unit == LP_UNIT_DURATION ? held / 1e9
                                                                                        : held,
                                      .marks = search->lowest_broken.text ? 0 : LP_MARK_AT_LEAST};
    }
    if (undecided)
        last = count = disturbed;
    if (load->search.ran || is_rising(load))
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
        bool broken = lp_steps_verdict(&load->steps[first], count) == LP_VERDICT_BROKEN &&
                      !are_disturbed(&load->steps[first], count);
        any_broken |= broken;
        /* The figures of an overloaded step do not repeat, and the next search takes other steps,
         * so no baseline should keep them. */
        bool passing = (broken && any_held) || load->search.ran;
        for (size_t i = first; i < first + count; i++)
            add_step(load, &load->steps[i], passing ? LP_MARK_OPTIONAL : 0, metrics);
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
