#include "model/gate.h"

void lp_gate_done(struct lp_gate *gate)
{
    *gate = (struct lp_gate){0};
}
