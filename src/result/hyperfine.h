/* hyperfine's --export-json, which both `scale` and the gate read. */
#pragma once

#include "base/node.h"
#include "text/format.h"

struct lp_hyperfine_command {
    char *name;                 /* With its parameters' values put in. */
    struct lp_node *parameters; /* A map of texts; empty outside a scan. */
    double *times_s;            /* The wall time of each run; just the median if they are absent. */
    size_t time_count;
    double cpu_s;        /* The mean of user and system time together; NAN if unknown. */
    double peak_bytes;   /* The largest of any run; NAN before hyperfine 1.20. */
    size_t failed_count; /* Runs that did not exit with 0, as --ignore-failure allows. */
};

struct lp_hyperfine {
    struct lp_hyperfine_command *commands;
    size_t count;
};

bool lp_hyperfine_sniff(const struct lp_file_format_sample *sample);
/* Fills a zeroed struct, which is the caller's to release even after an error. */
int lp_hyperfine_read(const struct lp_input *input, struct lp_hyperfine *out, struct lp_error *err);
void lp_hyperfine_done(struct lp_hyperfine *file);
