#include "web/run_json.h"

#include <math.h>

#include "base/sanitize.h"

#define SLOWEST_SHOWN 10
/* A duration beyond this only stands for "until the limits". */
#define ENDLESS_S (30 * 86400)

/* To thousandths, which keeps replies short; null for what was not measured. */
static json_t *number(double value)
{
    return isfinite(value) ? json_real(round(value * 1000) / 1000) : json_null();
}

static json_t *integer(uint64_t value)
{
    return json_integer((json_int_t)LP_MIN(value, INT64_MAX));
}

static json_t *nanoseconds(double value)
{
    return isfinite(value) ? integer((uint64_t)round(value)) : json_null();
}

static void put(json_t *object, const char *key, json_t *value)
{
    json_object_set_new(object, key, value);
}

/* Takes both, and gives the first with the members of the second. */
static json_t *joined(json_t *object, json_t *more)
{
    json_object_update_new(object, more);
    return object;
}

static json_t *counts_json(const struct lp_counts *counts)
{
    json_t *object = json_object();
    for (size_t i = 0; i < counts->count; i++) {
        LP_AUTO(lp_freep) char *name = lp_sanitize_utf8(counts->items[i].name);
        put(object, name, integer(counts->items[i].count));
    }
    return object;
}

static json_t *latency_json(const struct lp_live_point *point)
{
    if (point->samples == 0)
        return json_null();
    json_t *latency = json_object();
    for (size_t i = 0; i < LP_PERCENTILE_COUNT; i++)
        put(latency, lp_percentiles[i].field, integer(point->percentile_ns[i]));
    put(latency, "mean", nanoseconds(point->mean_ns));
    put(latency, "max", integer(point->max_ns));
    put(latency, "at_least", point->at_least_ns ? integer(point->at_least_ns) : json_null());
    return latency;
}

static json_t *point_json(const struct lp_live_point *point)
{
    return json_pack("{so so so so so so so so so so so so}", "start_s", number(point->start_s),
                     "end_s", number(point->end_s), "active_s", number(point->active_s), "step",
                     integer(point->step), "agents", integer(point->agents), "asked_per_second",
                     number(point->asked), "per_second", number(point->per_second), "ok",
                     integer(point->ok), "errors", integer(point->errors), "causes",
                     counts_json(&point->causes), "statuses", counts_json(&point->statuses),
                     "latency_ns", latency_json(point));
}

static void put_limit(json_t *object, const char *key, uint64_t limit_ns)
{
    if (limit_ns > 0)
        put(object, key, integer(limit_ns));
}

static json_t *limits_json(const struct lp_limits *limits)
{
    json_t *latency = json_object();
    for (size_t i = 0; i < LP_PERCENTILE_COUNT; i++)
        put_limit(latency, lp_percentiles[i].field, limits->percentile_ns[i]);
    put_limit(latency, "p75", limits->p75_ns);
    put_limit(latency, "p99_999", limits->p99_999_ns);
    put_limit(latency, "mean", limits->mean_ns);
    put_limit(latency, "max", limits->max_ns);
    return json_pack("{so so so}", "errors",
                     limits->errors < 1 ? json_real(limits->errors) : json_null(), "per_second",
                     number(limits->per_second > 0 ? limits->per_second : NAN), "latency_ns",
                     latency);
}

static json_t *job_names_json(const struct lp_live_job *job)
{
    const char arm[] = {job->arm, '\0'};
    return json_pack("{ss ss ss?}", "name", job->name, "op", job->op, "arm", *arm ? arm : NULL);
}

static json_t *job_json(const struct lp_live_job *job)
{
    const struct lp_live_series_totals *totals = &job->series.totals;
    struct lp_live_point latest;
    return joined(job_names_json(job),
                  json_pack("{so so so so so so so so}", "ok", integer(totals->ok), "failed",
                            integer(totals->failed), "timed_out", integer(totals->timed_out),
                            "unsent", integer(totals->unsent), "bytes", integer(totals->bytes),
                            "causes", counts_json(&totals->causes), "statuses",
                            counts_json(&totals->statuses), "latest",
                            lp_live_series_latest(&job->series, &latest) ? point_json(&latest)
                                                                         : json_null()));
}

static json_t *step_json(const struct lp_live_step *step)
{
    return json_pack("{so ss so so ss ss? so so sb so}", "number", integer(step->number), "label",
                     step->label ? step->label : "", "start_s", number(step->start_s), "end_s",
                     number(step->end_s), "verdict", step->verdict, "reason", step->reason,
                     "per_second", number(step->per_second), "p99_ns", nanoseconds(step->p99_ns),
                     "p99_at_least", step->is_at_least, "errors",
                     isnan(step->end_s) ? json_null() : integer(step->errors));
}

static json_t *agent_json(const struct lp_run_state *state, const struct lp_slow_agent *agent)
{
    const struct lp_live_agent *names = &state->agents[agent->index];
    const struct lp_agent_figures *figures = &agent->figures;
    return json_pack(
        "{so ss? ss? so so sb so so so}", "index", integer(agent->index), "name", names->name,
        "host", names->host, "job", agent->job ? job_names_json(agent->job) : json_null(), "p99_ns",
        figures->p99_ns ? integer(figures->p99_ns) : json_null(), "p99_at_least",
        figures->is_at_least, "per_second",
        number(agent->job && agent->silent_s == 0 ? figures->per_second : NAN), "errors",
        integer(figures->errors), "silent_s", number(agent->silent_s > 0 ? agent->silent_s : NAN));
}

