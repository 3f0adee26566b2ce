#include "result/probes_json.h"

#include "result/fields.h"

void lp_probes_json_write(json_t *root, const struct lp_probe_records *records)
{
    if (records->count == 0)
        return;
    json_t *list = json_array();
    for (size_t i = 0; i < records->count; i++) {
        const struct lp_probe_record *record = &records->items[i];
        json_t *object = json_object();
        lp_json_put(object, "name", lp_json_string(record->name));
        lp_json_put(object, "within_ns", lp_json_integer(record->within_ns));
        lp_json_put(object, "samples", lp_json_integer(record->samples));
        lp_json_put(object, "breaches", lp_json_integer(record->breaches));
        lp_json_put(object, "max_ns",
                    record->samples ? lp_json_integer(record->max_ns) : json_null());
        lp_json_put(object, "first_breach", lp_json_string(record->first_breach));
        lp_json_put(object, "first_breach_s", lp_json_double(record->first_breach_s));
        json_array_append_new(list, object);
    }
    lp_json_put(root, "probes", list);
}

void lp_probes_json_read(struct lp_cursor root, struct lp_probe_records *records)
{
    struct lp_cursor list = lp_cursor_field(root, "probes");
    for (size_t i = 0; i < lp_json_field_length(list); i++) {
        struct lp_cursor at = lp_cursor_item(list, i);
        struct lp_probe_record *record = LP_APPEND(records->items, records->count);
        record->name = lp_strdup(lp_cursor_text(lp_cursor_field(at, "name")));
        record->within_ns = lp_cursor_integer(lp_cursor_field(at, "within_ns"), INT64_MAX);
        record->samples = lp_cursor_integer(lp_cursor_field(at, "samples"), INT64_MAX);
        record->breaches = lp_cursor_integer(lp_cursor_field(at, "breaches"), record->samples);
        record->max_ns = lp_cursor_integer_or(lp_cursor_field(at, "max_ns"), INT64_MAX, 0);
        record->first_breach = lp_cursor_copy_or_null(lp_cursor_field(at, "first_breach"));
        record->first_breach_s = lp_cursor_double_or_nan(lp_cursor_field(at, "first_breach_s"));
    }
}
