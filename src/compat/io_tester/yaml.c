/* Written by hand, since libyaml cannot emit the comments that carry the units. */
#include <ctype.h>
#include <math.h>
#include <string.h>
#include <strings.h>

#include "compat/io_tester/figures.h"
#include "compat/io_tester/report.h"
#include "workloads/cpu.h"

static bool reads_back_as_text(const char *name)
{
    static const char *const words[] = {"true", "false", "yes", "no",  "on",
                                        "off",  "y",     "n",   "null"};
    for (size_t i = 0; i < LP_COUNT(words); i++)
        if (strcasecmp(name, words[i]) == 0)
            return false;
    for (const char *c = name; *c; c++)
        if (!isalnum((unsigned char)*c) && !strchr("_-", *c))
            return false;
    return isalpha((unsigned char)*name);
}

static void write_name(FILE *out, const char *name)
{
    const char *quote = reads_back_as_text(name) ? "" : "'";
    fprintf(out, "  %s", quote);
    for (const char *c = name; *c; c++)
        fprintf(out, "%s%c", *c == '\'' ? "'" : "", *c);
    fprintf(out, "%s:\n", quote);
}

/* `key` carries its indentation, and `rest` follows the value. */
static void write_number(FILE *out, const char *key, double value, int decimals, const char *rest)
{
    if (isnan(value))
        fprintf(out, "%s: null%s\n", key, rest);
    else
        fprintf(out, "%s: %.*f%s\n", key, decimals, value, rest);
}

static void write_latency(FILE *out, const char *key, struct lp_io_tester_latency latency)
{
    fputs("      ", out);
    write_number(out, key, latency.us, 0, latency.at_least ? "  # at least" : "");
}

static void write_latencies(FILE *out, const struct lp_io_tester_figures *figures)
{
    fputs("    latencies:  # usec\n", out);
    write_latency(out, "average", figures->average);
    for (size_t i = 0; i < LP_IO_TESTER_QUANTILES; i++) {
        LP_AUTO(lp_freep) char *key = lp_format("p%g", lp_io_tester_quantiles[i]);
        write_latency(out, key, figures->quantiles[i]);
    }
    write_latency(out, "max", figures->max);
}

static void write_queue(FILE *out, const struct lp_io_tester_figures *figures, uint32_t shares)
{
    const struct lp_source_detail *detail = figures->detail;
    /* With no fair queue, nothing puts a price on a request. */
    double cost_s = detail->cost_s > 0 ? detail->cost_s : NAN;
    const struct {
        const char *key;
        double value;
        int decimals;
    } rows[] = {
        {"io_queue_total_exec_sec", detail->service_s, 9},
        {"io_queue_total_delay_sec", detail->queued_s, 9},
        {"io_queue_total_operations", figures->requests, 0},
        {"io_queue_starvation_time_sec", detail->starved_s, 9},
        {"io_queue_consumption", cost_s, 9},
        {"io_queue_adjusted_consumption", cost_s / shares, 12},
        {"io_queue_activations", (double)detail->activations, 0},
        {"reactor_aio_outsizes", NAN, 0},
    };
    for (size_t i = 0; i < LP_COUNT(rows); i++) {
        fputs("      ", out);
        write_number(out, rows[i].key, rows[i].value, rows[i].decimals, "");
    }
    fprintf(out, "      disk_queue_length:\n        p0.5: %u\n        p0.9: %u\n        max: %u\n",
            detail->depth_p50, detail->depth_p90, detail->depth_max);
    write_number(out, "      file_size_overflows", (double)detail->wraps, 0, "");
}

static void write_entry(FILE *out, const struct lp_plan *plan,
                        const struct lp_io_tester_entry *entry, uint32_t shard)
{
    struct lp_io_tester_figures figures;
    if (!lp_io_tester_figures(entry, shard, &figures))
        return;
    write_name(out, entry->name);
    if (entry->job->type == LP_JOB_CPU) {
        write_number(out, "    throughput", figures.per_second, 3, "");
        return;
    }
    if (figures.moves_data)
        write_number(out, "    throughput", figures.kib_per_s, 3, "  # kB/s");
    write_number(out, "    IOPS", figures.per_second, 3, "");
    write_latencies(out, &figures);
    write_number(out, "    stats:\n      total_requests", figures.requests, 0, "");
    if (figures.moves_data && figures.detail)
        write_queue(out, &figures, plan->classes[entry->job->class_index].shares);
}

void lp_io_tester_write_yaml(FILE *out, const struct lp_plan *plan, const struct lp_step *step)
{
    LP_AUTO(lp_io_tester_entries_done)
    struct lp_io_tester_entries entries = lp_io_tester_entries(plan, step);
    /* With io_tester the marker is never the first line, and a script may count on that. */
    fputs("# longpole " LP_VERSION "\n---\n", out);
    for (uint32_t shard = 0; shard < plan->shards; shard++) {
        fprintf(out, "- shard: %u\n", shard);
        for (size_t i = 0; i < entries.count; i++)
            write_entry(out, plan, &entries.items[i], shard);
        fputs("  statistics:\n    aio_retries: null\n", out);
    }
    fputs("...\n", out);
}
