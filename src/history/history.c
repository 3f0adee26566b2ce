#include "history/history.h"

#include <math.h>
#include <stdlib.h>

#include "gate/bands.h"
#include "history/series.h"

/* So much is kept for the page to draw. Series that changed come first. */
#define DRAWN_SERIES_MAX 500
#define DRAWN_POINTS_MAX 200000

/* The JSON form. */

#define LP_JSON_STRUCT struct lp_history_run
static const struct lp_json_field run_fields[] = {
    LP_JSON_FIELD(MAYBE, commit),
    LP_JSON_FIELD(MAYBE, time),
    LP_JSON_FIELD(MAYBE, file),
    LP_JSON_FIELD(DOUBLE, number),
    {0},
};
#undef LP_JSON_STRUCT

#define LP_JSON_STRUCT struct lp_history_change
#define SHIFT_FIELDS                                                                               \
    LP_JSON_FIELD(COUNT, index), LP_JSON_FIELD(MAYBE, commit), LP_JSON_FIELD(DOUBLE, before),      \
        LP_JSON_FIELD(DOUBLE, after), LP_JSON_FIELD(BOOL, regression),                             \
        LP_JSON_FIELD(DOUBLE, change), LP_JSON_FIELD_AS("change_low", DOUBLE, low),                \
        LP_JSON_FIELD_AS("change_high", DOUBLE, high), LP_JSON_FIELD(BOOL, confirmed),             \
        LP_JSON_FIELD(BOOL, open), LP_JSON_FIELD(MAYBE, accepted),                                 \
        LP_JSON_FIELD(MAYBE, previous_commit), LP_JSON_FIELD(COUNT, run),                          \
        LP_JSON_FIELD(COUNT, after_run), LP_JSON_FIELD(COUNT, by_run)
static const struct lp_json_field drift_fields[] = {SHIFT_FIELDS, {0}};
static const struct lp_json_field change_fields[] = {
    SHIFT_FIELDS, LP_JSON_FIELD(COUNT, group), {0}};
#undef LP_JSON_STRUCT

#define LP_JSON_STRUCT struct lp_history_noise_change
static const struct lp_json_field noise_fields[] = {
    LP_JSON_FIELD(COUNT, index),  LP_JSON_FIELD(MAYBE, commit), LP_JSON_FIELD(DOUBLE, before),
    LP_JSON_FIELD(DOUBLE, after), LP_JSON_FIELD(COUNT, run),    {0},
};
#undef LP_JSON_STRUCT

#define LP_JSON_STRUCT struct lp_history_level
static const struct lp_json_field level_fields[] = {
    LP_JSON_FIELD(COUNT, from),
    LP_JSON_FIELD(COUNT, to),
    LP_JSON_FIELD(DOUBLE, first),
    LP_JSON_FIELD(DOUBLE, last),
    {0},
};
#undef LP_JSON_STRUCT

#define LP_JSON_STRUCT struct lp_history_point
static const struct lp_json_field point_fields[] = {
    LP_JSON_FIELD(ROUNDED, run),
    LP_JSON_FIELD(DOUBLE, value),
    {0},
};
#undef LP_JSON_STRUCT

#define LP_JSON_STRUCT struct lp_history_series
static const struct lp_json_field series_fields[] = {
    LP_JSON_FIELD(TEXT, job),
    LP_JSON_FIELD(TEXT, name),
    LP_JSON_FIELD(MAYBE, setup),
    LP_JSON_FIELD(COUNT, runs),
    LP_JSON_FIELD(BOOL, higher_is_better),
    LP_JSON_FIELD(DOUBLE, latest),
    LP_JSON_FIELD(DOUBLE, level),
    LP_JSON_FIELD(DOUBLE, reference),
    LP_JSON_FIELD(DOUBLE, noise),
    LP_JSON_FIELD_ARRAY("changes", LIST, changes, change_count, .fields = change_fields),
    LP_JSON_FIELD_ARRAY("drifts", LIST, drifts, drift_count, .fields = drift_fields),
    LP_JSON_FIELD_ARRAY("noise_changes", LIST, noise_changes, noise_change_count,
                        .fields = noise_fields),
    LP_JSON_FIELD_ARRAY("levels", LIST, levels, level_count, .fields = level_fields),
    LP_JSON_FIELD_ARRAY("points", COLUMNS, points, point_count, .fields = point_fields,
                        .null_if_empty = true),
    {0},
};
#undef LP_JSON_STRUCT

