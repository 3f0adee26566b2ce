/* A history as a report. It may have been read from a file, so no index in it is trusted. */
#include <math.h>
#include <stdlib.h>

#include "gate/wording.h"
#include "history/history.h"
#include "history/trend.h"
#include "report/view.h"

/* The tables have the rest, and the result what they leave out. */
#define FINDINGS_MAX 8
#define NAMED_MAX 3
#define ROWS_MAX 40
#define DETAIL_ROWS_MAX 2000

/* A step, with its series. */
struct entry {
    const struct lp_history_series *series;
    const struct lp_history_change *change;
};

static const struct lp_history_run *run_at(const struct lp_history *history, size_t run)
{
    static const struct lp_history_run unknown = {.number = NAN};
    return run < history->run_count ? &history->runs[run] : &unknown;
}

/* As its table numbers it, or else from 1. */
static struct lp_label run_number(const struct lp_history *history, size_t run)
{
    const double number = run_at(history, run)->number;
    return lp_words_label("run %.15g", isnan(number) ? (double)run + 1 : number);
}

/* Its commit, or whatever else it is best known by. */
static struct lp_short_name run_name(const struct lp_history *history, size_t run)
{
    const struct lp_history_run *own = run_at(history, run);
    if (!own->commit)
        return lp_words_shorten(own->file ? own->file : run_number(history, run).text, 40);
    struct lp_short_name name = lp_words_shorten(own->commit, 60);
    if (strlen(own->commit) >= 40 && !own->commit[strspn(own->commit, "0123456789abcdef")])
        snprintf(name.text, sizeof name.text, "%.12s", own->commit);
    return name;
}

/* "commit 5eb561a (run 63, 2026-03-04)" */
static char *describe_run(const struct lp_history *history, size_t run)
{
    const struct lp_history_run *own = run_at(history, run);
    const bool is_named = own->commit || own->file;
    if (!is_named && !own->time)
        return lp_strdup(run_number(history, run).text);
    return lp_format("%s%s (%s%s%.10s)", own->commit ? "commit " : "", run_name(history, run).text,
                     is_named ? run_number(history, run).text : "",
                     is_named && own->time ? ", " : "", own->time ? own->time : "");
}

static char *name_of(const struct lp_history_series *series)
{
    const bool has_job =
        strcmp(series->job, LP_RUNS_ONLY_JOB) != 0 && strcmp(series->job, series->name) != 0;
    return lp_words("%s%s%s%s%s%s", series->name, has_job ? " of " : "", has_job ? series->job : "",
                    series->setup ? " [" : "", series->setup ? series->setup : "",
                    series->setup ? "]" : "");
}

static struct lp_label value_label(const struct lp_history_series *series, double value)
{
    return lp_gate_value_label(series->name, &(struct lp_gate_side){.value = value});
}

static struct lp_label share_label(double share, bool with_sign)
{
    if (!isfinite(share))
        return lp_words_label("-");
    const int digits = fabs(share) >= 1 ? 0 : fabs(share) >= 0.001 || share == 0 ? 1 : 3;
    return with_sign ? lp_words_label("%+.*f%%", digits, 100 * share)
                     : lp_words_label("%.*f%%", digits, 100 * fabs(share));
}

static struct lp_label interval_label(const struct lp_history_change *change)
{
    if (!isfinite(change->low))
        return lp_words_label("-");
    return lp_words_label("%s to %s", share_label(change->low, true).text,
                          share_label(change->high, true).text);
}

static void write_change(FILE *out, struct entry entry, const char *rose, const char *fell)
{
    const struct lp_history_change *change = entry.change;
    LP_AUTO(lp_freep) char *name = name_of(entry.series);
    fprintf(out, "%s %s", name, change->after > change->before ? rose : fell);
    if (isfinite(change->change))
        fprintf(out, " %s (%s),", share_label(change->change, false).text,
                interval_label(change).text);
    fprintf(out, " from %s to %s", value_label(entry.series, change->before).text,
            value_label(entry.series, change->after).text);
}

/* Whether its name says which way is better. */
static bool has_direction(const struct lp_history_series *series)
{
    return !lp_metric_rule(series->name)->assumed;
}

