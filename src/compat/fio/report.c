#include "compat/fio/report.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "base/clock.h"
#include "text/json/write.h"

struct text {
    char text[48];
};

static int error_of(const struct lp_fio_figures *figures, const struct lp_fio_entry *entry)
{
    return figures->error ? figures->error : entry->broke_a_limit ? ETIMEDOUT : 0;
}

static struct text date_text(void)
{
    struct text out;
    struct tm parts;
    time_t now = time(NULL);
    strftime(out.text, sizeof out.text, "%a %b %e %T %Y", localtime_r(&now, &parts));
    return out;
}

static uint64_t whole(double value)
{
    return (uint64_t)llround(value);
}

/* The share of an entry's reads and writes, in percent, that took from `low_ns` up to `high_ns`. */
static double percent_between(const struct lp_fio_entry *entry, uint64_t low_ns, uint64_t high_ns)
{
    uint64_t inside = 0;
    uint64_t all = 0;
    for (enum lp_fio_op op = 0; op < LP_FIO_OP_SYNC; op++) {
        const struct lp_histogram *latency = &entry->ops[op].latency;
        all += latency->count;
        for (size_t i = 0; i < latency->bin_count; i++) {
            uint64_t value_ns = lp_histogram_slot_low(latency->bins[i].slot);
            inside += value_ns >= low_ns && value_ns < high_ns ? latency->bins[i].count : 0;
        }
    }
    return all ? 100 * (double)inside / (double)all : 0;
}

/* The upper ends of fio's coarse buckets, in nanoseconds, microseconds and milliseconds alike. Only
 * milliseconds have the last, and one more for all above it. */
static const uint64_t bucket_ends[] = {2, 4, 10, 20, 50, 100, 250, 500, 750, 1000, 2000};

static size_t bucket_count(uint64_t unit_ns)
{
    return unit_ns == LP_MS ? LP_COUNT(bucket_ends) + 1 : LP_COUNT(bucket_ends) - 1;
}

static double bucket_percent(const struct lp_fio_entry *entry, uint64_t unit_ns, size_t bucket)
{
    return percent_between(entry, (bucket ? bucket_ends[bucket - 1] : unit_ns > 1) * unit_ns,
                           bucket < LP_COUNT(bucket_ends) ? bucket_ends[bucket] * unit_ns
                                                          : UINT64_MAX);
}

/* At most four digits: 2169, 21.2k, 136MiB. */
static struct text scaled(double value, double base, const char *unit)
{
    static const char *const prefixes[][2] = {{"", ""},    {"k", "Ki"}, {"M", "Mi"},
                                              {"G", "Gi"}, {"T", "Ti"}, {"P", "Pi"}};
    size_t step = 0;
    for (; value >= 10000 && step + 1 < LP_COUNT(prefixes); step++)
        value /= base;
    struct text out;
    snprintf(out.text, sizeof out.text, "%.*f%s%s", step && value < 99.95,
             step ? value : floor(value), prefixes[step][base == 1024], unit);
    return out;
}

struct time_unit {
    const char *name;
    double ns;
};

/* By fio's rule, since scripts read the number and assume its unit. */
static struct time_unit unit_of(const struct lp_fio_spread *latency)
{
    if (latency->min > 2e6 && latency->max >= 1e8 && latency->deviation > 1e6)
        return (struct time_unit){"msec", 1e6};
    if (latency->min > 2e3 && latency->max >= 1e5 && latency->deviation > 1e3)
        return (struct time_unit){"usec", 1e3};
    return (struct time_unit){"nsec", 1};
}

static void print_latency(FILE *out, const char *label, const struct lp_fio_spread *latency)
{
    const struct time_unit unit = unit_of(latency);
    fprintf(out, "    %4s (%s): min=%.0f, max=%.0f, avg=%.2f, stdev=%.2f\n", label, unit.name,
            floor(latency->min / unit.ns), floor(latency->max / unit.ns), latency->mean / unit.ns,
            latency->deviation / unit.ns);
}

