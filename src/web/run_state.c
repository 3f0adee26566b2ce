#include "web/run_state.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/sanitize.h"
#include "command/command.h"
#include "engine/schedule.h"
#include "plan/secrets.h"
#include "workloads/asked.h"

/* Points are kept for each job, and fewer for each where there are many jobs. */
#define POINTS_A_JOB 600
#define POINTS_A_JOB_MIN 60
#define POINTS_IN_ALL 30000
#define POINT_MIN_NS (250 * LP_MS)
#define SILENT_INTERVALS 3

const char *const lp_activity_names[LP_ACTIVITY_COUNT] = {
    "starting", "preparing", "warming_up", "measuring", "draining", "between_steps", "finished",
};

static char *copy_name(const char *text)
{
    return text ? lp_sanitize_utf8(text) : NULL;
}

static void set_message(char **place, const char *text)
{
    LP_AUTO(lp_freep) char *hidden = text ? lp_secrets_hide_known(text) : NULL;
    free(*place);
    *place = copy_name(hidden);
}

/* Jobs */

static void tell_of_point(struct lp_live_series *series, const struct lp_live_point *point)
{
    const struct lp_live_job *job = LP_CONTAINER(series, struct lp_live_job, series);
    if (job->state->point_closed)
        job->state->point_closed(job->state, job, point);
}

static struct lp_live_job *find_job(const struct lp_run_state *state, const char *name,
                                    const char *op)
{
    for (size_t i = 0; i < state->job_count; i++) {
        struct lp_live_job *job = state->jobs[i];
        if (job->arm == state->arm && strcmp(job->name, name) == 0 && strcmp(job->op, op) == 0)
            return job;
    }
    return NULL;
}

static struct lp_live_job *add_job(struct lp_run_state *state, const char *name, const char *op)
{
    struct lp_live_job *job = lp_alloc(sizeof *job);
    *job = (struct lp_live_job){lp_strdup(name),    lp_strdup(op),
                                state->arm,         .series.closed = tell_of_point,
                                .limits.errors = 1, .state = state};
    *LP_APPEND(state->jobs, state->job_count) = job;
    size_t share = LP_MAX(POINTS_IN_ALL / state->job_count, POINTS_A_JOB_MIN);
    for (size_t i = 0; i < state->job_count; i++)
        state->jobs[i]->series.points_max = LP_MIN(share, POINTS_A_JOB);
    return job;
}

/* What sends no interval for this long, while others do, has stopped. */
static double silence_s(const struct lp_run_state *state)
{
    return SILENT_INTERVALS * lp_seconds(LP_MAX(state->interval_ns, LP_S));
}

bool lp_live_job_is_running(const struct lp_live_job *job)
{
    return job->agents && job->state->active_s - job->active_s <= silence_s(job->state);
}

double lp_live_job_asked(const struct lp_live_job *job)
{
    const struct lp_live_series *series = &job->series;
    struct lp_live_point latest;
    bool is_asked = lp_live_job_is_running(job) && job->agents_ended < series->window.agents &&
                    lp_live_series_latest(series, &latest) &&
                    latest.start_s >= series->window.start_s;
    return is_asked ? latest.asked : NAN;
}

static void drop_phases_after(struct lp_live_job *job, double time_s)
{
    while (job->phase_count > 0 && job->phases[job->phase_count - 1].start_s > time_s)
        free(job->phases[--job->phase_count].name);
}

static void mark_phase(struct lp_live_job *job, double start_s, const char *name)
{
    if (job->phase_count == LP_PHASES_MAX) {
        free(job->phases[0].name);
        memmove(job->phases, job->phases + 1, --job->phase_count * sizeof *job->phases);
    }
    *LP_APPEND(job->phases, job->phase_count) = (struct lp_phase_mark){start_s, copy_name(name)};
}

static struct lp_limits limits_of(const struct lp_row_id *id)
{
    const struct lp_limits *of_op = lp_limits_of_part(&id->job->limits, LP_LIMIT_OP, id->op);
    struct lp_limits limits = of_op ? *of_op : id->job->limits;
    /* The job's floor is for its operations together. */
    if (id->job->op_count == 1)
        limits.per_second = fmax(limits.per_second, id->job->limits.per_second);
    else if (!of_op)
        limits.per_second = 0;
    limits.ops = NULL;
    limits.parts = NULL;
    limits.op_count = limits.part_count = 0;
    return limits;
}

