#include "load/view/agents.h"

#include <math.h>
#include <string.h>

#include "load/load.h"
#include "stats/median.h"

static char *where(const struct lp_load *load, const struct lp_step *step)
{
    LP_AUTO(lp_freep) char *label = lp_load_label(load, step->values);
    return lp_format("%s%s", *label ? " at " : "", label);
}

void lp_load_add_losses(struct lp_view *view, const struct lp_result *result)
{
    const struct lp_load *load = lp_load_of(result);
    for (const struct lp_step *step = load->steps; step != load->steps + load->step_count; step++) {
        LP_AUTO(lp_freep) char *faults = lp_agents_faults(&step->roll);
        if (!faults)
            continue;
        LP_AUTO(lp_freep) char *at = where(load, step);
        /* The result's error, which every report opens with, usually names them. */
        bool named = result->error && strstr(result->error, faults);
        lp_view_add_finding(view, LP_TONE_BAD, "Only %u of %u agents reported%s%s%s%s.",
                            step->agents_reported, step->agents_expected, at,
                            named ? "" : "; lost: ", named ? "" : faults,
                            step->row_count ? "; what the rest delivered in time is counted" : "");
    }
}

static void add_table(struct lp_view *view, const struct lp_load *load)
{
    struct lp_table table = {.title = lp_words("Agents"), .detail = true};
    for (const struct lp_step *step = load->steps; step != load->steps + load->step_count; step++) {
        lp_table_add_row(&table, step->agents_reported < step->agents_expected ? LP_TONE_BAD
                                                                               : LP_TONE_PLAIN);
        for (size_t i = 0; i < load->varied_count; i++)
            lp_table_put_text(&table, lp_load_key_name(load, i), "%s", step->values[i].text);
        lp_table_put_count(&table, "repeat", step->repeat);
        lp_table_put_count(&table, "expected", step->agents_expected);
        lp_table_put_count(&table, "reported", step->agents_reported);
        lp_table_put_number(&table, "start skew", lp_agents_skew_ns(&step->roll),
                            LP_QUANTITY_DURATION);
        lp_table_put_number(&table, "clock error", lp_agents_clock_error_ns(&step->roll),
                            LP_QUANTITY_DURATION);
    }
    lp_view_add_table(view, &table);
}

static void add_chart(struct lp_view *view, const struct lp_agents *roll, const char *at)
{
    LP_AUTO(lp_freep) double *late_ns = lp_alloc_array(roll->count, sizeof *late_ns);
    size_t count = 0;
    for (size_t i = 0; i < roll->count; i++)
        if (!isnan(roll->entries[i].late_ns))
            late_ns[count++] = roll->entries[i].late_ns;
    lp_sort_values(late_ns, count);
    struct lp_chart chart = {
        .title = lp_words("Start skew%s", at),
        .caption = lp_words("How long after the agreed time each agent began."),
        .x = {.title = lp_words("agents, in the order they began"), .whole = true},
        .y = {.quantity = LP_QUANTITY_DURATION},
    };
    struct lp_series *series =
        lp_chart_add_series(&chart, count > 50 ? LP_SERIES_CLOUD : LP_SERIES_DOTS, "late by");
    for (size_t i = 0; i < count; i++)
        lp_series_add(series, (struct lp_point){.x = (double)i + 1, .y = late_ns[i]});
    lp_view_add_chart(view, &chart);
}

void lp_load_add_starts(struct lp_view *view, const struct lp_load *load)
{
    const struct lp_step *worst = NULL;
    for (const struct lp_step *step = load->steps; step != load->steps + load->step_count; step++)
        if (step->roll.count > 1 &&
            lp_agents_skew_ns(&step->roll) >= (worst ? lp_agents_skew_ns(&worst->roll) : 0))
            worst = step;
    if (!worst)
        return;
    LP_AUTO(lp_freep) char *at = where(load, worst);
    lp_view_add_finding(
        view,
        lp_agents_started_together(&worst->roll, worst->window_s) ? LP_TONE_PLAIN : LP_TONE_DOUBT,
        "Start skew: %s%s%s, by clocks known to %s.", load->step_count > 1 ? "at most " : "",
        lp_units_round(lp_agents_skew_ns(&worst->roll), LP_UNIT_DURATION).text,
        load->step_count > 1 ? "" : at,
        lp_units_round(lp_agents_clock_error_ns(&worst->roll), LP_UNIT_DURATION).text);
    add_table(view, load);
    add_chart(view, &worst->roll, at);
}
