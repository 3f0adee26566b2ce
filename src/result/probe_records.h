/* What the liveness probes saw during a run. */
#pragma once

#include "result/fields.h"

struct lp_probe_record {
    char *name;
    uint64_t within_ns;
    uint64_t samples, breaches;
    uint64_t max_ns;       /* The longest attempt. One is given up at within_ns. */
    char *first_breach;    /* Its cause; NULL if there was none. */
    double first_breach_s; /* Since the first step began. NAN: none, or before the load. */
};

struct lp_probe_records {
    struct lp_probe_record *items;
    size_t count;
};

extern const struct lp_json_field lp_probe_records_fields[];

void lp_probe_records_done(struct lp_probe_records *records);
/* The first probe with a breach, or NULL. One breach fails a run. */
const struct lp_probe_record *lp_probe_records_breached(const struct lp_probe_records *records);
