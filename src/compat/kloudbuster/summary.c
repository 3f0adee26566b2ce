#include "compat/kloudbuster/summary.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "compat/fio/number.h"
#include "text/json/cursor.h"

#define FILE_BYTES_MAX ((size_t)64 << 20)

void lp_kb_summary_done(struct lp_kb_summary *summary)
{
    for (size_t i = 0; i < summary->count; i++)
        free(summary->lines[i].name);
    free(summary->lines);
    free(summary->time);
    free(summary->version);
    *summary = (struct lp_kb_summary){0};
}

/* Reading. */

static double number_in(struct lp_cursor entry, const char *prefix, const char *key)
{
    LP_AUTO(lp_freep) char *name = lp_format("%s%s", prefix, key);
    return lp_cursor_double_or_nan(lp_cursor_field(entry, name));
}

static size_t length_or_0(struct lp_cursor list)
{
    return lp_cursor_has(list) ? lp_cursor_length(list) : 0;
}

static size_t percentile_index(struct lp_cursor at)
{
    double percent = lp_cursor_double(at);
    for (size_t i = 0; i < LP_KB_PERCENTILE_COUNT; i++)
        if (fabs(percent - lp_kb_percentiles[i]) < 1e-9)
            return i;
    lp_cursor_fail(at, "%g is not one of KloudBuster's percentiles", percent);
    return 0;
}

/* Takes the name. */
static struct lp_kb_line *add_line(struct lp_kb_summary *summary, struct lp_cursor entry,
                                   char *name, const char *latency_key)
{
    struct lp_kb_line *line = LP_APPEND(summary->lines, summary->count);
    const char *label = json_string_value(lp_cursor_field(entry, "run_label").value);
    line->name = label && *label ? lp_format("%s (%s)", name, label) : lp_strdup(name);
    free(name);
    line->vms = lp_cursor_integer(lp_cursor_field(entry, "total_client_vms"), UINT32_MAX);
    line->silent_vms = lp_cursor_integer_or(lp_cursor_field(entry, "timeout_vms"), UINT32_MAX, 0);
    line->partial = lp_cursor_bool_or_false(lp_cursor_field(entry, "partial"));
    line->disturbed = lp_cursor_has(lp_cursor_field(entry, "disturbed"));
    line->broke_limit = length_or_0(lp_cursor_field(entry, "broken_limits")) > 0;
    for (size_t i = 0; i < LP_KB_PERCENTILE_COUNT; i++)
        line->latency_ns[i] = NAN;
    struct lp_cursor pairs = lp_cursor_field(entry, latency_key);
    for (size_t i = 0; i < length_or_0(pairs); i++) {
        struct lp_cursor pair = lp_cursor_item(pairs, i);
        size_t index = percentile_index(lp_cursor_item(pair, 0));
        line->latency_ns[index] = 1000 * lp_cursor_double(lp_cursor_item(pair, 1));
    }
    LP_AUTO(lp_freep) char *bounds_key = lp_format("%s_at_least", latency_key);
    struct lp_cursor bounds = lp_cursor_field(entry, bounds_key);
    for (size_t i = 0; i < length_or_0(bounds); i++)
        line->at_least[percentile_index(lp_cursor_item(bounds, i))] = true;
    return line;
}

static void read_http(struct lp_kb_summary *summary, struct lp_cursor entry)
{
    struct lp_kb_line *line = add_line(summary, entry, lp_strdup("HTTP"), "latency_stats");
    double asked = number_in(entry, "http_", "rate_limit");
    double statuses = number_in(entry, "http_", "status_err");
    line->asked_per_second = asked > 0 ? asked : NAN;
    line->per_second = number_in(entry, "http_", "rps");
    line->bytes_per_second = 1024 * number_in(entry, "http_", "throughput_kbytes");
    line->errors = number_in(entry, "http_", "sock_err") +
                   number_in(entry, "http_", "sock_timeout") + (isnan(statuses) ? 0 : statuses);
}

/* The lower of a case's two caps, in requests a second; NAN if it has neither. */
static double asked_of(struct lp_cursor entry)
{
    const char *block_size = json_string_value(lp_cursor_field(entry, "block_size").value);
    uint64_t block_bytes = 0;
    struct lp_error unknown;
    if (block_size)
        lp_fio_number_parse(block_size, 1024, &block_bytes, &unknown);
    double by_count = number_in(entry, "", "rate_iops");
    double by_bytes = block_bytes ? 1024 * number_in(entry, "", "rate") / (double)block_bytes : 0;
    return fmin(by_count > 0 ? by_count : NAN, by_bytes > 0 ? by_bytes : NAN);
}