static json_t *fleet_json(const struct lp_run_state *state)
{
    if (state->agent_count == 0)
        return json_null();
    struct lp_slow_agent slowest[SLOWEST_SHOWN];
    uint32_t reporting = 0;
    size_t count = lp_run_state_slowest(state, slowest, LP_COUNT(slowest), &reporting);
    json_t *list = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(list, agent_json(state, &slowest[i]));
    return json_pack("{so so so}", "agents", integer(state->agent_count), "reporting",
                     integer(reporting), "slowest", list);
}

static json_t *probe_json(const struct lp_live_probe *probe)
{
    const char arm[] = {probe->arm, '\0'};
    return json_pack("{ss ss? so so ss? so}", "name", probe->name, "arm", *arm ? arm : NULL,
                     "attempts", integer(probe->attempts), "breaches", integer(probe->breaches),
                     "first_breach", probe->first_breach, "first_breach_s",
                     number(probe->first_breach_s));
}

static json_t *identity_json(const struct lp_run_state *state)
{
    return json_pack("{ss? ss? ss? ss?}", "run_id", state->run_id, "name", state->name, "command",
                     state->command, "start_time", state->start_time);
}

static json_t *outcome_json(const struct lp_run_state *state)
{
    return json_pack("{ss si ss? ss?}", "status", state->status, "exit_status", state->exit_status,
                     "error", state->error, "reason", state->reason);
}

json_t *lp_run_json(const struct lp_run_state *state, double now_s)
{
    const enum lp_activity activity = state->activity;
    bool is_finished = activity == LP_ACTIVITY_FINISHED;
    bool counts_down = (activity == LP_ACTIVITY_WARMING_UP || activity == LP_ACTIVITY_MEASURING) &&
                       state->left_s < ENDLESS_S;
    json_t *run = identity_json(state);
    put(run, "state", json_string(lp_activity_names[activity]));
    put(run, "stopping", json_boolean(!is_finished && state->is_stopping));
    put(run, "elapsed_s", number(is_finished ? state->end_s : now_s));
    put(run, "left_s", number(counts_down ? state->left_s : NAN));
    put(run, "progress",
        activity == LP_ACTIVITY_PREPARING
            ? json_pack("{ss? so}", "subject", state->subject, "fraction", number(state->fraction))
            : json_null());
    put(run, "step_count", state->step_count ? integer(state->step_count) : json_null());
    json_t *steps = json_array();
    for (size_t i = 0; i < state->kept_steps; i++)
        json_array_append_new(steps, step_json(&state->steps[i]));
    put(run, "steps", steps);
    json_t *jobs = json_array();
    for (size_t i = 0; i < state->job_count; i++)
        json_array_append_new(jobs, job_json(state->jobs[i]));
    put(run, "jobs", jobs);
    json_t *probes = json_array();
    for (size_t i = 0; i < state->probe_count; i++)
        json_array_append_new(probes, probe_json(&state->probes[i]));
    put(run, "probes", probes);
    put(run, "fleet", fleet_json(state));
    put(run, "outcome", is_finished ? outcome_json(state) : json_null());
    return run;
}

static void append_point(const struct lp_live_point *point, void *list)
{
    json_array_append_new(list, point_json(point));
}

json_t *lp_run_json_timeline(const struct lp_run_state *state, size_t job, double from_s)
{
    const struct lp_live_job *live = state->jobs[job];
    json_t *points = json_array();
    lp_live_series_each_point(&live->series, from_s, append_point, points);
    json_t *phases = json_array();
    for (size_t i = 0; i < live->phase_count; i++)
        json_array_append_new(phases, json_pack("{ss so}", "name", live->phases[i].name, "start_s",
                                                number(live->phases[i].start_s)));
    return joined(job_names_json(live),
                  json_pack("{so so so so}", "limits", limits_json(&live->limits), "phases", phases,
                            "resolution_s", number(live->series.resolution_s), "points", points));
}

static json_t *event(const char *kind, json_t *members)
{
    return joined(json_pack("{ss}", LP_RUN_JSON_EVENT, kind), members);
}

json_t *lp_run_json_start_event(const struct lp_run_state *state)
{
    return event("start", identity_json(state));
}

json_t *lp_run_json_point_event(const struct lp_live_job *job, const struct lp_live_point *point)
{
    return event("point", joined(job_names_json(job), point_json(point)));
}

json_t *lp_run_json_step_event(const struct lp_live_step *step)
{
    return event("step", step_json(step));
}

json_t *lp_run_json_breach_event(const struct lp_live_probe *probe)
{
    return event("breach", probe_json(probe));
}

json_t *lp_run_json_end_event(const struct lp_run_state *state)
{
    json_t *end = event("end", outcome_json(state));
    put(end, "elapsed_s", number(state->end_s));
    return end;
}
