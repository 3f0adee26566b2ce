#include "engine/interval_stream.h"

#include <stdlib.h>

#include "load/packets.h"

struct lp_row_id *lp_plan_list_rows(const struct lp_plan *plan, size_t *count)
{
    struct lp_row_id *rows = NULL;
    *count = 0;
    for (const struct lp_job *job = plan->jobs; job < plan->jobs + plan->job_count; job++)
        for (uint32_t op = 0; op < job->op_count; op++)
            *LP_APPEND(rows, *count) = (struct lp_row_id){job, job->ops[op].name, op};
    return rows;
}

void lp_interval_publish(struct lp_interval_subscriber *first,
                         const struct lp_interval_event *event)
{
    for (struct lp_interval_subscriber *each = first; each; each = each->next)
        each->receive(each, event);
}

static void record(struct lp_interval_subscriber *subscriber, const struct lp_interval_event *event)
{
    struct lp_timeline_recorder *recorder =
        LP_CONTAINER(subscriber, struct lp_timeline_recorder, subscriber);
    for (size_t i = 0; i < event->row_count; i++) {
        const struct lp_row *row = &event->rows[i];
        size_t index = event->row_indexes[i];
        /* A job may be shorter than its stage. */
        uint64_t at_ns = LP_MIN(event->at_ns, recorder->rows[index].job->duration_ns - 1);
        lp_timeline_add(&recorder->timelines[index], at_ns, row->due - row->ok, &row->latency);
    }
}

void lp_timeline_recorder_init(struct lp_timeline_recorder *recorder, const struct lp_plan *plan,
                               uint64_t interval_ns, struct lp_interval_subscriber *next)
{
    recorder->subscriber = (struct lp_interval_subscriber){record, next};
    recorder->rows = lp_plan_list_rows(plan, &recorder->count);
    recorder->timelines = lp_alloc_array(recorder->count, sizeof *recorder->timelines);
    for (size_t i = 0; i < recorder->count; i++)
        recorder->timelines[i].length_ns = interval_ns;
}

void lp_timeline_recorder_finish(struct lp_timeline_recorder *recorder, struct lp_step *step)
{
    for (size_t i = 0; i < recorder->count; i++) {
        const struct lp_row_id *id = &recorder->rows[i];
        struct lp_row *row = lp_step_find_row(step, id->job->name, id->op);
        if (row)
            row->timeline = LP_MOVE(recorder->timelines[i]);
        if (row && row->packets.receivers > 0) /* Its job's `send` row came before it. */
            lp_step_correct_presumed_loss(step, row);
    }
}

void lp_timeline_recorder_done(struct lp_timeline_recorder *recorder)
{
    for (size_t i = 0; i < recorder->count; i++)
        lp_timeline_done(&recorder->timelines[i]);
    free(recorder->timelines);
    free(recorder->rows);
}
