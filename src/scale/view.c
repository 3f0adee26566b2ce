#include "scale/view.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/units.h"
#include "report/report.h"
#include "report/words.h"
#include "scale/measure.h"
#include "scale/scale.h"
#include "scale/view_throughput.h"

/* How a scale result's figures and verdicts are put, in every part of its view. */

/* "linear", "n log n", "undecided". */
static const char *growth_words(enum lp_growth growth)
{
    return growth == LP_GROWTH_NLOGN ? "n log n" : lp_growth_names[growth];
}

/* "quadratic", or "quadratic or linear" where the data fit both. */
static struct lp_label verdict_words(const struct lp_scale_operation *operation)
{
    struct lp_label label;
    const char *named = growth_words(operation->growth);
    if (!lp_growth_grows(operation->alternative) || operation->growth == LP_GROWTH_STEP)
        snprintf(label.text, sizeof(label.text), "%s", named);
    else if (operation->alternative == LP_GROWTH_POWER)
        snprintf(label.text, sizeof(label.text), "%s or n^%.2f", named,
                 operation->alternative_exponent);
    else
        snprintf(label.text, sizeof(label.text), "%s or %s", named,
                 growth_words(operation->alternative));
    return label;
}

/* Why an operation has no verdict of growth, as a clause: "the scatter is too wide". */
static const char *reason_words(enum lp_growth_reason reason)
{
    static const char *const words[] = {
        [LP_REASON_GROWS] = "it rises beyond noise and drift",
        [LP_REASON_NO_RISE] = "any rise is too small to matter",
        [LP_REASON_FALLS] = "it gets quicker",
        [LP_REASON_NO_SAMPLES] = "it was not timed itself",
        [LP_REASON_ONE_SCALE] = "there is only one scale",
        [LP_REASON_FEW_POINTS] = "there are too few points",
        [LP_REASON_NOISE] = "the scatter is too wide",
        [LP_REASON_DRIFT] = "the times wander as a machine's drift does",
        [LP_REASON_SMALL_RISE] = "the rise is too small to tell from drift",
        [LP_REASON_ONE_END] = "the rise is all at one end, like a warm-up or a stall",
        [LP_REASON_CONTROL] = "it is a no-op",
        [LP_REASON_ONE_SWEEP] = "a modest rise in one ordered sweep could be the machine's drift",
        [LP_REASON_THROUGHPUT] = "it is a throughput",
    };
    return words[reason];
}

/* A figure in the unit of what was fitted. */
static struct lp_label amount(const struct lp_scale *scale, double value)
{
    return lp_measure_label(scale->unit, value);
}

/* An axis counts time in nanoseconds. */
static double axis_factor(const struct lp_scale *scale)
{
    return scale->unit ? 1 : 1e9;
}

static enum lp_quantity axis_quantity(const struct lp_scale *scale)
{
    return scale->unit ? LP_QUANTITY_NUMBER : LP_QUANTITY_DURATION;
}

/* "time", "rss_bytes". */
static const char *measure_words(const struct lp_scale *scale)
{
    return scale->unit && scale->measure ? scale->measure : "time";
}

/* A scale result's operations in the order of its tree. */

struct flat_tree_entry {
    const struct lp_scale_operation *operation;
    const struct flat_tree_entry *parent; /* NULL for a root. */
    uint32_t depth;
    bool on_long_pole;
};

/* Borrows the result. */
struct flat_tree {
    const struct lp_scale *scale;
    struct flat_tree_entry *entries;
    size_t count;
    const struct flat_tree_entry *long_pole; /* Its last operation, or NULL. */
};

static size_t count_all(const struct lp_scale_operation *operations, size_t count)
{
    size_t total = count;
    for (size_t i = 0; i < count; i++)
        total += count_all(operations[i].children, operations[i].child_count);
    return total;
}

