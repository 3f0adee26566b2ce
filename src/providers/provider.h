/* Makes and removes the hosts that a fleet's agents run on. The runner fills in the first part of
 * an lp_stage and then calls, on one thread:
 *
 *     lp_stage_check()   touches nothing; gives redis_url if the plan has it; a dry run ends here
 *     lp_stage_redis()   gives redis_url, fleet_name and perhaps blob_path
 *                        (the runner connects, and uploads the blob)
 *     lp_stage_hosts()   gives the hosts, whose agents are starting and will register
 *     lp_stage_down()    after success, failure or an interrupt alike
 *     lp_stage_done()
 *
 * Staging gives -EINTR soon after lp_interrupt_signal() is set. Teardown goes on regardless. */
#pragma once

#include "base/journal.h"
#include "base/progress.h"
#include "plan/fleet.h"
#include "providers/staging_timer.h"
#include "result/result.h"

/* All that a provider knows of the jobs, over all the steps. */
struct lp_needs {
    uint32_t agents;           /* The largest fleet. */
    bool servers;              /* Each agent needs a server of its own to send requests to. */
    uint64_t body_bytes;       /* What those servers answer with. */
    bool storage;              /* Each agent needs somewhere for disk jobs. */
    bool scripts;              /* The agents are to run the plan's scripts. */
    const char *const *hosts;  /* That the jobs' own URLs name; NULL, or ends with NULL. */
    const char *const *groups; /* CIDRs of the multicast jobs' groups; likewise. */
    /* The rest is for agents on this machine. */
    const char *storage_path; /* Where the plan puts disk jobs; NULL is the current folder. */
    const char *const *more_storage; /* Where other disk jobs go; NULL, or ends with NULL. */
    const char *const *destroy;      /* The command line's --destroy; NULL, or ends with NULL. */
    const char *const *allow;        /* CIDRs that the jobs' own URLs lead to; likewise. */
};

static inline bool lp_needs_multicast(const struct lp_needs *needs)
{
    return needs->groups && needs->groups[0];
}

struct lp_stage_host {
    char *agent;  /* The name that its agent registers under. */
    char *host;   /* The physical host, or NULL if it is not known. */
    char *server; /* The URL of its paired server, or NULL. */
};

struct lp_stage {
    /* The runner's, borrowed until lp_stage_done(). */
    const struct lp_fleet *fleet;
    struct lp_needs needs;
    const char *run_id;
    struct lp_progress *progress; /* May be NULL. */
    struct lp_warnings *warnings;

    /* The provider's, and freed by lp_stage_done(). */
    void *settings;   /* What the keys of its schema gave; read by lp_stage_check(). */
    bool keep;        /* lp_stage_down() is to leave everything standing. */
    char *redis_url;  /* The coordinator's, with its password. Never show or save it. */
    char *fleet_name; /* The agents' --fleet. */
    char *blob_path;  /* A file for the runner to store under LP_REDIS_BLOB_KEY, or NULL. */
    uint64_t redis_timeout_ns;   /* How long Redis may take to answer at first. */
    uint64_t join_timeout_ns;    /* How long the agents may take to register. */
    struct lp_stage_host *hosts; /* In the order to use them; none where the user starts agents. */
    size_t host_count;

    struct lp_staging_timer timer; /* The runner takes its records after lp_stage_down(). */
    struct lp_journal *journal;    /* Open from lp_stage_redis() on, unless nothing is ever made. */
    void *state;                   /* The provider's own, which its `release` frees. */
};

/* One `longpole cleanup` of one run. */
struct lp_cleanup {
    const char *run_id;
    bool dry_run;
    const char *cloud; /* From the command line, or NULL. */
    /* To be told of each thing that was removed, or would be: "server", "lp-1a2b-client-3". */
    void (*found)(struct lp_cleanup *cleanup, const char *kind, const char *name);
};

enum lp_stage_moment {
    LP_STAGE_JOINING, /* The agents are registering. */
    LP_STAGE_IDLE,    /* A staged fleet waits for a run. This comes every second. */
    LP_STAGE_REUSE,   /* A run is about to begin on it. */
    LP_STAGE_STEP,    /* A step has ended with no error. */
    LP_STAGE_ERRORS,  /* Some of its requests failed. */
    LP_STAGE_FAULT,   /* The run has failed. */
};

