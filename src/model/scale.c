#include "model/scale.h"

void lp_scale_done(struct lp_scale *scale)
{
    *scale = (struct lp_scale){0};
}
