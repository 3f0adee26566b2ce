#include "compat/fio/output_json.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/random.h"
#include "base/units.h"
#include "compat/fio/number.h"
#include "text/json/cursor.h"
#include "text/json/parse.h"
#include "text/json/syntax_error.h"
#include "text/lines.h"
#include "text/scan.h"

/* One item of the "jobs" or "client_stats" in fio's JSON. */

#define CLIP_NS UINT64_C(17112760320)
#define CLIP_US UINT64_C(16711680) /* Before 2.99, when fio counted microseconds. */
#define BUCKET_BITS 6
#define BUCKETS_MAX 1856
#define BIN_DIGITS_MAX 15
#define DEFAULT_PORT 8765
#define UNKNOWN_ETA_S INT32_MAX /* What any report says in a run's first two seconds. */

struct options {
    const json_t *own, *globals;
};

/* As it was typed; NULL if it was not. */
static const char *option(struct options options, const char *key)
{
    const char *own = json_string_value(json_object_get(options.own, key));
    return own ? own : json_string_value(json_object_get(options.globals, key));
}

static bool is_on(struct options options, const char *key)
{
    return option(options, key) && strcmp(option(options, key), "0") != 0;
}

/* INFINITY if there is none, and NAN if it cannot be read. */
static double runtime_limit_s(struct options options)
{
    const char *text =
        option(options, "runtime") ? option(options, "runtime") : option(options, "timeout");
    if (!text || strcmp(text, "0") == 0)
        return INFINITY;
    LP_AUTO(lp_freep)
    char *timed = lp_format("%s%s", text, text[strspn(text, "0123456789")] ? "" : "s");
    struct lp_error unread;
    double ns = 0;
    return lp_units_parse(timed, LP_UNIT_DURATION, &ns, &unread) == 0 ? ns / 1e9 : NAN;
}

static double asked_s(struct lp_cursor job, struct options options)
{
    const json_t *steady = json_object_get(job.value, "steadystate");
    bool is_steady = json_integer_value(json_object_get(steady, "attained")) != 0;
    double limit_s = runtime_limit_s(options);
    return isfinite(limit_s) && is_on(options, "time_based") && !is_steady ? limit_s : NAN;
}

/* What the job has to move, in all directions, unless its runtime ends it; 0 if it is not known. */
static uint64_t asked_bytes(struct options options)
{
    static const char *const other_ends[] = {
        "time_based", "number_ios", "io_size",     "io_limit", "filesize",    "offset",
        "ramp_time",  "read_iolog", "steadystate", "ss",       "zonemode",    "zonesize",
        "exit_what",  "fill_fs",    "fill_device", "kb_base",  "verify_only", "create_only",
    };
    for (size_t i = 0; i < LP_COUNT(other_ends); i++)
        if (option(options, other_ends[i]))
            return 0;
    const char *size = option(options, "size");
    const char *pattern =
        option(options, "rw") ? option(options, "rw") : option(options, "readwrite");
    bool skips = pattern && strchr(pattern, ':');
    uint64_t bytes = 0;
    struct lp_error unread;
    if (!size || skips || strchr(size, '%') || lp_fio_number_parse(size, 1024, &bytes, &unread) < 0)
        return 0;
    return bytes;
}

/* 64 buckets to a power of two, and exact below 128. */
static uint64_t middle_of_bucket(uint64_t index)
{
    uint64_t per_power = UINT64_C(1) << BUCKET_BITS;
    if (index < 2 * per_power)
        return index;
    uint64_t shift = (index >> BUCKET_BITS) - 1;
    return ((per_power + index % per_power) << shift) + (UINT64_C(1) << (shift - 1));
}

static int compare_bins(const void *a, const void *b)
{
    uint64_t left = ((const struct lp_fio_bin *)a)->value_ns;
    uint64_t right = ((const struct lp_fio_bin *)b)->value_ns;
    return (left > right) - (left < right);
}

