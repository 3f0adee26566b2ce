/* What a run would do, in words; run.h declares it. */
#include <string.h>

#include "base/sanitize.h"
#include "load/load.h"
#include "run/run.h"
#include "text/yaml.h"

static double step_time_ns(const struct lp_plan *plan)
{
    double total_ns = 0;
    for (uint32_t stage = 0; stage < plan->stage_count; stage++) {
        uint64_t longest_ns = 0;
        for (size_t i = 0; i < plan->job_count; i++)
            if (plan->jobs[i].stage == stage)
                longest_ns = LP_MAX(longest_ns, lp_job_end_ns(&plan->jobs[i]));
        total_ns += (double)(plan->warmup_ns + longest_ns);
    }
    return total_ns;
}

static double load_time_ns(const struct lp_run *run)
{
    double total_ns = 0;
    for (size_t i = 0; i < run->progression.setting_count; i++) {
        LP_AUTO(lp_plan_done) struct lp_plan plan = {0};
        struct lp_error unused;
        if (lp_progression_plan(&run->progression, &run->plan, i, &plan, &unused) == 0)
            total_ns += step_time_ns(&plan) * plan.repeat;
    }
    return total_ns;
}

void lp_run_describe(const struct lp_run *run, FILE *out)
{
    lp_yaml_write(out, lp_load_of(&run->result)->plan);
    size_t steps = run->progression.setting_count * run->plan.repeat;
    bool limited = true;
    for (size_t i = 0; i < run->plan.job_count; i++)
        limited &=
            run->plan.jobs[i].limit || run->plan.jobs[i].limit_bytes || run->plan.jobs[i].is_timed;
    if (run->progression.axes[0].search > 0)
        fprintf(out, "# This would search for the highest %s that holds the limits.\n",
                run->progression.axes[0].path);
    else
        fprintf(out, "# This would run %s%zu step%s, %s%s.\n", steps > 1 ? "up to " : "", steps,
                steps > 1 ? "s" : "",
                limited ? "" : lp_units_round(load_time_ns(run), LP_UNIT_DURATION).text,
                limited ? "until the jobs reach their limits" : " of load");

    LP_AUTO(lp_freep) char *lines = NULL;
    size_t size = 0;
    FILE *list = lp_memory_stream(&lines, &size);
    if (run->plan.fleet_map)
        fputs(run->fleet.description, list);
    else
        lp_resources_describe(&run->resources, list);
    fclose(list);
    for (char *rest = lines, *line = NULL; (line = strsep(&rest, "\n")) && *line;) {
        LP_AUTO(lp_freep) char *plain = lp_sanitize_line(line);
        /* An indented line is a detail of the one above. */
        fprintf(out, *plain == ' ' ? "# %s\n" : "# It would %s.\n", plain);
    }
}