static const char *state_of(struct entry entry)
{
    const struct lp_history_change *change = entry.change;
    if (!has_direction(entry.series))
        return change->accepted    ? "changed, accepted"
               : change->confirmed ? "changed"
                                   : "changed, not yet confirmed";
    if (!change->regression)
        return change->confirmed ? "better" : "better, not yet confirmed";
    if (change->open)
        return change->confirmed ? "worse" : "worse, not yet confirmed";
    return change->accepted ? "worse, accepted" : "worse, since undone";
}

static enum lp_tone tone_of(const struct lp_history_change *change)
{
    if (change->open)
        return change->confirmed ? LP_TONE_BAD : LP_TONE_DOUBT;
    return change->regression || !change->confirmed ? LP_TONE_PLAIN : LP_TONE_GOOD;
}

/* By group, and in each the open regressions first, the largest first. */
static int compare_entries(const void *left, const void *right)
{
    const struct entry *one = left;
    const struct entry *other = right;
    const struct lp_history_change *a = one->change;
    const struct lp_history_change *b = other->change;
    if (a->group != b->group)
        return a->group < b->group ? -1 : 1;
    if (a->open + a->regression != b->open + b->regression)
        return b->open + b->regression - a->open - a->regression;
    const double size_a = isnan(a->change) ? INFINITY : fabs(a->change);
    const double size_b = isnan(b->change) ? INFINITY : fabs(b->change);
    if (size_a != size_b)
        return size_a > size_b ? -1 : 1;
    return (one->series > other->series) - (one->series < other->series);
}

static struct entry *list_steps(const struct lp_history *history, size_t *count)
{
    struct entry *entries = NULL;
    for (size_t i = 0; i < history->series_count; i++)
        for (size_t j = 0; j < history->series[i].change_count; j++)
            if (history->series[i].changes[j].group < history->group_count)
                *LP_APPEND(entries, *count) =
                    (struct entry){&history->series[i], &history->series[i].changes[j]};
    if (entries)
        qsort(entries, *count, sizeof *entries, compare_entries);
    return entries;
}

static void write_range(FILE *out, const struct lp_history *history,
                        const struct lp_history_group *group)
{
    const char *old = run_at(history, group->after_run)->commit;
    const char *new = run_at(history, group->by_run)->commit;
    if (old && new &&strcmp(old, new) == 0)
        fputs(" The commit did not change there, so look at the machine.", out);
    else if (old && new)
        fprintf(out, " The cause is in %s..%s.", run_name(history, group->after_run).text,
                run_name(history, group->by_run).text);
    else if (group->by_run > group->after_run + 1)
        fprintf(out, " It came after %s and by %s.", run_name(history, group->after_run).text,
                run_name(history, group->by_run).text);
}

static void add_group(const struct lp_history *history, const struct entry *entries, size_t count,
                      struct lp_view *view)
{
    const struct lp_history_change *first = entries[0].change;
    const struct lp_history_group *group = &history->groups[first->group];
    LP_AUTO(lp_phrase_done) struct lp_phrase phrase = {0};
    FILE *out = lp_phrase_open(&phrase);
    LP_AUTO(lp_freep) char *where = describe_run(history, group->run);
    fprintf(out, "%s at %s%s: ",
            !has_direction(entries[0].series) ? "Change"
            : first->regression               ? "Regression"
                                              : "Improvement",
            where, group->confirmed ? "" : ", not yet confirmed");
    for (size_t i = 0; i < LP_MIN(count, NAMED_MAX); i++) {
        fputs(i ? "; " : "", out);
        write_change(out, entries[i], "rose", "fell");
    }
    if (count > NAMED_MAX)
        fprintf(out, "; and %zu more", count - NAMED_MAX);
    fputc('.', out);
    write_range(out, history, group);
    if (first->accepted && !first->open)
        fprintf(out, " Accepted: %s", first->accepted);
    else if (first->regression && !first->open && has_direction(entries[0].series))
        fputs(" It has since been undone.", out);
    lp_view_add_finding(view, first->open && group->confirmed ? LP_TONE_BAD : tone_of(first), "%s",
                        lp_phrase_text(&phrase));
}

static void add_groups(const struct lp_history *history, const struct entry *entries, size_t count,
                       struct lp_view *view)
{
    size_t shown = 0;
    for (size_t from = 0, to = 0; from < count && shown < FINDINGS_MAX; from = to, shown++) {
        while (to < count && entries[to].change->group == entries[from].change->group)
            to++;
        add_group(history, entries + from, to - from, view);
    }
    if (history->group_count > shown)
        lp_view_add_finding(view, LP_TONE_PLAIN, "There are changes at %zu more places.",
                            history->group_count - shown);
}

