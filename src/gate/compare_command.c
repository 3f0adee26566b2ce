#include "gate/compare.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/interrupt.h"
#include "base/sanitize.h"
#include "command/progress_display.h"
#include "gate/compare_commands.h"
#include "gate/gate.h"
#include "gate/inputs.h"
#include "gate/outputs.h"
#include "plan/secrets.h"
#include "run/measure.h"
#include "scale/grow/command.h"
#include "scale/grow/isolate.h"

#define DEFAULT_PAIRS "10"
#define DEFAULT_PAIRS_OF_COMMANDS "100"

static const struct lp_flag flags[] = {
    {"set-a", .value = "KEY=VALUE", .help = "Like --set, for A alone."},
    {"set-b", .value = "KEY=VALUE", .help = "Like --set, for B alone."},
    {"command-a", .value = "COMMAND", .help = "In place of plans: a shell command to time."},
    {"command-b", .value = "COMMAND", .help = "The command to judge against that one."},
    {"pairs", .value = "N",
     .help = "How many times to run each, from 2. Default: " DEFAULT_PAIRS
             ". Commands stop once the verdict is sure, or after " DEFAULT_PAIRS_OF_COMMANDS "."},
    {"strict",
     .help = "Exit 3 for an unmeasured metric, and 4 for an inconclusive tail percentile."},
    {"band", .value = "RULE", .help = lp_band_help},
    {0},
};

struct side {
    struct lp_plan_file file;
    struct lp_run run;
    struct lp_grow_plan grow;
    char *label;
};

static void side_done(struct side *side)
{
    lp_run_done(&side->run);
    lp_grow_plan_done(&side->grow);
    lp_plan_file_done(&side->file);
    free(side->label);
}

static char *label_of(const struct lp_arguments *arguments, const char *path, const char *own_set)
{
    char *text = NULL;
    size_t size = 0;
    FILE *out = lp_memory_stream(&text, &size);
    fputs(path, out);
    const char *separator = " with ";
    for (size_t i = 0; i < arguments->given_count; i++) {
        const char *value = arguments->given[i].value;
        if (strcmp(arguments->given[i].option->name, own_set) != 0)
            continue;
        LP_AUTO(lp_freep)
        char *shown = lp_secrets_may_be_set_by(value)
                          ? lp_format("%.*s=***", (int)strcspn(value, "="), value)
                          : lp_secrets_hide_urls(value);
        fprintf(out, "%s%s", separator, shown);
        separator = ", ";
    }
    fclose(out);
    return text;
}

static bool is_grow_plan(const struct side *side)
{
    return lp_node_get(side->file.document, "add") && !lp_node_get(side->file.document, "jobs");
}

/* One plan is read only once, since it may come down a pipe. */
static int read_files(const struct lp_arguments *arguments, struct side *a, struct side *b,
                      struct lp_error *err)
{
    const char *first = arguments->operands[0];
    const char *second = arguments->operands[arguments->operand_count - 1];
    a->label = label_of(arguments, first, "set-a");
    b->label = label_of(arguments, second, "set-b");
    int rc = lp_plan_file_read(first, &a->file, err);
    if (rc < 0)
        return rc;
    if (strcmp(first, second) != 0) {
        rc = lp_plan_file_read(second, &b->file, err);
        return rc == 0 && is_grow_plan(a) != is_grow_plan(b)
                   ? lp_error_invalid(err, "only one of A and B is a grow plan")
                   : rc;
    }
    b->file.document = lp_node_copy(a->file.document);
    b->file.resolve = a->file.resolve;
    return 0;
}

static int check_grow_side(const struct lp_arguments *arguments, struct side *side,
                           const char *own_set, struct lp_arm *arm, struct lp_error *err)
{
    *arm = (struct lp_arm){side->label, side->file.document, .grow = &side->grow};
    int rc = lp_grow_plan_resolve(arguments, own_set, side->file.document, &side->grow, err);
    for (size_t i = 0; rc == 0 && i < arguments->given_count; i++) {
        const struct lp_argument *given = &arguments->given[i];
        const char *name = given->option->name;
        for (const struct lp_flag *flag = lp_measure_flags; flag->name; flag++)
            if (strcmp(name, flag->name) == 0 && strcmp(name, "set") != 0 &&
                strcmp(name, "dry-run") != 0)
                return lp_error_invalid(err, "--%s does not apply to a grow plan", name);
        if (side->grow.isolate && given->value && strcmp(given->option->value, "FILE") == 0 &&
            lp_isolate_hides(given->value))
            return lp_error_invalid(err, "%s would be lost, since isolate covers /run",
                                    given->value);
    }
    return rc;
}

static int check_side(const struct lp_arguments *arguments, struct side *side, const char *own_set,
                      struct lp_arm *arm, struct lp_error *err)
{
    if (is_grow_plan(side))
        return check_grow_side(arguments, side, own_set, arm, err);
    const struct lp_measure measure = {
        .document = side->file.document,
        .resolve = side->file.resolve,
        .warnings = &side->file.warnings,
        .own_set = own_set,
    };
    *arm = (struct lp_arm){side->label, side->file.document, .checked = &side->run};
    int rc = lp_measure_check(arguments, &measure, &side->run, err);
    for (size_t i = 0; rc == 0 && i < arguments->given_count; i++) {
        const struct lp_argument *given = &arguments->given[i];
        if (given->value && strcmp(given->option->value, "FILE") == 0 &&
            lp_resources_reads(&side->run.resources, given->value))
            rc = lp_error_invalid(err, "%s: %s is also an input, and would be overwritten",
                                  given->location, given->value);
    }
    return rc;
}

