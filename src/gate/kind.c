/* Results of the kind "gate". */
#include "gate/gate.h"
#include "gate/gate_json.h"
#include "gate/view/view.h"

static void done(struct lp_result *result)
{
    lp_gate_done(lp_gate_of(result));
}

const struct lp_result_kind lp_gate_kind = {
    .name = "gate",
    .body_size = sizeof(struct lp_gate),
    .done = done,
    .view = lp_gate_view,
    .write = lp_gate_json_write,
    .read = lp_gate_json_read,
};
