#include "report/html/frame.h"

#include <math.h>
#include <string.h>

#include "report/html/markup.h"

/* In the units of the view box, which the page scales to fit. */
#define WIDTH 440
#define HEIGHT 290
#define TOP 20
#define RIGHT 12
#define BOTTOM 44
#define LINE 16

double lp_frame_text_px(const char *text)
{
    return (double)lp_words_width(text, strlen(text)) * LP_FRAME_CHARACTER_PX;
}

void lp_frame_text(FILE *out, double x_px, double y_px, const char *attributes, const char *text)
{
    fprintf(out, "<text x=\"%.1f\" y=\"%.1f\" %s", x_px, y_px, attributes);
    lp_html_wrap(out, ">", text, "</text>\n");
}

static double left_margin(const struct lp_frame *frame, const struct lp_chart *chart)
{
    double widest = 0;
    for (size_t i = 0; i < frame->y.ticks.count; i++)
        widest = fmax(widest, lp_frame_text_px(frame->y.ticks.items[i].text));
    return fmin(widest, WIDTH / 3.0) + 12 + (chart->y.title ? LINE + 4 : 0);
}

/* A label that would touch the one before it is left out. */
static void write_x_ticks(FILE *out, const struct lp_frame *frame)
{
    double taken_px = -INFINITY;
    for (size_t i = 0; i < frame->x.ticks.count; i++) {
        const struct lp_tick *tick = &frame->x.ticks.items[i];
        double at = lp_pixel_scale_place(&frame->x, tick->at);
        double half = lp_frame_text_px(tick->text) / 2;
        double middle = fmin(at, WIDTH - half);
        fprintf(out, "<path class=\"axis\" d=\"M%.1f %.1fv4\"/>\n", at, frame->y.from_px);
        if (middle - half < taken_px + 6)
            continue;
        lp_frame_text(out, middle, frame->y.from_px + LINE + 2, "class=\"middle\"", tick->text);
        taken_px = middle + half;
    }
}

static void write_y_ticks(FILE *out, const struct lp_frame *frame, bool grid)
{
    double taken_px = INFINITY;
    for (size_t i = 0; i < frame->y.ticks.count; i++) {
        const struct lp_tick *tick = &frame->y.ticks.items[i];
        double at = lp_pixel_scale_place(&frame->y, tick->at);
        if (at > taken_px - LINE)
            continue;
        if (grid)
            fprintf(out, "<path class=\"grid\" d=\"M%.1f %.1fH%.1f\"/>\n", frame->x.from_px, at,
                    frame->x.to_px);
        lp_frame_text(out, frame->x.from_px - 7, at + 4, "class=\"end\"", tick->text);
        taken_px = at;
    }
}

void lp_frame_open(FILE *out, struct lp_frame *frame, const struct lp_chart *chart, bool grid)
{
    frame->x.from_px = left_margin(frame, chart);
    frame->x.to_px = WIDTH - RIGHT;
    frame->y.from_px = HEIGHT - BOTTOM;
    frame->y.to_px = TOP;

    fprintf(out, "<svg viewBox=\"0 0 %d %d\" role=\"img\"", WIDTH, HEIGHT);
    lp_html_wrap(out, " aria-label=\"", chart->title, "\">\n");
    write_y_ticks(out, frame, grid);
    write_x_ticks(out, frame);
    fprintf(out, "<path class=\"axis\" d=\"M%.1f %.1fH%.1f\"/>\n", frame->x.from_px,
            frame->y.from_px, frame->x.to_px);
    if (chart->x.title)
        lp_frame_text(out, (frame->x.from_px + frame->x.to_px) / 2, HEIGHT - 6, "class=\"middle\"",
                      chart->x.title);
    if (chart->y.title)
        lp_frame_text(out, -(frame->y.from_px + frame->y.to_px) / 2, LINE - 4,
                      "class=\"middle\" transform=\"rotate(-90)\"", chart->y.title);
}

void lp_frame_close(FILE *out, struct lp_frame *frame)
{
    fputs("</svg>\n", out);
    lp_pixel_scale_done(&frame->x);
    lp_pixel_scale_done(&frame->y);
}
