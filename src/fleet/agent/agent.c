#include "fleet/agent/agent.h"

#include <inttypes.h>
#include <malloc.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/interrupt.h"
#include "base/sanitize.h"
#include "command/arguments.h"
#include "fleet/agent/session.h"
#include "net/tcp.h"
#include "net/url.h"
#include "providers/redis_acl.h"

#define WAIT_MS 1000
#define REDIS_TIMEOUT_NS (10 * LP_S)
/* More than zlib needs to compress an interval. Faulting that in each time would double the cost.
 */
#define SPARE_HEAP_BYTES (1 << 20)

struct waiting {
    const struct lp_agent *agent;
    struct lp_redis *redis;
    char *wakeup_id;
    char *last_invitation; /* Already handled, though it may stay in Redis for a while. */
    bool connected, logged_error;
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
    free(waiting->wakeup_id);
    free(waiting->last_invitation);
}

/* Gives 1 if there is a new invitation. The wake-up stream only ends the wait early. */
static int poll_invitation(struct waiting *waiting, struct lp_error *err)
{
    struct lp_redis *redis = waiting->redis;
    const char *fleet = waiting->agent->fleet;
    size_t wakeup = lp_redis_queue(redis, "XREAD BLOCK %d STREAMS " LP_KEY_WAKEUP " %s",
                                   waiting->connected ? WAIT_MS : 1, fleet,
                                   waiting->wakeup_id ? waiting->wakeup_id : "0");
    size_t invitation = lp_redis_queue(redis, "GET " LP_KEY_INVITATION, fleet);
    LP_AUTO(lp_batch_done) struct lp_batch replies = {0};
    redis->interruptible = true;
    int rc = lp_redis_call(redis, REDIS_TIMEOUT_NS, &replies, err);
    redis->interruptible = false;
    if (rc < 0)
        return rc;
    if (!waiting->connected)
        lp_agent_log(waiting->agent, "%s waits for a run of fleet %s, at %s", waiting->agent->name,
                     fleet, redis->url.authority);
    waiting->connected = true;
    waiting->logged_error = false;

    struct lp_entry entry;
    for (size_t i = 0; lp_redis_entry(replies.items[wakeup], i, &entry); i++) {
        free(waiting->wakeup_id);
        waiting->wakeup_id = lp_strdup(entry.id);
    }
    const char *text = lp_redis_text(replies.items[invitation]);
    if (!text || (waiting->last_invitation && strcmp(text, waiting->last_invitation) == 0))
        return 0;
    free(waiting->last_invitation);
    waiting->last_invitation = lp_strdup(text);
    return 1;
}

static int await_invitation(struct waiting *waiting, uint64_t deadline_ns, struct lp_error *err)
{
    while (!lp_interrupt_signal()) {
        int rc = poll_invitation(waiting, err);
        if (rc > 0 || rc == -EACCES || rc == -EINTR)
            return LP_MIN(rc, 0);
        if (lp_now_ns() >= deadline_ns)
            return rc < 0 ? lp_error_wrap(err, -ETIMEDOUT, "no run came")
                          : lp_error_set(err, -ETIMEDOUT, "no run came");
        if (rc == 0)
            continue;
        if (!waiting->logged_error)
            lp_agent_log(waiting->agent, "%s; retrying", err->text);
        waiting->logged_error = true;
        waiting->connected = false;
        nanosleep(&(struct timespec){.tv_nsec = 250 * LP_MS}, NULL);
    }
    return -EINTR;
}

/* Every version understands a hello, so this lets the coordinator report the mismatch too. */
static void decline(const struct waiting *waiting, const struct lp_message *message,
                    const char *run)
{
    lp_agent_log(
        waiting->agent,
        "run %s uses protocol version %" PRIu64
        " and this agent version %d, so it does not join; run the same release of longpole on both",
        run, message->protocol, LP_PROTOCOL);
    json_t *hello = lp_message_new(LP_MESSAGE_HELLO);
    lp_json_put(hello, "agent", lp_json_string(waiting->agent->name));
    LP_AUTO(lp_freep) char *text = lp_message_text(hello);
    lp_redis_queue(waiting->redis, "XADD " LP_KEY_EVENTS " NOMKSTREAM * m %s", run, text);
    lp_redis_call(waiting->redis, REDIS_TIMEOUT_NS, NULL, &(struct lp_error){0});
}

