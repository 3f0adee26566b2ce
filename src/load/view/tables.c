#include "load/view/tables.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "load/view/summary.h"

/* Of a job's requests, the text lists this many, and of its failing replies this many. */
#define REQUESTS_LISTED 15
#define FAILURES_LISTED 8

/* A table over some of the jobs, and which columns they call for. */
struct builder {
    struct lp_table table;
    const struct lp_summary *summary;
    const struct lp_summary_job *jobs;
    size_t job_count;
    bool is_overview, names_jobs, names_ops, paced, repeated, all_held;
    bool has_times, has_first_byte, has_connect, has_tls, has_protocol, has_resumed, has_unsteady;
    bool has_statuses;
};

/* One operation of one job at one setting. */
struct entry {
    const struct lp_summary_job *job;
    const char *op;
    size_t setting;
    const struct lp_outcome *outcome;
};

static void note_columns(struct builder *builder, const struct lp_summary_job *job, size_t setting)
{
    const struct lp_row *sum = &job->all.at[setting].sum;
    builder->has_first_byte |= sum->first_byte.count > 0;
    builder->has_connect |= sum->connect.count > 0;
    builder->has_statuses |= sum->status_count > 0;
    builder->has_tls |= sum->tls.count > 0;
    builder->has_protocol |= sum->connections.protocol != NULL;
    builder->has_resumed |= sum->connections.resumed > 0;
    builder->has_times |= job->paced || sum->first_byte.count > 0 || sum->connect.count > 0 ||
                          sum->tls.count > 0 || sum->sessions.started > 0;
    for (size_t op = 0; op < job->op_count; op++)
        builder->has_unsteady |= lp_summary_is_unsteady(&job->ops[op].at[setting]);
}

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
        for (size_t at = 0; at < summary->setting_count; at++)
            note_columns(&builder, &builder.jobs[i], at);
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
    /* A tone tells settings apart; with only one, the overview has said it. */
    const bool toned = builder->is_overview || builder->summary->setting_count > 1;
    lp_table_add_row(table, toned ? tone_of(builder, entry) : LP_TONE_PLAIN);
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
    return lp_summary_disturbance(&builder->summary->settings[entry->setting]) ? "not judged"
                                                                               : "partial";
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
    if (builder->has_unsteady)
        lp_table_put_text(table, "steady", lp_summary_is_unsteady(outcome) ? "no" : "yes");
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
    LP_AUTO(lp_freep) char *causes = lp_summary_list_counts(sum->causes, sum->cause_count, ", ");
    struct lp_table *table = &builder->table;
    start_row(builder, entry);
    lp_table_put_count(table, "due", sum->due);
    lp_table_put_count(table, "timed out", sum->timed_out);
    lp_table_put_count(table, "unsent", sum->unsent);
    lp_table_put_count(table, "failed", sum->failed);
    lp_table_put_text(table, "causes", "%s", causes);
}

/* The table stops being a detail once some connections were lost or renewed, or the server
 * chose the protocol. */
static void put_connections(struct builder *builder, const struct entry *entry)
{
    const struct lp_connections *sum = &entry->outcome->sum.connections;
    if (!sum->known)
        return;
    struct lp_table *table = &builder->table;
    size_t repeats = entry->outcome->repeats;
    start_row(builder, entry);
    if (builder->has_protocol)
        lp_table_put_text(table, "protocol", "%s", sum->protocol ? sum->protocol : "-");
    if (sum->asked > 0)
        lp_table_put_count(table, "asked", sum->asked / repeats);
    else
        lp_table_put_number(table, "asked", NAN, LP_QUANTITY_NUMBER);
    lp_table_put_count(table, "held", (uint64_t)round(sum->held / (double)repeats));
    lp_table_put_count(table, "opened", sum->opened);
    lp_table_put_count(table, "resent", sum->resent);
    if (builder->has_resumed)
        lp_table_put_count(table, "TLS resumed", sum->resumed);
    if (sum->protocol || sum->opened > 0 || sum->resent > 0 || lp_connections_lack(sum) > 0)
        table->detail = false;
}

