#include "report/html/page.h"

#include <openssl/sha.h>
#include <string.h>

#include "base/base64.h"
#include "report/report.h"
#include "report/view.h"

/* Of one result's findings or warnings, and of one table's rows. Nobody reads more on a page. */
#define PARAGRAPHS_MAX 100
#define ROWS_MAX 1000
/* More results than this are listed in a box that scrolls, and only the last are overlaid. */
#define HEADLINES_MAX 10

static void write_text(FILE *out, const char *text)
{
    while (*text) {
        const size_t size = strcspn(text, "&<>\"'");
        fwrite(text, 1, size, out);
        text += size;
        if (*text)
            fprintf(out, "&#%d;", *text++);
    }
}

void lp_html_wrap(FILE *out, const char *open, const char *text, const char *close)
{
    if (!text)
        return;
    fputs(open, out);
    write_text(out, text);
    fputs(close, out);
}

const char *lp_html_tone(enum lp_tone tone)
{
    static const char *const classes[] = {
        [LP_TONE_PLAIN] = "plain",
        [LP_TONE_GOOD] = "good",
        [LP_TONE_DOUBT] = "doubt",
        [LP_TONE_BAD] = "bad",
    };
    return classes[tone];
}

/* Several views' charts, drawn over one another. */

static bool same_text(const char *a, const char *b)
{
    return a && b ? strcmp(a, b) == 0 : a == b;
}

static char *copy_text(const char *text)
{
    return text ? lp_words("%s", text) : NULL;
}

/* Steps that are not numbers stand at 0, 1, 2, whatever they are. */
static bool same_axis(const struct lp_axis *a, const struct lp_axis *b)
{
    for (size_t i = 0, j = 0; i < a->ticks.count; i++) {
        while (j < b->ticks.count && b->ticks.items[j].at < a->ticks.items[i].at)
            j++;
        if (j < b->ticks.count && a->ticks.items[i].at == b->ticks.items[j].at &&
            !same_text(a->ticks.items[i].text, b->ticks.items[j].text))
            return false;
    }
    return a->quantity == b->quantity && same_text(a->title, b->title);
}

static bool is_comparable(const struct lp_chart *chart)
{
    return chart->kind == LP_CHART_PLOT && chart->lead_series < chart->series_count &&
           chart->series[chart->lead_series].style != LP_SERIES_BARS &&
           chart->x.quantity != LP_QUANTITY_TIME && !chart->is_strip;
}

/* The view's line for the same thing on the same axes, or NULL. */
static const struct lp_series *find_match(const struct lp_view *view, const struct lp_chart *model,
                                          const struct lp_chart **out_chart)
{
    const struct lp_series *wanted = &model->series[model->lead_series];
    for (const struct lp_chart *chart = view->charts; chart < view->charts + view->chart_count;
         chart++) {
        if (!is_comparable(chart) || !same_text(chart->title, model->title) ||
            !same_axis(&chart->x, &model->x) || !same_axis(&chart->y, &model->y))
            continue;
        *out_chart = chart;
        for (size_t i = 0; i < chart->series_count; i++)
            if (same_text(chart->series[i].name, wanted->name))
                return &chart->series[i];
    }
    return NULL;
}

static void add_line(struct lp_chart *overlay, const struct lp_view *view,
                     const struct lp_chart *model)
{
    const struct lp_chart *chart = NULL;
    const struct lp_series *match = find_match(view, model, &chart);
    /* Even an empty series holds its place, so that a result has one colour throughout. */
    struct lp_series *line =
        lp_chart_add_series(overlay, model->series[model->lead_series].style, view->label);
    if (!match)
        return;
    line->is_fitted = match->is_fitted;
    for (size_t i = 0; i < chart->x.ticks.count; i++)
        lp_ticks_add(&overlay->x.ticks, chart->x.ticks.items[i].at, chart->x.ticks.items[i].text);
    for (size_t i = 0; i < match->point_count; i++) {
        struct lp_point point = match->points[i];
        point.hover = point.hover ? lp_words("%s: %s", view->label, point.hover) : NULL;
        lp_series_add(line, point);
    }
}

static void add_overlay(struct lp_view *out, const struct lp_view *views, size_t count,
                        const struct lp_chart *model)
{
    const char *lead = model->series[model->lead_series].name;
    struct lp_chart overlay = {
        .title = strstr(model->title, lead) ? copy_text(model->title)
                                            : lp_words("%s (%s)", model->title, lead),
        .x = {copy_text(model->x.title), model->x.scale, model->x.quantity,
              .whole = model->x.whole},
        .y = {copy_text(model->y.title), model->y.scale, model->y.quantity,
              .whole = model->y.whole},
        .bad_means = model->bad_means,
        .doubt_means = model->doubt_means,
    };
    size_t lines = 0;
    for (size_t i = 0; i < count; i++) {
        add_line(&overlay, &views[i], model);
        lines += overlay.series[i].point_count > 0;
    }
    if (lines > 1)
        lp_view_add_chart(out, &overlay);
    lp_chart_done(&overlay);
}

