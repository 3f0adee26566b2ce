#include "scale/readers/calls.h"

#include <ctype.h>
#include <stdlib.h>

#include "base/memory.h"
#include "plan/secrets.h"
#include "scale/remainder.h"

/* Calls linked from the top down, and cut into runs: each a top-level call with what it called. */

struct call_link {
    uint32_t first_child, next_sibling; /* LP_NO_CALL for none. */
    bool reached;                       /* False for a call in a cycle, or under one. */
    double scale;                       /* Its own, inherited, or that of all its children. */
};

struct call_tree {
    struct call_link *links; /* One for each call. */
    uint32_t *runs;          /* The top-level calls, earliest first. */
    size_t run_count;
};

static void link_children(const struct lp_calls *calls, struct call_link *links, const bool *is_run)
{
    for (size_t i = 0; i < calls->count; i++)
        links[i].first_child = links[i].next_sibling = LP_NO_CALL;
    for (uint32_t i = (uint32_t)calls->count; i-- > 0;) {
        if (!is_run[i]) {
            struct call_link *parent = &links[calls->items[i].parent];
            links[i].next_sibling = parent->first_child;
            parent->first_child = i;
        }
    }
}

/* Lists the calls that lie under a root, parents first; gives how many. */
static size_t walk_down(const struct lp_calls *calls, struct call_link *links, uint32_t *order)
{
    size_t count = 0;
    for (uint32_t i = 0; i < calls->count; i++)
        if (calls->items[i].parent == LP_NO_CALL)
            order[count++] = i;
    for (size_t i = 0; i < count; i++) {
        links[order[i]].reached = true;
        for (uint32_t c = links[order[i]].first_child; c != LP_NO_CALL; c = links[c].next_sibling)
            order[count++] = c;
    }
    return count;
}

static double scale_of_children(const struct call_link *links, uint32_t call)
{
    double scale = NAN;
    for (uint32_t c = links[call].first_child; c != LP_NO_CALL; c = links[c].next_sibling) {
        if (isnan(scale))
            scale = links[c].scale;
        else if (!isnan(links[c].scale) && links[c].scale != scale)
            return NAN;
    }
    return scale;
}

static void spread_scales(const struct lp_calls *calls, struct call_link *links,
                          const uint32_t *order, size_t count, bool *is_run)
{
    for (size_t i = count; i-- > 0;) {
        double own = calls->items[order[i]].scale;
        links[order[i]].scale = isnan(own) ? scale_of_children(links, order[i]) : own;
    }
    for (size_t i = 0; i < count; i++) {
        const struct lp_call *call = &calls->items[order[i]];
        struct call_link *link = &links[order[i]];
        if (call->parent == LP_NO_CALL)
            continue;
        double above = links[call->parent].scale;
        if (isnan(call->scale) && !isnan(above))
            link->scale = above;
        is_run[order[i]] = !isnan(link->scale) && link->scale != above;
    }
}

static int by_start(const void *left, const void *right, void *items)
{
    uint32_t a = *(const uint32_t *)left;
    uint32_t b = *(const uint32_t *)right;
    const struct lp_call *calls = items;
    if (calls[a].start_ns != calls[b].start_ns)
        return calls[a].start_ns < calls[b].start_ns ? -1 : 1;
    return (a > b) - (a < b);
}

/* With `by_scale`, the calls' own scales are used, and may start runs. */
static struct call_tree call_tree_build(const struct lp_calls *calls, bool by_scale)
{
    struct call_tree tree = {.links = lp_alloc_array(calls->count, sizeof(*tree.links))};
    LP_AUTO(lp_freep) bool *is_run = lp_alloc_array(calls->count, sizeof(*is_run));
    LP_AUTO(lp_freep) uint32_t *order = lp_alloc_array(calls->count, sizeof(*order));
    for (size_t i = 0; i < calls->count; i++)
        is_run[i] = calls->items[i].parent == LP_NO_CALL;
    link_children(calls, tree.links, is_run);
    size_t reached = walk_down(calls, tree.links, order);
    if (by_scale) {
        spread_scales(calls, tree.links, order, reached, is_run);
        link_children(calls, tree.links, is_run);
    }
    for (uint32_t i = 0; i < calls->count; i++)
        if (is_run[i])
            *LP_APPEND(tree.runs, tree.run_count) = i;
    bool sorted = true;
    for (size_t i = 1; sorted && i < tree.run_count; i++)
        sorted = by_start(&tree.runs[i - 1], &tree.runs[i], calls->items) < 0;
    if (!sorted)
        qsort_r(tree.runs, tree.run_count, sizeof(*tree.runs), by_start, calls->items);
    return tree;
}

