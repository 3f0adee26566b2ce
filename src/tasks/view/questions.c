#include "tasks/view/questions.h"

#include <math.h>
#include <string.h>

#include "tasks/view/labels.h"

#define TIME(seconds) lp_task_duration_label(seconds).text

/* A replay that misses by more than this part of the mean wait is only a rough guide. */
#define ROUGH_ERROR 0.25

static void put_replay(const struct lp_tasks *tasks, struct lp_table *table, const char *name,
                       const struct lp_replay_figures *figures)
{
    const struct lp_task_class *all = &tasks->overall.all;
    LP_AUTO(lp_freep)
    char *over = lp_format("> %s", TIME(all->over_count > 0 ? all->over[0].threshold_s : NAN));
    lp_table_add_row(table, LP_TONE_PLAIN);
    lp_table_put_text(table, "", "%s", name);
    lp_task_put_duration(table, "mean wait", figures->mean_wait_s);
    lp_task_put_duration(table, "p90", figures->p90_wait_s);
    lp_task_put_duration(table, "longest", figures->max_wait_s);
    lp_table_put_number(table, over, figures->share_over, LP_QUANTITY_FRACTION);
    lp_task_put_duration(table, "mean turnaround", figures->mean_turnaround_s);
}

static void add_what_if(const struct lp_tasks *tasks, const struct lp_what_if *what_if,
                        struct lp_view *view)
{
    LP_AUTO(lp_phrase_done) struct lp_phrase phrase;
    FILE *out = lp_phrase_open(&phrase);
    fprintf(out, "What if %s", what_if->change);
    if (what_if->hosts != what_if->recorded_hosts)
        fprintf(out, " (%.0f hosts instead of %.0f)", what_if->hosts, what_if->recorded_hosts);
    fprintf(out,
            ": the replayed mean wait in %s goes from %s to %s, and the mean turnaround from %s to "
            "%s. With nothing changed, the replay misses a recorded wait by %s on average",
            what_if->pool ? what_if->pool : "the pools it touches",
            TIME(what_if->unchanged.mean_wait_s), TIME(what_if->changed.mean_wait_s),
            TIME(what_if->unchanged.mean_turnaround_s), TIME(what_if->changed.mean_turnaround_s),
            TIME(what_if->error_s));
    if (!isnan(what_if->error_share))
        fprintf(out, " (%s of their mean)", lp_task_share_label(what_if->error_share).text);
    const bool rough = what_if->error_share > ROUGH_ERROR;
    fputs(rough ? ", so take this as a rough guide." : ".", out);
    lp_view_add_finding(view, rough ? LP_TONE_DOUBT : LP_TONE_PLAIN, "%s", lp_phrase_text(&phrase));

    struct lp_table table = {.title = lp_words("What if %s", what_if->change)};
    put_replay(tasks, &table, "recorded", &what_if->recorded);
    put_replay(tasks, &table, "replayed unchanged", &what_if->unchanged);
    put_replay(tasks, &table, "replayed with the change", &what_if->changed);
    lp_view_add_table(view, &table);
}

static struct lp_label value_label(const struct lp_task_difference *difference, double value)
{
    if (strcmp(difference->measure, "mean_wait_s") == 0)
        return lp_task_duration_label(value);
    return isnan(difference->threshold_s) ? lp_task_ratio_label(value) : lp_task_share_label(value);
}

static char *measure_name(const struct lp_task_difference *difference)
{
    if (!isnan(difference->threshold_s))
        return lp_format("share over %s", TIME(difference->threshold_s));
    return lp_strdup(strcmp(difference->measure, "slowdown") == 0 ? "mean slowdown" : "mean wait");
}

static const char *verdict_of(const struct lp_task_difference *difference)
{
    if (isnan(difference->low))
        return "too few";
    if (difference->low > 0 || difference->high < 0)
        return difference->low > 0 ? "higher" : "lower";
    return difference->low == difference->high ? "none seen" : "undecided";
}

static enum lp_tone tone_of(const struct lp_task_difference *difference)
{
    if (difference->low > 0 || difference->high < 0)
        return difference->low > 0 ? LP_TONE_BAD : LP_TONE_GOOD;
    return difference->low == difference->high ? LP_TONE_PLAIN : LP_TONE_DOUBT;
}

static void add_difference(const struct lp_task_comparison *comparison,
                           const struct lp_task_difference *difference, struct lp_view *view)
{
    LP_AUTO(lp_freep) char *name = measure_name(difference);
    LP_AUTO(lp_phrase_done) struct lp_phrase phrase;
    FILE *out = lp_phrase_open(&phrase);
    fprintf(out, "The %s is %s in %s and %s in %s", name,
            value_label(difference, difference->first).text, comparison->first,
            value_label(difference, difference->second).text, comparison->second);
    if (isnan(difference->low)) {
        fputs("; an interval needs two versions on each side.", out);
    } else {
        fprintf(out, ": a difference of %s (95%% interval %s to %s)",
                value_label(difference, difference->difference).text,
                value_label(difference, difference->low).text,
                value_label(difference, difference->high).text);
        fputs(tone_of(difference) == LP_TONE_DOUBT ? ", which chance could explain." : ".", out);
    }
    lp_view_add_finding(view, tone_of(difference), "%s", lp_phrase_text(&phrase));
}

static void add_comparison(const struct lp_task_comparison *comparison, struct lp_view *view)
{
    struct lp_table table = {
        .title = lp_words("From %s to %s", comparison->first, comparison->second),
    };
    for (size_t i = 0; i < comparison->difference_count; i++) {
        const struct lp_task_difference *difference = &comparison->differences[i];
        if (isnan(difference->threshold_s) && !isnan(difference->difference))
            add_difference(comparison, difference, view);
        LP_AUTO(lp_freep) char *name = measure_name(difference);
        lp_table_add_row(&table, tone_of(difference));
        lp_table_put_text(&table, "", "%s", name);
        static const char *const columns[] = {"first", "second", "difference", "95% from", "to"};
        const double values[] = {difference->first, difference->second, difference->difference,
                                 difference->low, difference->high};
        for (size_t j = 0; j < LP_COUNT(values); j++)
            lp_table_put_text(&table, columns[j], "%s", value_label(difference, values[j]).text)
                ->numeric = true;
        lp_table_put_text(&table, "versions", "%s and %s",
                          lp_words_count(difference->first_versions).text,
                          lp_words_count(difference->second_versions).text)
            ->optional = true;
        lp_table_put_text(&table, "verdict", "%s", verdict_of(difference));
    }
    lp_view_add_table(view, &table);
}

void lp_tasks_add_answers(const struct lp_tasks *tasks, struct lp_view *view)
{
    for (size_t i = 0; i < tasks->what_if_count; i++)
        add_what_if(tasks, &tasks->what_ifs[i], view);
    for (size_t i = 0; i < tasks->comparison_count; i++)
        add_comparison(&tasks->comparisons[i], view);
}
