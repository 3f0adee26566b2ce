/* Numbers as text, for output so large that printf() would be much of its cost. */
#pragma once

#include <stdint.h>
#include <string.h>

#define LP_DIGITS_MOST 20
/* Any decimal of this many digits survives a double, so 0.1 is written as 0.1. */
#define LP_DOUBLE_DIGITS 15

/* Writes LP_DIGITS_MOST bytes at most, and no NUL. Gives the end. */
static inline char *lp_digits_put(char *out, int64_t value)
{
    char digits[LP_DIGITS_MOST];
    char *first = digits + sizeof digits;
    uint64_t rest = value < 0 ? -(uint64_t)value : (uint64_t)value;
    do
        *--first = (char)('0' + rest % 10);
    while (rest /= 10);
    if (value < 0)
        *--first = '-';
    return mempcpy(out, first, (size_t)(digits + sizeof digits - first));
}