/* Steps */

static struct lp_live_step *current_step(const struct lp_run_state *state)
{
    return state->row_ids ? &state->steps[state->kept_steps - 1] : NULL;
}

static void step_done(struct lp_live_step *step)
{
    free(step->label);
    free(step->reason);
}

void lp_run_state_show(struct lp_run_state *state, const struct lp_progress_event *event)
{
    static const enum lp_activity activities[] = {
        [LP_PHASE_PREPARE] = LP_ACTIVITY_PREPARING, [LP_PHASE_STEP] = LP_ACTIVITY_STARTING,
        [LP_PHASE_WARMUP] = LP_ACTIVITY_WARMING_UP, [LP_PHASE_MEASURE] = LP_ACTIVITY_MEASURING,
        [LP_PHASE_DRAIN] = LP_ACTIVITY_DRAINING,    [LP_PHASE_DONE] = LP_ACTIVITY_BETWEEN_STEPS,
    };
    state->activity = activities[event->phase];
    state->left_s = lp_seconds(event->left_ns);
    state->fraction = event->fraction;
    struct lp_live_step *step = current_step(state);
    if (event->phase == LP_PHASE_PREPARE) {
        set_message(&state->subject, event->subject);
    } else if (step && !step->label) {
        set_message(&step->label, event->subject);
        step->number = event->step;
        state->step_count = event->step_count;
    }
}

void lp_run_state_begin_step(struct lp_run_state *state, const struct lp_plan *plan,
                             uint64_t interval_ns, const struct lp_coordinator *coordinator,
                             double now_s)
{
    if (state->kept_steps == LP_LIVE_STEPS_MAX) {
        step_done(&state->steps[0]);
        memmove(state->steps, state->steps + 1, --state->kept_steps * sizeof *state->steps);
    }
    *LP_APPEND(state->steps, state->kept_steps) = (struct lp_live_step){
        .start_s = now_s, .end_s = NAN, .verdict = "running", .per_second = NAN, .p99_ns = NAN};
    state->interval_ns = interval_ns;
    state->point_ns = (POINT_MIN_NS + interval_ns - 1) / interval_ns * interval_ns;

    size_t count = 0;
    state->row_ids = lp_plan_list_rows(plan, &count);
    state->row_jobs = lp_alloc_array(count, sizeof(struct lp_live_job *));
    for (size_t i = 0; i < count; i++) {
        const struct lp_row_id *id = &state->row_ids[i];
        LP_AUTO(lp_freep) char *name = copy_name(id->job->name);
        struct lp_live_job *job = find_job(state, name, id->op);
        state->row_jobs[i] = job ? job : add_job(state, name, id->op);
        state->row_jobs[i]->limits = limits_of(id);
    }

    state->agent_count = plan->fleet_map ? plan->fleet.agents : 0;
    state->agents = lp_alloc_array(state->agent_count, sizeof *state->agents);
    for (uint32_t i = 0; coordinator && i < state->agent_count; i++) {
        const char *host = NULL;
        state->agents[i].name = copy_name(lp_coordinator_agent_name(coordinator, i, &host));
        state->agents[i].host = copy_name(host);
    }
}

/* A job's first interval tells when its window opened. */
static void open_window(const struct lp_run_state *state, struct lp_live_job *job,
                        const struct lp_job *planned, double start_s)
{
    const struct lp_live_step *step = current_step(state);
    const struct lp_live_series_window window = {fmax(start_s, step->start_s),
                                                 lp_seconds(state->point_ns), step->number,
                                                 LP_MAX(state->agent_count, 1)};
    lp_live_series_open_window(&job->series, window);
    job->agents = lp_alloc_array(window.agents, sizeof *job->agents);
    job->agents_ended = 0;
    for (uint32_t i = 0; i < planned->phase_count; i++)
        mark_phase(job, window.start_s + lp_seconds(planned->phases[i].start_ns),
                   planned->phases[i].name);
}

