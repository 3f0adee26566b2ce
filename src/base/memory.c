#include "base/memory.h"

#include <malloc.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define LARGE_BYTES ((size_t)2 << 20)

static bool huge_pages_wanted;

/* It takes no lock and no memory, since it may be called from inside stdio. */
void lp_out_of_memory(void)
{
    static const char message[] = "longpole: out of memory\n";
    static atomic_flag is_ending = ATOMIC_FLAG_INIT;
    while (atomic_flag_test_and_set(&is_ending))
        pause();
    (void)!write(STDERR_FILENO, message, sizeof message - 1);
    _exit(LP_EXIT_OUT_OF_MEMORY);
}

static void *checked(void *pointer)
{
    if (!pointer)
        lp_out_of_memory();
    return pointer;
}

void lp_prefer_huge_pages(void)
{
    huge_pages_wanted = true;
}

/* The advice covers the allocator's whole mapping: realloc() cannot move one that is split. */
static void *with_huge_pages(void *memory, size_t size)
{
    if (huge_pages_wanted && size >= LARGE_BYTES) {
        size_t before = (uintptr_t)memory % (size_t)getpagesize();
        madvise((char *)memory - before, before + malloc_usable_size(memory), MADV_HUGEPAGE);
    }
    return memory;
}

void *lp_alloc(size_t size)
{
    return lp_alloc_array(1, size);
}

void *lp_alloc_array(size_t count, size_t size)
{
    return with_huge_pages(checked(calloc(LP_MAX(count, 1), LP_MAX(size, 1))), count * size);
}

void *lp_resize(void *array, size_t count, size_t size)
{
    array = checked(reallocarray(array, LP_MAX(count, 1), LP_MAX(size, 1)));
    return with_huge_pages(array, count * size);
}

void *lp_make_room(void *array, size_t count, size_t size)
{
    /* The allocator knows the capacity, so it need not be stored. Powers of two let it reuse the
     * blocks that other arrays have outgrown. */
    if (malloc_usable_size(array) < (count + 1) * size)
        array = lp_resize(array, count ? (size_t)1 << (64 - __builtin_clzll(count)) : 1, size);
    memset((char *)array + count * size, 0, size);
    return array;
}

char *lp_strdup(const char *text)
{
    return text ? checked(strdup(text)) : NULL;
}

char *lp_strndup(const char *text, size_t size)
{
    return checked(strndup(text, size));
}

char *lp_format(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = lp_vformat(format, arguments);
    va_end(arguments);
    return text;
}

char *lp_vformat(const char *format, va_list arguments)
{
    char *text = NULL;
    return checked(vasprintf(&text, format, arguments) < 0 ? NULL : text);
}

FILE *lp_memory_stream(char **text, size_t *size)
{
    return checked(open_memstream(text, size));
}

void lp_free_texts(char **texts, size_t count)
{
    for (size_t i = 0; i < count; i++)
        free(texts[i]);
    free(texts);
}

void lp_freep(void *pointer_to_pointer)
{
    free(*(void **)pointer_to_pointer);
}

void lp_closep(const int *fd)
{
    if (*fd >= 0)
        close(*fd);
}

int lp_take_fd(int *fd)
{
    int taken = *fd;
    *fd = -1;
    return taken;
}
