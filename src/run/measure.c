#include "run/measure.h"

#include <string.h>

#include "base/cpus.h"
#include "base/interrupt.h"
#include "command/flag_values.h"
#include "command/progress_display.h"
#include "load/load.h"
#include "plan/io_properties.h"
#include "plan/path.h"
#include "run/run.h"

const struct lp_flag lp_measure_flags[] = {
    {"set", .value = "KEY=VALUE",
     .help = "Change a key of the plan: duration, JOB.KEY, limits.p99, steps.values. The value "
             "null removes it."},
    {"destroy", .value = "PATH",
     .help = "Allow writes to this block device, or to this file that longpole did not make."},
    {"dry-run", .help = "Print the resolved plan and what it would create; touch nothing."},
    {0},
};

static int apply_set(struct lp_node *document, const char *assignment, struct lp_error *err)
{
    LP_AUTO(lp_freep) char *path = NULL;
    LP_AUTO(lp_node_freep) struct lp_node *value = NULL;
    int rc = lp_flag_assignment_read(assignment, &path, &value, err);
    if (rc == 0 && (rc = lp_plan_path_set(document, path, value, err)) < 0)
        lp_error_prefix(err, "--set %s", path);
    return rc;
}

/* Every step would overrule it. */
static int refuse_set_of_varied(const struct lp_run *run, const char *assignment,
                                struct lp_error *err)
{
    LP_AUTO(lp_freep) char *set = lp_strndup(assignment, strcspn(assignment, "="));
    for (size_t i = 0; i < run->progression.axis_count; i++) {
        const char *path = run->progression.axes[i].path;
        if (lp_plan_path_same(run->plan.document, path, set))
            return lp_error_invalid(err,
                                    "--set %s: the plan's steps vary this key; set steps.values, "
                                    "or remove the steps with --set steps=null",
                                    path);
    }
    return 0;
}

static int check_outputs(const struct lp_run *run, const struct lp_outputs *outputs,
                         struct lp_error *err)
{
    const char *const paths[] = {outputs->result_path, outputs->html_path};
    for (size_t i = 0; i < LP_COUNT(paths); i++)
        if (paths[i] && lp_resources_reads(&run->resources, paths[i]))
            return lp_error_invalid(err, "%s is also an input, and would be overwritten", paths[i]);
    return lp_outputs_check(outputs, NULL, 0, err);
}

static bool edits_plan(const struct lp_measure *measure, const struct lp_argument *given)
{
    const char *name = given->option->name;
    return strcmp(name, "set") == 0 || (measure->own_set && strcmp(name, measure->own_set) == 0);
}

static int apply_flags(const struct lp_arguments *arguments, const struct lp_measure *measure,
                       struct lp_run *run, struct lp_error *err)
{
    const struct lp_argument *end = arguments->given + arguments->given_count;
    int rc = 0;
    for (const struct lp_argument *given = arguments->given; rc == 0 && given != end; given++)
        if (edits_plan(measure, given))
            rc = apply_set(measure->document, given->value, err);
        else if (strcmp(given->option->name, "destroy") == 0)
            *LP_APPEND(run->resources.permissions.paths, run->resources.permissions.count) =
                given->value;
    return rc;
}

static int read_plan(const struct lp_arguments *arguments, const struct lp_measure *measure,
                     struct lp_run *run, struct lp_error *err)
{
    struct lp_node *document = measure->document;
    for (size_t i = 0; measure->warnings && i < measure->warnings->count; i++)
        lp_warnings_add(&run->step_warnings, measure->warnings->items[i].code, "%s",
                        measure->warnings->items[i].message);
    int rc = lp_io_properties_resolve(document, &run->step_warnings, err);
    if (rc == 0 && measure->resolve)
        rc = measure->resolve(document, lp_cpus_usable(), &run->step_warnings, err);
    if (rc == 0)
        rc = lp_run_init(run, document, arguments->command_line, err);
    for (size_t i = 0; rc == 0 && i < arguments->given_count; i++)
        if (edits_plan(measure, &arguments->given[i]))
            rc = refuse_set_of_varied(run, arguments->given[i].value, err);
    if (rc == 0 && measure->write_step && (run->plan.steps || run->plan.repeat > 1))
        return lp_error_invalid(err, "this command's report holds one step; for steps or repeats, "
                                     "give the file to longpole run");
    return rc;
}

int lp_measure_check(const struct lp_arguments *arguments, const struct lp_measure *measure,
                     struct lp_run *run, struct lp_error *err)
{
    const struct lp_node *document = measure->document;
    if (document->kind == LP_NODE_MAP && lp_node_get(document, "add") &&
        !lp_node_get(document, "jobs"))
        return lp_node_invalid(document, err, "this plan has \"add\", and is for longpole grow");
    int rc = apply_flags(arguments, measure, run, err);
    if (rc == 0)
        rc = read_plan(arguments, measure, run, err);
    /* A key that was ignored may be the one that is now missed. */
    if (rc < 0)
        lp_warnings_print(&run->step_warnings);
    return rc;
}

/* A new string, which is empty if the run ended before its step began. */
static char *write_own_report(const struct lp_measure *measure, const struct lp_run *run)
{
    char *text = NULL;
    size_t size = 0;
    FILE *out = lp_memory_stream(&text, &size);
    if (lp_load_of(&run->result)->step_count > 0)
        measure->write_step(out, &run->plan, &lp_load_of(&run->result)->steps[0]);
    fclose(out);
    return text;
}

static int execute(const struct lp_measure *measure, struct lp_run *run, struct lp_outputs outputs)
{
    struct lp_error err;
    lp_interrupt_catch();
    run->rounds = measure->rounds;
    struct lp_progress_display display;
    lp_progress_display_init(&display);
    int rc = lp_run_execute(run, &display.progress, outputs.result_path, &err);
    lp_progress_display_done(&display);
    if (rc < 0)
        return lp_command_fail(LP_EXIT_USAGE, &err);
    LP_AUTO(lp_freep) char *text = measure->write_step ? write_own_report(measure, run) : NULL;
    outputs.text = text;
    return measure->deliver ? measure->deliver(measure, &outputs, &run->result)
                            : lp_outputs_deliver(&outputs, &run->result);
}

int lp_measure(const struct lp_arguments *arguments, const struct lp_measure *measure)
{
    struct lp_error err;
    LP_AUTO(lp_run_done) struct lp_run run = {0};
    if (lp_measure_check(arguments, measure, &run, &err) < 0)
        return lp_command_fail(run.unreachable ? LP_EXIT_INCOMPLETE : LP_EXIT_USAGE, &err);

    struct lp_outputs outputs = measure->outputs ? *measure->outputs : lp_outputs_from(arguments);
    outputs.report.percentiles = measure->percentiles;
    LP_AUTO(lp_freep) char *default_path = lp_format("longpole-%s.json", run.result.run_id);
    if (measure->always_saves && !outputs.result_path)
        outputs.result_path = default_path;
    if (check_outputs(&run, &outputs, &err) < 0)
        return lp_command_fail(LP_EXIT_USAGE, &err);
    bool is_dry = lp_arguments_has(arguments, "dry-run");
    if (is_dry || measure->warns_first)
        lp_warnings_print(&run.step_warnings);
    if (!is_dry)
        return execute(measure, &run, outputs);
    lp_run_describe(&run, stdout);
    lp_outputs_describe(&outputs);
    return LP_EXIT_OK;
}