#define LP_JSON_STRUCT struct lp_history_group
static const struct lp_json_field group_fields[] = {
    LP_JSON_FIELD(MAYBE, commit),
    LP_JSON_FIELD(COUNT, run),
    LP_JSON_FIELD(COUNT, after_run),
    LP_JSON_FIELD(COUNT, by_run),
    LP_JSON_FIELD(COUNT, regressions),
    LP_JSON_FIELD(COUNT, improvements),
    LP_JSON_FIELD(COUNT, open),
    LP_JSON_FIELD(BOOL, confirmed),
    {0},
};
#undef LP_JSON_STRUCT

#define LP_JSON_STRUCT struct lp_history
static const struct lp_json_field history_fields[] = {
    LP_JSON_FIELD(MAYBE, source),
    LP_JSON_FIELD_ARRAY("groups", LIST, groups, group_count, .fields = group_fields),
    LP_JSON_FIELD_ARRAY("series", LIST, series, series_count, .fields = series_fields,
                        .required = true),
    LP_JSON_FIELD_ARRAY("runs", LIST, runs, run_count, .fields = run_fields),
    {0},
};
#undef LP_JSON_STRUCT

static void done(struct lp_result *result)
{
    lp_json_fields_free(history_fields, lp_history_of(result));
}

const struct lp_result_kind lp_history_kind = {
    .name = "history",
    .body_size = sizeof(struct lp_history),
    .done = done,
    .view = lp_history_view,
    .fields = history_fields,
};

/* Each series. */

bool lp_history_filter_takes(const struct lp_history_filter *filter,
                             const struct lp_run_metric *metric, const struct lp_setup *setup)
{
    if (filter->branch && !(setup->branch && strcmp(filter->branch, setup->branch) == 0))
        return false;
    LP_AUTO(lp_freep) char *pattern = lp_strdup(filter->metric);
    return !pattern || lp_band_choice_matches(&(struct lp_band_choice){.pattern = pattern},
                                              metric->job, metric->name);
}

/* Where a series of the history came from. */
struct source {
    const struct lp_run_metric *metric;
    uint32_t setup;
};

struct analysis {
    const struct lp_runs *runs;
    const struct lp_history_filter *filter;
    struct lp_setups setups;
    struct lp_history *history;
    struct source *sources;
    size_t source_count;
};

static void analysis_done(struct analysis *analysis)
{
    lp_setups_done(&analysis->setups);
    free(analysis->sources);
}

static double as_share(const struct lp_trend *trend, double distance, double level)
{
    if (trend->logarithmic)
        return expm1(distance);
    return level > 0 ? distance / level : NAN;
}

static struct lp_history_change change_of(const struct lp_runs *runs,
                                          const struct lp_series_data *data,
                                          const struct lp_shift *shift, bool is_drift)
{
    const struct lp_trend *trend = &data->trend;
    const bool regression = lp_series_worsening(data, shift->before, shift->after) > 0;
    const struct lp_acceptance *acceptance =
        regression ? lp_series_acceptance(data, shift->index) : NULL;
    return (struct lp_history_change){
        .index = shift->index,
        .run = data->runs[shift->index],
        .after_run = data->runs[shift->earliest - 1],
        .by_run = data->runs[shift->latest],
        .commit = lp_strdup(runs->runs[data->runs[shift->index]].commit),
        .previous_commit = lp_strdup(runs->runs[data->runs[shift->index - 1]].commit),
        .before = shift->before,
        .after = shift->after,
        .change =
            as_share(trend, lp_trend_distance(trend, shift->before, shift->after), shift->before),
        .low = as_share(trend, shift->low, shift->before),
        .high = as_share(trend, shift->high, shift->before),
        .regression = regression,
        .confirmed = shift->confirmed,
        .open = regression && data->reference.is_regressed &&
                (is_drift ? shift->latest : shift->index) > data->reference.since,
        .accepted = acceptance ? lp_strdup(acceptance->reason) : NULL,
    };
}

