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

struct lp_extract_target {
    int slot, column;
    bool has_members; /* A longer path starts with it. */
};

struct lp_extract_key {
    struct lp_predict guess;
    uint32_t path;     /* Or LP_NO_NAME. */
    uint32_t next_key; /* The one that followed it last time. */
};

struct lp_extract_block {
    struct lp_extract_block *previous;
    size_t used, capacity;
    char bytes[];
};

static struct lp_extract_target *add_target(struct lp_extractor *extractor, struct lp_slice path)
{
    uint32_t count = extractor->paths.count, number = lp_interner_add(&extractor->paths, path);
    if (number == count)
        *LP_APPEND(extractor->targets, count) =
            (struct lp_extract_target){.slot = NONE, .column = NONE};
    return &extractor->targets[number];
}

static struct lp_extract_target *add_path(struct lp_extractor *extractor, const char *path)
{
    for (const char *dot = strchr(path, '.'); dot; dot = strchr(dot + 1, '.'))
        add_target(extractor, (struct lp_slice){path, (size_t)(dot - path)})->has_members = true;
    return add_target(extractor, lp_slice_of(path));
}

struct lp_extractor lp_extractor_start(const struct lp_field_path *field_paths,
                                       const struct lp_task_set *set, struct lp_locale locale,
                                       struct lp_stream *stream, struct lp_error *err)
{
    struct lp_extractor extractor = {.pull = lp_pull_start(stream, err),
                                     .date_order = locale.date_order};
    for (; field_paths->path; field_paths++)
        add_path(&extractor, field_paths->path)->slot = field_paths->slot;
    for (size_t i = 0; i < set->column_count; i++)
        add_path(&extractor, set->column_names[i])->column = (int)i;
    lp_interner_add(&extractor.keys, lp_slice_of(""));
    extractor.key_facts = lp_alloc_array(MOST_KEYS, sizeof *extractor.key_facts);
    extractor.key_facts[FIRST_KEY].path = LP_NO_NAME;
    return extractor;
}

void lp_extractor_forget(struct lp_extractor *extractor)
{
    struct lp_extract_block *block = extractor->block;
    if (!block)
        return;
    while (block->previous) {
        struct lp_extract_block *previous = block->previous;
        block->previous = previous->previous;
        free(previous);
    }
    block->used = 0;
}

void lp_extractor_done(struct lp_extractor *extractor)
{
    lp_extractor_forget(extractor);
    free(extractor->block);
    free(extractor->targets);
    free(extractor->key_facts);
    lp_interner_done(&extractor->keys);
    lp_interner_done(&extractor->paths);
    lp_pull_done(&extractor->pull);
}

static void add_block(struct lp_extractor *extractor, size_t size)
{
    size_t capacity = LP_MAX(BLOCK_BYTES, size);
    struct lp_extract_block *block = lp_resize(NULL, sizeof *block + capacity, 1);
    *block = (struct lp_extract_block){.previous = extractor->block, .capacity = capacity};
    extractor->block = block;
}

/* The pull reader's text is padded, so short text is copied at a fixed size, without a call. */
static inline struct lp_slice keep(struct lp_extractor *extractor, struct lp_slice text)
{
    size_t size = LP_MAX(text.size, SHORT_BYTES);
    if (!extractor->block || extractor->block->capacity - extractor->block->used < size)
        add_block(extractor, size);
    char *copy = extractor->block->bytes + extractor->block->used;
    extractor->block->used += text.size;
    if (text.size <= SHORT_BYTES)
        memcpy(copy, text.data, SHORT_BYTES);
    else
        memcpy(copy, text.data, text.size);
    return (struct lp_slice){copy, text.size};
}

struct lp_slice lp_extractor_scalar(struct lp_extractor *extractor)
{
    struct lp_pull *pull = &extractor->pull;
    struct lp_slice text = {"", 0};
    if (lp_predict_text(pull, &date_wrapper, &text))
        return extractor->text_stays ? text : keep(extractor, text);
    if (!lp_pull_at_object(pull))
        return lp_pull_text(pull, &text) && text.size > 0 ? keep(extractor, text) : lp_slice_of("");
    lp_pull_object(pull);
    for (struct lp_slice key; lp_pull_key(pull, &key);)
        if (lp_slice_starts(key, "$"))
            text = lp_extractor_scalar(extractor);
    return text;
}

static inline void store(const struct lp_extract_target *target, struct lp_slice text,
                         struct lp_extracted *extracted)
{
    if (text.size > 0 && target->slot != NONE)
        extracted->slots[target->slot] = text;
    if (text.size > 0 && target->column != NONE)
        extracted->columns[target->column] = text;
}

static void take(struct lp_extractor *extractor, uint32_t number, struct lp_extracted *extracted);

