#include "scale/measure.h"

#include <ctype.h>
#include <math.h>

#include "report/words.h"

/* Makes a half round the same way before and after the result is saved with 15 digits. */
#define ROUNDING_FACTOR (1 + 1e-12)

static const struct byte_unit {
    const char *name, *word;
    double bytes;
} byte_units[] = {
    {"B", "bytes", 1},      {"kB", "kbytes", 1e3},  {"MB", "mbytes", 1e6}, {"GB", "gbytes", 1e9},
    {"TB", "tbytes", 1e12}, {"PB", "pbytes", 1e15}, {"KiB", "ki", 0x1p10}, {"MiB", "mi", 0x1p20},
    {"GiB", "gi", 0x1p30},  {"TiB", "ti", 0x1p40},  {"PiB", "pi", 0x1p50},
};

static const struct byte_unit *find_byte_unit(struct lp_slice text)
{
    for (size_t i = 0; i < LP_COUNT(byte_units); i++)
        if (lp_slice_is_like(text, byte_units[i].name) ||
            lp_slice_is_like(text, byte_units[i].word))
            return &byte_units[i];
    return NULL;
}

double lp_measure_bytes(struct lp_slice unit)
{
    const struct byte_unit *found = find_byte_unit(unit);
    return found ? found->bytes : 0;
}

/* Takes the next word off "peakBytes" or "max_rss (MiB)". */
static struct lp_slice next_word(const char **at)
{
    while (**at && !isalpha((unsigned char)**at))
        ++*at;
    struct lp_slice word = {*at, 0};
    while (isalpha((unsigned char)word.data[word.size]) &&
           !(word.size > 2 && isupper((unsigned char)word.data[word.size]) &&
             islower((unsigned char)word.data[word.size - 1])))
        word.size++;
    *at += word.size;
    return word;
}

const char *lp_measure_unit_of(const char *name)
{
    static const char *const rates[] = {"throughput", "tput", "rps", "qps", "tps", "iops"};
    const char *unit = NULL;
    struct lp_slice before = lp_slice_of("");
    for (const char *at = name; *at;) {
        const struct lp_slice word = next_word(&at);
        bool per = lp_slice_is_like(before, "per") || (word.data != name && word.data[-1] == '/');
        if (per && (lp_slice_is_like(word, "s") || strncasecmp(word.data, "sec", 3) == 0))
            return LP_MEASURE_RATE;
        for (size_t i = 0; i < LP_COUNT(rates); i++)
            if (lp_slice_is_like(word, rates[i]))
                return LP_MEASURE_RATE;
        const struct byte_unit *bytes = find_byte_unit(word);
        /* A short word, as in "plan_b" or "pi_digits", is a unit only in brackets. */
        bool short_word =
            bytes && (word.size == 1 || tolower((unsigned char)word.data[word.size - 1]) == 'i');
        if (bytes && (!short_word || *at == ')' || *at == ']'))
            unit = bytes->name;
        before = word;
    }
    return unit;
}

/* "1.56 ms"; beyond a few days, "12 days" or "3.1 years". */
static struct lp_label seconds_label(double seconds)
{
    const double day_s = 86400, year_s = 365.25 * day_s;
    if (!isfinite(seconds) || seconds < 3 * day_s)
        return lp_quantity_label(seconds * 1e9 * ROUNDING_FACTOR, LP_QUANTITY_DURATION);
    if (seconds < 2 * year_s)
        return lp_words_label("%.3g days", seconds / day_s);
    return seconds < 999 * year_s ? lp_words_label("%.3g years", seconds / year_s)
                                  : lp_words_label("millennia");
}

struct lp_label lp_scale_label(double scale)
{
    if (!isfinite(scale))
        return lp_words_label("-");
    if (scale < 99.5 || scale >= 1e15)
        return lp_words_label("%.3g", scale);
    return lp_words_count((uint64_t)round(scale * fmin(ROUNDING_FACTOR, 1 + 0.01 / scale)));
}

static struct lp_label bytes_label(double bytes, bool binary)
{
    const struct byte_unit *unit = byte_units;
    for (size_t i = 1; i < LP_COUNT(byte_units); i++)
        if ((byte_units[i].name[1] == 'i') == binary && fabs(bytes) >= 0.9995 * byte_units[i].bytes)
            unit = &byte_units[i];
    double value = bytes / unit->bytes * ROUNDING_FACTOR;
    return lp_words_label("%.*g %s", fabs(value) < 999.5 ? 3 : 4, value, unit->name);
}

struct lp_label lp_measure_label(const char *unit, double value)
{
    if (!unit)
        return seconds_label(value);
    double bytes = lp_measure_bytes(lp_slice_of(unit));
    if (bytes > 0 && isfinite(value))
        return bytes_label(value * bytes, strchr(unit, 'i') != NULL);
    return lp_words_label("%s%s", value < 0 ? "-" : "", lp_scale_label(fabs(value)).text);
}
