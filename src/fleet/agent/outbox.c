#include "fleet/agent/outbox.h"

#include <stdlib.h>
#include <string.h>

void lp_outbox_add(struct lp_outbox *outbox, char *text, bool is_lap)
{
    if (is_lap && outbox->laps == LP_LAPS_KEPT) {
        struct lp_letter *oldest = outbox->letters;
        while (!oldest->is_lap)
            oldest++;
        free(oldest->text);
        outbox->count--;
        outbox->laps--;
        memmove(oldest, oldest + 1,
                (outbox->count - (size_t)(oldest - outbox->letters)) * sizeof *oldest);
    }
    outbox->letters = lp_resize(outbox->letters, outbox->count + 1, sizeof *outbox->letters);
    struct lp_letter *letter = &outbox->letters[outbox->count++];
    *letter = (struct lp_letter){NULL, ++outbox->last_number, is_lap};
    letter->text = text;
    outbox->laps += is_lap;
}

void lp_outbox_clear(struct lp_outbox *outbox)
{
    for (size_t i = 0; i < outbox->count; i++)
        free(outbox->letters[i].text);
    free(outbox->letters);
    *outbox = (struct lp_outbox){.last_number = outbox->last_number};
}