static void put_distribution(struct builder *builder, const struct entry *entry, const char *name,
                             const struct lp_histogram *histogram)
{
    struct lp_table *table = &builder->table;
    start_row(builder, entry);
    if (builder->has_times)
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
    const struct lp_row *sum = &entry->outcome->sum;
    put_distribution(builder, entry, "latency", &sum->latency);
    if (entry->job->paced) {
        put_distribution(builder, entry, "service", &sum->service);
        put_distribution(builder, entry, "lateness", &sum->lateness);
    }
    const char *const names[] = {"first byte", "connect", "TLS", "session"};
    const struct lp_histogram *times[] = {&sum->first_byte, &sum->connect, &sum->tls,
                                          &sum->sessions.latency};
    for (size_t i = 0; i < LP_COUNT(times); i++)
        if (times[i]->count > 0)
            put_distribution(builder, entry, names[i], times[i]);
}

/* A progression's table is a detail, unless some reply was no plain success. */
static void put_replies(struct builder *builder, const struct entry *entry)
{
    const struct lp_row *sum = &entry->outcome->sum;
    if (sum->status_count == 0)
        return;
    struct lp_table *table = &builder->table;
    start_row(builder, entry);
    const double size = sum->ok ? round((double)sum->reply_bytes / (double)sum->ok) : NAN;
    lp_table_put_text(table, "mean size", "%s",
                      isnan(size) ? "-" : lp_units_round(size, LP_UNIT_BYTES).text)
        ->numeric = true;
    if (builder->has_first_byte) {
        lp_table_put_figure(table, "first byte p50", lp_summary_percentile(&sum->first_byte, 50));
        lp_table_put_figure(table, "p99", lp_summary_percentile(&sum->first_byte, 99))->optional =
            true;
    }
    if (builder->has_connect)
        lp_table_put_number(table, "mean connect", lp_histogram_mean(&sum->connect),
                            LP_QUANTITY_DURATION);
    if (builder->has_tls)
        lp_table_put_number(table, "mean TLS", lp_histogram_mean(&sum->tls), LP_QUANTITY_DURATION);
    LP_AUTO(lp_freep) char *statuses = lp_summary_list_statuses(sum, ", ");
    lp_table_put_text(table, "statuses", "%s", statuses);
    if (builder->summary->setting_count == 1 || sum->status_count > 1 ||
        sum->statuses->name[0] != '2')
        table->detail = false;
}

static void put_sessions(struct builder *builder, const struct entry *entry)
{
    const struct lp_sessions *sessions = &entry->outcome->sum.sessions;
    if (sessions->started == 0)
        return;
    struct lp_table *table = &builder->table;
    start_row(builder, entry);
    lp_table_put_count(table, "started", sessions->started);
    lp_table_put_count(table, "completed", sessions->completed);
    lp_table_put_count(table, "failed", sessions->failed);
    lp_table_put_count(table, "unfinished", sessions->unfinished);
    lp_table_put_count(table, "steps skipped", sessions->skipped_steps);
    lp_table_put_figure(table, "p50", lp_summary_percentile(&sessions->latency, 50));
    lp_table_put_figure(table, "p99", lp_summary_percentile(&sessions->latency, 99));
}

static void put_packets(struct builder *builder, const struct entry *entry)
{
    const struct lp_row *sum = &entry->outcome->sum;
    const struct lp_packets *packets = &sum->packets;
    if (packets->receivers == 0)
        return;
    struct lp_table *table = &builder->table;
    builder->names_ops = false;
    start_row(builder, entry);
    lp_table_put_count(table, "receivers", packets->receivers / entry->outcome->repeats);
    lp_table_put_count(table, "expected", sum->due);
    lp_table_put_count(table, "lost", lp_row_cause_count(sum, "lost"));
    lp_table_put_count(table, "overflow", lp_row_cause_count(sum, "receive_overflow"));
    lp_table_put_count(table, "reordered", packets->reordered);
    lp_table_put_count(table, "duplicates", packets->duplicates);
    lp_table_put_figure(table, "jitter p99", lp_summary_percentile(&packets->jitter, 99));
    lp_table_put_number(table, "clock error", (double)packets->clock_error_ns,
                        LP_QUANTITY_DURATION);
}