void lp_fio_bins_sort(struct lp_fio_bin *bins, size_t count)
{
    bool is_sorted = true;
    for (size_t i = 1; i < count; i++)
        is_sorted &= bins[i - 1].value_ns <= bins[i].value_ns;
    if (!is_sorted)
        qsort(bins, count, sizeof *bins, compare_bins);
}

static void add_bin(struct lp_fio_latency *latency, uint64_t value_ns, uint64_t count)
{
    if (count > 0)
        *LP_APPEND(latency->bins, latency->bin_count) = (struct lp_fio_bin){value_ns, count};
    latency->count += count;
}

static void read_bin(struct lp_cursor bins, const char *key, bool by_index, uint64_t unit_ns,
                     struct lp_fio_latency *latency)
{
    size_t digits = strspn(key, "0123456789");
    uint64_t number = strtoull(key, NULL, 10);
    if (digits == 0 || digits > BIN_DIGITS_MAX || key[digits] ||
        (by_index && number >= BUCKETS_MAX)) {
        lp_cursor_fail(bins, "damaged histogram: a key is not a bucket");
        return;
    }
    add_bin(latency, (by_index ? middle_of_bucket(number) : number) * unit_ns,
            lp_cursor_integer(lp_cursor_field(bins, key), INT64_MAX - latency->count));
}

/* Takes the mark and the white space after it. */
static bool take_mark(const char **at, char mark)
{
    if (**at != mark)
        return false;
    do
        ++*at;
    while (**at == ' ' || **at == '\n');
    return true;
}

static bool take_digits(const char **at, uint64_t *out)
{
    const char *start = *at;
    for (*out = 0; lp_is_digit(**at) && *at - start < BIN_DIGITS_MAX; ++*at)
        *out = 10 * *out + (uint64_t)(**at - '0');
    return *at > start;
}

/* Bins are most of a file, so those that are written as fio writes them are read from their text,
 * which is sound JSON. False, with nothing read, for any others. */
static bool read_plain_bins(const char *at, uint64_t unit_ns, struct lp_fio_latency *latency)
{
    uint64_t value = 0, count = 0;
    for (char mark = '{'; take_mark(&at, mark); mark = ',') {
        if (*at++ != '"' || !take_digits(&at, &value) || !take_mark(&at, '"') ||
            !take_mark(&at, ':') || !take_digits(&at, &count) || count > INT64_MAX - latency->count)
            break;
        add_bin(latency, value * unit_ns, count);
        if (*at != ',' && at[strspn(at, " \n")] == '}')
            return true;
    }
    latency->bin_count = latency->count = 0;
    return false;
}

static void read_bins(struct lp_cursor bins, uint64_t unit_ns, struct lp_fio_latency *latency)
{
    struct lp_slice text;
    json_auto_t *built = NULL;
    if (lp_json_is_deferred(bins.value, &text)) {
        if (read_plain_bins(text.data, unit_ns, latency))
            return;
        built = lp_json_load(text, 0, NULL);
        bins.value = built;
    }
    if (!lp_cursor_has(bins) || !lp_cursor_is_object(bins))
        return;
    /* Before 2.20 the keys number the buckets, and three more describe them. */
    struct lp_cursor bits = lp_cursor_field(bins, "FIO_IO_U_PLAT_BITS");
    if (lp_cursor_integer_or(bits, INT64_MAX, BUCKET_BITS) != BUCKET_BITS)
        lp_cursor_fail(bits, "only fio's usual %d is read", BUCKET_BITS);
    const char *key = NULL;
    const json_t *count = NULL;
    json_object_foreach (bins.value, key, count)
        if (strncmp(key, "FIO_IO_U_PLAT_", strlen("FIO_IO_U_PLAT_")) != 0)
            read_bin(bins, key, lp_cursor_has(bits), unit_ns, latency);
}

