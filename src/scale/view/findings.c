/* The sentences at the top of a scale result's view. */
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "report/report.h"
#include "report/words.h"
#include "scale/measure.h"
#include "scale/remainder.h"
#include "scale/view/parts.h"

#define MOST_NAMED 4

static void put_adverb(FILE *out, enum lp_growth growth, double exponent)
{
    static const char *const words[LP_GROWTH_COUNT] = {
        [LP_GROWTH_LOG] = "logarithmically", [LP_GROWTH_LINEAR] = "linearly",
        [LP_GROWTH_NLOGN] = "as n log n",    [LP_GROWTH_QUADRATIC] = "quadratically",
        [LP_GROWTH_CUBIC] = "cubically",
    };
    if (growth == LP_GROWTH_POWER)
        fprintf(out, "as n^%.2f%s", exponent, exponent >= LP_MOST_EXPONENT ? " or faster" : "");
    else
        fputs(words[growth] ? words[growth] : "with its parts", out);
}

static void put_projection(FILE *out, const struct lp_scale *scale,
                           const struct lp_scale_operation *operation)
{
    const struct lp_estimate *time = &operation->projected_s;
    struct lp_label low = lp_scale_amount(scale, time->low),
                    high = lp_scale_amount(scale, time->high);
    fputs(lp_scale_amount(scale, time->value).text, out);
    if (time->high > time->low * 1.01)
        fprintf(out, " (95%% interval: %s to %s)", low.text, high.text);
}

static void put_other_curves(FILE *out, const struct lp_scale_operation *operation)
{
    uint32_t others = operation->plausible & ~(1U << operation->growth | 1U << operation->curve);
    if (lp_growth_grows(operation->alternative))
        others &= ~(1U << operation->alternative);
    size_t count = (size_t)__builtin_popcount(others), index = 0;
    if (count == 0)
        return;
    fputs(" The interval allows for ", out);
    for (unsigned growth = 0; growth < LP_GROWTH_COUNT; growth++)
        if (others & (1U << growth))
            fprintf(out, "%s%s", lp_words_joint(index++, count), lp_scale_growth_words(growth));
    fputs(" growth, which the data do not rule out.", out);
}

static void add_projection_finding(const struct lp_flat_tree *tree, struct lp_view *view)
{
    const struct lp_flat_tree_entry *root = tree->long_pole;
    const struct lp_scale_operation *pole = root->operation;
    while (root->parent)
        root = root->parent;
    if (isnan(pole->projected_s.value))
        return;

    LP_AUTO(lp_phrase_done) struct lp_phrase phrase = {0};
    FILE *out = lp_phrase_open(&phrase);
    fprintf(out, "At %s it would %s ", lp_scale_label(tree->scale->at).text,
            tree->scale->unit ? "be" : "take");
    if (lp_growth_grows(pole->alternative)) {
        fprintf(out, "%s if it grows ", lp_scale_amount(tree->scale, pole->alternative_s).text);
        put_adverb(out, pole->alternative, pole->alternative_exponent);
        fputs(", and otherwise ", out);
    }
    put_projection(out, tree->scale, pole);
    /* Calls that run side by side can add up to more than their parent. */
    if (root->operation != pole && lp_growth_grows(root->operation->growth) &&
        root->operation->projected_s.value >= pole->projected_s.value) {
        fprintf(out, ", and all of %s ", root->operation->name);
        put_projection(out, tree->scale, root->operation);
    }
    if (pole->beyond > 1)
        fprintf(out, ". That scale is %s times the largest measured, %s.",
                lp_scale_label(pole->beyond).text, lp_scale_label(pole->max_scale).text);
    else if (tree->scale->at < pole->min_scale)
        fprintf(out, ". That scale is below the smallest measured, %s.",
                lp_scale_label(pole->min_scale).text);
    else
        fputs(". That scale is within the range measured.", out);
    put_other_curves(out, pole);
    lp_view_add_finding(view, LP_TONE_PLAIN, "%s", lp_phrase_text(&phrase));
}

static void put_step(FILE *out, const struct lp_scale *scale,
                     const struct lp_scale_operation *operation)
{
    fprintf(out, "steps from %s to %s between %s and %s",
            lp_scale_amount(scale, operation->step_from_s).text,
            lp_scale_amount(scale, operation->step_to_s).text,
            lp_scale_label(operation->step_after).text, lp_scale_label(operation->step_at).text);
}

