/* What HTTP jobs take from outside the plan: files, data and the environment. Each is read once a
 * run. An agent reads none of its own, and has those that came with the plan. */
#pragma once

#include "engine/workload.h"
#include "workloads/http/requests/data.h"

/* Starts zeroed, but for `permissions`. What the functions give lasts until it is done with. */
struct lp_http_inputs {
    const struct lp_permissions *permissions;
    struct lp_attachment *files;
    size_t file_count;
    struct lp_data **data;
    size_t data_count;
    uint64_t numbers_skipped; /* Those below the plan's first_n. */
    uint32_t part, parts; /* The plan's, with `part` from 0. Both are 0 until a plan is known. */
    _Atomic uint64_t numbers_drawn;
};

void lp_http_inputs_done(struct lp_http_inputs *inputs);

/* The file's bytes, exactly. */
int lp_http_input(struct lp_http_inputs *inputs, const char *path, struct lp_slice *out,
                  struct lp_error *err);
int lp_http_inputs_env(struct lp_http_inputs *inputs, const char *name, struct lp_slice *out,
                       struct lp_error *err);
/* `entry` is of the plan's `data`, and `column` is as for lp_data_read(). */
int lp_http_inputs_data(struct lp_http_inputs *inputs, const struct lp_node *entry,
                        const char *column, uint64_t seed, struct lp_data **out,
                        struct lp_error *err);
bool lp_http_inputs_read(const struct lp_http_inputs *inputs, const char *path);

static inline struct lp_agent_place lp_http_inputs_agent(const struct lp_http_inputs *inputs)
{
    const struct lp_permissions *permissions = inputs->permissions;
    if (permissions->agent_limit == 0)
        return (struct lp_agent_place){0, 1};
    return (struct lp_agent_place){permissions->agent_index, permissions->agent_limit};
}

/* This process among all that must not repeat one another: the agents of every part. */
static inline struct lp_agent_place lp_http_inputs_share(const struct lp_http_inputs *inputs)
{
    const struct lp_agent_place agent = lp_http_inputs_agent(inputs);
    const uint32_t parts = LP_MAX(inputs->parts, 1);
    return (struct lp_agent_place){agent.index * parts + inputs->part, agent.limit * parts};
}

/* A number from 1 up that no other call gives, in this process or on another agent of the run. */
static inline uint64_t lp_http_inputs_number(struct lp_http_inputs *inputs)
{
    struct lp_agent_place agent = lp_http_inputs_share(inputs);
    uint64_t drawn = atomic_fetch_add_explicit(&inputs->numbers_drawn, 1, memory_order_relaxed);
    return inputs->numbers_skipped + drawn * agent.limit + agent.index + 1;
}
