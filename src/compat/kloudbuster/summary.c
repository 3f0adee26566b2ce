#include "compat/kloudbuster/summary.h"

#include <math.h>
#include <string.h>

#include "compat/fio/number.h"
#include "text/json/cursor.h"

#define FILE_BYTES_MAX ((size_t)64 << 20)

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