static void read_totals(struct lp_cursor at, uint64_t unit_ns, struct lp_fio_latency *latency)
{
    latency->min_ns = lp_cursor_integer(lp_cursor_field(at, "min"), INT64_MAX / unit_ns) * unit_ns;
    latency->max_ns = lp_cursor_integer(lp_cursor_field(at, "max"), INT64_MAX / unit_ns) * unit_ns;
    latency->mean_ns = lp_cursor_double(lp_cursor_field(at, "mean")) * (double)unit_ns;
    if (latency->min_ns > latency->max_ns)
        lp_cursor_fail(at, "min is above max");
    /* A status report is taken while samples arrive, so it may be off by a few. */
    uint64_t stated = lp_cursor_integer_or(lp_cursor_field(at, "N"), INT64_MAX, latency->count);
    double leeway = fmax((double)stated / 100, 1);
    if (latency->count > 0 && fabs((double)stated - (double)latency->count) > leeway)
        lp_cursor_fail(at,
                       "damaged histogram: the bins hold %" PRIu64 " samples, but N is %" PRIu64,
                       latency->count, stated);
}

static bool has(struct lp_cursor object, const char *key)
{
    return lp_cursor_has(lp_cursor_field(object, key));
}

static void read_latency(struct lp_cursor at, struct options options,
                         struct lp_fio_latency *latency)
{
    bool in_ns = has(at, "clat_ns") || has(at, "lat_ns");
    struct lp_cursor lat = lp_cursor_field(at, in_ns ? "lat_ns" : "lat");
    struct lp_cursor clat = lp_cursor_field(at, in_ns ? "clat_ns" : "clat");
    bool under_lat =
        has(lat, "bins") || !lp_cursor_has(clat) || (has(lat, "percentile") && !has(clat, "bins"));
    /* Early in version 3, lat's distribution was written under clat. */
    bool is_lat = under_lat || (is_on(options, "lat_percentiles") && !has(lat, "percentile"));
    latency->kind = is_lat ? "lat" : "clat";
    latency->clip_ns = in_ns ? CLIP_NS : CLIP_US * LP_US;
    latency->has_percentiles = has(lat, "percentile") || has(clat, "percentile");
    read_bins(lp_cursor_field(under_lat ? lat : clat, "bins"), in_ns ? 1 : LP_US, latency);
    lp_fio_bins_sort(latency->bins, latency->bin_count);
    /* Files are often cut down to the figures that a script wanted. */
    if (latency->count > 0 || has(is_lat ? lat : clat, "min"))
        read_totals(is_lat ? lat : clat, in_ns ? 1 : LP_US, latency);
}

static void read_percentile_map(struct lp_cursor map, double unit_ns,
                                struct lp_fio_percentiles *percentiles)
{
    if (!lp_cursor_has(map) || !lp_cursor_is_object(map))
        return;
    const char *key = NULL;
    const json_t *value = NULL;
    json_object_foreach (map.value, key, value) {
        char *end = NULL;
        double percent = strtod(key, &end);
        double value_ns = lp_cursor_double_or_nan(lp_cursor_field(map, key)) * unit_ns;
        if (end == key || *end || !(percent >= 0 && percent <= 100))
            lp_cursor_fail(map, "a key is not a percentile");
        /* Before 3.4 the map is padded with zeros. */
        if (percent > 0 && value_ns > 0)
            *LP_APPEND(percentiles->items, percentiles->count) =
                (struct lp_fio_percentile){percent, value_ns};
    }
}

static void read_percentiles(struct lp_cursor at, struct options options, struct lp_fio_op *op)
{
    struct lp_fio_percentiles *percentiles = &op->percentiles;
    bool in_ns = has(at, "clat_ns") || has(at, "lat_ns");
    struct lp_cursor lat = lp_cursor_field(at, in_ns ? "lat_ns" : "lat");
    struct lp_cursor from = lp_cursor_field(at, in_ns ? "clat_ns" : "clat");
    bool is_lat = is_on(options, "lat_percentiles") && !has(lat, "percentile");
    read_percentile_map(lp_cursor_field(from, "percentile"), in_ns ? 1 : LP_US, percentiles);
    if (percentiles->count == 0) {
        from = lat;
        is_lat = true;
        read_percentile_map(lp_cursor_field(from, "percentile"), in_ns ? 1 : LP_US, percentiles);
    }
    percentiles->kind = percentiles->count == 0 ? NULL : is_lat ? "lat" : "clat";
    percentiles->samples = lp_cursor_double_or_nan(lp_cursor_field(from, "N"));
    if (!(percentiles->samples > 0))
        percentiles->samples = lp_cursor_double_or_nan(lp_cursor_field(at, "total_ios"));
    if (!(percentiles->samples > 0))
        percentiles->samples = op->per_second * op->runtime_s;
    if (!(percentiles->samples > 0))
        percentiles->samples = NAN;
}

