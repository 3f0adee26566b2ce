#include "base/clock_offset.h"

#include <stdbool.h>

#include "base/memory.h"

#define DRIFT_DIVISOR 10000

uint64_t lp_offset_error_ns(const struct lp_offset *offset, uint64_t now_ns)
{
    return offset->error_ns + (now_ns - LP_MIN(now_ns, offset->taken_ns)) / DRIFT_DIVISOR;
}

void lp_offset_learn(struct lp_offset *offset, uint64_t sent_ns, uint64_t peer_ns,
                     uint64_t answered_ns)
{
    uint64_t half_ns = (answered_ns - sent_ns) / 2;
    /* Redis's clock has a resolution of one microsecond. */
    const struct lp_offset fresh = {peer_ns - sent_ns - half_ns, half_ns + 1000, answered_ns};
    uint64_t error_ns = lp_offset_error_ns(offset, answered_ns);
    uint64_t apart_ns =
        LP_MIN(fresh.ahead_ns - offset->ahead_ns, offset->ahead_ns - fresh.ahead_ns);
    bool was_set = apart_ns > error_ns + fresh.error_ns; /* Both cannot be right. */
    if (offset->taken_ns == 0 || fresh.error_ns <= error_ns || was_set)
        *offset = fresh;
}
