/* Reading a long JSON array, or many documents, on every core. The calling thread cuts the text
 * into batches of whole values, other threads parse them, and their results are joined in the
 * file's order. Results and errors are those that one thread would give. */
#pragma once

#include "text/json/pull.h"

struct lp_split_reader {
    /* Reads the value that is due into the caller's context, or into a part. */
    void (*read)(struct lp_pull *pull, void *context);
    /* A new, empty part for one batch. */
    void *(*fork)(const void *context);
    /* Appends the part to the context, and frees it. */
    void (*join)(void *context, void *part);
    /* The file may end before the array does, even after a comma. */
    bool may_be_unclosed;
};

/* Reads each remaining item of the array last entered, and leaves it; or, at the top level, each
 * remaining document. `read` may call this again: a value too large for a batch is split inside. */
void lp_split_read(struct lp_pull *pull, const struct lp_split_reader *reader, void *context);
