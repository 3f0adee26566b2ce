#include "engine/suspension.h"

#include "base/clock.h"
#include "base/cpus.h"
#include "base/memory.h"

/* Less than this may be a slow timer. */
#define LEAST_NS (20 * LP_MS)
/* Reading the scheduler's figures costs more than a sleep, so it is done this seldom. */
#define READING_NS (500 * LP_MS)

void lp_suspension_note(struct lp_suspension *suspension, uint64_t from_ns, uint64_t due_ns,
                        uint64_t now_ns)
{
    uint64_t since_ns = LP_MAX(due_ns, from_ns);
    uint64_t late_ns = LP_MAX(now_ns, since_ns) - since_ns;
    if (late_ns < LEAST_NS && now_ns - suspension->use.at_ns < READING_NS)
        return;
    /* Waiting for a CPU is no stop: the shards may have had one meanwhile. */
    const struct lp_cpu_use use = lp_cpus_thread_use();
    uint64_t waited_ns = suspension->use.at_ns ? lp_cpus_waited_ns(suspension->use, use) : 0;
    if (late_ns >= waited_ns + LEAST_NS)
        suspension->total_ns += late_ns - waited_ns;
    suspension->use = use;
    suspension->use.at_ns = now_ns;
}
