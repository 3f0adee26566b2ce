#include "text/json/memory.h"

#include <assert.h>
#include <stdalign.h>
#include <stdlib.h>

#include "base/memory.h"
#include "text/json/json.h"

#define BLOCK_BYTES ((size_t)64 << 10)

struct arena {
    char **blocks;
    size_t block_count;
    char *next;
    size_t left_bytes;
};

static _Thread_local struct arena *arena;

/* Not zeroed, which would keep small blocks from the C library's quickest path. */
void *lp_json_allocate(size_t size)
{
    if (!arena)
        return lp_resize(NULL, size, 1);
    if (size > BLOCK_BYTES / 8)
        return *LP_APPEND(arena->blocks, arena->block_count) = lp_resize(NULL, size, 1);
    size += -size % alignof(max_align_t);
    if (size > arena->left_bytes) {
        arena->left_bytes = BLOCK_BYTES;
        arena->next = lp_resize(NULL, BLOCK_BYTES, 1);
        *LP_APPEND(arena->blocks, arena->block_count) = arena->next;
    }
    arena->left_bytes -= size;
    arena->next += size;
    return arena->next - size;
}

void lp_json_release(void *memory)
{
    if (!arena)
        free(memory);
}

void lp_json_write_made(FILE *out, json_t *(*make)(const void *from), const void *from)
{
    assert(!arena);
    struct arena own = {0};
    arena = &own;
    const json_t *document = make(from);
    arena = NULL;
    lp_json_write(out, document);
    lp_free_texts(own.blocks, own.block_count);
}