static void print_percentiles(FILE *out, const char *label, const struct lp_fio_entry *entry,
                              const struct lp_histogram *latency)
{
    double percents[LP_FIO_PERCENTILES_MAX];
    size_t count = lp_fio_figures_percentiles(entry, percents);
    if (count == 0)
        return;
    uint64_t low_ns = lp_histogram_percentile(latency, percents[0]);
    uint64_t high_ns = lp_histogram_percentile(latency, percents[count - 1]);
    struct time_unit unit = {"nsec", 1};
    if (low_ns > 2 * LP_US && high_ns >= 100 * LP_US)
        unit = (struct time_unit){"usec", 1e3};
    if (low_ns > 2 * LP_MS && high_ns >= 100 * LP_MS)
        unit = (struct time_unit){"msec", 1e6};
    fprintf(out, "    %s percentiles (%s):\n", label, unit.name);
    for (size_t i = 0; i < count; i++)
        fprintf(out, "%s %5.2fth=[%5.0f]%s%s", i % 4 == 0 ? "     |" : "", percents[i],
                (double)lp_histogram_percentile(latency, percents[i]) / unit.ns,
                i + 1 < count ? "," : "", i % 4 == 3 || i + 1 == count ? "\n" : "");
}

static void print_direction(FILE *out, const struct lp_fio_entry *entry, enum lp_fio_op op)
{
    const struct lp_fio_op_figures *sum = &entry->ops[op];
    fprintf(out, "  %s: IOPS=%s, BW=%s (%s)(%s/%.0fmsec)\n", lp_fio_op_names[op],
            scaled(sum->iops, 1000, "").text, scaled(sum->bytes_per_s, 1024, "B/s").text,
            scaled(sum->bytes_per_s, 1000, "B/s").text, scaled((double)sum->bytes, 1024, "B").text,
            ceil(sum->runtime_s * 1000));
    print_latency(out, "clat", &sum->latency_ns);
    print_latency(out, "lat", &sum->latency_ns);
    print_percentiles(out, "clat", entry, &sum->latency);
    const struct lp_fio_spread *bandwidth = &sum->kib_per_s_samples;
    const struct lp_fio_spread *iops = &sum->iops_samples;
    if (iops->count == 0)
        return;
    fprintf(
        out,
        "   bw (  KiB/s): min=%5.0f, max=%5.0f, per=%3.2f%%, avg=%5.2f, stdev=%5.2f, samples=%zu\n"
        "   iops        : min=%5.0f, max=%5.0f, avg=%5.2f, stdev=%5.2f, samples=%zu\n",
        bandwidth->min, bandwidth->max, 100 * sum->group_share, bandwidth->mean,
        bandwidth->deviation, bandwidth->count, iops->min, iops->max, iops->mean, iops->deviation,
        iops->count);
}

static struct text criterion_text(const struct lp_fio_entry *entry)
{
    bool is_relative = strchr(entry->section->source->values[LP_FIO_STEADY].text, '%');
    struct text out;
    snprintf(out.text, sizeof out.text, "%f%s", entry->steady.criterion * (is_relative ? 100 : 1),
             is_relative ? "%" : "");
    return out;
}

