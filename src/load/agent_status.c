#include "load/agent_status.h"

#include <math.h>
#include <stdlib.h>

#include "base/memory.h"

#define FAULTS_NAMED 3
#define AGENTS_NAMED 8

void lp_agents_done(struct lp_agents *agents)
{
    for (size_t i = 0; i < agents->count; i++) {
        free(agents->entries[i].name);
        free(agents->entries[i].host);
        free(agents->entries[i].fault);
    }
    free(agents->entries);
    *agents = (struct lp_agents){0};
}

double lp_agents_skew_ns(const struct lp_agents *agents)
{
    double first = NAN;
    double last = NAN;
    for (size_t i = 0; i < agents->count; i++) {
        first = fmin(first, agents->entries[i].late_ns);
        last = fmax(last, agents->entries[i].late_ns);
    }
    return last - first;
}

bool lp_agents_started_together(const struct lp_agents *agents, double window_s)
{
    return !(lp_agents_skew_ns(agents) > window_s * 1e9 / 20);
}

double lp_agents_clock_error_ns(const struct lp_agents *agents)
{
    double worst = NAN;
    for (size_t i = 0; i < agents->count; i++)
        worst = fmax(worst, agents->entries[i].clock_error_ns);
    return worst;
}

char *lp_agents_faults(const struct lp_agents *agents)
{
    LP_AUTO(lp_freep) char *text = NULL;
    size_t size = 0;
    size_t faults = 0;
    FILE *out = lp_memory_stream(&text, &size);
    for (const struct lp_agent_status *at = agents->entries; at != agents->entries + agents->count;
         at++)
        if (at->fault && faults++ < FAULTS_NAMED)
            fprintf(out, "%s%s (%s)", faults > 1 ? ", " : "", at->name, at->fault);
    if (faults > FAULTS_NAMED)
        fprintf(out, " and %zu more", faults - FAULTS_NAMED);
    fclose(out);
    return faults ? LP_TAKE(text) : NULL;
}

char *lp_agents_list(const struct lp_agents *agents,
                     bool (*test)(const struct lp_agent_status *agent))
{
    LP_AUTO(lp_freep) char *names = NULL;
    size_t size = 0;
    size_t count = 0;
    FILE *out = lp_memory_stream(&names, &size);
    for (const struct lp_agent_status *at = agents->entries; at != agents->entries + agents->count;
         at++)
        if (test(at) && count++ < AGENTS_NAMED)
            fprintf(out, "%s%s", count > 1 ? ", " : "", at->name);
    if (count > AGENTS_NAMED)
        fprintf(out, " and %zu more", count - AGENTS_NAMED);
    fclose(out);
    return count ? lp_format("%zu of %zu agent%s (%s)", count, agents->count,
                             agents->count == 1 ? "" : "s", names)
                 : NULL;
}

double lp_throttling_share(const struct lp_throttling *throttling)
{
    return throttling->periods ? (double)throttling->throttled_periods / (double)throttling->periods
                               : 0;
}
