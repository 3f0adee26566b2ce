#include "fleet/agent/agent.h"

#include <inttypes.h>
#include <malloc.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/interrupt.h"
#include "fleet/agent/session.h"

#define WAIT_MS 1000
#define PATIENCE_NS (10 * LP_S)
/* More than zlib takes to pack a lap. Faulting that in anew each time doubled a lap's cost. */
#define SPARE_HEAP_BYTES (1 << 20)

struct waiting {
    const struct lp_agent *agent;
    struct lp_redis *redis;
    char *bell_id;
    char *last_call; /* Dealt with already, though it may stand for a while yet. */
    bool connected, complained;
};

void lp_agent_log(const struct lp_agent *agent, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    LP_AUTO(lp_freep) char *line = lp_vformat(format, arguments);
    va_end(arguments);
    agent->log(line);
}

static void waiting_done(struct waiting *waiting)
{
    lp_redis_freep(&waiting->redis);
    free(waiting->bell_id);
    free(waiting->last_call);
}

/* The bell only ends the wait early; the call is what counts. Gives 1 if there is a new one. */
static int listen_once(struct waiting *waiting, struct lp_error *err)
{
    struct lp_redis *redis = waiting->redis;
    const char *fleet = waiting->agent->fleet;
    size_t bell = lp_redis_queue(redis, "XREAD BLOCK %d STREAMS " LP_KEY_BELL " %s",
                                 waiting->connected ? WAIT_MS : 1, fleet,
                                 waiting->bell_id ? waiting->bell_id : "0");
    size_t call = lp_redis_queue(redis, "GET " LP_KEY_CALL, fleet);
    LP_AUTO(lp_batch_done) struct lp_batch replies = {0};
    redis->wire.interruptible = true;
    int rc = lp_redis_call(redis, PATIENCE_NS, &replies, err);
    redis->wire.interruptible = false;
    if (rc < 0)
        return rc;
    if (!waiting->connected)
        lp_agent_log(waiting->agent, "%s waits for a run of fleet %s, at %s", waiting->agent->name,
                     fleet, redis->url.authority);
    waiting->connected = true;
    waiting->complained = false;

    struct lp_entry entry;
    for (size_t i = 0; lp_redis_entry(replies.items[bell], i, &entry); i++) {
        free(waiting->bell_id);
        waiting->bell_id = lp_strdup(entry.id);
    }
    const char *text = lp_redis_text(replies.items[call]);
    if (!text || (waiting->last_call && strcmp(text, waiting->last_call) == 0))
        return 0;
    free(waiting->last_call);
    waiting->last_call = lp_strdup(text);
    return 1;
}

static int await_call(struct waiting *waiting, uint64_t deadline_ns, struct lp_error *err)
{
    while (!lp_interrupt_signal()) {
        int rc = listen_once(waiting, err);
        if (rc > 0 || rc == -EACCES || rc == -EINTR)
            return LP_MIN(rc, 0);
        if (lp_now_ns() >= deadline_ns)
            return rc < 0 ? lp_error_wrap(err, -ETIMEDOUT, "no run came")
                          : lp_error_set(err, -ETIMEDOUT, "no run came");
        if (rc == 0)
            continue;
        if (!waiting->complained)
            lp_agent_log(waiting->agent, "%s; trying on", err->text);
        waiting->complained = true;
        waiting->connected = false;
        nanosleep(&(struct timespec){.tv_nsec = 250 * LP_MS}, NULL);
    }
    return -EINTR;
}

/* A hello is all that two versions have in common. It lets the coordinator name the trouble. */
static void decline(const struct waiting *waiting, const struct lp_heard *call, const char *run)
{
    lp_agent_log(waiting->agent,
                 "run %s speaks protocol %" PRIu64 " and this agent %d; not joining", run,
                 call->protocol, LP_PROTOCOL);
    json_t *hello = lp_say(LP_SAY_HELLO);
    lp_json_put(hello, "agent", lp_json_string(waiting->agent->name));
    LP_AUTO(lp_freep) char *text = lp_say_text(hello);
    lp_redis_queue(waiting->redis, "XADD " LP_KEY_NEWS " NOMKSTREAM * m %s", run, text);
    lp_redis_call(waiting->redis, PATIENCE_NS, NULL, &(struct lp_error){0});
}

/* Gives -EAGAIN if the agent had no part in the run. */
static int answer_call(const struct waiting *waiting, struct lp_error *err)
{
    LP_AUTO(lp_heard_done) struct lp_heard heard = {0};
    int rc = lp_heard_parse(&heard, waiting->last_call, strlen(waiting->last_call));
    struct lp_summons summons = {.run = rc == -EINVAL ? "" : lp_heard_name(&heard, "run")};
    if (rc == -EPROTONOSUPPORT && *summons.run) {
        decline(waiting, &heard, summons.run);
        return -EAGAIN;
    }
    if (rc == 0) {
        summons.timeout_ns = lp_heard_whole(&heard, "timeout_ns", 3600 * LP_S);
        summons.beat_ns = LP_MAX(lp_heard_whole(&heard, "beat_ns", LP_S), 10 * LP_MS);
    }
    if (rc < 0 || heard.reading.rc < 0) {
        lp_agent_log(waiting->agent, "ignored a call that makes no sense: %s", heard.error.text);
        return -EAGAIN;
    }
    rc = lp_agent_session_run(waiting->agent, waiting->redis, &summons, err);
    if (rc == -EAGAIN)
        lp_agent_log(waiting->agent, "run %s has no need of this agent", summons.run);
    else if (rc == 0)
        lp_agent_log(waiting->agent, "run %s has ended", summons.run);
    else
        lp_error_prefix(err, "run %s", summons.run);
    return rc;
}

int lp_agent_serve(const struct lp_agent *agent, struct lp_error *err)
{
    LP_AUTO(waiting_done) struct waiting waiting = {.agent = agent};
    int rc = lp_redis_new(agent->redis_url, &waiting.redis, err);
    if (rc < 0)
        return lp_error_wrap(err, -EINVAL, "--redis");
    mallopt(M_TRIM_THRESHOLD, SPARE_HEAP_BYTES);
    uint64_t deadline_ns = agent->patience_ns ? lp_now_ns() + agent->patience_ns : LP_NEVER;
    while ((rc = await_call(&waiting, deadline_ns, err)) == 0) {
        rc = answer_call(&waiting, err);
        if (rc == -EAGAIN)
            continue;
        if (lp_interrupt_signal())
            return -EINTR;
        if (agent->once)
            return rc < 0 ? -EIO : 0;
        if (rc < 0)
            lp_agent_log(agent, "%s", err->text);
        if (rc == -ETIMEDOUT) /* Its call may still stand, once Redis is back. */
            free(LP_TAKE(waiting.last_call));
        deadline_ns = LP_NEVER;
    }
    return rc;
}
