/* Making, awaiting and removing one thing in a cloud. Each call and wait is recorded in its work.
 */
#pragma once

#include "providers/openstack/resource_tracker.h"

/* Makes one, named after the work's subject, exactly once, and gives the cloud's account of it,
 * which has an id. Takes `fields`. For a kind without names, `filter` is a query that would find
 * this one alone. */
int lp_os_create(struct lp_os_work *work, struct lp_os_login *login, enum lp_os_kind kind,
                 json_t *fields, const char *filter, json_t **out, struct lp_error *err);
/* Not recorded. */
int lp_os_show(struct lp_os_login *login, enum lp_os_kind kind, const char *id, json_t **out,
               struct lp_error *err);
/* Waits, as KIND_wait, until it has the status, and gives it as last seen (also on failure; `out`
 * may be NULL). -ENOTRECOVERABLE if it goes into error or vanishes; -ETIMEDOUT. */
int lp_os_await(struct lp_os_work *work, struct lp_os_login *login, enum lp_os_kind kind,
                const char *id, const char *status, json_t **out, struct lp_error *err);
/* Deletes it and waits until it has gone. What has gone already is no error. */
int lp_os_remove(struct lp_os_work *work, struct lp_os_login *login, enum lp_os_kind kind,
                 const char *id, struct lp_error *err);

/* lp_os_send(), recorded as `operation`. */
#define lp_os_perform(work, operation, ...)                                                        \
    (lp_os_work_begin((work), "%s", (operation)),                                                  \
     lp_os_work_end_call((work), lp_os_send(__VA_ARGS__)))

static inline const char *lp_os_id(const json_t *object)
{
    return lp_os_text(object, "id");
}

/* Rounded up, as the APIs count disks. */
static inline uint64_t lp_os_gib(uint64_t bytes)
{
    return (bytes >> 30) + (bytes % (1 << 30) != 0);
}
