/* libFuzzer's entry points. $FUZZ_TARGET names the target. */
#include <stdlib.h>

#include "targets.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static const struct fuzz_target *choose(void)
{
    const char *name = getenv("FUZZ_TARGET");
    for (size_t i = 0; name && fuzz_target_at(i); i++)
        if (strcmp(fuzz_target_at(i)->name, name) == 0)
            return fuzz_target_at(i);
    fputs("FUZZ_TARGET must name a folder of tests/fuzz/corpus/\n", stderr);
    _Exit(2);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const struct fuzz_target *target;
    if (!target)
        target = choose();
    target->run((struct lp_slice){(const char *)data, size});
    return 0;
}
