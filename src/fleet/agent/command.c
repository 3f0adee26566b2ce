#include "fleet/agent/agent.h"

#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/interrupt.h"
#include "base/sanitize.h"
#include "command/arguments.h"
#include "net/url.h"
#include "providers/redis_acl.h"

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
    {"storage", .value = "PATH",
     .help = "Where disk jobs work; may be repeated. Without it, they are refused."},
    {"destroy", .value = "PATH", .help = "Allow writes to this block device, or existing file."},
    {"target", .value = "URL",
     .help = "The server for an http job with no url. Default: one inside the agent."},
    {"once", .help = "Exit after the first run."},
    {"patience", .value = "TIME", .help = "Exit if no run has come by then. Default: never."},
    {0},
};

struct settings {
    struct lp_agent agent;
    struct utsname system;
    char *url, *default_name;
};

static void settings_done(struct settings *settings)
{
    lp_ranges_done(&settings->agent.allowed);
    free(settings->agent.storage);
    free(settings->agent.destroy);
    free(settings->url);
    free(settings->default_name);
}

static void log_line(const char *line)
{
    LP_AUTO(lp_freep) char *plain = lp_sanitize_line(line);
    fprintf(stderr, "%s\n", plain);
}

/* In the process's own arguments, which anyone may read with ps. */
static void blank_password(const char *url)
{
    char *start = strstr(url, "://");
    char *end = strrchr(url, '@');
    if (!start || !end || end < start + 3)
        return;
    char *colon = memchr(start + 3, ':', (size_t)(end - start - 3));
    start = colon ? colon + 1 : getenv(LP_REDIS_PASSWORD_VARIABLE) ? end : start + 3;
    memset(start, '*', (size_t)(end - start));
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
    if (strcmp(name, "target") == 0)
        return lp_url_parse(agent->target = value, &url, err);
    if (strcmp(name, "storage") == 0) {
        *LP_APPEND(agent->storage, agent->storage_count) = value;
        return access(value, F_OK) < 0 ? lp_error_errno(err, errno, "%s", value) : 0;
    }
    if (strcmp(name, "destroy") == 0)
        *LP_APPEND(agent->destroy, agent->destroy_count) = value;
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
    settings->url = lp_strdup(url);
    blank_password(url);
    uname(&settings->system);
    settings->default_name = lp_format("%.50s-%d", settings->system.nodename, getpid());
    settings->agent = (struct lp_agent){
        .redis_url = settings->url,
        .fleet = "default",
        .name = settings->default_name,
        .host = settings->system.nodename,
        .once = lp_arguments_has(arguments, "once"),
        .log = log_line,
    };
    for (size_t i = 0; i < arguments->given_count; i++) {
        const struct lp_argument *given = &arguments->given[i];
        if (read_flag(given->option->name, given->value, &settings->agent, err) < 0)
            return lp_error_wrap(err, -EINVAL, "%s", given->location);
    }
    if (!lp_redis_is_name(settings->agent.name))
        return lp_error_invalid(err, "the host name will not do as the agent's; give --name");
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