/* Gives -EAGAIN if the agent had no part in the run. */
static int accept_invitation(const struct waiting *waiting, struct lp_error *err)
{
    LP_AUTO(lp_message_done) struct lp_message message = {0};
    int rc = lp_message_parse(&message, waiting->last_invitation, strlen(waiting->last_invitation));
    struct lp_invitation invitation = {.run =
                                           rc == -EINVAL ? "" : lp_message_name(&message, "run")};
    if (rc == -EPROTONOSUPPORT && *invitation.run) {
        decline(waiting, &message, invitation.run);
        return -EAGAIN;
    }
    if (rc == 0) {
        invitation.timeout_ns = lp_message_integer(&message, "timeout_ns", 3600 * LP_S);
        invitation.beat_ns = LP_MAX(lp_message_integer(&message, "beat_ns", LP_S), 10 * LP_MS);
    }
    if (rc < 0 || message.reading.rc < 0) {
        lp_agent_log(waiting->agent, "ignored an invalid invitation: %s", message.error.text);
        return -EAGAIN;
    }
    rc = lp_agent_session_run(waiting->agent, waiting->redis, &invitation, err);
    if (rc == -EAGAIN)
        lp_agent_log(waiting->agent, "run %s has no need of this agent", invitation.run);
    else if (rc == 0)
        lp_agent_log(waiting->agent, "run %s has ended", invitation.run);
    else
        lp_error_prefix(err, "run %s", invitation.run);
    return rc;
}

/* A route or a Service may take some seconds to reach a new host. */
static int await_target(const struct lp_agent *agent, struct lp_error *err)
{
    LP_AUTO(lp_url_done) struct lp_url url = {0};
    struct lp_address address;
    if (!agent->target || !agent->target_wait_ns)
        return 0;
    int rc = lp_url_parse(agent->target, &url, err)
                 ?: lp_address_resolve(url.host, url.port, AF_UNSPEC, false, &address, err);
    for (const uint64_t deadline_ns = lp_now_ns() + agent->target_wait_ns; rc == 0;) {
        LP_AUTO(lp_closep) int fd = lp_tcp_connect(&address, lp_now_ns() + LP_S, true);
        if (fd >= 0)
            break;
        if (lp_now_ns() >= deadline_ns || lp_interrupt_signal())
            rc = lp_error_errno(err, fd == -ETIME ? ETIMEDOUT : -fd, "connect to its server, %s",
                                url.authority);
        nanosleep(&(struct timespec){.tv_nsec = 100 * LP_MS}, NULL);
    }
    return rc;
}

int lp_agent_serve(const struct lp_agent *agent, struct lp_error *err)
{
    LP_AUTO(waiting_done) struct waiting waiting = {.agent = agent};
    int rc = lp_redis_new(agent->redis_url, &waiting.redis, err);
    if (rc < 0)
        return lp_error_wrap(err, -EINVAL, "--redis");
    if ((rc = await_target(agent, err)) < 0)
        return rc;
    mallopt(M_TRIM_THRESHOLD, SPARE_HEAP_BYTES);
    uint64_t deadline_ns = agent->patience_ns ? lp_now_ns() + agent->patience_ns : LP_NEVER;
    while ((rc = await_invitation(&waiting, deadline_ns, err)) == 0) {
        rc = accept_invitation(&waiting, err);
        if (rc == -EAGAIN)
            continue;
        if (lp_interrupt_signal())
            return -EINTR;
        if (agent->once)
            return rc < 0 ? -EIO : 0;
        if (rc < 0)
            lp_agent_log(agent, "%s", err->text);
        if (rc == -ETIMEDOUT) /* Its invitation may still be there, once Redis is back. */
            free(LP_TAKE(waiting.last_invitation));
        deadline_ns = LP_NEVER;
    }
    return rc;
}

static const struct lp_flag flags[] = {
    {"redis", .value = "URL",
     .help = "The fleet's Redis: redis[s]://[USER@]HOST:PORT. Put the password "
             "in " LP_REDIS_PASSWORD_VARIABLE "."},
    {"fleet", .value = "NAME", .help = "The fleet to be part of. Default: default."},
    {"name", .value = "NAME", .help = "Unique in the fleet. Default: the host name and the pid."},
    {"host", .value = "LABEL",
     .help = "The physical host, by which the slow tail is grouped. Default: the host name."},
    {"allow", .value = "CIDR",
     .help = "A range that load may go to; may be repeated. Default: loopback alone."},
    {"allow-host", .value = "NAME",
     .help = "A host that load may go to, by the addresses that it has when a run begins."},
    {"multicast-interface", .value = "NAME",
     .help = "The device for multicast jobs, or auto for the one that is routed. Default: lo."},
    {"storage", .value = "PATH",
     .help = "Where disk jobs work; may be repeated. Without it, they are refused."},
    {"destroy", .value = "PATH", .help = "Allow writes to this block device, or existing file."},
    {"target", .value = "URL",
     .help = "The server for an http job with no url. Default: one inside the agent."},
    {"await-target", .value = "TIME",
     .help = "First wait this long for --target to take a connection, and exit if it does not."},
    {"allow-scripts", .help = "Run a plan's Lua scripts, which can do whatever this user can."},
    {"once", .help = "Exit after the first run."},
    {"patience", .value = "TIME", .help = "Exit if no run has come by then. Default: never."},
    {0},
};

