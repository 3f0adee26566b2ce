#include "tasks/view/findings.h"

#include <math.h>
#include <string.h>

#include "tasks/view/labels.h"

/* The answers to --what-if and --compare. */

#define TIME(seconds) lp_task_duration_label(seconds).text

/* More hosts say little where more than this part of the waits has another cause. */
#define ROUGH_SHARE 0.5
#define ADVICE_SHOWN 4
#define JOBS_NAMED 3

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

/* True if the answer is only a rough guide. */
static bool describe_what_if(const struct lp_tasks *tasks, const struct lp_what_if *what_if,
                             FILE *out)
{
    const struct lp_replay_figures *before = &what_if->unchanged, *after = &what_if->changed;
    if (what_if->withheld) {
        fprintf(out,
                ": no figure can be given. With nothing changed, the replay takes %s where the "
                "record has %s, and does not reproduce it to within 2%%.",
                TIME(before->mean_turnaround_s), TIME(what_if->recorded.mean_turnaround_s));
        return true;
    }
    fprintf(out, ": the mean turnaround goes from %s to %s", TIME(before->mean_turnaround_s),
            TIME(after->mean_turnaround_s));
    if (!isnan(before->mean_wait_s))
        fprintf(out, ", and the mean wait in %s from %s to %s",
                what_if->pool ? what_if->pool : "the pools it touches", TIME(before->mean_wait_s),
                TIME(after->mean_wait_s));
    fputc('.', out);
    if (what_if->limit)
        fprintf(out, " Jobs are held back by %s, whatever hosts are free.", what_if->limit);
    if (what_if->overhead_s > 0)
        fprintf(out,
                " No starts are recorded, so a delay of %s before each task is fitted to the "
                "stated makespan.",
                TIME(what_if->overhead_s));
    else if (isnan(what_if->recorded.mean_turnaround_s))
        fputs(" No starts are recorded, so tasks are taken to start as soon as they can.", out);
    if (tasks->edges.inferred > 0)
        fputs(" It rests on inferred edges.", out);
    if (!isnan(what_if->error_share))
        fprintf(out,
                " With nothing changed, the replay misses a recorded wait by %s on average (%s of "
                "their mean).",
                TIME(what_if->error_s), lp_task_share_label(what_if->error_share).text);
    if (what_if->error_share > ROUGH_SHARE / 2) {
        fputs(" Take this as a rough guide.", out);
        return true;
    }
    if (what_if->hosts <= what_if->recorded_hosts || isnan(before->mean_wait_s) ||
        !(what_if->unexplained_share > ROUGH_SHARE))
        return false;
    fprintf(out,
            " For %s of the waiting, fewer tasks ran than at the pool's peak. The replay keeps "
            "that waiting, so if the pool's size varied, take this as a rough guide.",
            lp_task_share_label(what_if->unexplained_share).text);
    return true;
}

static void add_what_if(const struct lp_tasks *tasks, const struct lp_what_if *what_if,
                        struct lp_view *view)
{
    LP_AUTO(lp_phrase_done) struct lp_phrase phrase;
    FILE *out = lp_phrase_open(&phrase);
    fprintf(out, "What if %s", what_if->change);
    if (what_if->hosts != what_if->recorded_hosts)
        fprintf(out, " (%.0f %s instead of %.0f)", what_if->hosts,
                what_if->counts_cores ? "cores" : "hosts", what_if->recorded_hosts);
    const bool rough = describe_what_if(tasks, what_if, out);
    lp_view_add_finding(view, rough ? LP_TONE_DOUBT : LP_TONE_PLAIN, "%s", lp_phrase_text(&phrase));

    struct lp_table table = {.title = lp_words("What if %s", what_if->change)};
    put_replay(tasks, &table, "recorded", &what_if->recorded);
    put_replay(tasks, &table, "replayed unchanged", &what_if->unchanged);
    put_replay(tasks, &table, "replayed with the change", &what_if->changed);
    lp_view_add_table(view, &table);
}

