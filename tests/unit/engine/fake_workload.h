/* Flows of a plan on one shard, with a workload that only holds requests, and a clock by hand. */
#pragma once

#include "unit.h"

#include "engine/scheduler/fair_queue.h"
#include "plan/plans.h"

#define T0 (100 * LP_S)

static inline void hold(struct lp_flow *flow, struct lp_request *request)
{
    (void)flow;
    (void)request;
}

struct rig {
    struct lp_plan plan;
    struct lp_workload workload;
    struct lp_flow flows[3];
    struct lp_row row;
};

/* The window opens at T0. An http job's requests can be taken back; a disk's cannot. */
static inline void rig_start(struct rig *rig, const char *text)
{
    NODE *document = document_of(text);
    lp_node_put(document, "shards", lp_node_scalar("1", "p"));
    *rig = (struct rig){.plan = plan_from(document), .workload = {.send = hold}};
    for (size_t i = 0; i < rig->plan.job_count; i++) {
        const struct lp_job *job = &rig->plan.jobs[i];
        rig->workload.cancel = job->uses_storage ? NULL : hold;
        lp_flow_init(&rig->flows[i], job, &rig->workload, 0, 1);
        lp_flow_start(&rig->flows[i],
                      &(struct lp_window){T0 - rig->plan.warmup_ns, T0, T0 + job->duration_ns});
    }
}

static inline void rig_done(struct rig *rig)
{
    for (size_t i = 0; i < rig->plan.job_count; i++)
        lp_flow_done(&rig->flows[i]);
    lp_row_done(&rig->row);
    lp_plan_done(&rig->plan);
}

/* The first job's figures so far, for one of its operations. */
static inline const struct lp_row *rig_row(struct rig *rig, uint32_t op)
{
    lp_row_done(&rig->row);
    lp_counters_collect(&rig->flows[0].counters[op], lp_flow_has_service(&rig->flows[0]), 0,
                        &rig->row);
    return &rig->row;
}

static inline void answer_oldest(struct lp_flow *flow, uint64_t now_ns)
{
    assert_true(flow->out.count > 0);
    lp_flow_succeed(flow, lp_request_list_first(&flow->out), 4096, now_ns);
}
