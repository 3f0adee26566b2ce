/* The percentile listing, in milliseconds, as HistogramLogProcessor prints it. */
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "load/export/export.h"

#define TICKS_PER_HALF 5
#define SUB_BUCKETS 2048U

/* Java rounds a final 5 upward, and printf to even. */
static double half_up(double value, int decimals)
{
    char text[64];
    int size = snprintf(text, sizeof text, "%.*f", decimals + 1, value);
    bool tie = size > 0 && (size_t)size < sizeof text && text[size - 1] == '5' &&
               strtod(text, NULL) == value;
    return tie ? nextafter(value, INFINITY) : value;
}

static double shown_ms(double value_ns)
{
    return half_up(value_ns / 1e6, 3);
}

static void write_level(FILE *out, uint32_t slot, double percent, uint64_t seen)
{
    fprintf(out, "%12.3f %.12f %10" PRIu64, shown_ms((double)lp_histogram_slot_high(slot)),
            half_up(percent / 100, 12), seen);
    if (percent < 100)
        fprintf(out, " %14.2f", half_up(1 / (1 - percent / 100), 2));
    fputc('\n', out);
}

/* The steps halve each time that the distance to 100% does. */
static double next_level(double percent)
{
    double halvings = floor(log(100 / (100 - percent)) / log(2));
    return percent + 100 / (TICKS_PER_HALF * pow(2, halvings + 1));
}

static void write_levels(FILE *out, const struct lp_histogram *histogram)
{
    double percent = 0;
    uint64_t seen = 0;
    for (size_t i = 0; i + 1 < histogram->bin_count; i++) {
        seen += histogram->bins[i].count;
        double reached = 100 * (double)seen / (double)histogram->count;
        /* Among 10^15 samples, the steps become too small for a double. */
        while (reached >= percent && next_level(percent) > percent) {
            write_level(out, histogram->bins[i].slot, percent, seen);
            percent = next_level(percent);
        }
    }
    uint32_t last = histogram->bins[histogram->bin_count - 1].slot;
    write_level(out, last, percent, histogram->count);
    write_level(out, last, 100, histogram->count);
}

static double middle_ns(uint32_t slot)
{
    uint64_t middle = (lp_histogram_slot_low(slot) + lp_histogram_slot_high(slot) + 1) / 2;
    return (double)middle;
}

/* `histogram` has the totals of its slots, which are all that the Java tools know. */
static void write_totals(FILE *out, const struct lp_histogram *histogram)
{
    double mean_ns = lp_histogram_mean(histogram);
    double squares = 0;
    for (size_t i = 0; i < histogram->bin_count; i++)
        squares +=
            pow(middle_ns(histogram->bins[i].slot) - mean_ns, 2) * (double)histogram->bins[i].count;
    fprintf(out, "#[Mean    = %12.3f, StdDeviation   = %12.3f]\n", shown_ms(mean_ns),
            shown_ms(sqrt(squares / (double)histogram->count)));
    fprintf(out, "#[Max     = %12.3f, Total count    = %12" PRIu64 "]\n",
            shown_ms((double)histogram->max_ns), histogram->count);
    fprintf(out, "#[Buckets = %12u, SubBuckets     = %12u]\n",
            LP_HISTOGRAM_SLOTS / (SUB_BUCKETS / 2) - 1, SUB_BUCKETS);
}

static void write_listing(FILE *out, const struct lp_export_series *series)
{
    LP_AUTO(lp_histogram_done) struct lp_histogram sum = {0};
    for (size_t i = 0; i < series->count; i++)
        lp_histogram_merge(&sum, &series->items[i].row->latency);
    lp_histogram_estimate_totals(&sum);
    if (sum.count == 0) {
        fputs("#[No samples]\n", out);
        return;
    }
    if (sum.at_least_ns)
        fprintf(out, "#[Values from %.3f up are lower bounds]\n", (double)sum.at_least_ns / 1e6);
    fprintf(out, "%12s %14s %10s %14s\n\n", "Value", "Percentile", "TotalCount",
            "1/(1-Percentile)");
    write_levels(out, &sum);
    write_totals(out, &sum);
}

static void write_listings(FILE *out, const struct lp_export *export)
{
    for (size_t i = 0; i < export->count; i++) {
        if (export->count > 1)
            fprintf(out, "%s#[Tag: %s]\n", i ? "\n" : "", export->series[i].tag);
        write_listing(out, &export->series[i]);
    }
}

const struct lp_exporter lp_exporter_hgrm = {"hgrm", write_listings};
