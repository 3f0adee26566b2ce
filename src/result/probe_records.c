#include "result/probe_records.h"

static bool has_no_samples(const void *record)
{
    return ((const struct lp_probe_record *)record)->samples == 0;
}

static void check_breaches(struct lp_cursor at, void *owner)
{
    const struct lp_probe_record *record = owner;
    lp_cursor_integer(lp_cursor_field(at, "breaches"), record->samples);
}

#define LP_JSON_STRUCT struct lp_probe_record
static const struct lp_json_field record_fields[] = {
    LP_JSON_FIELD(TEXT, name),
    LP_JSON_FIELD(COUNT, within_ns, .required = true),
    LP_JSON_FIELD(COUNT, samples, .required = true),
    LP_JSON_FIELD(COUNT, breaches, .required = true),
    LP_JSON_FIELD_HOOKS(NULL, check_breaches),
    LP_JSON_FIELD(COUNT, max_ns, .is_null = has_no_samples),
    LP_JSON_FIELD(MAYBE, first_breach),
    LP_JSON_FIELD(QUANTITY, first_breach_s),
    {0},
};
#undef LP_JSON_STRUCT

#define LP_JSON_STRUCT struct lp_probe_records
const struct lp_json_field lp_probe_records_fields[] = {
    LP_JSON_FIELD_ARRAY("probes", LIST, items, count, .fields = record_fields,
                        .omit_if_empty = true),
    {0},
};
#undef LP_JSON_STRUCT

void lp_probe_records_done(struct lp_probe_records *records)
{
    lp_json_fields_free(lp_probe_records_fields, records);
    *records = (struct lp_probe_records){0};
}

const struct lp_probe_record *lp_probe_records_breached(const struct lp_probe_records *records)
{
    for (size_t i = 0; i < records->count; i++)
        if (records->items[i].breaches > 0)
            return &records->items[i];
    return NULL;
}