static void call_tree_done(struct call_tree *tree)
{
    free(tree->links);
    free(tree->runs);
}

/* The call's time less the union of its children's; NAN if one of them is faulty. */
static double call_own_s(const struct lp_calls *calls, const struct call_tree *tree, uint32_t call)
{
    const struct lp_call *parent = &calls->items[call];
    LP_AUTO(lp_freep) uint32_t *placed = NULL;
    size_t count = 0;
    double covered_s = 0;
    for (uint32_t c = tree->links[call].first_child; c != LP_NO_CALL;
         c = tree->links[c].next_sibling) {
        if (calls->items[c].fault || !(calls->items[c].seconds >= 0))
            return NAN;
        if (parent->has_path)
            continue;
        if (calls->items[c].placed)
            *LP_APPEND(placed, count) = c;
        else
            covered_s += calls->items[c].seconds;
    }
    if (parent->has_path)
        return parent->own_s;
    if (count > 1)
        qsort_r(placed, count, sizeof(*placed), by_start, calls->items);
    double reached_s = 0;
    for (size_t i = 0; i < count; i++) {
        const struct lp_call *child = &calls->items[placed[i]];
        double from_s = lp_call_seconds(parent->start_ns, child->start_ns);
        double to_s = fmin(from_s + child->seconds, parent->seconds);
        covered_s += fmax(0, to_s - fmax(from_s, reached_s));
        reached_s = fmax(reached_s, to_s);
    }
    return lp_remainder_s(parent->seconds, covered_s);
}

enum {
    HEX_ID_MIN = 16
};

bool lp_call_name_is_id(struct lp_slice word)
{
    size_t digits = 0;
    for (size_t i = 0; i < word.size; i++) {
        if (!isxdigit((unsigned char)word.data[i]) && word.data[i] != '-')
            return false;
        digits += lp_is_digit(word.data[i]);
    }
    return digits > 0 && (digits == word.size || word.size >= HEX_ID_MIN);
}

char *lp_call_name_without_ids(struct lp_slice text)
{
    LP_AUTO(lp_freep) char *copy = lp_strndup(text.data, text.size);
    char *slash = strchr(copy, '/');
    if (slash)
        slash[strcspn(slash, "?")] = '\0';
    LP_AUTO(lp_freep) char *plain = lp_secrets_name_urls(copy);
    char *name = NULL;
    size_t size = 0;
    FILE *out = lp_memory_stream(&name, &size);
    for (const char *at = plain; *at;) {
        const struct lp_slice word = {at, LP_MAX(strcspn(at, " /.:=_,"), 1)};
        bool is_segment = at != plain && at[-1] == '/' && strchr("/ ", at[word.size]);
        if (lp_call_name_is_id(word) && (is_segment || word.size >= HEX_ID_MIN))
            fputs("{id}", out);
        else
            fwrite(word.data, 1, word.size, out);
        at += word.size;
    }
    fclose(out);
    return name;
}

/* Steps over quoted values, so that none can be taken for a name. */
static struct lp_slice next_word(struct lp_slice *rest)
{
    size_t start = 0;
    for (bool quoted = false; start < rest->size; start++) {
        quoted ^= rest->data[start] == '\'';
        if (!quoted && (isalpha((unsigned char)rest->data[start]) || rest->data[start] == '_'))
            break;
    }
    size_t end = start;
    while (end < rest->size && (isalnum((unsigned char)rest->data[end]) || rest->data[end] == '_' ||
                                rest->data[end] == '.'))
        end++;
    const struct lp_slice word = {rest->data + start, end - start};
    *rest = lp_slice_after(*rest, end);
    return word;
}

char *lp_call_name_of_sql(struct lp_slice statement)
{
    const struct lp_slice verb = next_word(&statement);
    for (struct lp_slice before = verb, word; (word = next_word(&statement)).size; before = word)
        if ((lp_slice_is_like(before, "from") || lp_slice_is_like(before, "into") ||
             (before.data == verb.data && lp_slice_is_like(verb, "update"))) &&
            !lp_slice_is_like(word, "select"))
            return lp_format("%.*s %.*s", LP_SLICE_ARGUMENTS(verb), LP_SLICE_ARGUMENTS(word));
    return lp_strndup(verb.data, verb.size);
}

/* A run gives a sample of zero to each operation that it did not call. Where that would make more
 * than so many, as when names hold ids, an operation that is called in fewer than one run in so
 * many has samples only of its own runs. Memory then stays in proportion to the input. */
#define UNCALLED_MAX 200000
#define RARE 32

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
    double share; /* Of its time, which is on the critical path of its run. */
};

