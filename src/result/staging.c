#include "result/staging.h"

#define LP_JSON_STRUCT struct lp_staging_record
static const struct lp_json_field record_fields[] = {
    LP_JSON_FIELD(TEXT, id),
    LP_JSON_FIELD(TEXT, operation),
    LP_JSON_FIELD(COUNT, scale, .required = true),
    LP_JSON_FIELD(QUANTITY, ready_s),
    LP_JSON_FIELD(QUANTITY, start_s, .required = true),
    LP_JSON_FIELD(QUANTITY, finish_s, .required = true),
    LP_JSON_FIELD_ARRAY("depends_on", TEXTS, depends_on, depends_on_count),
    LP_JSON_FIELD(BOOL, teardown),
    LP_JSON_FIELD(BOOL, failed),
    {0},
};
#undef LP_JSON_STRUCT

#define LP_JSON_STRUCT struct lp_staging_cloud
static const struct lp_json_field cloud_fields[] = {
    LP_JSON_FIELD(TEXT, side),
    LP_JSON_FIELD(TEXT, name),
    LP_JSON_FIELD(MAYBE, region),
    {0},
};
#undef LP_JSON_STRUCT

#define LP_JSON_STRUCT struct lp_staging
const struct lp_json_field lp_staging_fields[] = {
    LP_JSON_FIELD_ARRAY("clouds", LIST, clouds, cloud_count, .fields = cloud_fields,
                        .omit_if_empty = true),
    LP_JSON_FIELD_ARRAY("staging", LIST, records, count, .fields = record_fields,
                        .omit_if_empty = true),
    {0},
};
#undef LP_JSON_STRUCT

void lp_staging_done(struct lp_staging *staging)
{
    lp_json_fields_free(lp_staging_fields, staging);
    *staging = (struct lp_staging){0};
}
