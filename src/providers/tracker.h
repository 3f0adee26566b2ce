/* Keeps the records of a run that makes resources on several threads: the journal of what exists,
 * and the staging record of each call and wait. Every function but init and done takes the lock. */
#pragma once

#include <pthread.h>

#include "base/journal.h"
#include "providers/retry.h"
#include "providers/staging_timer.h"
#include "result/result.h"
#include "text/json/json.h"

struct lp_tracker {
    /* The owner's to set; all are borrowed, and each but the first may be NULL. */
    const char *run_id;
    struct lp_journal *journal;
    struct lp_staging_timer *timer;
    struct lp_warnings *warnings;

    struct lp_retry retry;

    pthread_mutex_t lock;
    json_t *counts;     /* From a kind to how many of it there are. */
    json_t *entries;    /* From a resource's id to its place in the journal. */
    json_t *record_ids; /* How often each has been used. */
};

/* The retry policy starts with the defaults. */
void lp_tracker_init(struct lp_tracker *tracker, const char *run_id);
void lp_tracker_done(struct lp_tracker *tracker);
/* Takes up a dead run's journal, so that what it lists can be marked as gone. Borrows it. */
void lp_tracker_resume(struct lp_tracker *tracker, struct lp_journal *journal);

/* Journals a resource before it is asked for. `fields` is as for lp_journal_add(). */
int lp_tracker_add(struct lp_tracker *tracker, const char *kind, const char *const *fields,
                   size_t *out_entry, struct lp_error *err);
/* Journals the answer: the resource's id, or NULL if the cloud refused to make it. */
int lp_tracker_set_id(struct lp_tracker *tracker, size_t entry, const char *id,
                      struct lp_error *err);
void lp_tracker_gone(struct lp_tracker *tracker, const char *id);
/* Whether this process made it, as that kind, and has not removed it. */
bool lp_tracker_owns(struct lp_tracker *tracker, const char *kind, const char *id);
/* Counts one more (+1), one fewer (-1) or neither, and gives the count with that one included. */
uint64_t lp_tracker_count(struct lp_tracker *tracker, const char *kind, int change);
void lp_tracker_reset_counts(struct lp_tracker *tracker);
void lp_tracker_warn(struct lp_tracker *tracker, const char *code, const char *format, ...)
    LP_PRINTF(3, 4);

/* One thread's chain of calls and waits about one resource. Each is recorded as depending on the
 * one before it, and the first on all of `after`. */
struct lp_work {
    struct lp_tracker *tracker;
    const char *subject; /* "client-3" */
    uint64_t scale;      /* For the records; 0 counts those of the same operation. */
    uint64_t timeout_ns; /* Of its waits; 0 is the tracker's. */
    size_t *after;       /* Records; owned. */
    size_t after_count;

    uint64_t begun_ns;
    uint64_t call_ns, wait_ns; /* Sums. */
};

/* `operation` is formatted: "server_create". */
void lp_work_begin(struct lp_work *work, const char *format, ...) LP_PRINTF(2, 3);
/* For a call that has begun, and whose scale only its answer gives. */
void lp_work_rescale(const struct lp_work *work, uint64_t scale);
/* Ends a call or a wait, and passes `rc` on. */
int lp_work_end_call(struct lp_work *work, int rc);
int lp_work_end_wait(struct lp_work *work, int rc);
void lp_work_done(struct lp_work *work);
