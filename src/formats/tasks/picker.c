#include "formats/tasks/picker.h"

#include <stdlib.h>

#include "syntax/number.h"
#include "syntax/stamp.h"

#define NONE (-1)
#define BLOCK_BYTES 65536
#define LONGEST_PATH 256

struct lp_pick_target {
    int slot, column;
    bool has_members; /* A longer path starts with it. */
};

struct lp_pick_block {
    struct lp_pick_block *previous;
    size_t used, capacity;
    char bytes[];
};

static struct lp_pick_target *add_target(struct lp_picker *picker, struct lp_slice path)
{
    uint32_t count = picker->paths.count, number = lp_names_add(&picker->paths, path);
    if (number == count)
        *LP_APPEND(picker->targets, count) = (struct lp_pick_target){.slot = NONE, .column = NONE};
    return &picker->targets[number];
}

static struct lp_pick_target *add_path(struct lp_picker *picker, const char *path)
{
    for (const char *dot = strchr(path, '.'); dot; dot = strchr(dot + 1, '.'))
        add_target(picker, (struct lp_slice){path, (size_t)(dot - path)})->has_members = true;
    return add_target(picker, lp_slice_of(path));
}

struct lp_picker lp_picker_start(const struct lp_pick *picks, const struct lp_task_set *set,
                                 struct lp_spelling spelling, struct lp_stream *stream,
                                 struct lp_error *err)
{
    struct lp_picker picker = {.pull = lp_pull_start(stream, err),
                               .date_order = spelling.date_order};
    for (; picks->path; picks++)
        add_path(&picker, picks->path)->slot = picks->slot;
    for (size_t i = 0; i < set->column_count; i++)
        add_path(&picker, set->column_names[i])->column = (int)i;
    return picker;
}

void lp_picker_forget(struct lp_picker *picker)
{
    struct lp_pick_block *block = picker->block;
    if (!block)
        return;
    while (block->previous) {
        struct lp_pick_block *previous = block->previous;
        block->previous = previous->previous;
        free(previous);
    }
    block->used = 0;
}

void lp_picker_done(struct lp_picker *picker)
{
    lp_picker_forget(picker);
    free(picker->block);
    free(picker->targets);
    lp_names_done(&picker->paths);
    lp_pull_done(&picker->pull);
}

static struct lp_slice keep(struct lp_picker *picker, struct lp_slice text)
{
    struct lp_pick_block *block = picker->block;
    if (!block || block->capacity - block->used < text.size) {
        size_t capacity = LP_MAX(BLOCK_BYTES, text.size);
        block = lp_resize(NULL, sizeof *block + capacity, 1);
        *block = (struct lp_pick_block){.previous = picker->block, .capacity = capacity};
        picker->block = block;
    }
    char *copy = block->bytes + block->used;
    block->used += text.size;
    return (struct lp_slice){memcpy(copy, text.data, text.size), text.size};
}

struct lp_slice lp_picker_scalar(struct lp_picker *picker)
{
    struct lp_pull *pull = &picker->pull;
    struct lp_slice text = {"", 0};
    if (!lp_pull_at_object(pull))
        return lp_pull_text(pull, &text) ? keep(picker, text) : text;
    lp_pull_object(pull);
    for (struct lp_slice key; lp_pull_key(pull, &key);)
        if (lp_slice_starts(key, "$"))
            text = lp_picker_scalar(picker);
    return text;
}

static void take(struct lp_picker *picker, uint32_t number, struct lp_picked *picked);

static void take_members(struct lp_picker *picker, struct lp_slice prefix, struct lp_picked *picked)
{
    char path[LONGEST_PATH];
    for (struct lp_slice key; lp_pull_key(&picker->pull, &key);) {
        size_t size = prefix.size + 1 + key.size;
        if (size > sizeof path)
            continue;
        memcpy(path, prefix.data, prefix.size);
        path[prefix.size] = '.';
        memcpy(path + prefix.size + 1, key.data, key.size);
        uint32_t number = lp_names_find(&picker->paths, (struct lp_slice){path, size});
        if (number != LP_NO_NAME)
            take(picker, number, picked);
    }
}

static void take(struct lp_picker *picker, uint32_t number, struct lp_picked *picked)
{
    const struct lp_pick_target *target = &picker->targets[number];
    if (target->has_members && lp_pull_at_object(&picker->pull)) {
        if (lp_pull_object(&picker->pull))
            take_members(picker, lp_names_slice(&picker->paths, number), picked);
        return;
    }
    struct lp_slice text = lp_picker_scalar(picker);
    if (text.size > 0 && target->slot != NONE)
        picked->slots[target->slot] = text;
    if (text.size > 0 && target->column != NONE)
        picked->columns[target->column] = text;
}

int lp_picker_next(struct lp_picker *picker, struct lp_picked *picked)
{
    for (struct lp_slice key; lp_pull_key(&picker->pull, &key);) {
        uint32_t number = lp_names_find(&picker->paths, key);
        if (number == LP_NO_NAME)
            continue;
        if (picker->targets[number].slot >= LP_PICK_SLOTS)
            return picker->targets[number].slot;
        take(picker, number, picked);
    }
    return LP_PICK_END;
}

int64_t lp_picker_time(struct lp_picker *picker, struct lp_slice text, const char **left_out)
{
    struct lp_stamp stamp;
    if (text.size == 0 || *text.data == '-') /* Go's zero time, in milliseconds, is negative. */
        return LP_TASK_NO_TIME;
    if (lp_stamp_parse(text, picker->date_order, &stamp) && stamp.has_year) {
        if (stamp.ambiguous)
            lp_pull_fail(&picker->pull, "%.*s " LP_STAMP_ADVICE, LP_SLICE_ARGUMENTS(text));
        return stamp.ns;
    }
    if (lp_stamp_parse_number(text, &stamp.ns))
        return stamp.ns;
    *left_out = "bad_time";
    return LP_TASK_NO_TIME;
}

bool lp_picked_int32(const struct lp_picked *picked, int slot, int32_t *out)
{
    int64_t value;
    if (picked->slots[slot].size == 0 || !lp_number_parse_integer(picked->slots[slot], &value))
        return false;
    *out = (int32_t)LP_MAX(INT32_MIN, LP_MIN(value, INT32_MAX));
    return true;
}

void lp_picked_copy_columns(const struct lp_picked *picked, struct lp_task_record *record)
{
    for (size_t i = 0; i < LP_TASK_MAX_COLUMNS; i++)
        if (picked->columns[i].size > 0)
            record->columns[i] = picked->columns[i];
}
