#include "load/export.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "load/overlap.h"
#include "report/words.h"
#include "stats/hdr_encoding.h"

/* As in a URL, so that names that differ keep tags that differ. */
static void put_escaped(FILE *out, const char *text)
{
    for (const unsigned char *at = (const unsigned char *)text; *at; at++)
        fprintf(out, *at <= ' ' || *at > '~' || *at == ',' || *at == '%' ? "%%%02X" : "%c", *at);
}

static char *tag_of(const struct lp_load *load, const struct lp_step *step,
                    const struct lp_row *row)
{
    LP_AUTO(lp_phrase_done) struct lp_phrase tag = {0};
    FILE *out = lp_phrase_open(&tag);
    put_escaped(out, row->name);
    if (strcmp(row->op, "unknown") != 0) {
        fputc('.', out);
        put_escaped(out, row->op);
    }
    for (size_t i = 0; i < load->varied_count; i++) {
        fputc('.', out);
        put_escaped(out, step->values[i].text);
    }
    return lp_strdup(lp_phrase_text(&tag));
}

/* `tags` are those of the series, in their order. */
static void add_step(struct lp_export *export, struct lp_interner *tags, const struct lp_load *load,
                     const struct lp_step *step)
{
    for (size_t i = 0; i < step->row_count; i++) {
        const struct lp_row *row = &step->rows[i];
        LP_AUTO(lp_freep) char *tag = tag_of(load, step, row);
        const uint32_t index = lp_interner_add(tags, lp_slice_of(tag));
        if (index == export->count)
            LP_APPEND(export->series, export->count)->tag = LP_TAKE(tag);
        struct lp_export_series *series = &export->series[index];
        *LP_APPEND(series->items, series->count) =
            (struct lp_export_series_item){row, lp_row_active_s(step, row)};
    }
}

static int keep_only(struct lp_export *export, const struct lp_interner *tags, const char *tag,
                     struct lp_error *err)
{
    const uint32_t index = lp_interner_find(tags, lp_slice_of(tag));
    if (index == LP_NO_NAME) {
        lp_error_write(err, 0, "--tag: \"%s\" is not one of %s", tag, export->series[0].tag);
        for (size_t i = 1; i < export->count; i++)
            lp_error_write(err, 0, "%s, %s", err->text, export->series[i].tag);
        return -EINVAL;
    }
    const struct lp_export_series kept = LP_MOVE(export->series[index]);
    lp_export_done(export);
    *LP_APPEND(export->series, export->count) = kept;
    return 0;
}

int lp_export_gather(const struct lp_result *results, size_t count, const char *tag,
                     struct lp_export *export, struct lp_error *err)
{
    LP_AUTO(lp_interner_done) struct lp_interner tags = {0};
    for (size_t i = 0; i < count; i++)
        for (size_t j = 0; j < lp_load_of(&results[i])->step_count; j++)
            add_step(export, &tags, lp_load_of(&results[i]), &lp_load_of(&results[i])->steps[j]);
    if (export->count == 0)
        return lp_error_invalid(err, "nothing was measured, so there is no histogram to write");
    int rc = tag ? keep_only(export, &tags, tag, err) : 0;
    export->results = results;
    export->result_count = count;
    return rc;
}

void lp_export_done(struct lp_export *export)
{
    for (size_t i = 0; i < export->count; i++) {
        free(export->series[i].tag);
        free(export->series[i].items);
    }
    free(export->series);
    *export = (struct lp_export){0};
}

/* The percentile listing, in milliseconds, as HistogramLogProcessor prints it. */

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

static void write_level(FILE *out, uint64_t value_ns, double percent, uint64_t seen)
{
    fprintf(out, "%12.3f %.12f %10" PRIu64, shown_ms((double)value_ns), half_up(percent / 100, 12),
            seen);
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
            write_level(out, lp_histogram_slot_high(histogram->bins[i].slot), percent, seen);
            percent = next_level(percent);
        }
    }
    write_level(out, histogram->max_ns, percent, histogram->count);
    write_level(out, histogram->max_ns, 100, histogram->count);
}

static double middle_ns(uint32_t slot)
{
    uint64_t middle = (lp_histogram_slot_low(slot) + lp_histogram_slot_high(slot) + 1) / 2;
    return (double)middle;
}

/* `histogram` has the totals of its slots, which are all that the Java tools know, but the
 * exact maximum. */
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
    const struct lp_histogram exact = sum;
    lp_histogram_estimate_totals(&sum);
    sum = lp_histogram_within(&sum, &exact);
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

/* An interval log, with each row's own intervals, or else one for all of it. */

