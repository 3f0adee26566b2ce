#include "run/interval_sum.h"

#include <math.h>
#include <stdlib.h>

#include "base/clock.h"

struct lp_interval_sum_row {
    size_t place;           /* Among the step's rows, from 1; 0 until it has one. */
    double ended, active_s; /* Added over all agents. */
    double reached_s;       /* The latest time in which any ran. */
};

void lp_interval_sum_init(struct lp_interval_sum *sum, const struct lp_plan *plan)
{
    uint32_t agents = plan->fleet_map ? plan->fleet.agents : 1;
    *sum = (struct lp_interval_sum){
        .step = {.partial = true, .cpu_s = NAN, .busy = NAN, .agents_expected = agents},
        .agents = agents,
    };
    free(lp_plan_list_rows(plan, &sum->count));
    sum->totals = lp_alloc_array(sum->count, sizeof *sum->totals);
}

void lp_interval_sum_done(struct lp_interval_sum *sum)
{
    lp_step_done(&sum->step);
    free(LP_TAKE(sum->totals));
}

struct lp_row *lp_interval_sum_row(const struct lp_interval_sum *sum, size_t index)
{
    size_t place = sum->totals[index].place;
    return place ? &sum->step.rows[place - 1] : NULL;
}

void lp_interval_sum_add(struct lp_interval_sum *sum, const struct lp_interval_event *event)
{
    struct lp_step *step = &sum->step;
    for (size_t i = 0; i < event->row_count; i++) {
        const struct lp_row *interval = &event->rows[i];
        struct lp_interval_sum_row *total = &sum->totals[event->row_indexes[i]];
        if (total->place == 0) {
            *LP_APPEND(step->rows, step->row_count) = (struct lp_row){
                .name = lp_strdup(interval->name),
                .op = lp_strdup(interval->op),
                .rate = interval->rate * sum->agents,
            };
            total->place = step->row_count;
        }
        struct lp_row *row = &step->rows[total->place - 1];
        lp_row_add(row, interval);
        total->active_s += interval->active_s;
        if (interval->active_s > 0 && !isnan(interval->per_second))
            total->ended += interval->per_second * interval->active_s;
        /* An agent that has fallen silent must not shorten the time of the others' successes. */
        if (sum->is_from_start && interval->active_s > 0 && sum->agents > 1)
            total->reached_s = fmax(total->reached_s, lp_seconds(event->at_ns));
        row->active_s = fmax(total->active_s / sum->agents, total->reached_s);
        row->per_second = row->active_s > 0 ? total->ended / row->active_s : NAN;
        step->window_s = fmax(step->window_s, row->active_s);
    }
}
