#include "tasks/readers/field_extractor.h"

#include <stdlib.h>

#include "text/json/predict.h"
#include "text/number.h"
#include "text/timestamp.h"

#define NONE (-1)
#define BLOCK_BYTES 65536
#define SHORT_BYTES 32
#define LONGEST_PATH 256
#define MOST_KEYS 1024
/* Stands for the start of an object, and for any key past the most that are remembered. */
#define FIRST_KEY 0

static const struct lp_predict date_wrapper = {"\"$date\":", 8};

struct lp_pick_target {
    int slot, column;
    bool has_members; /* A longer path starts with it. */
};

struct lp_pick_key {
    struct lp_predict guess;
    uint32_t path;     /* Or LP_NO_NAME. */
    uint32_t next_key; /* The one that followed it last time. */
};

struct lp_pick_block {
    struct lp_pick_block *previous;
    size_t used, capacity;
    char bytes[];
};

static struct lp_pick_target *add_target(struct lp_extractor *picker, struct lp_slice path)
{
    uint32_t count = picker->paths.count, number = lp_interner_add(&picker->paths, path);
    if (number == count)
        *LP_APPEND(picker->targets, count) = (struct lp_pick_target){.slot = NONE, .column = NONE};
    return &picker->targets[number];
}

static struct lp_pick_target *add_path(struct lp_extractor *picker, const char *path)
{
    for (const char *dot = strchr(path, '.'); dot; dot = strchr(dot + 1, '.'))
        add_target(picker, (struct lp_slice){path, (size_t)(dot - path)})->has_members = true;
    return add_target(picker, lp_slice_of(path));
}

struct lp_extractor lp_extractor_start(const struct lp_pick *picks, const struct lp_task_set *set,
                                       struct lp_locale spelling, struct lp_stream *stream,
                                       struct lp_error *err)
{
    struct lp_extractor picker = {.pull = lp_pull_start(stream, err),
                                  .date_order = spelling.date_order};
    for (; picks->path; picks++)
        add_path(&picker, picks->path)->slot = picks->slot;
    for (size_t i = 0; i < set->column_count; i++)
        add_path(&picker, set->column_names[i])->column = (int)i;
    lp_interner_add(&picker.keys, lp_slice_of(""));
    picker.key_facts = lp_alloc_array(MOST_KEYS, sizeof *picker.key_facts);
    picker.key_facts[FIRST_KEY].path = LP_NO_NAME;
    return picker;
}

void lp_extractor_forget(struct lp_extractor *picker)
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

void lp_extractor_done(struct lp_extractor *picker)
{
    lp_extractor_forget(picker);
    free(picker->block);
    free(picker->targets);
    free(picker->key_facts);
    lp_interner_done(&picker->keys);
    lp_interner_done(&picker->paths);
    lp_pull_done(&picker->pull);
}

static void add_block(struct lp_extractor *picker, size_t size)
{
    size_t capacity = LP_MAX(BLOCK_BYTES, size);
    struct lp_pick_block *block = lp_resize(NULL, sizeof *block + capacity, 1);
    *block = (struct lp_pick_block){.previous = picker->block, .capacity = capacity};
    picker->block = block;
}

/* The pull reader's text is padded, so short text is copied at a fixed size, without a call. */
static inline struct lp_slice keep(struct lp_extractor *picker, struct lp_slice text)
{
    size_t size = LP_MAX(text.size, SHORT_BYTES);
    if (!picker->block || picker->block->capacity - picker->block->used < size)
        add_block(picker, size);
    char *copy = picker->block->bytes + picker->block->used;
    picker->block->used += text.size;
    if (text.size <= SHORT_BYTES)
        memcpy(copy, text.data, SHORT_BYTES);
    else
        memcpy(copy, text.data, text.size);
    return (struct lp_slice){copy, text.size};
}

struct lp_slice lp_extractor_scalar(struct lp_extractor *picker)
{
    struct lp_pull *pull = &picker->pull;
    struct lp_slice text = {"", 0};
    if (!lp_pull_at_object(pull))
        return lp_pull_text(pull, &text) && text.size > 0 ? keep(picker, text) : lp_slice_of("");
    lp_pull_object(pull);
    for (struct lp_slice key; lp_pull_key(pull, &key);)
        if (lp_slice_starts(key, "$"))
            text = lp_extractor_scalar(picker);
    return text;
}

