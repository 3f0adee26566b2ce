/* cmocka with the headers it needs first, and the assertions it lacks. */
#pragma once

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

/* Declares a test that has no fixture. */
#define TEST(name) static void name(void **state __attribute__((unused)))

#define assert_contains(text, part)                                                                \
    do {                                                                                           \
        if (!strstr((text), (part)))                                                               \
            fail_msg("\"%s\" is not in \"%s\"", (part), (text));                                   \
    } while (0)

#define assert_near(got, want, tolerance)                                                          \
    do {                                                                                           \
        if (!(fabs((double)(got) - (double)(want)) <= (tolerance)))                                \
            fail_msg("%.17g is not within %g of %.17g", (double)(got), (double)(tolerance),        \
                     (double)(want));                                                              \
    } while (0)