/* An operation: its place in the tree, and its sum within the run at hand. */
struct total {
    uint32_t next_under_root; /* The operations of one root form a list, parents first. */
    uint32_t last_under_root;
    bool has_children, has_cpu;
    uint32_t root, last_run; /* The last run that called it, plus one. */
    uint64_t runs;           /* How many did. */
    bool rare;               /* It is in no list. */
    bool unknown;            /* One of its calls is faulty, so the sum is not known. */
    struct lp_sample sum;
};

struct summing {
    struct lp_timings_reading *readings;
    const struct lp_calls *calls;
    struct lp_timings *timings;
    struct call_tree tree;
    struct outcome *outcomes;
    struct total *totals;
    uint32_t *members; /* Of the run at hand, parents first. */
    size_t member_count;
    uint32_t *sampled; /* The operations that get a sample from it, parents first. */
};

static void summing_done(struct summing *summing)
{
    call_tree_done(&summing->tree);
    free(summing->outcomes);
    free(summing->totals);
    free(summing->members);
    free(summing->sampled);
}

static void list_members(struct summing *summing, uint32_t run)
{
    const struct call_link *links = summing->tree.links;
    summing->members[0] = run;
    summing->member_count = 1;
    for (size_t i = 0; i < summing->member_count; i++)
        for (uint32_t c = links[summing->members[i]].first_child; c != LP_NO_CALL;
             c = links[c].next_sibling)
            summing->members[summing->member_count++] = c;
}

static void resolve_scale(struct summing *summing, uint32_t run, enum lp_scale_from from)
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
            i > 0 ? summing->outcomes[call->parent] : (struct outcome){LP_NO_OPERATION, NULL, 1};
        outcome->share = above.share * (i > 0 && call->has_path ? call->waited : 1);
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

/* Gives how many samples of zero there would be. */
static uint64_t count_runs(struct summing *summing, struct total *totals)
{
    for (size_t i = 0; i < summing->tree.run_count; i++) {
        list_members(summing, summing->tree.runs[i]);
        for (size_t j = 0; j < summing->member_count; j++) {
            const struct outcome *outcome = &summing->outcomes[summing->members[j]];
            if (outcome->fault)
                continue;
            totals[outcome->operation].runs += totals[outcome->operation].last_run != i + 1;
            totals[outcome->operation].last_run = (uint32_t)i + 1;
        }
    }
    uint64_t uncalled = 0;
    for (uint32_t i = 0; i < summing->timings->count; i++) {
        const uint32_t parent = summing->timings->operations[i].parent;
        totals[i].root = parent == LP_NO_OPERATION ? i : totals[parent].root;
        totals[i].last_run = 0;
        uncalled += totals[totals[i].root].runs - totals[i].runs;
    }
    return uncalled;
}

static void list_operations(struct summing *summing)
{
    const struct lp_timed_operation *operations = summing->timings->operations;
    struct total *totals = lp_alloc_array(summing->timings->count, sizeof(*totals));
    summing->sampled = lp_alloc_array(summing->timings->count, sizeof(*summing->sampled));
    const bool too_many = count_runs(summing, totals) > UNCALLED_MAX;
    size_t rare_count = 0;
    for (uint32_t i = 0; i < summing->timings->count; i++) {
        const uint32_t root = totals[i].root;
        totals[i].next_under_root = LP_NO_OPERATION;
        totals[i].last_under_root = i;
        if (operations[i].parent == LP_NO_OPERATION)
            continue;
        totals[operations[i].parent].has_children = true;
        totals[i].rare = too_many && totals[i].runs * RARE < totals[root].runs;
        rare_count += totals[i].rare;
        if (totals[i].rare)
            continue;
        totals[totals[root].last_under_root].next_under_root = i;
        totals[root].last_under_root = i;
    }
    if (rare_count > 0)
        lp_warnings_add(summing->readings->warnings, "rare_operations",
                        "%zu operations are called in under 1 run in %d, and are fitted only on "
                        "those runs; if their names hold ids, take those out",
                        rare_count, RARE);
    for (size_t i = 0; i < summing->calls->count; i++)
        if (!summing->outcomes[i].fault && !isnan(summing->calls->items[i].cpu_s))
            totals[summing->outcomes[i].operation].has_cpu = true;
    summing->totals = totals;
}

static void mark_asynchronous(const struct summing *summing)
{
    LP_AUTO(lp_freep) uint64_t *runs = lp_alloc_array(summing->timings->count, sizeof(*runs));
    for (size_t i = 0; i < summing->calls->count; i++)
        if (!summing->outcomes[i].fault && summing->calls->items[i].asynchronous)
            runs[summing->outcomes[i].operation]++;
    for (size_t i = 0; i < summing->timings->count; i++) {
        const uint32_t root = summing->totals[i].root;
        summing->timings->operations[i].asynchronous =
            runs[root] > 0 && runs[root] == summing->totals[root].runs;
    }
}

