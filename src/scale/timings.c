#include "scale/timings.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

void lp_timings_done(struct lp_timings *timings)
{
    for (size_t i = 0; i < timings->count; i++) {
        struct lp_timed_operation *operation = &timings->operations[i];
        free(operation->name);
        free(operation->scale);
        free(operation->seconds);
        free(operation->order);
        free(operation->own_s);
        free(operation->cpu_s);
        free(operation->calls);
        free(operation->throughput);
    }
    free(timings->operations);
    free(timings->scale_name);
    free(timings->measure);
    free(timings->slots);
    lp_inputs_done(&timings->inputs);
    *timings = (struct lp_timings){0};
}

/* The slot that holds this operation's index plus one, or the empty one where it would go. */
static size_t slot_of(const struct lp_timings *timings, uint32_t parent, const char *name,
                      size_t size)
{
    uint64_t hash = (UINT64_C(0xcbf29ce484222325) ^ parent) * UINT64_C(0x9e3779b97f4a7c15);
    for (size_t i = 0; i < size; i++)
        hash = (hash ^ (unsigned char)name[i]) * UINT64_C(0x100000001b3);

    size_t mask = timings->slot_count - 1;
    for (size_t slot = (hash ^ (hash >> 32)) & mask;; slot = (slot + 1) & mask) {
        if (timings->slots[slot] == 0)
            return slot;
        const struct lp_timed_operation *held = &timings->operations[timings->slots[slot] - 1];
        if (held->parent == parent && strncmp(held->name, name, size) == 0 && !held->name[size])
            return slot;
    }
}

static void grow_index(struct lp_timings *timings)
{
    free(timings->slots);
    timings->slot_count = LP_MAX(timings->slot_count * 2, 64);
    timings->slots = lp_alloc_array(timings->slot_count, sizeof(*timings->slots));
    for (uint32_t i = 0; i < timings->count; i++) {
        const struct lp_timed_operation *held = &timings->operations[i];
        timings->slots[slot_of(timings, held->parent, held->name, strlen(held->name))] = i + 1;
    }
}

uint32_t lp_timings_find(const struct lp_timings *timings, uint32_t parent, const char *name,
                         size_t name_size)
{
    if (timings->slot_count == 0)
        return LP_NO_OPERATION;
    uint32_t held = timings->slots[slot_of(timings, parent, name, strnlen(name, name_size))];
    return held > 0 ? held - 1 : LP_NO_OPERATION;
}

uint32_t lp_timings_operation(struct lp_timings *timings, uint32_t parent, const char *name,
                              size_t name_size)
{
    assert(parent == LP_NO_OPERATION || parent < timings->count);
    if (timings->count * 2 >= timings->slot_count)
        grow_index(timings);
    size_t size = strnlen(name, name_size);
    size_t slot = slot_of(timings, parent, name, size);
    if (timings->slots[slot] > 0)
        return timings->slots[slot] - 1;

    uint32_t depth = parent == LP_NO_OPERATION ? 0 : timings->operations[parent].depth + 1;
    if (depth >= LP_TIMINGS_MAX_DEPTH)
        return LP_NO_OPERATION;
    *LP_APPEND(timings->operations, timings->count) = (struct lp_timed_operation){
        .name = lp_strndup(name, size), .parent = parent, .depth = depth};
    timings->slots[slot] = (uint32_t)timings->count;
    return (uint32_t)timings->count - 1;
}

#define RESIZE(array, capacity) ((array) = lp_resize((array), (capacity), sizeof(*(array))))

static void grow_columns(struct lp_timed_operation *operation, size_t least)
{
    size_t capacity = LP_MAX(operation->capacity + operation->capacity / 2 + 4, least);
    operation->capacity = capacity;
    RESIZE(operation->scale, capacity);
    RESIZE(operation->seconds, capacity);
    RESIZE(operation->order, capacity);
    if (operation->own_s)
        RESIZE(operation->own_s, capacity);
    if (operation->cpu_s)
        RESIZE(operation->cpu_s, capacity);
    if (operation->calls)
        RESIZE(operation->calls, capacity);
    if (operation->throughput)
        RESIZE(operation->throughput, capacity);
}

void lp_timings_reserve(struct lp_timings *timings, uint32_t operation, size_t count)
{
    struct lp_timed_operation *to = &timings->operations[operation];
    if (to->count + count > to->capacity)
        grow_columns(to, to->count + count);
}

/* Sets the newest sample's place in a column, which begins with the first sample to need it. */
#define PUT_OPTIONAL(operation, column, present, value, absent)                                    \
    do {                                                                                           \
        if ((present) && !(operation)->column) {                                                   \
            RESIZE((operation)->column, (operation)->capacity);                                    \
            for (size_t i_ = 0; i_ < (operation)->count; i_++)                                     \
                (operation)->column[i_] = (absent);                                                \
        }                                                                                          \
        if ((operation)->column)                                                                   \
            (operation)->column[(operation)->count] = (present) ? (value) : (absent);              \
    } while (0)

const char *lp_timings_add(struct lp_timings *timings, uint32_t operation,
                           const struct lp_sample *sample)
{
    const char *fault = lp_sample_fault(sample->scale, sample->seconds);
    if (fault)
        return fault;

    struct lp_timed_operation *to = &timings->operations[operation];
    if (to->count == to->capacity)
        grow_columns(to, 0);
    to->scale[to->count] = sample->scale;
    to->seconds[to->count] = sample->seconds;
    to->order[to->count] = (uint32_t)LP_MIN(timings->samples, UINT32_MAX);

    uint32_t calls = sample->not_called ? 0 : LP_MAX(sample->calls, 1);
    PUT_OPTIONAL(to, calls, calls != 1, calls, 1);
    PUT_OPTIONAL(to, own_s, sample->has_own, sample->own_s, NAN);
    PUT_OPTIONAL(to, cpu_s, sample->has_cpu, (float)sample->cpu_s, NAN);
    PUT_OPTIONAL(to, throughput, sample->throughput > 0, sample->throughput, NAN);
    to->count++;
    timings->samples++;
    return NULL;
}

struct lp_input_summary *lp_timings_add_input(struct lp_timings *timings, const char *name,
                                              const char *format)
{
    struct lp_input_summary *input = LP_APPEND(timings->inputs.items, timings->inputs.count);
    input->name = lp_strdup(name);
    input->format = lp_strdup(format);
    return input;
}

struct lp_sample_index *lp_timings_in_order(const struct lp_timings *timings)
{
    struct lp_sample_index *places = lp_alloc_array(timings->samples, sizeof(*places));
    for (uint32_t i = 0; i < timings->count; i++)
        for (uint32_t j = 0; j < timings->operations[i].count; j++)
            places[timings->operations[i].order[j]] = (struct lp_sample_index){i, j};
    return places;
}

struct lp_sample lp_timings_get(const struct lp_timings *timings, struct lp_sample_index place)
{
    const struct lp_timed_operation *operation = &timings->operations[place.operation];
    struct lp_sample sample = {
        .scale = operation->scale[place.index],
        .seconds = operation->seconds[place.index],
        .calls = operation->calls ? operation->calls[place.index] : 1,
        .cpu_s = operation->cpu_s ? operation->cpu_s[place.index] : NAN,
        .own_s = operation->own_s ? operation->own_s[place.index] : NAN,
    };
    sample.not_called = sample.calls == 0;
    sample.has_cpu = !isnan(sample.cpu_s);
    sample.has_own = !isnan(sample.own_s);
    return sample;
}
