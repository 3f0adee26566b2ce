/* What a run would do, in words; run.h declares it. */
#include <string.h>

#include "base/sanitize.h"
#include "load/load.h"
#include "run/run.h"
#include "text/yaml.h"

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
                limited ? "" : lp_units_round(run->planned_load_ns, LP_UNIT_DURATION).text,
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
