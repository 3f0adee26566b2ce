#include "text/number.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

#include "base/memory.h"

#define DIGITS_MAX 19 /* That always fit 64 bits. */

/* digits * 10^exponent */
struct decimal {
    uint64_t digits;
    int64_t exponent;
    bool negative;
    bool inexact;   /* Digits that were not 0 did not fit. */
    bool rounds_up; /* The first of them is 5 or more. */
};

static inline const char *take_digits(const char *at, const char *end, uint64_t *digits)
{
    uint64_t value = *digits;
    for (; at < end && lp_is_digit(*at); at++)
        value = 10 * value + (uint64_t)(*at - '0');
    *digits = value;
    return at;
}

/* Reads the digits again, keeping those that fit. */
static void keep_leading_digits(const char *at, const char *end, struct decimal *number)
{
    int count = 0;
    number->digits = 0;
    for (; at < end; at++) {
        if (*at == '.')
            continue;
        if (count < DIGITS_MAX) {
            number->digits = 10 * number->digits + (uint64_t)(*at - '0');
            count += number->digits > 0;
            continue;
        }
        number->rounds_up |= count++ == DIGITS_MAX && *at >= '5';
        number->inexact |= *at != '0';
        number->exponent++;
    }
}

static const char *take_exponent(const char *start, const char *end, int64_t *exponent)
{
    if (end - start < 2 || (*start | 0x20) != 'e')
        return start;
    const char *at = start + 1 + (start[1] == '-' || start[1] == '+');
    if (at == end || !lp_is_digit(*at))
        return start;
    int64_t value = 0;
    for (; at < end && lp_is_digit(*at); at++)
        value = LP_MIN(10 * value + (*at - '0'), INT32_MAX);
    *exponent += start[1] == '-' ? -value : value;
    return at;
}

static inline size_t scan_decimal(struct lp_slice text, struct decimal *out)
{
    const char *end = text.data + text.size;
    *out = (struct decimal){.negative = text.size > 0 && *text.data == '-'};
    const char *first = text.data + (text.size > 0 && (*text.data == '-' || *text.data == '+'));
    const char *at = take_digits(first, end, &out->digits);
    ptrdiff_t count = at - first;
    if (at < end && *at == '.') {
        const char *fraction = at + 1;
        at = take_digits(fraction, end, &out->digits);
        out->exponent = fraction - at;
        count += at - fraction;
    }
    if (count == 0)
        return 0;
    if (count > DIGITS_MAX)
        keep_leading_digits(first, at, out);
    return (size_t)(take_exponent(at, end, &out->exponent) - text.data);
}

/* When both the digits and the power of ten are exact, one operation rounds correctly. */
static bool convert_quickly(const struct decimal *number, double *out)
{
    static const double powers[] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                    1e8,  1e9,  1e10, 1e11, 1e12, 1e13, 1e14, 1e15,
                                    1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};
    if (number->inexact || llabs(number->exponent) >= (int64_t)LP_COUNT(powers))
        return false;
    double power = powers[llabs(number->exponent)];
    if (number->digits <= (uint64_t)1 << DBL_MANT_DIG) {
        double digits = (double)(int64_t)number->digits;
        *out = number->exponent < 0 ? digits / power : digits * power;
        return true;
    }
#if LDBL_MANT_DIG == 64 && defined(__x86_64__)
    /* Programs print 17 digits, which x87's format holds. Rounding twice errs only when the first
     * lands exactly between two doubles. */
    long double digits = number->digits;
    long double wide = number->exponent < 0 ? digits / power : digits * power;
    uint64_t mantissa;
    memcpy(&mantissa, &wide, sizeof mantissa);
    *out = (double)wide;
    return (mantissa & 0x7ff) != 0x400;
#else
    return false;
#endif
}

size_t lp_number_scan(struct lp_slice text, double *out)
{
    struct decimal number;
    size_t size = scan_decimal(text, &number);
    if (size == 0)
        return 0;
    double value;
    if (!convert_quickly(&number, &value)) {
        LP_AUTO(lp_freep) char *copy = lp_strndup(text.data, size);
        value = fabs(strtod(copy, NULL));
        if (isinf(value))
            return 0;
    }
    *out = number.negative ? -value : value;
    return size;
}

/* Most numbers in bulk input are a few digits, with or without a point. */
static inline bool parse_commonest(struct lp_slice text, double *out)
{
    static const double powers[] = {1e0, 1e1, 1e2,  1e3,  1e4,  1e5,  1e6, 1e7,
                                    1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14};
    if (text.size == 0 || text.size > LP_COUNT(powers) || !lp_is_digit(*text.data))
        return false;
    const char *end = text.data + text.size;
    uint64_t digits = 0;
    const char *point = take_digits(text.data, end, &digits);
    if (point == end) {
        *out = (double)(int64_t)digits;
        return true;
    }
    if (*point != '.' || take_digits(point + 1, end, &digits) != end)
        return false;
    *out = (double)(int64_t)digits / powers[end - point - 1];
    return true;
}

bool lp_number_parse(struct lp_slice text, double *out)
{
    if (parse_commonest(text, out))
        return true;
    double value = 0;
    if (text.size == 0 || lp_number_scan(text, &value) != text.size)
        return false;
    *out = value;
    return true;
}

