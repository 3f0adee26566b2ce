#include "fleet/agent/outbox.h"

#include <stdlib.h>
#include <string.h>

void lp_outbox_add(struct lp_outbox *outbox, char *text, struct lp_buffer packed, bool is_interval)
{
    if (is_interval && outbox->intervals == LP_INTERVALS_KEPT) {
        struct lp_outbox_item *oldest = outbox->items;
        while (!oldest->is_interval)
            oldest++;
        free(oldest->text);
        lp_buffer_done(&oldest->packed);
        outbox->count--;
        outbox->intervals--;
        memmove(oldest, oldest + 1,
                (outbox->count - (size_t)(oldest - outbox->items)) * sizeof *oldest);
    }
    struct lp_outbox_item *item = LP_APPEND(outbox->items, outbox->count);
    *item = (struct lp_outbox_item){NULL, packed, ++outbox->last_number, is_interval};
    item->text = text;
    if (packed.size > 0) /* It was made with room for the worst case. */
        item->packed.data = lp_resize(packed.data, item->packed.capacity = packed.size, 1);
    outbox->intervals += is_interval;
}

void lp_outbox_clear(struct lp_outbox *outbox)
{
    for (size_t i = 0; i < outbox->count; i++) {
        free(outbox->items[i].text);
        lp_buffer_done(&outbox->items[i].packed);
    }
    free(outbox->items);
    *outbox = (struct lp_outbox){.last_number = outbox->last_number};
}
