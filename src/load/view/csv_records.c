#include "load/view/csv_records.h"

#include <inttypes.h>
#include <math.h>

#include "base/clock.h"
#include "load/load.h"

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
    lp_table_put_count(table, "ok", row->ok);
    put_count(table, "failed", row->failed, row->unknown.outcomes);
    put_count(table, "timed_out", row->timed_out, row->unknown.outcomes);
    put_count(table, "unsent", row->unsent, row->unknown.outcomes);

    LP_AUTO(lp_phrase_done) struct lp_phrase causes = {0};
    FILE *out = lp_phrase_open(&causes);
    for (size_t i = 0; i < row->cause_count; i++)
        fprintf(out, "%s%s %" PRIu64, i ? " | " : "", row->causes[i].name, row->causes[i].count);
    put_text(table, "errors", lp_phrase_text(&causes));
}

static void put_connections(struct lp_table *table, const struct lp_connections *connections)
{
    bool known = connections->known;
    put_number(table, "connections_asked", connections->asked ? (double)connections->asked : NAN);
    put_number(table, "connections_held", known ? round(connections->held) : NAN);
    put_number(table, "connections_opened", known ? (double)connections->opened : NAN);
    put_number(table, "resent", known ? (double)connections->resent : NAN);
}

static void put_broken_limits(struct lp_table *table, const struct lp_step *step)
{
    LP_AUTO(lp_phrase_done) struct lp_phrase limits = {0};
    FILE *out = lp_phrase_open(&limits);
    for (size_t i = 0; i < step->broken_count; i++)
        fprintf(out, "%s%s", i ? " | " : "", step->broken_limits[i]);
    put_text(table, "broken_limits", lp_phrase_text(&limits));
}

static void put_record(struct lp_table *table, const struct lp_result *result,
                       const struct lp_step *step, const struct lp_row *row)
{
    lp_table_add_row(table, LP_TONE_PLAIN);
    put_text(table, "run_id", result->run_id);
    put_text(table, "status", lp_status_names[result->status]);
    put_values(table, lp_load_of(result), step);
    lp_table_put_count(table, "repeat", step->repeat);
    put_text(table, "partial", step->partial ? "true" : "false");
    put_number(table, "window_s", step->window_s);
    put_text(table, "backend", step->backend);
    put_text(table, "job", row->name);
    put_text(table, "op", row->op);
    put_counts(table, row);
    put_number(table, "rate", row->rate);
    put_number(table, "per_second", row->per_second);
    put_count(table, "bytes", row->bytes, row->unknown.bytes);
    put_histogram(table, "", &row->latency);
    put_histogram(table, "service_", &row->service);
    put_broken_limits(table, step);
    put_number(table, "active_s", lp_row_active_s(step, row));
    put_histogram(table, "lateness_", &row->lateness);
    put_connections(table, &row->connections);
}

void lp_load_fill_records(struct lp_table *table, const struct lp_result *result)
{
    /* A blank record defines the columns, which there may be no real one to do. */
    put_record(table, result, &(struct lp_step){0}, &(struct lp_row){0});
    lp_table_clear(table);
    for (size_t i = 0; i < lp_load_of(result)->step_count; i++) {
        const struct lp_step *step = &lp_load_of(result)->steps[i];
        for (size_t j = 0; j < step->row_count; j++)
            put_record(table, result, step, &step->rows[j]);
    }
}