static void put_lossy(struct builder *builder, const struct entry *entry)
{
    const struct lp_row *sum = &entry->outcome->sum;
    struct lp_table *table = &builder->table;
    builder->names_ops = false;
    for (size_t i = 0; i < sum->packets.lossy_count; i++) {
        const struct lp_lossy_part *part = &sum->packets.lossy[i];
        start_row(builder, entry);
        lp_table_put_text(table, "where", "%s", part->name);
        lp_table_put_count(table, "at receivers", part->receivers);
        lp_table_put_count(table, "expected", part->expected);
        lp_table_put_count(table, "lost", part->lost);
        lp_table_put_number(table, "loss", (double)part->lost / (double)part->expected,
                            LP_QUANTITY_FRACTION);
    }
}

static void put_addresses(struct builder *builder, const struct entry *entry)
{
    const struct lp_connections *sum = &entry->outcome->sum.connections;
    struct lp_table *table = &builder->table;
    for (size_t i = 0; sum->address_count > 1 && i < sum->address_count; i++) {
        const struct lp_address_use *use = &sum->addresses[i];
        start_row(builder, entry);
        lp_table_put_text(table, "address", "%s", use->address);
        lp_table_put_count(table, "opened", use->opened);
        lp_table_put_count(table, "answered", use->answered);
        lp_table_put_count(table, "failed", use->failed);
        lp_table_put_figure(table, "service p50", lp_summary_percentile(&use->service, 50));
        lp_table_put_figure(table, "p99", lp_summary_percentile(&use->service, 99));
    }
}

static void put_drains(struct builder *builder, const struct entry *entry)
{
    const struct lp_summary_setting *setting = &builder->summary->settings[entry->setting];
    const struct lp_backlog *backlog = &entry->outcome->sum.backlog;
    if (!(lp_backlog_share(backlog) > 0))
        return;
    double drain_s = NAN;
    for (size_t i = 0; i < setting->step_count; i++)
        drain_s = fmax(drain_s, setting->steps[i].drain_s);
    struct lp_table *table = &builder->table;
    start_row(builder, entry);
    lp_table_put_number(table, "backlog", lp_backlog_share(backlog), LP_QUANTITY_FRACTION);
    lp_table_put_number(table, "wait grew by", lp_backlog_growth_ns(backlog), LP_QUANTITY_DURATION);
    lp_table_put_number(table, "drain", drain_s * LP_S, LP_QUANTITY_DURATION);
}

/* A request or a phase, with the first limit that it broke. */
struct part {
    const struct lp_row *row;
    const char *broke;
};

static struct part part_of(const struct builder *builder, const struct entry *entry,
                           enum lp_limit_scope scope, const struct lp_row *row)
{
    return (struct part){row, lp_blame_of_part(&builder->summary->settings[entry->setting],
                                               entry->job->name, entry->op, scope, row->name)};
}

/* A sub-row's rates were added over the repeats. */
static void put_part(struct builder *builder, const struct entry *entry, enum lp_limit_scope scope,
                     struct part part)
{
    struct lp_table *table = &builder->table;
    const struct lp_row *row = part.row;
    const double repeats = (double)entry->outcome->repeats;
    struct lp_row whole = entry->outcome->sum;
    whole.per_second = entry->outcome->per_second.median * repeats;
    start_row(builder, entry);
    table->rows[table->row_count - 1].tone = part.broke ? LP_TONE_BAD : LP_TONE_PLAIN;
    lp_table_put_text(table, scope == LP_LIMIT_PHASE ? "phase" : "request", "%s",
                      lp_words_shorten(row->name, 40).text);
    if (scope == LP_LIMIT_PHASE) {
        lp_table_put_number(table, "length", row->active_s * LP_S, LP_QUANTITY_DURATION);
        lp_table_put_number(table, "asked", row->rate / repeats, LP_QUANTITY_RATE);
    } else {
        lp_table_put_count(table, "due", row->due);
    }
    lp_table_put_number(table, "achieved", lp_sub_row_per_second(&whole, row) / repeats,
                        LP_QUANTITY_RATE);
    lp_table_put_figure(table, "p50", lp_summary_percentile(&row->latency, 50));
    lp_table_put_figure(table, "p99", lp_summary_percentile(&row->latency, 99));
    lp_table_put_number(table, "errors", lp_row_errors(row), LP_QUANTITY_FRACTION);
    if (!builder->all_held)
        lp_table_put_text(table, "broke", "%.*s", part.broke ? (int)strcspn(part.broke, " ") : 1,
                          part.broke ? part.broke : "-");
    if (scope == LP_LIMIT_REQUEST && builder->has_statuses) {
        LP_AUTO(lp_freep) char *statuses = lp_summary_list_statuses(row, ", ");
        lp_table_put_text(table, "statuses", "%s", *statuses ? statuses : "-")->optional = true;
    }
}

