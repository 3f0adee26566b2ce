/* When bytes arrived, by the kernel's receive timestamps. Those are on the wall clock, which can be
 * stepped, so each is turned into monotonic time by an offset that is checked before it is used. */
#pragma once

#include <stdbool.h>
#include <sys/socket.h>

#include "base/clock.h"

/* The room for a timestamp among a message's control data. */
#define LP_ARRIVAL_CONTROL_BYTES CMSG_SPACE(sizeof(struct timespec))

/* One for each loop. It starts zeroed. */
struct lp_arrival_clock {
    uint64_t offset_ns;       /* The wall clock less the monotonic one. */
    uint64_t trusted_from_ns; /* Until then, a timestamp may be from before a step. */
    bool is_exact;            /* The last read was dated by the kernel. */
};

/* Takes a reading of the wall clock, made between two of the monotonic clock. */
void lp_arrival_clock_note(struct lp_arrival_clock *clock, uint64_t before_ns, uint64_t wall_ns,
                           uint64_t after_ns);
/* Call this after the reads that are to be dated. Gives the monotonic time. */
uint64_t lp_arrival_clock_check(struct lp_arrival_clock *clock);
/* When the last bytes of a read arrived, or `now_ns` if that is not known. `control` is what
 * recvmsg() gave. */
uint64_t lp_arrival_time(struct lp_arrival_clock *clock, const void *control, size_t size,
                         uint64_t now_ns);