static bool is_in_any(const struct lp_view *views, size_t count, const struct lp_chart *model)
{
    const struct lp_chart *unused = NULL;
    for (size_t i = 0; i < count; i++)
        if (find_match(&views[i], model, &unused))
            return true;
    return false;
}

static bool shares_a_chart(const struct lp_view *views, size_t count, size_t index)
{
    const struct lp_view *view = &views[index];
    for (size_t i = 0; i < view->chart_count; i++)
        if (is_comparable(&view->charts[i]) &&
            (is_in_any(views, index, &view->charts[i]) ||
             is_in_any(view + 1, count - index - 1, &view->charts[i])))
            return true;
    return false;
}

/* Fills a zeroed view with a chart for each plot that two or more of the views have, with a line
 * for each view, named by its label. False, leaving it zeroed, if they have none in common. */
static bool overlay_views(const struct lp_view *views, size_t count, struct lp_view *out)
{
    /* Shallow copies. A view with nothing to compare must not use up one of the few colours. */
    LP_AUTO(lp_freep) struct lp_view *alike = lp_alloc_array(count, sizeof *alike);
    size_t alike_count = 0;
    for (size_t i = 0; i < count; i++)
        if (shares_a_chart(views, count, i))
            alike[alike_count++] = views[i];
    if (alike_count > HEADLINES_MAX) {
        memmove(alike, alike + alike_count - HEADLINES_MAX, HEADLINES_MAX * sizeof *alike);
        alike_count = HEADLINES_MAX;
    }
    for (size_t i = 0; i + 1 < alike_count; i++)
        for (size_t j = 0; j < alike[i].chart_count; j++)
            if (is_comparable(&alike[i].charts[j]) && !is_in_any(alike, i, &alike[i].charts[j]))
                add_overlay(out, alike, alike_count, &alike[i].charts[j]);
    return out->chart_count > 0;
}

/* One HTML file that needs nothing else, and is whole without its script. */

static void (*const chart_writers[])(FILE *out, const struct lp_chart *chart) = {
    [LP_CHART_PLOT] = lp_html_plot,   [LP_CHART_HEAT_MAP] = lp_html_heat_map,
    [LP_CHART_TREE] = lp_html_tree,   [LP_CHART_INTERVALS] = lp_html_intervals,
    [LP_CHART_GANTT] = lp_html_gantt, [LP_CHART_WATERFALL] = lp_html_waterfall,
};

static void write_note(FILE *out, const char *text)
{
    lp_html_wrap(out, "<p class=\"note\">", text, "</p>\n");
}

static void write_left_out(FILE *out, size_t count, size_t most, const char *what)
{
    if (count > most)
        fprintf(out,
                "<p class=\"note\">%s of the %s %s are left out. The text report%s has all.</p>\n",
                lp_words_count(count - most).text, lp_words_count(count).text, what,
                strcmp(what, "rows") == 0 ? ", with --latency," : "");
}

/* Bad news gets a block of its own, so that the colour of the rest does not cover it. */
static void write_finding(FILE *out, const struct lp_finding *finding, const char *lead)
{
    const size_t size = finding->bad_from ? finding->bad_from : strlen(finding->text);
    LP_AUTO(lp_freep) char *first = lp_strndup(finding->text, size);
    fprintf(out, "<p class=\"finding %s\">%s", lp_html_tone(finding->tone), lead);
    lp_html_wrap(out, "", first, "</p>\n");
    if (finding->bad_from)
        lp_html_wrap(out, "<p class=\"finding bad continued\">", finding->text + size, "</p>\n");
}

/* Which of many items to draw: those with bad news first, and all in their own order. */
struct selection {
    size_t notable, others; /* How many more of each. */
};

static struct selection select_within(size_t most, size_t notable)
{
    return (struct selection){LP_MIN(notable, most), most - LP_MIN(notable, most)};
}

static bool is_selected(struct selection *left, bool is_notable)
{
    size_t *room = is_notable ? &left->notable : &left->others;
    if (*room == 0)
        return false;
    --*room;
    return true;
}

