/* Stands between the whole process and its malloc(), so that running out of memory inside a library
 * ends it as in lp_alloc(). Left to themselves, a memory stream would cut a result short, and a
 * parser would call a sound file damaged. Only the two programs link this file. */
#include <dlfcn.h>
#include <malloc.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "base/memory.h"

#define STACK_BYTES ((size_t)512 << 10)

#ifdef LP_WRAP_ALLOCATOR
/* A static program has no dlsym(), so the linker's --wrap connects these. */
void *next_malloc(size_t size) __asm__("__real_malloc");
void *next_calloc(size_t count, size_t size) __asm__("__real_calloc");
void *next_realloc(void *memory, size_t size) __asm__("__real_realloc");
#define IN_PLACE_OF(name) __asm__("__wrap_" name)

static bool find_allocator(void)
{
    return true;
}
#else
static void *(*next_malloc)(size_t size);
static void *(*next_calloc)(size_t count, size_t size);
static void *(*next_realloc)(void *memory, size_t size);
#define IN_PLACE_OF(name) __asm__(name)

/* The first call comes before any thread. False inside dlsym(), which in older versions of glibc
 * asks for memory that it can do without. */
static bool find_allocator(void)
{
    static volatile bool is_looking;
    if (!next_realloc && !is_looking) {
        is_looking = true;
        next_malloc = dlsym(RTLD_NEXT, "malloc");
        next_calloc = dlsym(RTLD_NEXT, "calloc");
        next_realloc = dlsym(RTLD_NEXT, "realloc");
    }
    return next_realloc != NULL;
}
#endif

void *lp_checked_malloc(size_t size) IN_PLACE_OF("malloc");
void *lp_checked_calloc(size_t count, size_t size) IN_PLACE_OF("calloc");
void *lp_checked_realloc(void *memory, size_t size) IN_PLACE_OF("realloc");

static void *checked(void *memory, bool is_wanted)
{
    if (!memory && is_wanted)
        lp_out_of_memory();
    return memory;
}

void *lp_checked_malloc(size_t size)
{
    return find_allocator() ? checked(next_malloc(size), size > 0) : NULL;
}

void *lp_checked_calloc(size_t count, size_t size)
{
    return find_allocator() ? checked(next_calloc(count, size), count > 0 && size > 0) : NULL;
}

void *lp_checked_realloc(void *memory, size_t size)
{
    return find_allocator() ? checked(next_realloc(memory, size), size > 0) : NULL;
}

/* glibc's fast bins only put off joining small blocks, which after a large JSON document takes a
 * tenth of the time that reading it did. */
__attribute__((constructor)) static void do_without_fast_bins(void)
{
    mallopt(M_MXFAST, 0);
}

/* The main thread's stack grows as it is used, and crashes if the heap has taken all the room that
 * `ulimit -v` allows. So it takes its room first. */
__attribute__((constructor)) static void reserve_stack(void)
{
    struct rlimit space, stack;
    if (getrlimit(RLIMIT_AS, &space) < 0 || space.rlim_cur == RLIM_INFINITY ||
        getrlimit(RLIMIT_STACK, &stack) < 0 || stack.rlim_cur < 4 * STACK_BYTES)
        return;
    void *room = mmap(NULL, STACK_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (room == MAP_FAILED)
        lp_out_of_memory();
    munmap(room, STACK_BYTES);
    *(volatile char *)alloca(STACK_BYTES) = 0;
}
