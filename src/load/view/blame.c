#include "load/view/blame.h"

#include <string.h>

const char *lp_blame_text(const char *broken_limit, const char *job)
{
    size_t size = strlen(job);
    bool is_its = strncmp(broken_limit, job, size) == 0 && broken_limit[size] == ':' &&
                  broken_limit[size + 1] == ' ';
    return is_its ? broken_limit + size + 2 : NULL;
}

static size_t count_broken(const struct lp_step *step, const char *job)
{
    size_t count = 0;
    for (size_t i = 0; i < step->broken_count; i++)
        count += !job || lp_blame_text(step->broken_limits[i], job) != NULL;
    return count;
}

const struct lp_step *lp_blame_first_step(const struct lp_summary_setting *setting, const char *job)
{
    for (size_t i = 0; i < setting->step_count; i++)
        if (!setting->steps[i].partial && count_broken(&setting->steps[i], job) > 0)
            return &setting->steps[i];
    return NULL;
}

/* Whether the setting would be broken if the job's limits were the only ones. */
static bool breaks_it_alone(const struct lp_summary_setting *setting, const char *job)
{
    LP_AUTO(lp_freep) struct lp_step *own = lp_alloc_array(setting->step_count, sizeof *own);
    for (size_t i = 0; i < setting->step_count; i++) {
        own[i].partial = setting->steps[i].partial;
        own[i].broken_count = count_broken(&setting->steps[i], job);
    }
    return lp_steps_verdict(own, setting->step_count) == LP_VERDICT_BROKEN;
}

bool lp_blame_falls_on(const struct lp_summary *summary, size_t setting, const char *job)
{
    const struct lp_summary_setting *at = &summary->settings[setting];
    if (at->verdict != LP_VERDICT_BROKEN || !lp_blame_first_step(at, job))
        return false;
    if (breaks_it_alone(at, job))
        return true;
    /* Jobs that took turns share the blame; one that slipped once beside a culprit has none. */
    for (size_t i = 0; i < summary->job_count; i++)
        if (breaks_it_alone(at, summary->jobs[i].name))
            return false;
    return true;
}
