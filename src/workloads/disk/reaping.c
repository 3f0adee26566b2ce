#include "workloads/disk/reaping.h"

#include <assert.h>
#include <stdlib.h>

#include "base/memory.h"

void lp_reaping_init(struct lp_reaping *reaping, uint32_t depth)
{
    *reaping = (struct lp_reaping){lp_alloc_array(depth, sizeof *reaping->stack), depth, 0};
    for (uint32_t i = 0; i < depth; i++)
        reaping->stack[i] = 2 * i;
}

void lp_reaping_done(struct lp_reaping *reaping)
{
    free(reaping->stack);
}

uint32_t lp_reaping_take(struct lp_reaping *reaping)
{
    if (reaping->ended_count > 0)
        lp_reaping_wake(reaping);
    assert(reaping->free_count > 0);
    return reaping->stack[--reaping->free_count] / 2;
}

void lp_reaping_note_ended(struct lp_reaping *reaping, uint32_t number, bool is_sync)
{
    reaping->stack[reaping->free_count + reaping->ended_count++] = 2 * number + is_sync;
}

static int compare(const void *a, const void *b)
{
    return (int)*(const uint32_t *)a - (int)*(const uint32_t *)b;
}

bool lp_reaping_wake(struct lp_reaping *reaping)
{
    qsort(reaping->stack + reaping->free_count, reaping->ended_count, sizeof *reaping->stack,
          compare);
    reaping->free_count += reaping->ended_count;
    reaping->ended_count = 0;
    return reaping->stack[reaping->free_count - 1] % 2;
}