static void add_member(struct summing *summing, uint32_t member)
{
    const struct lp_call *call = &summing->calls->items[member];
    if (!summing->outcomes[member].fault) {
        struct total *total = &summing->totals[summing->outcomes[member].operation];
        total->sum.calls++;
        const double share = summing->outcomes[member].share;
        total->sum.seconds += share * call->seconds;
        total->sum.cpu_s += call->cpu_s;
        if (total->has_children)
            total->sum.own_s += share * call_own_s(summing->calls, &summing->tree, member);
    } else if (!summing->outcomes[call->parent].fault) {
        struct lp_slice name = lp_interner_slice(&summing->calls->names, call->name);
        uint32_t operation = lp_timings_find(
            summing->timings, summing->outcomes[call->parent].operation, name.data, name.size);
        if (operation != LP_NO_OPERATION)
            summing->totals[operation].unknown = true;
    }
}

static void sample_run(struct summing *summing, uint32_t run)
{
    struct total *totals = summing->totals;
    uint32_t root = summing->outcomes[run].operation;
    list_members(summing, run);
    size_t count = 0;
    for (uint32_t i = root; i != LP_NO_OPERATION; i = totals[i].next_under_root)
        summing->sampled[count++] = i;
    for (size_t i = 0; i < summing->member_count; i++) {
        const struct outcome *outcome = &summing->outcomes[summing->members[i]];
        struct total *total = outcome->fault ? NULL : &totals[outcome->operation];
        if (total && total->rare && total->last_run != run + 1) {
            total->last_run = run + 1;
            summing->sampled[count++] = outcome->operation;
        }
    }
    for (size_t at = 0; at < count; at++) {
        totals[summing->sampled[at]].sum =
            (struct lp_sample){.scale = summing->tree.links[run].scale};
        totals[summing->sampled[at]].unknown = false;
    }
    for (size_t i = 0; i < summing->member_count; i++)
        add_member(summing, summing->members[i]);
    for (size_t at = 0; at < count; at++) {
        const uint32_t i = summing->sampled[at];
        struct lp_sample *sum = &totals[i].sum;
        sum->not_called = sum->calls == 0;
        sum->has_cpu = totals[i].has_cpu && !isnan(sum->cpu_s);
        sum->has_own = totals[i].has_children && !isnan(sum->own_s);
        totals[i].unknown |= i != root && totals[summing->timings->operations[i].parent].unknown;
        if (!totals[i].unknown)
            totals[i].unknown = lp_timings_add(summing->timings, i, sum) != NULL;
    }
    for (size_t i = 0; i < summing->member_count; i++) {
        struct outcome *outcome = &summing->outcomes[summing->members[i]];
        if (!outcome->fault && totals[outcome->operation].unknown)
            outcome->fault = "sibling_left_out";
    }
}

static int choose_scale_from(const struct lp_timings_reading *readings, enum lp_scale_from *out,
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
    if (choose_scale_from(readings, &from, err) < 0)
        return -EINVAL;
    qualify_shared_names(calls);
    LP_AUTO(summing_done)
    struct summing summing = {
        .readings = readings,
        .calls = calls,
        .timings = readings->timings,
        .tree = call_tree_build(calls, from == LP_SCALE_FROM_FIELD),
        .outcomes = lp_alloc_array(calls->count, sizeof(struct outcome)),
        .members = lp_alloc_array(calls->count, sizeof(uint32_t)),
    };
    for (size_t i = 0; i < calls->count; i++)
        summing.outcomes[i].fault = summing.tree.links[i].reached ? NULL : "parent_cycle";
    for (size_t i = 0; i < summing.tree.run_count; i++) {
        resolve_scale(&summing, summing.tree.runs[i], from);
        judge_members(&summing, summing.tree.runs[i]);
    }
    list_operations(&summing);
    mark_asynchronous(&summing);
    for (size_t i = 0; i < summing.tree.run_count; i++)
        if (!summing.outcomes[summing.tree.runs[i]].fault)
            sample_run(&summing, summing.tree.runs[i]);

    for (size_t i = 0; i < calls->count; i++) {
        struct lp_timings_reading *reading = &readings[calls->items[i].file];
        if (summing.outcomes[i].fault)
            lp_reading_leave_out(reading, summing.outcomes[i].fault, calls->items[i].line);
        else
            reading->used++;
    }
    return 0;
}
