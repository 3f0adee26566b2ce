/* Liveness probes: what a plan asks to be polled during the load, and what they saw. */
#pragma once

#include "base/keys.h"

#define LP_PROBES_MAX 32

/* Text and nodes are borrowed from the plan's document. Exactly one of tcp, http and run is set. */
struct lp_probe {
    const char *name;
    const char *tcp, *http;
    const struct lp_node *run;
    const char *expect;
    const char *ca_file;
    bool insecure;
    uint64_t within_ns, every_ns;
};

extern const struct lp_key lp_probe_keys[];

/* Reads a plan's `probes`. The caller frees the array, even after an error. */
int lp_probes_read(const struct lp_node *list, struct lp_probe **probes, size_t *count,
                   struct lp_error *err);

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

void lp_probe_records_done(struct lp_probe_records *records);
/* The first probe with a breach, or NULL. One breach fails a run. */
const struct lp_probe_record *lp_probe_records_breached(const struct lp_probe_records *records);
