#include "tasks/ids.h"

#include <assert.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#define BASE_BITS 14
#define MOST_SHARED 255
#define LEAST_SHARED 16

/* The text is the first `head` bytes of a base, its own bytes, and the base's last `tail` bytes. A
 * base is an id that shares nothing. Where there is one, its number stands before the own bytes. */
struct lp_task_id {
    uint64_t end : 48; /* In `bytes`. It begins where the one before ends. */
    uint64_t head : 8, tail : 8;
};

struct lp_task_id_slot {
    uint32_t hash;
    uint32_t number_plus_one; /* 0 in an empty slot. */
};

struct pieces {
    struct lp_slice head, own, tail;
};

static struct lp_slice stored(const struct lp_task_ids *ids, uint32_t number)
{
    const size_t from = number > 0 ? ids->entries[number - 1].end : 0;
    return (struct lp_slice){ids->bytes.data + from, ids->entries[number].end - from};
}

static inline struct pieces pieces_of(const struct lp_task_ids *ids, uint32_t number)
{
    const struct lp_task_id entry = ids->entries[number];
    const struct lp_slice own = stored(ids, number);
    if (entry.head + entry.tail == 0)
        return (struct pieces){{"", 0}, own, {"", 0}};
    uint32_t base_number;
    memcpy(&base_number, own.data, sizeof base_number);
    const struct lp_slice base = stored(ids, base_number);
    return (struct pieces){{base.data, entry.head},
                           lp_slice_after(own, sizeof base_number),
                           lp_slice_after(base, base.size - entry.tail)};
}

bool lp_task_ids_is(const struct lp_task_ids *ids, uint32_t number, struct lp_slice id)
{
    const struct pieces is = pieces_of(ids, number);
    return id.size == is.head.size + is.own.size + is.tail.size &&
           memcmp(id.data + is.head.size, is.own.data, is.own.size) == 0 &&
           (id.size == is.own.size ||
            (memcmp(id.data, is.head.data, is.head.size) == 0 &&
             memcmp(id.data + id.size - is.tail.size, is.tail.data, is.tail.size) == 0));
}

struct lp_slice lp_task_ids_text(const struct lp_task_ids *ids, uint32_t number,
                                 struct lp_buffer *buffer)
{
    const struct pieces is = pieces_of(ids, number);
    buffer->size = 0;
    lp_buffer_add(buffer, is.head);
    lp_buffer_add(buffer, is.own);
    lp_buffer_add(buffer, is.tail);
    return lp_buffer_terminate(buffer);
}

char *lp_task_ids_copy(const struct lp_task_ids *ids, uint32_t number)
{
    const struct pieces is = pieces_of(ids, number);
    char *text = lp_alloc(is.head.size + is.own.size + is.tail.size + 1);
    char *end = mempcpy(text, is.head.data, is.head.size);
    memcpy(mempcpy(end, is.own.data, is.own.size), is.tail.data, is.tail.size);
    return text;
}

static uint32_t hash_of(struct lp_slice id)
{
    return (uint32_t)XXH3_64bits(id.data, id.size);
}

/* The id's slot, or the empty one where it belongs. */
static struct lp_task_id_slot *slot_of(const struct lp_task_ids *ids, struct lp_slice id,
                                       uint32_t hash)
{
    for (size_t i = hash;; i++) {
        struct lp_task_id_slot *slot = &ids->slots[i & (ids->slot_count - 1)];
        if (slot->number_plus_one == 0 ||
            (slot->hash == hash && lp_task_ids_is(ids, slot->number_plus_one - 1, id)))
            return slot;
    }
}

