#include "tasks/analysis/pool_model.h"

#include "stats/median.h"
#include "tasks/analysis/occupancy.h"

#define NEARLY_FULL 0.8

/* The median wait of the tasks that became ready while there were hosts to spare. */
static int64_t usual_delay_ns(const struct lp_task_study *study, const uint32_t *tasks,
                              size_t count, const struct lp_occupancy *occupancy, uint32_t hosts)
{
    LP_AUTO(lp_freep) int64_t *ready_ns = lp_alloc_array(count, sizeof *ready_ns);
    LP_AUTO(lp_freep) uint32_t *order = lp_alloc_array(count, sizeof *order);
    for (size_t i = 0; i < count; i++) {
        ready_ns[i] = study->ready_ns[tasks[i]];
        order[i] = tasks[i];
    }
    lp_sort_times(ready_ns, order, count);
    LP_AUTO(lp_freep) double *waits_ns = lp_alloc_array(count, sizeof *waits_ns);
    size_t found = 0;
    size_t next = 0;
    int64_t least_ns = INT64_MAX;
    for (struct lp_occupancy_step step = {0}; lp_occupancy_next(occupancy, &step);) {
        for (; next < step.readied; next++) {
            least_ns = LP_MIN(least_ns, lp_study_wait_ns(study, order[next]));
            if (step.waiting + step.running <= hosts)
                waits_ns[found++] = (double)lp_study_wait_ns(study, order[next]);
        }
    }
    return found > 0 ? (int64_t)lp_select_rank(waits_ns, found, (found - 1) / 2) : least_ns;
}

struct lp_pool_model lp_pool_model_of(const struct lp_task_study *study, const uint32_t *tasks,
                                      size_t count)
{
    LP_AUTO(lp_occupancy_done) struct lp_occupancy occupancy;
    lp_occupancy_init(&occupancy, study, tasks, count);
    struct lp_pool_model model = {.hosts = 1};
    for (struct lp_occupancy_step step = {0}; lp_occupancy_next(&occupancy, &step);)
        model.hosts = LP_MAX(model.hosts, (uint32_t)step.running);
    model.delay_ns = count > 0 ? usual_delay_ns(study, tasks, count, &occupancy, model.hosts) : 0;

    /* Hosts that stood idle in a nearly full pool, while enough tasks were overdue to fill it. */
    double idle_ns = 0;
    size_t handovers = 0;
    size_t overdue = 0;
    for (struct lp_occupancy_step step = {0}, last = {0}; lp_occupancy_next(&occupancy, &step);
         last = step) {
        while (overdue < step.readied &&
               occupancy.ready_ns[overdue] < step.from_ns - model.delay_ns)
            overdue++;
        size_t idle = model.hosts - step.running;
        if (overdue < step.started + LP_MAX(idle, 1) ||
            (idle > 1 && (double)step.running < NEARLY_FULL * model.hosts))
            continue;
        idle_ns += (double)idle * (double)(step.to_ns - step.from_ns);
        handovers += step.finished - last.finished;
    }
    model.handover_ns = handovers > 0 ? (int64_t)(idle_ns / (double)handovers) : 0;
    return model;
}