static void read_direction(struct lp_kb_summary *summary, struct lp_cursor entry, const char *op,
                           bool mixed)
{
    const char *description = lp_cursor_text(lp_cursor_field(entry, "description"));
    LP_AUTO(lp_freep) char *latency_key = lp_format("%s_hist", op);
    struct lp_kb_line *line = add_line(
        summary, entry, mixed ? lp_format("%s, %ss", description, op) : lp_strdup(description),
        latency_key);
    /* Whether a mixed case's cap was for each direction depends on who ran it. */
    line->asked_per_second = mixed ? NAN : asked_of(entry);
    line->per_second = number_in(entry, op, "_iops");
    line->bytes_per_second = 1024 * number_in(entry, op, "_bw");
    line->errors = number_in(entry, op, "_errors");
}

static void read_cases(struct lp_kb_summary *summary, struct lp_cursor cases)
{
    for (size_t i = 0; i < lp_cursor_length(cases); i++) {
        struct lp_cursor entry = lp_cursor_item(cases, i);
        const char *mode = lp_cursor_text(lp_cursor_field(entry, "mode"));
        bool mixed = strstr(mode, "rw") != NULL;
        if (mixed || strstr(mode, "read"))
            read_direction(summary, entry, "read", mixed);
        if (mixed || !strstr(mode, "read"))
            read_direction(summary, entry, "write", mixed);
    }
}

static void read_document(struct lp_cursor root, struct lp_kb_summary *summary)
{
    static const char *const modes[] = {"http", "storage", NULL};
    struct lp_cursor stages = lp_cursor_field(root, "kb_result");
    if (!lp_cursor_has(stages))
        lp_cursor_fail(stages, "it is missing, so this is no result of KloudBuster's; for one of "
                               "longpole's own, use longpole report");
    summary->is_storage = lp_cursor_choice(lp_cursor_field(root, "test_mode"), modes) == 1;
    summary->time = lp_cursor_copy_or_null(lp_cursor_field(root, "time"));
    summary->version = lp_cursor_copy_or_null(lp_cursor_field(root, "version"));
    for (size_t i = 0; i < lp_cursor_length(stages); i++) {
        if (summary->is_storage)
            read_cases(summary, lp_cursor_item(stages, i));
        else
            read_http(summary, lp_cursor_item(stages, i));
    }
    if (summary->count == 0)
        lp_cursor_fail(stages, "there is no stage to draw");
}

int lp_kb_summary_read(const char *path, struct lp_kb_summary *summary, struct lp_error *err)
{
    LP_AUTO(lp_input_done) struct lp_input input = {0};
    json_t *root = NULL;
    int rc = lp_input_read(path, FILE_BYTES_MAX, &input, err);
    if (rc == 0)
        rc = lp_json_parse(&input, &root, err);
    if (rc < 0)
        return rc;
    struct lp_json_reading reading = {.err = err};
    read_document((struct lp_cursor){.value = root, .reading = &reading}, summary);
    json_decref(root);
    return reading.rc < 0 ? lp_error_wrap(err, reading.rc, "%s", input.name) : 0;
}

/* The view. */

enum {
    P50 = 0,
    P99 = 3,
    P99_99 = 5,
};

/* The lines of one name, which are that case's stages. */
struct test {
    const struct lp_kb_summary *summary;
    const char *name;
};

static bool is_its(const struct test *test, const struct lp_kb_line *line)
{
    return strcmp(line->name, test->name) == 0;
}

static struct lp_figure latency_of(const struct lp_kb_line *line, size_t index)
{
    return (struct lp_figure){line->latency_ns[index], LP_QUANTITY_DURATION,
                              .at_least = line->at_least[index]};
}

static struct lp_label percentile_name(size_t index)
{
    struct lp_label label;
    snprintf(label.text, sizeof label.text, "p%g", lp_kb_percentiles[index]);
    return label;
}

static struct lp_chart chart_over_vms(const struct test *test, const char *what,
                                      enum lp_quantity quantity)
{
    struct lp_chart chart = {
        .title = lp_words("%s: %s", test->name, what),
        .x = {.title = lp_words("client VMs")},
        .y = {lp_words("%s", what), quantity == LP_QUANTITY_DURATION ? LP_AXIS_LOG : LP_AXIS_LINEAR,
              quantity},
        .doubt_means = "a lower bound",
    };
    return chart;
}

static void add_rate_chart(const struct test *test, struct lp_view *view)
{
    struct lp_chart chart = chart_over_vms(test, "requests a second", LP_QUANTITY_RATE);
    const struct lp_kb_line *end = test->summary->lines + test->summary->count;
    struct lp_series *series = lp_chart_add_series(&chart, LP_SERIES_LINE, "done");
    bool asked = false;
    for (const struct lp_kb_line *line = test->summary->lines; line < end; line++) {
        if (is_its(test, line))
            lp_series_add(series, (struct lp_point){.x = (double)line->vms, .y = line->per_second});
        asked |= is_its(test, line) && !isnan(line->asked_per_second);
    }
    series = asked ? lp_chart_add_series(&chart, LP_SERIES_GUIDE, "asked") : NULL;
    for (const struct lp_kb_line *line = test->summary->lines; series && line < end; line++)
        if (is_its(test, line))
            lp_series_add(series,
                          (struct lp_point){.x = (double)line->vms, .y = line->asked_per_second});
    lp_view_add_chart(view, &chart);
}

