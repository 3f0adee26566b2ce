#include "web/prometheus.h"

#include <math.h>

#include "base/clock.h"

struct writer {
    struct lp_buffer *out;
    const char *name;              /* Of the family that is being written, */
    const char *suffix;            /* and what its current sample adds to that. */
    const struct lp_live_job *job; /* Whose labels each sample has; may be NULL. */
};

static struct writer begin_family(struct lp_buffer *out, const char *name, const char *type,
                                  const char *help)
{
    LP_AUTO(lp_freep)
    char *head =
        lp_format("# HELP longpole_%s %s\n# TYPE longpole_%s %s\n", name, help, name, type);
    lp_buffer_add_text(out, head);
    return (struct writer){out, name, .suffix = ""};
}

static void add_label(struct lp_buffer *out, size_t *count, const char *name, const char *value)
{
    if (!value || !*value)
        return;
    lp_buffer_add_byte(out, (*count)++ ? ',' : '{');
    lp_buffer_add_text(out, name);
    lp_buffer_add_text(out, "=\"");
    for (const char *at = value; *at; at++) {
        if (*at == '\\' || *at == '"' || *at == '\n')
            lp_buffer_add_byte(out, '\\');
        lp_buffer_add_byte(out, (char)(*at == '\n' ? 'n' : *at));
    }
    lp_buffer_add_byte(out, '"');
}

/* `labels` are names and values in turn, and end with NULL. A figure that is NAN is left out. */
static void add_sample(const struct writer *writer, const char *const *labels, double value)
{
    if (isnan(value))
        return;
    struct lp_buffer *out = writer->out;
    lp_buffer_add_text(out, "longpole_");
    lp_buffer_add_text(out, writer->name);
    lp_buffer_add_text(out, writer->suffix);
    size_t count = 0;
    if (writer->job) {
        /* Prometheus keeps the label "job" for what it scrapes. */
        add_label(out, &count, "job_name", writer->job->name);
        add_label(out, &count, "op", writer->job->op);
        add_label(out, &count, "arm", (const char[]){writer->job->arm, '\0'});
    }
    for (; labels[0]; labels += 2)
        add_label(out, &count, labels[0], labels[1]);
    lp_buffer_add_text(out, count ? "} " : " ");
    enum {
        ROOM = 32
    };
    if (value >= 0 && value < 0x1p63 && value == floor(value))
        lp_buffer_add_decimal(out, (unsigned long long)value);
    else
        out->size += (size_t)snprintf(lp_buffer_room(out, ROOM), ROOM, "%.12g", value);
    lp_buffer_add_byte(out, '\n');
}

#define LABELS(...) ((const char *const[]){__VA_ARGS__, NULL})
#define NO_LABELS ((const char *const[]){NULL})

static void add_gauge(struct lp_buffer *out, const char *name, const char *help, double value)
{
    if (isnan(value))
        return;
    const struct writer writer = begin_family(out, name, "gauge", help);
    add_sample(&writer, NO_LABELS, value);
}

/* Each job's families */

static void write_outcomes(struct writer *writer, const struct lp_live_series_totals *totals)
{
    add_sample(writer, LABELS("outcome", "ok"), (double)totals->ok);
    add_sample(writer, LABELS("outcome", "failed"), (double)totals->failed);
    add_sample(writer, LABELS("outcome", "timed_out"), (double)totals->timed_out);
    add_sample(writer, LABELS("outcome", "unsent"), (double)totals->unsent);
}

static void write_counts(struct writer *writer, const char *label, const struct lp_counts *counts)
{
    for (size_t i = 0; i < counts->count; i++)
        add_sample(writer, LABELS(label, counts->items[i].name), (double)counts->items[i].count);
}

static void write_causes(struct writer *writer, const struct lp_live_series_totals *totals)
{
    write_counts(writer, "cause", &totals->causes);
}

static void write_statuses(struct writer *writer, const struct lp_live_series_totals *totals)
{
    write_counts(writer, "status", &totals->statuses);
}

static void write_bytes(struct writer *writer, const struct lp_live_series_totals *totals)
{
    add_sample(writer, NO_LABELS, (double)totals->bytes);
}

static void write_latency(struct writer *writer, const struct lp_live_series_totals *totals)
{
    uint64_t count = 0;
    writer->suffix = "_bucket";
    for (size_t i = 0; i < LP_BUCKET_COUNT; i++) {
        char bound[16] = "+Inf";
        if (i + 1 < LP_BUCKET_COUNT)
            snprintf(bound, sizeof bound, "%g", lp_seconds(lp_bucket_bound_ns(i)));
        count += totals->buckets[i];
        add_sample(writer, LABELS("le", bound), (double)count);
    }
    writer->suffix = "_sum";
    add_sample(writer, NO_LABELS, totals->latency_sum_ns / 1e9);
    writer->suffix = "_count";
    add_sample(writer, NO_LABELS, (double)count);
}

