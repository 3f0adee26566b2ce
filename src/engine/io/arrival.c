#include "engine/io/arrival.h"

#include <string.h>

/* Slewing moves both clocks alike, so only a step changes the offset by more than this. */
#define TOLERANCE_NS LP_US
/* Longer than bytes wait to be read. */
#define DISTRUST_NS LP_S

enum {
    READINGS_MAX = 4
};

static bool agrees(const struct lp_arrival_clock *clock, uint64_t before_ns, uint64_t wall_ns,
                   uint64_t after_ns)
{
    uint64_t monotonic_ns = wall_ns - clock->offset_ns;
    return monotonic_ns - (before_ns - TOLERANCE_NS) <= after_ns - before_ns + 2 * TOLERANCE_NS;
}

void lp_arrival_clock_note(struct lp_arrival_clock *clock, uint64_t before_ns, uint64_t wall_ns,
                           uint64_t after_ns)
{
    if (agrees(clock, before_ns, wall_ns, after_ns))
        return;
    if (clock->offset_ns)
        clock->trusted_from_ns = after_ns + DISTRUST_NS;
    clock->offset_ns = wall_ns - (before_ns + (after_ns - before_ns) / 2);
}

uint64_t lp_arrival_clock_check(struct lp_arrival_clock *clock)
{
    uint64_t wall_ns = lp_clock_ns(CLOCK_REALTIME);
    uint64_t after_ns = lp_now_ns();
    if (agrees(clock, after_ns, wall_ns, after_ns))
        return after_ns;
    /* The clock was stepped, or this thread was held up between the two readings. */
    uint64_t before_ns = 0;
    for (int i = 0; i < READINGS_MAX && after_ns - before_ns > TOLERANCE_NS; i++) {
        before_ns = lp_now_ns();
        wall_ns = lp_clock_ns(CLOCK_REALTIME);
        after_ns = lp_now_ns();
    }
    lp_arrival_clock_note(clock, before_ns, wall_ns, after_ns);
    return after_ns;
}

uint64_t lp_arrival_time(struct lp_arrival_clock *clock, const void *control, size_t size,
                         uint64_t now_ns)
{
    const struct cmsghdr *header = control;
    clock->is_exact = size >= CMSG_LEN(sizeof(struct timespec)) &&
                      now_ns >= clock->trusted_from_ns && header->cmsg_level == SOL_SOCKET &&
                      header->cmsg_type == SCM_TIMESTAMPNS;
    if (!clock->is_exact)
        return now_ns;
    struct timespec wall;
    memcpy(&wall, CMSG_DATA(header), sizeof wall);
    uint64_t arrival_ns = (uint64_t)wall.tv_sec * LP_S + (uint64_t)wall.tv_nsec - clock->offset_ns;
    return arrival_ns < now_ns ? arrival_ns : now_ns;
}
