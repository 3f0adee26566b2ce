#include "workloads/disk/logs.h"

#include <inttypes.h>
#include <math.h>

#include "base/atomic_file.h"
#include "base/clock.h"

enum kind {
    KIND_BW,
    KIND_IOPS,
    KIND_LAT,
    KIND_CLAT,
    KIND_SLAT, /* Always empty: latency runs from the submission. */
    KIND_COUNT,
};

enum {
    REALTIME_CLASS = 1,
    CLASS_SHIFT = 13,
    LOGGED_OPS = LP_DISK_TRIM + 1,
};

void lp_log_add(struct lp_log *log, const struct lp_disk_keys *keys,
                const struct lp_log_sample *request)
{
    uint64_t length_ns = keys->logs.interval_ns;
    if (length_ns == 0) {
        *LP_APPEND(log->samples, log->count) = *request;
        return;
    }
    size_t index = request->at_ns / length_ns * LOGGED_OPS + request->op;
    while (log->count <= index || log->count % LOGGED_OPS != 0) {
        const struct lp_log_sample empty = {.at_ns = log->count / LOGGED_OPS * length_ns,
                                            .op = (uint8_t)(log->count % LOGGED_OPS)};
        *LP_APPEND(log->samples, log->count) = empty;
    }
    log->samples[index].count++;
    log->samples[index].bytes += request->bytes;
    log->samples[index].latency_ns += request->latency_ns;
}

/* New; NULL if the job keeps no such log. */
static char *path_of(const struct lp_job *job, uint32_t index, enum kind kind)
{
    static const char *const names[] = {"bw", "iops", "lat", "clat", "slat"};
    const struct lp_disk_keys *keys = lp_disk_keys(job);
    const char *prefix = kind == KIND_BW     ? keys->logs.bw
                         : kind == KIND_IOPS ? keys->logs.iops
                                             : keys->logs.lat;
    if (!prefix)
        return NULL;
    return keys->logs.number
               ? lp_format("%s_%s.%u.log", prefix, names[kind], keys->logs.number + index)
               : lp_format("%s_%s.log", prefix, names[kind]);
}

int lp_log_check(const struct lp_job *job, uint32_t index, struct lp_error *err)
{
    for (enum kind kind = 0; kind < KIND_COUNT; kind++) {
        LP_AUTO(lp_freep) char *path = path_of(job, index, kind);
        if (path && lp_atomic_file_check(path, err) < 0)
            return lp_error_wrap(err, -EINVAL, "job \"%s\": logs", job->name);
    }
    return 0;
}

/* `length_ns` is the time over which the sample's requests were counted. */
static void write_line(FILE *out, const struct lp_disk_keys *keys, enum kind kind,
                       const struct lp_log_sample *sample, uint64_t length_ns)
{
    bool is_one = keys->logs.interval_ns == 0;
    double length_s = lp_seconds(LP_MAX(length_ns, 1));
    double value = kind == KIND_BW     ? (double)sample->bytes / 1024 / length_s
                   : kind != KIND_IOPS ? (double)sample->latency_ns / sample->count
                   : is_one            ? 1
                                       : sample->count / length_s;
    fprintf(out, "%" PRIu64 ", %.0f, %u, %" PRIu64 ", ",
            (sample->at_ns + (is_one ? 0 : length_ns)) / LP_MS, round(value), sample->op,
            is_one ? sample->bytes : 0);
    if (keys->logs.offsets)
        fprintf(out, "%" PRIu64 ", ", sample->offset);
    if (keys->logs.priorities)
        fprintf(out, "0x%04x\n", sample->priority);
    else
        fprintf(out, "%d\n", sample->priority >> CLASS_SHIFT == REALTIME_CLASS);
}

static void write_lines(FILE *out, const struct lp_log *log, const struct lp_disk_keys *keys,
                        enum kind kind)
{
    uint64_t interval_ns = keys->logs.interval_ns;
    bool is_used[LOGGED_OPS] = {false};
    for (size_t i = 0; i < log->count; i++)
        is_used[log->samples[i].op] |= log->samples[i].count > 0;
    for (size_t i = 0; kind != KIND_SLAT && i < log->count; i++) {
        const struct lp_log_sample *sample = &log->samples[i];
        uint64_t length_ns =
            interval_ns
                ? LP_MIN(interval_ns, log->active_ns - LP_MIN(sample->at_ns, log->active_ns))
                : sample->latency_ns;
        /* The rate of a short last interval is mostly chance. */
        bool is_cut_short = sample->at_ns > 0 && length_ns < interval_ns / 2;
        if (is_used[sample->op] && !is_cut_short && (kind < KIND_LAT || sample->count > 0))
            write_line(out, keys, kind, sample, length_ns);
    }
}

int lp_log_write(const struct lp_log *log, const struct lp_job *job, uint32_t index,
                 struct lp_error *err)
{
    const struct lp_disk_keys *keys = lp_disk_keys(job);
    for (enum kind kind = 0; kind < KIND_COUNT; kind++) {
        LP_AUTO(lp_freep) char *path = path_of(job, index, kind);
        if (!path)
            continue;
        FILE *out = fopen(path, keys->logs.number ? "we" : "ae");
        if (!out)
            return lp_error_errno(err, errno, "write %s", path);
        write_lines(out, log, keys, kind);
        bool has_failed = ferror(out);
        if (fclose(out) != 0 || has_failed)
            return lp_error_errno(err, errno, "write %s", path);
    }
    return 0;
}
