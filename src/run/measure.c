#include "run/measure.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/atomic_file.h"
#include "base/cpus.h"
#include "base/interrupt.h"
#include "command/flag_values.h"
#include "command/progress_display.h"
#include "load/load.h"
#include "plan/io_properties.h"
#include "plan/path.h"
#include "run/judge.h"
#include "run/resume.h"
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

static int check_outputs(const struct lp_run *run, struct lp_outputs outputs, const char *resumed,
                         struct lp_error *err)
{
    const char *const paths[] = {outputs.result_path, outputs.html_path};
    for (size_t i = 0; i < LP_COUNT(paths); i++)
        if (paths[i] && lp_resources_reads(&run->resources, paths[i]))
            return lp_error_invalid(err, "%s is also an input, and would be overwritten", paths[i]);
    /* The result that is resumed may be replaced, though it has been read. */
    bool is_in_place = resumed && lp_atomic_file_same(resumed, outputs.result_path);
    int rc = is_in_place ? lp_file_kind_check(resumed, outputs.result_kind, err) : 0;
    if (is_in_place)
        outputs.result_path = NULL;
    return rc < 0 ? rc : lp_outputs_check(&outputs, NULL, 0, err);
}

static bool edits_plan(const struct lp_measure *measure, const struct lp_argument *given)
{
    const char *name = given->option->name;
    return strcmp(name, "set") == 0 || (measure->own_set && strcmp(name, measure->own_set) == 0);
}

/* --search makes a search of the rate. One rate is its lower bound, and a list gives both. */
static int apply_search(struct lp_node *document, struct lp_error *err)
{
    struct lp_node *job = lp_node_get(document, "jobs")->items[0];
    LP_AUTO(lp_freep) char *path = lp_format("%s.rate", lp_node_text(job, "name"));
    const struct lp_node *listed = lp_node_get(document, "steps");
    const struct lp_node *bounds = listed ? lp_node_get(listed->items[0], "values") : NULL;
    if (listed && (listed->count > 1 || bounds->count != 2 ||
                   strcmp(lp_node_text(listed->items[0], "vary"), path) != 0))
        return lp_error_invalid(err, "--search: only the rate can have a list, of its two bounds");
    if (!lp_node_get(job, "rate"))
        lp_node_put(job, "rate", lp_node_scalar("100", "--search"));
    struct lp_node *steps = lp_node_new(LP_NODE_MAP, "--search");
    lp_node_put(steps, "vary", lp_node_string(path, "--search"));
    lp_node_put(steps, "from", lp_node_copy(lp_node_get(job, "rate")));
    lp_node_put(steps, "to",
                bounds ? lp_node_copy(bounds->items[1]) : lp_node_scalar("10M", "--search"));
    lp_node_put(steps, "search", lp_node_scalar("5%", "--search"));
    lp_node_put(document, "steps", steps);
    return 0;
}

static int apply_flags(const struct lp_arguments *arguments, const struct lp_measure *measure,
                       struct lp_run *run, struct lp_error *err)
{
    const struct lp_argument *end = arguments->given + arguments->given_count;
    int rc = lp_arguments_has(arguments, "search") ? apply_search(measure->document, err) : 0;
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
    run->fleet.staged = measure->staged;
    if (rc == 0)
        rc = lp_run_init(run, document, arguments->command_line, err);
    if (rc == 0 && measure->staged && !run->plan.fleet_map)
        return lp_error_invalid(err, "--staged: the plan has no fleet");
    for (size_t i = 0; rc == 0 && i < arguments->given_count; i++)
        if (edits_plan(measure, &arguments->given[i]))
            rc = refuse_set_of_varied(run, arguments->given[i].value, err);
    if (rc == 0 && measure->write_step && (run->plan.steps || run->plan.repeat > 1))
        return lp_error_invalid(err, "this command's report holds one step; for steps or repeats, "
                                     "give the file to longpole run");
    return rc;
}

/* `earlier` is the result that is resumed, or NULL. */
static int check_plan(const struct lp_arguments *arguments, const struct lp_measure *measure,
                      const struct lp_result *earlier, struct lp_run *run, struct lp_error *err)
{
    const struct lp_node *document = measure->document;
    if (document->kind == LP_NODE_MAP && lp_node_get(document, "add") &&
        !lp_node_get(document, "jobs"))
        return lp_node_invalid(document, err, "this plan has \"add\", and is for longpole grow");
    int rc = apply_flags(arguments, measure, run, err);
    if (rc == 0 && earlier)
        lp_resume_skip_numbers(earlier, measure->document);
    if (rc == 0)
        rc = read_plan(arguments, measure, run, err);
    /* A key that was ignored may be the one that is now missed. */
    if (rc < 0)
        lp_warnings_print(&run->step_warnings);
    return rc;
}

