#include "load/view/knee.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

size_t lp_knee(const double *throughputs, size_t count)
{
    double peak = 0;
    for (size_t i = 0; i < count; i++)
        peak = fmax(peak, throughputs[i]);
    for (size_t i = 0; i < count; i++)
        if (peak > 0 && throughputs[i] >= LP_KNEE_SHARE * peak)
            return i;
    return count;
}

/* Latency has grown when the median and p99 are both higher by this factor. */
#define LATENCY_GROWS 1.2
/* Throughput is still rising while it gains this share of what the varied key gains. */
#define KEEPS_PACE 0.5

static double value_at(const struct lp_summary *summary, size_t setting)
{
    return summary->settings[setting].steps->values[0].number;
}

bool lp_shape_is_progression(const struct lp_summary *summary)
{
    if (summary->load->varied_count != 1 || !summary->load->varied[0].numeric)
        return false;
    /* More of these is not more load. */
    static const char *const idle_keys[] = {"seed", "duration", "warmup"};
    for (size_t i = 0; i < LP_COUNT(idle_keys); i++)
        if (strcmp(summary->load->varied[0].key, idle_keys[i]) == 0)
            return false;
    for (size_t i = 1; i < summary->setting_count; i++) {
        if (!(value_at(summary, i) > value_at(summary, i - 1)))
            return false;
        if (summary->settings[i].verdict == LP_VERDICT_HELD &&
            summary->settings[i - 1].verdict != LP_VERDICT_HELD)
            return false;
    }
    return summary->setting_count > 1;
}

static bool key_is_of(const char *key, const char *job)
{
    size_t size = strlen(job);
    return strncmp(key, job, size) == 0 && key[size] == '.';
}

static bool key_is_anothers(const struct lp_summary *summary, const char *key, const char *job)
{
    for (size_t i = 0; i < summary->job_count; i++)
        if (key_is_of(key, summary->jobs[i].name))
            return !key_is_of(key, job);
    return false;
}

bool lp_shape_varies_other_jobs(const struct lp_summary *summary, const struct lp_summary_job *job)
{
    for (size_t i = 0; i < summary->load->varied_count; i++)
        if (!key_is_anothers(summary, summary->load->varied[i].key, job->name))
            return false;
    return summary->load->varied_count > 0;
}

static struct lp_spread throughput_at(const struct lp_summary_job *job, size_t setting)
{
    return lp_summary_throughput(job, &job->all.at[setting]);
}

static size_t median_knee(const struct lp_summary_job *job, size_t count)
{
    LP_AUTO(lp_freep) double *throughputs = lp_alloc_array(count, sizeof *throughputs);
    for (size_t i = 0; i < count; i++)
        throughputs[i] = throughput_at(job, i).median;
    return lp_knee(throughputs, count);
}

/* `count` if the repeat has no knee, or did not run to its end at every setting. */
static size_t repeat_knee(const struct lp_summary *summary, const struct lp_summary_job *job,
                          size_t count, size_t repeat)
{
    LP_AUTO(lp_freep) double *throughputs = lp_alloc_array(count, sizeof *throughputs);
    for (size_t i = 0; i < count; i++) {
        const struct lp_summary_setting *setting = &summary->settings[i];
        if (repeat >= setting->step_count || !lp_step_is_judged(&setting->steps[repeat]))
            return count;
        throughputs[i] = lp_summary_step_throughput(job, &setting->steps[repeat]);
    }
    return lp_knee(throughputs, count);
}

/* In small steps a straight line comes within 90% of its own end, which makes no knee. */
static bool rises_to_the_end(const struct lp_summary *summary, const struct lp_summary_job *job,
                             size_t knee, size_t last)
{
    if (knee == last)
        return true;
    if (!(value_at(summary, knee) > 0))
        return false;
    double gain = throughput_at(job, last).median / throughput_at(job, knee).median - 1;
    return gain >= KEEPS_PACE * (value_at(summary, last) / value_at(summary, knee) - 1);
}

static bool percentile_grows(const struct lp_row *from, const struct lp_row *to, double percent)
{
    struct lp_figure before = lp_summary_percentile(&from->latency, percent);
    return !before.at_least &&
           lp_summary_percentile(&to->latency, percent).value > LATENCY_GROWS * before.value;
}

static enum lp_beyond look_beyond(const struct lp_summary_job *job, size_t knee, size_t last)
{
    const struct lp_row *at_knee = &job->all.at[knee].sum;
    struct lp_spread peak = throughput_at(job, knee);
    double lowest = peak.median;
    bool more_errors = false;
    for (size_t i = knee + 1; i <= last; i++) {
        struct lp_spread here = throughput_at(job, i);
        peak = here.median > peak.median ? here : peak;
        lowest = fmin(lowest, here.median);
        more_errors |= lp_row_errors(&job->all.at[i].sum) > lp_row_errors(at_knee);
    }

    struct lp_spread end = throughput_at(job, last);
    if (end.median < LP_KNEE_SHARE * peak.median && end.high < peak.low)
        return LP_BEYOND_FALLS;
    if (lowest < LP_KNEE_SHARE * peak.median)
        return LP_BEYOND_UNCLEAR;
    const struct lp_row *at_end = &job->all.at[last].sum;
    bool slower = percentile_grows(at_knee, at_end, 50) && percentile_grows(at_knee, at_end, 99);
    return slower && !more_errors ? LP_BEYOND_ONLY_LATENCY : LP_BEYOND_LEVEL;
}

static void classify(struct lp_load_shape *shape, const struct lp_summary *summary,
                     const struct lp_summary_job *job)
{
    for (size_t i = 1; i < shape->repeat_count; i++) {
        if (shape->repeat_knees[i] != shape->repeat_knees[0]) {
            shape->kind = LP_SHAPE_UNDECIDED;
            /* A fall is told only where the repeats' ranges are apart, so it stands regardless. */
            if (look_beyond(job, shape->knee, shape->last) == LP_BEYOND_FALLS)
                shape->beyond = LP_BEYOND_FALLS;
            return;
        }
    }
    if (shape->repeat_count > 1)
        shape->knee = shape->repeat_knees[0];
    if (rises_to_the_end(summary, job, shape->knee, shape->last)) {
        shape->kind = LP_SHAPE_RISING;
        return;
    }
    shape->kind = LP_SHAPE_KNEE;
    shape->beyond = look_beyond(job, shape->knee, shape->last);
}

void lp_shape_init(struct lp_load_shape *shape, const struct lp_summary *summary,
                   const struct lp_summary_job *job)
{
    *shape = (struct lp_load_shape){.kind = LP_SHAPE_NONE};
    /* With a rate, throughput is what was asked for, and flat or rising by choice. */
    if (job->paced || !lp_shape_is_progression(summary) || lp_shape_varies_other_jobs(summary, job))
        return;
    size_t count = 0;
    while (count < summary->setting_count && summary->settings[count].complete_count > 0)
        count++;
    shape->knee = median_knee(job, count);
    if (count < 2 || shape->knee == count)
        return;

    shape->last = count - 1;
    for (size_t repeat = 0; repeat < summary->settings[0].step_count; repeat++) {
        size_t knee = repeat_knee(summary, job, count, repeat);
        if (knee < count)
            *LP_APPEND(shape->repeat_knees, shape->repeat_count) = knee;
    }
    classify(shape, summary, job);
}

void lp_shape_done(struct lp_load_shape *shape)
{
    free(shape->repeat_knees);
    *shape = (struct lp_load_shape){0};
}
