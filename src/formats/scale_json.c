#include "formats/scale_json.h"

void lp_scale_json_write(json_t *root, const struct lp_result *result)
{
    (void)root, (void)result;
}

void lp_scale_json_read(struct lp_cursor root, struct lp_result *result)
{
    (void)root, (void)result;
}
