/* Every key of a job. docs/plan.md is generated from this table. */
#include "model/job.h"

#define FIELD(member) LP_FIELD(struct lp_job, member)

const char *const lp_job_type_names[] = {
    [LP_JOB_RANDREAD] = "randread", [LP_JOB_RANDWRITE] = "randwrite", [LP_JOB_SEQREAD] = "seqread",
    [LP_JOB_SEQWRITE] = "seqwrite", [LP_JOB_HTTP] = "http",           NULL,
};

static const char *const arrivals[] = {"even", "poisson", NULL};

/* clang-format off */
const struct lp_key lp_job_keys[] = {
    {"name", FIELD(name), .required = true, .traits = LP_KEY_FIXED | LP_KEY_NO_FLAG,
     .help = "What results, steps and limits call the job."},
    {"type", FIELD(type), .choices = lp_job_type_names, .required = true,
     .help = "What each request does."},
    {"shards", FIELD(shards), .absent = "all", .traits = LP_KEY_NO_FLAG,
     .help = "The shards that run the job: all, or a list of numbers from 0."},
    {"shard_info", FIELD(shard_info), .traits = LP_KEY_FIXED | LP_KEY_NO_FLAG,
     .help = "A map of the job's keys in which a count is per shard, not the job's total."},
    {"parallelism", FIELD(parallelism), .min = "1", .max = "1M", .traits = LP_KEY_SHARD_INFO,
     .absent = "1; with a rate, enough to keep it",
     .help = "Requests out at once: the queue depth, or the connections."},
    {"rate", FIELD(rate), .unit = LP_UNIT_RATE, .min = "0.001", .max = "100M",
     .traits = LP_KEY_SHARD_INFO, .absent = "closed loop",
     .help = "Requests a second, due on a schedule however slow the answers are."},
    {"arrivals", FIELD(arrivals), .choices = arrivals, .fallback = "even",
     .help = "The gaps between requests at a rate: equal, or exponential."},
    {"timeout", FIELD(timeout_ns), .unit = LP_UNIT_DURATION, .min = "1ms", .max = "24h",
     .absent = "5s; 30s for a disk",
     .help = "How long a request waits for its turn, and then for its answer."},

    /* Disks */
    {"data_size", FIELD(data_bytes), .unit = LP_UNIT_BYTES, .scope = LP_TYPES_DISK,
     .min = "512", .max = "1PiB", .absent = "1GiB",
     .help = "Size of the job's file, which all its shards share."},
    {"reqsize", FIELD(request_bytes), .unit = LP_UNIT_BYTES, .scope = LP_TYPES_DISK,
     .fallback = "4KiB", .min = "512", .max = "64MiB", .traits = LP_KEY_SHARD_INFO,
     .help = "Size of each request."},
    {"options.direct", FIELD(direct), .scope = LP_TYPES_DISK, .fallback = "true",
     .help = "Bypass the page cache with O_DIRECT."},

    /* HTTP */
    {"url", FIELD(url), .scope = LP_TYPE(HTTP), .absent = "longpole's own target",
     .traits = LP_KEY_NO_FLAG, .help = "Where requests go."},
    {"urls", FIELD(urls), .scope = LP_TYPE(HTTP), .traits = LP_KEY_FIXED | LP_KEY_NO_FLAG,
     .help = "In place of url: a list of URLs, each alone or as {url: URL, weight: N}."},
    {"method", FIELD(method), .scope = LP_TYPE(HTTP), .absent = "GET; POST with a body",
     .help = "The request method."},
    {"headers", FIELD(headers), .scope = LP_TYPE(HTTP), .traits = LP_KEY_FIXED | LP_KEY_REPEATS,
     .help = "Request headers: a list of \"Name: value\", or a map."},
    {"body", FIELD(body), .scope = LP_TYPE(HTTP), .traits = LP_KEY_FIXED,
     .help = "The request body, as text."},
    {"body_file", FIELD(body_file), .scope = LP_TYPE(HTTP),
     .help = "A file that holds the request body."},
    {"keep_alive", FIELD(keep_alive), .scope = LP_TYPE(HTTP), .fallback = "true",
     .help = "Reuse connections; false opens a new one for each request."},
    {"source_addresses", FIELD(source_addresses), .scope = LP_TYPE(HTTP),
     .traits = LP_KEY_FIXED | LP_KEY_REPEATS, .absent = "the kernel's choice",
     .help = "Local addresses to connect from, in turn."},
    {"ca_file", FIELD(ca_file), .scope = LP_TYPE(HTTP), .absent = "the system's",
     .help = "The certificates to trust for https, in PEM."},
    {"insecure", FIELD(insecure), .scope = LP_TYPE(HTTP), .fallback = "false",
     .traits = LP_KEY_SWITCH, .help = "Accept any certificate."},
    {"body_size", FIELD(body_bytes), .unit = LP_UNIT_BYTES, .scope = LP_TYPE(HTTP),
     .fallback = "32KiB", .max = "1GiB", .help = "Size of the own target's reply body."},
    {0},
};
/* clang-format on */