static void print_entry(FILE *out, const struct lp_fio_figures *figures,
                        const struct lp_fio_entry *entry)
{
    fprintf(out, "\n%s: (groupid=%u, jobs=%u): err=%2d: pid=%d: %s\n", entry->section->name,
            entry->section->group, entry->clones, error_of(figures, entry), (int)getpid(),
            date_text().text);
    for (enum lp_fio_op op = 0; op < LP_FIO_OP_SYNC; op++)
        if (entry->ops[op].ios)
            print_direction(out, entry, op);
    const struct lp_fio_op_figures *sync = &entry->ops[LP_FIO_OP_SYNC];
    if (sync->ios) {
        fputs("  fsync/fdatasync/sync_file_range:\n", out);
        print_latency(out, "sync", &sync->latency_ns);
        print_percentiles(out, "sync", entry, &sync->latency);
    }
    fprintf(out,
            "     issued rwts: total=%" PRIu64 ",%" PRIu64 ",%" PRIu64 ",%" PRIu64
            " short=0,0,0,0 dropped=0,0,0,0\n",
            entry->ops[LP_FIO_OP_READ].ios, entry->ops[LP_FIO_OP_WRITE].ios,
            entry->ops[LP_FIO_OP_TRIM].ios, sync->ios);
    const struct lp_fio_section *source = entry->section->source;
    if (figures->job->target_percent > 0)
        fprintf(out,
                "     latency   : target=%" PRIu64 ", window=%" PRIu64
                ", percentile=%.2f%%, depth=%u\n",
                lp_fio_number(source, LP_FIO_LATENCY_TARGET) / LP_US,
                lp_fio_number(source, LP_FIO_LATENCY_WINDOW) / LP_US, figures->job->target_percent,
                entry->depth);
    if (entry->steady.known)
        fprintf(out, "  steadystate  : attained=%s, bw=%s (%s), iops=%s, criterion=%s\n",
                entry->steady.attained ? "yes" : "no",
                scaled(entry->steady.bytes_per_s, 1024, "B/s").text,
                scaled(entry->steady.bytes_per_s, 1000, "B/s").text,
                scaled(entry->steady.per_second, 1000, "").text, criterion_text(entry).text);
}

static void print_group_total(FILE *out, const struct lp_fio_entry *entries, size_t count,
                              enum lp_fio_op op)
{
    double bytes = 0;
    double rates[2] = {INFINITY, 0}; /* The least and the most, */
    double times[2] = {INFINITY, 0}; /* and likewise. */
    for (size_t i = 0; i < count; i++) {
        const struct lp_fio_op_figures *sum = &entries[i].ops[op];
        if (sum->ios == 0)
            continue;
        bytes += (double)sum->bytes;
        rates[0] = fmin(rates[0], sum->bytes_per_s);
        rates[1] = fmax(rates[1], sum->bytes_per_s);
        times[0] = fmin(times[0], sum->runtime_s);
        times[1] = fmax(times[1], sum->runtime_s);
    }
    if (times[1] == 0)
        return;
    fprintf(out, "  %5s: bw=%s (%s), %s-%s (%s-%s), io=%s (%s), run=%.0f-%.0fmsec\n",
            (const char *[]){"READ", "WRITE", "TRIM"}[op],
            scaled(bytes / times[1], 1024, "B/s").text, scaled(bytes / times[1], 1000, "B/s").text,
            scaled(rates[0], 1024, "B/s").text, scaled(rates[1], 1024, "B/s").text,
            scaled(rates[0], 1000, "B/s").text, scaled(rates[1], 1000, "B/s").text,
            scaled(bytes, 1024, "B").text, scaled(bytes, 1000, "B").text, ceil(times[0] * 1000),
            ceil(times[1] * 1000));
}

void lp_fio_report_normal(FILE *out, const struct lp_fio_figures *figures)
{
    const struct lp_fio_entry *entries = figures->entries;
    fputs(LP_FIO_VERSION "\n", out);
    for (size_t i = 0; i < figures->count; i++)
        print_entry(out, figures, &entries[i]);
    for (size_t first = 0, end = 1; first < figures->count; first = end++) {
        uint32_t group = entries[first].section->group;
        while (end < figures->count && entries[end].section->group == group)
            end++;
        fprintf(out, "\nRun status group %u (all jobs):\n", group);
        for (enum lp_fio_op op = 0; op < LP_FIO_OP_SYNC; op++)
            print_group_total(out, entries + first, end - first, op);
    }
}

static void print_terse_latency(FILE *out, const struct lp_fio_spread *latency)
{
    fprintf(out, ";%.0f;%.0f;%f;%f", floor(latency->min / 1e3), floor(latency->max / 1e3),
            latency->mean / 1e3, latency->deviation / 1e3);
}

