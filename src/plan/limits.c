#include "plan/limits.h"

#include <string.h>

#define FIELD(member) LP_FIELD(struct lp_limits, member)
#define LATENCY(member) FIELD(member), .unit = LP_UNIT_DURATION, .min = "1ns", .absent = "none"

/* clang-format off */
const struct lp_key lp_limit_keys[] = {
    {"errors", FIELD(errors), .unit = LP_UNIT_FRACTION, .default_value = "1%", .max = "100%",
     .help = "Most that may fail, time out or stay unsent, of the requests due."},
    {"shortfall", FIELD(shortfall), .unit = LP_UNIT_FRACTION, .default_value = "20%", .max = "100%",
     .help = "Most that may not be sent inside the window, of the requests due."},
    {"backlog", FIELD(backlog), .unit = LP_UNIT_FRACTION, .default_value = "10%", .max = "100%",
     .help = "Most that answers may fall behind what is due, as a share of it, while the gap grows."},
    {"unanswered", FIELD(unanswered), .absent = "none",
     .help = "Most requests that may get no answer at all: errors, less those with an HTTP status."},
    {"reordered", FIELD(reordered), .unit = LP_UNIT_FRACTION, .default_value = "100%", .max = "100%",
     .help = "Most that may come out of order, of the multicast packets received."},
    {"duplicates", FIELD(duplicates), .unit = LP_UNIT_FRACTION, .default_value = "100%", .max = "100%",
     .help = "Most extra copies, as a share of the multicast packets received."},
    {"p50", LATENCY(percentile_ns[0]), .help = "Highest median latency."},
    {"p75", LATENCY(p75_ns), .help = "Highest 75th percentile of latency."},
    {"p90", LATENCY(percentile_ns[1]), .help = "Highest 90th percentile of latency."},
    {"p95", LATENCY(percentile_ns[2]), .help = "Highest 95th percentile."},
    {"p99", LATENCY(percentile_ns[3]), .help = "Highest 99th percentile."},
    {"p99_9", LATENCY(percentile_ns[4]), .help = "Highest 99.9th percentile; also p99.9."},
    {"p99_99", LATENCY(percentile_ns[5]), .help = "Highest 99.99th percentile; also p99.99."},
    {"p99_999", LATENCY(p99_999_ns), .help = "Highest 99.999th percentile; also p99.999."},
    {"mean", LATENCY(mean_ns), .help = "Highest mean latency."},
    {"max", LATENCY(max_ns), .help = "Highest latency of any request."},
    {"per_second", FIELD(per_second), .unit = LP_UNIT_RATE, .absent = "none",
     .help = "Fewest successes a second, reads and writes together."},
    {0},
};
/* clang-format on */

void lp_limits_add_part(struct lp_limits *limits, enum lp_limit_scope scope, const char *name)
{
    struct lp_limits own = {
        .errors = limits->errors, .shortfall = limits->shortfall, .backlog = limits->backlog};
    if (scope == LP_LIMIT_OP) {
        own = *limits;
        own.per_second = 0;
        own.named_latency = NULL;
        own.parts = NULL;
        own.part_count = 0;
    }
    *LP_APPEND(limits->parts, limits->part_count) = (struct lp_part_limits){name, scope, own};
}

const struct lp_limits *lp_limits_of_part(const struct lp_limits *limits, enum lp_limit_scope scope,
                                          const char *name)
{
    for (uint32_t i = 0; i < limits->part_count; i++)
        if (limits->parts[i].scope == scope && strcmp(limits->parts[i].name, name) == 0)
            return &limits->parts[i].limits;
    return NULL;
}

int lp_limits_set(struct lp_limits *limits, const char *name, const struct lp_node *value,
                  struct lp_error *err)
{
    for (size_t i = 0; i < LP_PERCENTILE_COUNT; i++)
        if (strcmp(name, lp_percentiles[i].name) == 0)
            name = lp_percentiles[i].field;
    if (strcmp(name, "p99.999") == 0)
        name = "p99_999";
    const struct lp_key *key = lp_keys_find(lp_limit_keys, name);
    if (!key) {
        lp_keys_unknown(lp_limit_keys, LP_SCOPE_ALL, name, err);
        return lp_error_wrap(err, -EINVAL, "%s: limits", value->key_location);
    }
    bool lifted = value->text && strcmp(value->text, "none") == 0;
    if (key->offset == offsetof(struct lp_limits, unanswered))
        limits->counts_unanswered = !lifted;
    if (!lifted && key->unit == LP_UNIT_DURATION)
        limits->named_latency = value;
    if (!lifted)
        return lp_key_read(key, value, limits, err);

    void *member = (char *)limits + key->offset;
    if (key->field == LP_FIELD_DOUBLE)
        *(double *)member = key->unit == LP_UNIT_FRACTION ? 1 : 0;
    else
        *(uint64_t *)member = 0;
    return 0;
}
