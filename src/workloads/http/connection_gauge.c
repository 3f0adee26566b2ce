#include "workloads/http/connection_gauge.h"

static double open_ns_until(const struct lp_connection_gauge *census,
                            const struct lp_window *window, uint64_t now_ns)
{
    uint64_t from_ns = LP_MAX(census->changed_ns, window->start_ns);
    uint64_t to_ns = LP_MIN(now_ns, window->stop_ns);
    return census->open_ns + (to_ns > from_ns ? (double)(to_ns - from_ns) * census->open : 0);
}

static void catch_up(struct lp_connection_gauge *census, const struct lp_window *window,
                     uint64_t now_ns)
{
    census->open_ns = open_ns_until(census, window, now_ns);
    census->changed_ns = LP_MAX(census->changed_ns, now_ns);
}

void lp_connection_gauge_open(struct lp_connection_gauge *census, const struct lp_window *window,
                              uint64_t now_ns)
{
    catch_up(census, window, now_ns);
    census->open++;
    census->opened += now_ns >= window->start_ns && now_ns < window->stop_ns;
}

void lp_connection_gauge_close(struct lp_connection_gauge *census, const struct lp_window *window,
                               uint64_t now_ns)
{
    catch_up(census, window, now_ns);
    census->open--;
}

double lp_connection_gauge_mean(const struct lp_connection_gauge *census,
                                const struct lp_window *window)
{
    if (window->stop_ns <= window->start_ns)
        return census->open;
    return open_ns_until(census, window, window->stop_ns) /
           (double)(window->stop_ns - window->start_ns);
}
