/* A grid of cells in one hue, darker for more, so that it reads without colour vision. */
#include <math.h>

#include "report/html/charts.h"
#include "report/html/frame.h"
#include "report/html/markup.h"

/* Values that span more than this factor are shaded by their logarithm. */
#define LOG_SPAN 20

struct shading {
    double low, high;
    bool log;
};

static struct shading shading_of(const struct lp_series *cells)
{
    struct shading shading = {NAN, NAN, false};
    for (size_t i = 0; i < cells->point_count; i++) {
        shading.low = fmin(shading.low, cells->points[i].shade.value);
        shading.high = fmax(shading.high, cells->points[i].shade.value);
    }
    shading.log = shading.low > 0 && shading.high > LOG_SPAN * shading.low;
    /* From zero, so that values a hair apart do not take the two ends of the range. */
    if (!shading.log)
        shading.low = 0;
    return shading;
}

/* From 0 to 1. */
static double depth_of(struct shading shading, double value)
{
    if (shading.log)
        return log(value / shading.low) / log(shading.high / shading.low);
    return shading.high > 0 ? value / shading.high : 0;
}

static void write_colour(FILE *out, double depth)
{
    fprintf(out, "hsl(208,70%%,%.0f%%)", 93 - 70 * depth);
}

static void write_cell(FILE *out, const struct lp_frame *frame, struct shading shading,
                       const struct lp_point *cell)
{
    double x = lp_pixel_scale_place(&frame->x, cell->x - 0.5);
    double y = lp_pixel_scale_place(&frame->y, cell->y + 0.5);
    double width = lp_pixel_scale_place(&frame->x, cell->x + 0.5) - x;
    double height = lp_pixel_scale_place(&frame->y, cell->y - 0.5) - y;
    double depth = isfinite(cell->shade.value) ? depth_of(shading, cell->shade.value) : 0;

    fputs(depth > 0.65 ? "<g class=\"cell deep\">" : "<g class=\"cell\">", out);
    lp_html_wrap(out, "<title>", cell->hover, "</title>");
    fprintf(out, "<rect x=\"%.1f\" y=\"%.1f\" width=\"%.1f\" height=\"%.1f\" fill=\"", x, y, width,
            height);
    if (isfinite(cell->shade.value))
        write_colour(out, depth);
    else
        fputs("#bbb", out);
    fputs("\"/>", out);
    if (cell->tone == LP_TONE_BAD)
        fprintf(out, "<path class=\"cross\" d=\"M%.1f %.1fl6 6m0-6l-6 6\"/>", x + 4, y + 4);
    struct lp_label label = lp_figure_label(cell->shade);
    /* One size for all cells, or only the short labels would show. */
    double size = fmin(1, width / lp_frame_text_px(" 00.0 ms "));
    LP_AUTO(lp_freep) char *attributes = lp_format("class=\"middle\" font-size=\"%.2fem\"", size);
    if (size >= 0.6 && height > 16)
        lp_frame_text(out, x + width / 2, y + height / 2 + 4, attributes, label.text);
    fputs("</g>\n", out);
}

static void write_legend(FILE *out, const struct lp_chart *chart, struct shading shading)
{
    const struct lp_series *cells = chart->series;
    enum lp_quantity quantity = cells->points->shade.quantity;
    fprintf(out, "<ul class=\"legend\">\n<li>%s<span style=\"background:linear-gradient(90deg,",
            lp_quantity_label(shading.low, quantity).text);
    write_colour(out, 0);
    fputc(',', out);
    write_colour(out, 0.5);
    fputc(',', out);
    write_colour(out, 1);
    fprintf(out, ")\"></span>%s%s</li>\n", lp_quantity_label(shading.high, quantity).text,
            shading.log ? " (log scale)" : "");

    bool any_bad = false;
    for (size_t i = 0; i < cells->point_count; i++)
        any_bad |= cells->points[i].tone == LP_TONE_BAD;
    if (any_bad)
        lp_html_wrap(out, "<li>&#215; ", chart->bad_means, "</li>\n");
    fputs("</ul>\n", out);
}

void lp_html_heat_map(FILE *out, const struct lp_chart *chart)
{
    struct shading shading = shading_of(chart->series);
    struct lp_frame frame;
    lp_pixel_scale_init_bands(&frame.x, &chart->x);
    lp_pixel_scale_init_bands(&frame.y, &chart->y);
    lp_frame_open(out, &frame, chart, false);
    for (size_t i = 0; i < chart->series->point_count; i++)
        write_cell(out, &frame, shading, &chart->series->points[i]);
    lp_frame_close(out, &frame);
    write_legend(out, chart, shading);
}
