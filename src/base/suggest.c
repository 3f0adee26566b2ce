#include "base/suggest.h"

#include <ctype.h>
#include <string.h>

#include "base/memory.h"

enum {
    LONGEST = 48
};

/* Edits needed, where swapping two neighbours is one edit and letter case is free. */
static size_t edit_distance(const char *a, const char *b)
{
    size_t rows = strnlen(a, LONGEST);
    size_t columns = strnlen(b, LONGEST);
    size_t cost[LONGEST + 1][LONGEST + 1] = {{0}};
    for (size_t i = 0; i <= rows; i++) {
        for (size_t j = 0; j <= columns; j++) {
            if (i == 0 || j == 0) {
                cost[i][j] = i + j;
                continue;
            }
            size_t differs = tolower((unsigned char)a[i - 1]) != tolower((unsigned char)b[j - 1]);
            size_t best = LP_MIN(cost[i - 1][j], cost[i][j - 1]) + 1;
            best = LP_MIN(best, cost[i - 1][j - 1] + differs);
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                best = LP_MIN(best, cost[i - 2][j - 2] + 1);
            cost[i][j] = best;
        }
    }
    return cost[rows][columns];
}

void lp_suggest_offer(struct lp_suggestion *suggestion, const char *known)
{
    size_t distance = edit_distance(suggestion->typed, known);
    /* "size" is far from "reqsize" by edits, yet likely what was meant. */
    if (strlen(suggestion->typed) >= 3 && strstr(known, suggestion->typed))
        distance = LP_MIN(distance, 2);
    if (strlen(suggestion->typed) >= 3 &&
        strncmp(known, suggestion->typed, strlen(suggestion->typed)) == 0)
        distance = LP_MIN(distance, 1);
    if (!suggestion->nearest || distance < suggestion->distance) {
        suggestion->nearest = known;
        suggestion->distance = distance;
    }
}

bool lp_suggest_is_near(const struct lp_suggestion *suggestion)
{
    size_t size = strlen(suggestion->typed);
    size_t edits = size < 2 ? 0 : size < 4 ? 1 : size < 10 ? 2 : 3;
    return suggestion->nearest && suggestion->distance <= edits;
}
