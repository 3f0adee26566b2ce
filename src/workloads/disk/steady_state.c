#include "workloads/disk/steady_state.h"

#include <math.h>
#include <string.h>

#include "base/memory.h"
#include "base/units.h"

int lp_steady_criterion_parse(const char *text, struct lp_steady_criterion *out,
                              struct lp_error *err)
{
    static const char *const names[] = {
        "iops:", "bw:", "lat:", "iops_slope:", "bw_slope:", "lat_slope:"};
    static const enum lp_unit units[] = {LP_UNIT_COUNT, LP_UNIT_BYTES, LP_UNIT_DURATION};
    for (size_t i = 0; i < LP_COUNT(names); i++) {
        if (strncmp(text, names[i], strlen(names[i])) != 0)
            continue;
        const char *limit = text + strlen(names[i]);
        struct lp_steady_criterion read = {(enum lp_steady_metric)(i % LP_STEADY_METRICS),
                                           i >= LP_STEADY_METRICS, strchr(limit, '%') != NULL, 0};
        int rc = lp_units_parse(limit, read.is_relative ? LP_UNIT_FRACTION : units[read.metric],
                                &read.limit, err);
        if (rc == 0 && !(read.limit > 0))
            return lp_error_invalid(err, "the limit must be above 0");
        if (rc == 0)
            *out = read;
        return rc;
    }
    return lp_error_invalid(err, "expected iops, bw or lat, with or without _slope, and a limit, "
                                 "as in iops:5%%");
}

struct lp_steady_finding lp_steady_judge(const struct lp_steady_criterion *criterion,
                                         const struct lp_steady_sample *samples, size_t count,
                                         double interval_s)
{
    struct lp_steady_finding found = {0};
    for (size_t i = 0; i < count; i++)
        for (size_t metric = 0; metric < LP_STEADY_METRICS; metric++)
            found.means.values[metric] += samples[i].values[metric] / (double)count;

    const double mean = found.means.values[criterion->metric];
    double products = 0;
    double squares = 0;
    for (size_t i = 0; i < count; i++) {
        double time_s = ((double)i - (double)(count - 1) / 2) * interval_s;
        double distance = samples[i].values[criterion->metric] - mean;
        found.deviation = fmax(found.deviation, fabs(distance));
        products += time_s * distance;
        squares += time_s * time_s;
    }
    found.slope = products / squares;
    found.criterion = criterion->by_slope ? found.slope : found.deviation;
    if (criterion->is_relative && mean > 0)
        found.criterion /= mean;
    found.is_steady = mean > 0 && fabs(found.criterion) < criterion->limit;
    return found;
}
