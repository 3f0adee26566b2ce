#include "formats/gate_json.h"

void lp_gate_json_write(json_t *root, const struct lp_result *result)
{
    (void)root, (void)result;
}

void lp_gate_json_read(struct lp_cursor root, struct lp_result *result)
{
    (void)root, (void)result;
}
