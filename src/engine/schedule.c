#include "engine/schedule.h"

#include <math.h>

#include "base/clock.h"

/* Requests a second, each second. */
static double slope(const struct lp_job_phase *phase)
{
    return (phase->to - phase->from) / lp_seconds(phase->duration_ns);
}

double lp_schedule_count(const struct lp_schedule *schedule, double elapsed_ns)
{
    if (!schedule->phases)
        return elapsed_ns * schedule->per_second / 1e9;
    const struct lp_job_phase *phase = &schedule->phases[lp_phases_find(
        schedule->phases, schedule->phase_count, (uint64_t)elapsed_ns)];
    double into_s = fmin(elapsed_ns - (double)phase->start_ns, (double)phase->duration_ns) / 1e9;
    return (phase->due_before + (phase->from + slope(phase) * into_s / 2) * into_s) /
           schedule->batch;
}

double lp_schedule_phased_time_ns(const struct lp_schedule *schedule, double count)
{
    double due = count * schedule->batch;
    uint32_t low = 0;
    for (uint32_t high = schedule->phase_count; low < high;) {
        uint32_t middle = (low + high) / 2;
        if (schedule->phases[middle].due_by_end > due)
            high = middle;
        else
            low = middle + 1;
    }
    if (low == schedule->phase_count)
        return INFINITY;

    /* The root of from t + slope t^2 / 2 = left, in the form that holds for a slope of 0 too. */
    const struct lp_job_phase *phase = &schedule->phases[low];
    double left = due - phase->due_before;
    double rate_then = sqrt(fmax(phase->from * phase->from + 2 * slope(phase) * left, 0));
    double into_ns = left > 0 ? 2e9 * left / (phase->from + rate_then) : 0;
    return (double)phase->start_ns + fmin(into_ns, (double)(phase->duration_ns - 1));
}