static void read_direction(struct lp_cursor job, const char *name, struct options options,
                           struct lp_fio_entry *entry)
{
    struct lp_cursor at = lp_cursor_field(job, name);
    if (!lp_cursor_has(at))
        return;
    uint64_t unit = has(at, "io_kbytes") || has(at, "clat_ns") ? 1 : 1024; /* KiB before 2.21. */
    uint64_t bytes = lp_cursor_integer(lp_cursor_field(at, "io_bytes"), INT64_MAX / unit) * unit;
    if (bytes == 0)
        return;
    struct lp_fio_op *op = LP_APPEND(entry->ops, entry->op_count);
    op->name = name;
    op->bytes = bytes;
    read_latency(at, options, &op->latency);
    double (*read_figure)(struct lp_cursor) =
        op->latency.count > 0 ? lp_cursor_double : lp_cursor_double_or_nan;
    op->per_second = read_figure(lp_cursor_field(at, "iops"));
    op->runtime_s = read_figure(lp_cursor_field(at, "runtime")) / 1e3;
    op->rate_variation = lp_cursor_double_or_nan(lp_cursor_field(at, "iops_stddev")) /
                         lp_cursor_double_or_nan(lp_cursor_field(at, "iops_mean"));
    op->rate_samples = lp_cursor_double_or_nan(lp_cursor_field(at, "iops_samples"));
    read_percentiles(at, options, op);
    entry->runtime_s = fmax(entry->runtime_s, op->runtime_s);
}

static void read_syncs(struct lp_cursor at, struct options options, struct lp_fio_entry *entry)
{
    struct lp_cursor lat = lp_cursor_field(at, "lat_ns");
    if (!has(lat, "bins") && !has(lat, "percentile"))
        return;
    struct lp_fio_op op = {.name = "sync", .per_second = NAN, .runtime_s = entry->runtime_s};
    read_latency(at, options, &op.latency);
    read_percentiles(at, options, &op);
    double count = op.latency.count > 0 ? (double)op.latency.count : op.percentiles.samples;
    op.per_second = op.runtime_s > 0 ? count / op.runtime_s : NAN;
    if (op.latency.count > 0 || op.percentiles.count > 0)
        *LP_APPEND(entry->ops, entry->op_count) = op;
}

/* Other options may name files, hosts and keys, so only these are kept. */
static struct lp_node *read_workload(struct options options)
{
    static const char *const keys[] = {
        "rw",
        "rwmixread",
        "rwmixwrite",
        "bs",
        "bsrange",
        "bssplit",
        "iodepth",
        "numjobs",
        "ioengine",
        "direct",
        "buffered",
        "sync",
        "fsync",
        "fdatasync",
        "size",
        "filesize",
        "nrfiles",
        "rate",
        "rate_iops",
        "thinktime",
        "verify",
        "rate_process",
        "random_distribution",
    };
    if (!options.own && !options.globals)
        return NULL;
    struct lp_node *map = lp_node_new(LP_NODE_MAP, "job options");
    for (size_t i = 0; i < LP_COUNT(keys); i++)
        if (option(options, keys[i]))
            lp_node_put(map, keys[i], lp_node_string(option(options, keys[i]), map->location));
    return map;
}

