#include "scale/readers/calls.h"

#include <stdlib.h>

#include "scale/readers/call_tree.h"

/* Samples of operations that a run did not call. So many mean that names hold ids. */
#define UNCALLED_MAX 50000000

const char lp_call_failed[] = "failed";

void lp_calls_done(struct lp_calls *calls)
{
    free(calls->items);
    lp_interner_done(&calls->names);
}

struct lp_call *lp_calls_add(struct lp_timings_reading *reading, struct lp_slice name,
                             uint64_t line)
{
    struct lp_calls *calls = reading->calls;
    struct lp_call *call = LP_APPEND(calls->items, calls->count);
    *call = (struct lp_call){
        .name = lp_interner_add(&calls->names, name),
        .owner = LP_NO_NAME,
        .parent = LP_NO_CALL,
        .file = reading->file,
        .line = line,
        .seconds = NAN,
        .cpu_s = NAN,
        .scale = NAN,
    };
    return call;
}

/* One service's "GET" is not another's. */
static void qualify_shared_names(struct lp_calls *calls)
{
    struct use {
        uint32_t owner;
        bool seen, shared;
    };
    LP_AUTO(lp_freep) struct use *uses = lp_alloc_array(calls->names.count, sizeof(*uses));
    for (size_t i = 0; i < calls->count; i++) {
        const struct lp_call *call = &calls->items[i];
        struct use *use = &uses[call->name];
        if (call->owner != LP_NO_NAME)
            *use = (struct use){call->owner, true,
                                use->shared || (use->seen && use->owner != call->owner)};
    }
    for (size_t i = 0; i < calls->count; i++) {
        struct lp_call *call = &calls->items[i];
        if (call->owner == LP_NO_NAME || !uses[call->name].shared)
            continue;
        LP_AUTO(lp_freep)
        char *name = lp_format("%s: %s", lp_interner_text(&calls->names, call->owner),
                               lp_interner_text(&calls->names, call->name));
        call->name = lp_interner_add(&calls->names, lp_slice_of(name));
        call->owner = LP_NO_NAME;
    }
}

/* What became of a call. */
struct outcome {
    uint32_t operation;
    const char *fault;
};

/* An operation: its place in the tree, and its sum within the run at hand. */
struct total {
    uint32_t next_under_root; /* The operations of one root form a list, parents first. */
    uint32_t last_under_root;
    bool has_children, has_cpu;
    bool spoiled; /* One of its calls is faulty, so the sum is not known. */
    struct lp_sample sum;
};

struct summing {
    struct lp_timings_reading *readings;
    const struct lp_calls *calls;
    struct lp_timings *timings;
    struct lp_call_tree tree;
    struct outcome *outcomes;
    struct total *totals;
    uint32_t *members; /* Of the run at hand, parents first. */
    size_t member_count;
    uint64_t uncalled;
};

static void summing_done(struct summing *summing)
{
    lp_call_tree_done(&summing->tree);
    free(summing->outcomes);
    free(summing->totals);
    free(summing->members);
}

static void list_members(struct summing *summing, uint32_t run)
{
    const struct lp_call_link *links = summing->tree.links;
    summing->members[0] = run;
    summing->member_count = 1;
    for (size_t i = 0; i < summing->member_count; i++)
        for (uint32_t c = links[summing->members[i]].first_child; c != LP_NO_CALL;
             c = links[c].next_sibling)
            summing->members[summing->member_count++] = c;
}

static void settle_scale(struct summing *summing, uint32_t run, enum lp_scale_from from)
{
    const struct lp_call *call = &summing->calls->items[run];
    const struct lp_timings_reading *reading = &summing->readings[call->file];
    double *scale = &summing->tree.links[run].scale;
    if (from == LP_SCALE_FROM_FILE)
        *scale = reading->file_scale;
    else if (from != LP_SCALE_FROM_FIELD)
        *scale =
            lp_counter_next(reading->counter, lp_interner_slice(&summing->calls->names, call->name),
                            call->fault == lp_call_failed);
    if (isnan(*scale))
        summing->outcomes[run].fault =
            from == LP_SCALE_FROM_COUNT ? "delete_without_create" : "no_scale";
}

/* Finds each member's fault, and makes the operations of those that have none. */
static void judge_members(struct summing *summing, uint32_t run)
{
    list_members(summing, run);
    for (size_t i = 0; i < summing->member_count; i++) {
        const struct lp_call *call = &summing->calls->items[summing->members[i]];
        struct outcome *outcome = &summing->outcomes[summing->members[i]];
        const struct outcome above =
            i > 0 ? summing->outcomes[call->parent] : (struct outcome){LP_NO_OPERATION, NULL};
        outcome->operation = LP_NO_OPERATION;
        if (call->fault || above.fault)
            outcome->fault = call->fault ? call->fault : "parent_left_out";
        if (!outcome->fault)
            outcome->fault = lp_sample_fault(summing->tree.links[run].scale, call->seconds);
        if (outcome->fault)
            continue;
        struct lp_slice name = lp_interner_slice(&summing->calls->names, call->name);
        outcome->operation =
            lp_timings_operation(summing->timings, above.operation, name.data, name.size);
        if (outcome->operation == LP_NO_OPERATION)
            outcome->fault = "too_deep";
    }
}

