#include "gate/value_json.h"

#include <math.h>
#include <string.h>

#include "result/fields.h"
#include "scale/scale.h"

static bool is_class(const char *metric)
{
    return lp_metric_rule(metric)->unit == LP_METRIC_GROWTH;
}

json_t *lp_gate_value_json(const char *metric, double value)
{
    return is_class(metric) ? lp_json_string(lp_growth_rank_name(value)) : lp_json_double(value);
}

double lp_gate_value_read(const char *metric, struct lp_cursor at)
{
    if (is_class(metric) && lp_cursor_has(at))
        return lp_growth_rank((enum lp_growth)lp_cursor_choice(at, lp_growth_names));
    return lp_json_field_double(at);
}

json_t *lp_gate_band_json(struct lp_band band)
{
    if (isnan(band.fail))
        return lp_json_string("off");
    json_t *object = json_object();
    lp_json_put(object, "warn", lp_json_double(band.warn));
    lp_json_put(object, "fail", lp_json_double(band.fail));
    return object;
}

struct lp_band lp_gate_band_read(struct lp_cursor at)
{
    if (json_is_string(at.value) && strcmp(json_string_value(at.value), "off") == 0)
        return (struct lp_band){NAN, NAN};
    struct lp_band band = {0};
    band.warn = lp_cursor_double(lp_cursor_field(at, "warn"));
    band.fail = lp_cursor_double(lp_cursor_field(at, "fail"));
    if (band.warn > band.fail)
        lp_cursor_fail(at, "warn is above fail");
    return band;
}