static bool parse_whole(struct lp_slice text, int shift, bool may_round, int64_t *out)
{
    struct decimal number;
    if (text.size == 0 || scan_decimal(text, &number) != text.size)
        return false;
    int64_t exponent = number.digits > 0 ? number.exponent + shift : 0;
    for (; exponent > 0; exponent--)
        if (__builtin_mul_overflow(number.digits, 10, &number.digits))
            return false;
    for (exponent = LP_MAX(exponent, -DIGITS_MAX - 1); exponent < 0; exponent++) {
        number.inexact |= number.digits % 10 != 0;
        number.rounds_up = number.digits % 10 >= 5;
        number.digits /= 10;
    }
    uint64_t magnitude = number.digits + number.rounds_up;
    if ((number.inexact && !may_round) || magnitude > (uint64_t)INT64_MAX + number.negative)
        return false;
    *out = (int64_t)(number.negative ? -magnitude : magnitude);
    return true;
}

bool lp_number_parse_scaled(struct lp_slice text, int shift, int64_t *out)
{
    return parse_whole(text, shift, true, out);
}

bool lp_number_parse_integer(struct lp_slice text, int64_t *out)
{
    return parse_whole(text, 0, false, out);
}

static size_t count_digits(struct lp_slice text)
{
    size_t count = 0;
    while (count < text.size && lp_is_digit(text.data[count]))
        count++;
    return count;
}

/* The size of a mark that is followed by a digit, else 0. */
static size_t mark_size(struct lp_slice text)
{
    /* No-break, narrow no-break and thin spaces, and a curled apostrophe. */
    static const char *const marks[] = {".", ",", " ", "'", "\u00a0", "\u202f", "\u2009", "\u2019"};
    for (size_t i = 0; text.size > 1 && i < LP_COUNT(marks); i++)
        if (lp_slice_starts(text, marks[i]) &&
            count_digits(lp_slice_after(text, strlen(marks[i]))) > 0)
            return strlen(marks[i]);
    return 0;
}

static void copy_part(struct lp_slice *rest, size_t size, struct lp_plain_number *out)
{
    if (out->size + size < sizeof out->text)
        memcpy(out->text + out->size, rest->data, size);
    out->size += size;
    *rest = lp_slice_after(*rest, size);
}

/* Gives whether there were any. */
static bool copy_groups(struct lp_slice *rest, char point, struct lp_plain_number *out)
{
    struct lp_slice mark = {rest->data, mark_size(*rest)};
    if (mark.size == 0 || *mark.data == point)
        return false;
    while (rest->size > mark.size && memcmp(rest->data, mark.data, mark.size) == 0 &&
           count_digits(lp_slice_after(*rest, mark.size)) == 3) {
        *rest = lp_slice_after(*rest, mark.size);
        copy_part(rest, 3, out);
    }
    return true;
}

static bool respell_ascii(struct lp_slice text, enum lp_decimal mark, struct lp_plain_number *out)
{
    char point = mark == LP_DECIMAL_COMMA ? ',' : '.';
    struct lp_slice rest = text;
    out->size = 0;
    if (lp_slice_starts(rest, "\u2212")) { /* The typographer's minus. */
        rest = lp_slice_after(rest, strlen("\u2212"));
        out->text[out->size++] = '-';
    } else if (lp_slice_starts(rest, "-") || lp_slice_starts(rest, "+")) {
        copy_part(&rest, 1, out);
    }

    size_t digits = count_digits(rest);
    bool may_group = digits >= 1 && digits <= 3 && *rest.data != '0';
    copy_part(&rest, digits, out);
    bool grouped = may_group && copy_groups(&rest, point, out);
    if (rest.size > 0 && *rest.data == point) {
        rest = lp_slice_after(rest, 1);
        copy_part(&(struct lp_slice){".", 1}, 1, out);
        digits += count_digits(rest);
        copy_part(&rest, count_digits(rest), out);
    }
    int64_t exponent = 0;
    size_t exponent_size =
        (size_t)(take_exponent(rest.data, rest.data + rest.size, &exponent) - rest.data);
    copy_part(&rest, exponent_size, out);
    out->taken = text.size - rest.size;
    return digits > 0 && !(grouped && exponent_size > 0) && mark_size(rest) == 0 &&
           out->size < sizeof out->text;
}

/* The ASCII for a full-width sign, mark or digit at the text's start, U+FF0B to U+FF19; or 0. */
static char narrowed(struct lp_slice text)
{
    const unsigned char *bytes = (const unsigned char *)text.data;
    const bool is_wide = text.size >= 3 && bytes[0] == 0xef && bytes[1] == 0xbc &&
                         bytes[2] >= 0x8b && bytes[2] <= 0x99;
    return (char)(is_wide ? bytes[2] - 0x8b + '+' : 0);
}

bool lp_number_respell(struct lp_slice text, enum lp_decimal mark, struct lp_plain_number *out)
{
    if (text.size == 0 || !memchr(text.data, 0xef, text.size))
        return respell_ascii(text, mark, out);
    char ascii[2 * sizeof out->text];
    size_t starts[sizeof ascii + 1] = {0};
    size_t size = 0;
    for (; size < sizeof ascii && starts[size] < text.size; size++) {
        const char narrow = narrowed(lp_slice_after(text, starts[size]));
        ascii[size] = (char)(narrow ? narrow : text.data[starts[size]]);
        starts[size + 1] = starts[size] + (narrow ? 3 : 1);
    }
    const bool is_number = respell_ascii((struct lp_slice){ascii, size}, mark, out);
    out->taken = starts[out->taken];
    return is_number;
}