static struct lp_label value_label(const struct lp_task_difference *difference, double value)
{
    if (strstr(difference->measure, "_s"))
        return lp_task_duration_label(value);
    return isnan(difference->threshold_s) ? lp_task_ratio_label(value) : lp_task_share_label(value);
}

static char *measure_name(const struct lp_task_difference *difference)
{
    if (!isnan(difference->threshold_s))
        return lp_format("share over %s", TIME(difference->threshold_s));
    static const char *const names[][2] = {{"slowdown", "mean slowdown"},
                                           {"turnaround_s", "mean turnaround"},
                                           {"mean_run_s", "mean run time"}};
    for (size_t i = 0; i < LP_COUNT(names); i++)
        if (strcmp(difference->measure, names[i][0]) == 0)
            return lp_strdup(names[i][1]);
    return lp_strdup("mean wait");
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

static void add_job_change(const struct lp_task_comparison *comparison,
                           const struct lp_job_change *job, struct lp_view *view)
{
    LP_AUTO(lp_phrase_done) struct lp_phrase phrase;
    FILE *out = lp_phrase_open(&phrase);
    const bool both = job->first_runs > 0 && job->second_runs > 0;
    if (both)
        fprintf(out, "The job \"%s\" changed: it runs for %s instead of %s", job->name,
                TIME(job->second_s), TIME(job->first_s));
    else
        fprintf(out, "The job \"%s\" is only in %s, where it runs for %s", job->name,
                job->first_runs > 0 ? comparison->first : comparison->second,
                TIME(fabs(job->difference_s)));
    if (job->step)
        fprintf(out, ", and its step \"%s\" for %s %s", job->step,
                TIME(fabs(job->step_difference_s)), job->step_difference_s > 0 ? "longer" : "less");
    const bool unsure = both && isnan(job->low_s);
    fputs(unsure ? ". There are too few runs to rule out chance." : ".", out);
    const enum lp_tone tone = job->difference_s > 0 ? LP_TONE_BAD : LP_TONE_GOOD;
    lp_view_add_finding(view, unsure ? LP_TONE_DOUBT : tone, "%s", lp_phrase_text(&phrase));
}

static void add_job_changes(const struct lp_task_comparison *comparison, struct lp_view *view)
{
    struct lp_table table = {.title = lp_words("Jobs whose run time changed")};
    for (size_t i = 0; i < comparison->job_count; i++) {
        const struct lp_job_change *job = &comparison->jobs[i];
        if (i < JOBS_NAMED && fabs(job->difference_s) >= fabs(comparison->jobs->difference_s) / 4)
            add_job_change(comparison, job, view);
        lp_table_add_row(&table, LP_TONE_PLAIN);
        lp_table_put_text(&table, "job", "%s", lp_words_shorten(job->name, 40).text);
        lp_task_put_duration(&table, "first", job->first_s);
        lp_task_put_duration(&table, "second", job->second_s);
        lp_task_put_duration(&table, "difference", job->difference_s);
        lp_task_put_duration(&table, "95% from", job->low_s)->optional = true;
        lp_task_put_duration(&table, "to", job->high_s)->optional = true;
    }
    lp_view_add_table(view, &table);
}

static bool is_turnaround(const struct lp_task_difference *difference)
{
    return strcmp(difference->measure, "turnaround_s") == 0;
}

static void add_comparison(const struct lp_task_comparison *comparison, struct lp_view *view)
{
    for (size_t i = 0; i < comparison->difference_count; i++)
        if (is_turnaround(&comparison->differences[i]) &&
            !isnan(comparison->differences[i].difference))
            add_difference(comparison, &comparison->differences[i], view);
    add_job_changes(comparison, view);
    struct lp_table table = {
        .title = lp_words("From %s to %s", comparison->first, comparison->second),
    };
    for (size_t i = 0; i < comparison->difference_count; i++) {
        const struct lp_task_difference *difference = &comparison->differences[i];
        if (isnan(difference->threshold_s) && !isnan(difference->difference) &&
            !is_turnaround(difference))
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

/* A finding and a table for each. */
static void add_answers(const struct lp_tasks *tasks, struct lp_view *view)
{
    for (size_t i = 0; i < tasks->what_if_count; i++)
        add_what_if(tasks, &tasks->what_ifs[i], view);
    for (size_t i = 0; i < tasks->comparison_count; i++)
        add_comparison(&tasks->comparisons[i], view);
}

#define COUNT(count) lp_words_count(count).text
#define SHARE(share) lp_task_share_label(share).text
#define RATIO(ratio) lp_task_ratio_label(ratio).text
#define ROUNDED(value) COUNT((uint64_t)fmin(fmax(round(value), 0), 1e18))

#define EVENTS_OF_A_KIND 3
#define PATH_NAMES 6
#define NOTABLE_SHARE 0.05
#define NOTABLE_SLOWDOWN 2

static void add_partial(const struct lp_tasks *tasks, struct lp_view *view)
{
    if (tasks->partial_versions > 0)
        lp_view_add_finding(view, LP_TONE_DOUBT,
                            "This is not the whole run: pages are missing from the listing of %s "
                            "version%s. A partial version gets no slowdown and no advice.",
                            COUNT(tasks->partial_versions),
                            lp_words_plural(tasks->partial_versions));
}

static void add_advice(const struct lp_tasks *tasks, struct lp_view *view)
{
    if (tasks->advice_count == 0)
        return;
    lp_view_add_finding(view, LP_TONE_PLAIN, "Fix first, to save up to %s of %s turnaround: %s",
                        TIME(tasks->advice->saves_s), tasks->version_total > 1 ? "the mean" : "the",
                        tasks->advice->text);
    for (size_t i = 1; i < LP_MIN(tasks->advice_count, ADVICE_SHOWN); i++)
        lp_view_add_finding(view, LP_TONE_PLAIN, "Or, to save up to %s: %s",
                            TIME(tasks->advice[i].saves_s), tasks->advice[i].text);
    if (tasks->advice_versions < tasks->version_total)
        lp_view_add_finding(view, LP_TONE_PLAIN,
                            "The savings are from a replay of %s of the %s versions.",
                            COUNT(tasks->advice_versions), COUNT(tasks->version_total));
    if (tasks->edges.inferred > 0)
        lp_view_add_finding(view, LP_TONE_DOUBT,
                            "The savings rest on edges that are inferred from the times.");

    struct lp_table table = {.title = lp_words("What to fix, one thing at a time"), .detail = true};
    for (size_t i = 0; tasks->advice_count > ADVICE_SHOWN && i < tasks->advice_count; i++) {
        lp_table_add_row(&table, LP_TONE_PLAIN);
        lp_task_put_duration(&table, "saves up to", tasks->advice[i].saves_s);
        lp_table_put_text(&table, "advice", "%s", tasks->advice[i].text)->prose = true;
    }
    lp_view_add_table(view, &table);
}

static void add_worst_pool(const struct lp_tasks *tasks, FILE *out)
{
    if (tasks->pool_count < 2 || tasks->pools[0].all.over_count == 0)
        return;
    const struct lp_task_class *worst = &tasks->pools[0].all;
    if (worst->over[0].tasks > 0)
        fprintf(out, " %s has the most: %s, which is %s of its tasks.", worst->name,
                COUNT(worst->over[0].tasks), SHARE(worst->over[0].share));
}

static void add_waits(const struct lp_tasks *tasks, struct lp_view *view)
{
    const struct lp_task_class *all = &tasks->overall.all;
    if (all->waits == 0 || all->over_count == 0) {
        lp_view_add_finding(view, LP_TONE_PLAIN,
                            "Waits are not known: the input does not say when tasks were queued.");
        return;
    }
    LP_AUTO(lp_phrase_done) struct lp_phrase phrase;
    FILE *out = lp_phrase_open(&phrase);
    const struct lp_waits_over *over = &all->over[0];
    if (over->tasks == 0)
        fprintf(out, "No task of %s waited over %s.", COUNT(all->waits), TIME(over->threshold_s));
    else
        fprintf(out, "%s of %s task%s (%s) waited over %s.", COUNT(over->tasks), COUNT(all->waits),
                lp_words_plural(all->waits), SHARE(over->share), TIME(over->threshold_s));
    add_worst_pool(tasks, out);
    fprintf(out, " The mean wait is %s and the longest %s", TIME(all->wait.mean),
            TIME(all->wait.max));
    if (all->naive_wait.mean > 1.01 * all->wait.mean)
        fprintf(out, "; with time blocked by dependencies, the mean would be %s",
                TIME(all->naive_wait.mean));
    fputc('.', out);
    if (all->waits < all->tasks)
        fprintf(out, " For %s more the wait is not known.", COUNT(all->tasks - all->waits));
    enum lp_tone tone = over->share >= NOTABLE_SHARE ? LP_TONE_BAD : LP_TONE_PLAIN;
    lp_view_add_finding(view, over->tasks == 0 ? LP_TONE_GOOD : tone, "%s",
                        lp_phrase_text(&phrase));
}

static void add_never_started(const struct lp_task_pool *overall, struct lp_view *view)
{
    if (overall->never_started > 0)
        lp_view_add_finding(view, LP_TONE_DOUBT,
                            "%s more ended without ever starting, up to %s after being scheduled. "
                            "The waits leave them out.",
                            COUNT(overall->never_started), TIME(overall->never_started_max_s));
}

/* Says so if task groups hold most of the longest waits, and far more than their part. */
static void add_groups(const struct lp_tasks *tasks, struct lp_view *view)
{
    const struct lp_task_class *all = &tasks->overall.all;
    for (size_t i = 0; i < tasks->breakdown_count; i++) {
        const struct lp_task_breakdown *breakdown = &tasks->breakdowns[i];
        if (strcmp(breakdown->by, "grouped") != 0 || breakdown->class_count < 2)
            continue;
        const struct lp_task_class *grouped = &breakdown->classes[0];
        for (size_t j = 0; j < LP_MIN(all->over_count, grouped->over_count); j++) {
            double part = (double)grouped->over[j].tasks / (double)all->over[j].tasks;
            if (grouped->over[j].tasks < 10 || part < 0.5 ||
                part < 2 * (double)grouped->waits / (double)all->waits)
                continue;
            lp_view_add_finding(
                view, LP_TONE_DOUBT,
                "%s of the waits over %s are in task groups; --exclude-groups shows "
                "the rest alone.",
                SHARE(part), TIME(all->over[j].threshold_s));
            return;
        }
    }
}

static void describe_event(const struct lp_tasks *tasks, const struct lp_task_event *event,
                           FILE *out)
{
    const char *pool = event->pool ? event->pool : "all pools";
    switch (event->kind) {
    case LP_EVENT_HOST_CAP:
        fprintf(
            out,
            "Host cap: %s was pinned at %s running for %s from %s, while its queue grew from %s "
            "to %s.",
            pool, ROUNDED(event->running), TIME(event->to_s - event->from_s),
            lp_task_time_label(tasks, event->from_s).text, ROUNDED(event->queue_from),
            ROUNDED(event->queue_peak));
        break;
    case LP_EVENT_CAPACITY_LOSS:
        fprintf(out,
                "Lost capacity, perhaps: at %s %s fell from %s running to %s, with %s waiting.",
                lp_task_time_label(tasks, event->from_s).text, pool, ROUNDED(event->running),
                ROUNDED(event->running_after), ROUNDED(event->queue_peak));
        break;
    case LP_EVENT_FAILURES_UNDER_LOAD:
        fprintf(out,
                "Failures rise with load: with %s or more running in %s, %s of tasks fail, against "
                "%s with fewer.",
                ROUNDED(event->running), pool, SHARE(event->failure_share_above),
                SHARE(event->failure_share_below));
        break;
    }
}

static void add_events(const struct lp_tasks *tasks, enum lp_task_event_kind kind,
                       struct lp_view *view)
{
    size_t total = 0;
    for (size_t i = 0; i < tasks->event_count; i++)
        total += tasks->events[i].kind == kind;
    for (size_t i = 0, shown = 0; i < tasks->event_count && shown < EVENTS_OF_A_KIND; i++) {
        /* That of all pools together is found last, and matters most. */
        const size_t at = kind == LP_EVENT_FAILURES_UNDER_LOAD ? tasks->event_count - 1 - i : i;
        if (tasks->events[at].kind != kind)
            continue;
        LP_AUTO(lp_phrase_done) struct lp_phrase phrase;
        FILE *out = lp_phrase_open(&phrase);
        describe_event(tasks, &tasks->events[at], out);
        if (++shown == EVENTS_OF_A_KIND && total > shown)
            fprintf(out, " The result lists %zu more like it.", total - shown);
        /* In a small pool, a few tasks that end together look the same as a loss. */
        lp_view_add_finding(view, kind == LP_EVENT_CAPACITY_LOSS ? LP_TONE_DOUBT : LP_TONE_BAD,
                            "%s", lp_phrase_text(&phrase));
    }
}

static void describe_turnaround(const struct lp_task_version *version, FILE *out)
{
    if (isnan(version->running_s)) {
        if (!isnan(version->work_per_core_s))
            fprintf(out, " Its work, shared evenly among its cores, would take %s.",
                    TIME(version->work_per_core_s));
        return;
    }
    fprintf(out, " The chain that ended it ran for %s and waited for %s", TIME(version->running_s),
            TIME(version->waiting_s));
    if (version->pool_wait_count > 1)
        fprintf(out, " (%s in %s)", TIME(version->pool_waits[0].wait_s),
                version->pool_waits[0].pool);
    else if (version->pool_wait_count == 1 && strcmp(version->pool_waits[0].pool, "(none)") != 0)
        fprintf(out, " in %s", version->pool_waits[0].pool);
    if (version->rerun_s > 0)
        fprintf(out, "; reruns cost %s", TIME(version->rerun_s));
    if (version->other_s > 0)
        fprintf(out, "; for %s its next task was not yet ready", TIME(version->other_s));
    fputc('.', out);
}

static void add_path(const struct lp_task_version *version, struct lp_view *view)
{
    const bool named = version->critical_name_count > 0;
    char *const *names = named ? version->critical_names : version->critical_path;
    const size_t count = named ? version->critical_name_count : version->critical_path_count;
    if (count == 0)
        return;
    LP_AUTO(lp_phrase_done) struct lp_phrase phrase;
    FILE *out = lp_phrase_open(&phrase);
    for (size_t i = 0; i < count; i++) {
        if (count > PATH_NAMES && i == PATH_NAMES / 2) {
            fprintf(out, " > (%s more)", COUNT(count - PATH_NAMES));
            i = count - PATH_NAMES / 2;
        }
        fprintf(out, "%s%s", i > 0 ? " > " : "", lp_words_shorten(names[i], 60).text);
    }
    lp_view_add_finding(view, LP_TONE_PLAIN, "Its critical path: %s.", lp_phrase_text(&phrase));
}

static void add_versions(const struct lp_tasks *tasks, struct lp_view *view)
{
    if (tasks->version_count == 0)
        return;
    const struct lp_task_version *worst = &tasks->versions[0];
    LP_AUTO(lp_phrase_done) struct lp_phrase phrase;
    FILE *out = lp_phrase_open(&phrase);
    if (tasks->version_total > 1 && !isnan(worst->slowdown))
        fprintf(out, "The median slowdown of %s versions is %s. The worst, %s,",
                COUNT(tasks->version_total), RATIO(tasks->slowdown.p50), worst->id);
    else if (strcmp(worst->id, "(none)") == 0)
        fputs("The whole", out);
    else
        fprintf(out, "Version %s", worst->id);
    if (worst->partial)
        fprintf(out, " took at least %s, in the pages that were given.", TIME(worst->turnaround_s));
    else if (!isnan(worst->slowdown))
        fprintf(out, " took %s against an ideal of %s: a slowdown of %s.",
                TIME(worst->turnaround_s), TIME(worst->ideal_s), RATIO(worst->slowdown));
    else if (!isnan(worst->turnaround_s))
        fprintf(out, " took %s, and has no ideal time to set against that.",
                TIME(worst->turnaround_s));
    else
        fprintf(out, " has an ideal time of %s; what it took is not known.", TIME(worst->ideal_s));
    if (!worst->partial)
        describe_turnaround(worst, out);
    lp_view_add_finding(view, worst->slowdown >= NOTABLE_SLOWDOWN ? LP_TONE_BAD : LP_TONE_PLAIN,
                        "%s", lp_phrase_text(&phrase));
    if (!worst->partial)
        add_path(worst, view);
}

static void add_reruns(const struct lp_task_reruns *reruns, struct lp_view *view)
{
    if (reruns->attempts + reruns->unseen == 0)
        return;
    LP_AUTO(lp_phrase_done) struct lp_phrase phrase;
    FILE *out = lp_phrase_open(&phrase);
    fprintf(out, "Reruns: %s task%s took more than one attempt.", COUNT(reruns->tasks),
            lp_words_plural(reruns->tasks));
    if (reruns->attempts > 0)
        fprintf(out, " Earlier attempts (%s) used %s of host time and added %s to turnarounds.",
                COUNT(reruns->attempts), TIME(reruns->run_s), TIME(reruns->turnaround_s));
    if (reruns->unseen > 0)
        fprintf(out, " The input lacks %s earlier attempt%s, whose cost is not known.",
                COUNT(reruns->unseen), lp_words_plural(reruns->unseen));
    lp_view_add_finding(view, LP_TONE_PLAIN, "%s", lp_phrase_text(&phrase));
}

static void add_record_counts(const struct lp_tasks *tasks, struct lp_view *view)
{
    LP_AUTO(lp_phrase_done) struct lp_phrase phrase;
    FILE *out = lp_phrase_open(&phrase);
    fprintf(out, "Used %s of %s record%s", COUNT(tasks->used), COUNT(tasks->read),
            lp_words_plural(tasks->read));
    if (tasks->left_out.count > 0) {
        LP_AUTO(lp_freep) char *reasons = lp_reasons_describe(&tasks->left_out);
        fprintf(out, "; left out: %s", reasons);
    }
    const struct lp_task_edges *edges = &tasks->edges;
    if (edges->given + edges->implied + edges->missing == 0)
        fputs(". No edges were given or implied, so a critical path is one task.", out);
    else if (edges->inferred > 0)
        fprintf(out, ". Edges: %s given, %s implied, %s inferred from the times.",
                COUNT(edges->given),
                COUNT(edges->implied - LP_MIN(edges->inferred, edges->implied)),
                COUNT(edges->inferred));
    else
        fprintf(out, ". Edges: %s given, %s implied.", COUNT(edges->given), COUNT(edges->implied));
    lp_view_add_finding(view, LP_TONE_PLAIN, "%s", lp_phrase_text(&phrase));
}

void lp_tasks_add_findings(const struct lp_tasks *tasks, struct lp_view *view)
{
    add_partial(tasks, view);
    add_answers(tasks, view);
    add_advice(tasks, view);
    const bool has_waits = tasks->overall.all.waits > 0;
    if (!has_waits)
        add_versions(tasks, view);
    add_waits(tasks, view);
    add_never_started(&tasks->overall, view);
    add_groups(tasks, view);
    add_events(tasks, LP_EVENT_HOST_CAP, view);
    add_events(tasks, LP_EVENT_CAPACITY_LOSS, view);
    add_events(tasks, LP_EVENT_FAILURES_UNDER_LOAD, view);
    if (has_waits)
        add_versions(tasks, view);
    add_reruns(&tasks->reruns, view);
    add_record_counts(tasks, view);
}
