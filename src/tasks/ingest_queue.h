/* Adds to a set from a second thread, so that a reader can go on parsing meanwhile. Records cross
 * in batches, which also lets each id's place in the hash table be fetched before it is needed.
 * Until the feed is closed, the set's tasks, names and counts are not the reader's to touch. */
#pragma once

#include "tasks/set.h"

struct lp_task_feed;

struct lp_task_feed *lp_task_feed_open(struct lp_task_set *set);
/* Returns once everything is in the set. */
void lp_task_feed_close(struct lp_task_feed *feed);

/* As the set's functions of these names. Reasons and file names must last until it is closed. */
void lp_task_feed_add(struct lp_task_feed *feed, const struct lp_task_record *record);
void lp_task_feed_link(struct lp_task_feed *feed, enum lp_task_link_kind kind, struct lp_slice id,
                       int64_t finish_ns);
void lp_task_feed_leave_out(struct lp_task_feed *feed, const char *reason, const char *file,
                            uint64_t line);
