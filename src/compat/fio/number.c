#include "compat/fio/number.h"

#include <ctype.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"

enum {
    TEXT_MAX = 256 /* Bounds the depth of parentheses. */
};

struct reader {
    const char *rest;
    uint64_t kb_base;
    bool wrong;        /* Not a number. */
    bool out_of_range; /* Negative, beyond 64 bits, or divided by 0. */
};

static bool take(struct reader *reader, char wanted)
{
    bool found = tolower((unsigned char)*reader->rest) == wanted;
    reader->rest += found;
    return found;
}

static bool take_sign(struct reader *reader, char wanted)
{
    reader->rest += strspn(reader->rest, " \t");
    return take(reader, wanted);
}

static uint64_t times(struct reader *reader, uint64_t a, uint64_t b)
{
    uint64_t product = 0;
    reader->out_of_range |= __builtin_mul_overflow(a, b, &product);
    return product;
}

static uint64_t read_digits(struct reader *reader)
{
    reader->wrong |= !isdigit((unsigned char)*reader->rest);
    char *end = NULL;
    errno = 0;
    uint64_t value = strtoull(reader->rest, &end, strncasecmp(reader->rest, "0x", 2) ? 10 : 16);
    reader->out_of_range |= errno == ERANGE;
    reader->rest = end;
    return value;
}

static uint64_t read_suffix(struct reader *reader)
{
    static const char prefixes[] = "kmgtp";
    size_t power = 0;
    for (size_t i = 0; prefixes[i] && power == 0; i++)
        power = take(reader, prefixes[i]) ? i + 1 : 0;
    bool with_i = power > 0 && take(reader, 'i');
    bool with_b = take(reader, 'b');
    uint64_t other_base = reader->kb_base == 1024 ? 1000 : 1024;
    uint64_t factor = 1;
    for (size_t i = 0; i < power; i++)
        factor *= with_i && with_b ? other_base : reader->kb_base;
    return factor;
}

static uint64_t read_sum(struct reader *reader);

static uint64_t read_operand(struct reader *reader)
{
    if (take_sign(reader, '(')) {
        uint64_t value = read_sum(reader);
        reader->wrong |= !take_sign(reader, ')');
        return value;
    }
    uint64_t digits = read_digits(reader);
    return times(reader, digits, read_suffix(reader));
}

static uint64_t read_power(struct reader *reader)
{
    uint64_t base = read_operand(reader);
    if (!take_sign(reader, '^'))
        return base;
    uint64_t exponent = read_power(reader);
    uint64_t value = 1;
    for (uint64_t i = 0; i < LP_MIN(exponent, 64); i++)
        value = times(reader, value, base);
    return value;
}

static uint64_t read_product(struct reader *reader)
{
    uint64_t value = read_power(reader);
    for (;;) {
        if (take_sign(reader, '*')) {
            value = times(reader, value, read_power(reader));
        } else if (take_sign(reader, '/')) {
            uint64_t divisor = read_power(reader);
            reader->out_of_range |= divisor == 0;
            value /= LP_MAX(divisor, 1);
        } else {
            return value;
        }
    }
}

static uint64_t read_sum(struct reader *reader)
{
    uint64_t value = read_product(reader);
    for (;;) {
        if (take_sign(reader, '+'))
            reader->out_of_range |= __builtin_add_overflow(value, read_product(reader), &value);
        else if (take_sign(reader, '-'))
            reader->out_of_range |= __builtin_sub_overflow(value, read_product(reader), &value);
        else
            return value;
    }
}

int lp_fio_number_parse(const char *text, uint64_t kb_base, uint64_t *out, struct lp_error *err)
{
    if (strlen(text) > TEXT_MAX)
        return lp_error_invalid(err, "a number has at most %d characters", TEXT_MAX);
    struct reader reader = {.rest = text, .kb_base = kb_base};
    uint64_t value = read_operand(&reader);
    if (reader.wrong || *reader.rest)
        return lp_error_invalid(err, "\"%s\" is not a whole number such as 32, 4k or (2 * 4k)",
                                text);
    if (reader.out_of_range || value > INT64_MAX)
        return lp_error_invalid(err, "%s is out of range", text);
    *out = value;
    return 0;
}

int lp_fio_number_parse_time(const char *text, uint64_t bare_ns, uint64_t *out_ns,
                             struct lp_error *err)
{
    const struct {
        const char *name;
        uint64_t ns;
    } units[] = {
        {"", bare_ns}, {"us", LP_US}, {"usec", LP_US},  {"ms", LP_MS},      {"msec", LP_MS},
        {"s", LP_S},   {"sec", LP_S}, {"m", 60 * LP_S}, {"h", 3600 * LP_S}, {"d", 86400 * LP_S},
    };
    struct reader reader = {.rest = text};
    uint64_t count = read_digits(&reader);
    for (size_t i = 0; !reader.wrong && i < LP_COUNT(units); i++) {
        if (strcasecmp(reader.rest, units[i].name) != 0)
            continue;
        uint64_t ns = times(&reader, count, units[i].ns);
        if (reader.out_of_range)
            return lp_error_invalid(err, "%s is out of range", text);
        *out_ns = ns;
        return 0;
    }
    return lp_error_invalid(err, "\"%s\" is not a time such as 30, 500ms or 2m", text);
}
