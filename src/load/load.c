#include "load/load.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

void lp_row_done(struct lp_row *row)
{
    free(row->name);
    free(row->op);
    for (size_t i = 0; i < row->cause_count; i++)
        free(row->causes[i].name);
    free(row->causes);
    lp_histogram_done(&row->latency);
    lp_histogram_done(&row->service);
    lp_histogram_done(&row->lateness);
    for (size_t i = 0; i < row->source_count; i++) {
        free(row->sources[i].agent);
        free(row->sources[i].host);
        lp_histogram_done(&row->sources[i].latency);
    }
    free(row->sources);
    lp_spans_done(&row->ran);
    lp_timeline_done(&row->timeline);
    *row = (struct lp_row){0};
}

void lp_step_done(struct lp_step *step)
{
    for (size_t i = 0; i < LP_AXES_MAX; i++)
        free(step->values[i].text);
    lp_free_texts(step->broken_limits, step->broken_count);
    free(step->backend);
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

size_t lp_load_repeats(const struct lp_load *load, size_t first)
{
    size_t end = first + 1;
    while (end < load->step_count && load->steps[end].repeat > load->steps[end - 1].repeat)
        end++;
    return end - first;
}

enum lp_verdict lp_steps_verdict(const struct lp_step *repeats, size_t count)
{
    size_t judged = 0;
    size_t broken = 0;
    for (size_t i = 0; i < count; i++) {
        judged += !repeats[i].partial;
        broken += !repeats[i].partial && repeats[i].broken_count > 0;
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

void lp_connections_add(struct lp_connections *sum, const struct lp_connections *part)
{
    sum->known |= part->known;
    sum->asked += part->asked;
    sum->held += part->held;
    sum->opened += part->opened;
    sum->resent += part->resent;
}

double lp_connections_lack(const struct lp_connections *connections)
{
    double asked = (double)connections->asked;
    return round(connections->held) < asked ? 1 - connections->held / asked : 0;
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

void lp_row_add_cause(struct lp_row *row, const char *name, uint64_t count)
{
    for (size_t i = 0; i < row->cause_count; i++) {
        if (strcmp(row->causes[i].name, name) == 0) {
            row->causes[i].count += count;
            return;
        }
    }
    *LP_APPEND(row->causes, row->cause_count) = (struct lp_cause){lp_strdup(name), count};
}

void lp_row_add_outcomes(struct lp_row *sum, const struct lp_row *row)
{
    sum->due += row->due;
    sum->ok += row->ok;
    sum->failed += row->failed;
    sum->timed_out += row->timed_out;
    sum->unsent += row->unsent;
    for (size_t i = 0; i < row->cause_count; i++)
        lp_row_add_cause(sum, row->causes[i].name, row->causes[i].count);
    lp_histogram_merge(&sum->latency, &row->latency);
    lp_histogram_merge(&sum->service, &row->service);
    lp_histogram_merge(&sum->lateness, &row->lateness);
    lp_connections_add(&sum->connections, &row->connections);
    sum->unknown.outcomes |= row->unknown.outcomes;
    sum->unknown.warmup |= row->unknown.warmup;
    sum->unknown.bytes |= row->unknown.bytes;
    sum->unknown.service |= row->unknown.service;
}

static double share_of_due(const struct lp_row *row, uint64_t count)
{
    return row->due && !row->unknown.outcomes ? (double)count / (double)row->due : NAN;
}

double lp_row_errors(const struct lp_row *row)
{
    return share_of_due(row, row->failed + row->timed_out + row->unsent);
}

double lp_row_shortfall(const struct lp_row *row)
{
    return share_of_due(row, row->due - row->sent_in_window);
}