static void flatten(struct flat_tree *tree, const struct lp_scale_operation *operations,
                    size_t count, const struct flat_tree_entry *parent)
{
    const struct lp_scale_path *pole = &tree->scale->long_pole;
    uint32_t depth = parent ? parent->depth + 1 : 0;
    for (size_t i = 0; i < count; i++) {
        struct flat_tree_entry *entry = &tree->entries[tree->count++];
        bool on_pole = (!parent || parent->on_long_pole) && depth < pole->count &&
                       strcmp(pole->names[depth], operations[i].name) == 0;
        *entry = (struct flat_tree_entry){&operations[i], parent, depth, on_pole};
        if (on_pole && depth + 1 == pole->count)
            tree->long_pole = entry;
        flatten(tree, operations[i].children, operations[i].child_count, entry);
    }
}

static struct flat_tree flat_tree_of(const struct lp_scale *scale)
{
    struct flat_tree tree = {.scale = scale};
    tree.entries =
        lp_alloc_array(count_all(scale->operations, scale->count), sizeof(*tree.entries));
    flatten(&tree, scale->operations, scale->count, NULL);
    return tree;
}

static void flat_tree_done(struct flat_tree *tree)
{
    free(tree->entries);
    *tree = (struct flat_tree){0};
}

/* A new string: "tenant_add > link_list". */
static char *flat_tree_path(const struct flat_tree_entry *entry)
{
    if (!entry->parent)
        return lp_strdup(entry->operation->name);
    LP_AUTO(lp_freep) char *above = flat_tree_path(entry->parent);
    return lp_format("%s > %s", above, entry->operation->name);
}

static enum lp_tone flat_tree_tone(const struct flat_tree_entry *entry)
{
    if (entry->on_long_pole)
        return LP_TONE_BAD;
    return lp_growth_grows(entry->operation->growth) ? LP_TONE_DOUBT : LP_TONE_PLAIN;
}

/* The round of flat_tree_choose() in which it is taken. */
static int precedence(const struct flat_tree_entry *entry)
{
    if (entry->on_long_pole)
        return 0;
    return (lp_scale_holds_growth(entry->operation) ? 1 : 3) + (entry->parent != NULL);
}

/* A new array that says, for each entry, whether it is among the `most` that matter most: the long
 * pole, then what grows, then the rest, from the top of the tree. A chosen one's parent is too. */
static bool *flat_tree_choose(const struct flat_tree *tree, size_t most)
{
    bool *chosen = lp_alloc_array(tree->count, sizeof(*chosen));
    size_t count = 0;
    for (int round = 0; round <= 4; round++) {
        for (size_t i = 0; i < tree->count && count < most; i++) {
            const struct flat_tree_entry *entry = &tree->entries[i];
            if (chosen[i] || precedence(entry) != round ||
                (entry->parent && !chosen[entry->parent - tree->entries]))
                continue;
            chosen[i] = true;
            count++;
        }
    }
    return chosen;
}

/* The sentences at the top of a scale result's view. */

#define MOST_NAMED 4
#define NAME_WIDTH 40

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
    struct lp_label low = amount(scale, time->low), high = amount(scale, time->high);
    fputs(amount(scale, time->value).text, out);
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
            fprintf(out, "%s%s", lp_words_joint(index++, count), growth_words(growth));
    fputs(" growth, which the data do not rule out.", out);
}

static void add_projection_finding(const struct flat_tree *tree, struct lp_view *view)
{
    const struct flat_tree_entry *root = tree->long_pole;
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
        fprintf(out, "%s if it grows ", amount(tree->scale, pole->alternative_s).text);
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
            amount(scale, operation->step_from_s).text, amount(scale, operation->step_to_s).text,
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
                growth_words(operation->lower), growth_words(term), fmin(share, 1) * 100,
                measure_words(scale), lp_scale_label(last).text);
    } else if (term == LP_GROWTH_LINEAR && operation->curve_factor_s > 0) {
        fprintf(out, ", by %s for each one added", amount(scale, operation->curve_factor_s).text);
    }
}

