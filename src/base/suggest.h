/* "Did you mean": the known word nearest to a mistyped one. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct lp_suggestion {
    const char *typed;
    const char *nearest; /* Borrowed; NULL until a word is offered. */
    size_t distance;
};

/* Start from {.typed = word} and offer every known word. */
void lp_suggest_offer(struct lp_suggestion *suggestion, const char *known);
/* Whether the nearest word is so near that the typed one may be a slip for it. */
bool lp_suggest_is_near(const struct lp_suggestion *suggestion);
