#include "tasks/readers/ci_jobs.h"

#include <ctype.h>
#include <stdlib.h>

void lp_ci_jobs_done(struct lp_ci_jobs *jobs)
{
    free(jobs->items);
    free(jobs->needs);
    free(jobs->steps);
    free(jobs->pool_of_set);
    lp_interner_done(&jobs->texts);
    lp_interner_done(&jobs->label_sets);
    *jobs = (struct lp_ci_jobs){0};
}

uint32_t lp_ci_jobs_keep(struct lp_ci_jobs *jobs, struct lp_slice text)
{
    if (jobs->texts.count == 0)
        lp_interner_add(&jobs->texts, lp_slice_of(""));
    return text.size > 0 ? lp_interner_add(&jobs->texts, text) : 0;
}

struct lp_slice lp_ci_jobs_text(const struct lp_ci_jobs *jobs, uint32_t text)
{
    return lp_interner_slice(&jobs->texts, text);
}

struct lp_ci_job *lp_ci_jobs_add(struct lp_ci_jobs *jobs, const struct lp_extracted *fields,
                                 const char *file, uint64_t line)
{
    struct lp_ci_job *job = LP_APPEND(jobs->items, jobs->count);
    job->created_ns = job->ready_ns = job->start_ns = job->finish_ns = LP_TASK_NO_TIME;
    for (size_t i = 0; i < LP_TASK_MAX_COLUMNS; i++)
        job->columns[i] = lp_ci_jobs_keep(jobs, fields->columns[i]);
    job->file = file;
    job->line = line;
    return job;
}

static int compare_numbers(const void *left, const void *right)
{
    uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    return (a > b) - (a < b);
}

static uint32_t join_labels(struct lp_ci_jobs *jobs, const uint32_t *labels, size_t count)
{
    LP_AUTO(lp_freep) char *text = NULL;
    size_t size = 0;
    FILE *out = lp_memory_stream(&text, &size);
    for (size_t i = 0; i < count; i++)
        fprintf(out, "%s%s", i > 0 ? "," : "", lp_interner_text(&jobs->texts, labels[i]));
    fclose(out);
    return lp_ci_jobs_keep(jobs, lp_slice_of(text));
}

uint32_t lp_ci_jobs_read_pool(struct lp_ci_jobs *jobs, struct lp_pull *pull, bool ignore_case)
{
    LP_AUTO(lp_freep) uint32_t *labels = NULL;
    size_t count = 0;
    for (bool listed = lp_pull_array(pull); listed && lp_pull_item(pull);) {
        struct lp_slice text;
        if (!lp_pull_text(pull, &text))
            continue;
        LP_AUTO(lp_freep) char *label = lp_strndup(text.data, text.size);
        for (char *c = label; ignore_case && *c; c++)
            *c = (char)tolower((unsigned char)*c);
        *LP_APPEND(labels, count) = lp_ci_jobs_keep(jobs, lp_slice_of(label));
    }
    if (count <= 1)
        return count ? labels[0] : 0;

    size_t size = count * sizeof *labels;
    LP_AUTO(lp_freep) uint32_t *sorted = memcpy(lp_alloc(size), labels, size);
    qsort(sorted, count, sizeof *sorted, compare_numbers);
    uint32_t known = jobs->label_sets.count;
    uint32_t set =
        lp_interner_add(&jobs->label_sets, (struct lp_slice){(const char *)sorted, size});
    if (set == known)
        *LP_APPEND(jobs->pool_of_set, known) = join_labels(jobs, labels, count);
    return jobs->pool_of_set[set];
}

void lp_ci_jobs_adopt(struct lp_ci_jobs *jobs, size_t first, struct lp_slice run)
{
    uint32_t kept = 0;
    for (size_t i = first; i < jobs->count; i++)
        if (jobs->items[i].run == 0)
            jobs->items[i].run = kept = kept ? kept : lp_ci_jobs_keep(jobs, run);
}

