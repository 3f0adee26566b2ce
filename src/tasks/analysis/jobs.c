#include "tasks/analysis/jobs.h"

#include <stdlib.h>
#include <string.h>

/* Beyond this many, names are as good as unique, and the rest are passed over. */
#define NAMES_MAX 100000

static int most_work_first(const void *left, const void *right)
{
    const struct lp_task_job *a = left;
    const struct lp_task_job *b = right;
    double a_s = a->mean_run_s * (double)a->runs;
    double b_s = b->mean_run_s * (double)b->runs;
    return a_s != b_s ? (a_s < b_s) - (a_s > b_s) : strcmp(a->name, b->name);
}

void lp_tasks_add_jobs(const struct lp_task_waits *waits, struct lp_tasks *out)
{
    const struct lp_task_set *set = waits->set;
    /* For each label and then each id, its job's number from 1. */
    LP_AUTO(lp_freep)
    uint32_t *numbers = lp_alloc_array((size_t)set->labels.count + set->ids.count, sizeof *numbers);
    LP_AUTO(lp_freep) struct lp_task_job *jobs = NULL;
    size_t count = 0;
    for (uint32_t i = 0; i < set->count; i++) {
        const struct lp_task *task = &set->tasks[i];
        if (!waits->selected[i] || task->flags & LP_TASK_REPLACED)
            continue;
        const bool named = task->name != LP_NO_NAME;
        uint32_t *number = &numbers[named ? task->name : (size_t)set->labels.count + task->id];
        if (*number == 0 && count < NAMES_MAX) {
            LP_APPEND(jobs, count)->name = named ? lp_strdup(lp_task_set_label(set, task->name))
                                                 : lp_task_ids_copy(&set->ids, task->id);
            *number = (uint32_t)count;
        }
        if (*number > 0)
            lp_task_job_add_run(&jobs[*number - 1],
                                lp_task_seconds(task->finish_ns - task->start_ns));
    }
    if (!jobs)
        return;
    qsort(jobs, count, sizeof *jobs, most_work_first);
    while (count > LP_TASK_JOBS_MAX)
        free(jobs[--count].name);
    out->jobs = LP_TAKE(jobs);
    out->job_count = count;
}