static void list_operations(struct summing *summing)
{
    const struct lp_timed_operation *operations = summing->timings->operations;
    struct total *totals = lp_alloc_array(summing->timings->count, sizeof(*totals));
    for (uint32_t i = 0; i < summing->timings->count; i++) {
        totals[i].next_under_root = LP_NO_OPERATION;
        totals[i].last_under_root = i;
        if (operations[i].parent == LP_NO_OPERATION)
            continue;
        totals[operations[i].parent].has_children = true;
        uint32_t root = i;
        while (operations[root].parent != LP_NO_OPERATION)
            root = operations[root].parent;
        totals[totals[root].last_under_root].next_under_root = i;
        totals[root].last_under_root = i;
    }
    for (size_t i = 0; i < summing->calls->count; i++)
        if (!summing->outcomes[i].fault && !isnan(summing->calls->items[i].cpu_s))
            totals[summing->outcomes[i].operation].has_cpu = true;
    summing->totals = totals;
}

static void add_member(struct summing *summing, uint32_t member)
{
    const struct lp_call *call = &summing->calls->items[member];
    if (!summing->outcomes[member].fault) {
        struct total *total = &summing->totals[summing->outcomes[member].operation];
        total->sum.calls++;
        total->sum.seconds += call->seconds;
        total->sum.cpu_s += call->cpu_s;
        if (total->has_children)
            total->sum.own_s += lp_call_own_s(summing->calls, &summing->tree, member);
    } else if (!summing->outcomes[call->parent].fault) {
        struct lp_slice name = lp_interner_slice(&summing->calls->names, call->name);
        uint32_t operation = lp_timings_find(
            summing->timings, summing->outcomes[call->parent].operation, name.data, name.size);
        if (operation != LP_NO_OPERATION)
            summing->totals[operation].spoiled = true;
    }
}

static void sample_run(struct summing *summing, uint32_t run)
{
    struct total *totals = summing->totals;
    uint32_t root = summing->outcomes[run].operation;
    list_members(summing, run);
    for (uint32_t i = root; i != LP_NO_OPERATION; i = totals[i].next_under_root) {
        totals[i].sum = (struct lp_sample){.scale = summing->tree.links[run].scale};
        totals[i].spoiled = false;
    }
    for (size_t i = 0; i < summing->member_count; i++)
        add_member(summing, summing->members[i]);
    for (uint32_t i = root; i != LP_NO_OPERATION; i = totals[i].next_under_root) {
        struct lp_sample *sum = &totals[i].sum;
        sum->not_called = sum->calls == 0;
        sum->has_cpu = totals[i].has_cpu && !isnan(sum->cpu_s);
        sum->has_own = totals[i].has_children && !isnan(sum->own_s);
        summing->uncalled += sum->not_called;
        totals[i].spoiled |= i != root && totals[summing->timings->operations[i].parent].spoiled;
        if (!totals[i].spoiled)
            totals[i].spoiled = lp_timings_add(summing->timings, i, sum) != NULL;
    }
    for (size_t i = 0; i < summing->member_count; i++) {
        struct outcome *outcome = &summing->outcomes[summing->members[i]];
        if (!outcome->fault && totals[outcome->operation].spoiled)
            outcome->fault = "sibling_left_out";
    }
}

static int choose_source(const struct lp_timings_reading *readings, enum lp_scale_from *out,
                         struct lp_error *err)
{
    const struct lp_calls *calls = readings->calls;
    *out = readings->options->scale_from;
    for (size_t i = 0; i < calls->count; i++)
        if (*out != LP_SCALE_FROM_FIELD || !isnan(calls->items[i].scale))
            return 0;
    const char *name = readings[calls->items[0].file].name;
    if (readings->options->scale_field)
        return lp_error_invalid(err, "%s: no record gives a number for \"%s\", which --scale names",
                                name, readings->options->scale_field);
    *out = LP_SCALE_FROM_ORDINAL;
    lp_warnings_add(readings->warnings, "scale_assumed",
                    "%s states no scale, so the nth run of each operation is taken to be at scale "
                    "n, which holds only while items pile up; --scale, --scale-values or --creates "
                    "gives another",
                    name);
    return 0;
}

int lp_calls_to_samples(struct lp_timings_reading *readings, struct lp_error *err)
{
    struct lp_calls *calls = readings->calls;
    if (calls->count == 0)
        return 0;
    enum lp_scale_from from = LP_SCALE_FROM_FIELD;
    if (choose_source(readings, &from, err) < 0)
        return -EINVAL;
    qualify_shared_names(calls);
    LP_AUTO(summing_done)
    struct summing summing = {
        .readings = readings,
        .calls = calls,
        .timings = readings->timings,
        .tree = lp_call_tree_build(calls, from == LP_SCALE_FROM_FIELD),
        .outcomes = lp_alloc_array(calls->count, sizeof(struct outcome)),
        .members = lp_alloc_array(calls->count, sizeof(uint32_t)),
    };
    for (size_t i = 0; i < calls->count; i++)
        summing.outcomes[i].fault = summing.tree.links[i].reached ? NULL : "parent_cycle";
    for (size_t i = 0; i < summing.tree.run_count; i++) {
        settle_scale(&summing, summing.tree.runs[i], from);
        judge_members(&summing, summing.tree.runs[i]);
    }
    list_operations(&summing);
    for (size_t i = 0; i < summing.tree.run_count && summing.uncalled <= UNCALLED_MAX; i++)
        if (!summing.outcomes[summing.tree.runs[i]].fault)
            sample_run(&summing, summing.tree.runs[i]);
    if (summing.uncalled > UNCALLED_MAX)
        return lp_error_invalid(err,
                                "%s: %zu different operations, most of them rare, are too many; "
                                "take the ids out of their names",
                                readings->name, summing.timings->count);

    for (size_t i = 0; i < calls->count; i++) {
        struct lp_timings_reading *reading = &readings[calls->items[i].file];
        if (summing.outcomes[i].fault)
            lp_reading_leave_out(reading, summing.outcomes[i].fault, calls->items[i].line);
        else
            reading->used++;
    }
    return 0;
}
