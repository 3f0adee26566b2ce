#include "report/load/load_view.h"

#include "report/load/answer.h"
#include "report/load/caveats.h"
#include "report/load/records.h"
#include "report/load/tables.h"
#include "syntax/yaml.h"

/* The plan's name, or else its jobs'. */
static void set_title(struct lp_view *view, const struct lp_summary *summary)
{
    LP_AUTO(lp_phrase_done) struct lp_phrase title = {0};
    FILE *out = lp_phrase_open(&title);
    if (summary->load->name)
        fputs(summary->load->name, out);
    else if (summary->job_count == 0)
        fputs("Load test", out);
    else
        for (size_t i = 0; i < summary->job_count; i++)
            fprintf(out, "%s%s", lp_words_joint(i, summary->job_count), summary->jobs[i].name);
    view->title = lp_words("%s", lp_phrase_text(&title));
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
    lp_summary_init(&summary, &result->load);
    set_title(view, &summary);
    for (size_t i = 0; i < summary.job_count; i++)
        lp_load_add_answer(view, &summary, &summary.jobs[i]);
    lp_load_add_caveats(view, &summary);
    lp_load_add_tables(view, &summary);
    if (result->load.plan)
        add_plan(view, result->load.plan);
    lp_load_fill_records(&view->records, result);
}