/* "grows linearly, by 5 ms for each one added" */
static void put_growth(FILE *out, const struct lp_scale *scale,
                       const struct lp_scale_operation *operation)
{
    enum lp_growth term = operation->growth;
    if (term == LP_GROWTH_STEP) {
        put_step(out, scale, operation);
        term = operation->curve;
        if (!lp_growth_grows(term)) {
            fputs(operation->step_at < operation->max_scale ? ", with no growth shown after that"
                                                            : ", where the data end",
                  out);
            return;
        }
        fputs(", and then ", out);
    }
    fputs("grows ", out);
    put_adverb(out, term, operation->exponent);
    if (lp_growth_grows(operation->alternative)) {
        fputs(" or ", out);
        put_adverb(out, operation->alternative, operation->alternative_exponent);
        fputs(": the data cannot tell which", out);
    } else if (lp_growth_grows(operation->lower)) {
        double last = operation->max_scale;
        double share = operation->curve_factor_s * lp_growth_term(term, last) /
                       lp_scale_curve_at(operation, last);
        fprintf(out, ": beside a %s term, the %s one is %.0f%% of the %s at %s",
                lp_scale_growth_words(operation->lower), lp_scale_growth_words(term),
                fmin(share, 1) * 100, lp_scale_measure_words(scale), lp_scale_label(last).text);
    } else if (term == LP_GROWTH_LINEAR && operation->curve_factor_s > 0) {
        fprintf(out, ", by %s for each one added",
                lp_scale_amount(scale, operation->curve_factor_s).text);
    }
}

/* What more would have to be measured. */
static void add_unsettled(const struct lp_flat_tree *tree, struct lp_view *view)
{
    const struct lp_scale *scale = tree->scale;
    const struct lp_scale_operation *pole = tree->long_pole->operation;
    const struct lp_scale_operation *rival =
        lp_scale_find(scale, &scale->rival, scale->rival.count);
    if (lp_growth_grows(pole->open_term))
        lp_view_add_finding(view, LP_TONE_DOUBT,
                            "A %s term is neither shown nor ruled out. Measuring up to about %s "
                            "would settle it.",
                            lp_scale_growth_words(pole->open_term),
                            lp_scale_label(pole->settle_scale).text);
    else if (lp_growth_grows(pole->alternative))
        lp_view_add_finding(view, LP_TONE_DOUBT, "Measuring up to about %s would tell them apart.",
                            lp_scale_label(pole->settle_scale).text);
    if (rival && rival->projected_s.high > 0)
        lp_view_add_finding(
            view, LP_TONE_DOUBT,
            "The long pole is not settled: %s could reach %s at %s. Measuring up "
            "to about %s would tell more.",
            rival->name, lp_scale_amount(scale, rival->projected_s.high).text,
            lp_scale_label(scale->at).text,
            lp_scale_label(fmax(rival->settle_scale,
                                fmin(4 * rival->max_scale, fmax(scale->at, rival->max_scale))))
                .text);
}

static void add_long_pole(const struct lp_flat_tree *tree, struct lp_view *view)
{
    const struct lp_scale *scale = tree->scale;
    const struct lp_scale_operation *pole = tree->long_pole->operation;
    LP_AUTO(lp_freep) char *path = lp_flat_tree_path(tree->long_pole);
    LP_AUTO(lp_phrase_done) struct lp_phrase phrase = {0};
    FILE *out = lp_phrase_open(&phrase);
    fprintf(out, "The long pole is %s. It ", path);
    put_growth(out, scale, pole);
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
    add_projection_finding(tree, view);
    add_unsettled(tree, view);
}

typedef bool entry_test(const struct lp_flat_tree_entry *entry);
typedef char *entry_note(const struct lp_scale_operation *operation); /* A new string. */

/* Writes "a, b and 3 more", and gives how many passed. */
static size_t put_names(FILE *out, const struct lp_flat_tree *tree, entry_test *passes,
                        entry_note *note)
{
    size_t count = 0, index = 0;
    for (size_t i = 0; i < tree->count; i++)
        count += passes(&tree->entries[i]);
    size_t named = count > MOST_NAMED ? MOST_NAMED - 1 : count;
    for (size_t i = 0; i < tree->count && index < named; i++) {
        const struct lp_scale_operation *operation = tree->entries[i].operation;
        if (!passes(&tree->entries[i]))
            continue;
        LP_AUTO(lp_freep) char *text = note(operation);
        fprintf(out, "%s%s (%s)", lp_words_joint(index++, LP_MIN(count, MOST_NAMED)),
                operation->name, text);
    }
    if (count > named)
        fprintf(out, " and %zu more", count - named);
    return count;
}