void lp_ci_jobs_end_page(struct lp_ci_jobs *jobs, size_t first, int32_t listed, bool continued)
{
    if (first == jobs->count)
        return;
    /* A count over several runs says nothing of any one. */
    const bool one_run = jobs->items[first].run == jobs->items[jobs->count - 1].run;
    for (size_t i = first; one_run && i < jobs->count; i++) {
        jobs->items[i].listed = LP_MAX(jobs->items[i].listed, (uint32_t)LP_MAX(listed, 0));
        jobs->items[i].continued |= continued;
    }
}

void lp_ci_jobs_check_pages(const struct lp_ci_jobs *jobs, struct lp_ci_run run,
                            struct lp_task_set *set)
{
    size_t listed = 0, found = 0;
    bool continued = true;
    for (const struct lp_ci_job *job = run.jobs; job < run.jobs + run.count; job++) {
        listed = LP_MAX(listed, job->listed);
        continued &= job->continued;
        /* A page that is given twice makes up for no other. */
        found += job == run.jobs || job->number != job[-1].number || job->name != job[-1].name ||
                 job->attempt != job[-1].attempt;
    }
    LP_AUTO(lp_freep)
    char *evidence = lp_format("it has %zu jobs, and the input holds %zu", listed, found);
    if (listed > found || (listed == 0 && continued))
        lp_task_set_mark_partial(set, lp_ci_jobs_text(jobs, run.jobs->run),
                                 listed > found ? evidence : "it says that another page follows");
}

static int compare_jobs(const void *left, const void *right)
{
    const struct lp_ci_job *a = left, *b = right;
    const int64_t keys[][2] = {{a->run, b->run},         {a->name, b->name},
                               {a->attempt, b->attempt}, {a->number, b->number},
                               {a->pool, b->pool},       {(int64_t)a->line, (int64_t)b->line}};
    for (size_t i = 0; i < LP_COUNT(keys); i++)
        if (keys[i][0] != keys[i][1])
            return keys[i][0] < keys[i][1] ? -1 : 1;
    return 0;
}

void lp_ci_jobs_sort(struct lp_ci_jobs *jobs)
{
    if (jobs->count > 0)
        qsort(jobs->items, jobs->count, sizeof *jobs->items, compare_jobs);
}

bool lp_ci_jobs_next_run(struct lp_ci_jobs *jobs, struct lp_ci_run *run)
{
    size_t first = run->jobs ? (size_t)(run->jobs - jobs->items) + run->count : 0, end = first;
    if (first == jobs->count)
        return false;
    while (end < jobs->count && jobs->items[end].run == jobs->items[first].run)
        end++;
    *run = (struct lp_ci_run){jobs->items + first, end - first};
    return true;
}

void lp_ci_jobs_put(const struct lp_ci_jobs *jobs, const struct lp_ci_job *job,
                    struct lp_task_set *set)
{
    struct lp_task_record record = lp_task_record_blank();
    record.id = lp_ci_jobs_text(jobs, job->id);
    record.name = lp_ci_jobs_text(jobs, job->name);
    record.version = lp_ci_jobs_text(jobs, job->run);
    record.pool = lp_ci_jobs_text(jobs, job->pool);
    record.host = lp_ci_jobs_text(jobs, job->host);
    record.status = lp_ci_jobs_text(jobs, job->status);
    for (size_t i = 0; i < LP_TASK_MAX_COLUMNS; i++)
        record.columns[i] = lp_ci_jobs_text(jobs, job->columns[i]);
    record.scheduled_ns = job->created_ns;
    record.ready_ns = job->ready_ns;
    record.start_ns = job->start_ns;
    record.finish_ns = job->finish_ns;
    record.attempt = job->attempt;
    record.flags = job->flags;
    record.left_out = job->left_out;
    record.file = job->file;
    record.line = job->line;
    lp_task_set_add(set, &record);
    for (uint32_t i = job->first_step; i < job->first_step + job->step_count; i++)
        lp_task_set_add_step(set, lp_ci_jobs_text(jobs, jobs->steps[i].name),
                             jobs->steps[i].run_ns);
}
