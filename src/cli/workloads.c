/* The workloads that the program knows. They are listed up here so that plans and the engine need
 * not know any of them. The row NAME stands for lp_job_kind_NAME, which has the workload's types
 * and keys, and for lp_workload_NAME, which sends its requests. */
#include "engine/workload.h"

#define WORKLOADS(ROW)                                                                             \
    ROW(disk)                                                                                      \
    ROW(names)                                                                                     \
    ROW(cpu)                                                                                       \
    ROW(http)                                                                                      \
    ROW(multicast)

#define DECLARE(name)                                                                              \
    extern const struct lp_job_kind lp_job_kind_##name;                                            \
    extern const struct lp_workload lp_workload_##name;
#define KIND(name) &lp_job_kind_##name,
#define WORKLOAD(name) &lp_workload_##name,

WORKLOADS(DECLARE)
const struct lp_job_kind *const lp_job_kinds[] = {WORKLOADS(KIND) NULL};
const struct lp_workload *const lp_workloads[] = {WORKLOADS(WORKLOAD) NULL};