static void print_terse_direction(FILE *out, const struct lp_fio_entry *entry, enum lp_fio_op op)
{
    const struct lp_fio_op_figures *sum = &entry->ops[op];
    fprintf(out, ";%" PRIu64 ";%.0f;%.0f;%.0f", sum->bytes / 1024, floor(sum->bytes_per_s / 1024),
            floor(sum->iops), sum->ios ? ceil(sum->runtime_s * 1000) : 0);
    print_terse_latency(out, &(struct lp_fio_spread){0});
    print_terse_latency(out, &sum->latency_ns);
    double percents[LP_FIO_PERCENTILES_MAX];
    size_t count = lp_fio_figures_percentiles(entry, percents);
    for (size_t i = 0; i < LP_FIO_PERCENTILES_MAX; i++)
        if (i < count)
            fprintf(out, ";%f%%=%" PRIu64, percents[i],
                    lp_histogram_percentile(&sum->latency, percents[i]) / LP_US);
        else
            fputs(";0%=0", out);
    print_terse_latency(out, &sum->latency_ns);
    const struct lp_fio_spread *bandwidth = &sum->kib_per_s_samples;
    fprintf(out, ";%.0f;%.0f;%f%%;%f;%f", bandwidth->min, bandwidth->max, 100 * sum->group_share,
            bandwidth->mean, bandwidth->deviation);
}

void lp_fio_report_terse(FILE *out, const struct lp_fio_figures *figures)
{
    for (size_t i = 0; i < figures->count; i++) {
        const struct lp_fio_entry *entry = &figures->entries[i];
        fprintf(out, "3;" LP_FIO_VERSION ";%s;%u;%d", entry->section->name, entry->section->group,
                error_of(figures, entry));
        for (enum lp_fio_op op = 0; op < LP_FIO_OP_TRIM; op++)
            print_terse_direction(out, entry, op);
        fputs(";;;;;;;;;;;;", out); /* Five fields of the CPU, and seven of depths. */
        for (uint64_t unit_ns = LP_US; unit_ns <= LP_MS; unit_ns *= 1000)
            for (size_t bucket = 0; bucket < bucket_count(unit_ns); bucket++)
                fprintf(out, ";%.2f%%", bucket_percent(entry, unit_ns, bucket));
        fputc('\n', out);
    }
}

static void write_integer_at(struct lp_json_writer *writer, uint64_t key, uint64_t value)
{
    struct text name;
    snprintf(name.text, sizeof name.text, "%" PRIu64, key);
    lp_json_write_integer(writer, name.text, value);
}

/* The middle of fio's bucket for a latency: it has 64 for each power of two. */
static uint64_t bin_of(uint64_t value_ns)
{
    if (value_ns < 128)
        return value_ns;
    int shift = 63 - __builtin_clzll(value_ns) - 6;
    return (value_ns >> shift << shift) + (UINT64_C(1) << (shift - 1));
}

static void write_bins(struct lp_json_writer *writer, const struct lp_histogram *latency)
{
    lp_json_begin_object(writer, "bins");
    for (size_t i = 0; i < latency->bin_count;) {
        uint64_t bin_ns = bin_of(lp_histogram_slot_low(latency->bins[i].slot));
        uint64_t count = 0;
        for (; i < latency->bin_count &&
               bin_of(lp_histogram_slot_low(latency->bins[i].slot)) == bin_ns;
             i++)
            count += latency->bins[i].count;
        write_integer_at(writer, bin_ns, count);
    }
    lp_json_end_object(writer);
}

/* `latency` is NULL for a time that has no percentiles. */
static void write_latency(struct lp_json_writer *writer, const char *key,
                          const struct lp_fio_entry *entry, const struct lp_fio_spread *spread,
                          const struct lp_histogram *latency, bool with_bins)
{
    lp_json_begin_object(writer, key);
    lp_json_write_integer(writer, "min", whole(spread->min));
    lp_json_write_integer(writer, "max", whole(spread->max));
    lp_json_write_double(writer, "mean", spread->mean);
    lp_json_write_double(writer, "stddev", spread->deviation);
    lp_json_write_integer(writer, "N", spread->count);
    if (latency && spread->count) {
        double percents[LP_FIO_PERCENTILES_MAX];
        size_t count = lp_fio_figures_percentiles(entry, percents);
        lp_json_begin_object(writer, "percentile");
        for (size_t i = 0; i < count; i++) {
            struct text name;
            snprintf(name.text, sizeof name.text, "%f", percents[i]);
            lp_json_write_integer(writer, name.text, lp_histogram_percentile(latency, percents[i]));
        }
        lp_json_end_object(writer);
        if (with_bins)
            write_bins(writer, latency);
    }
    lp_json_end_object(writer);
}

