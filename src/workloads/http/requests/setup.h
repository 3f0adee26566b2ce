/* A job's `setup`: requests that are no part of the load, and whose saved values and cookies all
 * users share. They run on a loop of their own, first before the step and then on a thread that
 * renews them, so they never hold up a shard. */
#pragma once

#include "workloads/http/requests/users.h"

struct lp_http_setup;
struct lp_http_target;

/* Returns once the requests have succeeded; their failure is an error. Borrows the rest. */
int lp_http_setup_start(const struct lp_http_scenario *scenario, struct lp_http_target *target,
                        enum lp_backend backend, struct lp_http_setup **out, struct lp_error *err);
void lp_http_setup_stop(struct lp_http_setup *setup); /* Accepts NULL. */

/* Gives the users the newest values, if they are newer than *version, which starts at 0. */
void lp_http_setup_share(struct lp_http_setup *setup, struct lp_http_users *users,
                         uint64_t *version);
/* Says that the server has refused the values of that version. */
void lp_http_setup_refused(struct lp_http_setup *setup, uint64_t version);
/* Why a renewal first failed, as a new string; NULL if none did. */
char *lp_http_setup_fault(struct lp_http_setup *setup);
