/* Timings in our own results: a progression's steps, staging records, and the samples of `grow`. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "load/load.h"
#include "load/shortfall.h"
#include "result/result_json.h"
#include "scale/json.h"
#include "scale/readers/reading.h"
#include "scale/scale.h"
#include "text/format.h"
#include "text/json/sniff.h"

#include <assert.h>
static const char fell_behind[] = "fell_behind";

static bool sniff(const struct lp_file_format_sample *sample)
{
    const struct lp_slice head = sample->text;
    return lp_json_sniff_key(head, "format") && lp_slice_contains(head, "\"" LP_RESULT_FORMAT "\"");
}

static void add_root(struct lp_timings_reading *reading, const char *name, double scale,
                     double seconds, double throughput)
{
    const struct lp_sample sample = {
        .scale = lp_reading_scale(reading, lp_slice_of(name), scale),
        .seconds = seconds,
        .throughput = throughput,
    };
    lp_reading_add(reading,
                   lp_timings_operation(reading->timings, LP_NO_OPERATION, name, strlen(name)),
                   &sample, 0);
}

static void read_samples(struct lp_timings_reading *reading, const struct lp_timings *samples)
{
    LP_AUTO(lp_freep) uint32_t *ours = lp_alloc_array(samples->count, sizeof(*ours));
    for (size_t i = 0; i < samples->count; i++) {
        const struct lp_timed_operation *theirs = &samples->operations[i];
        uint32_t parent = theirs->parent == LP_NO_OPERATION ? theirs->parent : ours[theirs->parent];
        ours[i] =
            lp_timings_operation(reading->timings, parent, theirs->name, strlen(theirs->name));
    }
    LP_AUTO(lp_freep) struct lp_sample_index *places = lp_timings_in_order(samples);
    double run_scale = NAN; /* A run's children follow it. */
    for (size_t i = 0; i < samples->samples; i++) {
        const struct lp_timed_operation *theirs = &samples->operations[places[i].operation];
        struct lp_sample sample = lp_timings_get(samples, places[i]);
        if (theirs->parent == LP_NO_OPERATION)
            run_scale = lp_reading_scale(reading, lp_slice_of(theirs->name), sample.scale);
        if (reading->options->scale_from != LP_SCALE_FROM_FIELD)
            sample.scale = run_scale;
        lp_reading_add(reading, ours[places[i].operation], &sample, 0);
    }
}

static int by_start(const void *left, const void *right)
{
    const struct lp_staging_record *a = left;
    const struct lp_staging_record *b = right;
    return a->start_s != b->start_s ? (a->start_s < b->start_s ? -1 : 1) : strcmp(a->id, b->id);
}

static bool is_wait(const struct lp_staging_record *record)
{
    const char *last_word = strrchr(record->operation, '_');
    return last_word && strcmp(last_word, "_wait") == 0;
}

/* A call that is sent while another is unanswered may queue behind it. The later of a burst then
 * take longer, and they are also the ones with the higher counts. The records are in order. */
static void note_overlap(struct lp_timings_reading *reading, const struct lp_staging *staging)
{
    size_t calls = 0;
    size_t behind = 0;
    double busy_until_s = -INFINITY;
    for (size_t i = 0; i < staging->count; i++) {
        const struct lp_staging_record *record = &staging->records[i];
        if (is_wait(record))
            continue;
        calls++;
        behind += record->start_s < busy_until_s;
        busy_until_s = fmax(busy_until_s, record->finish_s);
    }
    if (behind > 0)
        lp_warnings_add(reading->warnings, "maybe_queueing",
                        "%s: %zu of %zu staging calls began before an earlier one had ended, so "
                        "what looks like growth may be queueing; confirm it with longpole grow, "
                        "or on a cloud with fleet.concurrency: 1",
                        reading->name, behind, calls);
}

static void read_staging(struct lp_timings_reading *reading, struct lp_staging *staging)
{
    qsort(staging->records, staging->count, sizeof(*staging->records), by_start);
    note_overlap(reading, staging);
    for (size_t i = 0; i < staging->count; i++) {
        const struct lp_staging_record *record = &staging->records[i];
        if (record->failed)
            lp_reading_leave_out(reading, "failed", 0);
        else
            add_root(reading, record->operation, (double)record->scale,
                     record->finish_s - record->start_s, 0);
    }
}