static double noise_share(const struct lp_trend *trend, double noise, double level)
{
    return trend->logarithmic ? noise : as_share(trend, noise, level);
}

static void add_series(void *context, const struct lp_series_data *data)
{
    struct analysis *analysis = context;
    if (!lp_history_filter_takes(analysis->filter, data->metric,
                                 &analysis->setups.items[data->setup]))
        return;
    *LP_APPEND(analysis->sources, analysis->source_count) =
        (struct source){data->metric, data->setup};
    const struct lp_trend *trend = &data->trend;
    const double level = trend->levels[trend->level_count - 1].last;
    struct lp_history_series *series =
        LP_APPEND(analysis->history->series, analysis->history->series_count);
    *series = (struct lp_history_series){
        .job = lp_strdup(data->metric->job),
        .name = lp_strdup(data->metric->name),
        .runs = data->count,
        .higher_is_better = data->rule->higher_is_better,
        .latest = data->values[data->count - 1],
        .level = level,
        .reference = data->reference.value,
        .noise = trend->is_exact ? 0 : noise_share(trend, trend->noise, level),
    };
    for (size_t i = 0; i < trend->step_count; i++)
        *LP_APPEND(series->changes, series->change_count) =
            change_of(analysis->runs, data, &trend->steps[i], false);
    for (size_t i = 0; i < trend->drift_count; i++)
        *LP_APPEND(series->drifts, series->drift_count) =
            change_of(analysis->runs, data, &trend->drifts[i], true);
    for (size_t i = 0; i < trend->noise_change_count; i++) {
        const struct lp_noise_change *own = &trend->noise_changes[i];
        const uint32_t run = data->runs[own->index];
        *LP_APPEND(series->noise_changes, series->noise_change_count) =
            (struct lp_history_noise_change){
                own->index, run, lp_strdup(analysis->runs->runs[run].commit),
                noise_share(trend, own->before, level), noise_share(trend, own->after, level)};
    }
    for (size_t i = 0; i < trend->level_count; i++) {
        const struct lp_level *own = &trend->levels[i];
        *LP_APPEND(series->levels, series->level_count) =
            (struct lp_history_level){own->from, own->to, own->first, own->last};
    }
}

/* Adds the parts of `own`, which ", " separates, that `other` lacks. */
static void write_differences(FILE *out, const char *own, const char *other)
{
    LP_AUTO(lp_freep) char *all = lp_format(", %s, ", other ? other : "");
    while (own && *own) {
        const char *end = strstr(own, ", ");
        const int size = (int)(end ? (size_t)(end - own) : strlen(own));
        LP_AUTO(lp_freep) char *part = lp_format(", %.*s, ", size, own);
        if (!strstr(all, part))
            fprintf(out, "%s%.*s", ftell(out) ? ", " : "", size, own);
        own += size + (end ? 2 : 0);
    }
}

static char *words_of(const struct analysis *analysis, struct source source)
{
    const struct lp_setup *setup = &analysis->setups.items[source.setup];
    char *text = NULL;
    size_t size = 0;
    FILE *out = lp_memory_stream(&text, &size);
    write_differences(out, setup->place, NULL);
    write_differences(out, setup->branch, NULL);
    write_differences(out, source.metric->variant, NULL);
    fclose(out);
    return text;
}

/* The parts of `a` that `b` has too. */
static char *in_common(const char *a, const char *b)
{
    char *texts[2] = {NULL, NULL};
    size_t size = 0;
    for (size_t i = 0; i < LP_COUNT(texts); i++) {
        FILE *out = lp_memory_stream(&texts[i], &size);
        write_differences(out, a, i == 0 ? b : texts[0]);
        fclose(out);
    }
    free(texts[0]);
    return texts[1];
}

