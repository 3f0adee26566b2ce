#include "report/report.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "report/csv.h"
#include "result/probe_records.h"

static void put_input(struct lp_table *table, const struct lp_input_summary *input,
                      bool with_latency)
{
    LP_AUTO(lp_phrase_done) struct lp_phrase reasons = {0};
    FILE *out = lp_phrase_open(&reasons);
    for (size_t i = 0; i < input->reasons.count; i++)
        fprintf(out, "%s%s %" PRIu64, i ? ", " : "", input->reasons.items[i].name,
                input->reasons.items[i].count);

    lp_table_add_row(table, LP_TONE_PLAIN);
    lp_table_put_text(table, "file", "%s", input->name);
    lp_table_put_text(table, "format", "%s", input->format);
    if (with_latency)
        lp_table_put_text(table, "latency", "%s", input->latency ? input->latency : "-");
    lp_table_put_count(table, "records used", input->used);
    lp_table_put_text(table, "left out", "%s",
                      input->reasons.count ? lp_phrase_text(&reasons) : "0");
    table->detail &= input->reasons.count == 0;
}

void lp_inputs_add_table(struct lp_view *view, const struct lp_inputs *inputs)
{
    struct lp_table table = {.title = lp_words("Inputs"), .detail = true};
    bool with_latency = false;
    for (size_t i = 0; i < inputs->count; i++)
        with_latency |= inputs->items[i].latency != NULL;
    for (size_t i = 0; i < inputs->count; i++)
        put_input(&table, &inputs->items[i], with_latency);
    lp_view_add_table(view, &table);
}

/* What the liveness probes saw. */

static char *describe_breach(const struct lp_probe_record *record)
{
    LP_AUTO(lp_freep)
    char *when =
        isnan(record->first_breach_s)
            ? lp_strdup("before any load")
            : lp_format("%s into the load",
                        lp_quantity_label(record->first_breach_s * 1e9, LP_QUANTITY_DURATION).text);
    return lp_format("failed %" PRIu64 " of %" PRIu64 " attempts, first %s: %s", record->breaches,
                     record->samples, when,
                     record->first_breach ? record->first_breach : "cause not recorded");
}

/* A breach outranks any figure, so these come before the other findings. */
static void add_probe_findings(const struct lp_probe_records *records, struct lp_view *view)
{
    for (size_t i = 0; i < records->count; i++) {
        const struct lp_probe_record *record = &records->items[i];
        if (record->breaches == 0) {
            lp_view_add_check(view, LP_CHECK_PASSED, "probes", record->name, "%" PRIu64 " attempts",
                              record->samples);
            continue;
        }
        LP_AUTO(lp_freep) char *breach = describe_breach(record);
        lp_view_add_finding(view, LP_TONE_BAD, "The probe \"%s\" %s.", record->name, breach);
        lp_view_add_check(view, LP_CHECK_FAILED, "probes", record->name, "%s", breach);
    }
}

static void add_probe_table(const struct lp_probe_records *records, struct lp_view *view)
{
    struct lp_table table = {.title = lp_words("Probes")};
    for (size_t i = 0; i < records->count; i++) {
        const struct lp_probe_record *record = &records->items[i];
        lp_table_add_row(&table, record->breaches ? LP_TONE_BAD : LP_TONE_PLAIN);
        lp_table_put_text(&table, "probe", "%s", record->name);
        lp_table_put_count(&table, "attempts", record->samples);
        lp_table_put_count(&table, "breaches", record->breaches);
        lp_table_put_figure(&table, "slowest",
                            (struct lp_figure){record->samples ? (double)record->max_ns : NAN,
                                               LP_QUANTITY_DURATION,
                                               .at_least = record->max_ns >= record->within_ns});
        lp_table_put_number(&table, "bound", (double)record->within_ns, LP_QUANTITY_DURATION);
    }
    lp_view_add_table(view, &table);
}

static void add_status(const struct lp_result *result, struct lp_view *view)
{
    if (result->status == LP_STATUS_COMPLETE)
        return;
    lp_view_add_finding(view, LP_TONE_BAD, "The run %s%s%s. What follows covers only what ran.",
                        result->status == LP_STATUS_INTERRUPTED ? "was interrupted"
                                                                : "is incomplete",
                        result->error ? ": " : "", result->error ? result->error : "");
}

/* With a gate's and the probes' own checks, these agree with the exit status. */
static void add_checks(const struct lp_result *result, struct lp_view *view)
{
    bool complete = result->status == LP_STATUS_COMPLETE;
    lp_view_add_check(view, complete ? LP_CHECK_PASSED : LP_CHECK_UNDECIDED, "run", "complete",
                      "%s", result->error ? result->error : lp_status_names[result->status]);
    if (!result->kind->held || !complete)
        return;
    if (!result->kind->judged(result)) {
        lp_view_add_check(view, LP_CHECK_UNDECIDED, "run", "limits", "no step could be judged");
        return;
    }
    bool held = result->kind->held(result);
    lp_view_add_check(view, held ? LP_CHECK_PASSED : LP_CHECK_FAILED, "run", "limits",
                      "%s step held its limits", held ? "a" : "no");
}

static void add_known(struct lp_view *view, const char *name, const char *value)
{
    if (value)
        lp_view_add_fact(view, name, "%s", value);
}

