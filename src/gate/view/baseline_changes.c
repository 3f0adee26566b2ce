#include "gate/view/baseline_changes.h"

#include <math.h>

#include "gate/view/wording.h"
#include "report/renderer.h"

struct changes {
    struct lp_table table;
    const struct lp_bands *bands;
    bool replaces, repeated;
    size_t total, added, removed, worse, scarce, noisy;
};

static struct lp_label value_label(const char *name, const struct lp_metric *metric)
{
    struct lp_gate_side side = {.value = NAN};
    if (metric)
        side = (struct lp_gate_side){metric->value, metric->marks & LP_MARK_AT_LEAST,
                                     .scarce = metric->marks & LP_MARK_SCARCE};
    return lp_gate_value_label(name, &side);
}

static double regression_of(const char *name, double value, double before)
{
    const struct lp_metric_rule *rule = lp_metric_rule(name);
    double moved = (value - before) / (rule->absolute ? 1 : before);
    return fabs(moved) < 1e-12 ? 0 : rule->higher_is_better ? -moved : moved;
}

static void put_range(struct changes *changes, const char *name, const struct lp_metric *metric,
                      struct lp_band band)
{
    struct lp_gate_side low = {.value = NAN};
    struct lp_gate_side high = {.value = NAN};
    bool noisy = false;
    for (size_t i = 0; metric && i < metric->run_count; i++) {
        low.value = fmin(low.value, metric->runs[i].value);
        high.value = fmax(high.value, metric->runs[i].value);
        noisy |= regression_of(name, metric->runs[i].value, metric->value) > band.fail;
    }
    changes->noisy += noisy && !(metric->marks & LP_MARK_SCARCE);
    LP_AUTO(lp_freep)
    char *range = lp_format("%s to %s", lp_gate_value_label(name, &low).text,
                            lp_gate_value_label(name, &high).text);
    lp_table_put_text(&changes->table, "runs", "%s", metric ? range : "-")->optional = true;
}

/* Either metric may be NULL. */
static void put_metric(struct changes *changes, const char *job, const char *name,
                       const struct lp_metric *metric, const struct lp_metric *before)
{
    struct lp_table *table = &changes->table;
    struct lp_band band = lp_bands_find(changes->bands, job, name);
    double regression = metric && before ? regression_of(name, metric->value, before->value) : NAN;
    changes->total += metric != NULL;
    changes->removed += !metric;
    changes->added += metric && !isfinite(regression);
    changes->worse += isfinite(regression) && regression > band.warn;
    changes->scarce += metric && metric->marks & LP_MARK_SCARCE && !isnan(band.fail);

    lp_table_add_row(table, LP_TONE_PLAIN);
    lp_table_put_text(table, "job", "%s", job);
    lp_table_put_text(table, "metric", "%s", name);
    if (changes->replaces)
        lp_table_put_text(table, "was", "%s", value_label(name, before).text)->numeric = true;
    lp_table_put_text(table, changes->replaces ? "now" : "value", "%s",
                      value_label(name, metric).text)
        ->numeric = true;
    if (changes->replaces)
        lp_table_put_text(table, "change", "%s",
                          !metric                ? "removed"
                          : isfinite(regression) ? lp_gate_change_label(name, regression).text
                                                 : "added")
            ->numeric = true;
    if (changes->repeated)
        put_range(changes, name, metric, band);
}

static void put_all(struct changes *changes, const struct lp_metrics *now,
                    const struct lp_metrics *before)
{
    for (size_t i = 0; i < now->job_count; i++)
        for (size_t j = 0; j < now->jobs[i].count; j++)
            changes->repeated |= now->jobs[i].metrics[j].run_count > 1;
    for (size_t i = 0; i < now->job_count; i++) {
        const struct lp_metric_job *job = &now->jobs[i];
        const struct lp_metric_job *old = lp_metrics_find_job(before, job->name);
        for (size_t j = 0; j < job->count; j++)
            put_metric(changes, job->name, job->metrics[j].name, &job->metrics[j],
                       lp_metric_find(old, job->metrics[j].name));
    }
    for (size_t i = 0; i < before->job_count; i++) {
        const struct lp_metric_job *old = &before->jobs[i];
        const struct lp_metric_job *job = lp_metrics_find_job(now, old->name);
        for (size_t j = 0; j < old->count; j++)
            if (!lp_metric_find(job, old->metrics[j].name))
                put_metric(changes, old->name, old->metrics[j].name, NULL, &old->metrics[j]);
    }
}

static void add_advice(const struct changes *changes, struct lp_view *view)
{
    if (!changes->repeated)
        lp_view_add_finding(view, LP_TONE_DOUBT,
                            "One run shows no spread. Three or more let the gate allow for the "
                            "baseline's own noise.");
    if (changes->noisy > 0)
        lp_view_add_finding(view, LP_TONE_DOUBT,
                            "For %zu metric%s, one of these very runs would fail the gate. Gate "
                            "repeats, or widen the bands with --band.",
                            changes->noisy, lp_words_plural(changes->noisy));
    if (changes->scarce > 0)
        lp_view_add_finding(view, LP_TONE_DOUBT,
                            "Percentiles marked * have under ten samples beyond them and will not "
                            "be gated; measure for longer.");
}

void lp_baseline_changes_write(FILE *out, const char *path, const struct lp_baseline *baseline,
                               const struct lp_baseline *replaced)
{
    const struct lp_metrics none = {0};
    struct changes changes = {.bands = &baseline->bands, .replaces = replaced != NULL};
    put_all(&changes, &baseline->metrics, replaced ? &replaced->metrics : &none);

    LP_AUTO(lp_view_done) struct lp_view view = {0};
    size_t files = baseline->metrics.run_count;
    lp_view_add_finding(&view, LP_TONE_PLAIN, "%s %s: %zu metric%s from %zu file%s.",
                        replaced ? "Replaced" : "Wrote", path, changes.total,
                        lp_words_plural(changes.total), files, lp_words_plural(files));
    if (replaced)
        lp_view_add_finding(
            &view, LP_TONE_PLAIN,
            "Against the old file: %zu worse by more than the warn band, %zu added, "
            "%zu removed.",
            changes.worse, changes.added, changes.removed);
    add_advice(&changes, &view);
    lp_view_add_table(&view, &changes.table);
    lp_renderer_text.write(out, &view, 1, true);
}
