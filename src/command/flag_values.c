#include "command/flag_values.h"

#include <string.h>

#include "text/yaml.h"

static const char digits[] = "0123456789.";

const struct lp_flag lp_locale_flags[] = {
    {"date-order", .value = "ORDER", .choices = lp_date_order_names,
     .help = "Of dates such as 01/02/2024."},
    {"decimal", .value = "MARK", .choices = lp_decimal_names, .help = "Of numbers such as 1,234."},
    {0},
};

struct lp_locale lp_locale_from(const struct lp_arguments *arguments)
{
    return (struct lp_locale){lp_arguments_choice(arguments, "date-order"),
                              lp_arguments_choice(arguments, "decimal")};
}

char *lp_flag_with_unit(const char *text, const char *unit)
{
    return lp_format("%s%s", text, *text && !text[strspn(text, digits)] ? unit : "");
}

int lp_flag_time_read(const char *text, double *out_ns, struct lp_error *err)
{
    LP_AUTO(lp_freep) char *time = lp_flag_with_unit(text, "s");
    return lp_units_parse(time, LP_UNIT_DURATION, out_ns, err);
}

int lp_flag_unit_read(const struct lp_arguments *arguments, uint64_t *out_ns, struct lp_error *err)
{
    const char *text = lp_arguments_value(arguments, "unit");
    if (!text)
        return 0;
    LP_AUTO(lp_freep) char *one = lp_format("%s%s", strspn(text, digits) ? "" : "1", text);
    if (lp_units_parse_integer(one, LP_UNIT_DURATION, out_ns, err) < 0 || *out_ns == 0)
        return lp_error_invalid(err, "--unit: \"%s\" is not one of ns, us, ms, s, m, h", text);
    return 0;
}

int lp_flag_assignment_read(const char *text, char **out_key, struct lp_node **out_value,
                            struct lp_error *err)
{
    const char *equals = strchr(text, '=');
    if (!equals || equals == text)
        return lp_error_invalid(err, "--set %s: expected KEY=VALUE", text);
    LP_AUTO(lp_freep) char *key = lp_strndup(text, (size_t)(equals - text));
    LP_AUTO(lp_freep) char *location = lp_format("--set %s", key);
    int rc = lp_yaml_parse_value(equals + 1, location, out_value, err);
    if (rc == 0)
        *out_key = LP_TAKE(key);
    return rc;
}
