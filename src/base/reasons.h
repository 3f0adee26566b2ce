/* Records that were left out, counted by reason, each with the location of the first so that a user
 * can go and look. A zeroed struct holds none. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct lp_reason {
    char *name; /* A key of the result: "finish_before_start". */
    uint64_t count;
    char *first_location; /* "tasks.csv:17"; NULL when unknown. */
};

struct lp_reasons {
    struct lp_reason *items; /* In the order first seen. */
    size_t count;
};

void lp_reasons_done(struct lp_reasons *reasons);

/* Counts one record. `file` may be NULL and `line` 0 where they are unknown. Only a reason's first
 * record allocates, so a reader may call this for every line. */
void lp_reasons_count(struct lp_reasons *reasons, const char *name, const char *file,
                      uint64_t line);
/* Counts several, as when reading a result back; none adds no reason. The location may be NULL. */
void lp_reasons_add(struct lp_reasons *reasons, const char *name, uint64_t count,
                    const char *first_location);
void lp_reasons_merge(struct lp_reasons *into, const struct lp_reasons *from);

uint64_t lp_reasons_get(const struct lp_reasons *reasons, const char *name);
uint64_t lp_reasons_total(const struct lp_reasons *reasons);
/* A new string: "3 duplicate (first at a.csv:9), 1 finish before start (at a.csv:17)". */
char *lp_reasons_describe(const struct lp_reasons *reasons);