static void write_findings(FILE *out, const struct lp_view *view)
{
    size_t bad = 0;
    for (size_t i = 0; i < view->finding_count; i++)
        bad += view->findings[i].tone == LP_TONE_BAD;
    struct selection left = select_within(PARAGRAPHS_MAX, bad);
    for (size_t i = 0; i < view->finding_count; i++)
        if (is_selected(&left, view->findings[i].tone == LP_TONE_BAD))
            write_finding(out, &view->findings[i], "");
    write_left_out(out, view->finding_count, PARAGRAPHS_MAX, "findings");
    write_note(out, view->method);
}

static void write_warnings(FILE *out, const struct lp_lines *warnings)
{
    if (warnings->count == 0)
        return;
    fputs("<h2>Warnings</h2>\n<ul class=\"warnings\">\n", out);
    for (size_t i = 0; i < LP_MIN(warnings->count, PARAGRAPHS_MAX); i++)
        lp_html_wrap(out, "<li>", warnings->items[i], "</li>\n");
    fputs("</ul>\n", out);
    write_left_out(out, warnings->count, PARAGRAPHS_MAX, "warnings");
}

static void write_charts(FILE *out, const struct lp_view *view)
{
    fputs("<div class=\"charts\">\n", out);
    for (size_t i = 0; i < view->chart_count; i++) {
        const struct lp_chart *chart = &view->charts[i];
        fputs(chart->bar_count  ? "<figure class=\"wide\">\n"
              : chart->is_strip ? "<figure class=\"strip\">\n"
                                : "<figure>\n",
              out);
        lp_html_wrap(out, "<h3>", chart->title, "</h3>\n");
        chart_writers[chart->kind](out, chart);
        lp_html_wrap(out, "<figcaption class=\"note\">", chart->caption, "</figcaption>\n");
        fputs("</figure>\n", out);
    }
    fputs("</div>\n", out);
}

static const char *cell_tag(const struct lp_column *column)
{
    if (column->prose)
        return "<td class=\"prose\">";
    return column->numeric ? "<td class=\"number\">" : "<td>";
}

static void write_table(FILE *out, const struct lp_table *table)
{
    lp_html_wrap(out, "<h3>", table->title, "</h3>\n");
    fputs("<div class=\"scroll\"><table>\n<thead><tr>", out);
    for (size_t j = 0; j < table->column_count; j++)
        lp_html_wrap(out, table->columns[j].numeric ? "<th class=\"number\">" : "<th>",
                     table->columns[j].name, "</th>");
    fputs("</tr></thead>\n<tbody>\n", out);
    size_t bad = 0;
    for (size_t i = 0; i < table->row_count; i++)
        bad += table->rows[i].tone == LP_TONE_BAD;
    struct selection left = select_within(ROWS_MAX, bad);
    for (size_t i = 0; i < table->row_count; i++) {
        if (!is_selected(&left, table->rows[i].tone == LP_TONE_BAD))
            continue;
        fprintf(out, "<tr class=\"%s\">", lp_html_tone(table->rows[i].tone));
        for (size_t j = 0; j < table->column_count; j++)
            lp_html_wrap(out, cell_tag(&table->columns[j]), table->rows[i].cells[j].text, "</td>");
        fputs("</tr>\n", out);
    }
    fputs("</tbody></table></div>\n", out);
    write_left_out(out, table->row_count, ROWS_MAX, "rows");
}

static void write_tables(FILE *out, const struct lp_view *view)
{
    if (view->table_count > 0)
        fputs("<h2>Figures</h2>\n", out);
    struct lp_marks marks = {0};
    for (size_t i = 0; i < view->table_count; i++) {
        write_table(out, &view->tables[i]);
        for (size_t j = 0; j < view->tables[i].column_count; j++)
            lp_table_find_marks(&view->tables[i], j, &marks);
    }
    write_note(out, marks.at_least ? lp_figure_at_least_legend : NULL);
    write_note(out, marks.scarce ? lp_figure_scarce_legend : NULL);
}

static void write_origin(FILE *out, const struct lp_view *view)
{
    fputs("<h2>Origin</h2>\n<dl>\n", out);
    for (size_t i = 0; i < view->fact_count; i++) {
        lp_html_wrap(out, "<dt>", view->facts[i].name, "</dt>");
        lp_html_wrap(out, "<dd>", view->facts[i].value, "</dd>\n");
    }
    fputs("</dl>\n", out);
    for (size_t i = 0; i < view->listing_count; i++) {
        const struct lp_listing *listing = &view->listings[i];
        lp_html_wrap(out, "<h3>", listing->title, "</h3>\n<pre>");
        for (size_t j = 0; j < listing->lines.count; j++)
            lp_html_wrap(out, "", listing->lines.items[j], "\n");
        fputs("</pre>\n", out);
    }
}

static bool has_gantt(const struct lp_view *views, size_t count)
{
    for (size_t i = 0; i < count; i++)
        for (size_t j = 0; j < views[i].chart_count; j++)
            if (views[i].charts[j].kind == LP_CHART_GANTT)
                return true;
    return false;
}