static char *read_host(struct lp_cursor at)
{
    if (!has(at, "hostname"))
        return NULL;
    const char *host = lp_cursor_text(lp_cursor_field(at, "hostname"));
    uint64_t port = lp_cursor_integer_or(lp_cursor_field(at, "port"), UINT16_MAX, DEFAULT_PORT);
    return port == DEFAULT_PORT ? lp_strdup(host) : lp_format("%s,%" PRIu64, host, port);
}

/* `globals` is the document's "global options". `entry` starts zeroed, and is the caller's to
 * release even after an error. */
static void entry_read(struct lp_cursor at, const json_t *globals, struct lp_fio_entry *entry)
{
    const struct options options = {json_object_get(at.value, "job options"), globals};
    const char *clones = option(options, "numjobs");
    entry->name = lp_strdup(lp_cursor_text(lp_cursor_field(at, "jobname")));
    entry->host = read_host(at);
    entry->group = (uint32_t)lp_cursor_integer_or(lp_cursor_field(at, "groupid"), UINT32_MAX, 0);
    entry->clones = clones ? (uint32_t)strtoul(clones, NULL, 10) : 1;
    entry->error = (uint32_t)lp_cursor_integer_or(lp_cursor_field(at, "error"), INT32_MAX, 0);
    entry->ramps = is_on(options, "ramp_time");
    entry->asked_s = asked_s(at, options);
    double eta_s = json_number_value(json_object_get(at.value, "eta"));
    entry->left_s = eta_s > 0 && eta_s < UNKNOWN_ETA_S ? eta_s : 0;
    entry->asked_bytes = eta_s == UNKNOWN_ETA_S ? asked_bytes(options) : 0;
    entry->limit_s = runtime_limit_s(options);
    entry->workload = read_workload(options);
    double start_s = lp_cursor_double_or_nan(lp_cursor_field(at, "job_start")) / 1e3;
    entry->start_s = start_s > 0 && !is_on(options, "job_start_clock_id") ? start_s : NAN;

    read_direction(at, "read", options, entry);
    read_direction(at, "write", options, entry);
    read_direction(at, "trim", options, entry);
    if (entry->op_count == 0)
        read_direction(at, "mixed", options, entry);
    read_syncs(lp_cursor_field(at, "sync"), options, entry);
}

static void entry_done(struct lp_fio_entry *entry)
{
    free(entry->name);
    free(entry->host);
    lp_node_free(entry->workload);
    for (size_t i = 0; i < entry->op_count; i++) {
        free(entry->ops[i].latency.bins);
        free(entry->ops[i].percentiles.items);
    }
    free(entry->ops);
    *entry = (struct lp_fio_entry){0};
}

/* Whether both are of one job, group and host. */
static bool entry_is_peer(const struct lp_fio_entry *a, const struct lp_fio_entry *b)
{
    return a->group == b->group && strcmp(a->host ? a->host : "", b->host ? b->host : "") == 0 &&
           strcmp(a->name, b->name) == 0;
}

static bool holds_bins(const struct lp_fio_latency *whole, const struct lp_fio_latency *part)
{
    size_t at = 0;
    for (size_t i = 0; i < part->bin_count; i++) {
        while (at < whole->bin_count && whole->bins[at].value_ns < part->bins[i].value_ns)
            at++;
        if (at == whole->bin_count || whole->bins[at].value_ns != part->bins[i].value_ns ||
            whole->bins[at].count < part->bins[i].count)
            return false;
    }
    return true;
}

static bool holds_op(const struct lp_fio_entry *entry, const struct lp_fio_op *part)
{
    for (size_t i = 0; i < entry->op_count; i++)
        if (strcmp(entry->ops[i].name, part->name) == 0)
            return entry->ops[i].bytes >= part->bytes &&
                   holds_bins(&entry->ops[i].latency, &part->latency);
    return false;
}

/* Whether `later` can be a later status of the same job: it holds every sample of `earlier`. */
static bool entry_continues(const struct lp_fio_entry *later, const struct lp_fio_entry *earlier)
{
    if (!entry_is_peer(later, earlier))
        return false;
    for (size_t i = 0; i < earlier->op_count; i++)
        if (!holds_op(later, &earlier->ops[i]))
            return false;
    return true;
}

