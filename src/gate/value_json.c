#include "gate/value_json.h"

#include <math.h>
#include <string.h>

#include "result/fields.h"
#include "scale/scale.h"

static bool is_class(const char *metric)
{
    return lp_metric_rule(metric)->unit == LP_METRIC_GROWTH;
}

void lp_gate_value_write(struct lp_json_writer *writer, const char *key, const char *metric,
                         double value)
{
    if (is_class(metric))
        lp_json_write_string(writer, key, lp_growth_rank_name(value));
    else
        lp_json_write_double(writer, key, value);
}

double lp_gate_value_read(const char *metric, struct lp_cursor at)
{
    if (is_class(metric) && lp_cursor_has(at))
        return lp_growth_rank((enum lp_growth)lp_cursor_choice(at, lp_growth_names));
    return lp_json_field_double(at);
}

void lp_gate_band_write(struct lp_json_writer *writer, const char *key, struct lp_band band)
{
    if (isnan(band.fail)) {
        lp_json_write_string(writer, key, "off");
        return;
    }
    lp_json_begin_object(writer, key);
    lp_json_write_double(writer, "warn", band.warn);
    lp_json_write_double(writer, "fail", band.fail);
    lp_json_end_object(writer);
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
