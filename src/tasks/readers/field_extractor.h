/* Extracts the fields that a format's table lists, and the columns that the user named, out of
 * streamed JSON objects. Everything else is skipped unseen. MongoDB's wrappers, such as
 * {"$date": {"$numberLong": "5"}}, give what they wrap. */
#pragma once

#include "tasks/set.h"
#include "text/json/pull.h"
#include "text/locale.h"

#define LP_EXTRACT_SLOTS 24
#define LP_EXTRACT_END (-1)

/* A table of these ends with a row that has no path. Several paths may fill one slot. */
struct lp_field_path {
    const char *path; /* "pipeline.id" is the member `id` of the member `pipeline`. */
    int slot; /* From LP_EXTRACT_SLOTS up: a top-level member that the reader takes itself. */
};

/* Zeroed to start with. What was absent or null has a size of 0, and no data to rely on. */
struct lp_extracted {
    struct lp_slice slots[LP_EXTRACT_SLOTS];
    struct lp_slice columns[LP_TASK_MAX_COLUMNS];
};

struct lp_extractor {
    struct lp_pull pull;
    bool text_stays; /* Set it for a batch, whose text need not be copied. */
    /* The rest is private. */
    enum lp_date_order date_order;
    struct lp_interner paths;
    struct lp_extract_target *targets;
    struct lp_interner keys; /* Of records, whether wanted or not. */
    struct lp_extract_key *key_facts;
    uint32_t last_key;
    struct lp_extract_block *block;
};

struct lp_extractor lp_extractor_start(const struct lp_field_path *field_paths,
                                       const struct lp_task_set *set, struct lp_locale locale,
                                       struct lp_stream *stream, struct lp_error *err);
void lp_extractor_done(struct lp_extractor *extractor);

/* Reads members of the object that was entered, up to one that the reader takes itself, and gives
 * that one's slot; LP_EXTRACT_END once the object is left. */
int lp_extractor_next(struct lp_extractor *extractor, struct lp_extracted *extracted);
/* Takes a scalar, or a wrapped one; empty for anything else. */
struct lp_slice lp_extractor_scalar(struct lp_extractor *extractor);
/* All text that the extractor has given stays valid until this is called. */
void lp_extractor_forget(struct lp_extractor *extractor);

/* A timestamp, or a number since 1970; LP_TASK_NO_TIME for empty text. Anything else sets
 * `*left_out` to "bad_time", and a date that could be read two ways fails the pull. */
int64_t lp_extractor_time(struct lp_extractor *extractor, struct lp_slice text,
                          const char **left_out);

/* For the next record. Quicker than zeroing it all. */
static inline void lp_extracted_clear(struct lp_extracted *extracted)
{
    for (size_t i = 0; i < LP_EXTRACT_SLOTS; i++)
        extracted->slots[i].size = 0;
    for (size_t i = 0; i < LP_TASK_MAX_COLUMNS; i++)
        extracted->columns[i].size = 0;
}

static inline struct lp_slice lp_extracted_text(const struct lp_extracted *extracted, int slot)
{
    return extracted->slots[slot].size > 0 ? extracted->slots[slot] : (struct lp_slice){"", 0};
}

static inline bool lp_extracted_is(const struct lp_extracted *extracted, int slot, const char *text)
{
    return lp_slice_is(lp_extracted_text(extracted, slot), text);
}

/* Clamped to 32 bits; false, leaving `out` alone, if it is no whole number. */
bool lp_extracted_int32(const struct lp_extracted *extracted, int slot, int32_t *out);
void lp_extracted_copy_columns(const struct lp_extracted *extracted, struct lp_task_record *record);
