#include "load/view/checks.h"

#include <inttypes.h>
#include <string.h>

struct checking {
    struct lp_view *view;
    const struct lp_summary_setting *setting;
    const char *job, *op;
    const struct lp_row *sum;
    char *group;
};

static void say_p99(FILE *out, const char *name, const struct lp_histogram *histogram)
{
    if (histogram->count > 0)
        fprintf(out, "; %sp99 %s", name,
                lp_figure_words(lp_summary_percentile(histogram, 99)).text);
}

static void say_figures(FILE *out, const struct checking *checking, const struct lp_row *row)
{
    fprintf(out, "%" PRIu64 " of %" PRIu64 " ok", row->ok, row->due);
    say_p99(out, "", &row->latency);
    say_p99(out, "first byte ", &row->first_byte);
    say_p99(out, "connect ", &row->connect);
    say_p99(out, "TLS ", &row->tls);
    LP_AUTO(lp_freep) char *statuses = lp_summary_list_statuses(row, ", ");
    if (*statuses)
        fprintf(out, "; statuses %s", statuses);
    for (size_t i = 0; i < checking->sum->first_failure_count; i++) {
        const struct lp_failure_sample *sample = &checking->sum->first_failures[i];
        if (row != checking->sum && (!sample->request || strcmp(sample->request, row->name) != 0))
            continue;
        LP_AUTO(lp_freep) char *reply = lp_summary_describe_failure(sample);
        fprintf(out, "; first %s: %s", sample->cause, reply);
    }
}

static void add_check(const struct checking *checking, enum lp_limit_scope scope, const char *kind,
                      const struct lp_row *row)
{
    const char *broke =
        lp_blame_of_part(checking->setting, checking->job, checking->op, scope, row->name);
    LP_AUTO(lp_phrase_done) struct lp_phrase detail = {0};
    FILE *out = lp_phrase_open(&detail);
    if (broke)
        fprintf(out, "%s. ", broke);
    say_figures(out, checking, row);

    /* The job's own check stands for a part that is all of it. */
    const bool is_all = row->due == checking->sum->due && row->ok == checking->sum->ok &&
                        lp_blame_first_step(checking->setting, checking->job) &&
                        checking->setting->verdict == LP_VERDICT_BROKEN;
    enum lp_check_outcome outcome = broke ? LP_CHECK_FAILED : LP_CHECK_PASSED;
    if (checking->setting->verdict == LP_VERDICT_UNJUDGED)
        outcome = LP_CHECK_UNDECIDED;
    else if (!broke && (row->due == 0 || (is_all && scope != LP_LIMIT_OP)))
        outcome = LP_CHECK_SKIPPED;
    const bool named = scope == LP_LIMIT_REQUEST || scope == LP_LIMIT_PHASE;
    LP_AUTO(lp_freep) char *name = named ? lp_format("%s %s", kind, row->name) : lp_strdup(kind);
    lp_view_add_check(checking->view, outcome, checking->group, name, "%s",
                      lp_phrase_text(&detail));
}

static void add_checks_of(const struct checking *checking)
{
    const struct lp_row *sum = checking->sum;
    if (sum->status_count + sum->request_count + sum->phase_count == 0)
        return;
    add_check(checking, LP_LIMIT_OP, "limits", sum);
    for (size_t i = 0; sum->request_count > 1 && i < sum->request_count; i++)
        add_check(checking, LP_LIMIT_REQUEST, "request", &sum->requests[i]);
    for (size_t i = 0; i < sum->phase_count; i++)
        add_check(checking, LP_LIMIT_PHASE, "phase", &sum->phases[i]);
    const struct lp_row sessions = lp_row_of_sessions(sum);
    if (sessions.due > 0)
        add_check(checking, LP_LIMIT_SESSION, "sessions", &sessions);
}

/* The last that held; or else the first that broke. */
static size_t deciding_setting(const struct lp_summary *summary)
{
    size_t deciding = 0;
    for (size_t i = 0; i < summary->setting_count; i++)
        if (summary->settings[i].verdict == LP_VERDICT_HELD ||
            summary->settings[deciding].verdict == LP_VERDICT_UNJUDGED)
            deciding = i;
    return deciding;
}

void lp_load_add_checks(struct lp_view *view, const struct lp_summary *summary)
{
    const size_t setting = deciding_setting(summary);
    for (size_t i = 0; i < summary->job_count; i++) {
        const struct lp_summary_job *job = &summary->jobs[i];
        for (const struct lp_track *op = job->ops; op < job->ops + job->op_count; op++) {
            LP_AUTO(lp_freep)
            char *group =
                job->op_count > 1 ? lp_format("%s.%s", job->name, op->op) : lp_strdup(job->name);
            add_checks_of(&(struct checking){view, &summary->settings[setting], job->name, op->op,
                                             &op->at[setting].sum, group});
        }
    }
}