static void write_samples(struct lp_json_writer *writer, const char *const keys[5],
                          const struct lp_fio_spread *samples)
{
    lp_json_write_integer(writer, keys[0], whole(samples->min));
    lp_json_write_integer(writer, keys[1], whole(samples->max));
    lp_json_write_double(writer, keys[2], samples->mean);
    lp_json_write_double(writer, keys[3], samples->deviation);
    lp_json_write_integer(writer, keys[4], samples->count);
}

static void write_direction(struct lp_json_writer *writer, const char *key,
                            const struct lp_fio_entry *entry, const struct lp_fio_op_figures *sum,
                            bool with_bins)
{
    lp_json_begin_object(writer, key);
    lp_json_write_integer(writer, "io_bytes", sum->bytes);
    lp_json_write_integer(writer, "io_kbytes", sum->bytes / 1024);
    lp_json_write_integer(writer, "bw_bytes", whole(sum->bytes_per_s));
    lp_json_write_integer(writer, "bw", whole(sum->bytes_per_s) / 1024);
    lp_json_write_double(writer, "iops", sum->iops);
    lp_json_write_integer(writer, "runtime", sum->ios ? whole(ceil(sum->runtime_s * 1000)) : 0);
    lp_json_write_integer(writer, "total_ios", sum->ios);
    lp_json_write_integer(writer, "short_ios", 0);
    lp_json_write_integer(writer, "drop_ios", 0);
    write_latency(writer, "slat_ns", entry, &(struct lp_fio_spread){0}, NULL, false);
    write_latency(writer, "clat_ns", entry, &sum->latency_ns, &sum->latency, with_bins);
    write_latency(writer, "lat_ns", entry, &sum->latency_ns, &sum->latency, with_bins);
    lp_json_write_double(writer, "bw_agg", 100 * sum->group_share);
    write_samples(writer, (const char *[]){"bw_min", "bw_max", "bw_mean", "bw_dev", "bw_samples"},
                  &sum->kib_per_s_samples);
    write_samples(
        writer,
        (const char *[]){"iops_min", "iops_max", "iops_mean", "iops_stddev", "iops_samples"},
        &sum->iops_samples);
    lp_json_end_object(writer);
}

static void write_buckets(struct lp_json_writer *writer, const char *key,
                          const struct lp_fio_entry *entry, uint64_t unit_ns)
{
    lp_json_begin_object(writer, key);
    for (size_t bucket = 0; bucket < bucket_count(unit_ns); bucket++) {
        struct text name = {">=2000"};
        if (bucket < LP_COUNT(bucket_ends))
            snprintf(name.text, sizeof name.text, "%" PRIu64, bucket_ends[bucket]);
        lp_json_write_double(writer, name.text, bucket_percent(entry, unit_ns, bucket));
    }
    lp_json_end_object(writer);
}

static void write_steady(struct lp_json_writer *writer, const struct lp_fio_entry *entry)
{
    const struct lp_fio_value *values = entry->section->source->values;
    lp_json_begin_object(writer, "steadystate");
    lp_json_write_string(writer, "ss", values[LP_FIO_STEADY].text);
    lp_json_write_integer(writer, "duration", values[LP_FIO_STEADY_DURATION].number / LP_S);
    lp_json_write_integer(writer, "attained", entry->steady.attained);
    lp_json_write_string(writer, "criterion", criterion_text(entry).text);
    lp_json_write_double(writer, "max_deviation", entry->steady.deviation);
    lp_json_write_double(writer, "slope", entry->steady.slope);
    lp_json_begin_object(writer, "data");
    lp_json_write_integer(writer, "bw_mean", whole(entry->steady.bytes_per_s));
    lp_json_write_integer(writer, "iops_mean", whole(entry->steady.per_second));
    lp_json_end_object(writer);
    lp_json_end_object(writer);
}

