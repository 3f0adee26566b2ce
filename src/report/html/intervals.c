/* Estimates with their intervals, a row for each, against the bands that judge them. */
#include <math.h>

#include "report/html/charts.h"
#include "report/html/markup.h"
#include "report/html/strip.h"

/* One wild row may stretch the axis to this many times the farthest band, and is then cut off. */
#define REACH 4

static void fit(struct lp_pixel_scale *scale, const struct lp_chart *chart)
{
    double low = 0, high = 0, band = NAN;
    for (const struct lp_bar *bar = chart->bars; bar < chart->bars + chart->bar_count; bar++) {
        const double values[] = {bar->from, bar->middle, bar->to, bar->doubt_from, bar->bad_from};
        for (size_t i = 0; i < LP_COUNT(values); i++) {
            low = isfinite(values[i]) ? fmin(low, values[i]) : low;
            high = isfinite(values[i]) ? fmax(high, values[i]) : high;
        }
        band = fmax(band, fmax(bar->doubt_from, bar->bad_from));
    }
    if (band > 0) {
        low = fmax(low, -REACH * band);
        high = fmin(high, REACH * band);
    }
    double margin = 0.1 * (high - low);
    lp_strip_init(scale, &chart->x, low - margin, high + margin);
}

static void write_piece(FILE *out, const struct lp_pixel_scale *scale, const char *class,
                        enum lp_tone tone, double from, double to)
{
    if (isnan(from))
        return;
    lp_strip_open(out, scale, class, tone, from, to);
    fputs("></div>", out);
}

static void write_row(FILE *out, const struct lp_pixel_scale *scale, const struct lp_bar *bar)
{
    lp_html_wrap(out, "<div class=\"label\">", bar->name, "</div>");
    fputs("<div class=\"track\"", out);
    lp_html_wrap(out, " title=\"", bar->hover, "\"");
    fputc('>', out);
    write_piece(out, scale, "zone", LP_TONE_DOUBT, bar->doubt_from, INFINITY);
    write_piece(out, scale, "zone", LP_TONE_BAD, bar->bad_from, INFINITY);
    write_piece(out, scale, "zero", LP_TONE_PLAIN, 0, 0);
    if (bar->to > bar->from)
        write_piece(out, scale, "whisker", bar->tone, bar->from, bar->to);
    write_piece(out, scale, "estimate", bar->tone, bar->middle, bar->middle);
    fputs("</div>\n", out);
}

void lp_html_intervals(FILE *out, const struct lp_chart *chart)
{
    LP_AUTO(lp_pixel_scale_done) struct lp_pixel_scale scale = {0};
    fit(&scale, chart);
    bool is_cut = false;
    fputs("<div class=\"rows\">\n", out);
    for (size_t i = 0; i < chart->bar_count; i++) {
        write_row(out, &scale, &chart->bars[i]);
        is_cut |= fmax(chart->bars[i].to, chart->bars[i].middle) > scale.high ||
                  fmin(chart->bars[i].from, chart->bars[i].middle) < scale.low;
    }
    lp_strip_ruler(out, &scale);
    fputs("</div>\n<ul class=\"legend\">\n", out);
    lp_html_wrap(out, "<li>", chart->x.title, "</li>\n");
    lp_strip_key(out, "zone doubt", chart->doubt_means ? chart->doubt_means : "warns");
    lp_strip_key(out, "zone bad", chart->bad_means ? chart->bad_means : "fails");
    if (is_cut)
        fputs("<li>What touches an end of the axis goes beyond it.</li>\n", out);
    fputs("</ul>\n", out);
}
