/* The users of one flow, one for each slot. A user makes the request of a call from its own values
 * and cookies, follows redirects, and judges the reply. It belongs to the flow's thread. Buffers
 * grow to what the requests and replies need, and after that nothing is allocated. */
#pragma once

#include "engine/flow.h"
#include "workloads/http/requests/scenario.h"

struct lp_http_users;
struct lp_pool;

/* What the setup leaves for all users. */
struct lp_http_shared {
    struct lp_buffer *values; /* As many as the scenario's shared_count. */
    struct lp_buffer jar;
};

void lp_http_shared_done(struct lp_http_shared *shared, const struct lp_http_scenario *scenario);

/* Called once for each call that was sent and not cancelled. `failure` is 0 for a success. */
typedef void lp_http_call_ended(struct lp_flow *flow, const struct lp_http_exchange *exchange,
                                int failure, uint64_t now_ns);

struct lp_http_users *lp_http_users_new(const struct lp_http_scenario *scenario,
                                        struct lp_flow *flow, struct lp_pool *pool,
                                        lp_http_call_ended *ended);
void lp_http_users_free(struct lp_http_users *users);

/* Users take these values at once, and the cookies when they next start a session or a request of
 * a mix. They are copied. */
void lp_http_users_share(struct lp_http_users *users, const struct lp_http_shared *shared);
/* Copies out what the user of the first slot has saved. */
void lp_http_users_take_saved(const struct lp_http_users *users, struct lp_http_shared *out);

/* Gives the slot a new user, with new rows of those data files; false if one has none left. */
bool lp_http_users_start(struct lp_http_users *users, uint32_t slot, uint32_t uses,
                         uint32_t data_files);
void lp_http_users_send(struct lp_http_users *users, struct lp_request *request,
                        const struct lp_http_call *call);
/* After the pool has let go of the slot's exchange. */
void lp_http_users_cancel(struct lp_http_users *users, uint32_t slot);

/* The first measured reply that failed for each cause and request. */
const struct lp_failure_sample *lp_http_users_failures(const struct lp_http_users *users,
                                                       size_t *count);