static void write_entry(struct lp_json_writer *writer, const struct lp_fio_figures *figures,
                        const struct lp_fio_entry *entry, bool with_bins)
{
    const struct lp_fio_op_figures *ops = entry->ops;
    double runtime_s = fmax(fmax(ops[LP_FIO_OP_READ].runtime_s, ops[LP_FIO_OP_WRITE].runtime_s),
                            ops[LP_FIO_OP_TRIM].runtime_s);
    lp_json_begin_object(writer, NULL);
    lp_json_write_string(writer, "jobname", entry->section->name);
    lp_json_write_integer(writer, "groupid", entry->section->group);
    lp_json_write_integer(writer, "error", (uint64_t)error_of(figures, entry));
    lp_json_write_integer(writer, "eta", 0);
    lp_json_write_integer(writer, "elapsed", whole(ceil(runtime_s)));
    lp_json_write_node(writer, "job options", entry->section->options);
    for (enum lp_fio_op op = 0; op < LP_FIO_OP_SYNC; op++)
        write_direction(writer, lp_fio_op_names[op], entry, &ops[op], with_bins);
    lp_json_begin_object(writer, "sync");
    lp_json_write_integer(writer, "total_ios", ops[LP_FIO_OP_SYNC].ios);
    write_latency(writer, "lat_ns", entry, &ops[LP_FIO_OP_SYNC].latency_ns,
                  &ops[LP_FIO_OP_SYNC].latency, with_bins);
    lp_json_end_object(writer);
    lp_json_write_integer(writer, "job_runtime", whole(runtime_s * 1000 * entry->clones));
    write_buckets(writer, "latency_ns", entry, 1);
    write_buckets(writer, "latency_us", entry, LP_US);
    write_buckets(writer, "latency_ms", entry, LP_MS);
    if (entry->steady.known)
        write_steady(writer, entry);
    if (figures->job->target_percent > 0) {
        const struct lp_fio_section *source = entry->section->source;
        lp_json_write_integer(writer, "latency_depth", entry->depth);
        lp_json_write_integer(writer, "latency_target",
                              lp_fio_number(source, LP_FIO_LATENCY_TARGET) / LP_US);
        lp_json_write_double(writer, "latency_percentile", figures->job->target_percent);
        lp_json_write_integer(writer, "latency_window",
                              lp_fio_number(source, LP_FIO_LATENCY_WINDOW) / LP_US);
    }
    lp_json_end_object(writer);
}

void lp_fio_report_json(FILE *out, const struct lp_fio_figures *figures, bool with_bins)
{
    struct lp_json_writer writer = {.out = out};
    uint64_t now_ns = lp_clock_ns(CLOCK_REALTIME);
    lp_json_begin_object(&writer, NULL);
    lp_json_write_string(&writer, "fio version", LP_FIO_VERSION);
    lp_json_write_integer(&writer, "timestamp", now_ns / LP_S);
    lp_json_write_integer(&writer, "timestamp_ms", now_ns / LP_MS);
    lp_json_write_string(&writer, "time", date_text().text);
    if (figures->job->global_options->count > 0)
        lp_json_write_node(&writer, "global options", figures->job->global_options);
    lp_json_begin_array(&writer, "jobs");
    for (size_t i = 0; i < figures->count; i++)
        write_entry(&writer, figures, &figures->entries[i], with_bins);
    lp_json_end_array(&writer);
    if (figures->warnings && figures->warnings->count > 0) {
        lp_json_begin_array(&writer, "warnings");
        for (size_t i = 0; i < figures->warnings->count; i++)
            lp_json_write_string(&writer, NULL, figures->warnings->items[i].message);
        lp_json_end_array(&writer);
    }
    lp_json_end_object(&writer);
    lp_json_finish(&writer);
}