struct settings {
    struct lp_agent agent;
    struct utsname system;
    char *default_name;
};

static void settings_done(struct settings *settings)
{
    lp_ranges_done(&settings->agent.allowed);
    free(settings->agent.allowed_hosts);
    free(settings->agent.storage);
    free(settings->agent.destroy);
    free(settings->default_name);
}

static void log_line(const char *line)
{
    LP_AUTO(lp_freep) char *plain = lp_sanitize_line(line);
    fprintf(stderr, "%s\n", plain);
}

static int read_name(const char *value, const char **out, struct lp_error *err)
{
    *out = value;
    return lp_redis_is_name(value)
               ? 0
               : lp_error_invalid(err, "use up to %d letters, digits, \".\", \"_\" and \"-\"",
                                  LP_AGENT_NAME_MAX);
}

static int read_flag(const char *name, const char *value, struct lp_agent *agent,
                     struct lp_error *err)
{
    LP_AUTO(lp_url_done) struct lp_url url = {0};
    if (strcmp(name, "fleet") == 0)
        return read_name(value, &agent->fleet, err);
    if (strcmp(name, "name") == 0)
        return read_name(value, &agent->name, err);
    if (strcmp(name, "allow") == 0)
        return lp_ranges_add(&agent->allowed, value, err);
    if (strcmp(name, "patience") == 0)
        return lp_units_parse_integer(value, LP_UNIT_DURATION, &agent->patience_ns, err);
    if (strcmp(name, "await-target") == 0)
        return lp_units_parse_integer(value, LP_UNIT_DURATION, &agent->target_wait_ns, err);
    if (strcmp(name, "target") == 0)
        return lp_url_parse(agent->target = value, &url, err);
    if (strcmp(name, "storage") == 0) {
        *LP_APPEND(agent->storage, agent->storage_count) = value;
        return access(value, F_OK) < 0 ? lp_error_errno(err, errno, "%s", value) : 0;
    }
    if (strcmp(name, "destroy") == 0)
        *LP_APPEND(agent->destroy, agent->destroy_count) = value;
    else if (strcmp(name, "allow-host") == 0)
        *LP_APPEND(agent->allowed_hosts, agent->allowed_host_count) = value;
    else if (strcmp(name, "host") == 0)
        agent->host = value;
    return 0;
}

static int read_settings(const struct lp_arguments *arguments, struct settings *settings,
                         struct lp_error *err)
{
    const char *url = lp_arguments_value(arguments, "redis");
    if (!url)
        return lp_error_invalid(err, "an agent needs --redis URL");
    uname(&settings->system);
    settings->default_name = lp_format("%.50s-%d", settings->system.nodename, getpid());
    settings->agent = (struct lp_agent){
        .redis_url = url,
        .fleet = "default",
        .name = settings->default_name,
        .host = settings->system.nodename,
        .once = lp_arguments_has(arguments, "once"),
        .multicast_interface = lp_arguments_value(arguments, "multicast-interface"),
        .allows_scripts = lp_arguments_has(arguments, "allow-scripts"),
        .log = log_line,
    };
    for (size_t i = 0; i < arguments->given_count; i++) {
        const struct lp_argument *given = &arguments->given[i];
        if (read_flag(given->option->name, given->value, &settings->agent, err) < 0)
            return lp_error_wrap(err, -EINVAL, "%s", given->location);
    }
    if (!lp_redis_is_name(settings->agent.name))
        return lp_error_invalid(err, "the host name is not a valid agent name; give --name");
    return 0;
}

static int run(const struct lp_arguments *arguments)
{
    struct lp_error err;
    LP_AUTO(settings_done) struct settings settings = {0};
    if (read_settings(arguments, &settings, &err) < 0)
        return lp_command_fail(LP_EXIT_USAGE, &err);
    lp_interrupt_catch();
    int rc = lp_agent_serve(&settings.agent, &err);
    if (lp_interrupt_signal())
        return LP_EXIT_SIGNAL + lp_interrupt_signal();
    if (rc < 0)
        return lp_command_fail(rc == -EINVAL ? LP_EXIT_USAGE : LP_EXIT_INCOMPLETE, &err);
    return LP_EXIT_OK;
}

const struct lp_command lp_command_agent = {
    .name = "agent",
    .summary = "Be one of a fleet: wait for a coordinator's steps, and run them",
    .operands = "",
    .flags = {flags},
    .example =
        "longpole agent --redis redis://10.0.0.5:6379 --allow 10.1.0.0/16 --storage /mnt/data",
    .run = run,
};