/* The browser itself then refuses any request, and any script but this one. */
static void write_policy(FILE *out, const char *script)
{
    fputs("<meta http-equiv=\"Content-Security-Policy\""
          " content=\"default-src 'none'; style-src 'unsafe-inline'",
          out);
    if (script) {
        uint8_t digest[SHA256_DIGEST_LENGTH];
        SHA256((const uint8_t *)script, strlen(script), digest);
        LP_AUTO(lp_freep) char *text = lp_base64_encode(digest, sizeof digest);
        fprintf(out, "; script-src 'sha256-%s'", text);
    }
    fputs("\">\n", out);
}

static void write_head(FILE *out, const char *title, const char *script)
{
    fputs("<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
          "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n",
          out);
    write_policy(out, script);
    fputs("<title>", out);
    lp_html_wrap(out, "", title, " - ");
    fprintf(out, "longpole report</title>\n<style>\n%s</style>\n</head>\n", lp_html_style);
}

static void write_headline(FILE *out, const struct lp_view *view, size_t number)
{
    const struct lp_finding *headline = lp_view_headline(view);
    LP_AUTO(lp_phrase_done) struct lp_phrase lead = {0};
    lp_phrase_open(&lead);
    if (!view->is_abridged)
        fprintf(lead.out, "<a href=\"#result-%zu\">", number);
    lp_html_wrap(lead.out, "", view->label, view->is_abridged ? "" : "</a>");
    fputs(headline ? ": " : "", lead.out);
    write_finding(out, headline ? headline : &(struct lp_finding){.text = (char[]){""}},
                  lp_phrase_text(&lead));
}

/* A finding of each result, as a way to the rest of it; then what they have in common. */
static void write_overview(FILE *out, const struct lp_view *views, size_t count)
{
    size_t whole = 0;
    for (size_t i = 0; i < count; i++)
        whole += !views[i].is_abridged;
    fprintf(out, "<header>\n<h1>%s results</h1>\n", lp_words_count(count).text);
    if (whole < count)
        fprintf(
            out,
            "<p class=\"note\">Only the %zu with a link are drawn: those with bad news, and then "
            "the last. To see another, give it to longpole report alone.</p>\n",
            whole);
    fputs(count > HEADLINES_MAX ? "<div class=\"many\" tabindex=\"0\">\n" : "<div>\n", out);
    for (int pass = 0; pass < 2; pass++) /* In the box, bad news must not be out of sight. */
        for (size_t i = 0; i < count; i++)
            if ((count > HEADLINES_MAX && lp_view_has_bad_news(&views[i])) == (pass == 0))
                write_headline(out, &views[i], i + 1);
    fputs("</div>\n", out);
    LP_AUTO(lp_view_done) struct lp_view overlay = {0};
    if (overlay_views(views, count, &overlay))
        write_charts(out, &overlay);
    fputs("</header>\n", out);
}

static void write_article(FILE *out, const struct lp_view *view, size_t number)
{
    fprintf(out, "<article id=\"result-%zu\">\n", number);
    lp_html_wrap(out, "<h1>", view->title, "</h1>\n");
    lp_html_wrap(out, "<p class=\"target\">Target: <strong>", view->target, "</strong></p>\n");
    write_note(out, view->label);
    write_findings(out, view);
    write_warnings(out, &view->warnings);
    write_charts(out, view);
    write_tables(out, view);
    write_origin(out, view);
    fputs("</article>\n", out);
}

static void write_html(FILE *out, const struct lp_view *views, size_t count, bool details)
{
    (void)details; /* A page has room for them. */
    const char *script = has_gantt(views, count) ? lp_html_gantt_script : NULL;
    write_head(out, count == 1 ? views->title : NULL, script);
    fputs("<body>\n", out);
    if (count > 1)
        write_overview(out, views, count);
    for (size_t i = 0; i < count; i++)
        if (!views[i].is_abridged)
            write_article(out, &views[i], i + 1);
    if (script)
        fprintf(out, "<script>%s</script>\n", script);
    fputs("</body>\n</html>\n", out);
}

/* Drawn and thrown away, since a guess would have to know every kind of chart. */
static size_t size_of(const struct lp_view *view)
{
    LP_AUTO(lp_phrase_done) struct lp_phrase page = {0};
    write_article(lp_phrase_open(&page), view, 1);
    return strlen(lp_phrase_text(&page));
}

const struct lp_renderer lp_renderer_html = {.name = "html",
                                             .ending = "htm",
                                             .omits.records = true,
                                             .size_of = size_of,
                                             .write = write_html};
