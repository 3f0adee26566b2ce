#include "history/files.h"

#include <math.h>
#include <stdlib.h>

#include "gate/inputs.h"
#include "gate/sides.h"
#include "gate/wording.h"
#include "history/history.h"
#include "history/readers/table.h"
#include "history/trend.h"
#include "load/file.h"
#include "result/result_json.h"
#include "text/timestamp.h"

struct lp_run_record lp_run_record_of(const struct lp_metrics *metrics, const char *file)
{
    const struct lp_origin *origin = &metrics->origin;
    struct lp_timestamp start;
    const bool is_dated = origin->start_time && lp_timestamp_parse(lp_slice_of(origin->start_time),
                                                                   LP_MONTH_FIRST, &start);
    return (struct lp_run_record){
        .time_ns = is_dated ? start.ns : LP_NO_TIME,
        .number = NAN,
        .commit = lp_strdup(origin->commit),
        .branch = lp_strdup(origin->branch),
        .machine = lp_run_machine(metrics),
        .labels = lp_run_labels(origin->labels),
        .suite = metrics->job_count > 0 ? lp_strdup(metrics->jobs[0].name) : NULL,
        .file = lp_strdup(file),
    };
}

void lp_history_add_file(struct lp_runs *runs, const struct lp_metrics *metrics, const char *file,
                         struct lp_warnings *warnings)
{
    if (metrics->fault)
        lp_warnings_add(warnings, "incomplete", "%s, so it is left out", metrics->fault);
    else
        lp_runs_add(runs, lp_run_record_of(metrics, file), metrics);
    if (metrics->breach)
        lp_warnings_add(warnings, "breach", "%s", metrics->breach);
    if (metrics->unheld_count > 0)
        lp_warnings_add(warnings, "limits", "no step of %s held its limits", file);
}

/* Gives whether it tells its runs apart. */
static int read_table(struct lp_stream *stream, struct lp_locale locale, struct lp_runs *runs,
                      struct lp_warnings *warnings, struct lp_error *err)
{
    LP_AUTO(lp_inputs_done) struct lp_inputs inputs = {0};
    struct lp_runs_table table = {locale, LP_APPEND(inputs.items, inputs.count), warnings, false};
    table.account->name = lp_strdup(stream->name);
    int rc = lp_runs_table_read(stream, &table, runs, err);
    LP_AUTO(lp_freep) char *left_out = lp_reasons_describe(&table.account->reasons);
    if (table.account->reasons.count > 0)
        lp_warnings_add(warnings, "left_out", "rows left out: %s", left_out);
    return rc < 0 ? rc : table.names_runs;
}

int lp_history_parse_table(const struct lp_input *input, struct lp_locale locale,
                           struct lp_runs *runs, struct lp_warnings *warnings, struct lp_error *err)
{
    if (lp_file_format_sniff_input(LP_CONTENT_METRICS, input) != &lp_figures_table_format)
        return false;
    LP_AUTO(lp_stream_closep) struct lp_stream *stream = NULL;
    int rc = lp_stream_open_memory(input->name, (struct lp_slice){input->data, input->size},
                                   &stream, err);
    if (rc == 0)
        rc = read_table(stream, locale, runs, warnings, err);
    if (rc <= 0)
        lp_runs_done(runs);
    return rc;
}

static int read_file(const char *path, bool is_alone, struct lp_locale locale, struct lp_runs *runs,
                     struct lp_warnings *warnings, struct lp_error *err)
{
    LP_AUTO(lp_stream_closep) struct lp_stream *stream = NULL;
    int rc = lp_stream_open(path, &stream, err);
    if (rc < 0)
        return rc;
    const struct lp_file_format_sample head = {.name = stream->name,
                                               .text = lp_stream_peek(stream)};
    if (is_alone && lp_file_format_sniff(LP_CONTENT_METRICS, &head) == &lp_figures_table_format)
        return read_table(stream, locale, runs, warnings, err);

    LP_AUTO(lp_input_done) struct lp_input input = {0};
    LP_AUTO(lp_metrics_done) struct lp_metrics metrics = {0};
    rc = lp_stream_read_rest(stream, LP_RESULT_BYTES_MAX, &input, err);
    if (rc == 0)
        rc = lp_gate_input_parse(&input, locale, &metrics, warnings, err);
    if (rc < 0)
        return rc;
    lp_metrics_finalize(&metrics);
    lp_history_add_file(runs, &metrics, input.name, warnings);
    return 0;
}

int lp_history_read_files(const char *const *paths, size_t count, struct lp_locale locale,
                          struct lp_runs *runs, struct lp_warnings *warnings, struct lp_error *err)
{
    for (size_t i = 0; i < count; i++) {
        int rc = read_file(paths[i], count == 1, locale, runs, warnings, err);
        if (rc < 0)
            return rc;
    }
    lp_runs_sort(runs);
    return 0;
}

/* One run of another tool, as a table of its figures. */

static void put_value(struct lp_table *table, const char *column, const char *name, double value)
{
    const struct lp_label label = lp_gate_value_label(name, &(struct lp_gate_side){.value = value});
    lp_table_put_text(table, column, "%s", label.text)->numeric = true;
}

