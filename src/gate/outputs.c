#include "gate/outputs.h"

#include "gate/gate.h"

/* Each is named for its renderer. */
const struct lp_flag lp_gate_output_flags[] = {
    {"junit", .value = "FILE", .help = "Write JUnit XML, with a test for each metric."},
    {"markdown", .value = "FILE", .help = "Write Markdown, for a pull request or a job summary."},
    {0},
};

static struct lp_outputs outputs_from(const struct lp_arguments *arguments)
{
    struct lp_outputs outputs = lp_outputs_from(arguments);
    outputs.more[0] = (struct lp_output){"--junit", lp_arguments_value(arguments, "junit")};
    outputs.more[1] = (struct lp_output){"--markdown", lp_arguments_value(arguments, "markdown")};
    return outputs;
}

int lp_gate_outputs_check(const struct lp_arguments *arguments, struct lp_error *err)
{
    const struct lp_outputs outputs = outputs_from(arguments);
    return lp_outputs_check(&outputs, NULL, 0, err);
}

static int status_of(const struct lp_gate *gate)
{
    if (gate->strict && lp_gate_has_gaps(gate))
        return LP_EXIT_INCOMPLETE;
    if (gate->verdict == LP_GATE_FAIL)
        return LP_EXIT_FAILED;
    return gate->verdict == LP_GATE_INCONCLUSIVE ? LP_EXIT_INCONCLUSIVE : LP_EXIT_OK;
}

int lp_gate_outputs_deliver(const struct lp_arguments *arguments, const struct lp_result *result)
{
    const struct lp_outputs outputs = outputs_from(arguments);
    int status = status_of(lp_gate_of(result));
    for (const struct lp_flag *flag = lp_gate_output_flags; flag->name; flag++) {
        const char *path = lp_arguments_value(arguments, flag->name);
        struct lp_error err;
        if (path && lp_output_draw(path, lp_renderer_find(flag->name), result, 1, &outputs.report,
                                   &err) < 0)
            status = lp_command_fail(LP_EXIT_INCOMPLETE, &err);
    }
    int delivered = lp_outputs_deliver(&outputs, result);
    /* With --json or in a quiet CI log, nobody would see the report say so. */
    if (lp_gate_of(result)->verdict == LP_GATE_UNMEASURED && delivered == LP_EXIT_OK)
        fputs("warning: NOTHING WAS GATED; the verdict is unmeasured\n", stderr);
    return delivered != LP_EXIT_OK ? delivered : status;
}