int lp_measure_check(const struct lp_arguments *arguments, const struct lp_measure *measure,
                     struct lp_run *run, struct lp_error *err)
{
    return check_plan(arguments, measure, NULL, run, err);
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

/* While standard output is kept for the result, what a script prints goes to standard error. */
static int run_with_display(const struct lp_measure *measure, struct lp_run *run,
                            struct lp_checkpoint *checkpoint, const struct lp_outputs *outputs,
                            struct lp_error *err)
{
    bool is_taken = outputs->json || lp_output_is_standard(outputs->result_path) ||
                    lp_output_is_standard(outputs->html_path);
    fflush(stdout);
    LP_AUTO(lp_closep) int output = is_taken ? fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 3) : -1;
    if (output >= 0)
        dup2(STDERR_FILENO, STDOUT_FILENO);
    struct lp_progress_display display;
    lp_progress_display_init(&display);
    bool is_hidden = measure->hides_progress && !display.is_terminal;
    struct lp_progress *shown = is_hidden ? &lp_progress_silent : &display.progress;
    int rc = lp_run_execute(run, lp_monitor_progress(run->monitor, shown), checkpoint, err);
    lp_progress_display_done(&display);
    fflush(stdout);
    if (output >= 0)
        dup2(output, STDOUT_FILENO);
    return rc;
}

static int deliver(const struct lp_measure *measure, const struct lp_run *run,
                   struct lp_outputs outputs)
{
    LP_AUTO(lp_freep) char *text = measure->write_step ? write_own_report(measure, run) : NULL;
    outputs.text = text;
    int status = measure->deliver ? measure->deliver(measure, &outputs, &run->result)
                                  : lp_outputs_deliver(&outputs, &run->result);
    bool is_open = !measure->judges_nothing && status <= LP_EXIT_FAILED &&
                   !lp_probe_records_breached(&run->result.probes) &&
                   lp_load_is_inconclusive(lp_load_of(&run->result));
    return is_open ? LP_EXIT_INCONCLUSIVE : status;
}

static int execute(const struct lp_measure *measure, struct lp_run *run, struct lp_outputs outputs)
{
    struct lp_error err;
    lp_interrupt_catch();
    run->rounds = measure->rounds;
    struct lp_outputs files = outputs;
    if (measure->own_output)
        files.more[LP_COUNT(files.more) - 1].path = measure->own_output;
    struct lp_checkpoint *checkpoint = NULL;
    if (lp_checkpoint_open(&files, &run->result, &checkpoint, &err) < 0)
        return lp_command_fail(LP_EXIT_INCOMPLETE, &err);
    int rc = run_with_display(measure, run, checkpoint, &outputs, &err);
    LP_AUTO(lp_older_outputs_done)
    struct lp_older_outputs older = lp_checkpoint_close(checkpoint, rc < 0);
    if (rc < 0)
        return lp_command_fail(LP_EXIT_USAGE, &err);
    int status = deliver(measure, run, outputs);
    if (lp_load_of(&run->result)->step_count > 0 && status != LP_EXIT_INCOMPLETE)
        lp_older_outputs_remove(&older);
    return status;
}

int lp_measure(const struct lp_arguments *arguments, const struct lp_measure *measure)
{
    struct lp_error err;
    LP_AUTO(lp_run_done) struct lp_run run = {0};
    LP_AUTO(lp_result_done) struct lp_result earlier = {0};
    const char *resumed = lp_arguments_value(arguments, "resume");
    if ((resumed && lp_resume_read(resumed, &earlier, &err) < 0) ||
        check_plan(arguments, measure, resumed ? &earlier : NULL, &run, &err) < 0)
        return lp_command_fail(run.unreachable ? LP_EXIT_INCOMPLETE : LP_EXIT_USAGE, &err);

    struct lp_outputs outputs = measure->outputs ? *measure->outputs : lp_outputs_from(arguments);
    outputs.result_kind = LP_FILE_RESULT_OF("load");
    outputs.report.percentiles = measure->percentiles;
    LP_AUTO(lp_freep) char *default_path = lp_format("longpole-%s.json", run.result.run_id);
    if (resumed && !outputs.result_path)
        outputs.result_path = resumed;
    if (measure->always_saves && !outputs.result_path)
        outputs.result_path = default_path;
    if (check_outputs(&run, outputs, resumed, &err) < 0)
        return lp_command_fail(LP_EXIT_USAGE, &err);
    if (resumed && lp_run_resume(&run, &earlier, &err) < 0) {
        lp_error_prefix(&err, "--resume %s", resumed);
        return lp_command_fail(LP_EXIT_USAGE, &err);
    }
    bool is_dry = lp_arguments_has(arguments, "dry-run");
    if (is_dry || measure->warns_first)
        lp_warnings_print(&run.step_warnings);
    if ((is_dry ? lp_monitor_check(arguments, &err)
                : lp_monitor_open(arguments, &run.result, run.plan.name, &run.monitor, &err)) < 0)
        return lp_command_fail(LP_EXIT_USAGE, &err);
    if (!is_dry) {
        int status = execute(measure, &run, outputs);
        return lp_monitor_close(run.monitor, &run.result, status);
    }
    lp_run_describe(&run, stdout);
    lp_outputs_describe(&outputs);
    return LP_EXIT_OK;
}
