/* What the `local` and `netns` providers share: a fleet of processes on this machine, with a
 * folder for their logs. The functions that take a stage find the machine as its `state`. */
#pragma once

#include "providers/provider.h"
#include "providers/redis_setup.h"

/* Namespaces for a process to join, in order. Zeroed, it stays in this process's. */
struct lp_machine_place {
    int fds[2];
    size_t count;
};

/* A process, and the staging record of its start. */
struct lp_machine_process {
    size_t entry, record;
};

struct lp_machine {
    char *folder;
    char *program; /* longpole itself. */
    struct lp_redis_setup redis;
    size_t redis_record; /* SIZE_MAX where the Redis is the user's. */
    char *agent_url;     /* Without the password. */
    char *agent_password;
    const char *multicast_interface; /* The agents'; NULL is loopback. */
    size_t *agent_entries;           /* For each of the stage's hosts. */
    size_t agent_count;
};

/* Refuses a fleet that this machine's limits or programs cannot serve. */
int lp_machine_check(const struct lp_stage *stage, uint32_t processes, struct lp_error *err);
void lp_machine_describe_storage(const struct lp_stage *stage, FILE *out);
/* Makes the folder. `machine` starts zeroed. */
int lp_machine_open(struct lp_stage *stage, struct lp_machine *machine, struct lp_error *err);
void lp_machine_done(struct lp_machine *machine);

/* Starts `program`, or longpole itself if that is NULL. `arguments` is a list of text, without the
 * program's name. The record, KIND_start, is left open. */
int lp_machine_start(struct lp_stage *stage, const char *kind, const char *name,
                     const char *program, const struct lp_node *arguments,
                     const struct lp_machine_place *place, struct lp_machine_process *out,
                     struct lp_error *err);
/* Adds the words, which end with NULL, to a list of arguments. */
void lp_machine_add_arguments(struct lp_node *arguments, const char *const *words);
/* Waits until the process's log has `text`. If it ends first, the error has its last line. */
int lp_machine_await(struct lp_stage *stage, const struct lp_machine_process *process,
                     const char *text, struct lp_error *err);
/* Starts an agent and adds its host to the stage. `server_host` may be NULL. */
int lp_machine_start_agent(struct lp_stage *stage, const char *name, const char *server_host,
                           const struct lp_machine_place *place, size_t *out_record,
                           struct lp_error *err);
#define LP_MACHINE_SERVER_PORT "8080"

/* A provider's `explain` and `tear_down`. */
char *lp_machine_explain(struct lp_stage *stage, size_t host);
int lp_machine_tear_down(struct lp_stage *stage, struct lp_error *err);

/* Starts a redis-server (or valkey-server) for this run alone. Returns once it takes connections,
 * with the machine's `redis`, `agent_url` and `agent_password` filled in. It runs in the machine's
 * folder. A port of 0 is any free one, and is filled in. */
int lp_private_redis_start(struct lp_stage *stage, struct lp_redis_listening *listening,
                           const struct lp_machine_place *place, struct lp_error *err);
