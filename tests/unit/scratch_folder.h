/* A fixture that runs a test inside a new, empty folder, and removes it afterwards. */
#pragma once

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/memory.h"
#include "unit.h"

#define scratch_test(name) cmocka_unit_test_setup_teardown(name, scratch_enter, scratch_leave)

static inline int scratch_enter(void **state)
{
    const char *parent = getenv("TMPDIR");
    LP_AUTO(lp_freep) char *folder = lp_format("%s/longpole-unit-XXXXXX", parent ? parent : "/tmp");
    if (!mkdtemp(folder) || chdir(folder) < 0)
        return -1;
    *state = getcwd(NULL, 0);
    return 0;
}

static inline int scratch_remove(const char *path, const struct stat *status, int type,
                                 struct FTW *walk)
{
    (void)status;
    (void)type;
    (void)walk;
    return remove(path);
}

static inline int scratch_leave(void **state)
{
    LP_AUTO(lp_freep) char *folder = *state;
    return chdir("/") < 0 ? -1 : nftw(folder, scratch_remove, 8, FTW_DEPTH | FTW_PHYS);
}

static inline void scratch_write(const char *path, const char *text)
{
    FILE *file = fopen(path, "w");
    assert_non_null(file);
    assert_true(fputs(text, file) >= 0);
    assert_int_equal(fclose(file), 0);
}
