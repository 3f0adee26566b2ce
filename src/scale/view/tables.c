/* The tables of a scale result's view, and its records. */
#include <math.h>
#include <string.h>

#include "report/report.h"
#include "report/words.h"
#include "scale/measure.h"
#include "scale/view/parts.h"

#define TREE_ROWS 50
#define DETAIL_ROWS 2000
#define ROUTINE_ROWS 5
#define DEEPEST_INDENT 8

static struct lp_column *put_amount(struct lp_table *table, const struct lp_scale *scale,
                                    const char *column, double value)
{
    struct lp_column *put =
        lp_table_put_text(table, column, "%s", lp_scale_amount(scale, value).text);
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
static void put_indented(struct lp_table *table, const struct lp_flat_tree_entry *entry)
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

static struct optional_columns optional_columns_of(const struct lp_flat_tree *tree)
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
                         const struct lp_flat_tree_entry *entry, const char *at_column,
                         struct optional_columns shown)
{
    const struct lp_scale_operation *operation = entry->operation;
    bool grows = lp_growth_grows(operation->growth);
    lp_table_add_row(table, lp_flat_tree_tone(entry));
    put_indented(table, entry);
    lp_table_put_text(table, "growth", "%s",
                      operation->control        ? "control"
                      : operation->samples == 0 ? "-"
                                                : lp_scale_verdict_words(operation).text);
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

static void add_tree_table(const struct lp_flat_tree *tree, struct lp_view *view,
                           struct optional_columns shown)
{
    bool projected = false;
    for (size_t i = 0; i < tree->count; i++)
        projected |= !isnan(tree->entries[i].operation->projected_s.value);
    LP_AUTO(lp_freep) bool *chosen = lp_flat_tree_choose(tree, TREE_ROWS);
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

static void add_routines(const struct lp_flat_tree *tree, struct lp_view *view)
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

static void add_evidence(const struct lp_flat_tree *tree, struct lp_view *view,
                         struct optional_columns shown)
{
    const struct lp_scale *scale = tree->scale;
    LP_AUTO(lp_freep) bool *chosen = lp_flat_tree_choose(tree, DETAIL_ROWS);
    struct lp_table table = {.title = lp_words("Evidence"), .detail = true};
    for (size_t i = 0; i < tree->count; i++) {
        const struct lp_scale_operation *operation = tree->entries[i].operation;
        if (!chosen[i])
            continue;
        lp_table_add_row(&table, lp_flat_tree_tone(&tree->entries[i]));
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
        lp_table_put_text(&table, "why", "%s", lp_scale_reason_words(operation->reason))->optional =
            true;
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

static void put_record(struct lp_table *table, const struct lp_flat_tree_entry *entry)
{
    const struct lp_scale_operation *operation = entry->operation;
    LP_AUTO(lp_freep) char *parent = entry->parent ? lp_flat_tree_path(entry->parent) : NULL;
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

void lp_scale_add_tables(const struct lp_flat_tree *tree, struct lp_view *view)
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
