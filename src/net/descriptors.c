#include "net/descriptors.h"

#include <sys/resource.h>

#include "base/memory.h"

uint64_t lp_descriptors_raise(uint64_t wanted)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) < 0)
        return 0;
    if (limit.rlim_cur >= wanted)
        return limit.rlim_cur;
    /* Only a privileged process may lift the hard limit too. */
    if (wanted > limit.rlim_max && setrlimit(RLIMIT_NOFILE, &(struct rlimit){wanted, wanted}) == 0)
        return wanted;
    const struct rlimit raised = {LP_MIN(wanted, limit.rlim_max), limit.rlim_max};
    return setrlimit(RLIMIT_NOFILE, &raised) == 0 ? raised.rlim_cur : limit.rlim_cur;
}
