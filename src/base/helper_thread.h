/* A thread that takes part of a long computation off the thread that starts it. */
#pragma once

#include <pthread.h>

/* As lp_interrupt_start_thread(), but the thread never takes a CPU from another by waking: with
 * more threads than CPUs, that would hold up the very thread that it waits for. */
int lp_helper_thread_start(pthread_t *thread, const char *name, void *(*run)(void *),
                           void *argument);
