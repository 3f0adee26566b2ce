/* What fio prints with --output-format=json or json+, from version 2.1 on, in today's units.
 * Text around the JSON is passed over, and nothing in the report is counted twice: a status
 * report gives way to a later one, and "All clients" and "mixed" to their parts.
 *
 * - Text around the JSON: Skipped, with a warning if fio printed notes.
 * - `clat` and `lat`: The gate prefers `clat`, and warns if the baseline used the other. `merge`
 *   prefers `lat` (`--lat_percentiles=1`), because `clat` omits the time to submit.
 *   `inputs[].latency` says which was used.
 * - Clones, and clients in `client_stats`: Those of one name are added (for the gate, of one
 *   name and group), with percentiles only from buckets.
 * - The same name in a later group: The gate calls it `NAME (group N)`.
 * - `--status-interval`: A file that ends inside a report is truncated, and `merge` refuses
 *   separate runs in one file.
 *
 * - `sync`: `merge` makes it a row.
 * - The last bucket, 17.1 s: Percentiles from there up are lower bounds.
 *
 * A run is incomplete, which gives exit status 3, in these cases:
 *
 * - A job has an `error`. Its outcomes other than `ok` are then `null`.
 * - fio reported a signal.
 * - A `time_based=1` job ran for under 90% of its `runtime` without reaching a steady state.
 * - The last report has time left in `eta`, as after `kill -9`. fio gives no `eta` for clients,
 *   or in a run's first two seconds.
 * - For the gate, a job of the baseline moved no data in one of the files. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/node.h"
#include "text/input.h"

struct lp_fio_bin {
    uint64_t value_ns; /* The middle of the bucket. */
    uint64_t count;
};

/* Into rising order. */
void lp_fio_bins_sort(struct lp_fio_bin *bins, size_t count);

struct lp_fio_latency {
    const char *kind; /* "lat", or "clat", which leaves out the time to submit. */
    uint64_t min_ns, max_ns;
    double mean_ns;
    bool has_percentiles;
    struct lp_fio_bin *bins; /* Rising. Only json+ has any. */
    size_t bin_count;
    uint64_t count;   /* In the bins. */
    uint64_t clip_ns; /* The last bucket, which also takes everything beyond it. */
};

struct lp_fio_percentile {
    double percent, value_ns;
};

/* The percentiles that fio worked out itself: those of clat or, where it gives none, of lat. */
struct lp_fio_percentiles {
    const char *kind; /* As in lp_fio_latency; NULL if there are none. */
    struct lp_fio_percentile *items;
    size_t count;
    double samples; /* How many they rest on; NAN if the file does not show. */
};

/* A direction that was not idle. */
struct lp_fio_op {
    const char *name; /* "read", "write", "trim", "mixed" or "sync" */
    uint64_t bytes;
    double per_second, runtime_s; /* Only without bins may they be NAN. */
    /* Of the rates that fio sampled while it ran: their deviation over their mean, and number. */
    double rate_variation, rate_samples; /* Either may be NAN. */
    struct lp_fio_latency latency;
    struct lp_fio_percentiles percentiles;
};

/* A job, a clone of one or a reporting group, on one host. */
struct lp_fio_entry {
    char *name;
    char *host; /* NULL outside a client/server run. */
    uint32_t group, clones;
    uint32_t error;   /* An errno, or 0. */
    bool ramps;       /* Its figures start again after a ramp_time. */
    double start_s;   /* Since 1970; NAN before fio 3.36. */
    double runtime_s; /* Of its longest direction. */
    double asked_s;   /* The runtime of a time_based job that no steady state ended; or NAN. */
    double left_s;    /* What fio expected the run still to take; 0 at its end, or if unknown. */
    /* Where fio could not say what was left: the bytes that the job had to move to end before
     * `limit_s`, its runtime. The first is 0 if something else could end it. */
    uint64_t asked_bytes;
    double limit_s;
    /* Those of its options that shape the load, as typed; NULL if fio lists no options. */
    struct lp_node *workload;
    struct lp_fio_op *ops;
    size_t op_count;
};

struct lp_fio_report {
    struct lp_fio_entry *entries;
    size_t entry_count;
    char *version; /* "fio-3.33"; may be NULL. */
    char *device;  /* The first under "disk_util"; may be NULL. */
    bool of_clients;
    double time_s;    /* Since 1970: the end of the run or, of clients, its start. May be NAN. */
    double elapsed_s; /* Of the whole run; may be NAN. */
    bool interrupted; /* fio said that a signal ended it. */
    bool truncated;   /* The file ends inside a later status report. */
    uint64_t superseded, totals; /* Entries left out: earlier status, and "All clients". */
    uint64_t notices;            /* Lines of fio's own warnings and errors around the JSON. */
    /* A hash of the first report with bins, which an earlier copy of the file has too; or 0. */
    uint64_t first_hash;
};

/* Fills a zeroed report, which is the caller's to release even after an error. */
int lp_fio_json_read(const struct lp_input *input, struct lp_fio_report *report,
                     struct lp_error *err);
/* Why the run did not go to its end, as a new string; NULL if it did. */
char *lp_fio_report_fault(const struct lp_fio_report *report);
void lp_fio_report_done(struct lp_fio_report *report);
