#include "base/interner.h"

#include <assert.h>
#include <stdlib.h>
#define XXH_INLINE_ALL /* Most names are so short that a call would cost as much as the hash. */
#include <xxhash.h>

#include "base/memory.h"

#define FIRST_BLOCK_BYTES 1024
#define LARGEST_BLOCK_BYTES (16 * 1024 * 1024)

/* With the hash at hand, neither a miss nor growing the table touches any text. */
struct lp_name_slot {
    uint32_t hash;
    uint32_t number_plus_one; /* 0 in an empty slot. */
};

/* Each name is its size, its bytes and a NUL. Blocks never move. */
struct lp_name_block {
    struct lp_name_block *previous;
    size_t used, capacity;
    char bytes[];
};

static uint32_t hash_of(struct lp_slice name)
{
    return (uint32_t)XXH3_64bits(name.data, name.size);
}

struct lp_slice lp_interner_slice(const struct lp_interner *names, uint32_t number)
{
    const char *text = lp_interner_text(names, number);
    uint32_t size;
    memcpy(&size, text - sizeof size, sizeof size);
    return (struct lp_slice){text, size};
}

const char *lp_interner_text(const struct lp_interner *names, uint32_t number)
{
    assert(number < names->count);
    return names->texts[number];
}

/* The name's slot, or the empty one where it belongs. */
static struct lp_name_slot *slot_of(const struct lp_interner *names, struct lp_slice name,
                                    uint32_t hash)
{
    for (size_t i = hash;; i++) {
        struct lp_name_slot *slot = &names->slots[i & (names->slot_count - 1)];
        if (slot->number_plus_one == 0 ||
            (slot->hash == hash &&
             lp_slice_equal(lp_interner_slice(names, slot->number_plus_one - 1), name)))
            return slot;
    }
}

static void grow(struct lp_interner *names)
{
    size_t count = LP_MAX(16, 2 * names->slot_count);
    struct lp_name_slot *slots = lp_alloc_array(count, sizeof *slots);
    for (size_t from = 0; from < names->slot_count; from++) {
        if (names->slots[from].number_plus_one == 0)
            continue;
        size_t to = names->slots[from].hash & (count - 1);
        while (slots[to].number_plus_one != 0)
            to = (to + 1) & (count - 1);
        slots[to] = names->slots[from];
    }
    free(names->slots);
    names->slots = slots;
    names->slot_count = count;
}

static const char *store(struct lp_interner *names, struct lp_slice name)
{
    uint32_t size = (uint32_t)name.size;
    size_t needed = sizeof size + name.size + 1;
    struct lp_name_block *block = names->block;
    if (!block || block->capacity - block->used < needed) {
        size_t usual = block ? LP_MIN(2 * block->capacity, LARGEST_BLOCK_BYTES) : FIRST_BLOCK_BYTES;
        size_t capacity = LP_MAX(usual, needed);
        block = lp_resize(NULL, sizeof *block + capacity, 1);
        *block = (struct lp_name_block){.previous = names->block, .capacity = capacity};
        names->block = block;
    }
    char *text = mempcpy(block->bytes + block->used, &size, sizeof size);
    memcpy(text, name.data, name.size);
    text[name.size] = '\0';
    block->used += needed;
    return text;
}

uint32_t lp_interner_add(struct lp_interner *names, struct lp_slice name)
{
    if (names->count >= names->slot_count / 4 * 3)
        grow(names);
    uint32_t hash = hash_of(name);
    struct lp_name_slot *slot = slot_of(names, name, hash);
    if (slot->number_plus_one == 0) {
        assert(names->count < LP_NO_NAME - 1 && name.size <= UINT32_MAX);
        const char *text = store(names, name);
        *LP_APPEND(names->texts, names->count) = text;
        *slot = (struct lp_name_slot){.hash = hash, .number_plus_one = names->count};
    }
    return slot->number_plus_one - 1;
}

uint32_t lp_interner_find(const struct lp_interner *names, struct lp_slice name)
{
    if (names->count == 0)
        return LP_NO_NAME;
    uint32_t number_plus_one = slot_of(names, name, hash_of(name))->number_plus_one;
    return number_plus_one ? number_plus_one - 1 : LP_NO_NAME;
}

void lp_interner_prefetch(const struct lp_interner *names, struct lp_slice name)
{
    if (names->slot_count > 0)
        __builtin_prefetch(&names->slots[hash_of(name) & (names->slot_count - 1)], 1);
}

void lp_interner_done(struct lp_interner *names)
{
    while (names->block) {
        struct lp_name_block *previous = names->block->previous;
        free(names->block);
        names->block = previous;
    }
    free(names->texts);
    free(names->slots);
    *names = (struct lp_interner){0};
}
