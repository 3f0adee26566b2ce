/* Liveness probes: what a plan asks to be polled during the load. */
#pragma once

#include "base/keys.h"

#define LP_PROBES_MAX 32

/* Text and nodes are borrowed from the plan's document. Exactly one of tcp, http and run is set. */
struct lp_probe {
    const char *name;
    const char *tcp, *http;
    const struct lp_node *run, *headers;
    const char *expect;
    const char *ca_file;
    bool insecure;
    uint64_t within_ns, every_ns;
};

extern const struct lp_key lp_probe_keys[];

/* Reads a plan's `probes`. The caller frees the array, even after an error. */
int lp_probes_read(const struct lp_node *list, struct lp_probe **probes, size_t *count,
                   struct lp_error *err);
