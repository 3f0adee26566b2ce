/* Strings to dense integers: the first name added is 0, the next new one 1, and so on, so that
 * everything else about a name can live in plain arrays. A name costs its text and about 30 bytes.
 * A zeroed struct is an empty set. One thread at a time. */
#pragma once

#include <stdint.h>

#include "base/slice.h"

#define LP_NO_NAME UINT32_MAX

struct lp_interner {
    uint32_t count;
    /* The rest is private. */
    const char **texts;
    struct lp_name_slot *slots;
    size_t slot_count;
    struct lp_name_block *block;
};

void lp_interner_done(struct lp_interner *names);

/* The name's number. It is new if that equals the count before the call. The text is copied. */
uint32_t lp_interner_add(struct lp_interner *names, struct lp_slice name);
/* LP_NO_NAME if it was never added. */
uint32_t lp_interner_find(const struct lp_interner *names, struct lp_slice name);

/* Starts to fetch the memory that adding or finding this name will need. */
void lp_interner_prefetch(const struct lp_interner *names, struct lp_slice name);

/* Followed by a NUL, and valid until lp_interner_done(). */
const char *lp_interner_text(const struct lp_interner *names, uint32_t number);
struct lp_slice lp_interner_slice(const struct lp_interner *names, uint32_t number);