static void grow(struct lp_task_ids *ids)
{
    const size_t count = LP_MAX(16, 2 * ids->slot_count);
    struct lp_task_id_slot *slots = lp_alloc_array(count, sizeof *slots);
    for (size_t from = 0; from < ids->slot_count; from++) {
        if (ids->slots[from].number_plus_one == 0)
            continue;
        size_t to = ids->slots[from].hash & (count - 1);
        while (slots[to].number_plus_one != 0)
            to = (to + 1) & (count - 1);
        slots[to] = ids->slots[from];
    }
    free(ids->slots);
    ids->slots = slots;
    ids->slot_count = count;
    ids->entries = lp_resize(ids->entries, count / 4 * 3, sizeof *ids->entries);
    if (!ids->bases)
        ids->bases = lp_alloc_array((size_t)1 << BASE_BITS, sizeof *ids->bases);
}

static struct lp_task_id shared_with(struct lp_slice base, struct lp_slice id)
{
    const size_t word = sizeof(uint64_t), size = LP_MIN(base.size, id.size);
    size_t head = 0, tail = 0, most = LP_MIN(size, MOST_SHARED);
    while (head + word <= most && memcmp(base.data + head, id.data + head, word) == 0)
        head += word;
    while (head < most && base.data[head] == id.data[head])
        head++;
    const char *a = base.data + base.size, *b = id.data + id.size;
    most = LP_MIN(size - head, MOST_SHARED);
    while (tail + word <= most && memcmp(a - tail - word, b - tail - word, word) == 0)
        tail += word;
    while (tail < most && *(a - tail - 1) == *(b - tail - 1))
        tail++;
    if (head + tail < LP_MAX(LEAST_SHARED, id.size / 3))
        return (struct lp_task_id){0};
    return (struct lp_task_id){.head = (uint8_t)head, .tail = (uint8_t)tail};
}

static void store(struct lp_task_ids *ids, struct lp_slice id, uint32_t kind)
{
    uint32_t *base_plus_one = &ids->bases[kind * 0x9e3779b1U >> (32 - BASE_BITS)];
    const uint32_t base = *base_plus_one - 1;
    struct lp_task_id entry = {0};
    if (*base_plus_one > 0 && id.size >= LEAST_SHARED)
        entry = shared_with(stored(ids, base), id);
    const size_t head = entry.head, shared = head + entry.tail;
    if (shared > 0)
        lp_buffer_add(&ids->bytes, (struct lp_slice){(const char *)&base, sizeof base});
    else
        *base_plus_one = ids->count + 1;
    lp_buffer_add(&ids->bytes, (struct lp_slice){id.data + head, id.size - shared});
    entry.end = ids->bytes.size & ((UINT64_C(1) << 48) - 1);
    ids->entries[ids->count++] = entry;
}

uint32_t lp_task_ids_add(struct lp_task_ids *ids, struct lp_slice id, uint32_t kind)
{
    if (ids->count >= ids->slot_count / 4 * 3)
        grow(ids);
    const uint32_t hash = hash_of(id);
    struct lp_task_id_slot *slot = slot_of(ids, id, hash);
    if (slot->number_plus_one == 0) {
        assert(ids->count < LP_NO_NAME - 1);
        store(ids, id, kind);
        *slot = (struct lp_task_id_slot){.hash = hash, .number_plus_one = ids->count};
    }
    return slot->number_plus_one - 1;
}

uint32_t lp_task_ids_find(const struct lp_task_ids *ids, struct lp_slice id)
{
    return ids->count == 0 ? LP_NO_NAME : slot_of(ids, id, hash_of(id))->number_plus_one - 1;
}

void lp_task_ids_prefetch(const struct lp_task_ids *ids, struct lp_slice id)
{
    if (ids->slot_count > 0)
        __builtin_prefetch(&ids->slots[hash_of(id) & (ids->slot_count - 1)], 1);
}

void lp_task_ids_seal(struct lp_task_ids *ids)
{
    free(LP_TAKE(ids->slots));
    free(LP_TAKE(ids->bases));
}

void lp_task_ids_done(struct lp_task_ids *ids)
{
    lp_task_ids_seal(ids);
    lp_buffer_done(&ids->bytes);
    free(ids->entries);
    *ids = (struct lp_task_ids){0};
}
