/* A function that can fail returns 0 or a negative errno, and says why in the caller's lp_error.
 * Each layer puts what it knows in front; only a command prints. Bad input is -EINVAL. */
#pragma once

#include <errno.h>

#include "base/memory.h"

struct lp_error {
    char text[1024];
};

/* Sets the message and gives rc. */
#define lp_error_set(err, rc, ...) (lp_error_write((err), 0, __VA_ARGS__), (rc))
/* Sets the message and gives -EINVAL. */
#define lp_error_invalid(err, ...) lp_error_set((err), -EINVAL, __VA_ARGS__)
/* Sets "MESSAGE: strerror(code)" and gives -code. */
#define lp_error_errno(err, code, ...)                                                             \
    ({                                                                                             \
        int code_ = (code);                                                                        \
        lp_error_write((err), code_, __VA_ARGS__);                                                 \
        code_ > 0 ? -code_ : -EIO;                                                                 \
    })
/* Puts "CONTEXT: " in front of the message and gives rc. */
#define lp_error_wrap(err, rc, ...) (lp_error_prefix((err), __VA_ARGS__), (rc))

/* The macros above keep the return value in sight of the compiler and the analyser. */
void lp_error_write(struct lp_error *err, int code, const char *format, ...) LP_PRINTF(3, 4);
void lp_error_prefix(struct lp_error *err, const char *format, ...) LP_PRINTF(2, 3);
