/* What a report says about traces. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "report/report.h"
#include "scale/trace/trace.h"

#define ROWS_SHOWN 15
#define MORE_ROWS_SHOWN 200
#define TRACES_SHOWN 10
#define NAME_WIDTH 60

char *lp_trace_label(const char *name, const char *service)
{
    return service ? lp_words("%s: %s", service, name) : lp_words("%s", name);
}

static struct lp_short_name short_label(const char *name, const char *service)
{
    LP_AUTO(lp_freep) char *label = lp_trace_label(name, service);
    return lp_words_shorten(label, NAME_WIDTH);
}

#define LABEL(item) short_label((item)->name, (item)->service).text

static struct lp_label duration(double seconds)
{
    return lp_quantity_label(seconds * 1e9, LP_QUANTITY_DURATION);
}

static struct lp_label percent(double share)
{
    return lp_quantity_label(share, LP_QUANTITY_FRACTION);
}

static struct lp_column *put_duration(struct lp_table *table, const char *column, double seconds)
{
    return lp_table_put_number(table, column, seconds * 1e9, LP_QUANTITY_DURATION);
}

/* Findings. */

static void add_headline(const struct lp_trace *trace, struct lp_view *view)
{
    const struct lp_trace_operation *top = trace->operations;
    if (trace->operation_count == 0 || !(trace->all.total_s > 0))
        lp_view_add_finding(view, LP_TONE_DOUBT, "No trace took any time.");
    else if (trace->all.traces == 1)
        lp_view_add_finding(view, LP_TONE_PLAIN,
                            "The trace took %s. The largest part goes to %s: %s of the "
                            "critical path (%s) is "
                            "its own time.",
                            duration(trace->all.total_s).text, LABEL(top), percent(top->share).text,
                            duration(top->critical_s).text);
    else
        lp_view_add_finding(view, LP_TONE_PLAIN,
                            "%s traces took %s at the median and %s at most. The largest part goes "
                            "to %s: %s of the critical path (%s a trace) is its own time.",
                            lp_words_count(trace->all.traces).text, duration(trace->all.p50_s).text,
                            duration(trace->all.max_s).text, LABEL(top), percent(top->share).text,
                            duration(top->critical_s / (double)trace->all.traces).text);
}

/* The operation on which the slowest traces lose most; NULL if they lose nothing. */
static const struct lp_trace_difference *worst_of(const struct lp_trace_group *group)
{
    const struct lp_trace_difference *worst = group->differences;
    return group->difference_count > 0 && group->slow_s > group->median_s * (1 + 1e-6) &&
                   worst->slow_s > worst->median_s
               ? worst
               : NULL;
}

static void add_tail_finding(const struct lp_trace_group *group, struct lp_view *view)
{
    const struct lp_trace_difference *worst = worst_of(group);
    if (!worst)
        return;
    lp_view_add_finding(view, LP_TONE_PLAIN,
                        "The slowest hundredth (%s trace%s) took %s against the median's %s, and "
                        "differs most in %s: %s against %s.",
                        lp_words_count(group->slow_traces).text,
                        lp_words_plural(group->slow_traces), duration(group->slow_s).text,
                        duration(group->median_s).text, LABEL(worst), duration(worst->slow_s).text,
                        duration(worst->median_s).text);
}

/* Tables. */

static void add_operations(const struct lp_trace *trace, struct lp_view *view, size_t first,
                           size_t count)
{
    struct lp_table table = {
        .title = lp_words(first ? "Further operations" : "Own time on the critical path"),
        .detail = first > 0,
    };
    for (size_t i = first; i < LP_MIN(first + count, trace->operation_count); i++) {
        const struct lp_trace_operation *operation = &trace->operations[i];
        lp_table_add_row(&table, LP_TONE_PLAIN);
        lp_table_put_text(&table, "operation", "%s", LABEL(operation));
        lp_table_put_number(&table, "share", operation->share, LP_QUANTITY_FRACTION);
        put_duration(&table, "on the path", operation->critical_s);
        lp_table_put_count(&table, "calls", operation->calls);
        put_duration(&table, "mean length", operation->total_s / (double)operation->calls)
            ->optional = true;
        lp_table_put_count(&table, "failed", operation->failed)->optional = true;
    }
    lp_view_add_table(view, &table);
}

static void add_tail(const struct lp_trace_group *group, struct lp_view *view)
{
    if (!worst_of(group))
        return;
    struct lp_table table = {.title = lp_words("What the slowest hundredth spends more on")};
    for (size_t i = 0; i < LP_MIN(group->difference_count, TRACES_SHOWN); i++) {
        const struct lp_trace_difference *difference = &group->differences[i];
        const double more_s = difference->slow_s - difference->median_s;
        if (i > 0 && !(more_s > (group->slow_s - group->median_s) / 100))
            break;
        lp_table_add_row(&table, LP_TONE_PLAIN);
        lp_table_put_text(&table, "operation", "%s", LABEL(difference));
        put_duration(&table, "median", difference->median_s);
        put_duration(&table, "slowest", difference->slow_s);
        put_duration(&table, "more", more_s);
    }
    lp_view_add_table(view, &table);
}

