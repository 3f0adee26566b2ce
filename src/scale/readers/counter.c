#include "scale/readers/counter.h"

#include <math.h>
#include <stdlib.h>

#include "scale/readers/pattern.h"

struct lp_counted {
    uint64_t runs;
    bool creates, deletes;
};

int lp_counter_init(struct lp_counter *counter, const struct lp_timings_options *options,
                    struct lp_error *err)
{
    if (options->creates && lp_pattern_new(options->creates, &counter->creates, err) < 0)
        return lp_error_wrap(err, -EINVAL, "--creates");
    if (options->deletes && lp_pattern_new(options->deletes, &counter->deletes, err) < 0)
        return lp_error_wrap(err, -EINVAL, "--deletes");
    return 0;
}

void lp_counter_done(struct lp_counter *counter)
{
    lp_pattern_free(counter->creates);
    lp_pattern_free(counter->deletes);
    lp_interner_done(&counter->names);
    free(counter->counted);
}

static struct lp_counted *find(struct lp_counter *counter, struct lp_slice name)
{
    uint32_t number = lp_interner_add(&counter->names, name);
    if (number == counter->counted_count) {
        struct lp_counted *added = LP_APPEND(counter->counted, counter->counted_count);
        added->deletes = counter->deletes && lp_pattern_match(counter->deletes, name) > 0;
        added->creates =
            !added->deletes && counter->creates && lp_pattern_match(counter->creates, name) > 0;
    }
    return &counter->counted[number];
}

double lp_counter_next(struct lp_counter *counter, struct lp_slice name, bool failed)
{
    struct lp_counted *counted = find(counter, name);
    if (!counter->creates)
        return (double)++counted->runs;
    if (counted->creates && !failed) {
        counter->created++;
        counter->alive++;
    }
    if (counted->deletes && !failed)
        return counter->alive > 0 ? (double)counter->alive-- : NAN;
    return (double)counter->alive;
}