static void add_drifts_and_noise(const struct lp_history *history, struct lp_view *view)
{
    size_t drifts = 0;
    size_t noises = 0;
    for (size_t i = 0; i < history->series_count; i++) {
        const struct lp_history_series *series = &history->series[i];
        for (size_t j = 0; j < series->drift_count; j++) {
            const struct lp_history_change *drift = &series->drifts[j];
            if (drifts++ >= FINDINGS_MAX)
                continue;
            LP_AUTO(lp_phrase_done) struct lp_phrase phrase = {0};
            write_change(lp_phrase_open(&phrase), (struct entry){series, drift}, "crept up",
                         "crept down");
            lp_view_add_finding(
                view, tone_of(drift),
                "Slow drift (%s), with no one commit to blame: %s, between %s and %s.",
                state_of((struct entry){series, drift}), lp_phrase_text(&phrase),
                run_name(history, drift->after_run).text, run_name(history, drift->by_run).text);
        }
    }
    for (size_t i = 0; i < history->series_count; i++) {
        const struct lp_history_series *series = &history->series[i];
        for (size_t j = 0; j < series->noise_change_count; j++) {
            const struct lp_history_noise_change *noise = &series->noise_changes[j];
            if (noises++ >= NAMED_MAX)
                continue;
            LP_AUTO(lp_freep) char *name = name_of(series);
            LP_AUTO(lp_freep) char *where = describe_run(history, noise->run);
            const bool more = noise->after > noise->before;
            LP_AUTO(lp_freep)
            char *sizes = isfinite(noise->before + noise->after)
                              ? lp_format(" varies by %s from run to run, where it varied by %s",
                                          share_label(noise->after, false).text,
                                          share_label(noise->before, false).text)
                              : lp_strdup("");
            lp_view_add_finding(view, more ? LP_TONE_DOUBT : LP_TONE_PLAIN,
                                "%s noise from about %s: %s%s.",
                                more                                     ? "More"
                                : isfinite(noise->before + noise->after) ? "Less"
                                                                         : "Other",
                                where, name, sizes);
        }
    }
    if (drifts > FINDINGS_MAX || noises > NAMED_MAX)
        lp_view_add_finding(view, LP_TONE_PLAIN,
                            "In all there are %zu drift%s and %zu change%s of noise.", drifts,
                            lp_words_plural(drifts), noises, lp_words_plural(noises));
}

static void add_coverage(const struct lp_history *history, size_t steps, struct lp_view *view)
{
    size_t too_short = 0;
    size_t undrawn = 0;
    const char *undirected = NULL;
    size_t changes = steps;
    for (size_t i = 0; i < history->series_count; i++) {
        too_short += history->series[i].runs < LP_TREND_RUNS_MIN;
        undrawn += history->series[i].runs > 1 && history->series[i].point_count == 0;
        changes += history->series[i].drift_count;
        if (history->series[i].change_count + history->series[i].drift_count > 0 &&
            !has_direction(&history->series[i]))
            undirected = history->series[i].name;
    }
    if (history->series_count == 0)
        lp_view_add_finding(view, LP_TONE_DOUBT, "There is no series to show.");
    else if (changes == 0 && too_short < history->series_count)
        lp_view_add_finding(view, LP_TONE_GOOD, "No change of level in %zu series.",
                            history->series_count - too_short);
    if (undirected)
        lp_view_add_finding(view, LP_TONE_PLAIN,
                            "Nothing says which way is better for %s, so a change either way "
                            "counts as a regression. To say so, end its name with \"(lower is "
                            "better)\" or \"(higher is better)\".",
                            undirected);
    if (too_short > 0)
        lp_view_add_finding(view, LP_TONE_DOUBT,
                            "%zu series %s fewer than %d runs, which is too few to show a change.",
                            too_short, too_short == 1 ? "has" : "have", LP_TREND_RUNS_MIN);
    if (undrawn > 0 && !view->omits.charts)
        lp_view_add_finding(view, LP_TONE_PLAIN,
                            "%zu series are not drawn; choose among them with --metric.", undrawn);
}

static void put_value(struct lp_table *table, const char *column,
                      const struct lp_history_series *series, double value)
{
    lp_table_put_text(table, column, "%s", value_label(series, value).text)->numeric = true;
}

