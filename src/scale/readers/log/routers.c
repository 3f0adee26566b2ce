#include "scale/readers/log/routers.h"

#include <stdlib.h>

void lp_log_routers_done(struct lp_log_routers *routers)
{
    lp_interner_done(&routers->ids);
    free(routers->deleted);
    free(routers->at_call);
}

void lp_log_routers_note(struct lp_log_routers *routers, const struct lp_log_pairing *pairing,
                         const struct lp_log_event *event, uint32_t call)
{
    uint32_t id = event->router ? lp_interner_add(&routers->ids, event->key) : LP_NO_NAME;
    if (id == routers->id_count) {
        *LP_APPEND(routers->deleted, routers->id_count) = false;
        routers->alive++;
    }
    if (call == routers->call_count)
        *LP_APPEND(routers->at_call, routers->call_count) = routers->alive;
    if (event->router != LP_ROUTER_DELETED)
        return;
    struct lp_calls *calls = pairing->reading->calls;
    calls->items[pairing->first + call].name =
        lp_interner_add(&calls->names, lp_slice_of("router_delete"));
    routers->alive -= !routers->deleted[id];
    routers->deleted[id] = true;
}

void lp_log_routers_apply(const struct lp_log_routers *routers,
                          const struct lp_log_pairing *pairing)
{
    struct lp_timings_reading *reading = pairing->reading;
    if (routers->id_count == 0 || reading->options->scale_from != LP_SCALE_FROM_FIELD ||
        reading->options->scale_field)
        return;
    struct lp_call *calls = reading->calls->items + pairing->first;
    for (size_t i = 0; i < routers->call_count; i++)
        if (!isnan(calls[i].scale))
            return;
    for (size_t i = 0; i < routers->call_count; i++)
        if (calls[i].parent == LP_NO_CALL)
            calls[i].scale = (double)routers->at_call[i];
    lp_reading_name_scale(reading, "routers");
}
