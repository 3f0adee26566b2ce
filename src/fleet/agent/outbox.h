/* An agent's news of the current step, kept so that it can be sent again. A zeroed one is empty. */
#pragma once

#include "fleet/protocol.h"

struct lp_letter {
    char *text;
    uint64_t number; /* From 1, and rising. */
    bool is_lap;
};

struct lp_outbox {
    struct lp_letter *letters;
    size_t count, laps;
    uint64_t last_number;
};

/* Takes the text. Beyond LP_LAPS_KEPT laps, the oldest goes. */
void lp_outbox_add(struct lp_outbox *outbox, char *text, bool is_lap);
/* Drops the letters; numbers go on rising. */
void lp_outbox_clear(struct lp_outbox *outbox);