/* How many requests of one agent's operation are due in a stretch of its window. */
static double count_asked(const struct lp_row_id *id, uint32_t agent, uint64_t from_ns,
                          double length_s)
{
    const struct lp_job *job = id->job;
    double mean_rate = lp_asked_of_agent(job, id->op_index, agent);
    if (!job->phases)
        return mean_rate * length_s;
    const struct lp_schedule schedule = {0, job->phases, job->phase_count, 1};
    double due = lp_schedule_count(&schedule, (double)from_ns + length_s * 1e9) -
                 lp_schedule_count(&schedule, (double)from_ns);
    double share = due / job->phases[job->phase_count - 1].due_by_end;
    return share * mean_rate * lp_seconds(job->duration_ns);
}

static void note_agent(struct lp_agent_figures *agent, const struct lp_row *row, double now_s)
{
    agent->seen_s = (float)now_s;
    agent->errors += row->due - row->ok;
    if (row->latency.count == 0)
        return;
    agent->p99_ns = lp_histogram_percentile(&row->latency, 99);
    agent->is_at_least = row->latency.at_least_ns && agent->p99_ns >= row->latency.at_least_ns;
}

/* An interval stands for the stretch of the window that begins at `from_ns`. After a pause one
 * covers several stretches and the start of the next, and gives its mean rate to those two. */
static struct lp_live_series_interval fit_interval(const struct lp_run_state *state,
                                                   size_t row_index, uint32_t agent_index,
                                                   uint64_t from_ns, const struct lp_row *row)
{
    const struct lp_row_id *id = &state->row_ids[row_index];
    struct lp_agent_figures *agent = &state->row_jobs[row_index]->agents[agent_index];
    struct lp_live_series_interval interval = {.row = row};
    if (!(row->active_s > 0) || isnan(row->per_second))
        return interval;
    const double stretch_s = lp_seconds(LP_MIN(state->interval_ns, id->job->duration_ns - from_ns));
    const bool is_overlong = row->active_s > stretch_s + lp_seconds(state->interval_ns) / 2;
    const double own_s = is_overlong ? stretch_s : row->active_s;
    const double earlier_s = agent->was_overlong ? fmax(stretch_s - own_s, 0) : 0;
    interval.active_s = own_s + earlier_s;
    interval.ended = row->per_second * own_s + agent->per_second * earlier_s;
    const double asked_s = fmin(interval.active_s, stretch_s);
    interval.asked = count_asked(id, agent_index, from_ns, asked_s) / asked_s * interval.active_s;
    agent->was_overlong = is_overlong;
    agent->per_second = (float)row->per_second;
    return interval;
}

void lp_run_state_add_interval(struct lp_run_state *state, const struct lp_interval_event *event,
                               double now_s)
{
    for (size_t i = 0; i < event->row_count; i++) {
        const struct lp_row *row = &event->rows[i];
        const size_t index = event->row_indexes[i];
        const struct lp_row_id *id = &state->row_ids[index];
        struct lp_live_job *job = state->row_jobs[index];
        /* What ends after the window belongs to its last point. */
        uint64_t at_ns = LP_MIN(event->at_ns, id->job->duration_ns - 1);
        uint64_t from_ns = at_ns - at_ns % state->interval_ns;
        if (!job->agents)
            open_window(state, job, id->job,
                        now_s - fmax(lp_seconds(from_ns) +
                                         fmin(row->active_s, lp_seconds(state->interval_ns)),
                                     row->active_s));

        if (row->active_s > 0)
            job->active_s = state->active_s = now_s;
        struct lp_agent_figures *agent = &job->agents[event->agent];
        uint64_t point = at_ns / state->point_ns;
        struct lp_live_series_interval interval =
            fit_interval(state, index, event->agent, from_ns, row);
        interval.point = point;
        interval.is_new_agent = point >= agent->next_point;
        bool is_last = !(row->active_s > 0) || id->job->duration_ns - from_ns <= state->interval_ns;
        job->agents_ended += is_last && !agent->has_ended;
        agent->has_ended |= is_last;
        /* An agent's later point may have overtaken this one, which then lacks the agent. */
        lp_live_series_add(&job->series, &interval);
        agent->next_point = LP_MAX(agent->next_point, point + 1);
        if (state->agent_count > 0)
            note_agent(agent, row, now_s);
    }
}

