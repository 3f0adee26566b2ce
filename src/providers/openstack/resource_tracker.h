/* A run's accounts with its clouds, shared by all the threads that call them: the journal of what
 * is made, and the record of how long each call and wait took. */
#pragma once

#include "base/journal.h"
#include "providers/openstack/resources/kind.h"
#include "providers/staging_timer.h"
#include "result/result.h"

struct lp_os_tracker {
    /* The owner's to set; all are borrowed, and each but the first may be NULL. */
    const char *run_id;
    struct lp_journal *journal;
    struct lp_staging_timer *timer;
    struct lp_warnings *warnings;

    struct lp_retry patience;
    struct lp_os_cloud **clouds;
    size_t cloud_count;

    pthread_mutex_t lock;
    uint64_t counts[LP_OS_KIND_COUNT]; /* How many there are. */
    json_t *entries;                   /* From a resource's id to its place in the journal. */
    json_t *record_ids;                /* How often each has been used. */
};

void lp_os_tracker_init(struct lp_os_tracker *ledger, const char *run_id);
void lp_os_tracker_done(struct lp_os_tracker *ledger);
/* Opens a cloud, which the ledger then owns. */
int lp_os_tracker_open(struct lp_os_tracker *ledger, const struct lp_os_source *source,
                       struct lp_os_cloud **out, struct lp_error *err);
/* Journals how to reach a cloud again. It comes before all that is made there. */
int lp_os_tracker_note_cloud(struct lp_os_tracker *ledger, struct lp_os_cloud *cloud,
                             const struct lp_os_source *source, struct lp_error *err);

/* Before asking for a thing: journals it. */
int lp_os_tracker_intend(struct lp_os_tracker *ledger, const struct lp_os_cloud *cloud,
                         enum lp_os_kind kind, const char *subject, size_t *out_entry,
                         struct lp_error *err);
/* Afterwards: its id, or NULL if the cloud refused to make it. */
int lp_os_tracker_settle(struct lp_os_tracker *ledger, size_t entry, const char *id,
                         struct lp_error *err);
void lp_os_tracker_gone(struct lp_os_tracker *ledger, const char *id);
/* Whether this process made it, as that kind, and has not removed it. */
bool lp_os_tracker_owns(struct lp_os_tracker *ledger, enum lp_os_kind kind, const char *id);
/* Counts one more (+1), one fewer (-1) or neither, and gives the count with that one included. */
uint64_t lp_os_tracker_count(struct lp_os_tracker *ledger, enum lp_os_kind kind, int change);
void lp_os_tracker_warn(struct lp_os_tracker *ledger, const char *code, const char *format, ...)
    LP_PRINTF(3, 4);

/* One thread's chain of calls and waits about one thing. Each is recorded as depending on the one
 * before it, and the first on all of `after`. */
struct lp_os_work {
    struct lp_os_tracker *ledger;
    const char *subject; /* "client-3" */
    uint64_t scale;      /* For the records; 0 counts those of the same operation. */
    uint64_t timeout_ns; /* Of its waits; 0 is the ledger's. */
    size_t *after;       /* Records; owned. */
    size_t after_count;

    uint64_t begun_ns;
    uint64_t call_ns, wait_ns; /* Sums. */
};

/* `operation` is formatted: "server_create". */
void lp_os_work_begin(struct lp_os_work *work, const char *format, ...) LP_PRINTF(2, 3);
/* For a call that has begun, and whose scale only its answer gives. */
void lp_os_work_rescale(const struct lp_os_work *work, uint64_t scale);
/* Ends a call or a wait, and passes `rc` on. */
int lp_os_work_end_call(struct lp_os_work *work, int rc);
int lp_os_work_end_wait(struct lp_os_work *work, int rc);
void lp_os_work_done(struct lp_os_work *work);