static void add_latency_chart(const struct test *test, struct lp_view *view)
{
    static const size_t drawn[] = {P50, P99, P99_99};
    struct lp_chart chart = chart_over_vms(test, "latency", LP_QUANTITY_DURATION);
    const struct lp_kb_line *end = test->summary->lines + test->summary->count;
    for (size_t i = 0; i < LP_COUNT(drawn); i++) {
        size_t index = drawn[i];
        struct lp_series *series =
            lp_chart_add_series(&chart, LP_SERIES_LINE, percentile_name(index).text);
        for (const struct lp_kb_line *line = test->summary->lines; line < end; line++)
            if (is_its(test, line) && line->latency_ns[index] > 0)
                lp_series_add(series,
                              (struct lp_point){.x = (double)line->vms,
                                                .y = line->latency_ns[index],
                                                .tone = line->at_least[index] ? LP_TONE_DOUBT
                                                                              : LP_TONE_PLAIN});
    }
    lp_view_add_chart(view, &chart);
}

static void add_row(const struct lp_kb_summary *summary, const struct lp_kb_line *line,
                    struct lp_table *table)
{
    lp_table_add_row(table, line->errors > 0 || line->broke_limit ? LP_TONE_BAD : LP_TONE_PLAIN);
    lp_table_put_count(table, "VMs", line->vms);
    lp_table_put_number(table, "asked", line->asked_per_second, LP_QUANTITY_RATE);
    lp_table_put_number(table, "done", line->per_second, LP_QUANTITY_RATE);
    lp_table_put_number(table, "bandwidth", line->bytes_per_second, LP_QUANTITY_BANDWIDTH);
    if (!summary->is_storage || !isnan(line->errors))
        lp_table_put_number(table, "errors", line->errors, LP_QUANTITY_NUMBER);
    for (size_t i = 0; i < LP_KB_PERCENTILE_COUNT; i++)
        lp_table_put_figure(table, percentile_name(i).text, latency_of(line, i))->optional =
            i != P50 && i != P99 && i != P99_99;
}

static void add_doubts(const struct lp_kb_line *line, struct lp_view *view)
{
    LP_AUTO(lp_freep)
    char *stage = lp_format("%s with %llu VM%s", line->name, (unsigned long long)line->vms,
                            lp_words_plural(line->vms));
    if (line->silent_vms > 0)
        lp_view_add_finding(view, LP_TONE_DOUBT, "%s: %llu did not report, so the sums are short.",
                            stage, (unsigned long long)line->silent_vms);
    else if (line->partial)
        lp_view_add_finding(view, LP_TONE_DOUBT, "%s: the stage was cut short.", stage);
    if (line->disturbed)
        lp_view_add_finding(
            view, LP_TONE_DOUBT,
            "%s: not judged, since the load generator was paused, starved or at its limit.", stage);
    if (line->broke_limit)
        lp_view_add_finding(view, LP_TONE_BAD, "%s: the stage broke a limit.", stage);
}

static void add_test(const struct test *test, struct lp_view *view)
{
    struct lp_table table = {.title = lp_words("%s", test->name)};
    const struct lp_kb_line *largest = NULL;
    for (size_t i = 0; i < test->summary->count; i++) {
        const struct lp_kb_line *line = &test->summary->lines[i];
        if (!is_its(test, line))
            continue;
        add_row(test->summary, line, &table);
        largest = !largest || line->vms >= largest->vms ? line : largest;
    }
    if (largest)
        lp_view_add_finding(view, LP_TONE_PLAIN, "%s: %s with %llu VM%s, at a p99 of %s.",
                            test->name,
                            lp_quantity_label(largest->per_second, LP_QUANTITY_RATE).text,
                            (unsigned long long)largest->vms, lp_words_plural(largest->vms),
                            lp_figure_words(latency_of(largest, P99)).text);
    for (size_t i = 0; i < test->summary->count; i++)
        if (is_its(test, &test->summary->lines[i]))
            add_doubts(&test->summary->lines[i], view);
    lp_view_add_table(view, &table);
    add_rate_chart(test, view);
    add_latency_chart(test, view);
}

void lp_kb_summary_view(const struct lp_kb_summary *summary, const char *title,
                        struct lp_view *view)
{
    view->title = title ? lp_words("%s", title)
                        : lp_words("KloudBuster %s test", summary->is_storage ? "storage" : "HTTP");
    view->method = lp_words(
        "The figures are the file's own, which has no histograms.%s",
        summary->is_storage ? "" : " KloudBuster itself counts no error status among the errors.");
    for (size_t i = 0; i < summary->count; i++) {
        const struct test test = {summary, summary->lines[i].name};
        const struct lp_kb_line *first = summary->lines;
        while (!is_its(&test, first))
            first++;
        if (first == &summary->lines[i])
            add_test(&test, view);
    }
    if (summary->time)
        lp_view_add_fact(view, "Started", "%s", summary->time);
    if (summary->version)
        lp_view_add_fact(view, "Version", "%s", summary->version);
}
