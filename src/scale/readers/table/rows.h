/* A table's rows, held until its end, when it is known where in the tree each belongs. Rows name
 * their parents, which may come later, or be in several places. A zeroed struct is empty. */
#pragma once

#include "base/interner.h"
#include "scale/readers/reading.h"

#define LP_ROWS_PER_CHUNK 32768

/* A name under a parent's name, as rows spell them. */
struct lp_edge {
    uint32_t name, parent; /* In `names`; the parent of a root is LP_NO_NAME. */
    uint64_t line;         /* Of the first row. */
    uint64_t rows;
};

struct lp_held_row {
    double scale;
    double seconds; /* NAN for a row that was left out, which still shows the nesting. */
    float cpu_s;    /* Or NAN. */
    uint32_t calls;
    uint32_t edge;
    uint32_t place; /* The operation, once it is known. */
};

struct lp_rows {
    struct lp_interner names;
    struct lp_edge *edges;
    size_t edge_count;
    struct lp_held_row **chunks; /* Freed one by one as the rows become samples. */
    size_t chunk_count;
    size_t count;

    struct lp_interner edge_keys;
    uint32_t *latest; /* For each name, the edge it last had, plus one. */
    size_t latest_count;
};

void lp_rows_done(struct lp_rows *rows);
/* A new row with only its edge set. An empty parent makes a root. */
struct lp_held_row *lp_rows_add(struct lp_rows *rows, struct lp_slice name, struct lp_slice parent,
                                uint64_t line);

static inline struct lp_held_row *lp_rows_at(const struct lp_rows *rows, size_t index)
{
    return &rows->chunks[index / LP_ROWS_PER_CHUNK][index % LP_ROWS_PER_CHUNK];
}
