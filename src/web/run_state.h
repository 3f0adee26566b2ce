/* What can be told of a command while it measures: what it is doing, its steps, a series for each
 * job and operation, and the latest from each agent. It has no clock and no lock: `now_s` counts
 * from the start of the command. It keeps copies of all text, made valid UTF-8. */
#pragma once

#include "base/progress.h"
#include "engine/interval_stream.h"
#include "fleet/coordinator/coordinator.h"
#include "web/series.h"

/* Only the latest are kept. */
#define LP_LIVE_STEPS_MAX 100

struct lp_phase_mark {
    double start_s;
    char *name;
};

/* One agent's part of a job in the current step. */
struct lp_agent_figures {
    uint64_t next_point; /* One more than the latest that it added to; 0 before any. */
    uint64_t p99_ns;     /* Of its latest interval that had samples. */
    uint64_t errors;
    float per_second, seen_s;
    bool is_at_least;
    bool was_overlong; /* Its latest interval covered several, as after a pause. */
    bool has_ended;
};

struct lp_live_job {
    char *name, *op;
    char arm; /* 'A' or 'B' in a comparison of plans, or else 0. */
    struct lp_live_series series;
    struct lp_limits limits; /* Of its latest step, without the parts. */
    struct lp_phase_mark *phases;
    size_t phase_count;
    struct lp_agent_figures *agents; /* From its first interval of a step to the step's end. */
    double active_s;                 /* When it last had an interval in which it ran. */
    uint32_t agents_ended;           /* Those on which it has ended in this step. */
    struct lp_run_state *state;
};

/* False between steps, and soon after it has ended while other jobs go on. */
bool lp_live_job_is_running(const struct lp_live_job *job);

/* The rate that the plan asks of it now; NAN if it has none, or has ended. */
double lp_live_job_asked(const struct lp_live_job *job);

struct lp_live_probe {
    char *name;
    char arm;
    uint64_t attempts, breaches;
    char *first_breach;    /* Its cause; NULL if there has been none. */
    double first_breach_s; /* When that was seen, or NAN. */
};

struct lp_live_step {
    size_t number;
    char *label;
    double start_s, end_s; /* The end is NAN while it runs. */
    const char *verdict;   /* "running", "held", "broken" or "not_judged". */
    char *reason;          /* The first limit or probe that broke, or what disturbed it; or NULL. */
    /* Once it has ended: over all jobs, and the highest p99 of any. NAN where there is none. */
    double per_second, p99_ns;
    bool is_at_least;
    uint64_t errors;
};

struct lp_live_agent {
    char *name, *host; /* Each may be NULL. */
};

enum lp_activity {
    LP_ACTIVITY_STARTING,
    LP_ACTIVITY_PREPARING,
    LP_ACTIVITY_WARMING_UP,
    LP_ACTIVITY_MEASURING,
    LP_ACTIVITY_DRAINING,
    LP_ACTIVITY_BETWEEN_STEPS,
    LP_ACTIVITY_FINISHED,
    LP_ACTIVITY_COUNT,
};
extern const char *const lp_activity_names[LP_ACTIVITY_COUNT];

/* A zeroed struct is a command that is starting. */
struct lp_run_state {
    char *run_id, *name, *command, *start_time; /* Each may be NULL. */
    enum lp_activity activity;
    char *subject; /* What is being prepared, and how much of it is done. */
    double fraction;
    double left_s;     /* Of the warm-up or the window. */
    size_t step_count; /* 0 if it is not known. */
    char arm;
    bool is_stopping; /* A viewer has asked for that. */

    struct lp_live_step *steps;
    size_t kept_steps;
    uint64_t steps_held, steps_broken, steps_not_judged;
    struct lp_live_job **jobs;
    size_t job_count;
    struct lp_live_agent *agents; /* Of the current step, if it has a fleet. */
    uint32_t agent_count;
    struct lp_live_probe *probes;
    size_t probe_count;

    /* Once it has finished. */
    const char *status; /* The result's, or "failed" if there is none. */
    char *error;
    char *reason; /* The first limit or probe that broke, if the exit status says that one did. */
    int exit_status;
    double end_s;

    /* The caller's; each may be NULL. */
    void (*point_closed)(struct lp_run_state *state, const struct lp_live_job *job,
                         const struct lp_live_point *point);
    void (*step_ended)(struct lp_run_state *state, const struct lp_live_step *step);
    void (*first_breach)(struct lp_run_state *state, const struct lp_live_probe *probe);

    /* The rest is private, and of the current step. */
    struct lp_row_id *row_ids;
    struct lp_live_job **row_jobs;
    uint64_t interval_ns, point_ns;
    double active_s; /* The latest of any job. */
    char *breach;    /* The first of any probe. */
};

void lp_run_state_done(struct lp_run_state *state);
void lp_run_state_show(struct lp_run_state *state, const struct lp_progress_event *event);

/* Borrows the plan until the step ends. The coordinator names a fleet's agents; it may be NULL. */
void lp_run_state_begin_step(struct lp_run_state *state, const struct lp_plan *plan,
                             uint64_t interval_ns, const struct lp_coordinator *coordinator,
                             double now_s);
void lp_run_state_add_interval(struct lp_run_state *state, const struct lp_interval_event *event,
                               double now_s);
/* The step has been judged, unless it has no rows. */
void lp_run_state_end_step(struct lp_run_state *state, const struct lp_step *step, double now_s);
/* For what times one command or call at a time. A failure has no latency. */
void lp_run_state_add_timing(struct lp_run_state *state, const char *name, uint64_t duration_ns,
                             bool is_ok, double now_s);
/* One attempt of a probe. `breach` is its cause, or NULL if it succeeded. */
void lp_run_state_add_attempt(struct lp_run_state *state, const char *name, const char *breach,
                              double now_s);
/* `result` may be NULL. */
void lp_run_state_finish(struct lp_run_state *state, const struct lp_result *result,
                         int exit_status, double now_s);

/* An agent, by the job in which it is slowest. */
struct lp_slow_agent {
    uint32_t index;
    const struct lp_live_job *job; /* NULL if it has sent nothing of those that are running. */
    struct lp_agent_figures figures;
    double silent_s; /* For how long, if it has missed several intervals that others sent; or 0. */
};

/* Fills `out` with at most `most` of the current step's agents: the silent first, and then by
 * falling p99. Gives their number, and sets how many of the whole fleet are being heard from. */
size_t lp_run_state_slowest(const struct lp_run_state *state, struct lp_slow_agent *out,
                            size_t most, uint32_t *reporting);
