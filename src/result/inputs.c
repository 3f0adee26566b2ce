#include "result/inputs.h"

#include <stdlib.h>

#define LP_JSON_STRUCT struct lp_reason
static const struct lp_json_field reason_fields[] = {
    LP_JSON_FIELD(TEXT, name),
    LP_JSON_FIELD(COUNT, count, .required = true, .max = UINT32_MAX),
    LP_JSON_FIELD(MAYBE, first_location), /* A map saves only the first two; this one is freed. */
    {0},
};
#undef LP_JSON_STRUCT

static void write_total(struct lp_json_writer *writer, const void *owner)
{
    const struct lp_input_summary *summary = owner;
    lp_json_write_integer(writer, "read", summary->used + lp_reasons_total(&summary->reasons));
}

#define LP_JSON_STRUCT struct lp_input_summary
static const struct lp_json_field records_fields[] = {
    LP_JSON_FIELD_HOOKS(write_total, NULL),
    LP_JSON_FIELD(COUNT, used, .required = true, .max = UINT32_MAX),
    LP_JSON_FIELD_ARRAY("left_out", MAP, reasons.items, reasons.count, .fields = reason_fields,
                        .required = true),
    {0},
};

const struct lp_json_field lp_input_fields[] = {
    LP_JSON_FIELD(TEXT, name),
    LP_JSON_FIELD(TEXT, format),
    LP_JSON_FIELD(TEXT, id),
    LP_JSON_FIELD(MAYBE, latency),
    LP_JSON_FIELD_GROUP("records", records_fields),
    LP_JSON_FIELD_ARRAY("marks", TEXTS, marks, mark_count, .omit_if_empty = true),
    {0},
};

const struct lp_json_field lp_input_fields_optional_id[] = {
    LP_JSON_FIELD(TEXT, name),
    LP_JSON_FIELD(TEXT, format),
    LP_JSON_FIELD(MAYBE, id),
    LP_JSON_FIELD(MAYBE, latency),
    LP_JSON_FIELD_GROUP("records", records_fields),
    {0},
};
#undef LP_JSON_STRUCT

void lp_inputs_done(struct lp_inputs *inputs)
{
    for (size_t i = 0; i < inputs->count; i++)
        lp_json_fields_free(lp_input_fields, &inputs->items[i]);
    free(inputs->items);
    *inputs = (struct lp_inputs){0};
}

void lp_inputs_add_copy(struct lp_inputs *inputs, const struct lp_input_summary *summary)
{
    struct lp_input_summary *copy = LP_APPEND(inputs->items, inputs->count);
    copy->name = lp_strdup(summary->name);
    copy->format = lp_strdup(summary->format);
    copy->id = lp_strdup(summary->id);
    copy->latency = lp_strdup(summary->latency);
    copy->used = summary->used;
    lp_reasons_merge(&copy->reasons, &summary->reasons);
    for (size_t i = 0; i < summary->mark_count; i++)
        *LP_APPEND(copy->marks, copy->mark_count) = lp_strdup(summary->marks[i]);
}
