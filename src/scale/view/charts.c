/* The charts of a scale result's view: the tree, and each operation's fit and projection. */
#include <inttypes.h>
#include <math.h>

#include "report/report.h"
#include "report/words.h"
#include "scale/measure.h"
#include "scale/view/parts.h"

#define CURVE_STEPS 32
#define THINNEST_BOX 0.001 /* Of the tree's width. */

/* An operation that was not timed itself is as wide as its children. */
static double width_of(const struct lp_scale_operation *operation)
{
    if (operation->control)
        return 0;
    if (!isnan(operation->slope_s))
        return fmax(operation->slope_s, 0);
    double sum = 0;
    for (size_t i = 0; i < operation->child_count; i++)
        sum += width_of(&operation->children[i]);
    return sum;
}

/* Where the next child of a box goes, and by how much its children are narrowed to fit in it. */
struct child_space {
    double next, factor;
};

static struct child_space child_space_of(const struct lp_scale_operation *operation, double from,
                                         double width)
{
    double sum = 0;
    for (size_t i = 0; i < operation->child_count; i++)
        sum += width_of(&operation->children[i]);
    return (struct child_space){from, width > 0 ? width / fmax(sum, width_of(operation)) : 0};
}

static void add_tree_chart(const struct lp_flat_tree *tree, struct lp_view *view)
{
    const struct lp_scale *scale = tree->scale;
    struct lp_chart chart = {
        .kind = LP_CHART_TREE,
        .title = lp_words("Where the slope comes from"),
        .caption = lp_words("Each box is as wide as its least-squares slope. What its "
                            "sub-operations leave uncovered is its own."),
        .x = {.title = lp_words("%s for each one added", lp_scale_measure_words(scale)),
              .quantity = lp_scale_axis_quantity(scale)},
        .bad_means = "the long pole",
        .doubt_means = "grows",
    };
    LP_AUTO(lp_freep) struct child_space *spaces = lp_alloc_array(tree->count, sizeof(*spaces));
    struct child_space top = {0, 1};
    double total = 0;
    for (size_t i = 0; i < tree->scale->count; i++)
        total += width_of(&tree->scale->operations[i]);

    for (size_t i = 0; i < tree->count; i++) {
        const struct lp_flat_tree_entry *entry = &tree->entries[i];
        const struct lp_scale_operation *operation = entry->operation;
        struct child_space *space = entry->parent ? &spaces[entry->parent - tree->entries] : &top;
        double from = space->next, width = width_of(operation) * space->factor;
        space->next += width;
        spaces[i] = child_space_of(operation, from, width);
        if (!(width > total * THINNEST_BOX))
            continue;
        lp_chart_add_bar(
            &chart, (struct lp_bar){
                        .name = lp_words("%s", operation->name),
                        .hover = lp_words("%s: slope %s, of which its own %s; %s", operation->name,
                                          lp_scale_amount(scale, operation->slope_s).text,
                                          lp_scale_amount(scale, operation->own_slope_s).text,
                                          lp_scale_verdict_words(operation).text),
                        .from = from * lp_scale_axis_factor(scale),
                        .to = (from + width) * lp_scale_axis_factor(scale),
                        .depth = entry->depth,
                        .tone = lp_flat_tree_tone(entry),
                    });
    }
    lp_view_add_chart(view, &chart);
}

static struct lp_chart start_plot(const struct lp_scale *scale, enum lp_axis_scale axes)
{
    return (struct lp_chart){
        .x = {.title = lp_words("%s", scale->scale_name ? scale->scale_name : "scale"),
              .scale = axes},
        .y = {.title = lp_words("%s", lp_scale_measure_words(scale)),
              .scale = axes,
              .quantity = lp_scale_axis_quantity(scale)},
        .doubt_means = "set aside, as a warm-up or a stall",
    };
}

static void add_points(struct lp_chart *chart, const struct lp_scale *scale,
                       const struct lp_scale_operation *operation, bool with_range)
{
    struct lp_series *series = lp_chart_add_series(chart, LP_SERIES_DOTS, "measured");
    double highest = 0;
    for (size_t i = 0; i < operation->point_count; i++)
        highest = fmax(highest, operation->points[i].median_s);
    for (size_t i = 0; i < operation->point_count; i++) {
        const struct lp_scale_point *at = &operation->points[i];
        if (chart->x.scale == LP_AXIS_LOG && !(at->scale > 0 && at->median_s > 0))
            continue;
        lp_series_add(
            series,
            (struct lp_point){
                .x = at->scale,
                .y = at->median_s * lp_scale_axis_factor(scale),
                .low = with_range ? at->min_s * lp_scale_axis_factor(scale) : 0,
                /* One stall must not flatten the rest; the hover text has it. */
                .high = with_range ? fmin(at->max_s, 2 * highest) * lp_scale_axis_factor(scale) : 0,
                .tone = at->set_aside ? LP_TONE_DOUBT : LP_TONE_PLAIN,
                .hover = lp_words("at %s: median %s of %" PRIu64 ", from %s to %s",
                                  lp_scale_label(at->scale).text,
                                  lp_scale_amount(scale, at->median_s).text, at->samples,
                                  lp_scale_amount(scale, at->min_s).text,
                                  lp_scale_amount(scale, at->max_s).text),
            });
    }
}