/* What more would have to be measured. */
static void add_unsettled(const struct flat_tree *tree, struct lp_view *view)
{
    const struct lp_scale *scale = tree->scale;
    const struct lp_scale_operation *pole = tree->long_pole->operation;
    const struct lp_scale_operation *rival =
        lp_scale_find(scale, &scale->rival, scale->rival.count);
    if (lp_growth_grows(pole->open_term))
        lp_view_add_finding(view, LP_TONE_DOUBT,
                            "A %s term is neither shown nor ruled out. Measuring up to about %s "
                            "would settle it.",
                            growth_words(pole->open_term), lp_scale_label(pole->settle_scale).text);
    else if (lp_growth_grows(pole->alternative))
        lp_view_add_finding(view, LP_TONE_DOUBT, "Measuring up to about %s would tell them apart.",
                            lp_scale_label(pole->settle_scale).text);
    if (rival && rival->projected_s.high > 0)
        lp_view_add_finding(
            view, LP_TONE_DOUBT,
            "The long pole is not settled: %s could reach %s at %s. Measuring up "
            "to about %s would tell more.",
            rival->name, amount(scale, rival->projected_s.high).text,
            lp_scale_label(scale->at).text,
            lp_scale_label(fmax(rival->settle_scale,
                                fmin(4 * rival->max_scale, fmax(scale->at, rival->max_scale))))
                .text);
}

static void add_long_pole(const struct flat_tree *tree, struct lp_view *view)
{
    const struct lp_scale *scale = tree->scale;
    const struct lp_scale_operation *pole = tree->long_pole->operation;
    LP_AUTO(lp_freep) char *path = flat_tree_path(tree->long_pole);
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

typedef bool entry_test(const struct flat_tree_entry *entry);
typedef char *entry_note(const struct lp_scale_operation *operation); /* A new string. */

/* Writes "a, b and 3 more", and gives how many passed. */
static size_t put_names(FILE *out, const struct flat_tree *tree, entry_test *passes,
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
    return lp_strdup(verdict_words(operation).text);
}

static char *reason_note(const struct lp_scale_operation *operation)
{
    return lp_strdup(reason_words(operation->reason));
}

/* Beside the long pole, and not just a part of something already named. */
static bool grows_apart(const struct flat_tree_entry *entry)
{
    const struct flat_tree_entry *above = entry->parent;
    while (above && !lp_growth_grows(above->operation->growth))
        above = above->parent;
    return lp_growth_grows(entry->operation->growth) && !entry->on_long_pole && !above;
}

static bool also_grows(const struct flat_tree_entry *entry)
{
    return grows_apart(entry) && !entry->operation->asynchronous;
}

static bool grows_unawaited(const struct flat_tree_entry *entry)
{
    return grows_apart(entry) && entry->operation->asynchronous;
}

static bool is_unconfirmed_candidate(const struct flat_tree_entry *entry)
{
    return !entry->parent && entry->operation->candidate && !entry->operation->control &&
           entry->operation->reason != LP_REASON_ONE_SWEEP &&
           !lp_scale_holds_growth(entry->operation);
}

static void add_list(const struct flat_tree *tree, struct lp_view *view, const char *lead,
                     entry_test *passes, entry_note *note)
{
    LP_AUTO(lp_phrase_done) struct lp_phrase phrase = {0};
    if (put_names(lp_phrase_open(&phrase), tree, passes, note) > 0)
        lp_view_add_finding(view, LP_TONE_DOUBT, "%s: %s.", lead, lp_phrase_text(&phrase));
}

static void add_no_growth(const struct flat_tree *tree, struct lp_view *view)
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

static void add_controls(const struct flat_tree *tree, struct lp_view *view)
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
static void add_other_rises(const struct flat_tree *tree, struct lp_view *view)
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
    const struct flat_tree_entry *entry;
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
    double own_s = operation->control || operation->asynchronous ? 0 : operation->total_s;
    for (size_t i = 0; i < operation->child_count; i++)
        own_s -= fmax(operation->children[i].total_s, 0);
    return fmax(own_s, 0);
}