/* The varied key that is the scale, or -1. */
static int find_axis(const struct lp_load *load, const struct lp_timings_options *options)
{
    const char *field = options->scale_field;
    for (size_t i = 0; options->scale_from == LP_SCALE_FROM_FIELD && i < load->varied_count; i++) {
        const char *dot = strrchr(load->varied[i].key, '.');
        if (load->varied[i].numeric && (!field || strcmp(field, load->varied[i].key) == 0 ||
                                        (dot && strcmp(field, dot + 1) == 0)))
            return (int)i;
    }
    return -1;
}

/* "reads", "mixed write" or "reads (reqsize 4KiB)". */
static char *name_of_row(const struct lp_load *load, const struct lp_step *step,
                         const struct lp_row *row, int axis)
{
    char *name = NULL;
    size_t size = 0;
    FILE *out = lp_memory_stream(&name, &size);
    fputs(row->name, out);
    if (lp_step_rows_of(step, row->name) > 1)
        fprintf(out, " %s", row->op);
    for (size_t i = 0; i < load->varied_count; i++)
        if ((int)i != axis)
            fprintf(out, " (%s %s)", lp_load_key_name(load, i), step->values[i].text);
    fclose(out);
    return name;
}

/* Behind its rate a job's queue lengthens for as long as the step lasts, so its latency measures
 * the step. That it could not keep up is a finding all the same. */
static void note_overload(struct lp_timings_reading *reading, const struct lp_load *load,
                          const struct lp_step *step, const struct lp_row *row)
{
    LP_AUTO(lp_freep) char *label = lp_load_label(load, step->values);
    lp_warnings_add(reading->warnings, "fell_behind",
                    "%s: %s fell behind its rate%s%s; such steps are not fitted, and no projection "
                    "holds beyond them",
                    reading->name, row->name, *label ? " at " : "", label);
}

static const char *fault_of(const struct lp_step *step, const struct lp_row *row, double percent)
{
    const struct lp_histogram *latency = &row->latency;
    bool at_least =
        isnan(percent) ? latency->at_least_ns > 0 : lp_histogram_is_at_least(latency, percent);
    return step->partial                  ? "partial_step"
           : latency->count == 0          ? "no_requests"
           : lp_row_missed_share(row) > 0 ? fell_behind
           : at_least                     ? "only_a_lower_bound"
                                          : NULL;
}

/* Whether the job was left out for that at an earlier step. */
static bool fell_behind_before(const struct lp_load *load, const struct lp_step *step,
                               const struct lp_row *row)
{
    for (const struct lp_step *earlier = load->steps; earlier != step; earlier++) {
        const struct lp_row *same = lp_step_find_row(earlier, row->name, row->op);
        if (same && fault_of(earlier, same, NAN) == fell_behind)
            return true;
    }
    return false;
}

/* Whether the key sets how many requests are out at once. */
static bool is_concurrency(const char *key)
{
    const char *dot = strrchr(key, '.');
    key = dot ? dot + 1 : key;
    return strcmp(key, "parallelism") == 0 || strcmp(key, "agents") == 0;
}

/* Whether the row's throughput shows what that key's concurrency gains. A rate sets it instead, and
 * another job's parallelism is only competition. */
static bool follows_concurrency(const struct lp_row *row, const char *key)
{
    LP_AUTO(lp_freep) char *own = lp_format("%s.parallelism", row->name);
    return isnan(row->rate) && is_concurrency(key) &&
           (strcmp(key, own) == 0 || !strstr(key, ".parallelism"));
}

/* `percent` is NAN for the mean. */
static void read_step(struct lp_timings_reading *reading, const struct lp_load *load,
                      const struct lp_step *step, int axis, double percent)
{
    for (size_t i = 0; i < step->row_count; i++) {
        const struct lp_histogram *latency = &step->rows[i].latency;
        const char *fault = fault_of(step, &step->rows[i], percent);
        if (fault == fell_behind && !fell_behind_before(load, step, &step->rows[i]))
            note_overload(reading, load, step, &step->rows[i]);
        if (fault) {
            lp_reading_leave_out(reading, fault, 0);
            continue;
        }
        double ns = isnan(percent) ? lp_histogram_mean(latency)
                                   : (double)lp_histogram_percentile(latency, percent);
        LP_AUTO(lp_freep) char *name = name_of_row(load, step, &step->rows[i], axis);
        add_root(reading, name, axis < 0 ? NAN : step->values[axis].number, ns / 1e9,
                 axis >= 0 && follows_concurrency(&step->rows[i], load->varied[axis].key)
                     ? step->rows[i].per_second
                     : 0);
    }
}

