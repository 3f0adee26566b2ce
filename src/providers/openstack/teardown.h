/* Removes all that a run has in its clouds. The end of a run and `longpole cleanup` both come
 * here, and work from what the clouds list, not from what the run believes it made: so whatever
 * a lost answer or a kill left behind goes too. It ends when a sweep finds nothing.
 *
 * Projects go last, with their quotas and default security group. What holds anything of someone
 * else's is kept and reported; see foreign.h.
 *
 * A volume that is still `reserved` or attached 10 s after its server has gone loses its
 * attachments to servers that no longer exist. If that does not free it, longpole deletes it by
 * force, which by default only an admin may do. Teardown waits only once for anything that is
 * stuck, and then reports it. */
#pragma once

#include "providers/openstack/resources.h"
#include "providers/provider.h"

/* Where no plan gives `concurrency`. */
#define LP_OS_TEARDOWN_CONCURRENCY 8

struct lp_os_teardown {
    uint32_t concurrency;
    struct lp_progress *progress; /* May be NULL. */
    struct lp_cleanup *cleanup;   /* NULL at the end of a run. */
};

/* Ctrl-C does not stop it. An error means that something may remain, and says what. */
int lp_os_tear_down(struct lp_tracker *tracker, const struct lp_os_teardown *how,
                    struct lp_error *err);
/* The provider's `clean_up`. */
int lp_os_clean_up(struct lp_cleanup *cleanup, struct lp_journal *journal, struct lp_error *err);
