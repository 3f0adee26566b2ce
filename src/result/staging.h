/* Making and removing hosts, as a measurement: every call and every wait, with what it waited
 * for. `scale` reads the records as timings and `tasks` as a graph. */
#pragma once

#include "result/fields.h"

struct lp_staging_record {
    char *id;        /* Unique in the run, and without spaces: "router-3.create". */
    char *operation; /* "router_create" */
    uint64_t scale;  /* How many of its kind there are, itself included. */
    /* Seconds since staging began. It is ready once all that it depends on has finished. */
    double ready_s, start_s, finish_s;
    char **depends_on; /* Ids. */
    size_t depends_on_count;
    bool teardown; /* Part of removing the hosts. */
    bool failed;
};

/* Where one side of a fleet was made. */
struct lp_staging_cloud {
    char *side; /* "clients" or "servers"; for `grow`, "operations". */
    char *name;
    char *region; /* NULL for a cloud that has none. */
};

struct lp_staging {
    struct lp_staging_record *records;
    size_t count;
    struct lp_staging_cloud *clouds;
    size_t cloud_count;
};

extern const struct lp_json_field lp_staging_fields[];

void lp_staging_done(struct lp_staging *staging);
