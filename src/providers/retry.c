#include "providers/retry.h"

#include "base/clock.h"
#include "base/interrupt.h"
#include "base/random.h"
#include "base/units.h"

int lp_retry_check(const struct lp_retry *policy, struct lp_error *err)
{
    if (policy->uninterruptible)
        return policy->yields_if_pressed && lp_interrupt_is_repeated()
                   ? lp_error_set(err, -EINTR, "interrupted")
                   : 0;
    if (lp_interrupt_signal() && !policy->ignores_signals)
        return lp_error_set(err, -EINTR, "interrupted");
    return policy->cancelled ? lp_error_set(err, -ECANCELED, "cancelled") : 0;
}

int lp_retry_pause(const struct lp_retry *policy, uint64_t pause_ns, struct lp_error *err)
{
    uint64_t until_ns = lp_now_ns() + pause_ns;
    for (;;) {
        int rc = lp_retry_check(policy, err);
        uint64_t now_ns = lp_now_ns();
        if (rc < 0 || now_ns >= until_ns)
            return rc;
        struct timespec nap = lp_timespec(LP_MIN(until_ns - now_ns, 100 * LP_MS));
        nanosleep(&nap, NULL);
    }
}

uint64_t lp_retry_backoff_ns(uint32_t retry, uint64_t asked_ns)
{
    struct lp_random random = {lp_now_ns()};
    uint64_t pause_ns = (250 * LP_MS) << LP_MIN(retry, 6);
    pause_ns += lp_random_below(&random, pause_ns / 4);
    return LP_MAX(pause_ns, LP_MIN(asked_ns, 60 * LP_S));
}

int lp_retry_poll(const struct lp_retry *policy, uint64_t since_ns, uint64_t timeout_ns,
                  struct lp_error *err)
{
    uint64_t age_ns = lp_now_ns() - since_ns;
    if (age_ns >= timeout_ns)
        return lp_error_set(err, -ETIMEDOUT, "gave up after %s",
                            lp_units_round((double)age_ns, LP_UNIT_DURATION).text);
    /* A wait is measured to within an eighth, and a long one does not load the API. */
    return lp_retry_pause(policy, LP_MIN(LP_MAX(age_ns / 8, 250 * LP_MS), 5 * LP_S), err);
}