static void put_phases(struct builder *builder, const struct entry *entry)
{
    const struct lp_row *sum = &entry->outcome->sum;
    for (size_t i = 0; i < sum->phase_count; i++)
        put_part(builder, entry, LP_LIMIT_PHASE,
                 part_of(builder, entry, LP_LIMIT_PHASE, &sum->phases[i]));
}

static void put_requests(struct builder *builder, const struct entry *entry)
{
    const struct lp_row *sum = &entry->outcome->sum;
    for (size_t i = 0; sum->request_count > 1 && i < sum->request_count; i++)
        put_part(builder, entry, LP_LIMIT_REQUEST,
                 part_of(builder, entry, LP_LIMIT_REQUEST, &sum->requests[i]));
}

/* Those that broke a limit, then those with most errors, then the slowest. */
static int worst_first(const void *a, const void *b)
{
    const struct part *first = a;
    const struct part *second = b;
    const double keys[][2] = {
        {first->broke != NULL, second->broke != NULL},
        {fmax(lp_row_errors(first->row), 0), fmax(lp_row_errors(second->row), 0)},
        {(double)lp_histogram_percentile(&first->row->latency, 99),
         (double)lp_histogram_percentile(&second->row->latency, 99)},
    };
    for (size_t i = 0; i < LP_COUNT(keys); i++)
        if (keys[i][0] != keys[i][1])
            return keys[i][0] > keys[i][1] ? -1 : 1;
    return strcmp(first->row->name, second->row->name);
}

static void put_worst_requests(struct builder *builder, const struct entry *entry)
{
    const struct lp_row *sum = &entry->outcome->sum;
    if (entry->setting != entry->job->focus)
        return;
    if (sum->request_count <= REQUESTS_LISTED) {
        put_requests(builder, entry);
        return;
    }
    LP_AUTO(lp_freep) struct part *parts = lp_alloc_array(sum->request_count, sizeof *parts);
    for (size_t i = 0; i < sum->request_count; i++)
        parts[i] = part_of(builder, entry, LP_LIMIT_REQUEST, &sum->requests[i]);
    qsort(parts, sum->request_count, sizeof *parts, worst_first);
    for (size_t i = 0; i < REQUESTS_LISTED; i++)
        put_part(builder, entry, LP_LIMIT_REQUEST, parts[i]);
}

static void add_job_table(struct lp_view *view, const struct lp_summary *summary, size_t job,
                          const char *title, bool detail,
                          void (*put)(struct builder *builder, const struct entry *entry))
{
    struct builder builder = builder_for(summary, job, 1);
    builder.names_jobs = false;
    builder.table.title = lp_words("%s of %s", title, summary->jobs[job].name);
    builder.table.detail = detail;
    fill(&builder, put);
    lp_view_add_table(view, &builder.table);
}

/* The text has one setting's, and only the worst of many; the page has them all. */
static void add_requests(struct lp_view *view, const struct lp_summary *summary, size_t job)
{
    const size_t focus = summary->jobs[job].focus;
    const size_t count = summary->jobs[job].all.at[focus].sum.request_count;
    LP_AUTO(lp_freep)
    char *title = count > REQUESTS_LISTED
                      ? lp_format("The %d worst of the %zu requests", REQUESTS_LISTED, count)
                      : lp_strdup("Requests");
    add_job_table(view, summary, job, title, false, put_worst_requests);
    if (count > REQUESTS_LISTED || summary->setting_count > 1)
        add_job_table(view, summary, job, "All requests", true, put_requests);
}

