#include "fleet/agent/outbox.h"

#include <stdlib.h>
#include <string.h>

void lp_outbox_add(struct lp_outbox *outbox, char *text, bool is_interval)
{
    if (is_interval && outbox->intervals == LP_INTERVALS_KEPT) {
        struct lp_outbox_item *oldest = outbox->items;
        while (!oldest->is_interval)
            oldest++;
        free(oldest->text);
        outbox->count--;
        outbox->intervals--;
        memmove(oldest, oldest + 1,
                (outbox->count - (size_t)(oldest - outbox->items)) * sizeof *oldest);
    }
    struct lp_outbox_item *item = LP_APPEND(outbox->items, outbox->count);
    *item = (struct lp_outbox_item){NULL, ++outbox->last_number, is_interval};
    item->text = text;
    outbox->intervals += is_interval;
}

void lp_outbox_clear(struct lp_outbox *outbox)
{
    for (size_t i = 0; i < outbox->count; i++)
        free(outbox->items[i].text);
    free(outbox->items);
    *outbox = (struct lp_outbox){.last_number = outbox->last_number};
}
