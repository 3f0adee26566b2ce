#include "load/shortfall.h"

#include <math.h>

#include "base/clock.h"

#define SHORTFALL 0.01
#define OVERRUN 0.1

/* A job with an end of its own can fall behind and still send everything inside the window. Slow
 * last answers and random arrivals also make it run long, but they make no request wait. */
static double overrun(const struct lp_row *row)
{
    if (!(row->rate > 0) || row->due < 2 || row->service.count == 0)
        return 0;
    double asked_s = (double)row->due / row->rate;
    double over_s = row->active_s - asked_s;
    double wait_s = (lp_histogram_mean(&row->latency) - lp_histogram_mean(&row->service)) / LP_S;
    return over_s > OVERRUN * asked_s && wait_s > over_s / 4 ? over_s / row->active_s : 0;
}

double lp_row_missed_share(const struct lp_row *row)
{
    /* One request that was due at the last moment may be sent just after it. */
    bool missed = row->due - row->sent_in_window > 1 && lp_row_shortfall(row) > SHORTFALL;
    return fmax(missed && !isnan(row->rate) ? lp_row_shortfall(row) : 0, overrun(row));
}