/* One setting's are enough, since the others' mostly repeat them. */
static void add_first_failures(struct lp_view *view, const struct lp_summary *summary,
                               const struct lp_summary_job *job)
{
    LP_AUTO(lp_row_done) struct lp_row seen = {0};
    const size_t focus = job->focus;
    for (size_t i = 0; i < summary->setting_count; i++) {
        const struct lp_row *sum = &job->all.at[(focus + i) % summary->setting_count].sum;
        for (size_t j = 0; j < sum->first_failure_count; j++)
            lp_row_add_first_failure(&seen, &sum->first_failures[j]);
    }
    struct lp_table tables[2] = {
        {.title = lp_words("First failing replies of %s", job->name)},
        {.title = lp_words("More failing replies of %s", job->name), .detail = true},
    };
    bool named = false;
    for (size_t i = 0; i < seen.first_failure_count; i++)
        named |= seen.first_failures[i].request != NULL;
    for (size_t i = 0; i < seen.first_failure_count; i++) {
        const struct lp_failure_sample *sample = &seen.first_failures[i];
        struct lp_table *table = &tables[i >= FAILURES_LISTED];
        lp_table_add_row(table, LP_TONE_PLAIN);
        if (named)
            lp_table_put_text(table, "request", "%s", sample->request ? sample->request : "-");
        lp_table_put_text(table, "cause", "%s", sample->cause);
        LP_AUTO(lp_freep) char *reply = lp_summary_describe_failure(sample);
        lp_table_put_text(table, "reply", "%s", reply)->prose = true;
    }
    lp_view_add_table(view, &tables[0]);
    lp_view_add_table(view, &tables[1]);
}

/* Each job of a progression has a table; at a single setting, or if many, they share one. */
static void add_overviews(struct lp_view *view, const struct lp_summary *summary)
{
    const bool share = summary->setting_count == 1 || summary->job_count > LP_SUMMARY_JOBS_NAMED;
    const size_t together = share ? summary->job_count : 1;
    for (size_t i = 0; i < summary->job_count; i += together) {
        struct builder builder = builder_for(summary, i, together);
        if (together < summary->job_count)
            builder.table.title = lp_words("%s", summary->jobs[i].name);
        builder.is_overview = true;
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

void lp_load_add_tables(struct lp_view *view, const struct lp_summary *summary)
{
    if (summary->job_count == 0)
        return;
    add_overviews(view, summary);
    const bool many = summary->job_count > LP_SUMMARY_JOBS_NAMED;
    if (many) {
        add_table_of_all_jobs(view, summary, "Phases", false, put_phases);
        add_table_of_all_jobs(view, summary, "Requests", true, put_requests);
    }
    for (size_t i = 0; !many && i < summary->job_count; i++) {
        add_job_table(view, summary, i, "Phases", false, put_phases);
        add_requests(view, summary, i);
    }
    add_table_of_all_jobs(view, summary, "Sessions", false, put_sessions);
    add_table_of_all_jobs(view, summary, "Packets", false, put_packets);
    add_table_of_all_jobs(view, summary, "Far more loss than elsewhere", false, put_lossy);
    add_table_of_all_jobs(view, summary, "Replies", true, put_replies);
    add_table_of_all_jobs(view, summary, "Errors", false, put_errors);
    for (size_t i = 0; i < summary->job_count; i++)
        if (summary->jobs[i].rank < LP_SUMMARY_JOBS_NAMED)
            add_first_failures(view, summary, &summary->jobs[i]);
    add_table_of_all_jobs(view, summary, "Backlog", true, put_drains);
    add_table_of_all_jobs(view, summary, "Connections", true, put_connections);
    add_table_of_all_jobs(view, summary, "Addresses", false, put_addresses);
    if (many)
        add_table_of_all_jobs(view, summary, "Percentiles", true, put_percentiles);
    for (size_t i = 0; !many && i < summary->job_count; i++)
        add_job_table(view, summary, i, "Percentiles", true, put_percentiles);
}
