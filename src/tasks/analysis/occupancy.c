#include "tasks/analysis/occupancy.h"

#include <stdlib.h>

void lp_occupancy_init(struct lp_occupancy *occupancy, const struct lp_task_study *study,
                       const uint32_t *tasks, size_t count)
{
    *occupancy = (struct lp_occupancy){
        .ready_ns = lp_resize(NULL, count, sizeof(int64_t)),
        .start_ns = lp_resize(NULL, count, sizeof(int64_t)),
        .finish_ns = lp_resize(NULL, count, sizeof(int64_t)),
        .starters = lp_resize(NULL, count, sizeof(uint32_t)),
    };
    for (size_t i = 0; i < count; i++) {
        const struct lp_task *task = &study->set->tasks[tasks[i]];
        lp_study_look_ahead(study, tasks, i, count);
        if (!lp_task_is_timed(task))
            continue;
        occupancy->ready_ns[occupancy->count] = study->ready_ns[tasks[i]];
        occupancy->start_ns[occupancy->count] = task->start_ns;
        occupancy->finish_ns[occupancy->count] = task->finish_ns;
        occupancy->starters[occupancy->count++] = tasks[i];
    }
    lp_sort_times(occupancy->ready_ns, NULL, occupancy->count);
    lp_sort_times(occupancy->start_ns, occupancy->starters, occupancy->count);
    lp_sort_times(occupancy->finish_ns, NULL, occupancy->count);
}

void lp_occupancy_done(struct lp_occupancy *occupancy)
{
    free(occupancy->ready_ns);
    free(occupancy->start_ns);
    free(occupancy->finish_ns);
    free(occupancy->starters);
    *occupancy = (struct lp_occupancy){0};
}

static inline int64_t next_change_ns(const struct lp_occupancy *occupancy,
                                     const struct lp_occupancy_step *step)
{
    int64_t at_ns = occupancy->finish_ns[step->finished];
    if (step->started < occupancy->count)
        at_ns = LP_MIN(at_ns, occupancy->start_ns[step->started]);
    if (step->readied < occupancy->count)
        at_ns = LP_MIN(at_ns, occupancy->ready_ns[step->readied]);
    return at_ns;
}

static inline size_t count_by(const int64_t *times_ns, size_t from, size_t count, int64_t by_ns)
{
    while (from < count && times_ns[from] <= by_ns)
        from++;
    return from;
}

bool lp_occupancy_next(const struct lp_occupancy *occupancy, struct lp_occupancy_step *step)
{
    const size_t count = occupancy->count;
    if (step->finished == count)
        return false;
    step->from_ns = step->readied > 0 ? step->to_ns : next_change_ns(occupancy, step);
    step->readied = count_by(occupancy->ready_ns, step->readied, count, step->from_ns);
    step->started = count_by(occupancy->start_ns, step->started, count, step->from_ns);
    step->finished = count_by(occupancy->finish_ns, step->finished, count, step->from_ns);
    step->waiting = step->readied - step->started;
    step->running = step->started - step->finished;
    step->to_ns = step->finished < count ? next_change_ns(occupancy, step) : step->from_ns;
    return true;
}
