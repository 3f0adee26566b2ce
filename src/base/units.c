#include "base/units.h"

#include <inttypes.h>
#include <math.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/clock.h"
#include "base/time_unit.h"

struct suffix {
    const char *text;
    uint64_t factor;
};

/* Largest first; these are also the spellings that we print. */
static const struct suffix counts[] = {{"G", 1000000000}, {"M", 1000000}, {"k", 1000}, {"", 1}};
static const struct suffix sizes[] = {
    {"PiB", UINT64_C(1) << 50}, {"TiB", UINT64_C(1) << 40}, {"GiB", UINT64_C(1) << 30},
    {"MiB", UINT64_C(1) << 20}, {"KiB", UINT64_C(1) << 10}, {"B", 1},
};
static const struct suffix times[] = {
    {"h", 3600 * LP_S}, {"min", 60 * LP_S}, {"s", LP_S}, {"ms", LP_MS}, {"us", LP_US}, {"ns", 1},
};

static const char *const expected[] = {
    [LP_UNIT_COUNT] = "a count such as 100 or 10k",
    [LP_UNIT_BYTES] = "a size such as 512, 4kB or 1.5GiB",
    [LP_UNIT_DURATION] = "a time such as 250us, 20ms, 10s, 5m or 1h",
    [LP_UNIT_RATE] = "a rate such as 500 or 20k (a second)",
    [LP_UNIT_FRACTION] = "a share such as 1% or 0.01",
};

static uint64_t size_factor(const char *text)
{
    if (!*text || strcasecmp(text, "B") == 0)
        return 1;
    const char *rest = text + 1;
    if (*rest && strcasecmp(rest, "B") != 0 && strcasecmp(rest, "i") != 0 &&
        strcasecmp(rest, "iB") != 0)
        return 0;
    for (size_t i = 0; sizes[i].factor > 1; i++)
        if (strncasecmp(sizes[i].text, text, 1) == 0)
            return sizes[i].factor;
    return 0;
}

/* A small "m" is refused: it reads as a thousandth as easily as a million. */
static uint64_t count_factor(const char *text)
{
    for (size_t i = 0; i < LP_COUNT(counts); i++)
        if (strcmp(counts[i].text, text) == 0)
            return counts[i].factor;
    return strcmp(text, "K") == 0 ? 1000 : 0;
}

/* A setting is a time, so "m" is minutes. Punctuation, which a header may have, is a typo here. */
static uint64_t time_factor(const char *text)
{
    if (strpbrk(text, " _-."))
        return 0;
    return (uint64_t)lp_time_unit_ns(lp_slice_of(strcmp(text, "m") == 0 ? "min" : text));
}

/* 0 when the suffix is not one of the unit's. */
static long double suffix_factor(const char *suffix, enum lp_unit unit)
{
    size_t size = strlen(suffix);
    switch (unit) {
    case LP_UNIT_BYTES:
        return (long double)size_factor(suffix);
    case LP_UNIT_DURATION:
        return (long double)time_factor(suffix);
    case LP_UNIT_FRACTION:
        return size == 0 ? 1 : strcmp(suffix, "%") == 0 ? 0.01L : 0;
    case LP_UNIT_RATE:
        if (size >= 2 && strcmp(suffix + size - 2, "/s") == 0)
            size -= 2;
        break;
    case LP_UNIT_COUNT:
        break;
    }
    LP_AUTO(lp_freep) char *multiple = lp_strndup(suffix, size);
    return (long double)count_factor(multiple);
}

/* The length of the decimal number at the start; strtold() alone would take "inf" and "0x10". */
static size_t number_size(const char *text)
{
    static const char digits[] = "0123456789";
    size_t whole = strspn(text, digits);
    size_t fraction = text[whole] == '.' ? strspn(text + whole + 1, digits) : 0;
    size_t size = whole + (fraction ? fraction + 1 : 0);
    if (size == 0 || (text[size] != 'e' && text[size] != 'E'))
        return size;
    size_t sign = text[size + 1] == '-' || text[size + 1] == '+';
    size_t exponent = strspn(text + size + 1 + sign, digits);
    return exponent ? size + 1 + sign + exponent : size;
}

