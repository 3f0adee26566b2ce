/* Termination signals, turned into a flag that long work polls. */
#pragma once

#include <pthread.h>
#include <stdbool.h>

/* From here on SIGINT, SIGTERM and SIGHUP only set the flag, and end any wait with EINTR.
 * SIGPIPE and SIGXFSZ become ordinary write errors. */
void lp_interrupt_catch(void);
/* The first signal caught, or 0. */
int lp_interrupt_signal(void);
/* Whether another came two seconds or more after it, which is no slip of the finger. */
bool lp_interrupt_is_repeated(void);
/* Any thread may stop long work as if SIGTERM had been caught, and later withdraw that. */
void lp_interrupt_simulate(bool interrupted);
/* Forgets a signal that the process sent to itself to end one piece of work, but no other. */
void lp_interrupt_withdraw_own(void);
/* How often the process has been continued after a stop. */
unsigned lp_interrupt_resumptions(void);
/* pthread_create() for a thread that leaves signals to the main one. Gives a negative errno. */
int lp_interrupt_start_thread(pthread_t *thread, const char *name, void *(*run)(void *),
                              void *argument);
