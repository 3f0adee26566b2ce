#include "load/merge_step.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

void lp_step_sum_done(struct lp_step_sum *sum)
{
    for (size_t i = 0; i < sum->row_count; i++)
        lp_row_sum_done(&sum->rows[i]);
    free(sum->rows);
    lp_step_done(&sum->step);
    *sum = (struct lp_step_sum){0};
}

static struct lp_row_sum *row_for(struct lp_step_sum *sum, const struct lp_row *part)
{
    for (size_t i = 0; i < sum->row_count; i++)
        if (strcmp(sum->rows[i].row.name, part->name) == 0 &&
            strcmp(sum->rows[i].row.op, part->op) == 0)
            return &sum->rows[i];
    return LP_APPEND(sum->rows, sum->row_count);
}

static void start(struct lp_step *step, const struct lp_step *part)
{
    for (size_t i = 0; i < LP_AXES_MAX; i++)
        step->values[i] =
            (struct lp_value){lp_strdup(part->values[i].text), part->values[i].number};
    step->repeat = part->repeat;
    step->backend = lp_strdup(part->backend);
    step->registered_buffers = true;
    step->window_s = step->busy = NAN;
}

static uint32_t add_agents(uint32_t sum, uint32_t part)
{
    return sum + LP_MIN(part, UINT32_MAX - sum);
}

void lp_step_sum_add(struct lp_step_sum *sum, const struct lp_step *part, const char *name)
{
    struct lp_step *step = &sum->step;
    if (sum->parts++ == 0)
        start(step, part);
    if (step->backend && (!part->backend || strcmp(step->backend, part->backend) != 0))
        free(LP_TAKE(step->backend));
    step->registered_buffers &= part->registered_buffers;
    step->partial |= part->partial;
    step->agents_expected = add_agents(step->agents_expected, part->agents_expected);
    step->agents_reported = add_agents(step->agents_reported, part->agents_reported);
    step->window_s = fmax(step->window_s, part->window_s);
    step->cpu_s += part->cpu_s;
    step->busy = fmax(step->busy, part->busy);
    for (size_t i = 0; i < part->broken_count; i++)
        *LP_APPEND(step->broken_limits, step->broken_count) =
            lp_format("%s, in %s", part->broken_limits[i], name);
    for (size_t i = 0; i < part->row_count; i++)
        lp_row_sum_add(row_for(sum, &part->rows[i]), &part->rows[i],
                       lp_row_active_s(part, &part->rows[i]));
}

/* The time in which any row ran. Until now, `window_s` has been the longest of the parts'. */
static double window_of(const struct lp_step *step, bool at_once)
{
    LP_AUTO(lp_spans_done) struct lp_spans ran = {0};
    double longest_s = step->window_s;
    for (size_t i = 0; i < step->row_count; i++) {
        const struct lp_row *row = &step->rows[i];
        if (isnan(row->active_s) || (row->ran.count == 0 && !at_once))
            return NAN;
        lp_spans_merge(&ran, &row->ran);
        longest_s = fmax(longest_s, row->active_s);
    }
    return ran.count > 0 ? fmax(longest_s, lp_spans_length_s(&ran)) : longest_s;
}

struct lp_step lp_step_sum_take(struct lp_step_sum *sum, bool together)
{
    struct lp_step *step = &sum->step;
    for (size_t i = 0; i < sum->row_count; i++)
        *LP_APPEND(step->rows, step->row_count) = lp_row_sum_take(&sum->rows[i], together);
    step->window_s = window_of(step, together || sum->parts == 1);
    return LP_MOVE(*step);
}