struct lp_provider {
    const struct lp_fleet_schema *schema; /* Its own plan keys; may be NULL. */
    bool runs_here;                       /* Its agents are processes that this one starts. */
    bool stages_servers;    /* It makes a server for each agent whose http jobs have no url. */
    bool carries_multicast; /* Its agents are on a network where they can hear each other's. */

    /* Refuses a fleet that cannot be staged, changing nothing: -EINVAL if the plan is at fault.
     * If `description` is not NULL, writes to it lines that say what would be made. */
    int (*check)(struct lp_stage *stage, FILE *description, struct lp_error *err);
    int (*stage_redis)(struct lp_stage *stage, struct lp_error *err);
    /* NULL where the user starts the agents. */
    int (*stage_hosts)(struct lp_stage *stage, struct lp_error *err);
    /* Optional. Fails, naming it, if a host that all figures depend on is gone: Redis's, a server,
     * or an agent's before it could register. Only after errors or a fault may it take seconds. */
    int (*check_hosts)(struct lp_stage *stage, enum lp_stage_moment moment, struct lp_error *err);
    /* Optional. A new string that says why a host's agent is silent, or NULL. */
    char *(*explain)(struct lp_stage *stage, size_t host);
    /* Removes all that was made, however far staging got. An error means that something remains. */
    int (*tear_down)(struct lp_stage *stage, struct lp_error *err);
    /* Optional. Frees `state`, which may be NULL. */
    void (*release)(struct lp_stage *stage);
    /* Removes what a dead run left: by its journal or, where that is NULL, by its id alone. An
     * error means that something may remain. NULL for a provider that makes nothing. */
    int (*clean_up)(struct lp_cleanup *cleanup, struct lp_journal *journal, struct lp_error *err);
    /* Optional. Whether the user has named a cloud in which `clean_up` can search by the id alone.
     */
    bool (*can_search)(const struct lp_cleanup *cleanup);
};

/* A program lists its providers once, as `#define ROWS(ROW) ROW(local) ROW(netns)`, and passes that
 * to this. ROW(NAME) is the provider that plans call NAME, defined as lp_provider_NAME. */
#define LP_DEFINE_PROVIDERS(ROWS)                                                                  \
    ROWS(LP_PROVIDER_DECLARE)                                                                      \
    const struct lp_provider *const lp_providers[] = {ROWS(LP_PROVIDER_ADDRESS) NULL};             \
    const char *const lp_provider_names[] = {ROWS(LP_PROVIDER_NAME) NULL};
#define LP_PROVIDER_DECLARE(name) extern const struct lp_provider lp_provider_##name;
#define LP_PROVIDER_ADDRESS(name) &lp_provider_##name,
#define LP_PROVIDER_NAME(name) #name,

extern const struct lp_provider *const lp_providers[]; /* In the order of lp_provider_names. */
/* By one of lp_provider_names. NULL if there is none. */
const struct lp_provider *lp_provider_find(const char *name);

int lp_stage_check(struct lp_stage *stage, FILE *description, struct lp_error *err);
int lp_stage_redis(struct lp_stage *stage, struct lp_error *err);
int lp_stage_hosts(struct lp_stage *stage, struct lp_error *err);
int lp_stage_check_hosts(struct lp_stage *stage, enum lp_stage_moment moment, struct lp_error *err);
/* For an agent that never came or was lost: a new string such as "its process was killed by
 * signal 9", or NULL. */
char *lp_stage_explain(struct lp_stage *stage, const char *agent);
/* On an error the journal stays, and the message says how to finish the job. */
int lp_stage_down(struct lp_stage *stage, struct lp_error *err);
void lp_stage_done(struct lp_stage *stage);

/* For providers that can use a Redis of the user's: the row of the key `redis`. */
#define LP_REDIS_URL_KEY(type, member)                                                             \
    {                                                                                              \
        "redis", LP_FIELD(type, member),                                                           \
            .absent = "a private one; static needs it",                                            \
            .help = "The URL of the Redis that the agents connect to."                             \
    }

/* For providers: moves the progress bar. */
void lp_stage_show(const struct lp_stage *stage, const char *subject, size_t done, size_t total);