static int read_steps(struct lp_timings_reading *reading, const struct lp_load *load, int axis,
                      struct lp_error *err)
{
    const char *time = reading->options->time_field;
    double percent = NAN;
    for (size_t i = 0; time && i < LP_PERCENTILE_COUNT; i++)
        if (strcmp(time, lp_percentiles[i].name) == 0 || strcmp(time, lp_percentiles[i].field) == 0)
            percent = lp_percentiles[i].percent;
    if (time && isnan(percent) && strcmp(time, "mean") != 0)
        return lp_error_invalid(
            err, "%s: --time is mean, p50, p90, p95, p99, p99.9 or p99.99 here, not \"%s\"",
            reading->name, time);
    for (size_t i = 0; i < load->step_count; i++)
        read_step(reading, load, &load->steps[i], axis, percent);
    return 0;
}

static int read_load(struct lp_timings_reading *reading, struct lp_result *result,
                     struct lp_error *err)
{
    const struct lp_timings_options *options = reading->options;
    int axis = find_axis(lp_load_of(result), options);
    if (options->scale_field && axis < 0)
        return lp_error_invalid(err, "%s: its steps do not vary a number \"%s\"", reading->name,
                                options->scale_field);
    bool wants_steps = options->part ? strcmp(options->part, "steps") == 0 : true;
    bool wants_staging = options->part ? !wants_steps : axis < 0 || !options->scale_field;
    bool steps = wants_steps && (axis >= 0 || options->scale_from != LP_SCALE_FROM_FIELD);
    bool staging = wants_staging && result->staging.count > 0;
    if (!steps && !staging)
        return lp_error_invalid(err, "%s %s", reading->name,
                                wants_steps ? "has one scale only, since its steps vary no number; "
                                              "give several such results with --scale-values"
                                            : "has no staging records");
    if (steps && staging)
        lp_warnings_add(reading->warnings, "mixed_scales",
                        "%s has both steps and staging records, whose scales count different "
                        "things; --part steps or --part staging reads one of them",
                        reading->name);
    if (steps && !staging && axis >= 0) {
        lp_reading_name_scale(reading, lp_load_key_name(lp_load_of(result), (size_t)axis));
        reading->timings->scale_is_concurrency |=
            is_concurrency(lp_load_of(result)->varied[axis].key);
    }
    if (staging)
        read_staging(reading, &result->staging);
    return steps ? read_steps(reading, lp_load_of(result), axis, err) : 0;
}

static int read_timings_file(struct lp_timings_reading *reading, struct lp_error *err)
{
    LP_AUTO(lp_input_done) struct lp_input input = {0};
    LP_AUTO(lp_result_done) struct lp_result result = {0};
    int rc = lp_stream_read_rest(reading->stream, LP_RESULT_BYTES_MAX, &input, err);
    if (rc == 0)
        rc = lp_result_json_parse_totals(&input, &result, err);
    if (rc < 0)
        return rc;
    assert(result.kind);
    if (result.status != LP_STATUS_COMPLETE)
        lp_warnings_add(reading->warnings, "incomplete_input", "%s is from a run that was %s",
                        reading->name, lp_status_names[result.status]);
    if (result.kind == &lp_load_kind)
        return read_load(reading, &result, err);
    if (result.kind != &lp_scale_kind || lp_scale_of(&result)->samples.samples == 0)
        return lp_error_invalid(err, "%s is a %s result, without samples; longpole report draws it",
                                reading->name, result.kind->name);
    lp_reading_name_scale(reading, lp_scale_of(&result)->scale_name);
    read_samples(reading, &lp_scale_of(&result)->samples);
    return 0;
}

const struct lp_file_format lp_result_timings_format = {
    .name = "longpole",
    .sniff = sniff,
    .read_timings = read_timings_file,
};