static void put_metric(struct lp_table *table, struct lp_table *records, const char *job,
                       const struct lp_metric *metric)
{
    double least = NAN;
    double most = NAN;
    for (size_t i = 0; i < metric->run_count; i++) {
        least = fmin(least, metric->runs[i].value);
        most = fmax(most, metric->runs[i].value);
    }
    const struct lp_metric_rule *rule = lp_metric_rule(metric->name);
    struct lp_table *const both[] = {table, records};
    for (size_t i = 0; i < LP_COUNT(both); i++) {
        lp_table_add_row(both[i], LP_TONE_PLAIN);
        lp_table_put_text(both[i], "job", "%s", job);
        lp_table_put_text(both[i], "metric", "%s", metric->name);
        lp_table_put_text(both[i], "better", "%s", rule->higher_is_better ? "higher" : "lower")
            ->optional = true;
        lp_table_put_count(both[i], "repeats", metric->run_count);
    }
    put_value(table, "median", metric->name, metric->value);
    put_value(table, "least", metric->name, least);
    put_value(table, "most", metric->name, most);
    lp_table_put_number(records, "median", metric->value, LP_QUANTITY_NUMBER);
    lp_table_put_number(records, "least", least, LP_QUANTITY_NUMBER);
    lp_table_put_number(records, "most", most, LP_QUANTITY_NUMBER);
}

static void view_figures(const struct lp_result *result, struct lp_view *view)
{
    const struct lp_metrics *metrics = result->body;
    view->title = lp_words("Figures from %s", metrics->inputs.items[0].format);
    if (metrics->breach) {
        lp_view_add_finding(view, LP_TONE_BAD, "%s.", metrics->breach);
        lp_view_add_check(view, LP_CHECK_FAILED, "run", "thresholds", "%s", metrics->breach);
    }
    struct lp_table table = {0};
    for (size_t i = 0; i < metrics->job_count; i++)
        for (size_t j = 0; j < metrics->jobs[i].count; j++)
            if (!isnan(metrics->jobs[i].metrics[j].value))
                put_metric(&table, &view->records, metrics->jobs[i].name,
                           &metrics->jobs[i].metrics[j]);
    lp_view_add_finding(view, LP_TONE_PLAIN, "%s has %zu figure%s of %zu job%s.",
                        metrics->inputs.items[0].name, table.row_count,
                        lp_words_plural(table.row_count), metrics->job_count,
                        lp_words_plural(metrics->job_count));
    lp_view_add_table(view, &table);
    lp_inputs_add_table(view, &metrics->inputs);
}

static void figures_done(struct lp_result *result)
{
    lp_metrics_done(result->body);
}

static const struct lp_result_kind figures_kind = {
    .name = LP_METRICS_BENCHMARK,
    .body_size = sizeof(struct lp_metrics),
    .done = figures_done,
    .view = view_figures,
};

/* fio's json+ has whole histograms, and so makes as full a report as a run of ours. */
static bool read_as_load(const struct lp_input *input, struct lp_result *result)
{
    const struct lp_file_format *format = lp_file_format_sniff_input(LP_CONTENT_LOAD, input);
    if (!format)
        return false;
    LP_AUTO(lp_result_done) struct lp_result load = {0};
    lp_result_set_kind(&load, &lp_load_kind);
    struct lp_inputs *inputs = &lp_load_of(&load)->inputs;
    struct lp_input_summary *account = LP_APPEND(inputs->items, inputs->count);
    account->name = lp_strdup(input->name);
    account->format = lp_strdup(format->name);
    struct lp_error ignored;
    if (format->read_load(&(struct lp_load_reading){input, NULL, &load, account}, &ignored) < 0)
        return false;
    lp_result_done(result);
    *result = LP_MOVE(load);
    return true;
}

int lp_history_parse_for_report(const struct lp_input *input, struct lp_locale locale,
                                struct lp_result *result, struct lp_metrics *metrics,
                                struct lp_error *err)
{
    LP_AUTO(lp_runs_done) struct lp_runs runs = {0};
    int rc = lp_history_parse_table(input, locale, &runs, &result->warnings, err);
    if (rc >= 0)
        rc = lp_gate_input_parse(input, locale, metrics, &result->warnings, err);
    if (rc < 0)
        return rc;
    lp_metrics_finalize(metrics);
    if (runs.run_count >= LP_TREND_RUNS_MIN) {
        lp_history_analyse(&runs, &(struct lp_history_filter){0}, input->name, result);
    } else if (!read_as_load(input, result)) {
        struct lp_metrics *copy = lp_result_set_kind(result, &figures_kind);
        rc = lp_sides_add_repeats(copy, metrics, err);
        lp_metrics_finalize(copy);
        result->origin = lp_origin_copy_machine(&metrics->origin);
        result->error = lp_strdup(metrics->fault);
        result->status = metrics->fault ? LP_STATUS_INCOMPLETE : LP_STATUS_COMPLETE;
    }
    return rc;
}
