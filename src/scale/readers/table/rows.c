#include "scale/readers/table/rows.h"

#include <stdlib.h>

void lp_rows_done(struct lp_rows *rows)
{
    for (size_t i = 0; i < rows->chunk_count; i++)
        free(rows->chunks[i]);
    free((void *)rows->chunks);
    free(rows->edges);
    free(rows->latest);
    lp_interner_done(&rows->names);
    lp_interner_done(&rows->edge_keys);
    *rows = (struct lp_rows){0};
}

static uint32_t edge_of(struct lp_rows *rows, uint32_t name, uint32_t parent, uint64_t line)
{
    while (rows->latest_count < rows->names.count)
        *LP_APPEND(rows->latest, rows->latest_count) = 0;
    uint32_t latest = rows->latest[name];
    if (latest > 0 && rows->edges[latest - 1].parent == parent)
        return latest - 1;

    char key[16];
    uint64_t pair = (uint64_t)name << 32 | parent;
    for (size_t i = 0; i < sizeof(key); i++)
        key[i] = (char)('a' + (pair >> 4 * i & 15));
    uint32_t edge = lp_interner_add(&rows->edge_keys, (struct lp_slice){key, sizeof(key)});
    if (edge == rows->edge_count)
        *LP_APPEND(rows->edges, rows->edge_count) = (struct lp_edge){name, parent, line, 0};
    rows->latest[name] = edge + 1;
    return edge;
}

struct lp_held_row *lp_rows_add(struct lp_rows *rows, struct lp_slice name, struct lp_slice parent,
                                uint64_t line)
{
    uint32_t own = lp_interner_add(&rows->names, name);
    uint32_t above = parent.size > 0 ? lp_interner_add(&rows->names, parent) : LP_NO_NAME;
    if (rows->count % LP_ROWS_PER_CHUNK == 0)
        *LP_APPEND(rows->chunks, rows->chunk_count) =
            lp_resize(NULL, LP_ROWS_PER_CHUNK, sizeof(struct lp_held_row));
    struct lp_held_row *row = lp_rows_at(rows, rows->count++);
    row->edge = edge_of(rows, own, above, line);
    rows->edges[row->edge].rows++;
    return row;
}
