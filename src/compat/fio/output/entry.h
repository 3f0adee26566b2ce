/* One item of the "jobs" or "client_stats" in fio's JSON. */
#pragma once

#include "compat/fio/output/fio_json.h"
#include "text/json/cursor.h"

/* `globals` is the document's "global options". `entry` starts zeroed, and is the caller's to
 * release even after an error. */
void lp_fio_entry_read(struct lp_cursor at, const json_t *globals, struct lp_fio_entry *entry);
void lp_fio_entry_done(struct lp_fio_entry *entry);
/* Whether both are of one job, group and host. */
bool lp_fio_entry_is_peer(const struct lp_fio_entry *a, const struct lp_fio_entry *b);
/* Whether `later` can be a later status of the same job: it holds every sample of `earlier`. */
bool lp_fio_entry_continues(const struct lp_fio_entry *later, const struct lp_fio_entry *earlier);
/* Mixes its name and bins into the hash; without bins, it gives the hash back. */
uint64_t lp_fio_entry_hash(const struct lp_fio_entry *entry, uint64_t hash);
