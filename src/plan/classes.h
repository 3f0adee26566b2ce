/* Scheduling classes: who competes for the disk and the CPU, and with what weight; and what a
 * request costs, where the device's properties are given. */
#pragma once

#include "base/keys.h"

#define LP_NO_CLASS UINT32_MAX

/* One of `sched_groups`, or a job's own. */
struct lp_class {
    const char *name;
    uint32_t shares;
    const char *parent_name;
    uint32_t parent; /* An index, or LP_NO_CLASS. */
    bool is_parent;
    uint64_t bandwidth; /* Bytes a second over all shards; 0 for no cap. */
};

struct lp_io_properties {
    double read_iops, write_iops; /* 0 if none were given. */
    uint64_t read_bandwidth, write_bandwidth;
    bool duplex;
    double rate_factor;
};

extern const struct lp_key lp_class_keys[], lp_io_property_keys[];

struct lp_plan;

/* Fills in the plan's classes and device, and each job's class, once its jobs are read. */
int lp_classes_read(struct lp_plan *plan, struct lp_error *err);
/* The seconds of the device that one request takes: by its count or its bytes, whichever is more.
 */
double lp_io_properties_cost(const struct lp_io_properties *device, bool writes, uint64_t bytes);
