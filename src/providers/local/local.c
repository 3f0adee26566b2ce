/* The `local` provider: agents as processes of this machine, and a private Redis on loopback unless
 * the plan names one. */
#include <stdlib.h>
#include <string.h>

#include "net/url.h"
#include "plan/secrets.h"
#include "providers/local/machine.h"
#include "providers/local/teardown.h"
#include "providers/redis_acl.h"

#define LOOPBACK "127.0.0.1"

struct settings {
    const char *redis;
};

static const struct lp_key keys[] = {LP_REDIS_URL_KEY(struct settings, redis), {0}};

static const struct lp_machine_place here = {0};

static int check(struct lp_stage *stage, FILE *description, struct lp_error *err)
{
    const struct settings *settings = stage->settings;
    stage->redis_url = lp_strdup(settings->redis);
    int rc = lp_machine_check(stage, stage->needs.agents, err);
    if (rc < 0 || !description)
        return rc;
    if (stage->redis_url) {
        LP_AUTO(lp_freep) char *url = lp_secrets_hide_urls(stage->redis_url);
        fprintf(description, "use the Redis at %s\n", url);
    } else {
        fputs("start, and then stop, a private Redis on " LOOPBACK "\n", description);
    }
    fprintf(description, "start, and then stop, %u agent process%s\n", stage->needs.agents,
            stage->needs.agents == 1 ? "" : "es");
    lp_machine_describe_storage(stage, description);
    return 0;
}

/* The password goes by the environment, since anyone can read a command line. As for any Redis URL,
 * a lone word before the "@" is the password unless the environment has one. */
static void share_users_redis(struct lp_machine *machine, const char *url)
{
    const char *inherited = getenv(LP_REDIS_PASSWORD_VARIABLE);
    const char *scheme_end = strstr(url, "://");
    const char *user = scheme_end ? scheme_end + strlen("://") : url;
    const char *at = memrchr(user, '@', strcspn(user, "/?#"));
    const char *colon = at ? memchr(user, ':', (size_t)(at - user)) : NULL;
    if (!at || (!colon && inherited && *inherited)) {
        machine->agent_url = lp_strdup(url);
        machine->agent_password = lp_strdup(inherited);
        return;
    }
    const char *user_end = colon ? colon : user;
    const char *password = colon ? colon + 1 : user;
    machine->agent_url =
        lp_format("%.*s%s", (int)(user_end - url), url, user_end == user ? at + 1 : at);
    machine->agent_password =
        password < at ? lp_url_decode(password, (size_t)(at - password)) : lp_strdup(inherited);
}

static int stage_redis(struct lp_stage *stage, struct lp_error *err)
{
    struct lp_machine *machine = lp_alloc(sizeof *machine);
    int rc = lp_machine_open(stage, machine, err);
    if (rc < 0)
        return rc;
    if (stage->redis_url) {
        share_users_redis(machine, stage->redis_url);
        return 0;
    }
    struct lp_redis_listening listening = {.bind = LOOPBACK, .agents = stage->needs.agents};
    rc = lp_private_redis_start(stage, &listening, &here, err);
    if (rc == 0)
        stage->redis_url = lp_redis_setup_url(&machine->redis, LOOPBACK, listening.port);
    return rc;
}

static int stage_hosts(struct lp_stage *stage, struct lp_error *err)
{
    int rc = 0;
    for (uint32_t i = 0; rc == 0 && i < stage->needs.agents; i++) {
        LP_AUTO(lp_freep) char *name = lp_format("agent-%u", i + 1);
        lp_stage_show(stage, "starting agents", i, stage->needs.agents);
        size_t record = 0;
        rc = lp_machine_start_agent(stage, name, NULL, &here, &record, err);
    }
    return rc;
}

static void release(struct lp_stage *stage)
{
    if (stage->state)
        lp_machine_done(stage->state);
    free(stage->state);
}

const struct lp_provider lp_provider_local = {
    .schema = &(const struct lp_fleet_schema){keys, .settings_size = sizeof(struct settings)},
    .runs_here = true,
    .carries_multicast = true,
    .check = check,
    .stage_redis = stage_redis,
    .stage_hosts = stage_hosts,
    .explain = lp_machine_explain,
    .tear_down = lp_machine_tear_down,
    .release = release,
    .clean_up = lp_sweep_clean_up,
};
