/* A binary heap in the caller's array, with the first item at index 0.
 *
 *     LP_HEAP(timers, struct timer, is_sooner)
 *
 * defines timers_push() and timers_pop() for an array of struct timer, so that the comparison is
 * inlined. is_sooner(a, b) takes two pointers to items, and says whether a must come out before b.
 * The caller sees to it that there is room for a push, and an item for a pop. */
#pragma once

#include <stddef.h>

/* NOLINTBEGIN(bugprone-macro-parentheses): `type` is a type. */
#define LP_HEAP(name, type, precedes)                                                              \
    static inline void name##_push(type *items, size_t *count, type item)                          \
    {                                                                                              \
        size_t at = (*count)++;                                                                    \
        for (; at > 0 && precedes(&item, &items[(at - 1) / 2]); at = (at - 1) / 2)                 \
            items[at] = items[(at - 1) / 2];                                                       \
        items[at] = item;                                                                          \
    }                                                                                              \
                                                                                                   \
    static inline type name##_pop(type *items, size_t *count)                                      \
    {                                                                                              \
        size_t left = --*count;                                                                    \
        type first = items[0];                                                                     \
        type last = items[left];                                                                   \
        size_t at = 0;                                                                             \
        for (size_t child = 1; child < left; at = child, child = 2 * at + 1) {                     \
            child += child + 1 < left && precedes(&items[child + 1], &items[child]);               \
            if (!precedes(&items[child], &last))                                                   \
                break;                                                                             \
            items[at] = items[child];                                                              \
        }                                                                                          \
        items[at] = last;                                                                          \
        return first;                                                                              \
    }
/* NOLINTEND(bugprone-macro-parentheses) */
