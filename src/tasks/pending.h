/* Records and links on their way into a set. Threads can fill several side by side, and adding many
 * at once lets each id's place in the hash table be fetched before it is needed. All text is
 * borrowed until then. A zeroed struct is empty. */
#pragma once

#include "tasks/set.h"

struct lp_pending_tasks {
    size_t count;
    /* The rest is private. */
    struct lp_task_record *records;
    struct lp_pending_link *links;
    size_t capacity, link_count, link_capacity;
};

void lp_pending_tasks_done(struct lp_pending_tasks *pending);

/* A blank record for the caller to fill in before the next call. */
struct lp_task_record *lp_pending_tasks_next(struct lp_pending_tasks *pending);
/* As the set's functions of these names. */
void lp_pending_tasks_link(struct lp_pending_tasks *pending, enum lp_task_link_kind kind,
                           struct lp_slice id, int64_t finish_ns);
void lp_pending_tasks_leave_out(struct lp_pending_tasks *pending, const char *reason,
                                const char *file, uint64_t line);
/* A link that is dropped unless the set has met the id by then. */
void lp_pending_tasks_link_if_known(struct lp_pending_tasks *pending, enum lp_task_link_kind kind,
                                    struct lp_slice id);

/* Adds everything in order, which leaves it empty. */
void lp_pending_tasks_add(struct lp_pending_tasks *pending, struct lp_task_set *set);
