#include "load/view/csv_records.h"

#include <inttypes.h>
#include <math.h>

#include "base/clock.h"
#include "load/view/summary.h"

static void put_text(struct lp_table *table, const char *column, const char *text)
{
    lp_table_put_text(table, column, "%s", text ? text : "");
}

static void put_number(struct lp_table *table, const char *column, double value)
{
    lp_table_put_number(table, column, value, LP_QUANTITY_NUMBER);
}

static void put_count(struct lp_table *table, const char *column, uint64_t count, bool unknown)
{
    if (unknown)
        put_number(table, column, NAN);
    else
        lp_table_put_count(table, column, count);
}

static void put_values(struct lp_table *table, const struct lp_load *load,
                       const struct lp_step *step)
{
    static const char *const columns[LP_AXES_MAX][2] = {{"key", "value"}, {"key_2", "value_2"}};
    for (size_t i = 0; i < LP_AXES_MAX; i++) {
        bool varied = i < load->varied_count;
        put_text(table, columns[i][0], varied ? load->varied[i].key : NULL);
        double scale = load->varied[i].unit == LP_UNIT_DURATION ? (double)LP_S : 1;
        if (varied && load->varied[i].numeric)
            put_number(table, columns[i][1], step->values[i].number / scale);
        else
            put_text(table, columns[i][1], varied ? step->values[i].text : NULL);
    }
}

static void put_time(struct lp_table *table, const char *prefix, const char *name, bool known,
                     double value_ns)
{
    LP_AUTO(lp_freep) char *column = lp_format("%s%s_ns", prefix, name);
    put_number(table, column, known ? value_ns : NAN);
}

static void put_histogram(struct lp_table *table, const char *prefix,
                          const struct lp_histogram *histogram)
{
    bool known = histogram->count > 0;
    put_time(table, prefix, "min", known, (double)histogram->min_ns);
    put_time(table, prefix, "mean", known, round(lp_histogram_mean(histogram)));
    for (size_t i = 0; i < LP_PERCENTILE_COUNT; i++)
        put_time(table, prefix, lp_percentiles[i].field, known,
                 (double)lp_histogram_percentile(histogram, lp_percentiles[i].percent));
    put_time(table, prefix, "max", known, (double)histogram->max_ns);
    put_time(table, prefix, "at_least", histogram->at_least_ns != 0,
             (double)histogram->at_least_ns);
}

static void put_counts(struct lp_table *table, const struct lp_row *row)
{
    put_count(table, "due", row->due, row->unknown.outcomes);
    put_count(table, "ok", row->ok, !row->name);
    put_count(table, "failed", row->failed, row->unknown.outcomes);
    put_count(table, "timed_out", row->timed_out, row->unknown.outcomes);
    put_count(table, "unsent", row->unsent, row->unknown.outcomes);
    LP_AUTO(lp_freep) char *causes = lp_summary_list_counts(row->causes, row->cause_count, " | ");
    put_text(table, "errors", causes);
}

static void put_connections(struct lp_table *table, const struct lp_connections *connections)
{
    bool known = connections->known;
    put_number(table, "connections_asked", connections->asked ? (double)connections->asked : NAN);
    put_number(table, "connections_held", known ? round(connections->held) : NAN);
    put_number(table, "connections_opened", known ? (double)connections->opened : NAN);
    put_number(table, "resent", known ? (double)connections->resent : NAN);
}

static void put_packets(struct lp_table *table, const struct lp_packets *packets)
{
    put_count(table, "reordered", packets->reordered, packets->receivers == 0);
    put_count(table, "duplicates", packets->duplicates, packets->receivers == 0);
    put_histogram(table, "jitter_", &packets->jitter);
}

static void put_broken_limits(struct lp_table *table, const struct lp_step *step)
{
    LP_AUTO(lp_phrase_done) struct lp_phrase limits = {0};
    FILE *out = lp_phrase_open(&limits);
    for (size_t i = 0; i < step->broken_count; i++)
        fprintf(out, "%s%s", i ? " | " : "", step->broken_limits[i]);
    put_text(table, "broken_limits", lp_phrase_text(&limits));
}

static void put_replies(struct lp_table *table, const struct lp_row *row)
{
    LP_AUTO(lp_freep) char *statuses = lp_summary_list_statuses(row, " | ");
    put_text(table, "statuses", statuses);
    put_count(table, "reply_bytes", row->reply_bytes, row->status_count == 0);
    put_histogram(table, "first_byte_", &row->first_byte);
    put_histogram(table, "connect_", &row->connect);
    put_histogram(table, "tls_", &row->tls);

    LP_AUTO(lp_phrase_done) struct lp_phrase failures = {0};
    FILE *out = lp_phrase_open(&failures);
    for (size_t i = 0; i < row->first_failure_count; i++) {
        LP_AUTO(lp_freep) char *reply = lp_summary_describe_failure(&row->first_failures[i]);
        fprintf(out, "%s%s: %s", i ? " | " : "", row->first_failures[i].cause, reply);
    }
    put_text(table, "first_failures", lp_phrase_text(&failures));
}

