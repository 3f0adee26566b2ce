#include "gate/inputs.h"

#include <assert.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#include "base/random.h"
#include "command/flag_values.h"
#include "gate/gate.h"
#include "gate/sides.h"
#include "result/metrics.h"
#include "result/result_json.h"
#include "text/format.h"
#include "text/json/json.h"

#define LARGE_FILE_BYTES ((size_t)16 << 20)

const char lp_band_help[] = "Other bands, as [JOB:]METRIC=WARN,FAIL with wildcards: "
                            "'*_p99_9_ms=50%,100%'. METRIC=off leaves a metric out.";

/* The gate judges for itself whether there are samples enough. */
static void pass_on_warnings(const struct lp_warnings *own, const char *name,
                             struct lp_warnings *warnings)
{
    for (size_t i = 0; i < own->count; i++) {
        bool skip = strcmp(own->items[i].code, "few_samples") == 0;
        for (size_t j = 0; j < warnings->count; j++)
            skip |= strcmp(warnings->items[j].code, own->items[i].code) == 0;
        if (!skip)
            lp_warnings_add(warnings, own->items[i].code, "%s: %s", name, own->items[i].message);
    }
}

static int read_result(const struct lp_metrics_reading *reading, struct lp_error *err)
{
    LP_AUTO(lp_result_done) struct lp_result result = {0};
    int rc = lp_result_json_parse_totals(reading->input, &result, err);
    if (rc == 0)
        rc = lp_metrics_from_result(&result, reading->input->name, reading->metrics, err);
    reading->account->used = reading->metrics->job_count;
    pass_on_warnings(&result.warnings, reading->input->name, reading->warnings);
    return rc;
}

static int refuse(const struct lp_input *input, struct lp_error *err)
{
    if (input->size == 0)
        return lp_error_invalid(err, "%s: the file is empty", input->name);
    if (strlen(input->data) < input->size)
        return lp_error_invalid(err, "%s: not UTF-8 text; unpack or convert it first", input->name);
    json_auto_t *root = NULL;
    if (input->data[0] == '{' && lp_json_parse(input, &root, err) < 0)
        return -EINVAL;
    return lp_error_invalid(
        err,
        "%s: not a longpole result, nor the output of fio --output-format=json, hyperfine, Google "
        "Benchmark, go test, JMH, pytest-benchmark, criterion or k6, nor a table of figures",
        input->name);
}

/* Baselines and histories keep these ids, so the slow hash stays for files of ordinary size. */
static char *identify(const struct lp_input *input)
{
    if (input->size > LARGE_FILE_BYTES)
        return lp_format("%016" PRIx64, XXH3_64bits(input->data, input->size));
    uint64_t hash = 0;
    for (size_t i = 0; i < input->size; i++)
        hash = lp_random_derive(hash, (unsigned char)input->data[i]);
    return lp_format("%016" PRIx64, hash);
}

int lp_gate_input_parse(const struct lp_input *input, struct lp_locale locale,
                        struct lp_metrics *run, struct lp_warnings *warnings, struct lp_error *err)
{
    const struct lp_file_format *format = lp_file_format_sniff_input(LP_CONTENT_METRICS, input);
    if (!format)
        return refuse(input, err);
    struct lp_input_summary *summary = LP_APPEND(run->inputs.items, run->inputs.count);
    summary->name = lp_strdup(input->name);
    summary->format = lp_strdup(format->name);
    summary->id = identify(input);
    return format->read_metrics(&(struct lp_metrics_reading){input, run, summary, warnings, locale},
                                err);
}

void lp_gate_input_assume_machine(struct lp_metrics *run, const struct lp_origin *here)
{
    assert(run->inputs.items);
    struct lp_origin *origin = &run->origin;
    if (origin->host || strcmp(run->inputs.items[0].format, lp_result_metrics_format.name) == 0)
        return;
    origin->host = lp_strdup(here->host);
    origin->kernel = lp_strdup(here->kernel);
    origin->cpu = origin->cpu ? origin->cpu : lp_strdup(here->cpu);
    origin->cpus = here->cpus;
}

static int add_run(struct lp_metrics *metrics, const struct lp_metrics *run,
                   struct lp_warnings *warnings, struct lp_error *err)
{
    const struct lp_input_summary *summary = &run->inputs.items[0];
    for (size_t i = 0; i < metrics->inputs.count; i++) {
        if (strcmp(metrics->inputs.items[i].id, summary->id) != 0)
            continue;
        /* Files that say neither when nor what they measured may be equal and yet two runs. */
        const bool is_copy = run->origin.start_time || run->workload;
        lp_warnings_add(warnings, "same_run", "%s is a copy of %s, %s", summary->name,
                        metrics->inputs.items[i].name,
                        is_copy ? "and counts once" : "unless two runs gave the same figures");
        if (is_copy)
            return 0;
        break;
    }
    LP_AUTO(lp_freep) char *this_one = lp_format("the first file, in %s", summary->name);
    lp_sides_check_machine(run, metrics, this_one, warnings);
    int rc = lp_sides_add_repeats(metrics, run, err);
    return rc < 0 ? lp_error_wrap(err, rc, "%s", summary->name) : 0;
}

int lp_gate_inputs_read(const struct lp_arguments *arguments, const struct lp_origin *here,
                        struct lp_metrics *metrics, struct lp_warnings *warnings,
                        struct lp_error *err)
{
    for (size_t i = 0; i < arguments->operand_count; i++) {
        LP_AUTO(lp_metrics_done) struct lp_metrics run = {0};
        LP_AUTO(lp_input_done) struct lp_input input = {0};
        int rc = lp_input_read(arguments->operands[i], LP_RESULT_BYTES_MAX, &input, err);
        if (rc == 0)
            rc = lp_gate_input_parse(&input, lp_locale_from(arguments), &run, warnings, err);
        if (rc < 0)
            return rc;
        lp_gate_input_assume_machine(&run, here);
        if ((rc = add_run(metrics, &run, warnings, err)) < 0)
            return rc;
    }
    lp_metrics_finalize(metrics);
    return 0;
}

int lp_gate_inputs_bands(const struct lp_arguments *arguments, struct lp_bands *bands,
                         struct lp_error *err)
{
    for (size_t i = 0; i < arguments->given_count; i++) {
        const struct lp_argument *given = &arguments->given[i];
        if (strcmp(given->option->name, "band") == 0 &&
            lp_bands_parse(bands, given->value, err) < 0)
            return lp_error_wrap(err, -EINVAL, "--band %s", given->value);
    }
    return 0;
}

const struct lp_file_format lp_result_metrics_format = {
    .name = "longpole",
    .sniff = lp_result_json_sniff,
    .read_metrics = read_result,
};