static char *growth_note(const struct lp_scale_operation *operation)
{
    return lp_strdup(lp_scale_verdict_words(operation).text);
}

static char *reason_note(const struct lp_scale_operation *operation)
{
    return lp_strdup(lp_scale_reason_words(operation->reason));
}

/* Beside the long pole, and not just a part of something already named. */
static bool grows_apart(const struct lp_flat_tree_entry *entry)
{
    const struct lp_flat_tree_entry *above = entry->parent;
    while (above && !lp_growth_grows(above->operation->growth))
        above = above->parent;
    return lp_growth_grows(entry->operation->growth) && !entry->on_long_pole && !above;
}

static bool also_grows(const struct lp_flat_tree_entry *entry)
{
    return grows_apart(entry) && !entry->operation->asynchronous;
}

static bool grows_unawaited(const struct lp_flat_tree_entry *entry)
{
    return grows_apart(entry) && entry->operation->asynchronous;
}

static bool is_unconfirmed_candidate(const struct lp_flat_tree_entry *entry)
{
    return !entry->parent && entry->operation->candidate && !entry->operation->control &&
           entry->operation->reason != LP_REASON_ONE_SWEEP &&
           !lp_scale_holds_growth(entry->operation);
}

static void add_list(const struct lp_flat_tree *tree, struct lp_view *view, const char *lead,
                     entry_test *passes, entry_note *note)
{
    LP_AUTO(lp_phrase_done) struct lp_phrase phrase = {0};
    if (put_names(lp_phrase_open(&phrase), tree, passes, note) > 0)
        lp_view_add_finding(view, LP_TONE_DOUBT, "%s: %s.", lead, lp_phrase_text(&phrase));
}