/* Mixes its name and bins into the hash; without bins, it gives the hash back. */
static uint64_t entry_hash(const struct lp_fio_entry *entry, uint64_t hash)
{
    for (size_t i = 0; i < entry->op_count; i++) {
        const struct lp_fio_latency *latency = &entry->ops[i].latency;
        for (const char *at = entry->name; latency->bin_count > 0 && *at; at++)
            hash = lp_random_derive(hash, (unsigned char)*at);
        for (size_t j = 0; j < latency->bin_count; j++)
            hash = lp_random_derive(lp_random_derive(hash, latency->bins[j].value_ns),
                                    latency->bins[j].count);
    }
    return hash;
}

/* fio gives the time since it started in whole seconds. */
#define ELAPSED_SLACK_S 1.5
/* A time_based job that ran for less than this share of its runtime was cut short. */
#define COMPLETE_SHARE 0.9
/* Each is compared with all the others. */
#define ENTRIES_MAX 100000

struct scanner {
    const struct lp_input *input;
    const char *at;
    size_t line;
    size_t documents;
};

static void entries_done(struct lp_fio_report *report)
{
    for (size_t i = 0; i < report->entry_count; i++)
        entry_done(&report->entries[i]);
    free(report->entries);
    free(report->version);
    free(report->device);
}

void lp_fio_report_done(struct lp_fio_report *report)
{
    entries_done(report);
    *report = (struct lp_fio_report){0};
}

/* The entries of the same job, group and host as one entry. */
struct peers {
    size_t count, later;
    bool continue_it;
};

static struct peers peers_of(const struct lp_fio_report *report, size_t index)
{
    const struct lp_fio_entry *entry = &report->entries[index];
    struct peers peers = {0};
    for (size_t i = 0; i < report->entry_count; i++) {
        const struct lp_fio_entry *other = &report->entries[i];
        if (!other->name || !entry_is_peer(other, entry))
            continue;
        peers.count++;
        peers.later += i > index;
        peers.continue_it |= i > index && entry_continues(other, entry);
    }
    return peers;
}

/* A client's status reports are further entries of the one list, beyond the job's clones. */
static bool has_status_reports(const struct lp_fio_report *report)
{
    for (size_t i = 0; i < report->entry_count; i++) {
        const struct lp_fio_entry *entry = &report->entries[i];
        const struct peers peers = peers_of(report, i);
        if (entry->op_count > 0 && peers.count > entry->clones && peers.continue_it)
            return true;
    }
    return false;
}

static bool is_superseded(const struct lp_fio_report *report, size_t index)
{
    const struct lp_fio_entry *entry = &report->entries[index];
    const struct peers peers = peers_of(report, index);
    return entry->error == 0 && peers.count > entry->clones &&
           (peers.continue_it || (entry->ramps && peers.later >= entry->clones));
}

static void drop_superseded(struct lp_fio_report *report)
{
    for (size_t i = 0; i < report->entry_count; i++)
        if (is_superseded(report, i))
            entry_done(&report->entries[i]);
    size_t kept = 0;
    for (size_t i = 0; i < report->entry_count; i++)
        if (report->entries[i].name)
            report->entries[kept++] = report->entries[i];
    report->superseded += report->entry_count - kept;
    report->entry_count = kept;
}

