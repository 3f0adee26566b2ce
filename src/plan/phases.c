#include "plan/phases.h"

#include <math.h>
#include <string.h>

#include "base/clock.h"

#define FIELD(member) LP_FIELD(struct lp_job_phase, member)
#define RATE .unit = LP_UNIT_RATE, .max = "100M"

/* clang-format off */
const struct lp_key lp_phase_keys[] = {
    {"name", FIELD(name), .absent = "phase1, phase2 and so on",
     .help = "What results and limits call the phase."},
    {"duration", FIELD(duration_ns), .unit = LP_UNIT_DURATION, .required = true, .min = "1ms",
     .max = "8760h", .help = "How long it lasts."},
    {"rate", FIELD(rate), .required = true,
     .help = "Requests a second, or {from: A, to: B} for an even ramp. Any of them may be 0."},
    {0},
};
/* clang-format on */

static const struct lp_key ramp_keys[] = {
    {"from", FIELD(from), RATE, .required = true},
    {"to", FIELD(to), RATE, .required = true},
    {0},
};

static int read_rate(struct lp_job_phase *phase, struct lp_error *err)
{
    static const struct lp_key level = {"rate", FIELD(from), RATE};
    if (phase->rate->kind == LP_NODE_MAP)
        return lp_keys_read(ramp_keys, LP_SCOPE_ALL, "a ramp", phase->rate, phase, err);
    int rc = lp_key_read(&level, phase->rate, phase, err);
    phase->to = phase->from;
    return rc;
}

static int read_phase(const struct lp_node *node, struct lp_job_phase *phases, uint32_t index,
                      struct lp_error *err)
{
    struct lp_job_phase *phase = &phases[index];
    int rc = lp_keys_read(lp_phase_keys, LP_SCOPE_ALL, "a phase", node, phase, err);
    if (rc == 0)
        rc = read_rate(phase, err);
    if (rc < 0)
        return rc;
    snprintf(phase->given_name, sizeof phase->given_name, "phase%u", index + 1);
    if (!phase->name)
        phase->name = phase->given_name;
    for (uint32_t i = 0; i < index; i++)
        if (strcmp(phases[i].name, phase->name) == 0)
            return lp_node_invalid(node, err, "two phases are called \"%s\"", phase->name);

    if (index > 0) {
        phase->start_ns = phase[-1].start_ns + phase[-1].duration_ns;
        phase->due_before = phase[-1].due_by_end;
    }
    if (phase->start_ns + phase->duration_ns > LP_DURATION_MAX_NS)
        return lp_node_invalid(node, err, "phases: together they last at most 8760h");
    /* A whole count must come out whole, or a request would fall on the wrong side of the edge. */
    double due = phase->due_before + (phase->from + phase->to) / 2 * lp_seconds(phase->duration_ns);
    phase->due_by_end = fabs(due - round(due)) < due * 1e-12 ? round(due) : due;
    return 0;
}

int lp_phases_read(const struct lp_node *list, struct lp_job_phase **out, uint32_t *count,
                   struct lp_error *err)
{
    if (list->kind != LP_NODE_LIST || list->count == 0)
        return lp_node_invalid(list, err,
                               "phases: expected a list such as [{duration: 10s, rate: 100}]");
    if (list->count > LP_PHASES_MAX)
        return lp_node_invalid(list, err, "phases: a job has at most %d", LP_PHASES_MAX);
    LP_AUTO(lp_freep) struct lp_job_phase *phases = lp_alloc_array(list->count, sizeof *phases);
    for (uint32_t i = 0; i < list->count; i++) {
        int rc = read_phase(list->items[i], phases, i, err);
        if (rc < 0)
            return rc;
    }
    if (phases[list->count - 1].due_by_end == 0)
        return lp_node_invalid(list, err, "phases: every rate is 0, so nothing would be sent");
    *out = LP_TAKE(phases);
    *count = (uint32_t)list->count;
    return 0;
}

uint32_t lp_phases_find(const struct lp_job_phase *phases, uint32_t count, uint64_t elapsed_ns)
{
    uint32_t low = 0;
    for (uint32_t high = count; high - low > 1;) {
        uint32_t middle = (low + high) / 2;
        if (phases[middle].start_ns <= elapsed_ns)
            low = middle;
        else
            high = middle;
    }
    return low;
}