static void add_origin(const struct lp_result *result, struct lp_view *view)
{
    const struct lp_origin *origin = &result->origin;
    add_known(view, "Run", result->run_id);
    add_known(view, "Started", origin->start_time);
    for (size_t i = 0; i < result->staging.cloud_count; i++) {
        const struct lp_staging_cloud *cloud = &result->staging.clouds[i];
        lp_view_add_fact(view, "Cloud", "%s%s%s (%s)", cloud->name,
                         cloud->region ? ", region " : "", cloud->region ?: "", cloud->side);
    }
    add_known(view, "Host", origin->host);
    add_known(view, "Kernel", origin->kernel);
    add_known(view, "CPU", origin->cpu);
    if (origin->cpus > 0)
        lp_view_add_fact(view, "CPUs", "%" PRIu32, origin->cpus);
    add_known(view, "Build", origin->build);
    /* Without a build, the result has no origin of ours and its seed is unknown. */
    if (origin->build && lp_result_has_seed(result))
        lp_view_add_fact(view, "Seed", "%" PRIu64, origin->seed);
    if (origin->command)
        lp_view_add_listing(view, "Command", origin->command);
}

/* What held in a run that was cut short or lost its host is no pass. */
static void withhold_green(const struct lp_result *result, struct lp_view *view)
{
    bool failed = result->status != LP_STATUS_COMPLETE;
    for (size_t i = 0; i < result->probes.count; i++)
        failed |= result->probes.items[i].breaches > 0;
    for (size_t i = 0; failed && i < view->finding_count; i++)
        if (view->findings[i].tone == LP_TONE_GOOD)
            view->findings[i].tone = LP_TONE_PLAIN;
}

void lp_result_view(const struct lp_result *result, struct lp_view *view)
{
    add_status(result, view);
    add_probe_findings(&result->probes, view);
    for (size_t i = 0; i < result->warnings.count; i++)
        lp_lines_add(&view->warnings, "%s", result->warnings.items[i].message);
    add_checks(result, view);
    add_origin(result, view);
    result->kind->view(result, view);
    add_probe_table(&result->probes, view);
    withhold_green(result, view);
}

static const struct lp_renderer *const renderers[] = {
    &lp_renderer_text,     &lp_renderer_csv,   &lp_renderer_html,
    &lp_renderer_markdown, &lp_renderer_junit,
};

const struct lp_renderer *lp_renderer_find(const char *name)
{
    for (size_t i = 0; i < LP_COUNT(renderers); i++)
        if (strcmp(renderers[i]->name, name) == 0)
            return renderers[i];
    return NULL;
}

const char *lp_renderer_name_for(const char *ending)
{
    for (size_t i = 0; i < LP_COUNT(renderers); i++)
        if (strcasecmp(renderers[i]->name, ending) == 0 ||
            (renderers[i]->ending && strcasecmp(renderers[i]->ending, ending) == 0))
            return renderers[i]->name;
    return NULL;
}

/* So many results are drawn whole whatever their size, and more only within this many bytes. */
#define WHOLE_VIEWS_MIN 10
#define WHOLE_VIEWS_BYTES 3000000

static struct lp_view view_of(const struct lp_result *results, size_t count, size_t index,
                              const struct lp_report_options *options,
                              struct lp_view_omissions omits)
{
    struct lp_view view = {.omits = omits};
    lp_result_view(&results[index], &view);
    if (count > 1)
        view.label = options->names ? lp_words("%s", options->names[index])
                                    : lp_words("result %zu", index + 1);
    if (options->omit_warnings)
        lp_lines_done(&view.warnings);
    return view;
}

/* Makes abridged views whole while there is room: those with bad news first, and the last first. */
static void restore_views(const struct lp_renderer *renderer, const struct lp_result *results,
                          size_t count, const struct lp_report_options *options,
                          struct lp_view *views)
{
    size_t bytes = 0;
    for (int pass = 0; pass < 2; pass++) {
        for (size_t i = count; i-- > 0 && bytes < WHOLE_VIEWS_BYTES;) {
            if (!views[i].is_abridged || (pass == 0 && !lp_view_has_bad_news(&views[i])))
                continue;
            lp_view_done(&views[i]);
            views[i] = view_of(results, count, i, options, renderer->omits);
            bytes += renderer->size_of(&views[i]);
        }
    }
}

/* Views do not bear on each other in CSV, so they are not all held at once. */
static void stream_csv(FILE *out, const struct lp_result *results, size_t count,
                       const struct lp_report_options *options)
{
    LP_AUTO(lp_view_done) struct lp_view previous = {0};
    for (size_t i = 0; i < count; i++) {
        const struct lp_view view = view_of(results, count, i, options, lp_renderer_csv.omits);
        lp_csv_write_view(out, &view, i > 0 ? &previous : NULL);
        lp_view_done(&previous);
        previous = view;
    }
}

void lp_report_write(FILE *out, const struct lp_renderer *renderer, const struct lp_result *results,
                     size_t count, const struct lp_report_options *options)
{
    if (renderer == &lp_renderer_csv) {
        stream_csv(out, results, count, options);
        return;
    }
    const bool abridges = renderer->size_of && count > WHOLE_VIEWS_MIN;
    const struct lp_view_omissions all = {.charts = true, .records = true};
    struct lp_view *views = lp_alloc_array(count, sizeof *views);
    for (size_t i = 0; i < count; i++) {
        views[i] = view_of(results, count, i, options, abridges ? all : renderer->omits);
        if (abridges)
            lp_view_abridge(&views[i]);
    }
    if (abridges)
        restore_views(renderer, results, count, options, views);
    renderer->write(out, views, count, options->percentiles);
    for (size_t i = 0; i < count; i++)
        lp_view_done(&views[i]);
    free(views);
}
