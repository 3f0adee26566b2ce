/* An interval log, with an interval for each row of each step. */
#include <inttypes.h>
#include <math.h>

#include "base/clock.h"
#include "report/export/export.h"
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

/* Rows without a date follow one another from 0. */
static void write_series(FILE *out, const struct lp_series *series, bool tagged, uint64_t base_ns)
{
    double start_s = 0;
    for (size_t i = 0; i < series->count; i++) {
        const struct lp_row *row = series->items[i].row;
        double length_s = fmax(series->items[i].active_s, 0);
        if (base_ns != LP_NEVER)
            start_s = lp_seconds(row->ran.items[0].start_ns - base_ns);
        if (row->latency.at_least_ns)
            fprintf(out, "#[In the next interval, values from %" PRIu64 " up are lower bounds]\n",
                    row->latency.at_least_ns);
        if (tagged)
            fprintf(out, "Tag=%s,", series->tag);
        LP_AUTO(lp_freep) char *encoded = lp_hdr_encode(&row->latency);
        fprintf(out, "%.3f,%.3f,%.3f,%s\n", start_s, length_s, (double)row->latency.max_ns / 1e6,
                encoded);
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
