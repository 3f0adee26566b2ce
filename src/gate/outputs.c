#include "gate/outputs.h"

#include "gate/gate.h"

/* Each is named for its renderer. */
const struct lp_flag lp_gate_output_flags[] = {
    {"junit", .value = "FILE", .help = "Write JUnit XML, with a test for each metric."},
    {"markdown", .value = "FILE", .help = "Write Markdown, for a pull request or a job summary."},
    {0},
};

struct lp_outputs lp_gate_outputs_from(const struct lp_arguments *arguments,
                                       const char *result_kind)
{
    struct lp_outputs outputs = lp_outputs_from(arguments);
    outputs.result_kind = result_kind;
    outputs.more[0] = (struct lp_output){"--junit", lp_arguments_value(arguments, "junit")};
    outputs.more[1] = (struct lp_output){"--markdown", lp_arguments_value(arguments, "markdown")};
    return outputs;
}

static struct lp_outputs outputs_from(const struct lp_arguments *arguments)
{
    return lp_gate_outputs_from(arguments, LP_FILE_RESULT_OF("gate"));
}

int lp_gate_outputs_check(const struct lp_arguments *arguments, struct lp_error *err)
{
    const struct lp_outputs outputs = outputs_from(arguments);
    return lp_outputs_check(&outputs, NULL, 0, err);
}

struct lp_older_outputs lp_gate_outputs_set_aside(const struct lp_arguments *arguments)
{
    const struct lp_outputs outputs = outputs_from(arguments);
    return lp_outputs_set_aside(&outputs);
}

static int status_of(const struct lp_gate *gate)
{
    if (lp_gate_is_incomplete(gate))
        return LP_EXIT_INCOMPLETE;
    if (gate->verdict == LP_GATE_FAIL)
        return LP_EXIT_FAILED;
    return gate->verdict == LP_GATE_INCONCLUSIVE ? LP_EXIT_INCONCLUSIVE : LP_EXIT_OK;
}

bool lp_gate_outputs_draw(const struct lp_arguments *arguments, const struct lp_result *result)
{
    const struct lp_outputs outputs = outputs_from(arguments);
    bool drawn = true;
    for (const struct lp_flag *flag = lp_gate_output_flags; flag->name; flag++) {
        const char *path = lp_arguments_value(arguments, flag->name);
        struct lp_error err;
        if (path && lp_output_draw(path, lp_renderer_find(flag->name), result, 1, &outputs.report,
                                   &err) < 0) {
            lp_command_fail(LP_EXIT_INCOMPLETE, &err);
            drawn = false;
        }
    }
    return drawn;
}

int lp_gate_outputs_deliver(const struct lp_arguments *arguments, const struct lp_result *result)
{
    const struct lp_outputs outputs = outputs_from(arguments);
    const int status = lp_gate_outputs_draw(arguments, result) ? status_of(lp_gate_of(result))
                                                               : LP_EXIT_INCOMPLETE;
    int delivered = lp_outputs_deliver(&outputs, result);
    /* With --json or in a quiet CI log, nobody would see the report say so. */
    const struct lp_gate *gate = lp_gate_of(result);
    if (gate->verdict == LP_GATE_UNMEASURED && delivered == LP_EXIT_OK &&
        lp_gate_count(gate, LP_GATE_UNMEASURED) == gate->count)
        fputs("warning: NOTHING WAS GATED; the verdict is unmeasured\n", stderr);
    return delivered != LP_EXIT_OK ? delivered : status;
}