static void add_totals(const struct flat_tree *tree, struct lp_view *view)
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
        LP_AUTO(lp_freep) char *path = flat_tree_path(totals[i].entry);
        struct lp_label each = amount(scale, totals[i].own_s / (double)operation->samples);
        if (i == 0)
            lp_view_add_finding(view, LP_TONE_PLAIN,
                                "Most time goes to %s: %.0f%% of all, at %s a run.", path,
                                totals[i].own_s / all_s * 100, each.text);
        lp_table_add_row(&table, LP_TONE_PLAIN);
        lp_table_put_text(&table, "operation", "%s", lp_words_shorten(path, NAME_WIDTH).text);
        lp_table_put_count(&table, "runs", operation->samples);
        lp_table_put_text(&table, "own time", "%s", amount(scale, totals[i].own_s).text)->numeric =
            true;
        lp_table_put_text(&table, "a run", "%s", each.text)->numeric = true;
        lp_table_put_number(&table, "share", totals[i].own_s / all_s, LP_QUANTITY_FRACTION);
    }
    lp_view_add_table(view, &table);
}

static void add_findings(const struct flat_tree *tree, struct lp_view *view)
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

/* The charts of a scale result's view: the tree, and each operation's fit and projection. */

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

static void add_tree_chart(const struct flat_tree *tree, struct lp_view *view)
{
    const struct lp_scale *scale = tree->scale;
    struct lp_chart chart = {
        .kind = LP_CHART_TREE,
        .title = lp_words("Where the slope comes from"),
        .caption = lp_words("Each box is as wide as its least-squares slope. What its "
                            "sub-operations leave uncovered is its own."),
        .x = {.title = lp_words("%s for each one added", measure_words(scale)),
              .quantity = axis_quantity(scale)},
        .bad_means = "the long pole",
        .doubt_means = "grows",
    };
    LP_AUTO(lp_freep) struct child_space *spaces = lp_alloc_array(tree->count, sizeof(*spaces));
    struct child_space top = {0, 1};
    double total = 0;
    for (size_t i = 0; i < tree->scale->count; i++)
        total += width_of(&tree->scale->operations[i]);

    for (size_t i = 0; i < tree->count; i++) {
        const struct flat_tree_entry *entry = &tree->entries[i];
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
                                          amount(scale, operation->slope_s).text,
                                          amount(scale, operation->own_slope_s).text,
                                          verdict_words(operation).text),
                        .from = from * axis_factor(scale),
                        .to = (from + width) * axis_factor(scale),
                        .depth = entry->depth,
                        .tone = flat_tree_tone(entry),
                    });
    }
    lp_view_add_chart(view, &chart);
}

static struct lp_chart start_plot(const struct lp_scale *scale, enum lp_axis_scale axes)
{
    return (struct lp_chart){
        .x = {.title = lp_words("%s", scale->scale_name ? scale->scale_name : "scale"),
              .scale = axes},
        .y = {.title = lp_words("%s", measure_words(scale)),
              .scale = axes,
              .quantity = axis_quantity(scale)},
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
                .y = at->median_s * axis_factor(scale),
                .low = with_range ? at->min_s * axis_factor(scale) : 0,
                /* One stall must not flatten the rest; the hover text has it. */
                .high = with_range ? fmin(at->max_s, 2 * highest) * axis_factor(scale) : 0,
                .tone = at->set_aside ? LP_TONE_DOUBT : LP_TONE_PLAIN,
                .hover = lp_words("at %s: median %s of %" PRIu64 ", from %s to %s",
                                  lp_scale_label(at->scale).text, amount(scale, at->median_s).text,
                                  at->samples, amount(scale, at->min_s).text,
                                  amount(scale, at->max_s).text),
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
            lp_series_add(series, (struct lp_point){.x = x, .y = y * axis_factor(scale)});
    }
}

