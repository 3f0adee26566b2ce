/* The coordinator of one run: it registers agents, has them prepare once, and runs steps on the
 * first so many of them. Call these in order, on one thread. Each wait gives -EINTR soon after a
 * signal, and outlasts a Redis that is away for less than the timeout.
 *
 * 1. Once per run, the agents get the plan and every value that its steps list, or a search's
 *    two bounds. They check the plan at each value and fill their files. If any agent refuses,
 *    no load is sent, and the run exits with 3 and that agent's reason.
 * 2. The coordinator chooses the next step from those so far, and sends that step's own values.
 *    Each agent applies them to the plan, opens its connections and reports that it is ready.
 *    The coordinator then sets a start time on Redis's clock. A job that must wait for all
 *    earlier ones gets a start time of its own.
 * 3. Each agent converts that time to its own clock, using its shortest recent round trip to
 *    Redis, so NTP is not needed. The error is at most half of that trip, plus 100 ppm for
 *    drift.
 * 4. At an even rate, agent `i` of `n` delays its schedule by `i / n` of a gap, so that the
 *    fleet does not send in bursts. Each agent also has its own seed.
 * 5. Every `interval`, and at least every 3 s, each agent sends its latest figures, for the live
 *    view and for latency over time. At the end it sends its exact totals. */
#pragma once

#include "engine/step.h"
#include "fleet/plan_bundle.h"

struct lp_coordinator_config {
    const char *redis_url, *fleet, *run_id;
    uint32_t agents; /* The largest fleet. */
    uint64_t timeout_ns;
    struct lp_progress *progress;
    struct lp_warnings *warnings;
    /* May be NULL, or give NULL: a new string that says why an agent is silent. */
    char *(*explain)(void *context, const char *agent);
    /* May be NULL. Fails if waiting for the agents to register is of no more use. */
    int (*check_joining)(void *context, struct lp_error *err);
    void *context;
};

struct lp_coordinator;

/* The error when an agent that had an earlier plan refuses this one, or cannot get ready for a step
 * of it. The step sent no load, and the agents stay for another plan. */
#define LP_PLAN_REFUSED (-ENOEXEC)

/* Borrows all that the config points to. Tries for `wait_ns` to reach Redis; a try may take 5 s. */
int lp_coordinator_open(const struct lp_coordinator_config *config, uint64_t wait_ns,
                        struct lp_coordinator **out, struct lp_error *err);
/* Lets the agents go and removes the run's keys. Accepts NULL. */
void lp_coordinator_close(struct lp_coordinator *coordinator);

/* Stores the file under LP_REDIS_BLOB_KEY. */
int lp_coordinator_upload(struct lp_coordinator *coordinator, const char *path,
                          struct lp_error *err);
/* Names an agent that is expected, in the order of use. If none is named, any will do. `host` may
 * be NULL, and otherwise overrules the agent. */
void lp_coordinator_expect(struct lp_coordinator *coordinator, const char *agent, const char *host);
/* Waits for agents to register, and fails only if none does. A step that needs more than came runs
 * with fewer. */
int lp_coordinator_await_agents(struct lp_coordinator *coordinator, uint64_t wait_ns,
                                struct lp_error *err);
/* In place of the config's, for a further run on the same agents. */
void lp_coordinator_redirect(struct lp_coordinator *coordinator, struct lp_progress *progress,
                             struct lp_warnings *warnings);
/* After that: the name of the agent with an index, and its host. Each is borrowed, and may be NULL.
 */
const char *lp_coordinator_agent_name(const struct lp_coordinator *coordinator, uint32_t index,
                                      const char **out_host);
/* Gives up on each agent of which `explain` has something to say. */
void lp_coordinator_lose_explained(struct lp_coordinator *coordinator);
/* How many of the first `agents` have been given up on. If any has and `out_first` is not NULL, it
 * gets a new string with the first one's name and fault. */
uint32_t lp_coordinator_count_lost(const struct lp_coordinator *coordinator, uint32_t agents,
                                   char **out_first);
/* Fails if any agent refuses one of the settings or cannot prepare for it. A later call replaces
 * the plan, and the agents remove what they made for the one before. */
int lp_coordinator_prepare(struct lp_coordinator *coordinator, const struct lp_plan_bundle *bundle,
                           struct lp_error *err);
/* As lp_step_run(), on the plan's number of agents; the config's resources are not used. The
 * setting need not be one of the bundle's, but can name no file that those do not. An agent that
 * does not report the whole step is an error, and what it delivered is kept. */
int lp_coordinator_run_step(struct lp_coordinator *coordinator, const struct lp_step_config *config,
                            const struct lp_node *setting, struct lp_step *step,
                            struct lp_error *err);
/* Exchanges messages once, waiting up to `wait_ns` for some, and gives a fault to agents that have
 * been silent too long. Call it during a long pause between steps, or the agents will leave. */
int lp_coordinator_poll(struct lp_coordinator *coordinator, uint64_t wait_ns, struct lp_error *err);
