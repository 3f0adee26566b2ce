/* What became of each agent of a fleet in one step. A zeroed struct is "there was no fleet". */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* What a CPU quota did inside a window. All zero where there was none. */
struct lp_throttling {
    double cpus, period_s;
    uint64_t periods, throttled_periods;
};

/* The share of the periods in which it stopped the process; 0 if there were none. */
double lp_throttling_share(const struct lp_throttling *throttling);

struct lp_agent_status {
    char *name;
    char *host;  /* NULL for an agent that never came. */
    char *fault; /* Why it did not report the whole step; NULL if it did. */
    /* NAN where it never started. How long after the agreed time it did (the worst, if jobs run
     * one after another), and how far its idea of that time may have been off. */
    double late_ns, clock_error_ns;
    bool lacked_io_uring;
    uint32_t throttled_periods;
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
/* "2 of 4 agents (a-1, a-3)", of those that pass the test; NULL if none does. A new string. */
char *lp_agents_list(const struct lp_agents *agents,
                     bool (*test)(const struct lp_agent_status *agent));
/* "a-3 (silent for 10 s), a-7 (...) and 4 more"; NULL if none has a fault. A new string. */
char *lp_agents_faults(const struct lp_agents *agents);