static inline void store(const struct lp_pick_target *target, struct lp_slice text,
                         struct lp_picked *picked)
{
    if (text.size > 0 && target->slot != NONE)
        picked->slots[target->slot] = text;
    if (text.size > 0 && target->column != NONE)
        picked->columns[target->column] = text;
}

static void take(struct lp_extractor *picker, uint32_t number, struct lp_picked *picked);

static void take_members(struct lp_extractor *picker, struct lp_slice prefix,
                         struct lp_picked *picked)
{
    char path[LONGEST_PATH];
    for (struct lp_slice key; lp_pull_key(&picker->pull, &key);) {
        size_t size = prefix.size + 1 + key.size;
        if (size > sizeof path)
            continue;
        memcpy(path, prefix.data, prefix.size);
        path[prefix.size] = '.';
        memcpy(path + prefix.size + 1, key.data, key.size);
        uint32_t number = lp_interner_find(&picker->paths, (struct lp_slice){path, size});
        if (number != LP_NO_NAME)
            take(picker, number, picked);
    }
}

static void take(struct lp_extractor *picker, uint32_t number, struct lp_picked *picked)
{
    const struct lp_pick_target *target = &picker->targets[number];
    if (target->has_members && lp_pull_at_object(&picker->pull)) {
        if (lp_pull_object(&picker->pull))
            take_members(picker, lp_interner_slice(&picker->paths, number), picked);
        return;
    }
    store(target, lp_extractor_scalar(picker), picked);
}

/* When the guess was wrong: reads the key, and remembers it as the guess for next time. */
static bool learn_key(struct lp_extractor *picker, uint32_t *out_path)
{
    struct lp_slice key;
    uint32_t before = picker->last_key, count = picker->keys.count;
    picker->last_key = FIRST_KEY;
    if (!lp_pull_key(&picker->pull, &key))
        return false;
    uint32_t number = count < MOST_KEYS ? lp_interner_add(&picker->keys, key)
                                        : lp_interner_find(&picker->keys, key);
    *out_path =
        number < count ? picker->key_facts[number].path : lp_interner_find(&picker->paths, key);
    if (number == count)
        picker->key_facts[number] =
            (struct lp_pick_key){.guess = lp_predict_of(key), .path = *out_path};
    if (number != LP_NO_NAME)
        picker->last_key = picker->key_facts[before].next_key = number;
    return true;
}

int lp_extractor_next(struct lp_extractor *picker, struct lp_picked *picked)
{
    struct lp_pull *pull = &picker->pull;
    for (;;) {
        uint32_t guessed = picker->key_facts[picker->last_key].next_key;
        uint32_t path = picker->key_facts[guessed].path;
        if (lp_predict_key(pull, &picker->key_facts[guessed].guess))
            picker->last_key = guessed;
        else if (!learn_key(picker, &path))
            return LP_PICK_END;

        struct lp_slice text;
        const struct lp_pick_target *target = path == LP_NO_NAME ? NULL : &picker->targets[path];
        if (target && target->slot >= LP_PICK_SLOTS)
            return target->slot;
        if (lp_predict_text(pull, &date_wrapper, &text)) {
            if (target)
                store(target, keep(picker, text), picked);
        } else if (target) {
            take(picker, path, picked);
        } else {
            lp_pull_skip(pull);
        }
    }
}

int64_t lp_extractor_time(struct lp_extractor *picker, struct lp_slice text, const char **left_out)
{
    struct lp_timestamp stamp;
    if (text.size == 0 || *text.data == '-') /* Go's zero time, in milliseconds, is negative. */
        return LP_TASK_NO_TIME;
    if (lp_timestamp_parse(text, picker->date_order, &stamp) && stamp.has_year) {
        if (stamp.ambiguous)
            lp_pull_fail(&picker->pull, "%.*s " LP_TIMESTAMP_ADVICE, LP_SLICE_ARGUMENTS(text));
        return stamp.ns;
    }
    if (lp_timestamp_parse_number(text, &stamp.ns))
        return stamp.ns;
    *left_out = "bad_time";
    return LP_TASK_NO_TIME;
}

bool lp_picked_int32(const struct lp_picked *picked, int slot, int32_t *out)
{
    int64_t value;
    const struct lp_slice text = picked->slots[slot];
    if (text.size == 1 && lp_is_digit(*text.data)) /* As nearly all are. */
        value = *text.data - '0';
    else if (text.size == 0 || !lp_number_parse_integer(text, &value))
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
