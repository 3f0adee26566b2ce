#include "load/view/view.h"

#include "load/load.h"
#include "load/view/agents.h"
#include "load/view/charts.h"
#include "load/view/checks.h"
#include "load/view/csv_records.h"
#include "load/view/findings.h"
#include "load/view/tables.h"
#include "load/view/target.h"
#include "load/view/timeline.h"
#include "report/report.h"
#include "text/yaml.h"

#define JOBS_IN_TITLE 5
/* So many jobs get charts of their own, or fewer if their settings would come to more than this. */
#define JOBS_CHARTED 12
#define SETTINGS_CHARTED 5000

/* The plan's name, or else its jobs'. */
static void set_title(struct lp_view *view, const struct lp_summary *summary)
{
    LP_AUTO(lp_phrase_done) struct lp_phrase title = {0};
    FILE *out = lp_phrase_open(&title);
    if (summary->load->name)
        fputs(summary->load->name, out);
    else if (summary->job_count == 0)
        fputs("Load test", out);
    else if (summary->job_count > JOBS_IN_TITLE)
        fprintf(out, "%s jobs", lp_words_count(summary->job_count).text);
    else
        for (size_t i = 0; i < summary->job_count; i++)
            fprintf(out, "%s%s", lp_words_joint(i, summary->job_count), summary->jobs[i].name);
    view->title = lp_words("%s", lp_phrase_text(&title));
}

/* Of the first `jobs` by rank. */
static void for_each_op(struct lp_view *view, const struct lp_summary *summary, size_t jobs,
                        void (*add)(struct lp_view *, const struct lp_subject *))
{
    for (size_t i = 0; i < summary->job_count; i++) {
        const struct lp_summary_job *job = &summary->jobs[i];
        for (size_t op = 0; job->rank < jobs && op < job->op_count; op++) {
            LP_AUTO(lp_subject_done) struct lp_subject subject = {0};
            lp_subject_init(&subject, summary, job, &job->ops[op]);
            add(view, &subject);
        }
    }
}

static void add_charts(struct lp_view *view, const struct lp_summary *summary)
{
    if (view->omits.charts || summary->job_count == 0)
        return;
    const size_t jobs = LP_MIN(JOBS_CHARTED, 1 + SETTINGS_CHARTED / summary->setting_count);
    lp_load_add_timeline(view, summary);
    for_each_op(view, summary, jobs, lp_load_add_charts);
    if (jobs < summary->job_count)
        lp_view_add_finding(view, LP_TONE_PLAIN,
                            "Only the %zu worst of the jobs %s charts of %s own.", jobs,
                            jobs == 1 ? "has" : "have", jobs == 1 ? "its" : "their");
}

/* Where nothing held, the jobs at fault come first. */
static void add_answers(struct lp_view *view, const struct lp_summary *summary)
{
    const bool any_held = lp_load_any_held(summary->load);
    for (int pass = 0; pass < 2; pass++) {
        for (size_t i = 0; i < summary->job_count; i++) {
            const struct lp_summary_job *job = &summary->jobs[i];
            const bool leads = !any_held && lp_blame_falls_on(summary, job->focus, job->name);
            if (leads == (pass == 0) && job->rank < LP_SUMMARY_JOBS_NAMED)
                lp_load_add_answer(view, summary, job);
        }
    }
    lp_load_add_unnamed_jobs(view, summary);
}

static void add_plan(struct lp_view *view, const struct lp_node *plan)
{
    LP_AUTO(lp_phrase_done) struct lp_phrase yaml = {0};
    lp_yaml_write(lp_phrase_open(&yaml), plan);
    lp_view_add_listing(view, "Plan", lp_phrase_text(&yaml));
}

void lp_load_view(const struct lp_result *result, struct lp_view *view)
{
    LP_AUTO(lp_summary_done) struct lp_summary summary = {0};
    lp_summary_init(&summary, lp_load_of(result));
    summary.warnings = &result->warnings;
    set_title(view, &summary);
    lp_load_set_target(view, &summary);
    lp_load_add_losses(view, result);
    lp_load_add_lead(view, &summary);
    add_answers(view, &summary);
    lp_load_add_caveats(view, &summary);
    add_charts(view, &summary);
    lp_load_add_tables(view, &summary);
    for_each_op(view, &summary, LP_SUMMARY_JOBS_NAMED, lp_load_add_tail);
    lp_load_add_starts(view, lp_load_of(result));
    lp_inputs_add_table(view, &lp_load_of(result)->inputs);
    if (lp_load_of(result)->plan)
        add_plan(view, lp_load_of(result)->plan);
    if (result->status == LP_STATUS_COMPLETE)
        lp_load_add_checks(view, &summary);
    if (!view->omits.records)
        lp_load_fill_records(&view->records, result);
}