static void summarize_step(struct lp_run_state *state, struct lp_live_step *live,
                           const struct lp_step *step)
{
    for (size_t i = 0; i < step->row_count; i++) {
        const struct lp_row *row = &step->rows[i];
        if (!isnan(row->per_second) && step->window_s > 0)
            live->per_second = fmax(live->per_second, 0) +
                               row->per_second * lp_row_active_s(step, row) / step->window_s;
        live->errors += row->due - row->ok;
        if (row->latency.count > 0)
            live->p99_ns = fmax(live->p99_ns, (double)lp_histogram_percentile(&row->latency, 99));
        live->is_at_least |= lp_histogram_is_at_least(&row->latency, 99);
    }
    const bool is_judged = step->row_count > 0 && lp_step_is_judged(step);
    const char *broken =
        is_judged && step->broken_count > 0 ? step->broken_limits[0] : state->breach;
    if (broken) {
        live->verdict = "broken";
        set_message(&live->reason, broken);
        state->steps_broken++;
        if (!state->reason)
            set_message(&state->reason, broken);
    } else if (!is_judged) {
        live->verdict = "not_judged";
        set_message(&live->reason, step->partial ? "it was cut short" : step->disturbed);
        state->steps_not_judged++;
    } else {
        live->verdict = "held";
        state->steps_held++;
    }
}

static void release_step(struct lp_run_state *state)
{
    for (size_t i = 0; i < state->job_count; i++)
        free(LP_TAKE(state->jobs[i]->agents));
    for (uint32_t i = 0; i < state->agent_count; i++) {
        free(state->agents[i].name);
        free(state->agents[i].host);
    }
    state->agent_count = 0;
    free(LP_TAKE(state->agents));
    free(LP_TAKE(state->row_ids));
    free(LP_TAKE(state->row_jobs));
    free(LP_TAKE(state->breach));
}

static void close_windows(struct lp_run_state *state, double now_s)
{
    for (size_t i = 0; i < state->job_count; i++) {
        lp_live_series_close_window(&state->jobs[i]->series);
        drop_phases_after(state->jobs[i], now_s);
    }
}

void lp_run_state_end_step(struct lp_run_state *state, const struct lp_step *step, double now_s)
{
    struct lp_live_step *live = current_step(state);
    close_windows(state, now_s);
    live->end_s = now_s;
    summarize_step(state, live, step);
    release_step(state);
    state->activity = LP_ACTIVITY_BETWEEN_STEPS;
    if (state->step_ended)
        state->step_ended(state, live);
}

void lp_run_state_add_timing(struct lp_run_state *state, const char *name, uint64_t duration_ns,
                             bool is_ok, double now_s)
{
    static const char op[] = "timed";
    LP_AUTO(lp_freep) char *valid = copy_name(name);
    struct lp_live_job *job = find_job(state, valid, op);
    if (!job) {
        job = add_job(state, valid, op);
        lp_live_series_open_window(&job->series, (struct lp_live_series_window){.length_s = 1});
    }
    LP_AUTO(lp_row_done) struct lp_row row = {.due = 1, .ok = is_ok, .failed = !is_ok};
    if (is_ok)
        lp_histogram_add(&row.latency, duration_ns, 1);
    else
        lp_row_add_cause(&row, "failed", 1);
    lp_live_series_add(&job->series,
                       &(struct lp_live_series_interval){&row, .point = (uint64_t)now_s});
}

static struct lp_live_probe *probe_for(struct lp_run_state *state, const char *name)
{
    LP_AUTO(lp_freep) char *valid = copy_name(name);
    for (size_t i = 0; i < state->probe_count; i++)
        if (state->probes[i].arm == state->arm && strcmp(state->probes[i].name, valid) == 0)
            return &state->probes[i];
    struct lp_live_probe *probe = LP_APPEND(state->probes, state->probe_count);
    *probe = (struct lp_live_probe){LP_TAKE(valid), state->arm, .first_breach_s = NAN};
    return probe;
}

/* Leaves alone what `place` already says. */
static void describe_breach(char **place, const char *probe, const char *breach)
{
    LP_AUTO(lp_freep) char *text = lp_format("the probe \"%s\" failed: %s", probe, breach);
    if (!*place)
        set_message(place, text);
}