static void add_change_tables(const struct lp_history *history, const struct entry *entries,
                              size_t count, struct lp_view *view)
{
    struct lp_table first = {.title = lp_words("Changes")};
    struct lp_table rest = {.title = lp_words("More changes"), .detail = true};
    for (size_t i = 0; i < LP_MIN(count, DETAIL_ROWS_MAX); i++) {
        struct lp_table *table = i < ROWS_MAX ? &first : &rest;
        const struct lp_history_change *change = entries[i].change;
        LP_AUTO(lp_freep) char *name = name_of(entries[i].series);
        lp_table_add_row(table, change->open ? tone_of(change) : LP_TONE_PLAIN);
        lp_table_put_text(table, "at", "%s", run_name(history, change->run).text);
        lp_table_put_text(table, "metric", "%s", name);
        put_value(table, "before", entries[i].series, change->before);
        put_value(table, "after", entries[i].series, change->after);
        lp_table_put_text(table, "change", "%s", share_label(change->change, true).text)->numeric =
            true;
        struct lp_column *interval =
            lp_table_put_text(table, "95% interval", "%s", interval_label(change).text);
        interval->numeric = interval->optional = true;
        lp_table_put_text(table, "state", "%s", state_of(entries[i]));
    }
    lp_view_add_table(view, &first);
    lp_view_add_table(view, &rest);
}

static void add_series_table(const struct lp_history *history, struct lp_view *view)
{
    struct lp_table table = {.title = history->series_count > DETAIL_ROWS_MAX
                                          ? lp_words("The first %d series", DETAIL_ROWS_MAX)
                                          : lp_words("Series"),
                             .detail = history->series_count > ROWS_MAX};
    for (size_t i = 0; i < LP_MIN(history->series_count, DETAIL_ROWS_MAX); i++) {
        const struct lp_history_series *series = &history->series[i];
        LP_AUTO(lp_freep) char *name = name_of(series);
        lp_table_add_row(&table, LP_TONE_PLAIN);
        lp_table_put_text(&table, "metric", "%s", name);
        lp_table_put_text(&table, "better", "%s",
                          !has_direction(series)                     ? "unknown"
                          : lp_metric_rule(series->name)->either_way ? "same"
                          : series->higher_is_better                 ? "higher"
                                                                     : "lower");
        lp_table_put_count(&table, "runs", series->runs);
        put_value(&table, "last run", series, series->latest);
        put_value(&table, "level", series, series->level);
        lp_table_put_text(&table, "noise", "%s", share_label(series->noise, false).text)->numeric =
            true;
        lp_table_put_count(&table, "changes", series->change_count + series->drift_count);
    }
    lp_view_add_table(view, &table);
}

static void add_chart(const struct lp_history *history, const struct lp_history_series *series,
                      struct lp_view *view)
{
    const enum lp_metric_unit unit = lp_metric_rule(series->name)->unit;
    const double factor = unit == LP_METRIC_MS ? 1e6 : unit == LP_METRIC_SECONDS ? 1e9 : 1;
    struct lp_chart chart = {
        .title = name_of(series),
        .x = {.title = lp_words("run"),
              .scale = series->point_count > 10 ? LP_AXIS_RANGE : LP_AXIS_LINEAR,
              .whole = true},
        .y = {.title = lp_words("%s", lp_metric_rule(series->name)->either_way ? "value"
                                      : series->higher_is_better               ? "higher is better"
                                                                               : "lower is better"),
              .scale = LP_AXIS_RANGE,
              .quantity = factor > 1                ? LP_QUANTITY_DURATION
                          : unit == LP_METRIC_SHARE ? LP_QUANTITY_FRACTION
                                                    : LP_QUANTITY_NUMBER},
    };
    struct lp_series *dots = lp_chart_add_series(
        &chart, series->point_count > 60 ? LP_SERIES_CLOUD : LP_SERIES_DOTS, "runs");
    for (size_t i = 0; i < series->point_count; i++) {
        const struct lp_history_point point = series->points[i];
        LP_AUTO(lp_freep)
        char *where =
            describe_run(history, point.run >= 0 && point.run < 1e15 ? (size_t)point.run : 0);
        lp_series_add(dots,
                      (struct lp_point){(double)i + 1, point.value * factor,
                                        .hover = lp_words("%s: %s", where,
                                                          value_label(series, point.value).text)});
    }
    struct lp_series *line = lp_chart_add_series(&chart, LP_SERIES_CURVE, "level");
    line->is_fitted = true;
    for (size_t i = 0; i < series->level_count; i++) {
        const struct lp_history_level *level = &series->levels[i];
        lp_series_add(line,
                      (struct lp_point){(double)level->from + 0.51, .y = level->first * factor});
        lp_series_add(line, (struct lp_point){(double)level->to + 0.49, .y = level->last * factor});
    }
    for (size_t i = 0; i < series->change_count; i++)
        lp_ticks_add(&chart.rules, (double)series->changes[i].index + 0.5,
                     run_name(history, series->changes[i].run).text);
    lp_view_add_chart(view, &chart);
}

