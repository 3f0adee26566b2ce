/* Adds to a set from a second thread, so that a reader can go on parsing meanwhile. Records cross
 * in batches, which also lets each id's place in the hash table be fetched before it is needed.
 * Until the queue is closed, the set's tasks, names and counts are not the reader's to touch. */
#pragma once

#include "tasks/set.h"

struct lp_ingest_queue;

struct lp_ingest_queue *lp_ingest_queue_open(struct lp_task_set *set);
/* Returns once everything is in the set. */
void lp_ingest_queue_close(struct lp_ingest_queue *queue);

/* As the set's functions of these names. Reasons and file names must last until it is closed. */
void lp_ingest_queue_add(struct lp_ingest_queue *queue, const struct lp_task_record *record);
void lp_ingest_queue_link(struct lp_ingest_queue *queue, enum lp_task_link_kind kind,
                          struct lp_slice id, int64_t finish_ns);
void lp_ingest_queue_leave_out(struct lp_ingest_queue *queue, const char *reason, const char *file,
                               uint64_t line);
