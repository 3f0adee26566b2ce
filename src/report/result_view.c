#include "report/result_view.h"

#include <inttypes.h>

#include "report/probes_view.h"

static void add_status(const struct lp_result *result, struct lp_view *view)
{
    if (result->status == LP_STATUS_COMPLETE)
        return;
    lp_view_add_finding(view, LP_TONE_BAD, "The run %s%s%s. What follows covers only what ran.",
                        result->status == LP_STATUS_INTERRUPTED ? "was interrupted"
                                                                : "is incomplete",
                        result->error ? ": " : "", result->error ? result->error : "");
}

/* With a gate's and the probes' own checks, these agree with the exit status. */
static void add_checks(const struct lp_result *result, struct lp_view *view)
{
    bool complete = result->status == LP_STATUS_COMPLETE;
    lp_view_add_check(view, complete ? LP_CHECK_PASSED : LP_CHECK_UNDECIDED, "run", "complete",
                      "%s", result->error ? result->error : lp_status_names[result->status]);
    if (!result->kind->held || !complete)
        return;
    bool held = result->kind->held(result);
    lp_view_add_check(view, held ? LP_CHECK_PASSED : LP_CHECK_FAILED, "run", "limits",
                      "%s step held its limits", held ? "a" : "no");
}

static void add_known(struct lp_view *view, const char *name, const char *value)
{
    if (value)
        lp_view_add_fact(view, name, "%s", value);
}

static void add_origin(const struct lp_result *result, struct lp_view *view)
{
    const struct lp_origin *origin = &result->origin;
    add_known(view, "Run", result->run_id);
    add_known(view, "Started", origin->start_time);
    add_known(view, "Host", origin->host);
    add_known(view, "Kernel", origin->kernel);
    add_known(view, "CPU", origin->cpu);
    if (origin->cpus > 0)
        lp_view_add_fact(view, "CPUs", "%" PRIu32, origin->cpus);
    add_known(view, "Build", origin->build);
    /* Without a build, the result has no origin of ours and its seed is unknown. */
    if (origin->build && lp_result_has_seed(result))
        lp_view_add_fact(view, "Seed", "%" PRIu64, origin->seed);
    if (origin->command)
        lp_view_add_listing(view, "Command", origin->command);
}

void lp_result_view(const struct lp_result *result, struct lp_view *view)
{
    add_status(result, view);
    lp_probes_view_findings(&result->probes, view);
    for (size_t i = 0; i < result->warnings.count; i++)
        lp_lines_add(&view->warnings, "%s", result->warnings.items[i].message);
    add_checks(result, view);
    add_origin(result, view);
    result->kind->view(result, view);
    lp_probes_view_table(&result->probes, view);
}
