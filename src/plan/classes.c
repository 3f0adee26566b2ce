#include "plan/classes.h"

#include <math.h>
#include <string.h>

#include "plan/plan.h"

enum {
    DEFAULT_SHARES = 10
};

#define GROUP(member) LP_FIELD(struct lp_class, member)
#define DEVICE(member) LP_FIELD(struct lp_io_properties, member)

/* clang-format off */
const struct lp_key lp_class_keys[] = {
    {"name", GROUP(name), .required = true, .help = "What a job's class, or a parent, calls it."},
    {"shares", GROUP(shares), .required = true, .min = "1", .max = "1M",
     .help = "Its weight among the groups with the same parent."},
    {"parent", GROUP(parent_name), .help = "A group whose part it shares with its siblings."},
    {0},
};

const struct lp_key lp_io_property_keys[] = {
    {"read_iops", DEVICE(read_iops), .unit = LP_UNIT_RATE, .required = true, .min = "1",
     .help = "Small reads a second."},
    {"read_bandwidth", DEVICE(read_bandwidth), .unit = LP_UNIT_BYTES, .required = true,
     .min = "1KiB", .help = "Bytes a second in large reads."},
    {"write_iops", DEVICE(write_iops), .unit = LP_UNIT_RATE, .required = true, .min = "1",
     .help = "Small writes a second."},
    {"write_bandwidth", DEVICE(write_bandwidth), .unit = LP_UNIT_BYTES, .required = true,
     .min = "1KiB", .help = "Bytes a second in large writes."},
    {"duplex", DEVICE(duplex), .default_value = "false",
     .help = "Reads and writes do not take from each other."},
    {"rate_factor", DEVICE(rate_factor), .unit = LP_UNIT_FRACTION, .default_value = "1", .min = "0.001",
     .max = "1000", .help = "Multiplies all four figures."},
    {0},
};
/* clang-format on */

double lp_io_properties_cost(const struct lp_io_properties *device, bool writes, uint64_t bytes)
{
    /* The sum of the two would let small requests reach only part of the stated IOPS. */
    double by_count = 1 / (writes ? device->write_iops : device->read_iops);
    double by_size =
        (double)bytes / (double)(writes ? device->write_bandwidth : device->read_bandwidth);
    return fmax(by_count, by_size) / device->rate_factor;
}

static uint32_t find_class(const struct lp_plan *plan, const char *name)
{
    for (uint32_t i = 0; i < plan->class_count; i++)
        if (strcmp(plan->classes[i].name, name) == 0)
            return i;
    return LP_NO_CLASS;
}

static int link_parent(struct lp_plan *plan, uint32_t index, struct lp_error *err)
{
    struct lp_class *group = &plan->classes[index];
    const struct lp_node *location = lp_node_get(plan->sched_groups->items[index], "parent");
    group->parent = find_class(plan, group->parent_name);
    if (group->parent == LP_NO_CLASS)
        return lp_node_invalid(location, err, "parent: no group is called \"%s\"",
                               group->parent_name);
    if (plan->classes[group->parent].parent_name)
        return lp_node_invalid(location, err,
                               "parent: \"%s\" has a parent itself; groups have two levels",
                               group->parent_name);
    plan->classes[group->parent].is_parent = true;
    return 0;
}

static int read_groups(struct lp_plan *plan, struct lp_error *err)
{
    const struct lp_node *list = plan->sched_groups;
    if (list->kind != LP_NODE_LIST || list->count > LP_JOBS_MAX)
        return lp_node_invalid(list, err, "sched_groups: expected a list of up to %d groups",
                               LP_JOBS_MAX);
    for (uint32_t i = 0; i < list->count; i++) {
        struct lp_class group = {.parent = LP_NO_CLASS};
        int rc = lp_keys_read(lp_class_keys, LP_SCOPE_ALL, "a group", list->items[i], &group, err);
        if (rc < 0)
            return rc;
        if (find_class(plan, group.name) != LP_NO_CLASS)
            return lp_node_invalid(list->items[i], err, "two groups are called \"%s\"", group.name);
        *LP_APPEND(plan->classes, plan->class_count) = group;
    }
    int rc = 0;
    for (uint32_t i = 0; rc == 0 && i < plan->class_count; i++)
        if (plan->classes[i].parent_name)
            rc = link_parent(plan, i, err);
    return rc;
}

static int join_class(const struct lp_plan *plan, struct lp_job *job, struct lp_error *err)
{
    const struct lp_node *location = lp_job_location(job, "class");
    if (job->shares)
        return lp_node_invalid(location, err,
                               "class: the job has shares of its own; give one or the other");
    /* A job that is named may itself have joined another. */
    const char *name = job->class_name;
    for (size_t hops = 0; hops < plan->job_count && find_class(plan, name) == LP_NO_CLASS; hops++) {
        const struct lp_job *other = lp_plan_find_job(plan, name);
        if (other && other->class_name)
            name = other->class_name;
    }
    job->class_index = find_class(plan, name);
    if (job->class_index == LP_NO_CLASS)
        return lp_node_invalid(
            location, err, "class: no group, and no job with a class of its own, is called \"%s\"",
            name);
    if (plan->classes[job->class_index].is_parent)
        return lp_node_invalid(location, err, "class: \"%s\" holds other groups; name one of those",
                               name);
    return 0;
}

static int set_bandwidth(struct lp_plan *plan, const struct lp_job *job, struct lp_error *err)
{
    struct lp_class *class = &plan->classes[job->class_index];
    if (class->bandwidth && class->bandwidth != job->bandwidth)
        return lp_node_invalid(lp_job_location(job, "bandwidth"), err,
                               "bandwidth: the class \"%s\" already has another cap", class->name);
    class->bandwidth = job->bandwidth;
    return 0;
}

static bool all_weigh_the_same(const struct lp_plan *plan)
{
    const struct lp_class *first = &plan->classes[plan->jobs[0].class_index];
    for (size_t i = 1; i < plan->job_count; i++) {
        const struct lp_class *class = &plan->classes[plan->jobs[i].class_index];
        if (class->shares != first->shares || class->parent != first->parent)
            return false;
    }
    return true;
}

int lp_classes_read(struct lp_plan *plan, struct lp_error *err)
{
    int rc = plan->sched_groups ? read_groups(plan, err) : 0;
    if (rc == 0 && plan->io_properties)
        rc = lp_keys_read(lp_io_property_keys, LP_SCOPE_ALL, "io_properties", plan->io_properties,
                          &plan->device, err);
    struct lp_job *end = plan->jobs + plan->job_count;
    for (struct lp_job *job = plan->jobs; job < end; job++) {
        plan->has_shares |= job->shares || job->class_name;
        if (job->class_name)
            continue;
        job->class_index = plan->class_count;
        *LP_APPEND(plan->classes, plan->class_count) = (struct lp_class){
            .name = job->name,
            .shares = job->shares ? job->shares : DEFAULT_SHARES,
            .parent = LP_NO_CLASS,
        };
    }
    for (struct lp_job *job = plan->jobs; rc == 0 && job < end; job++) {
        if (job->class_name)
            rc = join_class(plan, job, err);
        if (rc == 0 && job->bandwidth)
            rc = set_bandwidth(plan, job, err);
    }
    if (rc == 0 && !plan->schedule_equal_shares && all_weigh_the_same(plan))
        plan->has_shares = false;
    return rc;
}
