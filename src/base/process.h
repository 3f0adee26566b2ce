/* Runs a user's command to its end. There is no shell: each argument reaches it as it is. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

/* The most of each stream that is kept. */
#define LP_PROCESS_OUTPUT_MAX ((size_t)64 << 20)

struct lp_process_config {
    const char *const *argv;        /* Ends with NULL. The program is looked for on PATH. */
    const char *const *environment; /* "NAME=VALUE" to add or replace; NULL-ended, or NULL. */
    uint64_t timeout_ns;            /* 0 for none. */
    bool interruptible;             /* Whether Ctrl-C ends it. */
    uint64_t grace_ns;              /* How long it may then still take to end by itself. */
    bool marks_output; /* Whether to note when it writes, by polling thousands of times a second. */
    /* Whether it is run to be measured: its standard output is dropped, and its peak of memory
     * is its own. */
    bool is_measured;
    /* For a command that speaks to the user. With the second it is in our process group, so that
     * it may read the terminal, and what it starts is not killed with it. */
    bool shares_stderr, shares_stdin;
};

/* By this time since its start, a command had written so much. */
struct lp_process_mark {
    uint64_t ns;
    size_t out_size, err_size;
};

struct lp_process_outcome {
    int status, signal;          /* Both 0 for a success. */
    bool timed_out, interrupted; /* It was killed, with all that it had started. */
    uint64_t wall_ns;
    uint64_t cpu_ns;     /* User and system, with the children that it waited for. */
    uint64_t peak_bytes; /* The largest resident set among those. */
    char *out, *err;     /* What it wrote, followed by a NUL. */
    size_t out_size, err_size;
    struct lp_process_mark *marks; /* Rising. What follows the last was seen only at the end. */
    size_t mark_count;
};

/* As a rule the command has no input, and a process group of its own, out of the terminal's reach.
 * Fails only if it could not be started. Safe in any thread. */
int lp_process_run(const struct lp_process_config *order, struct lp_process_outcome *out,
                   struct lp_error *err);
void lp_process_outcome_done(struct lp_process_outcome *outcome);
/* NULL for a success, or a new string: "exited with status 3", "was killed by SIGSEGV". */
char *lp_process_failure(const struct lp_process_outcome *outcome);