static void read_document(struct lp_cursor root, struct lp_fio_report *report)
{
    report->version = lp_cursor_copy_or_null(lp_cursor_field(root, "fio version"));
    const json_t *disk = json_array_get(json_object_get(root.value, "disk_util"), 0);
    report->device = lp_strdup(json_string_value(json_object_get(disk, "name")));
    report->of_clients = lp_cursor_has(lp_cursor_field(root, "client_stats"));
    report->time_s = lp_cursor_double_or_nan(lp_cursor_field(root, "timestamp_ms")) / 1e3;
    if (isnan(report->time_s))
        report->time_s = lp_cursor_double_or_nan(lp_cursor_field(root, "timestamp"));
    report->elapsed_s = NAN;
    struct lp_cursor list = lp_cursor_field(root, report->of_clients ? "client_stats" : "jobs");
    if (lp_cursor_length(list) > ENTRIES_MAX)
        lp_cursor_fail(list, "more entries than the limit, %d", ENTRIES_MAX);
    for (size_t i = 0; i < lp_cursor_length(list); i++) {
        struct lp_cursor at = lp_cursor_item(list, i);
        const char *name = lp_cursor_text(lp_cursor_field(at, "jobname"));
        report->elapsed_s =
            fmax(report->elapsed_s, lp_cursor_double_or_nan(lp_cursor_field(at, "elapsed")));
        if (report->of_clients && strcmp(name, "All clients") == 0)
            report->totals++;
        else
            entry_read(at, json_object_get(root.value, "global options"),
                       LP_APPEND(report->entries, report->entry_count));
    }
    if (report->of_clients && has_status_reports(report))
        drop_superseded(report);
}

static bool is_later_status(const struct lp_fio_report *later, const struct lp_fio_report *earlier)
{
    if (later->entry_count != earlier->entry_count)
        return false;
    double drift_s = later->time_s - later->elapsed_s - (earlier->time_s - earlier->elapsed_s);
    bool same_run = later->elapsed_s > earlier->elapsed_s && fabs(drift_s) < ELAPSED_SLACK_S;
    for (size_t i = 0; i < later->entry_count; i++)
        if (!entry_continues(&later->entries[i], &earlier->entries[i]) &&
            !(same_run && later->entries[i].ramps))
            return false;
    return true;
}

static uint64_t hash_of(const struct lp_fio_report *report)
{
    uint64_t hash = 0;
    for (size_t i = 0; i < report->entry_count; i++)
        hash = entry_hash(&report->entries[i], hash);
    uint64_t time;
    memcpy(&time, &report->time_s, sizeof time);
    return hash ? hash ^ time : 0;
}

static int take_document(json_t *root, bool first, struct lp_fio_report *report,
                         struct lp_error *err)
{
    struct lp_json_reading reading = {.err = err};
    LP_AUTO(lp_fio_report_done) struct lp_fio_report next = {0};
    read_document((struct lp_cursor){.value = root, .reading = &reading}, &next);
    if (reading.rc < 0)
        return reading.rc;
    if (!first && !is_later_status(&next, report))
        return lp_error_invalid(err, "the output of another run starts here; give each run a file");
    next.superseded += report->superseded + report->entry_count;
    next.totals += report->totals;
    next.interrupted = report->interrupted;
    next.notices = report->notices;
    next.first_hash = report->first_hash ? report->first_hash : hash_of(&next);
    entries_done(report);
    *report = LP_MOVE(next);
    return 0;
}

static void advance(struct scanner *scanner, size_t size)
{
    scanner->line += lp_scan_count((struct lp_slice){scanner->at, size}, '\n');
    scanner->at += size;
}

static size_t remaining(const struct scanner *scanner)
{
    return scanner->input->size - (size_t)(scanner->at - scanner->input->data);
}

static int explain(struct scanner *scanner, const json_error_t *problem,
                   struct lp_fio_report *report, struct lp_error *err)
{
    const struct lp_slice text = {scanner->at, remaining(scanner)};
    advance(scanner, LP_MIN((size_t)problem->position, remaining(scanner)));
    report->truncated = remaining(scanner) == 0;
    if (report->truncated && scanner->documents > 0)
        return 0;
    int rc = report->truncated ? lp_error_invalid(err, LP_JSON_ENDS_EARLY)
                               : lp_json_explain_error(text, problem, err);
    return lp_error_wrap(err, rc, "%s:%zu", scanner->input->name, scanner->line);
}

