/* An agent's events of the current step, kept so that they can be sent again. A zeroed one is
 * empty. */
#pragma once

#include "base/buffer.h"
#include "fleet/protocol.h"

struct lp_outbox_item {
    char *text;
    struct lp_buffer packed; /* Empty for most events. */
    uint64_t number;         /* From 1, and rising. */
    bool is_interval;
};

struct lp_outbox {
    struct lp_outbox_item *items;
    size_t count, intervals;
    uint64_t last_number;
};

/* Takes the text and the bytes. Beyond LP_INTERVALS_KEPT intervals, the oldest goes. */
void lp_outbox_add(struct lp_outbox *outbox, char *text, struct lp_buffer packed, bool is_interval);
/* Drops the items; numbers go on rising. */
void lp_outbox_clear(struct lp_outbox *outbox);
