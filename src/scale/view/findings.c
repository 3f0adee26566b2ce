#include "scale/view/findings.h"

#include <inttypes.h>
#include <math.h>

#include "scale/view/wording.h"

#define MOST_NAMED 4

static const char *adverb(enum lp_growth growth)
{
    static const char *const words[LP_GROWTH_COUNT] = {
        [LP_GROWTH_LOG] = "logarithmically", [LP_GROWTH_LINEAR] = "linearly",
        [LP_GROWTH_NLOGN] = "as n log n",    [LP_GROWTH_QUADRATIC] = "quadratically",
        [LP_GROWTH_CUBIC] = "cubically",
    };
    return words[growth] ? words[growth] : "with its parts";
}

static void put_projection(FILE *out, const struct lp_scale_operation *operation)
{
    const struct lp_estimate *time = &operation->projected_s;
    struct lp_label low = lp_seconds_label(time->low), high = lp_seconds_label(time->high);
    fputs(lp_seconds_label(time->value).text, out);
    if (time->high > time->low * 1.01)
        fprintf(out, " (95%% interval: %s to %s)", low.text, high.text);
}

static void put_rivals(FILE *out, const struct lp_scale_operation *operation)
{
    uint32_t rivals = operation->plausible & ~(1U << operation->growth);
    size_t count = (size_t)__builtin_popcount(rivals), index = 0;
    if (count == 0)
        return;
    fputs(" The interval allows for ", out);
    for (unsigned growth = 0; growth < LP_GROWTH_COUNT; growth++)
        if (rivals & (1U << growth))
            fprintf(out, "%s%s", lp_words_joint(index++, count), lp_growth_words(growth));
    fputs(" growth, which the data do not rule out.", out);
}

static void add_projection(const struct lp_flat_tree *lineup, struct lp_view *view)
{
    const struct lp_flat_tree_entry *root = lineup->long_pole;
    const struct lp_scale_operation *pole = root->operation;
    while (root->parent)
        root = root->parent;
    if (isnan(pole->projected_s.value))
        return;

    LP_AUTO(lp_phrase_done) struct lp_phrase phrase = {0};
    FILE *out = lp_phrase_open(&phrase);
    fprintf(out, "At %s it would take ", lp_scale_label(lineup->scale->at).text);
    put_projection(out, pole);
    /* Calls that run side by side can add up to more than their parent. */
    if (root->operation != pole && lp_growth_grows(root->operation->growth) &&
        root->operation->projected_s.value >= pole->projected_s.value) {
        fprintf(out, ", and all of %s ", root->operation->name);
        put_projection(out, root->operation);
    }
    if (pole->beyond > 1)
        fprintf(out, ". That scale is %s times the largest measured, %s.",
                lp_scale_label(pole->beyond).text, lp_scale_label(pole->max_scale).text);
    else if (lineup->scale->at < pole->min_scale)
        fprintf(out, ". That scale is below the smallest measured, %s.",
                lp_scale_label(pole->min_scale).text);
    else
        fputs(". That scale is within the range measured.", out);
    put_rivals(out, pole);
    lp_view_add_finding(view, LP_TONE_PLAIN, "%s", lp_phrase_text(&phrase));
}

static void add_long_pole(const struct lp_flat_tree *lineup, struct lp_view *view)
{
    const struct lp_scale_operation *pole = lineup->long_pole->operation;
    LP_AUTO(lp_freep) char *path = lp_flat_tree_path(lineup->long_pole);
    LP_AUTO(lp_phrase_done) struct lp_phrase phrase = {0};
    FILE *out = lp_phrase_open(&phrase);
    fprintf(out, "The long pole is %s. It grows %s", path, adverb(pole->growth));
    if (pole->growth == LP_GROWTH_LINEAR && pole->curve_factor_s > 0)
        fprintf(out, ", by %s for each one added", lp_seconds_label(pole->curve_factor_s).text);
    fputc('.', out);
    if (pole->child_count > 0 && pole->own_slope_s > pole->slope_s / 2)
        fputs(" Most of that is its own time, not its sub-operations'.", out);

    /* Calls explain the growth if, at their mean cost, they make most of the slope. */
    double middle = (pole->min_scale + pole->max_scale) / 2;
    double each_s = (pole->intercept_s + pole->slope_s * middle) / pole->calls;
    if (pole->calls_slope > 0 && pole->calls_slope * each_s > pole->slope_s / 2)
        fprintf(out, " It is called more often: %.3g more calls for each one added.",
                pole->calls_slope);
    lp_view_add_finding(view, LP_TONE_BAD, "%s", lp_phrase_text(&phrase));
    add_projection(lineup, view);
}

typedef bool entry_test(const struct lp_flat_tree_entry *entry);