static void take_members(struct lp_extractor *extractor, struct lp_slice prefix,
                         struct lp_extracted *extracted)
{
    char path[LONGEST_PATH];
    for (struct lp_slice key; lp_pull_key(&extractor->pull, &key);) {
        size_t size = prefix.size + 1 + key.size;
        if (size > sizeof path)
            continue;
        memcpy(path, prefix.data, prefix.size);
        path[prefix.size] = '.';
        memcpy(path + prefix.size + 1, key.data, key.size);
        uint32_t number = lp_interner_find(&extractor->paths, (struct lp_slice){path, size});
        if (number != LP_NO_NAME)
            take(extractor, number, extracted);
    }
}

static void take(struct lp_extractor *extractor, uint32_t number, struct lp_extracted *extracted)
{
    const struct lp_extract_target *target = &extractor->targets[number];
    if (target->has_members && lp_pull_at_object(&extractor->pull)) {
        if (lp_pull_object(&extractor->pull))
            take_members(extractor, lp_interner_slice(&extractor->paths, number), extracted);
        return;
    }
    store(target, lp_extractor_scalar(extractor), extracted);
}

/* When the guess was wrong: reads the key, and remembers it as the guess for next time. */
static bool learn_key(struct lp_extractor *extractor, uint32_t *out_path)
{
    struct lp_slice key;
    uint32_t before = extractor->last_key, count = extractor->keys.count;
    extractor->last_key = FIRST_KEY;
    if (!lp_pull_key(&extractor->pull, &key))
        return false;
    uint32_t number = count < MOST_KEYS ? lp_interner_add(&extractor->keys, key)
                                        : lp_interner_find(&extractor->keys, key);
    *out_path = number < count ? extractor->key_facts[number].path
                               : lp_interner_find(&extractor->paths, key);
    if (number == count)
        extractor->key_facts[number] =
            (struct lp_extract_key){.guess = lp_predict_of(key), .path = *out_path};
    if (number != LP_NO_NAME)
        extractor->last_key = extractor->key_facts[before].next_key = number;
    return true;
}

int lp_extractor_next(struct lp_extractor *extractor, struct lp_extracted *extracted)
{
    struct lp_pull *pull = &extractor->pull;
    for (;;) {
        uint32_t guessed = extractor->key_facts[extractor->last_key].next_key;
        uint32_t path = extractor->key_facts[guessed].path;
        if (lp_predict_key(pull, &extractor->key_facts[guessed].guess))
            extractor->last_key = guessed;
        else if (!learn_key(extractor, &path))
            return LP_EXTRACT_END;

        struct lp_slice text;
        const struct lp_extract_target *target =
            path == LP_NO_NAME ? NULL : &extractor->targets[path];
        if (target && target->slot >= LP_EXTRACT_SLOTS)
            return target->slot;
        if (lp_predict_text(pull, &date_wrapper, &text)) {
            if (target)
                store(target, extractor->text_stays ? text : keep(extractor, text), extracted);
        } else if (target) {
            take(extractor, path, extracted);
        } else {
            lp_pull_skip(pull);
        }
    }
}

int64_t lp_extractor_time(struct lp_extractor *extractor, struct lp_slice text,
                          const char **left_out)
{
    struct lp_timestamp timestamp;
    if (text.size == 0 || *text.data == '-') /* Go's zero time, in milliseconds, is negative. */
        return LP_TASK_NO_TIME;
    if (lp_timestamp_parse(text, extractor->date_order, &timestamp) && timestamp.has_year) {
        if (timestamp.ambiguous)
            lp_pull_fail(&extractor->pull, "%.*s " LP_TIMESTAMP_ADVICE, LP_SLICE_ARGUMENTS(text));
        return timestamp.ns;
    }
    if (lp_timestamp_parse_number(text, &timestamp.ns))
        return timestamp.ns;
    *left_out = "bad_time";
    return LP_TASK_NO_TIME;
}

bool lp_extracted_int32(const struct lp_extracted *extracted, int slot, int32_t *out)
{
    int64_t value;
    const struct lp_slice text = extracted->slots[slot];
    if (text.size == 1 && lp_is_digit(*text.data)) /* As nearly all are. */
        value = *text.data - '0';
    else if (text.size == 0 || !lp_number_parse_integer(text, &value))
        return false;
    *out = (int32_t)LP_MAX(INT32_MIN, LP_MIN(value, INT32_MAX));
    return true;
}

void lp_extracted_copy_columns(const struct lp_extracted *extracted, struct lp_task_record *record)
{
    for (size_t i = 0; i < LP_TASK_MAX_COLUMNS; i++)
        if (extracted->columns[i].size > 0)
            record->columns[i] = extracted->columns[i];
}
