#include "cli/decide/gate_outputs.h"

#include <string.h>

#include "base/atomic_file.h"
#include "syntax/input.h"

/* Each is named for its renderer. */
const struct lp_flag lp_gate_output_flags[] = {
    {"junit", .value = "FILE", .help = "Write JUnit XML, with a test for each metric."},
    {"markdown", .value = "FILE", .help = "Write Markdown, for a pull request or a job summary."},
    {0},
};

static bool is_dash(const char *path)
{
    return path && (strcmp(path, "-") == 0 || strcmp(path, "/dev/stdout") == 0);
}

int lp_gate_outputs_check(const struct lp_arguments *arguments, struct lp_error *err)
{
    static const char *const flags[] = {"--output", "--html", "--junit", "--markdown"};
    const char *paths[LP_COUNT(flags)];
    bool printing = lp_arguments_has(arguments, "json");
    for (size_t i = 0; i < LP_COUNT(flags); i++) {
        const char *path = paths[i] = lp_arguments_value(arguments, flags[i] + 2);
        if (!path)
            continue;
        if (is_dash(path) && printing && i > 0)
            return lp_error_invalid(err, "%s: standard output is already taken", flags[i]);
        printing |= is_dash(path);
        if (lp_input_was_read(path))
            return lp_error_invalid(err, "%s: %s is also an input, and would be overwritten",
                                    flags[i], path);
        for (size_t j = 0; j < i; j++)
            if (paths[j] && lp_atomic_file_same(paths[j], path))
                return lp_error_invalid(err, "%s and %s both name %s", flags[j], flags[i], path);
        int rc = lp_output_check(flags[i], path, NULL, 0, err);
        if (rc < 0)
            return rc;
    }
    return 0;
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
    struct lp_outputs outputs = lp_outputs_from(arguments);
    int status = status_of(&result->gate);
    for (const struct lp_flag *flag = lp_gate_output_flags; flag->name; flag++) {
        const char *path = lp_arguments_value(arguments, flag->name);
        struct lp_error err;
        if (is_dash(path))
            outputs.text = "";
        if (path && lp_output_draw(path, lp_renderer_find(flag->name), result, 1, &outputs.report,
                                   &err) < 0)
            status = lp_command_fail(LP_EXIT_INCOMPLETE, &err);
    }
    int delivered = lp_outputs_deliver(&outputs, result);
    /* With --json or in a quiet CI log, nobody would see the report say so. */
    if (result->gate.verdict == LP_GATE_UNMEASURED && delivered == LP_EXIT_OK)
        fputs("warning: NOTHING WAS GATED; the verdict is unmeasured\n", stderr);
    return delivered != LP_EXIT_OK ? delivered : status;
}
