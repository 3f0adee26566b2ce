/* An interval log, with each row's own intervals, or else one for all of it. */
#include <inttypes.h>
#include <math.h>

#include "base/clock.h"
#include "load/export/export.h"
#include "stats/hdr_encoding.h"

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
                           const struct lp_timeline *timeline)
{
    double each_s = lp_seconds(timeline->length_ns);
    for (size_t i = 0; i < timeline->count; i++) {
        double from_s = fmin((double)i * each_s, length_s);
        double to_s = i + 1 < timeline->count ? fmin(from_s + each_s, length_s) : length_s;
        write_interval(out, tag, start_s + from_s, to_s - from_s, &timeline->items[i].latency);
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
            write_timeline(out, tag, start_s, length_s, &row->timeline);
        else
            write_interval(out, tag, start_s, length_s, &row->latency);
        start_s += length_s;
    }
}

static void write_log(FILE *out, const struct lp_export *export)
{
    uint64_t base_ns = earliest_ns(export);
    write_heading(out, base_ns);
    /* Unless told a tag, the Java tools read only the lines without one. */
    for (size_t i = 0; i < export->count; i++)
        write_series(out, &export->series[i], export->count > 1, base_ns);
}

const struct lp_exporter lp_exporter_hlog = {"hlog", write_log};
