#include "scale/flags.h"

#include <stdlib.h>

const struct lp_flag lp_scale_flags[] = {
    {"at", .value = "N", .help = "The scale to project to. Default: 100000."},
    {"threshold", .value = "R",
     .help = "The least correlation r (not r squared) of a candidate. Default: 0.3."},
    {"control", .value = "NAME",
     .help = "A no-op whose drift is taken out; may be repeated. Default: control*."},
    {"min-rise", .value = "SHARE",
     .help = "The least rise over the measured range that is growth. Default: 20%."},
    {"cpu", .help = "Fit CPU time instead of wall time."},
    {0},
};

static int read_number(const struct lp_arguments *arguments, const char *flag, enum lp_unit unit,
                       double most, double *out, struct lp_error *err)
{
    const char *text = lp_arguments_value(arguments, flag);
    if (!text)
        return 0;
    int rc = lp_units_parse(text, unit, out, err);
    if (rc < 0)
        return lp_error_wrap(err, rc, "--%s", flag);
    if (*out > most)
        return lp_error_invalid(err, "--%s: %s is above the maximum, %s", flag, text,
                                lp_units_exact(most, unit).text);
    return 0;
}

int lp_scale_flags_read(const struct lp_arguments *arguments, struct lp_scale_options *options,
                        struct lp_error *err)
{
    *options = LP_SCALE_DEFAULTS;
    options->cpu = lp_arguments_has(arguments, "cpu");
    options->controls = lp_arguments_values(arguments, "control", &options->control_count);

    int rc = read_number(arguments, "at", LP_UNIT_COUNT, 1e18, &options->at, err);
    if (rc == 0 && options->at == 0)
        rc = lp_error_invalid(err, "--at: the scale must be above 0");
    if (rc == 0)
        rc = read_number(arguments, "threshold", LP_UNIT_FRACTION, 1, &options->threshold, err);
    if (rc == 0)
        rc = read_number(arguments, "min-rise", LP_UNIT_FRACTION, 10, &options->min_rise, err);
    return rc;
}

void lp_scale_flags_done(struct lp_scale_options *options)
{
    free((void *)options->controls);
    options->controls = NULL;
    options->control_count = 0;
}
