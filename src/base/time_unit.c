#include "base/time_unit.h"

#include <ctype.h>

#include "base/clock.h"
#include "base/memory.h"

#define NAME_BYTES 16
#define NAMES_MAX 8

static const struct {
    int64_t ns;
    char names[NAMES_MAX][NAME_BYTES];
} units[] = {
    {LP_S, {"s", "sec", "secs", "second", "seconds"}},
    {LP_MS, {"ms", "msec", "msecs", "millis", "millisecond", "milliseconds"}},
    {LP_US, {"us", "µs", "μs", "usec", "usecs", "micros", "microsecond", "microseconds"}},
    {1, {"ns", "nsec", "nsecs", "nanos", "nanosecond", "nanoseconds"}},
    {60 * LP_S, {"min", "mins", "minute", "minutes"}},
    {3600 * LP_S, {"h", "hr", "hrs", "hour", "hours"}},
};

int64_t lp_time_unit_ns(struct lp_slice unit)
{
    char name[NAME_BYTES] = "";
    size_t size = 0;
    for (size_t i = 0; i < unit.size && size < NAME_BYTES; i++) {
        char c = unit.data[i];
        if (c != ' ' && c != '_' && c != '-' && c != '.')
            name[size++] = (char)tolower((unsigned char)c);
    }
    for (size_t i = 0; *name && i < LP_COUNT(units); i++)
        for (size_t j = 0; j < NAMES_MAX; j++)
            if (memcmp(name, units[i].names[j], NAME_BYTES) == 0)
                return units[i].ns;
    return 0;
}