/* Series that share a job and a name are told apart by what they do not all have. */
static void name_setups(const struct analysis *analysis)
{
    const size_t count = analysis->source_count;
    LP_AUTO(lp_interner_done) struct lp_interner names = {0};
    LP_AUTO(lp_freep) uint32_t *name_of = lp_alloc_array(count, sizeof *name_of);
    LP_AUTO(lp_freep) size_t *uses = lp_alloc_array(count, sizeof *uses);
    char **common = lp_alloc_array(count, sizeof *common);
    for (size_t i = 0; i < count; i++) {
        const struct lp_history_series *series = &analysis->history->series[i];
        LP_AUTO(lp_freep) char *key = lp_format("%s\n%s", series->job, series->name);
        const uint32_t name = name_of[i] = lp_interner_add(&names, lp_slice_of(key));
        LP_AUTO(lp_freep) char *words = words_of(analysis, analysis->sources[i]);
        LP_AUTO(lp_freep) char *before = common[name];
        common[name] = uses[name]++ ? in_common(before, words) : LP_TAKE(words);
    }
    for (size_t i = 0; i < count; i++) {
        if (uses[name_of[i]] < 2)
            continue;
        LP_AUTO(lp_freep) char *words = words_of(analysis, analysis->sources[i]);
        size_t size = 0;
        FILE *out = lp_memory_stream(&analysis->history->series[i].setup, &size);
        write_differences(out, words, common[name_of[i]]);
        fputs(ftell(out) ? "" : "default", out);
        fclose(out);
    }
    lp_free_texts(common, count);
}

/* 0 for a series that is off its reference, 1 for one that changed, 2 for the rest. */
static int rank_of(const struct lp_history_series *series)
{
    if (series->level != series->reference && series->change_count + series->drift_count > 0)
        return 0;
    return series->change_count + series->drift_count + series->noise_change_count > 0 ? 1 : 2;
}

static void keep_points(const struct analysis *analysis)
{
    size_t drawn = 0;
    size_t points = 0;
    for (int rank = 0; rank <= 2; rank++)
        for (size_t i = 0; i < analysis->source_count; i++) {
            struct lp_history_series *series = &analysis->history->series[i];
            if (rank_of(series) != rank || series->runs < 2 || drawn == DRAWN_SERIES_MAX ||
                points >= DRAWN_POINTS_MAX)
                continue;
            const struct source source = analysis->sources[i];
            for (size_t j = 0; j < source.metric->count; j++) {
                const struct lp_run_point point = source.metric->points[j];
                if (analysis->setups.of_run[point.run] == source.setup)
                    *LP_APPEND(series->points, series->point_count) =
                        (struct lp_history_point){point.run, point.value};
            }
            drawn++;
            points += series->runs;
        }
}

/* Groups. Each step may lie anywhere in a span of runs. The surest steps found the groups, and each
 * other joins the nearest group in its span. */

struct member {
    struct lp_history_change *change;
    size_t at, after, by; /* Its runs, each moved to the first with the same commit. */
};

static int compare_members(const void *left, const void *right)
{
    const struct member *a = left;
    const struct member *b = right;
    if (a->by - a->after != b->by - b->after)
        return a->by - a->after < b->by - b->after ? -1 : 1;
    return (a->at > b->at) - (a->at < b->at);
}

static size_t *first_runs_of_commits(const struct lp_runs *runs)
{
    size_t *first = lp_alloc_array(runs->run_count, sizeof *first);
    LP_AUTO(lp_freep) size_t *of_commit = lp_alloc_array(runs->run_count, sizeof *of_commit);
    LP_AUTO(lp_interner_done) struct lp_interner commits = {0};
    for (size_t i = 0; i < runs->run_count; i++) {
        const uint32_t known = commits.count;
        const char *commit = runs->runs[i].commit;
        const uint32_t index = commit ? lp_interner_add(&commits, lp_slice_of(commit)) : known;
        if (index == known)
            of_commit[index] = i;
        first[i] = of_commit[index];
    }
    return first;
}

static struct member member_of(struct lp_history_change *change, const size_t *first)
{
    const struct member member = {change, first[change->run], first[change->after_run],
                                  first[change->by_run]};
    /* The code did not change there, or went back to an earlier commit. */
    if (member.after >= member.at || member.at > member.by)
        return (struct member){change, change->run, change->after_run, change->by_run};
    return member;
}

