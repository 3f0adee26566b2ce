#include "load/view/tables.h"

#include <inttypes.h>
#include <math.h>

#include "load/view/summary.h"

/* A table over some of the jobs, and which columns they call for. */
struct builder {
    struct lp_table table;
    const struct lp_summary *summary;
    const struct lp_summary_job *jobs;
    size_t job_count;
    bool names_jobs, names_ops, paced, repeated, all_held;
};

/* One operation of one job at one setting. */
struct entry {
    const struct lp_summary_job *job;
    const char *op;
    size_t setting;
    const struct lp_outcome *outcome;
};

static struct builder builder_for(const struct lp_summary *summary, size_t first, size_t count)
{
    struct builder builder = {
        .summary = summary,
        .jobs = &summary->jobs[first],
        .job_count = count,
        .names_jobs = count > 1 || summary->load->varied_count == 0,
        .all_held = true,
    };
    for (size_t i = 0; i < count; i++) {
        builder.names_ops |= builder.jobs[i].op_count > 1;
        builder.paced |= builder.jobs[i].paced;
    }
    for (size_t i = 0; i < summary->setting_count; i++) {
        builder.repeated |= summary->settings[i].complete_count > 1;
        builder.all_held &= summary->settings[i].verdict == LP_VERDICT_HELD;
    }
    return builder;
}

static void fill(struct builder *builder,
                 void (*put)(struct builder *builder, const struct entry *entry))
{
    for (size_t i = 0; i < builder->job_count; i++) {
        const struct lp_summary_job *job = &builder->jobs[i];
        for (size_t op = 0; op < job->op_count; op++)
            for (size_t at = 0; at < builder->summary->setting_count; at++)
                if (job->ops[op].at[at].repeats > 0)
                    put(builder, &(struct entry){job, job->ops[op].op, at, &job->ops[op].at[at]});
    }
}

static enum lp_tone tone_of(const struct builder *builder, const struct entry *entry)
{
    if (lp_blame_falls_on(builder->summary, entry->setting, entry->job->name))
        return LP_TONE_BAD;
    enum lp_verdict verdict = builder->summary->settings[entry->setting].verdict;
    return verdict == LP_VERDICT_UNJUDGED ? LP_TONE_DOUBT : LP_TONE_PLAIN;
}

static void start_row(struct builder *builder, const struct entry *entry)
{
    const struct lp_load *load = builder->summary->load;
    const struct lp_value *values = builder->summary->settings[entry->setting].steps->values;
    struct lp_table *table = &builder->table;
    lp_table_add_row(table, tone_of(builder, entry));
    if (builder->names_jobs)
        lp_table_put_text(table, "job", "%s", entry->job->name);
    if (builder->names_ops)
        lp_table_put_text(table, "op", "%s", entry->op);
    for (size_t i = 0; i < load->varied_count; i++)
        lp_table_put_text(table, lp_load_key_name(load, i), "%s", values[i].text)->numeric =
            load->varied[i].numeric;
}

static void put_range(struct lp_table *table, const struct lp_outcome *outcome)
{
    struct lp_label low = lp_quantity_label(outcome->per_second.low, LP_QUANTITY_NUMBER);
    struct lp_label high = lp_quantity_label(outcome->per_second.high, LP_QUANTITY_NUMBER);
    if (outcome->repeats > 1 && !isnan(outcome->per_second.low))
        lp_table_put_text(table, "range", "%s-%s", low.text, high.text)->numeric = true;
    else
        lp_table_put_text(table, "range", "-")->numeric = true;
}

static const char *verdict_word(const struct builder *builder, const struct entry *entry)
{
    switch (builder->summary->settings[entry->setting].verdict) {
    case LP_VERDICT_HELD:
        return "held";
    case LP_VERDICT_BROKEN:
        return tone_of(builder, entry) == LP_TONE_BAD ? "broken" : "another's";
    case LP_VERDICT_UNJUDGED:
        break;
    }
    return "partial";
}

static void put_overview(struct builder *builder, const struct entry *entry)
{
    struct lp_table *table = &builder->table;
    const struct lp_outcome *outcome = entry->outcome;
    const struct lp_row *sum = &outcome->sum;
    start_row(builder, entry);
    if (builder->paced)
        lp_table_put_number(table, "asked", sum->rate, LP_QUANTITY_RATE);
    lp_table_put_number(table, builder->paced ? "achieved" : "rate", outcome->per_second.median,
                        LP_QUANTITY_RATE);
    if (builder->repeated)
        put_range(table, outcome);
    lp_table_put_number(table, "bandwidth", outcome->bandwidth.median, LP_QUANTITY_BANDWIDTH)
        ->optional = true;
    lp_table_put_figure(table, "p50", lp_summary_percentile(&sum->latency, 50));
    lp_table_put_figure(table, "p99", lp_summary_percentile(&sum->latency, 99));
    lp_table_put_figure(table, "p99.9", lp_summary_percentile(&sum->latency, 99.9))->optional =
        true;
    if (builder->paced)
        lp_table_put_figure(table, "service p99", lp_summary_percentile(&sum->service, 99));
    if (builder->paced)
        lp_table_put_figure(table, "late p99", lp_summary_percentile(&sum->lateness, 99))
            ->optional = true;
    lp_table_put_number(table, "errors", lp_row_errors(sum), LP_QUANTITY_FRACTION);
    if (!builder->all_held)
        lp_table_put_text(table, "limits", "%s", verdict_word(builder, entry));
}

