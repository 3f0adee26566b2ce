/* A job's phases: stretches of one schedule, each with a rate that is level or changes evenly. */
#pragma once

#include "base/keys.h"

#define LP_PHASES_MAX 256
/* Of any job: 8760h. */
#define LP_DURATION_MAX_NS (UINT64_C(8760) * 3600 * 1000000000)

struct lp_job_phase {
    const char *name;
    uint64_t duration_ns;
    const struct lp_node *rate;

    /* What follows is worked out from the keys. */
    double from, to;     /* Requests a second, at its start and at its end. */
    uint64_t start_ns;   /* From the start of the first. */
    double due_before;   /* The count that is due by its start, */
    double due_by_end;   /* and by its end. */
    char given_name[16]; /* "phase2", if the plan gives none. */
};

extern const struct lp_key lp_phase_keys[];

/* Reads the list `phases` into a new array, which borrows from it and cannot be moved. */
int lp_phases_read(const struct lp_node *list, struct lp_job_phase **out, uint32_t *count,
                   struct lp_error *err);
/* The phase that holds a time from the start of the first; the last, if that is past its end. */
uint32_t lp_phases_find(const struct lp_job_phase *phases, uint32_t count, uint64_t elapsed_ns);