/* LP_NEVER unless every row is dated. */
static uint64_t earliest_ns(const struct lp_export *export)
{
    uint64_t start_ns = LP_NEVER;
    for (size_t i = 0; i < export->count; i++) {
        for (size_t j = 0; j < export->series[i].count; j++) {
            const struct lp_spans *ran = &export->series[i].items[j].row->ran;
            if (ran->count == 0)
                return LP_NEVER;
            start_ns = LP_MIN(start_ns, ran->items[0].start_ns);
        }
    }
    return start_ns / LP_MS * LP_MS;
}

static void write_heading(FILE *out, uint64_t base_ns)
{
    fputs("#[Histogram log format version 1.3]\n#[Values are nanoseconds]\n", out);
    if (base_ns != LP_NEVER)
        fprintf(out,
                "#[StartTime: %.3f (seconds since epoch)]\n"
                "#[BaseTime: %.3f (seconds since epoch)]\n",
                lp_seconds(base_ns), lp_seconds(base_ns));
    fputs("\"StartTimestamp\",\"Interval_Length\",\"Interval_Max\","
          "\"Interval_Compressed_Histogram\"\n",
          out);
}

/* So that `merge` can refuse the log beside what it was made from. */
static void write_origin(FILE *out, const struct lp_result *result)
{
    const struct lp_inputs *inputs = &lp_load_of(result)->inputs;
    if (result->run_id)
        fprintf(out, "#[Exported from %016" PRIx64 "]\n", lp_hash_measurement(result->run_id));
    for (size_t i = 0; i < inputs->count; i++)
        fprintf(out, "#[Which includes %016" PRIx64 "]\n",
                lp_hash_measurement(inputs->items[i].id));
}

static void write_interval(FILE *out, const char *tag, double start_s, double length_s,
                           const struct lp_histogram *latency)
{
    if (latency->at_least_ns)
        fprintf(out, "#[In the next interval, values from %" PRIu64 " up are lower bounds]\n",
                latency->at_least_ns);
    if (tag)
        fprintf(out, "Tag=%s,", tag);
    LP_AUTO(lp_freep) char *encoded = lp_hdr_encode(latency);
    fprintf(out, "%.3f,%.3f,%.3f,%s\n", start_s, length_s, (double)latency->max_ns / 1e6, encoded);
}

/* The last interval ends with the row, so that the log gives the same rate. */
static void write_timeline(FILE *out, const char *tag, double start_s, double length_s,
                           const struct lp_row *row)
{
    const struct lp_timeline *timeline = &row->timeline;
    double each_s = lp_seconds(timeline->length_ns);
    for (size_t i = 0; i < timeline->count; i++) {
        double from_s = fmin((double)i * each_s, length_s);
        double to_s = i + 1 < timeline->count ? fmin(from_s + each_s, length_s) : length_s;
        const struct lp_histogram part =
            lp_histogram_within(&timeline->items[i].latency, &row->latency);
        write_interval(out, tag, start_s + from_s, to_s - from_s, &part);
    }
}

/* Rows without a date follow one another from 0. */
static void write_series(FILE *out, const struct lp_export_series *series, bool tagged,
                         uint64_t base_ns)
{
    const char *tag = tagged ? series->tag : NULL;
    double start_s = 0;
    for (size_t i = 0; i < series->count; i++) {
        const struct lp_row *row = series->items[i].row;
        double length_s = fmax(series->items[i].active_s, 0);
        if (base_ns != LP_NEVER)
            start_s = lp_seconds(row->ran.items[0].start_ns - base_ns);
        if (lp_row_has_intervals(row))
            write_timeline(out, tag, start_s, length_s, row);
        else
            write_interval(out, tag, start_s, length_s, &row->latency);
        start_s += length_s;
    }
}

static void write_log(FILE *out, const struct lp_export *export)
{
    uint64_t base_ns = earliest_ns(export);
    write_heading(out, base_ns);
    for (size_t i = 0; i < export->result_count; i++)
        write_origin(out, &export->results[i]);
    /* Unless told a tag, the Java tools read only the lines without one. */
    for (size_t i = 0; i < export->count; i++)
        write_series(out, &export->series[i], export->count > 1, base_ns);
}

const struct lp_exporter *lp_exporter_find(const char *name)
{
    static const struct lp_exporter exporters[] = {{"hlog", write_log}, {"hgrm", write_listings}};
    for (size_t i = 0; i < LP_COUNT(exporters); i++)
        if (strcmp(exporters[i].name, name) == 0)
            return &exporters[i];
    return NULL;
}
