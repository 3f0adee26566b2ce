/* Picks the fields that a format's table lists, and the columns that the user named, out of
 * streamed JSON objects. Everything else is skipped unseen. MongoDB's wrappers, such as
 * {"$date": {"$numberLong": "5"}}, give what they wrap. */
#pragma once

#include "tasks/set.h"
#include "text/json/pull.h"
#include "text/locale.h"

#define LP_PICK_SLOTS 24
#define LP_PICK_END (-1)

/* A table of these ends with a row that has no path. Several paths may fill one slot. */
struct lp_pick {
    const char *path; /* "pipeline.id" is the member `id` of the member `pipeline`. */
    int slot;         /* From LP_PICK_SLOTS up: a top-level member that the reader takes itself. */
};

/* Zeroed to start with. What was absent or null has a size of 0, and no data to rely on. */
struct lp_picked {
    struct lp_slice slots[LP_PICK_SLOTS];
    struct lp_slice columns[LP_TASK_MAX_COLUMNS];
};

struct lp_extractor {
    struct lp_pull pull;
    /* The rest is private. */
    enum lp_date_order date_order;
    struct lp_interner paths;
    struct lp_pick_target *targets;
    struct lp_interner keys; /* Of records, whether wanted or not. */
    struct lp_pick_key *key_facts;
    uint32_t last_key;
    struct lp_pick_block *block;
};

struct lp_extractor lp_extractor_start(const struct lp_pick *picks, const struct lp_task_set *set,
                                       struct lp_locale spelling, struct lp_stream *stream,
                                       struct lp_error *err);
void lp_extractor_done(struct lp_extractor *picker);

/* Reads members of the object that was entered, up to one that the reader takes itself, and gives
 * that one's slot; LP_PICK_END once the object is left. */
int lp_extractor_next(struct lp_extractor *picker, struct lp_picked *picked);
/* Takes a scalar, or a wrapped one; empty for anything else. */
struct lp_slice lp_extractor_scalar(struct lp_extractor *picker);
/* All text that the picker has given stays valid until this is called. */
void lp_extractor_forget(struct lp_extractor *picker);

/* A time stamp, or a number since 1970; LP_TASK_NO_TIME for empty text. Anything else sets
 * `*left_out` to "bad_time", and a date that could be read two ways fails the pull. */
int64_t lp_extractor_time(struct lp_extractor *picker, struct lp_slice text, const char **left_out);

/* For the next record. Quicker than zeroing it all. */
static inline void lp_picked_clear(struct lp_picked *picked)
{
    for (size_t i = 0; i < LP_PICK_SLOTS; i++)
        picked->slots[i].size = 0;
    for (size_t i = 0; i < LP_TASK_MAX_COLUMNS; i++)
        picked->columns[i].size = 0;
}

static inline struct lp_slice lp_picked_text(const struct lp_picked *picked, int slot)
{
    return picked->slots[slot].size > 0 ? picked->slots[slot] : (struct lp_slice){"", 0};
}

static inline bool lp_picked_is(const struct lp_picked *picked, int slot, const char *text)
{
    return lp_slice_is(lp_picked_text(picked, slot), text);
}

/* Clamped to 32 bits; false, leaving `out` alone, if it is no whole number. */
bool lp_picked_int32(const struct lp_picked *picked, int slot, int32_t *out);
void lp_picked_copy_columns(const struct lp_picked *picked, struct lp_task_record *record);