static void add_roots(const struct lp_trace *trace, struct lp_view *view)
{
    if (trace->root_count < 2)
        return;
    struct lp_table table = {.title = lp_words("Traces by their first operation")};
    for (size_t i = 0; i < LP_MIN(trace->root_count, ROWS_SHOWN); i++) {
        const struct lp_trace_group *root = &trace->roots[i];
        const struct lp_trace_difference *worst = worst_of(root);
        lp_table_add_row(&table, LP_TONE_PLAIN);
        lp_table_put_text(&table, "root", "%s", LABEL(root));
        lp_table_put_count(&table, "traces", root->traces);
        put_duration(&table, "median", root->p50_s);
        put_duration(&table, "max", root->max_s);
        lp_table_put_text(&table, "the slowest differ in", "%s", worst ? LABEL(worst) : "-")
            ->optional = true;
    }
    lp_view_add_table(view, &table);
}

static int by_unawaited_time(const void *left, const void *right)
{
    const struct lp_trace_operation *a = left, *b = right;
    return (a->unawaited_s < b->unawaited_s) - (a->unawaited_s > b->unawaited_s);
}

static void add_unawaited(const struct lp_trace *trace, struct lp_view *view)
{
    LP_AUTO(lp_freep) struct lp_trace_operation *found = NULL; /* Shallow copies. */
    size_t count = 0;
    double total_s = 0;
    for (size_t i = 0; i < trace->operation_count; i++) {
        if (trace->operations[i].unawaited_s > 0) {
            *LP_APPEND(found, count) = trace->operations[i];
            total_s += trace->operations[i].unawaited_s;
        }
    }
    if (count == 0)
        return;
    qsort(found, count, sizeof *found, by_unawaited_time);
    lp_view_add_finding(view, LP_TONE_PLAIN,
                        "Another %s is asynchronous work that nobody waits for, led by %s.",
                        duration(total_s).text, LABEL(found));
    struct lp_table table = {.title = lp_words("Work that nobody waits for")};
    for (size_t i = 0; i < LP_MIN(count, TRACES_SHOWN); i++) {
        lp_table_add_row(&table, LP_TONE_PLAIN);
        lp_table_put_text(&table, "operation", "%s", LABEL(&found[i]));
        put_duration(&table, "own time", found[i].unawaited_s);
    }
    lp_view_add_table(view, &table);
}

static void add_slowest(const struct lp_trace *trace, struct lp_view *view)
{
    if (trace->trace_count < 2)
        return;
    struct lp_table table = {.title = lp_words("The slowest traces"), .detail = true};
    for (size_t i = 0; i < LP_MIN(trace->trace_count, TRACES_SHOWN); i++) {
        lp_table_add_row(&table, LP_TONE_PLAIN);
        lp_table_put_text(&table, "trace", "%s", trace->traces[i].id);
        put_duration(&table, "took", trace->traces[i].duration_s);
        lp_table_put_count(&table, "spans", trace->traces[i].spans);
    }
    lp_view_add_table(view, &table);
}

static void add_records(const struct lp_trace *trace, struct lp_table *table)
{
    for (size_t i = 0; i < trace->operation_count; i++) {
        const struct lp_trace_operation *operation = &trace->operations[i];
        lp_table_add_row(table, LP_TONE_PLAIN);
        lp_table_put_text(table, "name", "%s", operation->name);
        lp_table_put_text(table, "service", "%s", operation->service ? operation->service : "");
        lp_table_put_count(table, "calls", operation->calls);
        lp_table_put_count(table, "failed", operation->failed);
        lp_table_put_number(table, "critical_s", operation->critical_s, LP_QUANTITY_NUMBER);
        lp_table_put_number(table, "share", operation->share, LP_QUANTITY_NUMBER);
        lp_table_put_number(table, "total_s", operation->total_s, LP_QUANTITY_NUMBER);
        lp_table_put_number(table, "unawaited_s", operation->unawaited_s, LP_QUANTITY_NUMBER);
    }
}

/* Charts. */

static bool is_top(const struct lp_trace *trace, const struct lp_trace_frame *frame)
{
    const struct lp_trace_operation *top = trace->operations;
    return trace->operation_count > 0 && strcmp(top->name, frame->name) == 0 &&
           strcmp(top->service ? top->service : "", frame->service ? frame->service : "") == 0;
}

