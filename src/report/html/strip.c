#include "report/html/strip.h"

#include "report/html/markup.h"

/* A label this near an end, in percent, is set flush with its tick so as to stay inside. */
#define EDGE 4

void lp_strip_init(struct lp_pixel_scale *scale, const struct lp_axis *axis, double low,
                   double high)
{
    lp_pixel_scale_init_exact(scale, axis->quantity, low, high);
    scale->to_px = 100;
}

void lp_strip_open(FILE *out, const struct lp_pixel_scale *scale, const char *class,
                   enum lp_tone tone, double from, double to)
{
    double left = lp_pixel_scale_place(scale, from);
    fprintf(out, "<div class=\"%s %s\" style=\"left:%.2f%%", class, lp_html_tone(tone), left);
    if (to > from)
        fprintf(out, ";width:%.2f%%", lp_pixel_scale_place(scale, to) - left);
    fputc('"', out);
}

void lp_strip_ruler(FILE *out, const struct lp_pixel_scale *scale)
{
    fputs("<div class=\"ruler\">", out);
    for (size_t i = 0; i < scale->ticks.count; i++) {
        double at = lp_pixel_scale_place(scale, scale->ticks.items[i].at);
        const char *class = at < EDGE ? "first" : at > 100 - EDGE ? "last" : "";
        fprintf(out, "<span class=\"%s\" style=\"left:%.2f%%\"", class, at);
        lp_html_wrap(out, ">", scale->ticks.items[i].text, "</span>");
    }
    fputs("</div>\n", out);
}

void lp_strip_key(FILE *out, const char *classes, const char *meaning)
{
    if (!meaning)
        return;
    fprintf(out, "<li><span class=\"key %s\"></span>", classes);
    lp_html_wrap(out, "", meaning, "</li>\n");
}

bool lp_strip_has_tone(const struct lp_chart *chart, enum lp_tone tone)
{
    for (size_t i = 0; i < chart->bar_count; i++)
        if (chart->bars[i].tone == tone)
            return true;
    return false;
}
