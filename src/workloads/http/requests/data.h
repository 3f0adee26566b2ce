/* A data file of the plan: rows for templates. It is read once a run and held as compactly as the
 * file itself. Any thread may draw rows; the order goes on from one step to the next. */
#pragma once

#include <stdatomic.h>

#include "base/buffer.h"
#include "base/node.h"
#include "base/ranks.h"

#define LP_DATA_FILES_MAX 32

/* UTF-8 has neither of these bytes. */
#define LP_DATA_FIELD_END 0xfe
#define LP_DATA_ROW_END 0xff

enum lp_data_order {
    LP_DATA_IN_ORDER,
    LP_DATA_SHUFFLED,
    LP_DATA_ZIPF,
    LP_DATA_UNIQUE,
};

/* An entry of the plan's `data`. */
struct lp_data_keys {
    const char *file;
    enum lp_data_order order;
    double zipf_exponent;
};

/* This process among those of the run. No other has its index, and all have the same limit. */
struct lp_agent_place {
    uint32_t index, limit;
};

struct lp_data {
    char *name, *file;
    enum lp_data_order order;
    char **columns;
    size_t column_count;
    uint64_t row_count;

    /* The rest is private. */
    struct lp_buffer text;
    uint32_t *starts; /* Of every few rows. */
    size_t start_count;
    struct lp_zipf zipf;
    struct lp_agent_place agent;
    uint64_t seed;
    _Atomic uint64_t drawn;
};

int lp_data_keys_read(const struct lp_node *entry, struct lp_data_keys *out, struct lp_error *err);

struct lp_data *lp_data_new(const char *name, const struct lp_data_keys *keys,
                            struct lp_agent_place agent, uint64_t seed);
void lp_data_free(struct lp_data *data);
/* Reads the file, or `text` in its place unless that is NULL. `column` is one that the header
 * should have, and helps to find it. */
int lp_data_read(struct lp_data *data, const struct lp_slice *text, const char *column,
                 struct lp_error *err);
int lp_data_find_column(const struct lp_data *data, const char *name, uint32_t *out,
                        struct lp_error *err);

/* The next row; NULL once this process has used all its `unique` rows. */
const char *lp_data_draw(struct lp_data *data, struct lp_random *random);

/* Empty past the end of a short row. */
static inline struct lp_slice lp_data_field(const char *row, uint32_t column)
{
    for (;; column--) {
        const char *end = row;
        while ((unsigned char)*end < LP_DATA_FIELD_END)
            end++;
        if (column == 0)
            return (struct lp_slice){row, (size_t)(end - row)};
        if ((unsigned char)*end == LP_DATA_ROW_END)
            return (struct lp_slice){end, 0};
        row = end + 1;
    }
}
