#include "gate/sides.h"

#include <math.h>
#include <string.h>

#include "base/units.h"

/* What belongs to the runs as a whole. */
static void add_run_details(struct lp_metrics *all, const struct lp_metrics *run)
{
    if (all->run_count++ == 0) {
        all->kind = lp_strdup(run->kind);
        all->origin = lp_origin_copy_machine(&run->origin);
    }
    all->unheld_count += run->unheld_count;
    all->latency = all->latency ? all->latency : lp_strdup(run->latency);
    all->storage = all->storage ? all->storage : lp_strdup(run->storage);
    all->device = all->device ? all->device : lp_strdup(run->device);
    all->fault = all->fault ? all->fault : lp_strdup(run->fault);
    all->breach = all->breach ? all->breach : lp_strdup(run->breach);
    for (size_t i = 0; i < run->inputs.count; i++)
        lp_inputs_add_copy(&all->inputs, &run->inputs.items[i]);
    for (size_t i = 0; run->workload && i < run->workload->count; i++) {
        const struct lp_node *job = run->workload->items[i];
        for (size_t j = 0; j < job->count; j++)
            lp_metrics_set_workload(all, job->key, job->items[j]->key, job->items[j]->text);
    }
}

static struct lp_metric_job *add_job(struct lp_metrics *all, const struct lp_metric_job *own)
{
    struct lp_metric_job *job = lp_metrics_job(all, own->name);
    job->was_idle |= own->count == 0;
    return job;
}

int lp_sides_add_repeats(struct lp_metrics *all, const struct lp_metrics *run, struct lp_error *err)
{
    int rc = lp_sides_check_workload(run, all, "the files before it", err);
    if (rc < 0)
        return rc;
    add_run_details(all, run);
    for (size_t i = 0; i < run->job_count; i++) {
        struct lp_metric_job *job = add_job(all, &run->jobs[i]);
        for (size_t j = 0; j < run->jobs[i].count; j++) {
            const struct lp_metric *metric = &run->jobs[i].metrics[j];
            lp_metric_add_evidence(lp_metric_get(job, metric->name), metric);
            for (size_t k = 0; k < metric->run_count; k++)
                lp_metric_add_run(job, metric->name, metric->runs[k]);
        }
    }
    return 0;
}

void lp_sides_add_pair(struct lp_metrics *all, const struct lp_metrics *run)
{
    size_t index = all->run_count;
    add_run_details(all, run);
    for (size_t i = 0; i < run->job_count; i++) {
        struct lp_metric_job *job = add_job(all, &run->jobs[i]);
        for (size_t j = 0; j < run->jobs[i].count; j++) {
            const struct lp_metric *metric = &run->jobs[i].metrics[j];
            while (lp_metric_get(job, metric->name)->run_count < index)
                lp_metric_add_run(job, metric->name, (struct lp_metric_run){.value = NAN});
            lp_metric_add_evidence(lp_metric_get(job, metric->name), metric);
            lp_metric_add_run(job, metric->name,
                              (struct lp_metric_run){metric->value, metric->marks, metric->noise});
        }
    }
}

static void list_difference(FILE *out, const char *key, const char *got, const char *want)
{
    if (!got || !want || strcmp(got, want) != 0)
        fprintf(out, "%s%s is %s, not %s", ftell(out) ? "; " : "", key, got ? got : "unset",
                want ? want : "unset");
}

/* New, and empty if there are none. Two tools' settings cannot be compared one by one. */
static char *differences(const struct lp_node *got, const struct lp_node *want)
{
    char *text = NULL;
    size_t size = 0;
    FILE *out = lp_memory_stream(&text, &size);
    if (lp_node_text(got, "tool") && lp_node_text(want, "tool"))
        list_difference(out, "tool", lp_node_text(got, "tool"), lp_node_text(want, "tool"));
    bool one_tool = ftell(out) == 0;
    for (size_t i = 0; one_tool && i < got->count; i++)
        list_difference(out, got->items[i]->key, got->items[i]->text,
                        lp_node_text(want, got->items[i]->key));
    for (size_t i = 0; one_tool && i < want->count; i++)
        if (!lp_node_get(got, want->items[i]->key))
            list_difference(out, want->items[i]->key, NULL, want->items[i]->text);
    fclose(out);
    return text;
}

int lp_sides_check_workload(const struct lp_metrics *got, const struct lp_metrics *want,
                            const char *other, struct lp_error *err)
{
    if (got->kind && want->kind && strcmp(got->kind, want->kind) != 0)
        return lp_error_invalid(
            err, "the workload differs from that of %s: the result's kind is %s, not %s", other,
            got->kind, want->kind);
    for (size_t i = 0; got->workload && i < got->workload->count; i++) {
        const struct lp_node *job = got->workload->items[i];
        const struct lp_node *wanted = lp_metrics_workload_of(want, job->key);
        LP_AUTO(lp_freep) char *text = wanted ? differences(job, wanted) : NULL;
        if (text && *text)
            return lp_error_invalid(err, "the workload differs from that of %s: in \"%s\", %s",
                                    other, job->key, text);
    }
    return 0;
}

static void list_known(FILE *out, const char *key, const char *got, const char *want)
{
    if (got && want)
        list_difference(out, key, got, want);
}

void lp_sides_check_machine(const struct lp_metrics *got, const struct lp_metrics *want,
                            const char *other, struct lp_warnings *warnings)
{
    LP_AUTO(lp_freep) char *text = NULL;
    size_t size = 0;
    FILE *out = lp_memory_stream(&text, &size);
    list_known(out, "the CPU", got->origin.cpu, want->origin.cpu);
    if (got->origin.cpus && want->origin.cpus)
        list_difference(out, "the number of CPUs",
                        lp_units_exact_integer(got->origin.cpus, LP_UNIT_COUNT).text,
                        lp_units_exact_integer(want->origin.cpus, LP_UNIT_COUNT).text);
    list_known(out, "the kernel", got->origin.kernel, want->origin.kernel);
    list_known(out, "the storage", got->storage, want->storage);
    list_known(out, "the host", got->origin.host, want->origin.host);
    fclose(out);
    if (*text)
        lp_warnings_add(warnings, "machine_differs", "the machine differs from that of %s: %s",
                        other, text);
    if (got->latency && want->latency && strcmp(got->latency, want->latency) != 0)
        lp_warnings_add(warnings, "latency_differs",
                        "fio's percentiles are of %s, but those of %s are of %s", got->latency,
                        other, want->latency);
}

static bool matches_any(const struct lp_band_choice *choice, const struct lp_metrics *metrics)
{
    for (size_t i = 0; i < metrics->job_count; i++)
        for (size_t j = 0; j < metrics->jobs[i].count; j++)
            if (lp_band_choice_matches(choice, metrics->jobs[i].name,
                                       metrics->jobs[i].metrics[j].name))
                return true;
    return false;
}

void lp_sides_check_bands(const struct lp_bands *bands, const struct lp_metrics *got,
                          const struct lp_metrics *want, struct lp_warnings *warnings)
{
    for (size_t i = 0; i < bands->count; i++)
        if (!matches_any(&bands->items[i], got) && !matches_any(&bands->items[i], want))
            lp_warnings_add(warnings, "ignored", "the band for \"%s\" matches no metric",
                            bands->items[i].pattern);
}