static int read_pairs(const struct lp_arguments *arguments, const char *otherwise, uint32_t *out,
                      struct lp_error *err)
{
    const char *text = lp_arguments_value(arguments, "pairs");
    uint64_t pairs = 0;
    int rc = lp_units_parse_integer(text ? text : otherwise, LP_UNIT_COUNT, &pairs, err);
    if (rc == 0 && (pairs < 2 || pairs > LP_GATE_RUNS_MAX))
        rc = lp_error_invalid(err, "%" PRIu64 " is not from 2 to %d", pairs, LP_GATE_RUNS_MAX);
    *out = (uint32_t)pairs;
    return rc < 0 ? lp_error_wrap(err, rc, "--pairs") : 0;
}

static int describe(const struct lp_comparison *comparison)
{
    for (size_t i = 0; i < LP_COUNT(comparison->arms); i++) {
        LP_AUTO(lp_freep) char *label = lp_sanitize_line(comparison->arms[i].label);
        const struct lp_arm *arm = &comparison->arms[i];
        if (!arm->grow)
            lp_warnings_print(&arm->checked->step_warnings);
        printf("--- # %c: %s\n", "AB"[i], label);
        if (arm->grow)
            lp_grow_plan_describe(arm->grow);
        else
            lp_run_describe(arm->checked, stdout);
    }
    printf("# Each would run %" PRIu32 " times.\n", comparison->pairs);
    return LP_EXIT_OK;
}

static int run_comparison(const struct lp_arguments *arguments, struct lp_comparison *comparison)
{
    struct lp_error err;
    if (lp_monitor_open(arguments, NULL, NULL, &comparison->monitor, &err) < 0)
        return lp_command_fail(LP_EXIT_USAGE, &err);
    LP_AUTO(lp_result_done) struct lp_result result = {0};
    lp_interrupt_catch();
    struct lp_progress_display display;
    lp_progress_display_init(&display);
    LP_AUTO(lp_older_outputs_done)
    struct lp_older_outputs older = lp_gate_outputs_set_aside(arguments);
    int rc = lp_compare_execute(
        comparison, lp_monitor_progress(comparison->monitor, &display.progress), &result, &err);
    lp_progress_display_done(&display);
    if (rc < 0) {
        lp_older_outputs_restore(&older);
        return lp_monitor_close(comparison->monitor, &result, lp_command_fail(LP_EXIT_USAGE, &err));
    }
    int status = lp_gate_outputs_deliver(arguments, &result);
    lp_older_outputs_remove(&older);
    return lp_monitor_close(comparison->monitor, &result, status);
}

static int compare_plans(const struct lp_arguments *arguments)
{
    struct lp_error err;
    LP_AUTO(side_done) struct side a = {0};
    LP_AUTO(side_done) struct side b = {0};
    LP_AUTO(lp_bands_done) struct lp_bands bands = {0};
    struct lp_comparison comparison = {
        .bands = &bands,
        .strict = lp_arguments_has(arguments, "strict"),
        .command = arguments->command_line,
        .save_path = lp_arguments_value(arguments, "output"),
    };
    if (read_pairs(arguments, DEFAULT_PAIRS, &comparison.pairs, &err) < 0 ||
        lp_gate_inputs_bands(arguments, &bands, &err) < 0 ||
        read_files(arguments, &a, &b, &err) < 0 ||
        check_side(arguments, &a, "set-a", &comparison.arms[0], &err) < 0 ||
        check_side(arguments, &b, "set-b", &comparison.arms[1], &err) < 0 ||
        lp_compare_check(&comparison, &err) < 0 || lp_gate_outputs_check(arguments, &err) < 0 ||
        lp_monitor_check(arguments, &err) < 0)
        return lp_command_fail(
            a.run.unreachable || b.run.unreachable ? LP_EXIT_INCOMPLETE : LP_EXIT_USAGE, &err);
    return lp_arguments_has(arguments, "dry-run") ? describe(&comparison)
                                                  : run_comparison(arguments, &comparison);
}

static int run(const struct lp_arguments *arguments)
{
    const bool has_commands =
        lp_arguments_has(arguments, "command-a") || lp_arguments_has(arguments, "command-b");
    if (!has_commands && arguments->operand_count > 0)
        return compare_plans(arguments);
    struct lp_error err;
    uint32_t pairs = 0;
    int rc = has_commands
                 ? read_pairs(arguments, DEFAULT_PAIRS_OF_COMMANDS, &pairs, &err)
                 : lp_error_invalid(&err, "compare needs A [B], or --command-a and --command-b");
    return rc < 0 ? lp_command_fail(LP_EXIT_USAGE, &err) : lp_compare_commands(arguments, pairs);
}

const struct lp_command lp_command_compare = {
    .name = "compare",
    .summary = "Run two plans or commands in shuffled pairs; judge B against A",
    .about = "With one plan and no --set-a or --set-b, it shows how small a change this machine "
             "can resolve. The exit statuses are the gate's.",
    .operands = "[A [B]]",
    .operands_min = 0,
    .operands_max = 2,
    .flags = {flags, lp_measure_flags, lp_monitor_flags, lp_output_flags, lp_gate_output_flags},
    .example = "longpole compare plan.yaml --set-b reads.reqsize=32k --pairs 10",
    .run = run,
};
