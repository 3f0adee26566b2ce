/* A tree of boxes, each under its parent and as wide as its share. */
#include <math.h>

#include "report/html/charts.h"
#include "report/html/markup.h"
#include "report/html/strip.h"

static void write_level(FILE *out, const struct lp_chart *chart, const struct lp_pixel_scale *scale,
                        uint32_t depth)
{
    fputs("<div class=\"track\">", out);
    for (const struct lp_bar *bar = chart->bars; bar < chart->bars + chart->bar_count; bar++) {
        if (bar->depth != depth || !(bar->to > bar->from))
            continue;
        lp_strip_open(out, scale, "box name", bar->tone, bar->from, bar->to);
        lp_html_wrap(out, " title=\"", bar->hover ? bar->hover : bar->name, "\"");
        lp_html_wrap(out, ">", bar->name, "</div>\n");
    }
    fputs("</div>\n", out);
}

void lp_html_tree(FILE *out, const struct lp_chart *chart)
{
    double low = NAN, high = NAN;
    uint32_t deepest = 0;
    for (size_t i = 0; i < chart->bar_count; i++) {
        low = fmin(low, chart->bars[i].from);
        high = fmax(high, chart->bars[i].to);
        deepest = LP_MAX(deepest, chart->bars[i].depth);
    }
    LP_AUTO(lp_pixel_scale_done) struct lp_pixel_scale scale = {0};
    lp_strip_init(&scale, &chart->x, low, high);
    for (uint32_t depth = 0; depth <= deepest; depth++)
        write_level(out, chart, &scale, depth);
    if (chart->x.title)
        lp_strip_ruler(out, &scale);

    fputs("<ul class=\"legend\">\n", out);
    lp_html_wrap(out, "<li>", chart->x.title, "</li>\n");
    lp_strip_key(out, "box bad", lp_strip_has_tone(chart, LP_TONE_BAD) ? chart->bad_means : NULL);
    lp_strip_key(out, "box doubt",
                 lp_strip_has_tone(chart, LP_TONE_DOUBT) ? chart->doubt_means : NULL);
    fputs("</ul>\n", out);
}
