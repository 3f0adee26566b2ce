/* Numbers in text, quickly and correctly rounded. */
#pragma once

#include <stdint.h>

#include "base/slice.h"
#include "text/locale.h"

/* The finite number at the start of the text, as programs write it: "12", "-0.5", ".5", "1E-3".
 * Gives how many bytes it took, or 0 if there is none. */
size_t lp_number_scan(struct lp_slice text, double *out);
/* The same, when the number is all of the text. */
bool lp_number_parse(struct lp_slice text, double *out);
/* Such a number times 10^shift, rounded to a whole one without passing through a double:
 * "1700000000.123456789" with a shift of 9 keeps every digit. False past 64 bits. */
bool lp_number_parse_scaled(struct lp_slice text, int shift, int64_t *out);
/* A whole number, exactly; "3.0" and "1e3" are whole too. */
bool lp_number_parse_integer(struct lp_slice text, int64_t *out);

/* A number as people write it ("1,5", "1 234,5", "1,234.5", "1'234"), respelled for the above. */
struct lp_plain_number {
    char text[64];
    size_t size;
    size_t taken; /* Bytes of the original. */
};
/* False if the text does not start with a number that has this decimal mark, which is not AUTO.
 * Digits may be grouped, but only in threes. */
bool lp_number_respell(struct lp_slice text, enum lp_decimal mark, struct lp_plain_number *out);
