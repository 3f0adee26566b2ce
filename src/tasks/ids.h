/* Task ids to dense integers, like base/interner.h. Ids are the largest part of a big input, and
 * those of one build differ in a few letters, so each is kept as its difference from a similar one.
 * A zeroed struct is an empty set. */
#pragma once

#include "base/buffer.h"
#include "base/interner.h"

struct lp_task_ids {
    uint32_t count;
    /* The rest is private. */
    struct lp_task_id *entries;
    struct lp_buffer bytes;
    struct lp_task_id_slot *slots;
    size_t slot_count;
    uint32_t *bases;
};

void lp_task_ids_done(struct lp_task_ids *ids);
/* Releases what adding and finding need. Only the texts can be read afterwards. */
void lp_task_ids_seal(struct lp_task_ids *ids);

/* The id's number, which is new if it equals the count before the call. Ids that are added with the
 * same `kind`, which is any number, are expected to look alike. */
uint32_t lp_task_ids_add(struct lp_task_ids *ids, struct lp_slice id, uint32_t kind);
/* LP_NO_NAME if it was never added. */
uint32_t lp_task_ids_find(const struct lp_task_ids *ids, struct lp_slice id);
bool lp_task_ids_is(const struct lp_task_ids *ids, uint32_t number, struct lp_slice id);
/* Starts to fetch the memory that adding this id will need. */
void lp_task_ids_prefetch(const struct lp_task_ids *ids, struct lp_slice id);

/* Replaces what the buffer holds, and gives it with a NUL after it. */
struct lp_slice lp_task_ids_text(const struct lp_task_ids *ids, uint32_t number,
                                 struct lp_buffer *buffer);
/* A new string. */
char *lp_task_ids_copy(const struct lp_task_ids *ids, uint32_t number);