static void add_no_growth(const struct lp_flat_tree *tree, struct lp_view *view)
{
    size_t flat = 0, undecided = 0, doubted = 0;
    const char *nothing = "Nothing";
    for (size_t i = 0; i < tree->count; i++) {
        const struct lp_scale_operation *operation = tree->entries[i].operation;
        if (operation->asynchronous)
            nothing = "Nothing that is waited for";
        else if (!operation->control && operation->samples > 0)
            ++*(operation->growth == LP_GROWTH_FLAT ? &flat : &undecided);
    }
    for (size_t i = 0; i < tree->count; i++)
        doubted += tree->entries[i].operation->reason == LP_REASON_ONE_SWEEP;
    if (flat + undecided == 0)
        lp_view_add_finding(view, LP_TONE_DOUBT, "There is no operation to judge.");
    else if (undecided == 0)
        lp_view_add_finding(view, LP_TONE_GOOD,
                            "%s grows over the range measured, so there is no long pole.", nothing);
    else
        lp_view_add_finding(view, LP_TONE_DOUBT,
                            "%s is shown to grow, so no long pole is named: %zu undecided, "
                            "%zu flat.%s",
                            nothing, undecided, flat,
                            doubted == undecided
                                ? ""
                                : " Larger scales, more repeats, a shuffled order or a control "
                                  "would settle it.");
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

static void add_controls(const struct lp_flat_tree *tree, struct lp_view *view)
{
    bool used = false;
    for (size_t i = 0; i < tree->count; i++)
        used |= tree->entries[i].operation->controlled;
    for (size_t i = 0; used && i < tree->count; i++) {
        const struct lp_scale_operation *operation = tree->entries[i].operation;
        if (operation->control && fabs(operation->rise.value) >= 0.1)
            lp_view_add_finding(view, LP_TONE_PLAIN,
                                "The machine drifted: the no-op %s %s by %.0f%%. That is taken "
                                "out of the verdicts, and not out of the slopes.",
                                operation->name, operation->rise.value > 0 ? "rose" : "fell",
                                fabs(operation->rise.value) * 100);
    }
}

/* Steps off the long pole, and rises that one sweep cannot prove. */
static void add_other_rises(const struct lp_flat_tree *tree, struct lp_view *view)
{
    for (size_t i = 0, named = 0; i < tree->count && named < MOST_NAMED; i++) {
        const struct lp_scale_operation *operation = tree->entries[i].operation;
        bool doubted = operation->reason == LP_REASON_ONE_SWEEP;
        if (!doubted && (isnan(operation->step_at) || &tree->entries[i] == tree->long_pole))
            continue;
        LP_AUTO(lp_phrase_done) struct lp_phrase phrase = {0};
        FILE *out = lp_phrase_open(&phrase);
        if (isnan(operation->step_at))
            fprintf(out, "rises by %.0f%%", operation->rise.value * 100);
        else
            put_step(out, tree->scale, operation);
        lp_view_add_finding(view, LP_TONE_DOUBT, "%s %s%s.", operation->name,
                            lp_phrase_text(&phrase),
                            doubted ? " in one ordered sweep, as it would if the machine slowed "
                                      "down. A control, a shuffled order or a second sweep would "
                                      "settle it"
                                    : "");
        named++;
    }
}

/* Where the time goes, for when no growth says what matters. */

#define TOTAL_ROWS 15

struct own_total {
    const struct lp_flat_tree_entry *entry;
    double own_s;
};

static int by_own_total(const void *left, const void *right)
{
    const struct own_total *a = left, *b = right;
    return a->own_s != b->own_s ? (a->own_s < b->own_s ? 1 : -1)
                                : (a->entry > b->entry) - (a->entry < b->entry);
}

static double own_total_s(const struct lp_scale_operation *operation)
{
    double children_s = 0;
    for (size_t i = 0; i < operation->child_count; i++)
        children_s += fmax(operation->children[i].total_s, 0);
    return operation->control || operation->asynchronous
               ? 0
               : lp_remainder_s(operation->total_s, children_s);
}

static void add_totals(const struct lp_flat_tree *tree, struct lp_view *view)
{
    const struct lp_scale *scale = tree->scale;
    LP_AUTO(lp_freep) struct own_total *totals = lp_alloc_array(tree->count, sizeof(*totals));
    double all_s = 0;
    for (size_t i = 0; i < tree->count; i++) {
        totals[i] = (struct own_total){&tree->entries[i], own_total_s(tree->entries[i].operation)};
        all_s += totals[i].own_s;
    }
    if (!(all_s > 0) || scale->unit)
        return;
    qsort(totals, tree->count, sizeof(*totals), by_own_total);
    struct lp_table table = {.title = lp_words("Where the time goes")};
    for (size_t i = 0; i < LP_MIN(tree->count, TOTAL_ROWS) && totals[i].own_s > 0; i++) {
        const struct lp_scale_operation *operation = totals[i].entry->operation;
        LP_AUTO(lp_freep) char *path = lp_flat_tree_path(totals[i].entry);
        struct lp_label each = lp_scale_amount(scale, totals[i].own_s / (double)operation->samples);
        if (i == 0)
            lp_view_add_finding(view, LP_TONE_PLAIN,
                                "Most time goes to %s: %.0f%% of all, at %s a run.", path,
                                totals[i].own_s / all_s * 100, each.text);
        lp_table_add_row(&table, LP_TONE_PLAIN);
        lp_table_put_text(&table, "operation", "%s", lp_words_shorten(path, NAME_WIDTH).text);
        lp_table_put_count(&table, "runs", operation->samples);
        lp_table_put_text(&table, "own time", "%s", lp_scale_amount(scale, totals[i].own_s).text)
            ->numeric = true;
        lp_table_put_text(&table, "a run", "%s", each.text)->numeric = true;
        lp_table_put_number(&table, "share", totals[i].own_s / all_s, LP_QUANTITY_FRACTION);
    }
    lp_view_add_table(view, &table);
}

void lp_scale_add_findings(const struct lp_flat_tree *tree, struct lp_view *view)
{
    if (tree->long_pole)
        add_long_pole(tree, view);
    else
        add_no_growth(tree, view);
    add_other_rises(tree, view);
    add_list(tree, view, "Also growing", also_grows, growth_note);
    add_list(tree, view, "Growing, but asynchronous, so no caller waits for it", grows_unawaited,
             growth_note);
    add_routine(tree->scale, view);
    add_list(tree, view, "Candidates by r, but not shown to grow", is_unconfirmed_candidate,
             reason_note);
    add_controls(tree, view);
    if (!tree->long_pole)
        add_totals(tree, view);
}