/* `group_at` has, for each run, 1 more than the index of its group, or 0. */
static size_t nearest_group(const struct member *member, const size_t *group_at)
{
    for (size_t away = 0; away < member->by - member->after; away++) {
        if (member->at > member->after + away && group_at[member->at - away])
            return group_at[member->at - away];
        if (member->at + away <= member->by && group_at[member->at + away])
            return group_at[member->at + away];
    }
    return 0;
}

static int compare_groups(const void *left, const void *right, void *context)
{
    const struct lp_history_group *a = (struct lp_history_group *)context + *(const size_t *)left;
    const struct lp_history_group *b = (struct lp_history_group *)context + *(const size_t *)right;
    if ((a->open > 0) != (b->open > 0))
        return a->open > 0 ? -1 : 1;
    if (a->open > 0 && a->confirmed != b->confirmed)
        return a->confirmed ? -1 : 1;
    return (a->run < b->run) - (a->run > b->run);
}

static void sort_groups(struct lp_history *history, const struct member *members, size_t count)
{
    LP_AUTO(lp_freep) size_t *from = lp_alloc_array(history->group_count, sizeof *from);
    LP_AUTO(lp_freep) size_t *to = lp_alloc_array(history->group_count, sizeof *to);
    LP_AUTO(lp_freep) struct lp_history_group *unsorted = history->groups;
    for (size_t i = 0; i < history->group_count; i++)
        from[i] = i;
    qsort_r(from, history->group_count, sizeof *from, compare_groups, unsorted);
    history->groups = lp_alloc_array(history->group_count, sizeof *history->groups);
    for (size_t i = 0; i < history->group_count; i++) {
        history->groups[i] = unsorted[from[i]];
        to[from[i]] = i;
    }
    for (size_t i = 0; i < count; i++)
        members[i].change->group = to[members[i].change->group];
}

static void group_changes(const struct lp_runs *runs, struct lp_history *history)
{
    LP_AUTO(lp_freep) size_t *first = first_runs_of_commits(runs);
    LP_AUTO(lp_freep) size_t *group_at = lp_alloc_array(runs->run_count, sizeof *group_at);
    LP_AUTO(lp_freep) struct member *members = NULL;
    size_t count = 0;
    for (size_t i = 0; i < history->series_count; i++)
        for (size_t j = 0; j < history->series[i].change_count; j++)
            *LP_APPEND(members, count) = member_of(&history->series[i].changes[j], first);
    if (!members)
        return;
    qsort(members, count, sizeof *members, compare_members);
    for (size_t i = 0; i < count; i++) {
        struct lp_history_change *change = members[i].change;
        size_t found = nearest_group(&members[i], group_at);
        if (!found) {
            *LP_APPEND(history->groups, history->group_count) =
                (struct lp_history_group){change->run, change->after_run, change->by_run,
                                          .commit = lp_strdup(change->commit)};
            found = group_at[members[i].at] = history->group_count;
        }
        change->group = found - 1;
        struct lp_history_group *group = &history->groups[change->group];
        group->regressions += change->regression;
        group->improvements += !change->regression;
        group->open += change->open;
        group->confirmed |= change->confirmed;
    }
    sort_groups(history, members, count);
}

void lp_history_analyse(const struct lp_runs *runs, const struct lp_history_filter *filter,
                        const char *source, struct lp_result *result)
{
    struct lp_history *history = lp_result_set_kind(result, &lp_history_kind);
    history->source = lp_strdup(source);
    for (size_t i = 0; i < runs->run_count; i++) {
        const struct lp_run_record *run = &runs->runs[i];
        *LP_APPEND(history->runs, history->run_count) =
            (struct lp_history_run){lp_strdup(run->commit), lp_run_time_text(run->time_ns),
                                    lp_strdup(run->file), run->number};
    }
    LP_AUTO(analysis_done)
    struct analysis analysis = {runs, filter, lp_setups_find(runs), .history = history};
    for (size_t i = 0; i < runs->metric_count; i++)
        lp_series_visit(&runs->metrics[i], &analysis.setups, add_series, &analysis);
    name_setups(&analysis);
    keep_points(&analysis);
    group_changes(runs, history);
}
