#include "report/report.h"

#include <stdlib.h>
#include <string.h>

#include "report/renderer.h"
#include "report/result_view.h"

static const struct lp_renderer *const renderers[] = {
    &lp_renderer_text,     &lp_renderer_csv,   &lp_renderer_html,
    &lp_renderer_markdown, &lp_renderer_junit,
};

const struct lp_renderer *lp_renderer_find(const char *name)
{
    for (size_t i = 0; i < LP_COUNT(renderers); i++)
        if (strcmp(renderers[i]->name, name) == 0)
            return renderers[i];
    return NULL;
}

const char *lp_renderer_name_for(const char *ending)
{
    for (size_t i = 0; i < LP_COUNT(renderers); i++)
        if (strcasecmp(renderers[i]->name, ending) == 0 ||
            (renderers[i]->ending && strcasecmp(renderers[i]->ending, ending) == 0))
            return renderers[i]->name;
    return NULL;
}

void lp_report_write(FILE *out, const struct lp_renderer *renderer, const struct lp_result *results,
                     size_t count, const struct lp_report_options *options)
{
    struct lp_view *views = lp_alloc_array(count, sizeof *views);
    for (size_t i = 0; i < count; i++) {
        views[i].omits = renderer->omits;
        lp_result_view(&results[i], &views[i]);
        if (count > 1)
            views[i].label =
                options->names ? lp_words("%s", options->names[i]) : lp_words("result %zu", i + 1);
        if (options->omit_warnings)
            lp_lines_done(&views[i].warnings);
    }
    renderer->write(out, views, count, options->percentiles);
    for (size_t i = 0; i < count; i++)
        lp_view_done(&views[i]);
    free(views);
}
