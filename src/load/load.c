#include "load/load.h"

#include <stdlib.h>
#include <string.h>

void lp_step_done(struct lp_step *step)
{
    for (size_t i = 0; i < LP_AXES_MAX; i++)
        free(step->values[i].text);
    lp_free_texts(step->broken_limits, step->broken_count);
    free(step->backend);
    free(step->disturbed);
    lp_agents_done(&step->roll);
    for (size_t i = 0; i < step->row_count; i++)
        lp_row_done(&step->rows[i]);
    free(step->rows);
    *step = (struct lp_step){0};
}

void lp_load_done(struct lp_load *load)
{
    free(load->name);
    lp_node_free(load->plan);
    for (size_t i = 0; i < LP_AXES_MAX; i++)
        free(load->varied[i].key);
    for (size_t i = 0; i < load->step_count; i++)
        lp_step_done(&load->steps[i]);
    free(load->steps);
    free(load->search.highest_held.text);
    free(load->search.lowest_broken.text);
    free(load->search.answer);
    lp_inputs_done(&load->inputs);
    *load = (struct lp_load){0};
}

const char *lp_load_key_name(const struct lp_load *load, size_t axis)
{
    const char *key = load->varied[axis].key;
    const char *dot = strrchr(key, '.');
    const struct lp_node *jobs = lp_node_get(load->plan, "jobs");
    return dot && jobs && jobs->count == 1 ? dot + 1 : key;
}

char *lp_load_label(const struct lp_load *load, const struct lp_value *values)
{
    char *text = NULL;
    size_t size = 0;
    FILE *out = lp_memory_stream(&text, &size);
    for (size_t i = 0; i < load->varied_count; i++)
        fprintf(out, "%s%s %s", i ? ", " : "", lp_load_key_name(load, i), values[i].text);
    fclose(out);
    return text;
}

bool lp_load_same_setting(const struct lp_load *load, const struct lp_step *a,
                          const struct lp_step *b)
{
    for (size_t i = 0; i < load->varied_count; i++)
        if (strcmp(a->values[i].text, b->values[i].text) != 0)
            return false;
    return true;
}

size_t lp_load_repeats(const struct lp_load *load, size_t first)
{
    size_t end = first + 1;
    while (end < load->step_count && load->steps[end].repeat > load->steps[end - 1].repeat &&
           lp_load_same_setting(load, &load->steps[first], &load->steps[end]))
        end++;
    return end - first;
}

enum lp_verdict lp_steps_verdict(const struct lp_step *repeats, size_t count)
{
    size_t judged = 0;
    size_t broken = 0;
    for (size_t i = 0; i < count; i++) {
        judged += lp_step_is_judged(&repeats[i]);
        broken += lp_step_is_judged(&repeats[i]) && repeats[i].broken_count > 0;
    }
    if (judged == 0)
        return LP_VERDICT_UNJUDGED;
    return 2 * broken > judged ? LP_VERDICT_BROKEN : LP_VERDICT_HELD;
}

bool lp_load_any_held(const struct lp_load *load)
{
    for (size_t i = 0; i < load->step_count; i += lp_load_repeats(load, i))
        if (lp_steps_verdict(&load->steps[i], lp_load_repeats(load, i)) == LP_VERDICT_HELD)
            return true;
    return false;
}

bool lp_load_any_judged(const struct lp_load *load)
{
    return lp_steps_verdict(load->steps, load->step_count) != LP_VERDICT_UNJUDGED;
}

struct lp_row *lp_step_find_row(const struct lp_step *step, const char *name, const char *op)
{
    for (size_t i = 0; i < step->row_count; i++)
        if (strcmp(step->rows[i].name, name) == 0 && strcmp(step->rows[i].op, op) == 0)
            return &step->rows[i];
    return NULL;
}

double lp_row_active_s(const struct lp_step *step, const struct lp_row *row)
{
    return row->active_s > 0 ? row->active_s : step->window_s;
}

size_t lp_step_rows_of(const struct lp_step *step, const char *name)
{
    size_t count = 0;
    for (size_t i = 0; i < step->row_count; i++)
        count += strcmp(step->rows[i].name, name) == 0;
    return count;
}
