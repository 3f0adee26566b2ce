#include "result/histogram_json.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "stats/hdr_encoding.h"

/* Under 2^63 samples of under 2^63 ns each sum to less than 10^38. */
#define SUM_DIGITS_MAX 38

static json_t *sum_json(unsigned __int128 sum)
{
    char digits[40] = {0};
    char *start = digits + sizeof digits - 1;
    do {
        *--start = (char)('0' + (int)(sum % 10));
        sum /= 10;
    } while (sum > 0);
    return lp_json_string(start);
}

static json_t *figure_json(const struct lp_histogram *histogram, uint64_t value_ns)
{
    return histogram->count ? lp_json_integer(value_ns) : json_null();
}

json_t *lp_histogram_json(const struct lp_histogram *histogram)
{
    uint64_t count = histogram->count;
    uint64_t mean_ns = (uint64_t)((histogram->sum_ns + count / 2) / LP_MAX(count, 1));
    json_t *object = json_object();
    lp_json_put(object, "count", lp_json_integer(count));
    lp_json_put(object, "min_ns", figure_json(histogram, histogram->min_ns));
    lp_json_put(object, "mean_ns", figure_json(histogram, mean_ns));
    for (size_t i = 0; i < LP_PERCENTILE_COUNT; i++) {
        LP_AUTO(lp_freep) char *key = lp_format("%s_ns", lp_percentiles[i].field);
        uint64_t value_ns = lp_histogram_percentile(histogram, lp_percentiles[i].percent);
        lp_json_put(object, key, figure_json(histogram, value_ns));
    }
    lp_json_put(object, "max_ns", figure_json(histogram, histogram->max_ns));
    lp_json_put(object, "sum_ns", count ? sum_json(histogram->sum_ns) : json_null());
    lp_json_put(object, "at_least_ns",
                histogram->at_least_ns ? lp_json_integer(histogram->at_least_ns) : json_null());
    LP_AUTO(lp_freep) char *hdr = lp_hdr_encode(histogram);
    lp_json_put(object, "hdr", lp_json_string(hdr));
    return object;
}

static unsigned __int128 read_sum(struct lp_cursor at)
{
    const char *text = lp_cursor_text(at);
    size_t digits = strspn(text, "0123456789");
    if (digits == 0 || digits > SUM_DIGITS_MAX || text[digits]) {
        lp_cursor_fail(at, "expected a string of 1 to %d decimal digits", SUM_DIGITS_MAX);
        return 0;
    }
    unsigned __int128 sum = 0;
    for (size_t i = 0; i < digits; i++)
        sum = sum * 10 + (unsigned)(text[i] - '0');
    return sum;
}

/* Replaces the estimates from the slots with whatever exact figures the object has. */
static void read_totals(struct lp_cursor at, struct lp_histogram *histogram)
{
    histogram->min_ns =
        lp_cursor_integer_or(lp_cursor_field(at, "min_ns"), INT64_MAX, histogram->min_ns);
    histogram->max_ns =
        lp_cursor_integer_or(lp_cursor_field(at, "max_ns"), INT64_MAX, histogram->max_ns);
    histogram->at_least_ns =
        lp_cursor_integer_or(lp_cursor_field(at, "at_least_ns"), INT64_MAX, histogram->at_least_ns);
    if (histogram->min_ns > histogram->max_ns)
        lp_cursor_fail(at, "min_ns is above max_ns");

    unsigned __int128 count = histogram->count;
    unsigned __int128 least = count * histogram->min_ns;
    unsigned __int128 most = count * histogram->max_ns;
    struct lp_cursor sum = lp_cursor_field(at, "sum_ns");
    double mean_ns = lp_cursor_double_or_nan(lp_cursor_field(at, "mean_ns"));
    if (lp_cursor_has(sum))
        histogram->sum_ns = read_sum(sum);
    else if (!isnan(mean_ns))
        histogram->sum_ns = count * (uint64_t)round(fmin(mean_ns, 0x1p63));
    else
        histogram->sum_ns = LP_MIN(LP_MAX(histogram->sum_ns, least), most);
    if (histogram->sum_ns < least || histogram->sum_ns > most)
        lp_cursor_fail(at, "the mean is not between min_ns and max_ns");
}

void lp_histogram_json_read(struct lp_cursor at, struct lp_histogram *histogram)
{
    if (!lp_cursor_is_object(at))
        return;
    uint64_t count = lp_cursor_integer(lp_cursor_field(at, "count"), INT64_MAX);
    struct lp_cursor hdr = lp_cursor_field(at, "hdr");
    struct lp_error cause;
    if (lp_hdr_decode(lp_cursor_text(hdr), histogram, &cause) < 0)
        lp_cursor_fail(hdr, "damaged histogram: %s", cause.text);
    else if (histogram->count != count)
        lp_cursor_fail(hdr, "holds %" PRIu64 " samples, but count is %" PRIu64, histogram->count,
                       count);
    else if (count > 0)
        read_totals(at, histogram);
}
