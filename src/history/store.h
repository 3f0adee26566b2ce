/* The history's one SQLite file. Every change is a transaction, so a crash or a full disk leaves
 * what was stored, and writers wait for each other. */
#pragma once

#include "history/runs.h"

#define LP_STORE_DEFAULT_PATH "longpole-history.db"
#define LP_STORE_VERSION 1

struct lp_store;

/* Gives -EINVAL for a file that is damaged, newer or no history, and leaves it untouched. Only with
 * `create` may the file be absent. */
int lp_store_open(const char *path, bool create, struct lp_store **out, struct lp_error *err);
/* Whatever was not committed is undone. */
void lp_store_closep(struct lp_store **store);

/* Into empty runs, sorted. They are the caller's to release even after an error. */
int lp_store_read(struct lp_store *store, struct lp_runs *runs, struct lp_error *err);

/* The functions below go between these two. */
int lp_store_begin(struct lp_store *store, struct lp_error *err);
int lp_store_commit(struct lp_store *store, struct lp_error *err);

/* By which a run is known if it comes again. */
struct lp_run_identity {
    const char *digest; /* Of its content. */
    /* Equal content with another of these is another run. NULL and LP_NO_TIME match any. */
    const char *commit, *labels, *machine;
    int64_t time_ns;
};

/* Adds each run that it does not have yet, and counts those. `identities` has one for each run. */
int lp_store_add(struct lp_store *store, const struct lp_runs *runs,
                 const struct lp_run_identity *identities, size_t *out_added, struct lp_error *err);
/* The metric and the run are among those that lp_store_read() gave. */
int lp_store_accept(struct lp_store *store, const struct lp_runs *runs,
                    const struct lp_run_metric *metric, const struct lp_acceptance *acceptance,
                    struct lp_error *err);