static void add_charts(const struct lp_history *history, struct lp_view *view)
{
    for (int unchanged = 0; unchanged <= 1; unchanged++)
        for (size_t i = 0; i < history->series_count; i++) {
            const struct lp_history_series *series = &history->series[i];
            if (series->point_count > 0 &&
                (series->level_count < 2 && series->drift_count == 0) == unchanged)
                add_chart(history, series, view);
        }
}

static void put_record(struct lp_table *records, const char *kind, struct entry entry)
{
    const struct lp_history_change *change = entry.change;
    lp_table_add_row(records, LP_TONE_PLAIN);
    lp_table_put_text(records, "job", "%s", entry.series->job);
    lp_table_put_text(records, "name", "%s", entry.series->name);
    lp_table_put_text(records, "setup", "%s", entry.series->setup ? entry.series->setup : "");
    lp_table_put_text(records, "kind", "%s", kind);
    lp_table_put_count(records, "index", change->index);
    lp_table_put_text(records, "commit", "%s", change->commit ? change->commit : "");
    lp_table_put_number(records, "before", change->before, LP_QUANTITY_NUMBER);
    lp_table_put_number(records, "after", change->after, LP_QUANTITY_NUMBER);
    lp_table_put_number(records, "change", change->change, LP_QUANTITY_NUMBER);
    lp_table_put_text(records, "state", "%s", state_of(entry));
}

/* A check for each series, and a record for each of its changes. */
static void add_for_programs(const struct lp_history_series *series, struct lp_view *view)
{
    const struct lp_history_change *open = NULL;
    for (size_t i = 0; i < series->change_count + series->drift_count; i++) {
        const bool is_step = i < series->change_count;
        const struct lp_history_change *change =
            is_step ? &series->changes[i] : &series->drifts[i - series->change_count];
        open = change->open && (!open || change->confirmed) ? change : open;
        if (!view->omits.records)
            put_record(&view->records, is_step ? "step" : "drift", (struct entry){series, change});
    }
    LP_AUTO(lp_freep) char *name = name_of(series);
    if (series->runs < LP_TREND_RUNS_MIN)
        lp_view_add_check(view, LP_CHECK_SKIPPED, series->job, name, "too few runs");
    else if (open)
        lp_view_add_check(view, open->confirmed ? LP_CHECK_FAILED : LP_CHECK_UNDECIDED, series->job,
                          name, "%s: %s", state_of((struct entry){series, open}),
                          share_label(open->change, true).text);
    else
        lp_view_add_check(view, LP_CHECK_PASSED, series->job, name, "no open regression");
}

void lp_history_view(const struct lp_result *result, struct lp_view *view)
{
    const struct lp_history *history = lp_history_of(result);
    view->title = lp_words("History");
    view->method = lp_words("%zu series over %zu run%s. Sizes come with 95%% intervals. Spikes of "
                            "one or two runs are ignored, and a change is confirmed after %d runs.",
                            history->series_count, history->run_count,
                            lp_words_plural(history->run_count), LP_TREND_RUNS_TO_CONFIRM);
    size_t count = 0;
    LP_AUTO(lp_freep) struct entry *entries = list_steps(history, &count);
    add_groups(history, entries, count, view);
    add_drifts_and_noise(history, view);
    add_coverage(history, count, view);
    if (!view->omits.charts)
        add_charts(history, view);
    add_change_tables(history, entries, count, view);
    add_series_table(history, view);
    for (size_t i = 0; i < history->series_count; i++)
        add_for_programs(&history->series[i], view);
    if (history->source)
        lp_view_add_fact(view, "Source", "%s", history->source);
}
