/* The `static` provider: the user has started the agents and their Redis, so nothing is made. */
#include "base/clock.h"
#include "plan/secrets.h"
#include "providers/provider.h"
#include "providers/redis_acl.h"

struct settings {
    const char *redis, *name;
};

static const struct lp_key keys[] = {
    LP_REDIS_URL_KEY(struct settings, redis),
    {"name", LP_FIELD(struct settings, name), .default_value = "default",
     .help = "Which static fleet: the agents' --fleet."},
    {0},
};

static int check_keys(const struct lp_fleet *fleet, void *data, struct lp_error *err)
{
    const struct settings *settings = data;
    if (!settings->redis)
        return lp_node_invalid(fleet->node, err,
                               "a static fleet needs the key \"redis\": the URL that its agents "
                               "were given");
    if (!lp_redis_is_name(settings->name))
        return lp_node_invalid(lp_fleet_location(fleet, "name"), err,
                               "name: use up to %d letters, digits, \".\", \"_\" and \"-\"",
                               LP_AGENT_NAME_MAX);
    return 0;
}

static int check(struct lp_stage *stage, FILE *description, struct lp_error *err)
{
    (void)err;
    const struct settings *settings = stage->settings;
    stage->redis_url = lp_strdup(settings->redis);
    stage->fleet_name = lp_strdup(settings->name);
    LP_AUTO(lp_freep) char *url = lp_secrets_hide_urls(settings->redis);
    if (description)
        fprintf(description, "use %u agent%s of the fleet \"%s\" at %s\n", stage->needs.agents,
                stage->needs.agents == 1 ? "" : "s", settings->name, url);
    return 0;
}

static int stage_redis(struct lp_stage *stage, struct lp_error *err)
{
    (void)err;
    stage->join_timeout_ns = 30 * LP_S;
    return 0;
}

const struct lp_provider lp_provider_static = {
    .schema = &(const struct lp_fleet_schema){keys, sizeof(struct settings), .finish = check_keys},
    .carries_multicast = true,
    .check = check,
    .stage_redis = stage_redis,
};
