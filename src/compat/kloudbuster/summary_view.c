#include "compat/kloudbuster/summary_view.h"

#include <math.h>
#include <string.h>

enum {
    P50 = 0,
    P99 = 3,
    P99_99 = 5,
};

/* The lines of one name, which are that case's stages. */
struct test {
    const struct lp_kb_summary *summary;
    const char *name;
};

static bool is_its(const struct test *test, const struct lp_kb_line *line)
{
    return strcmp(line->name, test->name) == 0;
}

static struct lp_figure latency_of(const struct lp_kb_line *line, size_t index)
{
    return (struct lp_figure){line->latency_ns[index], LP_QUANTITY_DURATION,
                              .at_least = line->at_least[index]};
}

static struct lp_label percentile_name(size_t index)
{
    struct lp_label label;
    snprintf(label.text, sizeof label.text, "p%g", lp_kb_percentiles[index]);
    return label;
}

static struct lp_chart chart_over_vms(const struct test *test, const char *what,
                                      enum lp_quantity quantity)
{
    struct lp_chart chart = {
        .title = lp_words("%s: %s", test->name, what),
        .x = {.title = lp_words("client VMs")},
        .y = {lp_words("%s", what), quantity == LP_QUANTITY_DURATION ? LP_AXIS_LOG : LP_AXIS_LINEAR,
              quantity},
        .doubt_means = "a lower bound",
    };
    return chart;
}

static void add_rate_chart(const struct test *test, struct lp_view *view)
{
    struct lp_chart chart = chart_over_vms(test, "requests a second", LP_QUANTITY_RATE);
    const struct lp_kb_line *end = test->summary->lines + test->summary->count;
    struct lp_series *series = lp_chart_add_series(&chart, LP_SERIES_LINE, "done");
    bool asked = false;
    for (const struct lp_kb_line *line = test->summary->lines; line < end; line++) {
        if (is_its(test, line))
            lp_series_add(series, (struct lp_point){.x = (double)line->vms, .y = line->per_second});
        asked |= is_its(test, line) && !isnan(line->asked_per_second);
    }
    series = asked ? lp_chart_add_series(&chart, LP_SERIES_GUIDE, "asked") : NULL;
    for (const struct lp_kb_line *line = test->summary->lines; series && line < end; line++)
        if (is_its(test, line))
            lp_series_add(series,
                          (struct lp_point){.x = (double)line->vms, .y = line->asked_per_second});
    lp_view_add_chart(view, &chart);
}

static void add_latency_chart(const struct test *test, struct lp_view *view)
{
    static const size_t drawn[] = {P50, P99, P99_99};
    struct lp_chart chart = chart_over_vms(test, "latency", LP_QUANTITY_DURATION);
    const struct lp_kb_line *end = test->summary->lines + test->summary->count;
    for (size_t i = 0; i < LP_COUNT(drawn); i++) {
        size_t index = drawn[i];
        struct lp_series *series =
            lp_chart_add_series(&chart, LP_SERIES_LINE, percentile_name(index).text);
        for (const struct lp_kb_line *line = test->summary->lines; line < end; line++)
            if (is_its(test, line) && line->latency_ns[index] > 0)
                lp_series_add(series,
                              (struct lp_point){.x = (double)line->vms,
                                                .y = line->latency_ns[index],
                                                .tone = line->at_least[index] ? LP_TONE_DOUBT
                                                                              : LP_TONE_PLAIN});
    }
    lp_view_add_chart(view, &chart);
}

static void add_row(const struct lp_kb_summary *summary, const struct lp_kb_line *line,
                    struct lp_table *table)
{
    lp_table_add_row(table, line->errors > 0 || line->broke_limit ? LP_TONE_BAD : LP_TONE_PLAIN);
    lp_table_put_count(table, "VMs", line->vms);
    lp_table_put_number(table, "asked", line->asked_per_second, LP_QUANTITY_RATE);
    lp_table_put_number(table, "done", line->per_second, LP_QUANTITY_RATE);
    lp_table_put_number(table, "bandwidth", line->bytes_per_second, LP_QUANTITY_BANDWIDTH);
    if (!summary->is_storage || !isnan(line->errors))
        lp_table_put_number(table, "errors", line->errors, LP_QUANTITY_NUMBER);
    for (size_t i = 0; i < LP_KB_PERCENTILE_COUNT; i++)
        lp_table_put_figure(table, percentile_name(i).text, latency_of(line, i))->optional =
            i != P50 && i != P99 && i != P99_99;
}

static void add_doubts(const struct lp_kb_line *line, struct lp_view *view)
{
    LP_AUTO(lp_freep)
    char *stage = lp_format("%s with %llu VM%s", line->name, (unsigned long long)line->vms,
                            lp_words_plural(line->vms));
    if (line->silent_vms > 0)
        lp_view_add_finding(view, LP_TONE_DOUBT, "%s: %llu did not report, so the sums are short.",
                            stage, (unsigned long long)line->silent_vms);
    else if (line->partial)
        lp_view_add_finding(view, LP_TONE_DOUBT, "%s: the stage was cut short.", stage);
    if (line->broke_limit)
        lp_view_add_finding(view, LP_TONE_BAD, "%s: the stage broke a limit.", stage);
}

static void add_test(const struct test *test, struct lp_view *view)
{
    struct lp_table table = {.title = lp_words("%s", test->name)};
    const struct lp_kb_line *largest = NULL;
    for (size_t i = 0; i < test->summary->count; i++) {
        const struct lp_kb_line *line = &test->summary->lines[i];
        if (!is_its(test, line))
            continue;
        add_row(test->summary, line, &table);
        largest = !largest || line->vms >= largest->vms ? line : largest;
    }
    if (largest)
        lp_view_add_finding(view, LP_TONE_PLAIN, "%s: %s with %llu VM%s, at a p99 of %s.",
                            test->name,
                            lp_quantity_label(largest->per_second, LP_QUANTITY_RATE).text,
                            (unsigned long long)largest->vms, lp_words_plural(largest->vms),
                            lp_figure_words(latency_of(largest, P99)).text);
    for (size_t i = 0; i < test->summary->count; i++)
        if (is_its(test, &test->summary->lines[i]))
            add_doubts(&test->summary->lines[i], view);
    lp_view_add_table(view, &table);
    add_rate_chart(test, view);
    add_latency_chart(test, view);
}

void lp_kb_summary_view(const struct lp_kb_summary *summary, const char *title,
                        struct lp_view *view)
{
    view->title = title ? lp_words("%s", title)
                        : lp_words("KloudBuster %s test", summary->is_storage ? "storage" : "HTTP");
    view->method = lp_words(
        "The figures are the file's own, which has no histograms.%s",
        summary->is_storage ? "" : " KloudBuster itself counts no error status among the errors.");
    for (size_t i = 0; i < summary->count; i++) {
        const struct test test = {summary, summary->lines[i].name};
        const struct lp_kb_line *first = summary->lines;
        while (!is_its(&test, first))
            first++;
        if (first == &summary->lines[i])
            add_test(&test, view);
    }
    if (summary->time)
        lp_view_add_fact(view, "Started", "%s", summary->time);
    if (summary->version)
        lp_view_add_fact(view, "Version", "%s", summary->version);
}
