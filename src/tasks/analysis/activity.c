#include "tasks/analysis/activity.h"

#include "base/memory.h"
#include "tasks/analysis/sort.h"

size_t lp_activity_merge(int64_t *from_ns, int64_t *to_ns, size_t count)
{
    /* Nothing is active just after the n-th end unless the next start has come by then. */
    lp_sort_times(from_ns, NULL, count);
    lp_sort_times(to_ns, NULL, count);
    size_t merged = 0;
    for (size_t i = 0; i < count; i++) {
        if (merged == 0 || from_ns[i] > to_ns[merged - 1])
            from_ns[merged++] = from_ns[i];
        to_ns[merged - 1] = to_ns[i];
    }
    return merged;
}

int64_t lp_activity_within(const int64_t *from_ns, const int64_t *to_ns, size_t count,
                           int64_t since_ns, int64_t until_ns)
{
    size_t first = 0;
    for (size_t past = count; first < past;) {
        size_t middle = first + (past - first) / 2;
        if (to_ns[middle] <= since_ns)
            first = middle + 1;
        else
            past = middle;
    }
    int64_t sum_ns = 0;
    for (size_t i = first; i < count && from_ns[i] < until_ns; i++)
        sum_ns += LP_MIN(to_ns[i], until_ns) - LP_MAX(from_ns[i], since_ns);
    return sum_ns;
}
