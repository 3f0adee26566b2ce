#include "base/helper_thread.h"

#include <sched.h>

#include "base/interrupt.h"

int lp_helper_thread_start(pthread_t *thread, const char *name, void *(*run)(void *),
                           void *argument)
{
    int rc = lp_interrupt_start_thread(thread, name, run, argument);
    if (rc == 0 && sched_getscheduler(0) == SCHED_OTHER)
        pthread_setschedparam(*thread, SCHED_BATCH, &(struct sched_param){0});
    return rc;
}