static void write_asked(struct writer *writer, const struct lp_live_series_totals *totals)
{
    (void)totals;
    add_sample(writer, NO_LABELS, lp_live_job_asked(writer->job));
}

static const struct {
    const char *name, *type, *help;
    void (*write)(struct writer *writer, const struct lp_live_series_totals *totals);
} job_families[] = {
    {"requests_total", "counter", "Requests that were due inside a window and have ended.",
     write_outcomes},
    {"failures_total", "counter", "The failed requests, by cause.", write_causes},
    {"replies_total", "counter", "Replies, by status.", write_statuses},
    {"moved_bytes_total", "counter", "Bytes of the successes that ended inside a window.",
     write_bytes},
    {"latency_seconds", "histogram",
     "Time from when a request was due to its end. One that timed out or was never sent counts "
     "for as long as it waited.",
     write_latency},
    {"asked_per_second", "gauge", "The rate that the plan asks for now.", write_asked},
};

/* The run's families */

static void write_run(struct lp_buffer *out, const struct lp_run_state *state, double now_s)
{
    bool is_finished = state->activity == LP_ACTIVITY_FINISHED;
    struct writer writer = begin_family(out, "run_info", "gauge", "Names the run; always 1.");
    add_sample(&writer, LABELS("run_id", state->run_id, "name", state->name, "version", LP_VERSION),
               1);
    writer = begin_family(out, "run_state", "gauge", "1 for what the run is doing, else 0.");
    for (size_t i = 0; i < LP_ACTIVITY_COUNT; i++)
        add_sample(&writer, LABELS("state", lp_activity_names[i]), state->activity == i);
    add_gauge(out, "run_elapsed_seconds", "Time since the command began.",
              is_finished ? state->end_s : now_s);
    add_gauge(out, "progress_ratio", "How much is done of what is being prepared.",
              state->activity == LP_ACTIVITY_PREPARING ? state->fraction : NAN);
    add_gauge(out, "exit_status", "The command's exit status, once it has finished.",
              is_finished ? (double)state->exit_status : NAN);
    add_gauge(out, "step", "The number of the latest step, from 1.",
              state->kept_steps ? (double)state->steps[state->kept_steps - 1].number : NAN);
    writer = begin_family(out, "steps_total", "counter", "Steps that have ended, by verdict.");
    add_sample(&writer, LABELS("verdict", "held"), (double)state->steps_held);
    add_sample(&writer, LABELS("verdict", "broken"), (double)state->steps_broken);
    add_sample(&writer, LABELS("verdict", "not_judged"), (double)state->steps_not_judged);
    if (state->agent_count == 0)
        return;
    uint32_t reporting = 0;
    lp_run_state_slowest(state, NULL, 0, &reporting);
    add_gauge(out, "agents", "The agents of the current step.", state->agent_count);
    add_gauge(out, "agents_reporting", "Those that are sending their figures.", reporting);
}

static void write_probes(struct lp_buffer *out, const struct lp_run_state *state)
{
    if (state->probe_count == 0)
        return;
    const struct writer writer =
        begin_family(out, "probe_attempts_total", "counter", "A probe's attempts, by outcome.");
    for (size_t i = 0; i < state->probe_count; i++) {
        const struct lp_live_probe *probe = &state->probes[i];
        const char arm[] = {probe->arm, '\0'};
        add_sample(&writer, LABELS("probe", probe->name, "arm", arm, "outcome", "ok"),
                   (double)(probe->attempts - probe->breaches));
        add_sample(&writer, LABELS("probe", probe->name, "arm", arm, "outcome", "breach"),
                   (double)probe->breaches);
    }
}

void lp_prometheus_write(struct lp_buffer *out, const struct lp_run_state *state, double now_s)
{
    write_run(out, state, now_s);
    write_probes(out, state);
    for (size_t i = 0; i < LP_COUNT(job_families); i++) {
        struct writer writer =
            begin_family(out, job_families[i].name, job_families[i].type, job_families[i].help);
        for (size_t j = 0; j < state->job_count; j++) {
            writer.job = state->jobs[j];
            job_families[i].write(&writer, &writer.job->series.totals);
        }
    }
}