static int scan_document(struct scanner *scanner, struct lp_fio_report *report,
                         struct lp_error *err)
{
    static const char *const bins[] = {"jobs|client_stats", "read|write|trim|mixed|sync",
                                       "clat_ns|lat_ns|clat|lat", "bins", NULL};
    json_error_t problem;
    json_auto_t *root = lp_json_load_deferring((struct lp_slice){scanner->at, remaining(scanner)},
                                               bins, JSON_DISABLE_EOF_CHECK, &problem);
    if (!root)
        return explain(scanner, &problem, report, err);
    int rc = take_document(root, scanner->documents++ == 0, report, err);
    if (rc < 0)
        return lp_error_wrap(err, rc, "%s:%zu", scanner->input->name, scanner->line);
    advance(scanner, (size_t)problem.position);
    return 0;
}

/* The text may name files and hosts, so none of it is kept. */
static void scan_text(struct scanner *scanner, struct lp_fio_report *report)
{
    struct lp_slice rest = {scanner->at, remaining(scanner)};
    const struct lp_slice line = lp_lines_take(&rest);
    report->interrupted |= lp_slice_contains(line, "terminating on signal");
    report->notices += lp_slice_contains(line, "fio: ") || lp_slice_contains(line, "note: ");
    advance(scanner, (size_t)(rest.data - scanner->at));
}

static bool starts_document(const char *text)
{
    return *text == '{' && strchr("\"", text[1 + strspn(text + 1, " \t\r\n")]);
}

int lp_fio_json_read(const struct lp_input *input, struct lp_fio_report *report,
                     struct lp_error *err)
{
    if (lp_json_check_size(input, err) < 0)
        return -EINVAL;
    struct scanner scanner = {.input = input, .at = input->data, .line = 1};
    while (remaining(&scanner) > 0) {
        advance(&scanner, strspn(scanner.at, " \t"));
        if (!starts_document(scanner.at)) {
            scan_text(&scanner, report);
            continue;
        }
        int rc = scan_document(&scanner, report, err);
        if (rc < 0)
            return rc;
    }
    if (scanner.documents == 0)
        return lp_error_invalid(err, "%s: no line starts fio's JSON", input->name);
    return 0;
}

/* With exitall, which the report does not record, a job stops when another reaches its end. So it
 * takes every job falling short to show that fio was killed after a status report. */
static bool ends_with_work_left(const struct lp_fio_report *report)
{
    for (size_t i = 0; i < report->entry_count; i++) {
        const struct lp_fio_entry *entry = &report->entries[i];
        double bytes = 0;
        for (size_t j = 0; j < entry->op_count; j++)
            bytes += (double)entry->ops[j].bytes;
        if (!(bytes < COMPLETE_SHARE * (double)entry->asked_bytes &&
              entry->runtime_s < COMPLETE_SHARE * entry->limit_s))
            return false;
    }
    return report->entry_count > 0 && report->entries[0].op_count > 0;
}

char *lp_fio_report_fault(const struct lp_fio_report *report)
{
    if (report->interrupted)
        return lp_strdup("fio was ended by a signal");
    if (report->truncated)
        return lp_strdup("the file ends inside a status report, so the one before it is used");
    for (size_t i = 0; i < report->entry_count; i++) {
        const struct lp_fio_entry *entry = &report->entries[i];
        if (entry->error)
            return lp_format("job \"%s\" failed: %s", entry->name, strerror((int)entry->error));
        if (entry->runtime_s > 0 && entry->runtime_s < COMPLETE_SHARE * entry->asked_s)
            return lp_format("job \"%s\" ran for %g s of %g s", entry->name, entry->runtime_s,
                             entry->asked_s);
        if (entry->left_s > 0)
            return lp_format("the last report is a status report, with %g s still to run",
                             entry->left_s);
    }
    if (ends_with_work_left(report))
        return lp_format("the last report is a status report: after %g s, job \"%s\" had reached "
                         "neither its size nor its runtime",
                         report->entries[0].runtime_s, report->entries[0].name);
    return NULL;
}
