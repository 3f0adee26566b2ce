/* Allocation that cannot fail, and cleanup tied to a scope. */
#pragma once

#include <stdarg.h>
#include <stddef.h>
#include <stdio.h>

#define LP_AUTO(cleanup_function) __attribute__((cleanup(cleanup_function)))
#define LP_PRINTF(format_at, arguments_at) __attribute__((format(printf, format_at, arguments_at)))
#define LP_COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define LP_MIN(a, b) ((a) < (b) ? (a) : (b))
#define LP_MAX(a, b) ((a) > (b) ? (a) : (b))
#define LP_CONTAINER(pointer, type, member)                                                        \
    ((type *)(void *)((char *)(pointer)-offsetof(type, member)))

/* Says so, and ends the process at once with the exit status for an incomplete run. Files are
 * replaced whole, so none is left damaged. cli/allocator.c calls it for the libraries. */
_Noreturn void lp_out_of_memory(void);
#define LP_EXIT_OUT_OF_MEMORY 3

/* Zeroed and never NULL, even for a size of 0. Release with free(). */
void *lp_alloc(size_t size) __attribute__((returns_nonnull));
void *lp_alloc_array(size_t count, size_t size) __attribute__((returns_nonnull));
/* Like realloc(): what is added is not zeroed. */
void *lp_resize(void *array, size_t count, size_t size) __attribute__((returns_nonnull));

/* From now on, large arrays ask for huge pages: a fault and a TLB entry then cover 2 MiB. Call it
 * before any thread starts, and never in a process that makes load, where a fault that waits for
 * the kernel to compact memory would count as latency. */
void lp_prefer_huge_pages(void);

/* Adds one zeroed element to any array on the heap, or to NULL; gives its address. */
#define LP_APPEND(array, count)                                                                    \
    ((array) = lp_make_room((array), (count), sizeof(__typeof__(*(array)))), &(array)[(count)++])
void *lp_make_room(void *array, size_t count, size_t size) __attribute__((returns_nonnull));

/* New strings, released with free(). lp_strdup(NULL) is NULL. */
char *lp_strdup(const char *text);
char *lp_strndup(const char *text, size_t size) __attribute__((returns_nonnull));
char *lp_format(const char *format, ...) LP_PRINTF(1, 2) __attribute__((returns_nonnull));
char *lp_vformat(const char *format, va_list arguments) LP_PRINTF(1, 0)
    __attribute__((returns_nonnull));
/* A stream into a new string; *text and *size are valid once it is closed. */
FILE *lp_memory_stream(char **text, size_t *size) __attribute__((returns_nonnull));

/* Frees each text, and then the array. */
void lp_free_texts(char **texts, size_t count);

/* For LP_AUTO. */
void lp_freep(void *pointer_to_pointer);
void lp_closep(const int *fd);

/* Moves ownership out of an LP_AUTO variable. */
#define LP_TAKE(pointer)                                                                           \
    ({                                                                                             \
        __typeof__(pointer) taken_ = (pointer);                                                    \
        (pointer) = NULL;                                                                          \
        taken_;                                                                                    \
    })
/* The same for a struct, which is left zeroed. */
#define LP_MOVE(variable)                                                                          \
    ({                                                                                             \
        __typeof__(variable) moved_ = (variable);                                                  \
        __builtin_memset(&(variable), 0, sizeof(variable));                                        \
        moved_;                                                                                    \
    })
int lp_take_fd(int *fd);