static int parse(const char *text, enum lp_unit unit, long double *out, struct lp_error *err)
{
    size_t size = number_size(text);
    if (size == 0)
        return lp_error_invalid(err, "\"%s\" is %s %s", text,
                                text[0] == '-' ? "negative; give" : "not", expected[unit]);

    LP_AUTO(lp_freep) char *digits = lp_strndup(text, size);
    long double number = strtold(digits, NULL);
    const char *suffix = text + size + strspn(text + size, " ");
    long double factor = number == 0 && !*suffix ? 1 : suffix_factor(suffix, unit);
    if (factor == 0 && !*suffix)
        return lp_error_invalid(err, "\"%s\" has no unit; give %s", text, expected[unit]);
    if (factor == 0)
        return lp_error_invalid(err, "\"%s\" has the wrong unit, \"%s\"; give %s", text, suffix,
                                expected[unit]);
    if (!(number * factor <= (long double)UINT64_MAX))
        return lp_error_invalid(err, "\"%s\" is too large", text);
    *out = number * factor;
    return 0;
}

int lp_units_parse(const char *text, enum lp_unit unit, double *out, struct lp_error *err)
{
    long double value = 0;
    int rc = parse(text, unit, &value, err);
    if (rc == 0)
        *out = (double)value;
    return rc;
}

int lp_units_parse_integer(const char *text, enum lp_unit unit, uint64_t *out, struct lp_error *err)
{
    long double value = 0;
    int rc = parse(text, unit, &value, err);
    if (rc < 0)
        return rc;
    if (unit == LP_UNIT_COUNT && fabsl(value - roundl(value)) > 1e-6L)
        return lp_error_invalid(err, "\"%s\" is not a whole number", text);
    *out = (uint64_t)roundl(value);
    return 0;
}

static LP_PRINTF(1, 2) struct lp_label label(const char *format, ...)
{
    struct lp_label result;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(result.text, sizeof result.text, format, arguments);
    va_end(arguments);
    return result;
}

struct lp_label lp_units_exact_integer(uint64_t value, enum lp_unit unit)
{
    if (unit != LP_UNIT_BYTES && unit != LP_UNIT_DURATION)
        return label("%" PRIu64, value);
    if (value == 0)
        return label("0%s", unit == LP_UNIT_BYTES ? "B" : "s");
    const struct suffix *suffix = unit == LP_UNIT_BYTES ? sizes : times;
    while (value % suffix->factor != 0)
        suffix++;
    return label("%" PRIu64 "%s", value / suffix->factor, suffix->text);
}

struct lp_label lp_units_exact(double value, enum lp_unit unit)
{
    if (unit == LP_UNIT_BYTES || unit == LP_UNIT_DURATION)
        return lp_units_exact_integer(value < 0x1p64 ? (uint64_t)round(value) : UINT64_MAX, unit);
    if (unit == LP_UNIT_FRACTION)
        return label("%.15g%%", value * 100);
    return label("%.15g", value);
}

/* Three significant digits with no exponent and no trailing zeros. */
static struct lp_label three_digits(double value)
{
    double size = fabs(value);
    if (size >= 99.95 || size == 0)
        return label("%.0f", value);
    int decimals = LP_MIN(2 - (int)floor(log10(size)), 12);
    struct lp_label result = label("%.*f", decimals, value);
    char *end = result.text + strlen(result.text) - 1;
    while (*end == '0')
        *end-- = '\0';
    if (*end == '.')
        *end = '\0';
    return result;
}

static struct lp_label scaled(double value, const struct suffix *suffix, const char *gap,
                              const char *end)
{
    /* 999.7 us rounds to 1000, which reads better as 1 ms. */
    while (suffix->factor > 1 && fabs(value) < 0.9995 * (double)suffix->factor)
        suffix++;
    return label("%s%s%s%s", three_digits(value / (double)suffix->factor).text, gap, suffix->text,
                 end);
}

struct lp_label lp_units_round(double value, enum lp_unit unit)
{
    if (!isfinite(value))
        return label("-");
    switch (unit) {
    case LP_UNIT_BYTES:
        return scaled(value, sizes, " ", "");
    case LP_UNIT_DURATION:
        /* Up to two minutes, seconds are easier to compare. */
        return scaled(value, fabs(value) < 120e9 ? times + 2 : times, " ", "");
    case LP_UNIT_RATE:
        return scaled(value, counts, "", "/s");
    case LP_UNIT_FRACTION:
        return label("%s%%", three_digits(value * 100).text);
    case LP_UNIT_COUNT:
        break;
    }
    return scaled(value, counts, "", "");
}