static void add_flame_graph(const struct lp_trace *trace, struct lp_view *view)
{
    struct lp_chart chart = {
        .kind = LP_CHART_TREE,
        .title = lp_words("Flame graph of the critical path"),
        .caption = lp_words("Each box stands under its caller, and is as wide as its time on the "
                            "path. What no box below it covers is its own."),
        .x = {.title = lp_words("Time for each trace"), .quantity = LP_QUANTITY_DURATION},
        .bad_means = "the most own time",
    };
    /* Where the next box of each depth begins. */
    LP_AUTO(lp_freep) double *next_ns = lp_alloc_array(trace->frame_count + 1, sizeof *next_ns);
    for (size_t i = 0; i < trace->frame_count && trace->all.traces > 0; i++) {
        const struct lp_trace_frame *frame = &trace->frames[i];
        const uint32_t depth = (uint32_t)LP_MIN(frame->depth, i);
        const double mean_s = frame->critical_s / (double)trace->all.traces;
        LP_AUTO(lp_freep) char *label = lp_trace_label(frame->name, frame->service);
        next_ns[depth + 1] = next_ns[depth];
        next_ns[depth] += mean_s * 1e9;
        lp_chart_add_bar(
            &chart, (struct lp_bar){
                        .name = lp_words("%s", frame->name),
                        .hover = lp_words("%s: %s, %s", label, duration(mean_s).text,
                                          percent(frame->critical_s / trace->all.total_s).text),
                        .from = next_ns[depth + 1],
                        .to = next_ns[depth],
                        .depth = depth,
                        .tone = is_top(trace, frame) ? LP_TONE_BAD : LP_TONE_PLAIN,
                    });
    }
    lp_view_add_chart(view, &chart);
}

static void add_waterfall(const struct lp_trace_waterfall *waterfall, struct lp_view *view)
{
    static const enum lp_tone tones[] = {
        [LP_TRACE_CRITICAL] = LP_TONE_BAD,
        [LP_TRACE_PARALLEL] = LP_TONE_PLAIN,
        [LP_TRACE_UNAWAITED] = LP_TONE_DOUBT,
    };
    struct lp_chart chart = {
        .kind = LP_CHART_WATERFALL,
        .title = strcmp(waterfall->which, "only") == 0
                     ? lp_words("Waterfall of %s", waterfall->id)
                     : lp_words("Waterfall of the %s trace, %s", waterfall->which, waterfall->id),
        .x = {.title = lp_words("Time from the start"), .quantity = LP_QUANTITY_DURATION},
        .bad_means = "on the critical path",
        .doubt_means = "nobody waits for it",
    };
    if (waterfall->row_count < waterfall->spans)
        chart.caption = lp_words("The %zu spans that matter most, of %s.", waterfall->row_count,
                                 lp_words_count(waterfall->spans).text);
    for (size_t i = 0; i < waterfall->row_count; i++) {
        const struct lp_trace_row *row = &waterfall->rows[i];
        struct lp_bar bar = {
            .name = lp_trace_label(row->name, row->service),
            .from = row->start_s * 1e9,
            .to = (row->start_s + row->duration_s) * 1e9,
            .depth = row->depth,
            .tone = tones[row->role],
        };
        bar.hover = lp_words("%s: %s, of which %s is its own time on the path", bar.name,
                             duration(row->duration_s).text, duration(row->critical_s).text);
        lp_chart_add_bar(&chart, bar);
    }
    lp_view_add_chart(view, &chart);
}

void lp_trace_view(const struct lp_result *result, struct lp_view *view)
{
    const struct lp_trace *trace = lp_result_body(result, &lp_trace_kind);
    view->title =
        lp_words("Where the time goes in %s trace%s of %s span%s",
                 lp_words_count(trace->all.traces).text, lp_words_plural(trace->all.traces),
                 lp_words_count(trace->spans).text, lp_words_plural(trace->spans));
    view->method = lp_words("Each moment of a trace counts for the one span that it was waiting "
                            "for, so spans that run side by side are not added.");
    add_headline(trace, view);
    add_tail_finding(&trace->all, view);
    add_operations(trace, view, 0, ROWS_SHOWN);
    add_tail(&trace->all, view);
    add_unawaited(trace, view);
    if (trace->skewed_spans > 0)
        lp_view_add_finding(view, LP_TONE_PLAIN,
                            "Clock skew was corrected by moving %s span%s into the caller's time.",
                            lp_words_count(trace->skewed_spans).text,
                            lp_words_plural(trace->skewed_spans));
    add_roots(trace, view);
    add_slowest(trace, view);
    add_operations(trace, view, ROWS_SHOWN, MORE_ROWS_SHOWN);
    lp_inputs_add_table(view, &trace->inputs);
    if (!view->omits.records)
        add_records(trace, &view->records);
    if (view->omits.charts)
        return;
    add_flame_graph(trace, view);
    for (size_t i = 0; i < trace->waterfall_count; i++)
        add_waterfall(&trace->waterfalls[i], view);
}
