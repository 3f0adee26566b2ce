/* Reading a long JSON array, or many documents, on every core, as text/batches.h says. */
#pragma once

#include "text/batches.h"
#include "text/json/pull.h"

struct lp_split_reader {
    /* Reads the value that is due into the caller's context, or into a part. */
    void (*read)(struct lp_pull *pull, void *context);
    /* A new, empty part. It may run beside join(). */
    void *(*fork)(const void *context);
    /* Appends the part to the context, and leaves it empty. */
    void (*join)(void *context, void *part);
    void (*free)(void *part);
    /* The file may end before the array does, even after a comma. */
    bool may_be_unclosed;
};

/* Reads each remaining item of the array last entered, and leaves it; or, at the top level, each
 * remaining document. `read` may call this again: a value too large for a batch is split inside. */
void lp_split_read(struct lp_pull *pull, const struct lp_split_reader *reader, void *context);

/* For a reader whose parts have pulls of their own. */

/* lp_batches_read(), after an item or a document. */
void lp_split_batches(struct lp_batches *batches, struct lp_pull *pull);
/* Puts a part's new pull where the whole's is. */
void lp_split_follow(struct lp_pull *part, const struct lp_pull *whole);

static inline bool lp_split_has_more(const struct lp_pull *part)
{
    return part->stream->at < part->stream->end;
}

static inline bool lp_split_ended_well(const struct lp_pull *part, const struct lp_pull *whole)
{
    return part->rc == 0 && part->depth == whole->depth && !part->at_first &&
           !lp_split_has_more(part);
}
