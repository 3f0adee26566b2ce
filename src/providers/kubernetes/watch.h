/* The changes to a collection as they happen, and its present state. A watch lists first, then
 * follows from the list's version; it resumes when a stream ends, and lists again after a 410, so
 * the caller sees one unbroken series of events. A thread of its own reads the stream, so an event
 * is dated when it arrives, whatever the caller is doing. One calling thread at a time. */
#pragma once

#include "providers/kubernetes/api.h"

struct lp_kube_watch;

enum lp_kube_change {
    LP_KUBE_ADDED,
    LP_KUBE_MODIFIED,
    LP_KUBE_DELETED,
};

struct lp_kube_event {
    enum lp_kube_change change;
    const json_t *object; /* Valid until the next call. It may lack `kind`. */
    uint64_t at_ns;       /* lp_now_ns() when it arrived. */
    /* It was learnt from a list, or after a break in the stream, so the change may be much older
     * than `at_ns`, and a list shows none of the states between. */
    bool is_late;
};

/* Returns once the stream is open, so whatever is done afterwards is seen on time. What exists
 * already comes first, as LP_KUBE_ADDED. Borrows `cluster`. */
int lp_kube_watch_open(struct lp_kube *cluster, const char *collection,
                       struct lp_kube_selector selector, struct lp_kube_watch **out,
                       struct lp_error *err);
void lp_kube_watch_close(struct lp_kube_watch *watch); /* Accepts NULL. */
void lp_kube_watch_closep(struct lp_kube_watch **watch);

/* 1 and the next event; 0 if none has come by `deadline_ns`, which may be past. Ends early as the
 * cluster's retry policy says. An error of api.h means that the stream broke and could not be
 * resumed within the policy's retries; the watch keeps trying, so it may be called again. */
int lp_kube_watch_next(struct lp_kube_watch *watch, uint64_t deadline_ns, struct lp_kube_event *out,
                       struct lp_error *err);
/* The objects that exist, by metadata.uid, as of the last event that was taken. */
const json_t *lp_kube_watch_objects(const struct lp_kube_watch *watch);