/* Writes "a, b and 3 more", and gives how many passed. */
static size_t put_names(FILE *out, const struct lp_flat_tree *lineup, entry_test *passes,
                        const char *(*note)(const struct lp_scale_operation *operation))
{
    size_t count = 0, index = 0;
    for (size_t i = 0; i < lineup->count; i++)
        count += passes(&lineup->entries[i]);
    size_t named = count > MOST_NAMED ? MOST_NAMED - 1 : count;
    for (size_t i = 0; i < lineup->count && index < named; i++) {
        const struct lp_scale_operation *operation = lineup->entries[i].operation;
        if (passes(&lineup->entries[i]))
            fprintf(out, "%s%s (%s)", lp_words_joint(index++, LP_MIN(count, MOST_NAMED)),
                    operation->name, note(operation));
    }
    if (count > named)
        fprintf(out, " and %zu more", count - named);
    return count;
}

static const char *growth_note(const struct lp_scale_operation *operation)
{
    return lp_growth_words(operation->growth);
}

static const char *reason_note(const struct lp_scale_operation *operation)
{
    return lp_reason_words(operation->reason);
}

/* Beside the long pole, and not just a part of something already named. */
static bool also_grows(const struct lp_flat_tree_entry *entry)
{
    const struct lp_flat_tree_entry *above = entry->parent;
    while (above && !lp_growth_grows(above->operation->growth))
        above = above->parent;
    return lp_growth_grows(entry->operation->growth) && !entry->on_long_pole && !above;
}

static bool is_false_lead(const struct lp_flat_tree_entry *entry)
{
    return !entry->parent && entry->operation->candidate && !entry->operation->control &&
           !lp_scale_holds_growth(entry->operation);
}

static void add_list(const struct lp_flat_tree *lineup, struct lp_view *view, const char *lead,
                     entry_test *passes,
                     const char *(*note)(const struct lp_scale_operation *operation))
{
    LP_AUTO(lp_phrase_done) struct lp_phrase phrase = {0};
    if (put_names(lp_phrase_open(&phrase), lineup, passes, note) > 0)
        lp_view_add_finding(view, LP_TONE_DOUBT, "%s: %s.", lead, lp_phrase_text(&phrase));
}

static void add_no_growth(const struct lp_flat_tree *lineup, struct lp_view *view)
{
    size_t flat = 0, undecided = 0;
    for (size_t i = 0; i < lineup->count; i++) {
        const struct lp_scale_operation *operation = lineup->entries[i].operation;
        if (!operation->control && operation->samples > 0)
            ++*(operation->growth == LP_GROWTH_FLAT ? &flat : &undecided);
    }
    if (flat + undecided == 0)
        lp_view_add_finding(view, LP_TONE_DOUBT, "There is no operation to judge.");
    else if (undecided == 0)
        lp_view_add_finding(view, LP_TONE_GOOD,
                            "Nothing grows over the range measured, so there is no long pole.");
    else
        lp_view_add_finding(view, LP_TONE_DOUBT,
                            "Nothing is shown to grow, so no long pole is named: %zu undecided, "
                            "%zu flat. Larger scales, more repeats, a shuffled order or a control "
                            "would settle it.",
                            undecided, flat);
}

static void add_routine(const struct lp_scale *scale, struct lp_view *view)
{
    const struct lp_scale_routine *top = scale->by_name;
    if (scale->routine_count == 0 || top->places < 2 || !top->grows || !(top->share > 0))
        return;
    lp_view_add_finding(view, LP_TONE_DOUBT,
                        "By name, %s costs most: %.0f%% of all slope, from %" PRIu64
                        " places in %" PRIu64 " top-level operation%s.",
                        top->name, top->share * 100, top->places, top->roots,
                        lp_words_plural(top->roots));
}

static void add_controls(const struct lp_flat_tree *lineup, struct lp_view *view)
{
    bool used = false;
    for (size_t i = 0; i < lineup->count; i++)
        used |= lineup->entries[i].operation->controlled;
    for (size_t i = 0; used && i < lineup->count; i++) {
        const struct lp_scale_operation *operation = lineup->entries[i].operation;
        if (operation->control && fabs(operation->rise.value) >= 0.1)
            lp_view_add_finding(view, LP_TONE_PLAIN,
                                "The machine drifted: the no-op %s %s by %.0f%%. That is taken "
                                "out of the verdicts, and not out of the slopes.",
                                operation->name, operation->rise.value > 0 ? "rose" : "fell",
                                fabs(operation->rise.value) * 100);
    }
}

void lp_scale_add_findings(const struct lp_flat_tree *lineup, struct lp_view *view)
{
    if (lineup->long_pole)
        add_long_pole(lineup, view);
    else
        add_no_growth(lineup, view);
    add_list(lineup, view, "Also growing", also_grows, growth_note);
    add_routine(lineup->scale, view);
    add_list(lineup, view, "Candidates by r, but not shown to grow", is_false_lead, reason_note);
    add_controls(lineup, view);
}