void lp_run_state_add_attempt(struct lp_run_state *state, const char *name, const char *breach,
                              double now_s)
{
    struct lp_live_probe *probe = probe_for(state, name);
    probe->attempts++;
    if (!breach)
        return;
    describe_breach(&state->breach, name, breach);
    if (probe->breaches++ > 0)
        return;
    set_message(&probe->first_breach, breach);
    probe->first_breach_s = now_s;
    if (state->first_breach)
        state->first_breach(state, probe);
}

void lp_run_state_finish(struct lp_run_state *state, const struct lp_result *result,
                         int exit_status, double now_s)
{
    close_windows(state, now_s);
    state->activity = LP_ACTIVITY_FINISHED;
    state->status = result ? lp_status_names[result->status] : "failed";
    set_message(&state->error, result ? result->error : NULL);
    /* A breach may have come after the last step, or in the run that was resumed. */
    for (size_t i = 0; result && i < result->probes.count; i++)
        if (result->probes.items[i].first_breach)
            describe_breach(&state->reason, result->probes.items[i].name,
                            result->probes.items[i].first_breach);
    if (exit_status != LP_EXIT_FAILED)
        free(LP_TAKE(state->reason));
    state->exit_status = exit_status;
    state->end_s = now_s;
    if (result && !state->run_id)
        state->run_id = copy_name(result->run_id);
}

void lp_run_state_done(struct lp_run_state *state)
{
    release_step(state);
    for (size_t i = 0; i < state->job_count; i++) {
        struct lp_live_job *job = state->jobs[i];
        lp_live_series_done(&job->series);
        drop_phases_after(job, -INFINITY);
        free(job->phases);
        free(job->name);
        free(job->op);
        free(job);
    }
    for (size_t i = 0; i < state->kept_steps; i++)
        step_done(&state->steps[i]);
    for (size_t i = 0; i < state->probe_count; i++) {
        free(state->probes[i].name);
        free(state->probes[i].first_breach);
    }
    void *const owned[] = {state->probes,  state->reason, state->jobs,    state->steps,
                           state->run_id,  state->name,   state->command, state->start_time,
                           state->subject, state->error};
    for (size_t i = 0; i < LP_COUNT(owned); i++)
        free(owned[i]);
}

/* The slowest agents */

static bool is_slower(const struct lp_slow_agent *a, const struct lp_slow_agent *b)
{
    return a->silent_s != b->silent_s ? a->silent_s > b->silent_s
                                      : a->figures.p99_ns > b->figures.p99_ns;
}

/* `last_s` is set to when it was last heard from, if it has been. */
static struct lp_slow_agent read_agent(const struct lp_run_state *state, uint32_t index,
                                       double *last_s)
{
    struct lp_slow_agent agent = {.index = index};
    for (size_t i = 0; i < state->job_count; i++) {
        const struct lp_live_job *job = state->jobs[i];
        if (!job->agents || job->agents[index].next_point == 0)
            continue;
        *last_s = fmax(*last_s, job->agents[index].seen_s);
        if (lp_live_job_is_running(job) &&
            (!agent.job || job->agents[index].p99_ns > agent.figures.p99_ns)) {
            agent.job = job;
            agent.figures = job->agents[index];
        }
    }
    return agent;
}

size_t lp_run_state_slowest(const struct lp_run_state *state, struct lp_slow_agent *out,
                            size_t most, uint32_t *reporting)
{
    /* Silence is measured against the others, since all are silent in a warm-up. */
    double opened_s = INFINITY;
    double latest_s = 0;
    for (size_t i = 0; i < state->job_count; i++)
        if (state->jobs[i]->agents)
            opened_s = fmin(opened_s, state->jobs[i]->series.window.start_s);
    for (uint32_t i = 0; i < state->agent_count; i++)
        read_agent(state, i, &latest_s);

    size_t count = 0;
    *reporting = 0;
    for (uint32_t i = 0; isfinite(opened_s) && i < state->agent_count; i++) {
        double last_s = opened_s;
        struct lp_slow_agent agent = read_agent(state, i, &last_s);
        if (latest_s - last_s > silence_s(state))
            agent.silent_s = latest_s - last_s;
        else if (agent.job)
            ++*reporting;
        else
            continue;
        size_t place = count < most ? count++ : most;
        for (; place > 0 && is_slower(&agent, &out[place - 1]); place--)
            if (place < most)
                out[place] = out[place - 1];
        if (place < most)
            out[place] = agent;
    }
    return count;
}
