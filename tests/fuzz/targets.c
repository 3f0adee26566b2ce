#include "targets.h"

#include <sys/mman.h>
#include <unistd.h>

const struct fuzz_target *fuzz_target_at(size_t index)
{
    const struct fuzz_target *tables[] = {fuzz_syntax_targets, fuzz_wire_targets,
                                          fuzz_format_targets};
    for (size_t i = 0; i < LP_COUNT(tables); i++)
        for (const struct fuzz_target *target = tables[i]; target->name; target++)
            if (index-- == 0)
                return target;
    return NULL;
}

struct lp_input fuzz_input(struct lp_slice bytes)
{
    return (struct lp_input){"fuzz", memcpy(lp_alloc(bytes.size + 1), bytes.data, bytes.size),
                             bytes.size};
}

const char *fuzz_file(struct lp_slice bytes)
{
    static int fd = -1;
    static char path[32];
    if (fd < 0) {
        fd = memfd_create("fuzz", MFD_CLOEXEC);
        snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    }
    bool written =
        ftruncate(fd, 0) == 0 && pwrite(fd, bytes.data, bytes.size, 0) == (ssize_t)bytes.size;
    assert(written);
    return path;
}

size_t fuzz_position(struct lp_slice bytes)
{
    size_t sum = 0;
    for (size_t i = 0; i < bytes.size; i++)
        sum = 31 * sum + (unsigned char)bytes.data[i];
    return sum % (bytes.size + 1);
}