static void add_fit(const struct lp_scale *scale, const struct lp_scale_operation *operation,
                    const char *path, struct lp_view *view)
{
    struct lp_chart chart = start_plot(scale, LP_AXIS_LINEAR);
    chart.title = lp_words("%s", path);
    chart.caption =
        lp_words("Verdict: %s, since %s. Points are medians, with the range of their samples.%s",
                 verdict_words(operation).text, reason_words(operation->reason),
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
    chart.caption =
        lp_words("%s at %s. The band, %s to %s there, is the 95%% interval over every curve that "
                 "is still plausible.",
                 amount(scale, operation->projected_s.value).text, lp_scale_label(scale->at).text,
                 amount(scale, operation->projected_s.low).text,
                 amount(scale, operation->projected_s.high).text);
    add_points(&chart, scale, operation, false);
    chart.lead_series = chart.series_count;
    struct lp_series *band = lp_chart_add_series(&chart, LP_SERIES_BAND, "projection");
    band->is_fitted = true;
    for (size_t i = 0; i < operation->trace_count; i++) {
        const struct lp_scale_trace *at = &operation->trace[i];
        if (at->scale > 0 && at->seconds.value > 0)
            lp_series_add(band, (struct lp_point){
                                    .x = at->scale,
                                    .y = at->seconds.value * axis_factor(scale),
                                    .low = fmax(at->seconds.low, at->seconds.value / 1e3) *
                                           axis_factor(scale),
                                    .high = at->seconds.high * axis_factor(scale),
                                    .hover = at->scale > operation->max_scale
                                                 ? lp_words("at %s: %s, from %s to %s",
                                                            lp_scale_label(at->scale).text,
                                                            amount(scale, at->seconds.value).text,
                                                            amount(scale, at->seconds.low).text,
                                                            amount(scale, at->seconds.high).text)
                                                 : NULL,
                                });
    }
    lp_ticks_add(&chart.rules, operation->max_scale, "end of the data");
    lp_view_add_chart(view, &chart);
}

static void add_charts(const struct flat_tree *tree, struct lp_view *view)
{
    if (tree->count > 1)
        add_tree_chart(tree, view);
    LP_AUTO(lp_freep) bool *chosen = flat_tree_choose(tree, LP_SCALE_MOST_DRAWN);
    if (tree->count > LP_SCALE_MOST_DRAWN)
        lp_view_add_fact(view, "Charted", "%d of %zu operations", LP_SCALE_MOST_DRAWN, tree->count);

    /* The long pole comes first, then the rest of what grows. */
    static const enum lp_tone tones[] = {LP_TONE_BAD, LP_TONE_DOUBT, LP_TONE_PLAIN};
    for (size_t round = 0; round < LP_COUNT(tones); round++) {
        for (size_t i = 0; i < tree->count; i++) {
            const struct flat_tree_entry *entry = &tree->entries[i];
            if (!chosen[i] || flat_tree_tone(entry) != tones[round])
                continue;
            LP_AUTO(lp_freep) char *path = flat_tree_path(entry);
            add_fit(tree->scale, entry->operation, path, view);
            add_projection_chart(tree->scale, entry->operation, path, view);
        }
    }
}

/* The tables of a scale result's view, and its records. */

#define TREE_ROWS 50
#define DETAIL_ROWS 2000
#define ROUTINE_ROWS 5
#define DEEPEST_INDENT 8

static struct lp_column *put_amount(struct lp_table *table, const struct lp_scale *scale,
                                    const char *column, double value)
{
    struct lp_column *put = lp_table_put_text(table, column, "%s", amount(scale, value).text);
    put->numeric = true;
    return put;
}

static struct lp_column *put_fixed(struct lp_table *table, const char *column, int places,
                                   double value)
{
    struct lp_column *put = isnan(value) ? lp_table_put_text(table, column, "-")
                                         : lp_table_put_text(table, column, "%.*f", places, value);
    put->numeric = true;
    return put;
}

/* Dots, since a web page would swallow spaces. A long name keeps its two ends. */
static void put_indented(struct lp_table *table, const struct flat_tree_entry *entry)
{
    static const char dots[2 * DEEPEST_INDENT + 1] = ". . . . . . . . ";
    const char *name = entry->operation->name, *mark = entry->on_long_pole ? " <" : "";
    int indent = 2 * (int)LP_MIN(entry->depth, DEEPEST_INDENT);
    size_t room = NAME_WIDTH - (size_t)indent - strlen(mark);
    lp_table_put_text(table, "operation", "%.*s%s%s", indent, dots,
                      lp_words_shorten(name, room).text, mark);
}

struct optional_columns {
    bool nested, calls, cpu;
};

static struct optional_columns optional_columns_of(const struct flat_tree *tree)
{
    struct optional_columns shown = {0};
    for (size_t i = 0; i < tree->count; i++) {
        const struct lp_scale_operation *operation = tree->entries[i].operation;
        shown.nested |= operation->child_count > 0;
        shown.calls |= !isnan(operation->calls) && operation->calls != 1;
        shown.cpu |= !isnan(operation->cpu_slope_s);
    }
    return shown;
}

static void put_tree_row(struct lp_table *table, const struct lp_scale *scale,
                         const struct flat_tree_entry *entry, const char *at_column,
                         struct optional_columns shown)
{
    const struct lp_scale_operation *operation = entry->operation;
    bool grows = lp_growth_grows(operation->growth);
    lp_table_add_row(table, flat_tree_tone(entry));
    put_indented(table, entry);
    lp_table_put_text(table, "growth", "%s",
                      operation->control        ? "control"
                      : operation->samples == 0 ? "-"
                                                : verdict_words(operation).text);
    if (at_column)
        put_amount(table, scale, at_column, grows ? operation->projected_s.value : NAN);
    put_amount(table, scale, "slope", operation->slope_s);
    put_fixed(table, "r", 2, operation->r);
    lp_table_put_text(table, "doubling", "%s", lp_scale_label(operation->doubling_scale).text)
        ->numeric = true;
    if (shown.nested)
        put_amount(table, scale, "own slope",
                   operation->child_count > 0 ? operation->own_slope_s : NAN)
            ->optional = true;
    if (shown.calls)
        lp_table_put_number(table, "calls", operation->calls, LP_QUANTITY_NUMBER)->optional = true;
    put_fixed(table, "r2", 2, operation->r * operation->r)->optional = true;
}

static void add_tree_table(const struct flat_tree *tree, struct lp_view *view,
                           struct optional_columns shown)
{
    bool projected = false;
    for (size_t i = 0; i < tree->count; i++)
        projected |= !isnan(tree->entries[i].operation->projected_s.value);
    LP_AUTO(lp_freep) bool *chosen = flat_tree_choose(tree, TREE_ROWS);
    LP_AUTO(lp_freep)
    char *at_column = projected ? lp_format("at %s", lp_scale_label(tree->scale->at).text) : NULL;
    struct lp_table table = {0};
    for (size_t i = 0; i < tree->count; i++)
        if (chosen[i])
            put_tree_row(&table, tree->scale, &tree->entries[i], at_column, shown);

    const char *legend = tree->long_pole ? " (< marks the long pole)" : "";
    table.title = table.row_count == tree->count
                      ? lp_words("Operations%s", legend)
                      : lp_words("Operations: %zu of %zu; --json has all%s", table.row_count,
                                 tree->count, legend);
    lp_view_add_table(view, &table);
}

static void add_routines(const struct flat_tree *tree, struct lp_view *view)
{
    const struct lp_scale *scale = tree->scale;
    struct lp_table table = {.title = lp_words("By name: own slope, wherever it is called"),
                             .detail = true};
    for (size_t i = 0; i < LP_MIN(scale->routine_count, ROUTINE_ROWS); i++) {
        const struct lp_scale_routine *routine = &scale->by_name[i];
        if (!(routine->slope_s > 0))
            break;
        table.detail &= !(routine->places > 1 && routine->grows);
        lp_table_add_row(&table, LP_TONE_PLAIN);
        lp_table_put_text(&table, "routine", "%s", lp_words_shorten(routine->name, 60).text);
        put_amount(&table, scale, "slope", routine->slope_s);
        lp_table_put_number(&table, "share", routine->share, LP_QUANTITY_FRACTION);
        lp_table_put_count(&table, "places", routine->places);
        lp_table_put_text(&table, "shown to grow", "%s", routine->grows ? "yes" : "no");
    }
    lp_view_add_table(view, &table);
}

static void add_evidence(const struct flat_tree *tree, struct lp_view *view,
                         struct optional_columns shown)
{
    const struct lp_scale *scale = tree->scale;
    LP_AUTO(lp_freep) bool *chosen = flat_tree_choose(tree, DETAIL_ROWS);
    struct lp_table table = {.title = lp_words("Evidence"), .detail = true};
    for (size_t i = 0; i < tree->count; i++) {
        const struct lp_scale_operation *operation = tree->entries[i].operation;
        if (!chosen[i])
            continue;
        lp_table_add_row(&table, flat_tree_tone(&tree->entries[i]));
        put_indented(&table, &tree->entries[i]);
        lp_table_put_count(&table, "samples", operation->samples);
        lp_table_put_text(&table, "scales", "%s to %s", lp_scale_label(operation->min_scale).text,
                          lp_scale_label(operation->max_scale).text);
        lp_table_put_number(&table, "rise", operation->rise.value, LP_QUANTITY_FRACTION);
        put_amount(&table, scale, "projected from", operation->projected_s.low);
        put_amount(&table, scale, "to", operation->projected_s.high);
        put_amount(&table, scale, "intercept", operation->intercept_s)->optional = true;
        if (shown.cpu)
            put_amount(&table, scale, "CPU slope", operation->cpu_slope_s)->optional = true;
        if (shown.calls)
            put_fixed(&table, "calls slope", 3, operation->calls_slope)->optional = true;
        lp_table_put_text(&table, "why", "%s", reason_words(operation->reason))->optional = true;
    }
    lp_view_add_table(view, &table);
}

static void add_descents(const struct lp_scale *scale, struct lp_view *view)
{
    struct lp_table table = {
        .title = lp_words("Descents: from each candidate, by largest least-squares slope"),
        .detail = true};
    for (size_t i = 0; i < LP_MIN(scale->descent_count, TREE_ROWS); i++) {
        const struct lp_scale_path *path = &scale->descents[i];
        const struct lp_scale_operation *end = lp_scale_find(scale, path, path->count);
        LP_AUTO(lp_phrase_done) struct lp_phrase phrase = {0};
        FILE *out = lp_phrase_open(&phrase);
        for (size_t j = 0; j < path->count; j++)
            fprintf(out, "%s%s", j > 0 ? " > " : "", path->names[j]);
        lp_table_add_row(&table, LP_TONE_PLAIN);
        put_amount(&table, scale, "last slope", end ? end->slope_s : NAN);
        lp_table_put_text(&table, "path", "%s", lp_phrase_text(&phrase));
    }
    lp_view_add_table(view, &table);
}

static void put_record(struct lp_table *table, const struct flat_tree_entry *entry)
{
    const struct lp_scale_operation *operation = entry->operation;
    LP_AUTO(lp_freep) char *parent = entry->parent ? flat_tree_path(entry->parent) : NULL;
    lp_table_add_row(table, LP_TONE_PLAIN);
    lp_table_put_text(table, "operation", "%s", operation->name);
    lp_table_put_text(table, "parent", "%s", parent ? parent : "");
    lp_table_put_count(table, "samples", operation->samples);
    lp_table_put_text(table, "growth", "%s", lp_growth_names[operation->growth]);
    lp_table_put_text(table, "reason", "%s", lp_growth_reason_names[operation->reason]);
    lp_table_put_text(table, "candidate", "%s", operation->candidate ? "true" : "false");
    lp_table_put_text(table, "long_pole", "%s", entry->on_long_pole ? "true" : "false");
    const struct {
        const char *column;
        double value;
    } numbers[] = {
        {"slope_s", operation->slope_s},
        {"intercept_s", operation->intercept_s},
        {"r", operation->r},
        {"r2", operation->r2},
        {"doubling_scale", operation->doubling_scale},
        {"own_slope_s", operation->own_slope_s},
        {"calls", operation->calls},
        {"calls_slope", operation->calls_slope},
        {"projected_s", operation->projected_s.value},
        {"projected_low_s", operation->projected_s.low},
        {"projected_high_s", operation->projected_s.high},
        {"step_at", operation->step_at},
        {"settle_scale", operation->settle_scale},
        {"alternative_s", operation->alternative_s},
        {"total_s", operation->total_s},
    };
    for (size_t i = 0; i < LP_COUNT(numbers); i++)
        lp_table_put_number(table, numbers[i].column, numbers[i].value, LP_QUANTITY_NUMBER);
}

static void add_tables(const struct flat_tree *tree, struct lp_view *view)
{
    const struct optional_columns shown = optional_columns_of(tree);
    add_tree_table(tree, view, shown);
    if (shown.nested) {
        add_routines(tree, view);
        add_descents(tree->scale, view);
    }
    add_evidence(tree, view, shown);
    for (size_t i = 0; i < tree->count; i++)
        put_record(&view->records, &tree->entries[i]);
}

static char *method_of(const struct lp_scale *scale)
{
    const char *measure = scale->measure && strcmp(scale->measure, "cpu") == 0 ? "CPU " : "";
    LP_AUTO(lp_freep)
    char *filter = isnan(scale->threshold)
                       ? lp_strdup("")
                       : lp_format("; a candidate has r of %g or more", scale->threshold);
    return lp_words("Slope, r and doubling scale are plain least squares of %s%s on %s%s. Growth "
                    "and projections come from a robust fit that allows for uneven drift.",
                    measure, measure_words(scale), scale->scale_name ? scale->scale_name : "scale",
                    filter);
}

static bool has_warning(const struct lp_result *result, const char *code)
{
    for (size_t i = 0; i < result->warnings.count; i++)
        if (strcmp(result->warnings.items[i].code, code) == 0)
            return true;
    return false;
}

void lp_scale_view(const struct lp_result *result, struct lp_view *view)
{
    const struct lp_scale *scale = lp_scale_of(result);
    LP_AUTO(flat_tree_done) struct flat_tree tree = flat_tree_of(scale);
    view->title = tree.long_pole
                      ? lp_words("Scaling: the long pole is %s", tree.long_pole->operation->name)
                      : lp_words("Scaling");
    if (has_warning(result, "crossed_calls"))
        lp_view_add_finding(
            view, LP_TONE_DOUBT,
            "Calls overlap without nesting, so what follows may put one under the "
            "wrong parent, and name the wrong long pole. --key tells threads apart.");
    lp_scale_view_throughput(scale, view);
    if (!lp_measure_is_rate(scale->unit)) {
        view->method = method_of(scale);
        add_findings(&tree, view);
        add_charts(&tree, view);
        add_tables(&tree, view);
    }

    /* A warning already names what was left out for a fault. */
    size_t before = view->table_count;
    lp_inputs_add_table(view, &scale->inputs);
    if (view->table_count > before)
        view->tables[before].detail = true;
}
