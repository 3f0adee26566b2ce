/* What became of each agent of a fleet in one step. A zeroed struct is "there was no fleet". */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct lp_agent_status {
    char *name;
    char *host;  /* NULL for an agent that never came. */
    char *fault; /* Why it did not report the whole step; NULL if it did. */
    /* NAN where it never started. How long after the agreed time it did (the worst, if jobs run
     * one after another), and how far its idea of that time may have been off. */
    double late_ns, clock_error_ns;
};

struct lp_agents {
    struct lp_agent_status *entries;
    size_t count;
};

void lp_agents_done(struct lp_agents *agents);
/* From the first agent's start to the last one's; NAN if none started. */
double lp_agents_skew_ns(const struct lp_agents *agents);
/* Whether the skew is too small a part of the window to matter: at most a twentieth. */
bool lp_agents_started_together(const struct lp_agents *agents, double window_s);
/* The largest; NAN if none started. */
double lp_agents_clock_error_ns(const struct lp_agents *agents);
/* "a-3 (silent for 10 s), a-7 (...) and 4 more"; NULL if none has a fault. A new string. */
char *lp_agents_faults(const struct lp_agents *agents);
