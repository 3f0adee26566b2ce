/* How `longpole run --staged` hands its work to `longpole stage`, much as ssh does to a master.
 * They meet at an abstract Unix socket with the fleet's name, where each accepts only its own user.
 * The run sends its words, environment, umask, folder and open files, and gets its exit status
 * back. It asks for a stop by closing its side, so a run that is killed stops too. */
#pragma once

#include "command/arguments.h"

/* Keeps the low descriptors free for those of the runs. Call it before anything is opened. */
void lp_stage_socket_reserve(void);
/* Gives the listening socket, or -EINVAL if the name is bad or taken. */
int lp_stage_socket_listen(const char *name, struct lp_error *err);
/* If a run is waiting: takes its place, calls `execute` with its words, and gives the connection,
 * for lp_stage_socket_answer(). Otherwise gives -1. */
int lp_stage_socket_serve(int listener, int (*execute)(int argc, char **argv, void *context),
                          void *context, int *out_status);
/* Closes the connection. `ending` is why the fleet ends with this run, for the run to print; or
 * NULL. */
void lp_stage_socket_answer(int connection, int status, const char *ending);

/* Waits for its turn and for the run's end. Gives the exit status. */
int lp_stage_socket_submit(const char *name, const struct lp_arguments *arguments);
