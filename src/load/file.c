#include "load/file.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/random.h"
#include "load/overlap.h"
#include "result/result_json.h"
#include "text/format.h"

/* Names the file in each warning, and drops few_samples, since merging brings more samples. */
static void attribute_warnings(struct lp_warnings *warnings, const char *name)
{
    LP_AUTO(lp_warnings_done) struct lp_warnings own = LP_MOVE(*warnings);
    for (size_t i = 0; i < own.count; i++)
        if (strcmp(own.items[i].code, "few_samples") != 0)
            lp_warnings_add(warnings, own.items[i].code, "%s: %s", name, own.items[i].message);
}

static int read_result(const struct lp_load_reading *reading, struct lp_error *err)
{
    lp_result_done(reading->result);
    int rc = lp_result_json_parse(reading->input, reading->result, err);
    if (rc < 0)
        return rc;
    if (reading->result->kind != &lp_load_kind)
        return lp_error_invalid(err, "%s: is a %s result; only load results can be merged",
                                reading->input->name, reading->result->kind->name);
    const struct lp_load *load = lp_load_of(reading->result);
    for (size_t i = 0; i < load->step_count; i++)
        reading->account->used += load->steps[i].row_count;
    attribute_warnings(&reading->result->warnings, reading->input->name);
    return 0;
}

static uint64_t hash_row(uint64_t hash, const struct lp_row *row)
{
    hash = lp_hash_text(hash, row->name);
    for (size_t i = 0; i < row->ran.count; i++)
        hash = lp_random_derive(hash, row->ran.items[i].start_ns);
    return lp_random_derive(lp_hash_samples(hash, &row->latency), (uint64_t)row->latency.sum_ns);
}

/* From the figures and not the bytes, so that a copy with other spacing is known too. */
static char *identify(const struct lp_result *result, const char *name)
{
    if (result->run_id)
        return lp_strdup(result->run_id);
    uint64_t hash = 0;
    for (size_t i = 0; i < lp_load_of(result)->step_count; i++)
        for (size_t j = 0; j < lp_load_of(result)->steps[i].row_count; j++)
            hash = hash_row(hash, &lp_load_of(result)->steps[i].rows[j]);
    /* Runs that failed before any I/O have no figures to tell them apart. */
    if (hash == 0)
        hash = lp_hash_text(0, name);
    return lp_format("%016" PRIx64, hash);
}

static void name_sources(struct lp_row *row, const char *name, bool several_agents)
{
    if (row->source_count == 0) {
        struct lp_source *source = LP_APPEND(row->sources, row->source_count);
        source->ok = row->ok;
        source->failed = row->failed;
        lp_histogram_merge(&source->latency, &row->latency);
    }
    for (size_t i = 0; i < row->source_count; i++) {
        LP_AUTO(lp_freep) char *agent = row->sources[i].agent;
        row->sources[i].agent =
            several_agents && agent ? lp_format("%s:%s", name, agent) : lp_strdup(name);
    }
}

/* The histograms that an export of the row would have. */
static void mark_row(struct lp_input_summary *account, const struct lp_row *row)
{
    lp_mark_samples(account, &row->latency, false);
    lp_mark_timeline(account, &row->timeline);
}

static void record_input(struct lp_result *result, struct lp_input_summary *account)
{
    LP_AUTO(lp_freep) char *whole = identify(result, account->name);
    LP_AUTO(lp_freep) char *start_id = account->id;
    account->id = start_id ? lp_format("%s+%s", whole, start_id) : LP_TAKE(whole);
    const bool is_log = strcmp(account->format, "hlog") == 0;
    for (size_t i = 0; i < lp_load_of(result)->step_count; i++) {
        struct lp_step *step = &lp_load_of(result)->steps[i];
        if (strcmp(account->format, "longpole") != 0)
            step->drain_s = step->pause_s = step->suspended_s = step->starved_s = NAN;
        for (size_t j = 0; j < step->row_count; j++) {
            name_sources(&step->rows[j], account->name, step->agents_expected > 1);
            if (!is_log)
                mark_row(account, &step->rows[j]);
        }
    }
    lp_inputs_add_copy(&lp_load_of(result)->inputs, account);
}

static int refuse_format(const struct lp_input *input, struct lp_error *err)
{
    if (input->size == 0)
        return lp_error_invalid(err, "%s: the file is empty", input->name);
    if (strlen(input->data) < input->size)
        return lp_error_invalid(err, "%s: holds a zero byte, so it is not text", input->name);
    return lp_error_invalid(err,
                            "%s: not a longpole result, an HdrHistogram log or the output of fio "
                            "--output-format=json+",
                            input->name);
}

int lp_load_file_read(const char *path, const struct lp_hlog_options *options,
                      struct lp_result *out, struct lp_error *err)
{
    LP_AUTO(lp_input_done) struct lp_input input = {0};
    int rc = lp_input_read(path, LP_RESULT_BYTES_MAX, &input, err);
    if (rc < 0)
        return rc;
    const struct lp_file_format *format = lp_file_format_sniff_input(LP_CONTENT_LOAD, &input);
    if (!format)
        return refuse_format(&input, err);

    LP_AUTO(lp_inputs_done) struct lp_inputs own = {0};
    struct lp_input_summary *account = LP_APPEND(own.items, own.count);
    account->name = lp_strdup(input.name);
    account->format = lp_strdup(format->name);
    LP_AUTO(lp_result_done) struct lp_result result = {0};
    lp_result_set_kind(&result, &lp_load_kind);
    rc = format->read_load(&(struct lp_load_reading){&input, options, &result, account}, err);
    if (rc < 0)
        return rc;
    if (lp_load_of(&result)->inputs.count == 0)
        record_input(&result, account);
    *out = LP_MOVE(result);
    return 0;
}

const struct lp_file_format lp_result_load_format = {
    .name = "longpole",
    .sniff = lp_result_json_sniff,
    .read_load = read_result,
};