/* Draws the operation's curve up to the largest scale, where it is not negative. */
static void add_curve(struct lp_series *series, const struct lp_scale *scale,
                      const struct lp_scale_operation *operation)
{
    series->is_fitted = true;
    double from = fmax(operation->min_scale, operation->step_at);
    for (int step = 0; step <= CURVE_STEPS; step++) {
        double x = from + (operation->max_scale - from) * step / CURVE_STEPS;
        double y = lp_scale_curve_at(operation, x);
        if (y >= 0)
            lp_series_add(series, (struct lp_point){.x = x, .y = y * lp_scale_axis_factor(scale)});
    }
}

static void add_fit(const struct lp_scale *scale, const struct lp_scale_operation *operation,
                    const char *path, struct lp_view *view)
{
    struct lp_chart chart = start_plot(scale, LP_AXIS_LINEAR);
    chart.title = lp_words("%s", path);
    chart.caption =
        lp_words("Verdict: %s, since %s. Points are medians, with the range of their samples.%s",
                 lp_scale_verdict_words(operation).text, lp_scale_reason_words(operation->reason),
                 operation->controlled ? " The robust fit has the control's drift taken out." : "");
    add_points(&chart, scale, operation, true);
    if (!isnan(operation->curve_base_s))
        add_curve(lp_chart_add_series(&chart, LP_SERIES_CURVE, "robust fit"), scale, operation);
    const struct lp_scale_operation line = {
        .min_scale = operation->min_scale,
        .max_scale = operation->max_scale,
        .curve = LP_GROWTH_LINEAR,
        .curve_base_s = operation->intercept_s,
        .curve_factor_s = operation->slope_s,
    };
    if (!isnan(operation->slope_s))
        add_curve(lp_chart_add_series(&chart, LP_SERIES_GUIDE, "least squares"), scale, &line);
    if (!isnan(operation->step_at))
        lp_ticks_add(&chart.rules, operation->step_at, "step");
    lp_view_add_chart(view, &chart);
}

static void add_projection_chart(const struct lp_scale *scale,
                                 const struct lp_scale_operation *operation, const char *path,
                                 struct lp_view *view)
{
    /* As in the table, only what is shown to grow is projected. */
    if (!lp_growth_grows(operation->growth) || !(operation->projected_s.value > 0))
        return;
    struct lp_chart chart = start_plot(scale, LP_AXIS_LOG);
    chart.title = lp_words("%s, projected", path);
    chart.caption = lp_words(
        "%s at %s. The band, %s to %s there, is the 95%% interval over every curve that "
        "is still plausible.",
        lp_scale_amount(scale, operation->projected_s.value).text, lp_scale_label(scale->at).text,
        lp_scale_amount(scale, operation->projected_s.low).text,
        lp_scale_amount(scale, operation->projected_s.high).text);
    add_points(&chart, scale, operation, false);
    chart.lead_series = chart.series_count;
    struct lp_series *band = lp_chart_add_series(&chart, LP_SERIES_BAND, "projection");
    band->is_fitted = true;
    for (size_t i = 0; i < operation->trace_count; i++) {
        const struct lp_scale_trace *at = &operation->trace[i];
        if (at->scale > 0 && at->seconds.value > 0)
            lp_series_add(
                band, (struct lp_point){
                          .x = at->scale,
                          .y = at->seconds.value * lp_scale_axis_factor(scale),
                          .low = fmax(at->seconds.low, at->seconds.value / 1e3) *
                                 lp_scale_axis_factor(scale),
                          .high = at->seconds.high * lp_scale_axis_factor(scale),
                          .hover = at->scale > operation->max_scale
                                       ? lp_words("at %s: %s, from %s to %s",
                                                  lp_scale_label(at->scale).text,
                                                  lp_scale_amount(scale, at->seconds.value).text,
                                                  lp_scale_amount(scale, at->seconds.low).text,
                                                  lp_scale_amount(scale, at->seconds.high).text)
                                       : NULL,
                      });
    }
    lp_ticks_add(&chart.rules, operation->max_scale, "end of the data");
    lp_view_add_chart(view, &chart);
}

void lp_scale_add_charts(const struct lp_flat_tree *tree, struct lp_view *view)
{
    if (tree->count > 1)
        add_tree_chart(tree, view);
    LP_AUTO(lp_freep) bool *chosen = lp_flat_tree_choose(tree, LP_SCALE_MOST_DRAWN);
    if (tree->count > LP_SCALE_MOST_DRAWN)
        lp_view_add_fact(view, "Charted", "%d of %zu operations", LP_SCALE_MOST_DRAWN, tree->count);

    /* The long pole comes first, then the rest of what grows. */
    static const enum lp_tone tones[] = {LP_TONE_BAD, LP_TONE_DOUBT, LP_TONE_PLAIN};
    for (size_t round = 0; round < LP_COUNT(tones); round++) {
        for (size_t i = 0; i < tree->count; i++) {
            const struct lp_flat_tree_entry *entry = &tree->entries[i];
            if (!chosen[i] || lp_flat_tree_tone(entry) != tones[round])
                continue;
            LP_AUTO(lp_freep) char *path = lp_flat_tree_path(entry);
            add_fit(tree->scale, entry->operation, path, view);
            add_projection_chart(tree->scale, entry->operation, path, view);
        }
    }
}