static void put_search(struct lp_table *table, const struct lp_load *load)
{
    const struct lp_value *held = &load->search.highest_held;
    const struct lp_value *broke = &load->search.lowest_broken;
    const double scale = load->varied[0].unit == LP_UNIT_DURATION ? (double)LP_S : 1;
    put_number(table, "highest_held", held->text ? held->number / scale : NAN);
    put_number(table, "lowest_broken", broke->text ? broke->number / scale : NAN);
}

/* A line is a row's or else a part's. They have columns of their own, so that the sum of a column
 * counts nothing twice. */
struct record {
    const struct lp_result *result;
    const struct lp_step *step;
    const struct lp_row *row;
    const char *kind; /* Of the part; NULL on the row's line. */
    const struct lp_row *part;
};

static const struct lp_row no_row = {
    .unknown = {true, true, true, true}, .rate = NAN, .per_second = NAN};

static void put_part(struct lp_table *table, const struct record *record)
{
    const struct lp_row *part = record->kind ? record->part : &no_row;
    put_text(table, "part", record->kind);
    put_text(table, "part_name", part->name);
    put_count(table, "part_due", part->due, !record->kind);
    put_count(table, "part_ok", part->ok, !record->kind);
    put_count(table, "part_failed", part->failed, !record->kind);
    put_count(table, "part_timed_out", part->timed_out, !record->kind);
    put_count(table, "part_unsent", part->unsent, !record->kind);
    LP_AUTO(lp_freep) char *causes = lp_summary_list_counts(part->causes, part->cause_count, " | ");
    put_text(table, "part_errors", causes);
    LP_AUTO(lp_freep) char *statuses = lp_summary_list_statuses(part, " | ");
    put_text(table, "part_statuses", statuses);
    put_number(table, "part_rate", part->rate);
    put_number(table, "part_per_second",
               record->kind ? lp_sub_row_per_second(record->row, part) : NAN);
    put_number(table, "part_backlog", lp_backlog_share(&part->backlog));
    put_histogram(table, "part_", &part->latency);
}

static void put_record(struct lp_table *table, const struct record *record)
{
    const struct lp_result *result = record->result;
    const struct lp_step *step = record->step;
    const struct lp_row *row = record->kind ? &no_row : record->row;
    lp_table_add_row(table, LP_TONE_PLAIN);
    put_text(table, "run_id", result->run_id);
    put_text(table, "status", lp_status_names[result->status]);
    put_values(table, lp_load_of(result), step);
    lp_table_put_count(table, "repeat", step->repeat);
    put_text(table, "partial", step->partial ? "true" : "false");
    put_number(table, "window_s", step->window_s);
    put_text(table, "backend", step->backend);
    put_text(table, "job", record->row->name);
    put_text(table, "op", record->row->op);
    put_counts(table, row);
    put_number(table, "rate", row->rate);
    put_number(table, "per_second", row->per_second);
    put_count(table, "bytes", row->bytes, row->unknown.bytes);
    put_histogram(table, "", &row->latency);
    put_histogram(table, "service_", &row->service);
    /* On each of a thousand requests' lines, the list would make the file grow as their square. */
    put_broken_limits(table, record->kind ? &(struct lp_step){0} : step);
    put_number(table, "active_s", record->kind ? NAN : lp_row_active_s(step, row));
    put_histogram(table, "lateness_", &row->lateness);
    put_connections(table, &row->connections);
    put_text(table, "disturbed", step->disturbed);
    put_number(table, "drain_s", step->drain_s);
    put_number(table, "pause_s", step->pause_s);
    put_search(table, lp_load_of(result));
    put_number(table, "backlog", lp_backlog_share(&row->backlog));
    put_replies(table, row);
    put_part(table, record);
    put_packets(table, &row->packets);
}

static void put_parts(struct lp_table *table, struct record record, const char *kind,
                      const struct lp_row *parts, size_t count)
{
    record.kind = kind;
    for (size_t i = 0; i < count; i++) {
        record.part = &parts[i];
        put_record(table, &record);
    }
}

void lp_load_fill_records(struct lp_table *table, const struct lp_result *result)
{
    /* A blank record defines the columns, which there may be no real one to do. */
    put_record(
        table,
        &(struct record){.result = result, .step = &(struct lp_step){.repeat = 0}, .row = &no_row});
    lp_table_clear(table);
    for (size_t i = 0; i < lp_load_of(result)->step_count; i++) {
        const struct lp_step *step = &lp_load_of(result)->steps[i];
        for (size_t j = 0; j < step->row_count; j++) {
            const struct lp_row *row = &step->rows[j];
            const struct lp_row sessions = lp_row_of_sessions(row);
            const struct record record = {result, step, .row = row};
            put_record(table, &record);
            put_parts(table, record, "request", row->requests,
                      row->request_count > 1 ? row->request_count : 0);
            put_parts(table, record, "phase", row->phases, row->phase_count);
            put_parts(table, record, "session", &sessions, sessions.due > 0);
        }
    }
}