static void put_errors(struct builder *builder, const struct entry *entry)
{
    const struct lp_row *sum = &entry->outcome->sum;
    if (!(lp_row_errors(sum) > 0))
        return;
    LP_AUTO(lp_phrase_done) struct lp_phrase causes = {0};
    FILE *out = lp_phrase_open(&causes);
    for (size_t i = 0; i < sum->cause_count; i++)
        fprintf(out, "%s%s %" PRIu64, i ? ", " : "", sum->causes[i].name, sum->causes[i].count);

    struct lp_table *table = &builder->table;
    start_row(builder, entry);
    lp_table_put_count(table, "due", sum->due);
    lp_table_put_count(table, "timed out", sum->timed_out);
    lp_table_put_count(table, "unsent", sum->unsent);
    lp_table_put_count(table, "failed", sum->failed);
    lp_table_put_text(table, "causes", "%s", lp_phrase_text(&causes));
}

/* The table stops being a detail once some connections were lost or renewed. */
static void put_connections(struct builder *builder, const struct entry *entry)
{
    const struct lp_connections *sum = &entry->outcome->sum.connections;
    if (!sum->known)
        return;
    struct lp_table *table = &builder->table;
    size_t repeats = entry->outcome->repeats;
    start_row(builder, entry);
    if (sum->asked > 0)
        lp_table_put_count(table, "asked", sum->asked / repeats);
    else
        lp_table_put_number(table, "asked", NAN, LP_QUANTITY_NUMBER);
    lp_table_put_count(table, "held", (uint64_t)round(sum->held / (double)repeats));
    lp_table_put_count(table, "opened", sum->opened);
    lp_table_put_count(table, "resent", sum->resent);
    if (sum->opened > 0 || sum->resent > 0 || lp_connections_lack(sum) > 0)
        table->detail = false;
}

static void put_distribution(struct builder *builder, const struct entry *entry, const char *name,
                             const struct lp_histogram *histogram)
{
    struct lp_table *table = &builder->table;
    start_row(builder, entry);
    if (builder->paced)
        lp_table_put_text(table, "time", "%s", name);
    lp_table_put_count(table, "samples", histogram->count);
    struct lp_figure exact = {.value = lp_histogram_mean(histogram),
                              .quantity = LP_QUANTITY_DURATION,
                              .at_least = histogram->count > 0 && histogram->at_least_ns != 0};
    lp_table_put_figure(table, "mean", exact);
    for (size_t i = 0; i < LP_PERCENTILE_COUNT; i++)
        lp_table_put_figure(table, lp_percentiles[i].name,
                            lp_summary_percentile(histogram, lp_percentiles[i].percent));
    exact.value = histogram->count > 0 ? (double)histogram->max_ns : NAN;
    lp_table_put_figure(table, "max", exact);
}

static void put_percentiles(struct builder *builder, const struct entry *entry)
{
    put_distribution(builder, entry, "latency", &entry->outcome->sum.latency);
    if (!entry->job->paced)
        return;
    put_distribution(builder, entry, "service", &entry->outcome->sum.service);
    put_distribution(builder, entry, "lateness", &entry->outcome->sum.lateness);
}

/* Each job of a progression has a table; at a single setting they share one. */
static void add_overviews(struct lp_view *view, const struct lp_summary *summary)
{
    size_t together = summary->setting_count == 1 ? summary->job_count : 1;
    for (size_t i = 0; i < summary->job_count; i += together) {
        struct builder builder = builder_for(summary, i, together);
        if (together < summary->job_count)
            builder.table.title = lp_words("%s", summary->jobs[i].name);
        fill(&builder, put_overview);
        lp_view_add_table(view, &builder.table);
    }
}

static void add_table_of_all_jobs(struct lp_view *view, const struct lp_summary *summary,
                                  const char *title, bool detail,
                                  void (*put)(struct builder *builder, const struct entry *entry))
{
    struct builder builder = builder_for(summary, 0, summary->job_count);
    builder.table.title = lp_words("%s", title);
    builder.table.detail = detail;
    fill(&builder, put);
    lp_view_add_table(view, &builder.table);
}

static void add_percentiles(struct lp_view *view, const struct lp_summary *summary, size_t job)
{
    struct builder builder = builder_for(summary, job, 1);
    builder.names_jobs = false;
    builder.table.title = lp_words("Percentiles of %s", summary->jobs[job].name);
    builder.table.detail = true;
    fill(&builder, put_percentiles);
    lp_view_add_table(view, &builder.table);
}

void lp_load_add_tables(struct lp_view *view, const struct lp_summary *summary)
{
    if (summary->job_count == 0)
        return;
    add_overviews(view, summary);
    add_table_of_all_jobs(view, summary, "Errors", false, put_errors);
    add_table_of_all_jobs(view, summary, "Connections", true, put_connections);
    for (size_t i = 0; i < summary->job_count; i++)
        add_percentiles(view, summary, i);
}
